"""A task in a write's answer, from the row that the write has in hand."""

from ...domain.callers import Caller
from ...domain.rows import TaskRow
from ...domain.rules import claim_of, has_lapsed
from ...persistence.engine.database import Session
from ...schema.core.objects import shown
from ...schema.payloads import TaskPayload
from ...schema.tasks.types import Task


def holds_claim(caller: Caller, task: TaskRow, now: str) -> bool:
    is_owner = task["claim_id"] is not None and task["claim_owner_id"] == caller.id
    return is_owner and not has_lapsed(task["claim_expires_at"], now)


def shown_task(session: Session, task: TaskRow) -> Task:
    return shown(Task, {**task, "claim": task["claim_id"] and claim_of(task, session.now)})


def task_payload(session: Session, task: TaskRow, current: TaskRow | None = None) -> TaskPayload:
    """For a replay, `task` is as the write left it, and `current` is as it is now."""
    current, answer = current or task, shown_task(session, task)
    valid = task["claim_id"] == current["claim_id"] and holds_claim(session.caller, current, session.now)
    if valid and answer.claim:
        # The lease that is shown may have been renewed since.
        answer.claim.expired = False
    return TaskPayload(task=answer, current_claim_valid=valid)
