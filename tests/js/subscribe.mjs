// Subscribes with each of the npm clients, and prints the types of the first two events that each receives.
import { createRequire } from "node:module";

const require = createRequire(new URL("../../web/", import.meta.url));
const [url, token, after] = process.argv.slice(2);
const headers = { authorization: `Bearer ${token}` };

const clients = [
  require("graphql-ws").createClient({ url: url.replace("http", "ws"), connectionParams: headers }),
  require("graphql-sse").createClient({ url, headers }),
];
const query = "subscription ($after: String) { events(after: $after) { type } }";
for (const client of clients) {
  const types = [];
  for await (const { data } of client.iterate({ query, variables: { after } })) {
    if (types.push(data.events.type) === 2) break;
  }
  console.log(types.join(" "));
  await client.dispose();
}
