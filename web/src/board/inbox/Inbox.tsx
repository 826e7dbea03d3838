import { Link } from "wouter";
import { InboxDocument, type InboxQuery } from "#api";
import { useRead } from "../api/requests";
import { PriorityMark, Signals } from "../tasks/Signals";
import { pathOf } from "../tasks/vocabulary";
import { Pager, useParameter } from "../ui/address";
import { Empty, Loaded, useTitle } from "../ui/States";
import { Decision } from "./Decision";

export function Inbox() {
  useTitle("Inbox");
  const [after] = useParameter("after");
  const reading = useRead(InboxDocument, { after: after || null });
  return (
    <div className="page">
      <header>
        <div>
          <h1>Inbox</h1>
          <p className="muted">Approving hands a task back to the agent that asked. Rejecting ends it.</p>
        </div>
      </header>
      <Loaded reading={reading}>
        {({ tasks }) => (
          <>
            {tasks.nodes.map((task) => (
              <Request key={task.id} task={task} />
            ))}
            {tasks.nodes.length === 0 && (
              <Empty title="Nothing to decide">
                <p>When an agent stops to ask for approval, its question appears here.</p>
              </Empty>
            )}
            <Pager pageInfo={tasks.pageInfo} />
          </>
        )}
      </Loaded>
    </div>
  );
}

function Request({ task }: { task: InboxQuery["tasks"]["nodes"][number] }) {
  const [approval] = task.approvals.nodes;
  if (!approval || task.status !== "AWAITING_APPROVAL") return null;
  return (
    <article className="panel">
      <header className="tags">
        <h2>
          <Link href={pathOf(task)}>
            #{task.number} {task.title}
          </Link>
        </h2>
        {task.priority !== "NORMAL" && <PriorityMark task={task} />}
        <Signals task={task} />
      </header>
      <Decision key={approval.id} task={task} approval={approval} />
    </article>
  );
}
