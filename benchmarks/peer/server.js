// PostGraphile on Claimboard's tables, under the same row-level security.
import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { postgraphile } from "postgraphile";
import { makePgService } from "postgraphile/adaptors/pg";
import { grafserv } from "postgraphile/grafserv/node";
import { PostGraphileAmberPreset } from "postgraphile/presets/amber";

// Tokens are checked in memory, which spares the peer the check for revocation that Claimboard makes on each request.
const callers = JSON.parse(process.env.CALLERS);

function settingsFor(request) {
  const token = request.headers.authorization?.slice("Bearer ".length) ?? "";
  const caller = callers[createHash("sha256").update(token).digest("hex")];
  if (!caller) throw new Error("Unknown credential");
  return { "claimboard.workspace": caller.workspaceId, "claimboard.agent": caller.agentId };
}

const instance = postgraphile({
  extends: [PostGraphileAmberPreset],
  // It would hide conditions and orders on any column that does not lead an index.
  disablePlugins: ["PgIndexBehaviorsPlugin"],
  pgServices: [makePgService({ connectionString: process.env.DATABASE_URL, schemas: ["public"], pubsub: false })],
  grafast: { context: ({ node }) => ({ pgSettings: settingsFor(node.req) }) },
  grafserv: { graphiql: false, websockets: false },
});
const server = createServer();
await instance.createServ(grafserv).addTo(server);
await instance.getSchema();
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/graphql`));
