import { useRef, useState } from "react";
import type { ApprovalKind, AskingFragment, RequestFragment } from "#api";
import { AnswerDocument, ApproveDocument, RejectDocument, RequestChangesDocument } from "#api";
import { Refused, useWrite } from "../api/requests";
import { useViewer } from "../api/viewer";
import { Activities } from "../tasks/Timeline";
import { ASKED } from "../tasks/vocabulary";
import { Form, Warning } from "../ui/Forms";
import { Json, Member, Time } from "../ui/Marks";
import "./Decision.css";

// `without` is the refusal of a verdict that needs words.
const VERDICTS = {
  reject: { label: "Reject", did: "rejected it", without: "Say why you are rejecting it. Rejection is final." },
  approve: { label: "Approve", did: "approved it", without: null },
  accept: { label: "Accept", did: "accepted it", without: null },
  change: { label: "Request changes", did: "requested changes", without: "Say what is to be changed." },
  answer: { label: "Answer", did: "answered it", without: "Choose an option, or write an answer." },
};
type Verdict = keyof typeof VERDICTS;

const FORMS: Record<ApprovalKind, { verdicts: Verdict[]; placeholder: string; others: string }> = {
  PERMISSION: {
    verdicts: ["reject", "approve"],
    placeholder: "Your answer (needed to reject)",
    others: "A human contributor or admin, other than whoever asked, has to decide.",
  },
  REVIEW: {
    verdicts: ["reject", "change", "accept"],
    placeholder: "Your answer (needed to request changes or reject)",
    others: "Someone who did not work on it has to review it; a person, if its review says so.",
  },
  QUESTION: {
    verdicts: ["reject", "answer"],
    placeholder: "Your answer",
    others: "A human contributor or admin, or the task's requester, has to answer. Whoever asked cannot.",
  },
};

const BUTTON_CLASSES = { reject: "danger", change: undefined, approve: "primary", accept: "primary", answer: "primary" };

interface DecisionProps {
  task: AskingFragment;
  approval: RequestFragment;
  /** Shown in place of the form, once there is nothing left to decide. */
  outcome?: string;
  /** Is told what the person did, such as "approved it". */
  onDecided?(did: string): void;
}

export function Decision({ task, approval, outcome, onDecided }: DecisionProps) {
  const viewer = useViewer();
  const approve = useWrite(ApproveDocument);
  const reject = useWrite(RejectDocument);
  const requestChanges = useWrite(RequestChangesDocument);
  const answer = useWrite(AnswerDocument);
  const box = useRef<HTMLTextAreaElement>(null);
  const { verdicts, placeholder, others } = FORMS[approval.kind];
  // Accepting work acknowledges the instructions that are shown with it. A new one raises no revision.
  const readThrough = approval.kind === "REVIEW" ? task.instructions.nodes[0]?.id : undefined;
  const oldestFirst = { ...task.instructions, nodes: [...task.instructions.nodes].reverse() };
  const version = `${task.revision} ${readThrough}`;
  // Live updates replace what is on screen, but not what the person has read.
  const [firstVersion] = useState(version);

  const isRequester = viewer.writes && viewer.id === task.requester.id;
  const offered = verdicts.filter((verdict) => viewer.decides || (verdict === "answer" && isRequester));

  async function decide(field: (name: string) => string) {
    const input = { id: task.id, expectedRevision: task.revision };
    const reason = field("reason").trim();
    const verdict = field("verdict") as Verdict;
    const { did, without } = VERDICTS[verdict];
    if (without && !reason) throw new Refused({ message: without });
    if (verdict === "reject") await reject({ ...input, reason });
    else if (verdict === "change") await requestChanges({ ...input, reason });
    else if (verdict === "answer") await answer({ ...input, answer: reason });
    else await approve({ ...input, reason: reason || null, readThrough });
    onDecided?.(did);
  }

  const buttons = offered.map((verdict) => (
    <button key={verdict} name="verdict" value={verdict} className={BUTTON_CLASSES[verdict]}>
      {VERDICTS[verdict].label}
    </button>
  ));
  const mayDecide = offered.length > 0 && viewer.id !== approval.requestedBy.id;
  return (
    <>
      <p className="byline">
        <Member agent={approval.requestedBy} /> {ASKED[approval.kind]} · <Time at={approval.requestedAt} />
      </p>
      <Request approval={approval} settled={!!outcome} />
      {readThrough && <Activities list={oldestFirst} />}
      <div className="decision">
        <div inert={!!outcome}>
          {approval.options.length > 0 && (
            <div className="options" role="group" aria-label="Options">
              {approval.options.map((option, index) => (
                <button key={index} disabled={!mayDecide} onClick={() => (box.current!.value = option)}>
                  {option}
                </button>
              ))}
            </div>
          )}
          {mayDecide ? (
            <Form key={approval.id} submit={decide} buttons={buttons}>
              {version !== firstVersion && (
                <Warning key={version} consent="I have read it again">
                  This request or its task has changed since it was first shown.
                </Warning>
              )}
              <textarea ref={box} name="reason" aria-label="Your answer" placeholder={placeholder} />
            </Form>
          ) : (
            <p className="muted">{others}</p>
          )}
        </div>
        <strong aria-live="polite">{outcome}</strong>
      </div>
    </>
  );
}

/** What was asked, or the evidence that was submitted. */
function Request({ approval: { reason, outcome }, settled }: { approval: RequestFragment; settled: boolean }) {
  return (
    <div className="notice request" data-tone={settled ? "grey" : "violet"}>
      <p className="prose">{outcome ? (outcome.body ?? "The outcome has been redacted.") : reason}</p>
      {outcome?.sourceRefs.map((reference, index) => (
        <code key={index}>{reference}</code>
      ))}
      <Json label="Data" value={outcome?.data} open />
    </div>
  );
}
