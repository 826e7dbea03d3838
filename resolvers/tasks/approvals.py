"""An owner pauses its work to ask a person; the person approves or rejects."""

from ...domain.callers import Caller
from ...domain.refusals import Forbidden
from ...domain.rows import ApprovalRow, TaskRow
from ...domain.vocabulary import AgentKind, ApprovalState, AttemptState, EventType, TaskStatus
from ...persistence import tables
from ...persistence.engine import lookups
from ...schema.core.arguments import RevisionInput
from ...schema.payloads import TaskPayload
from ...schema.tasks.claim_inputs import HeldClaimReasonInput, TaskApproveInput, TaskRejectInput
from ..core.writes import WORKERS, Write, new_id, transition
from .claims import ending, give_up, held_task
from .results import task_payload
from .revisions import invalid_state, require_unarchived, revise, task_at_revision


@transition("request_approval", WORKERS)
async def request_approval(write: Write, input: HeldClaimReasonInput) -> TaskPayload:
    task = await held_task(write, input)
    approval: ApprovalRow = {
        "id": new_id(),
        "task_id": task["id"],
        "task_revision": task["revision"],
        "state": ApprovalState.PENDING,
        "reason": input.reason,
        "requested_by_id": write.agent_id,
        "requested_at": write.now,
    }
    write.effects.insert(tables.approvals, approval)
    paused = ending(AttemptState.PAUSED, input)
    return give_up(write, task, {"status": TaskStatus.AWAITING_APPROVAL}, paused, EventType.APPROVAL_REQUESTED)


def _may_decide(caller: Caller, input: RevisionInput) -> None:
    WORKERS(caller, input)
    if caller.kind != AgentKind.HUMAN:
        raise Forbidden("Only a person may decide on an approval. Ask a human contributor or admin.")


@transition("approve_task", _may_decide)
async def approve_task(write: Write, input: TaskApproveInput) -> TaskPayload:
    task, approval = await _awaiting_decision(write, input)
    close_pending(write, task, ApprovalState.APPROVED, input.reason)
    values: TaskRow = {"status": TaskStatus.OPEN, "assigned_agent_id": approval["requested_by_id"]}
    return task_payload(write.session, revise(write, task, values, EventType.APPROVAL_GRANTED))


@transition("reject_task", _may_decide)
async def reject_task(write: Write, input: TaskRejectInput) -> TaskPayload:
    task, _ = await _awaiting_decision(write, input)
    close_pending(write, task, ApprovalState.REJECTED, input.reason)
    values: TaskRow = {"status": TaskStatus.REJECTED, "failure_reason": input.reason}
    return task_payload(write.session, revise(write, task, values, EventType.APPROVAL_REJECTED))


async def _awaiting_decision(write: Write, input: RevisionInput) -> tuple[TaskRow, ApprovalRow]:
    task = await task_at_revision(write, input)
    require_unarchived(write, task)
    approval = await lookups.row(write.session, tables.approvals, _pending(task))
    if approval is None or task["status"] != TaskStatus.AWAITING_APPROVAL:
        raise invalid_state(write, task, f"Task #{task['number']} is not awaiting approval. Read it again.")
    if approval["requested_by_id"] == write.caller.id:
        raise Forbidden("You asked for this approval, so someone else has to decide on it.")
    return task, approval


def close_pending(write: Write, task: TaskRow, state: ApprovalState, decision: str | None = None) -> None:
    decided: ApprovalRow = {"decided_by_id": write.agent_id, "decided_at": write.now, "decision": decision}
    write.effects.update(tables.approvals, decided | {"state": state}, _pending(task))


def _pending(task: TaskRow) -> ApprovalRow:
    return {"task_id": task["id"], "state": ApprovalState.PENDING}
