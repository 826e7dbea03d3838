"""An owner pauses its work to ask a person; the person approves or rejects."""

from ...domain.callers import Caller
from ...domain.forms import form
from ...domain.limits import REASON
from ...domain.refusals import Forbidden
from ...domain.validation import text
from ...domain.vocabulary import AgentKind, ApprovalState, AttemptState, EventType, Input, Row, TaskStatus
from ...persistence import tables
from ...persistence.engine import lookups
from ..core.results import Result, of_task
from ..core.writes import WORKERS, Write, mutation, new_id
from .claims import give_up, held_task
from .revisions import invalid_state, require_unarchived, revise, task_at_revision


@mutation(WORKERS, form())
async def request_approval(write: Write, given: Input) -> Result:
    task = await held_task(write, given)
    approval = {
        "id": new_id(),
        "task_id": task["id"],
        "task_revision": task["revision"],
        "state": ApprovalState.PENDING,
        "reason": given["reason"],
        "requested_by_id": write.caller.id,
        "requested_at": write.now,
    }
    write.effects.insert(tables.approvals, approval)
    values = {"status": TaskStatus.AWAITING_APPROVAL}
    return give_up(write, task, given, values, AttemptState.PAUSED, EventType.APPROVAL_REQUESTED)


def _may_decide(caller: Caller, given: Input) -> None:
    WORKERS(caller, given)
    if caller.kind != AgentKind.HUMAN:
        raise Forbidden("Only a person may decide on an approval. Ask a human contributor or admin.")


@mutation(_may_decide, form(reason=text(REASON, blank=True)))
async def approve_task(write: Write, given: Input) -> Result:
    task, approval = await _awaiting_decision(write, given)
    values = {"status": TaskStatus.OPEN, "assigned_agent_id": approval["requested_by_id"]}
    approved = revise(write, task, values, EventType.APPROVAL_GRANTED)
    close_pending(write, task, ApprovalState.APPROVED, given.get("reason"))
    return of_task(write.session, approved)


@mutation(_may_decide, form())
async def reject_task(write: Write, given: Input) -> Result:
    task, _ = await _awaiting_decision(write, given)
    values = {"status": TaskStatus.REJECTED, "failure_reason": given["reason"]}
    rejected = revise(write, task, values, EventType.APPROVAL_REJECTED)
    close_pending(write, task, ApprovalState.REJECTED, given["reason"])
    return of_task(write.session, rejected)


async def _awaiting_decision(write: Write, given: Input) -> tuple[Row, Row]:
    task = await task_at_revision(write, given)
    require_unarchived(write, task)
    approval = await lookups.row(write.session, tables.approvals, task_id=task["id"], state=ApprovalState.PENDING)
    if approval is None or task["status"] != TaskStatus.AWAITING_APPROVAL:
        raise invalid_state(write, task, f"Task #{task['number']} is not awaiting approval. Read it again.")
    if approval["requested_by_id"] == write.caller.id:
        raise Forbidden("You asked for this approval, so someone else has to decide on it.")
    return task, approval


def close_pending(write: Write, task: Row, state: ApprovalState, decision: str | None = None) -> None:
    decided = {"state": state, "decided_by_id": write.caller.id, "decided_at": write.now, "decision": decision}
    write.effects.update(tables.approvals, decided, task_id=task["id"], state=ApprovalState.PENDING)
