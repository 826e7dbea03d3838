"""The one way in which a stored task is found, checked and changed."""

from collections.abc import Iterable

from ...domain.refusals import InvalidState, NotFound, RevisionConflict
from ...domain.vocabulary import OUTSTANDING, EventType, Input, Row, TaskRef, TaskStatus
from ...persistence import tables, tasks
from ..core.results import shown_task
from ..core.writes import Write

# The names under which events report columns. Columns that are not listed are bookkeeping.
_REPORTED_AS = {
    **{name: name for name in ("title", "description", "status", "priority", "labels", "custom_fields", "intent")},
    **{name: name for name in ("payload_ref", "assigned_agent_id", "team_id", "due_at", "not_before", "parent_id")},
    **{name: name for name in ("max_attempts", "budget_usd", "budget_tokens", "failure_reason")},
    **{name: name for name in ("completed_at", "archived_at")},
    "record_ids": "links",
    "outcome_id": "outcome",
    "claim_id": "claim",
    "claim_expires_at": "claim",
}


async def find_task(write: Write, ref: TaskRef) -> Row:
    task = await tasks.find(write.session, ref)
    if task is None:
        raise NotFound("task")
    return task


def require_revision(current: Row, given: Input) -> None:
    """`current` is a task or a record, as it would be shown."""
    if current["revision"] != given["expected_revision"]:
        raise RevisionConflict(
            f"Expected revision {given['expected_revision']}, but it is now {current['revision']}. "
            "Read it again, and if the change still makes sense, send it with that revision.",
            current_revision=current["revision"],
            current=current,
        )


def require_task_revision(write: Write, task: Row, given: Input) -> None:
    if task["revision"] != given["expected_revision"]:
        require_revision(shown_task(task, write.session), given)


async def task_at_revision(write: Write, given: Input) -> Row:
    task = await find_task(write, given["id"])
    require_task_revision(write, task, given)
    return task


def invalid_state(write: Write, task: Row, message: str) -> InvalidState:
    return InvalidState(message, current=shown_task(task, write.session))


def require_unarchived(write: Write, task: Row) -> None:
    if task["archived_at"]:
        raise invalid_state(write, task, f"Task #{task['number']} is archived. Restore it first.")


def _standing(task: Row) -> tuple[object, ...]:
    """As much of a task's state as matters to the tasks around it."""
    under_way = task["status"] in OUTSTANDING and task["status"] != TaskStatus.AWAITING_APPROVAL
    return under_way or task["status"], task["archived_at"] is None, task["not_before"], task["deferred"]


def _stopped_by_requester(write: Write, task: Row, status: str) -> bool:
    """Cancelling a task that someone else had blocked, or that awaits approval, gives no right to reopen it."""
    was_free = task["status"] in (TaskStatus.OPEN, TaskStatus.IN_PROGRESS) or task["stopped_by_requester"]
    return write.caller.sees_only_own_tasks and status != TaskStatus.OPEN and was_free


def revise(write: Write, task: Row, values: Row, *events: EventType, also_changed: Iterable[str] = ()) -> Row:
    """Makes the task's next revision, provided that it is still as it was read, and returns it."""
    values = values | {"revision": task["revision"] + 1}
    if EventType.CLAIM_RENEWED not in events:
        values["updated_at"] = write.now
    implied = tasks.restated(task | values)
    if "status" in values:
        implied["stopped_by_requester"] = _stopped_by_requester(write, task, values["status"])
        implied["deferred"] = task["deferred"] and values["status"] == TaskStatus.BLOCKED
    values |= {name: value for name, value in implied.items() if value != task[name]}
    revised = task | values
    seen = {name: task[name] for name in ("id", "revision", "holds", "ancestors_not_before", "connected")}
    write.effects.update_unchanged(tables.tasks, values, **seen)
    if task["record_ids"] and (rank := tasks.brief_rank(revised)) != tasks.brief_rank(task):
        write.effects.update(tables.task_links, {"brief_rank": rank}, task_id=task["id"])

    overwritten = {name: task[name] for name, value in values.items() if value != task[name]}
    version = {"task_id": task["id"], "revision": task["revision"], "overwritten": overwritten}
    write.effects.insert(tables.task_versions, version | {"names": list(overwritten), "created_at": write.now})

    changed = dict.fromkeys([*(_REPORTED_AS[name] for name in overwritten if name in _REPORTED_AS), *also_changed])
    for event in events:
        write.task_event(event, revised, changed, previous_status=task["status"], revision=revised["revision"])
    if task["connected"] and _standing(task) != _standing(revised):
        write.unsettled.standings.append(task["id"])
    return revised
