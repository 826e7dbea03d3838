import { useState } from "react";
import { Link } from "wouter";
import { InboxDocument, type InboxQuery } from "#api";
import { useRead } from "../api/requests";
import { PriorityMark, Signals } from "../tasks/Signals";
import { pathOf } from "../tasks/vocabulary";
import { Pager, useParameter } from "../ui/address";
import { Empty, Loaded, useTitle } from "../ui/States";
import { Decision } from "./Decision";
import { type Row, useRows } from "./rows";

export function Inbox() {
  useTitle("Inbox");
  const [after] = useParameter("after");
  return (
    <div className="page">
      <header>
        <div>
          <h1>Inbox</h1>
          <p className="muted">
            Accepting work completes its task, and rejecting ends it. Any other reply hands it back to the agent.
          </p>
        </div>
      </header>
      <InboxPage key={after} after={after || null} />
    </div>
  );
}

function InboxPage({ after }: { after: string | null }) {
  return <Loaded reading={useRead(InboxDocument, { after })}>{({ tasks }) => <Requests {...tasks} />}</Loaded>;
}

function Requests({ nodes, pageInfo }: InboxQuery["tasks"]) {
  const [rows, clearGone] = useRows(nodes);
  return (
    <>
      {rows.map((row) => (
        <Request key={row.approval.id} {...row} />
      ))}
      {rows.some(({ gone }) => gone) && (
        <button className="quiet" onClick={clearGone}>
          Clear those that are done
        </button>
      )}
      {rows.every(({ gone }) => gone) && (
        <Empty title="Nothing to decide">
          <p>When an agent asks for approval, asks a question or submits work for review, it appears here.</p>
        </Empty>
      )}
      <Pager pageInfo={pageInfo} />
    </>
  );
}

function Request({ task, approval, gone }: Row) {
  const [verdict, setVerdict] = useState<string>();
  const outcome = verdict ? `You ${verdict}.` : gone ? "No longer waiting here." : undefined;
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
      <Decision task={task} approval={approval} outcome={outcome} onDecided={setVerdict} />
    </article>
  );
}
