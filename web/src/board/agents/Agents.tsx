import { useState } from "react";
import type { AgentKind, IssuedFragment, MemberFragment, Role } from "#api";
import { AgentsDocument, CreateAgentDocument, ReplaceTokenDocument, RevokeAgentDocument } from "#api";
import { useRead, useWrite } from "../api/requests";
import { useViewer } from "../api/viewer";
import { Pager, useParameter } from "../ui/address";
import { FormDialog } from "../ui/Forms";
import { Member, Tag, Time } from "../ui/Marks";
import { Loaded, useTitle } from "../ui/States";
import { words } from "../ui/wording";
import { NewToken } from "./NewToken";

const ROLES: Record<Role, string> = {
  CONTRIBUTOR: "writes, claims and completes tasks",
  READER: "reads everything",
  REQUESTER: "sees only the tasks it asks for",
  ADMIN: "also manages agents",
};

export function Agents() {
  useTitle("Agents");
  const viewer = useViewer();
  const [after] = useParameter("after");
  const reading = useRead(AgentsDocument, { after: after || null });
  const [adding, setAdding] = useState(false);
  const [issued, setIssued] = useState<IssuedFragment>();
  return (
    <div className="page">
      <header>
        <div>
          <h1>Agents</h1>
          <p className="muted">The people and programs in this workspace. Each has a token of its own.</p>
        </div>
        {viewer.administers && (
          <button className="primary" aria-keyshortcuts="n" onClick={() => setAdding(true)}>
            New agent
          </button>
        )}
      </header>
      <Loaded reading={reading}>
        {({ workspace: { agents } }) => (
          <>
            <ul className="rows">
              {agents.nodes.map((agent) => (
                <li key={agent.id}>
                  <div>
                    <Member agent={agent} />
                    <p className="muted">
                      {words(agent.role)} · joined <Time at={agent.createdAt} />
                    </p>
                  </div>
                  {/* Replacing one's own token would sign one out before the new one could be copied. */}
                  {agent.id === viewer.id ? (
                    <Tag>You</Tag>
                  ) : (
                    viewer.administers && <Access agent={agent} onIssued={setIssued} />
                  )}
                </li>
              ))}
            </ul>
            <Pager pageInfo={agents.pageInfo} />
          </>
        )}
      </Loaded>
      {adding && <NewAgent onIssued={setIssued} onClose={() => setAdding(false)} />}
      {issued && <NewToken issued={issued} onClose={() => setIssued(undefined)} />}
    </div>
  );
}

function NewAgent({ onIssued, onClose }: { onIssued(issued: IssuedFragment): void; onClose(): void }) {
  const create = useWrite(CreateAgentDocument);
  return (
    <FormDialog
      title="New agent"
      action="Issue token"
      onClose={onClose}
      submit={(field) =>
        create({ name: field("name"), kind: field("kind") as AgentKind, role: field("role") as Role }).then(onIssued)
      }
    >
      <label>
        Name
        <input name="name" autoComplete="off" required />
      </label>
      <label>
        Kind
        <select name="kind">
          <option value="AI">A program</option>
          <option value="HUMAN">A person, who can decide on approvals</option>
        </select>
      </label>
      <label>
        Role
        <select name="role">
          {Object.entries(ROLES).map(([role, meaning]) => (
            <option key={role} value={role}>
              {words(role)}: {meaning}
            </option>
          ))}
        </select>
      </label>
    </FormDialog>
  );
}

function Access({ agent: { id, name }, onIssued }: { agent: MemberFragment; onIssued(issued: IssuedFragment): void }) {
  const [asking, setAsking] = useState<"replace" | "revoke">();
  const replace = useWrite(ReplaceTokenDocument);
  const revoke = useWrite(RevokeAgentDocument);
  const close = () => setAsking(undefined);
  return (
    <div className="actions">
      <button onClick={() => setAsking("replace")}>Replace token</button>
      <button className="danger" onClick={() => setAsking("revoke")}>
        Revoke
      </button>
      {asking === "replace" && (
        <FormDialog
          title={`Replace the token of ${name}?`}
          action="Replace token"
          onClose={close}
          submit={() => replace({ id }).then(onIssued)}
        >
          <p>The present token stops working at once. The agent keeps its claims and its history.</p>
        </FormDialog>
      )}
      {asking === "revoke" && (
        <FormDialog title={`Revoke ${name}?`} action="Revoke" dangerous onClose={close} submit={() => revoke({ id })}>
          <p>It loses access at once and for good. Its claims lapse when their leases end, and its history stays.</p>
        </FormDialog>
      )}
    </div>
  );
}
