import type { ActivityFragment, ApprovalFragment, AttemptFragment, DetailsFragment, MemberFragment } from "#api";
import { type ActivityAppendInput, AddNoteDocument } from "#api";
import { useWrite } from "../api/requests";
import { useViewer } from "../api/viewer";
import { Form } from "../ui/Forms";
import { Json, Member, Time, type Tone } from "../ui/Marks";
import { Omitted } from "../ui/States";
import "./Timeline.css";
import { ASKED } from "./vocabulary";

interface Entry {
  key: string;
  at: string;
  who: MemberFragment;
  did: string;
  tone: Tone;
  text?: string | null;
  references?: string[];
  data?: unknown;
}

const ATTEMPT_ENDINGS: Record<AttemptFragment["state"], [string, Tone] | null> = {
  ACTIVE: null,
  // The request, or the decision on it, tells these.
  PAUSED: null,
  SUBMITTED: null,
  REVIEWED: null,
  EXPIRED: ["let the lease run out on", "amber"],
  RELEASED: ["released", "grey"],
  COMPLETED: ["completed", "green"],
  FAILED: ["failed", "red"],
  REVOKED: ["revoked", "red"],
};

const DECISIONS: Record<ApprovalFragment["state"], [string, Tone] | null> = {
  PENDING: null,
  APPROVED: ["approved", "green"],
  REJECTED: ["rejected", "red"],
  WITHDRAWN: ["withdrew", "grey"],
  CHANGES_REQUESTED: ["requested changes to", "amber"],
  ANSWERED: ["answered", "green"],
};

const DECIDED_ON: Record<ApprovalFragment["kind"], string> = {
  PERMISSION: "the request",
  QUESTION: "the question",
  REVIEW: "the work",
};

const ACTIVITIES: Record<ActivityFragment["type"], [string, Tone]> = {
  NOTE: ["added a note", "grey"],
  TASK_OUTCOME: ["reported an outcome", "green"],
  INSTRUCTION: ["gave an instruction", "amber"],
};

function ofAttempt(attempt: AttemptFragment): Entry[] {
  const { id, number, owner, state } = attempt;
  const name = attempt.isReview ? `a review (attempt ${number})` : `attempt ${number}`;
  const start: Entry = { key: id, at: attempt.claimedAt, who: owner, did: `began ${name}`, tone: "blue" };
  const ending = ATTEMPT_ENDINGS[state];
  if (!ending) return [start];
  const [at, who] = state === "EXPIRED" ? [attempt.expiresAt, owner] : [attempt.endedAt!, attempt.endedBy ?? owner];
  return [
    { key: `${id} end`, at, who, did: `${ending[0]} ${name}`, tone: ending[1], text: attempt.reason },
    start,
  ];
}

function ofApproval(approval: ApprovalFragment): Entry[] {
  const { id, kind, requestedAt, requestedBy, reason, decidedAt, decidedBy, decision } = approval;
  const request: Entry = {
    key: id,
    at: requestedAt,
    who: requestedBy,
    did: ASKED[kind],
    tone: "violet",
    // The outcome has an entry of its own.
    text: kind === "REVIEW" ? null : reason,
  };
  const decided = DECISIONS[approval.state];
  if (!decided || !decidedAt || !decidedBy) return [request];
  const did = `${decided[0]} ${DECIDED_ON[kind]}${approval.superseded ? " (the task has changed since)" : ""}`;
  return [{ key: `${id} end`, at: decidedAt, who: decidedBy, did, tone: decided[1], text: decision }, request];
}

function ofActivity({ id, type, author, body, sourceRefs, data, createdAt, redactionReason }: ActivityFragment): Entry {
  const [did, tone] = ACTIVITIES[type];
  const entry = { key: id, at: createdAt, who: author, tone, references: sourceRefs, data };
  return body === null
    ? { ...entry, did: `${did}, since redacted`, text: redactionReason }
    : { ...entry, did, text: body };
}

function Entries({ entries }: { entries: Entry[] }) {
  return (
    <ol className="timeline">
      {entries.map(({ key, at, who, did, tone, text, references, data }) => (
        <li key={key} data-tone={tone}>
          <p className="byline">
            <Member agent={who} /> {did} · <Time at={at} />
          </p>
          {text && <p className="prose">{text}</p>}
          {references?.map((reference, index) => (
            <code key={index}>{reference}</code>
          ))}
          <Json label="Data" value={data} open />
        </li>
      ))}
    </ol>
  );
}

export function Activities({ list }: { list: { nodes: ActivityFragment[]; totalCount: number } }) {
  return (
    <>
      <Entries entries={list.nodes.map(ofActivity)} />
      <Omitted list={list} what="notes and outcomes" />
    </>
  );
}

export function Timeline({ task }: { task: DetailsFragment }) {
  const created: Entry = {
    key: task.id,
    at: task.createdAt,
    who: task.requester,
    did: "requested this task",
    tone: "grey",
  };
  const entries = [
    ...task.attempts.nodes.flatMap(ofAttempt),
    ...task.approvals.nodes.flatMap(ofApproval),
    ...task.activities.nodes.map(ofActivity),
    created,
  ].sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
  return (
    <section aria-label="Timeline">
      <h2>Timeline</h2>
      {!task.archivedAt && <NoteForm about={{ taskIds: [task.id] }} />}
      <Entries entries={entries} />
      <Omitted list={task.attempts} what="attempts" />
      <Omitted list={task.approvals} what="approvals" />
      <Omitted list={task.activities} what="notes and outcomes" />
    </section>
  );
}

export function NoteForm({ about }: { about: Pick<ActivityAppendInput, "taskIds" | "records"> }) {
  const add = useWrite(AddNoteDocument);
  if (!useViewer().writes) return null;
  return (
    <Form submit={(field) => add({ ...about, type: "NOTE", body: field("body") })} buttons={<button>Add note</button>}>
      <textarea name="body" aria-label="Note" placeholder="Leave a note for whoever works on this next" required />
    </Form>
  );
}
