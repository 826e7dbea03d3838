"""The one way in which a stored task is found, checked and changed."""

from collections.abc import Iterable

from ...domain.refusals import InvalidState, NotFound, RevisionConflict
from ...domain.rows import TaskRow, TaskVersionRow, changed_columns
from ...domain.vocabulary import OUTSTANDING, EventType, TaskRef, TaskStatus
from ...persistence import parking, recall, tables, tasks
from ...persistence.tasks import FoundTask
from ...schema.core.arguments import RevisionInput
from ...schema.core.inputs import settables
from ...schema.tasks.settable import TaskContent
from ...schema.tasks.types import Record, Task
from ..core.writes import Write
from .results import shown_task

# The names under which events report columns. Columns that are not listed are bookkeeping.
_REPORTED_AS = {
    **{name: name for name in settables(TaskContent)},
    **{name: name for name in ("status", "review", "custom_fields", "assigned_agent_id", "team_id", "parent_id")},
    **{name: name for name in ("failure_reason", "completed_at", "archived_at")},
    "record_ids": "links",
    "outcome_id": "outcome",
    "claim_id": "claim",
    "claim_expires_at": "claim",
}


async def find_task(write: Write, ref: TaskRef) -> FoundTask:
    task = await tasks.find(write.session, ref)
    if task is None:
        raise NotFound("task")
    # Whoever reads it to write is about to change it.
    recall.forget(write.session, task["id"])
    return task


async def expected_task(write: Write, input: RevisionInput) -> FoundTask:
    """As `find_task`, for a write that often follows close on the one that made the revision it expects."""
    return write.recalled(input.id, input.expected_revision) or await find_task(write, input.id)


def revision_conflict(current: Task | Record, input: RevisionInput) -> RevisionConflict:
    return RevisionConflict(
        f"Expected revision {input.expected_revision}, but it is now {current.revision}. "
        "Read it again, and if the change still makes sense, send it with that revision.",
        current_revision=current.revision,
        current=current,
    )


def require_revision(write: Write, task: TaskRow, input: RevisionInput) -> None:
    if task["revision"] != input.expected_revision:
        raise revision_conflict(shown_task(write.session, task), input)


async def task_at_revision(write: Write, input: RevisionInput) -> FoundTask:
    task = await find_task(write, input.id)
    require_revision(write, task, input)
    return task


def invalid_state(write: Write, task: TaskRow, message: str) -> InvalidState:
    return InvalidState(message, current=shown_task(write.session, task))


def require_unarchived(write: Write, task: TaskRow) -> None:
    if task["archived_at"]:
        raise invalid_state(write, task, f"Task #{task['number']} is archived. Restore it first.")


def _standing(task: TaskRow) -> tuple[object, ...]:
    """As much of a task's state as matters to the tasks around it."""
    under_way = task["status"] in OUTSTANDING and task["status"] != TaskStatus.AWAITING_APPROVAL
    return under_way or task["status"], task["archived_at"] is None, task["not_before"], task["deferred"]


def _stopped_by_requester(write: Write, task: TaskRow, status: TaskStatus) -> bool:
    """Cancelling a task that someone else had blocked, or that awaits approval, gives no right to reopen it."""
    was_free = task["status"] in (TaskStatus.OPEN, TaskStatus.IN_PROGRESS) or task["stopped_by_requester"]
    return write.caller.sees_only_own_tasks and status != TaskStatus.OPEN and was_free


def _place(write: Write, task: TaskRow, revised: TaskRow) -> TaskRow:
    """Written even if it seems unchanged, since maintenance may have parked the task after it was read."""
    before, after = task["claim_expires_at"], revised["claim_expires_at"]
    # A longer lease only puts off the task's next offer, and leaving the task where it is rewrites no index.
    is_extended = before and after and after >= before and revised["claim_id"] == task["claim_id"]
    return {} if is_extended else parking.place(revised, write.now)


def revise(
    write: Write, task: TaskRow, values: TaskRow, *events: EventType, also_changed: Iterable[str] = ()
) -> TaskRow:
    """Makes the task's next revision, provided that it is still as it was read, and returns it."""
    values = values | {"revision": task["revision"] + 1}
    if EventType.CLAIM_RENEWED not in events:
        values["updated_at"] = write.now
    if task["awaiting"] and values.get("status", task["status"]) != TaskStatus.AWAITING_APPROVAL:
        values["awaiting"] = None
    implied = tasks.restated(task | values)
    if "status" in values:
        implied["stopped_by_requester"] = _stopped_by_requester(write, task, values["status"])
        implied["deferred"] = task["deferred"] and values["status"] == TaskStatus.BLOCKED
    values |= changed_columns(task, implied)
    revised = task | values
    seen: TaskRow = {
        "id": task["id"],
        "revision": task["revision"],
        "holds": task["holds"],
        "ancestors_not_before": task["ancestors_not_before"],
        "connected": task["connected"],
        "unread_instruction_ids": task["unread_instruction_ids"],
    }
    keeping = recall.returned if revised["claim_id"] else None
    write.effects.update_unchanged(tables.tasks, values | _place(write, task, revised), seen, keeping)
    if task["record_ids"] and (rank := tasks.brief_rank(revised)) != tasks.brief_rank(task):
        write.effects.update(tables.task_links, {"brief_rank": rank}, {"task_id": task["id"]})

    names = list(changed_columns(task, values))
    version: TaskVersionRow = {"task_id": task["id"], "revision": task["revision"], "created_at": write.now}
    write.effects.insert(tables.task_versions, version | {"names": names, "overwritten": {n: task[n] for n in names}})

    changed = dict.fromkeys([*(_REPORTED_AS[name] for name in names if name in _REPORTED_AS), *also_changed])
    for event in events:
        write.task_event(event, revised, {"previous_status": task["status"], "revision": revised["revision"]}, changed)
    if task["connected"] and _standing(task) != _standing(revised):
        write.unsettled.standings.append(task["id"])
    return revised
