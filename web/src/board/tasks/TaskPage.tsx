import { useState } from "react";
import { type DetailsFragment, RevokeClaimDocument, type SettableStatus, TaskDocument } from "#api";
import { useRead, useWrite } from "../api/requests";
import { useViewer } from "../api/viewer";
import { Decision } from "../inbox/Decision";
import { FormDialog, Options } from "../ui/Forms";
import { Json, Status } from "../ui/Marks";
import { Loaded, Missing, useTitle } from "../ui/States";
import { Dependencies } from "./Dependencies";
import { Cost, Facts } from "./Facts";
import { Lease, Signals } from "./Signals";
import { EditTask } from "./TaskEditor";
import "./TaskPage.css";
import { Timeline } from "./Timeline";
import { SETTABLE_STATUSES } from "./vocabulary";

type Claim = NonNullable<DetailsFragment["claim"]>;

export function TaskPage({ id }: { id: string }) {
  const reading = useRead(TaskDocument, { id });
  return <Loaded reading={reading}>{({ task }) => (task ? <Details task={task} /> : <Missing what="task" />)}</Loaded>;
}

function Details({ task }: { task: DetailsFragment }) {
  useTitle(`#${task.number} ${task.title}`);
  const viewer = useViewer();
  // The claim that was on screen when the button was pressed, so that a later one is never revoked unseen.
  const [revoking, setRevoking] = useState<Claim>();
  const { claim } = task;
  const isReview = task.awaiting === "REVIEW";
  const pending = task.latest.nodes.find(({ state }) => state === "PENDING");
  return (
    <div className="page wide">
      <header>
        <div>
          <h1>
            <span className="muted">#{task.number}</span> {task.title}
          </h1>
          <div className="tags">
            <Status status={task.status} />
            <Signals task={task} />
          </div>
        </div>
        <EditTask task={task} />
      </header>
      <div className="split">
        <div>
          {pending && (
            <section className="panel" aria-label="Approval">
              <Decision task={task} approval={pending} />
            </section>
          )}
          {task.failureReason && (
            <p className="notice prose" data-tone="red">
              {task.failureReason}
            </p>
          )}
          {task.description ? <p className="prose">{task.description}</p> : <p className="muted">No description.</p>}
          <Json label="Input" value={task.input} open />
          <Json label="Last checkpoint" value={task.checkpoint} />
          <Dependencies task={task} />
        </div>
        <aside>
          {claim && (
            <section className="panel" aria-label="Claim">
              <h2>{isReview ? "Review" : `Attempt ${claim.attemptNumber}`}</h2>
              <Lease claim={claim} isReview={isReview} />
              {claim.expired && !isReview && (
                <p className="muted">Anyone may claim it now. The attempt may have had effects elsewhere.</p>
              )}
              {viewer.revokes && (
                <button className="danger" onClick={() => setRevoking(claim)}>
                  Revoke claim
                </button>
              )}
            </section>
          )}
          <Facts task={task} />
          <Cost task={task} />
        </aside>
        <Timeline task={task} />
      </div>
      {revoking && <RevokeClaim task={task} claim={revoking} onClose={() => setRevoking(undefined)} />}
    </div>
  );
}

function RevokeClaim({ task, claim, onClose }: { task: DetailsFragment; claim: Claim; onClose(): void }) {
  const { id, awaiting } = task;
  const revoke = useWrite(RevokeClaimDocument);
  const { plans } = useViewer();
  return (
    <FormDialog
      title="Revoke this claim?"
      action="Revoke claim"
      dangerous
      onClose={onClose}
      submit={(field) =>
        revoke({ id, claimId: claim.id, reason: field("reason"), status: field("status") as SettableStatus })
      }
    >
      <p>{claim.owner.name} will be unable to renew or finish it. This does not stop or undo its work elsewhere.</p>
      <label>
        Reason
        <textarea name="reason" required />
      </label>
      <label>
        Leave the task
        <select name="status">
          {/* Submitted work goes on awaiting review, unless it is cancelled. */}
          {plans && awaiting && <option value="OPEN">Awaiting review</option>}
          <Options values={plans && !awaiting ? SETTABLE_STATUSES : ["CANCELLED"]} />
        </select>
      </label>
    </FormDialog>
  );
}
