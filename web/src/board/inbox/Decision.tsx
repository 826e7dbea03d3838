import { type ApprovalFragment, ApproveDocument, type CardFragment, RejectDocument } from "#api";
import { Refused, useWrite } from "../api/requests";
import { useViewer } from "../api/viewer";
import { Form } from "../ui/Forms";
import { Member, Time } from "../ui/Marks";

export function Decision({ task, approval }: { task: CardFragment; approval: ApprovalFragment }) {
  const viewer = useViewer();
  const approve = useWrite(ApproveDocument);
  const reject = useWrite(RejectDocument);

  async function decide(field: (name: string) => string) {
    const input = { id: task.id, expectedRevision: task.revision };
    const reason = field("reason").trim();
    if (field("verdict") === "approve") return approve({ ...input, reason: reason || null });
    if (!reason) throw new Refused({ message: "Say why you are rejecting it. Rejection is final." });
    return reject({ ...input, reason });
  }

  const buttons = (
    <>
      <button name="verdict" value="reject" className="danger">
        Reject
      </button>
      <button name="verdict" value="approve" className="primary">
        Approve
      </button>
    </>
  );
  return (
    <>
      <p className="byline">
        <Member agent={approval.requestedBy} /> asked for approval · <Time at={approval.requestedAt} />
      </p>
      <p className="notice prose" data-tone="violet">
        {approval.reason}
      </p>
      {viewer.decides && viewer.id !== approval.requestedBy.id ? (
        <Form submit={decide} buttons={buttons}>
          <textarea name="reason" aria-label="Your answer" placeholder="Your answer (needed to reject)" />
        </Form>
      ) : (
        <p className="muted">A human contributor or admin, other than whoever asked, has to decide.</p>
      )}
    </>
  );
}
