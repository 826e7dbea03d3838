"""Editing, archiving, restoring and deleting a task."""

from typing import Any, cast

from strawberry import ID

from ...domain import validation
from ...domain.callers import Caller
from ...domain.refusals import Forbidden
from ...domain.rows import TaskRow, changed_columns
from ...domain.rules import BUDGETS
from ...domain.vocabulary import FINAL, EventType, Role, SettableStatus, TaskStatus
from ...persistence import graph, tables, tasks
from ...persistence.engine import locks
from ...schema.core.arguments import RevisionInput
from ...schema.core.inputs import changed_values, settables
from ...schema.payloads import TaskDeletedPayload, TaskPayload
from ...schema.tasks.inputs import CustomFieldPatch, TaskChanges, TaskUpdateInput
from ...schema.tasks.settable import TaskContent
from ..core.writes import WORKERS, Write, transition
from . import approvals, assignees, budgets, edges, references, reviews
from .create import may_set, searchable
from .results import task_payload
from .revisions import find_task, invalid_state, require_revision, require_unarchived, revise, task_at_revision

_EDGES = ("parent_id", "blocked_by_ids")
# What is to be done, as opposed to when, by whom or at what cost.
_APPROVED = {
    "custom_fields",
    "record_ids",
    *(name for name, field in settables(TaskContent).items() if field.supersedes),
}
_NUMBERS_SHOWN = 10


def _may_update(caller: Caller, input: TaskUpdateInput) -> None:
    may_set(caller, input.changes, vars(input.changes))


@transition("update_task", _may_update)
async def update_task(write: Write, input: TaskUpdateInput) -> TaskPayload:
    changes = input.changes
    if changes.has(*_EDGES, *BUDGETS):
        await locks.change_edges(write.session)
    task = await task_at_revision(write, input)
    _require_editable(write, task, changes)
    stored = await tasks.find_many(write.session, edges.named_in(changes))
    problems = await references.task_problems(write.session, {"changes.": changes}, task)
    validation.refuse_any([*problems, *edges.unknown_in(changes, stored, "changes.")])

    await _require_allowed(write, task, changes)
    if changes.status == SettableStatus.CANCELLED:
        await approvals.withdraw(write, task)
    values = _values(task, changes)
    reviews.require_terms_kept(write, task, values)
    values |= budgets.change(write, task, values)
    also_changed: list[str] = []
    if changes.has(*_EDGES):
        moved, also_changed = await edges.change(write, task, changes, stored)
        values |= moved
        if moved:
            values |= await reviews.after_move(write, task | values, stored.get(moved["parent_id"] or ""))
    updated = revise(write, task, values, EventType.TASK_UPDATED, also_changed=also_changed)
    _update_lookups(write, task, updated)
    return task_payload(write.session, updated)


@transition("archive_task", WORKERS)
async def archive_task(write: Write, input: RevisionInput) -> TaskPayload:
    task = await task_at_revision(write, input)
    _require_unclaimed(write, task)
    if task["archived_at"]:
        raise invalid_state(write, task, f"Task #{task['number']} is already archived. There is nothing to do.")
    await reviews.require_may_set_aside(write, task, "archive")
    return task_payload(write.session, revise(write, task, {"archived_at": write.now}, EventType.TASK_ARCHIVED))


@transition("restore_task", WORKERS)
async def restore_task(write: Write, input: RevisionInput) -> TaskPayload:
    task = await task_at_revision(write, input)
    if not task["archived_at"]:
        raise invalid_state(write, task, f"Task #{task['number']} is not archived. There is nothing to do.")
    return task_payload(write.session, revise(write, task, {"archived_at": None}, EventType.TASK_RESTORED))


@transition("delete_task", WORKERS)
async def delete_task(write: Write, input: RevisionInput) -> TaskDeletedPayload:
    await locks.change_edges(write.session)
    task = await find_task(write, input.id)
    if write.caller.role != Role.ADMIN:
        _require_own_and_untouched(write, task)
        await reviews.require_may_set_aside(write, task, "delete")
    require_revision(write, task, input)
    _require_unclaimed(write, task)
    # Locking the row first means that nothing is added to the task while its history is erased.
    await tasks.lock_for_deletion(write.session, task["id"], task["revision"])
    await _require_nothing_held_back(write, task)
    subtasks, dependents = await graph.cut_out(write.session, task)
    await tasks.erase_history(write.session, task)
    write.effects.delete(tables.tasks, {"id": task["id"]})
    write.task_event(EventType.TASK_DELETED, task, {"status": None, "revision": task["revision"] + 1})
    for field, detached in (("parent_id", subtasks), ("blocked_by_ids", dependents)):
        for other in detached:
            write.unsettled.tasks.append(other["id"])
            write.task_event(EventType.TASK_UPDATED, other, {}, [field])
    if task["parent_id"]:
        write.unsettled.tasks.append(task["parent_id"])
    return TaskDeletedPayload(deleted_id=ID(task["id"]))


def _require_own_and_untouched(write: Write, task: TaskRow) -> None:
    if task["requester_id"] != write.caller.id or task["attempt_count"]:
        raise Forbidden("A contributor may delete only a task of their own that was never attempted. Ask an admin.")
    if task["status"] in FINAL:
        raise Forbidden(f"Task #{task['number']} is finished ({task['status']}), so only an admin may delete it.")
    if task["connected"]:
        # Its subtasks would pass out from under its budgets.
        budgets.require_say_in_all(write, task)


async def _require_nothing_held_back(write: Write, task: TaskRow) -> None:
    if numbers := await graph.held_back_by(write.session, task["id"]):
        listed = ", ".join(f"#{number}" for number in numbers[:_NUMBERS_SHOWN])
        more = f" and {len(numbers) - _NUMBERS_SHOWN:,} more" if len(numbers) > _NUMBERS_SHOWN else ""
        advice = "Cancel, archive or detach those first, or archive this one instead."
        message = f"Task #{task['number']} holds back {listed}{more}, which deleting it could set going. {advice}"
        raise invalid_state(write, task, message)


def _require_unclaimed(write: Write, task: TaskRow) -> None:
    if task["status"] == TaskStatus.IN_PROGRESS:
        message = (
            "The task is in progress. Its owner can release it, reclaiming it if need be, or a person can revoke it."
        )
        raise invalid_state(write, task, message)
    if task["claim_id"]:
        raise invalid_state(write, task, "The task has a reviewer's claim. Decide on the review, or revoke that claim.")


def _require_editable(write: Write, task: TaskRow, changes: TaskChanges) -> None:
    require_unarchived(write, task)
    _require_unclaimed(write, task)
    if task["status"] == TaskStatus.AWAITING_APPROVAL and vars(changes) != {"status": SettableStatus.CANCELLED}:
        raise invalid_state(write, task, "The task awaits approval. Wait for the decision, or cancel the task.")
    if task["status"] in FINAL and changes.status:
        raise invalid_state(write, task, f"The status {task['status']} is final. For more work, create a new task.")
    if task["status"] in FINAL and changes.review not in (None, task["review"]):
        raise invalid_state(write, task, "The task is finished, so its review can no longer be changed.")
    lifts_stop = task["status"] != TaskStatus.OPEN and changes.status == SettableStatus.OPEN
    revives = task["status"] == TaskStatus.CANCELLED and changes.status == SettableStatus.BLOCKED
    if (lifts_stop or revives) and write.caller.sees_only_own_tasks and not task["stopped_by_requester"]:
        raise Forbidden(
            "Someone else stopped this task or asked for approval of it, so only a contributor may reopen it. "
            "Ask one, in a note."
        )


async def _require_allowed(write: Write, task: TaskRow, changes: TaskChanges) -> None:
    """An AI contributor cannot edit its way round a review or an exclusive assignment."""
    reviews.require_no_laxer(write, changes.review or task["review"], than=task["review"])
    reassigns = changes.has("assigned_agent_id") and changes.assigned_agent_id != task["assigned_agent_id"]
    is_outsider = write.caller.is_ai_contributor and task["requester_id"] != write.caller.id
    if reassigns and is_outsider and await assignees.is_kept_from_caller(write, task):
        raise Forbidden(
            "Assignment is exclusive here. Ask the task's assignee or requester, or a person, to change it."
        )


def _values(task: TaskRow, changes: TaskChanges) -> TaskRow:
    values: TaskRow = changed_values(TaskContent, changes)
    if changes.status:
        values["status"] = TaskStatus(changes.status)
    if changes.review:
        values["review"] = changes.review
    if changes.has("assigned_agent_id"):
        values["assigned_agent_id"] = changes.assigned_agent_id
    if changes.has("team_id"):
        values["team_id"] = changes.team_id
    if changes.has("links"):
        values["record_ids"] = [link.id for link in changes.links or ()]
    if changes.has("custom_fields"):
        values["custom_fields"] = _patched(task["custom_fields"], changes.custom_fields)
    if _APPROVED & changed_columns(task, values).keys():
        values["content_revision"] = task["revision"] + 1
    return values


def _patched(fields: dict[str, Any], patch: CustomFieldPatch | None) -> dict[str, Any]:
    if patch is None:
        return {}
    kept = {key: value for key, value in fields.items() if key not in (patch.remove or ())}
    return validation.named("changes.customFields", validation.json_value, kept | cast(Any, patch.set or {}))


def _update_lookups(write: Write, task: TaskRow, updated: TaskRow) -> None:
    if searchable(updated) != searchable(task):
        write.effects.update(tables.task_search, searchable(updated), {"task_id": task["id"]})
    for record_id in set(task["record_ids"]) - set(updated["record_ids"]):
        write.effects.delete(tables.task_links, {"task_id": task["id"], "record_id": record_id})
    for record_id in set(updated["record_ids"]) - set(task["record_ids"]):
        write.effects.insert(tables.task_links, tasks.link(updated, record_id))
