"""Editing, archiving, restoring and deleting a task."""

from ...domain import validation
from ...domain.callers import Caller
from ...domain.forms import TASK_CHANGES, form
from ...domain.refusals import Forbidden, InvalidInput
from ...domain.vocabulary import FINAL, ApprovalState, EventType, Input, Row, TaskStatus
from ...persistence import graph, tables, tasks
from ...persistence.engine import locks
from ..core import results
from ..core.results import Result, of_task
from ..core.writes import ADMINS, WORKERS, Write, mutation
from . import approvals, budgets, edges, references
from .create import may_set, searchable
from .revisions import invalid_state, require_unarchived, revise, task_at_revision

_AS_GIVEN = {
    *("title", "description", "status", "priority", "intent", "payload_ref"),
    *("assigned_agent_id", "team_id", "due_at", "not_before", "max_attempts"),
}
_EDGES = {"parent_id", "blocked_by_ids"}
_BUDGETS = {"budget_usd", "budget_tokens"}
# What is to be done, as opposed to when, by whom or at what cost.
_WHAT_IS_APPROVED = ("title", "description", "payload_ref", "intent", "labels", "custom_fields", "record_ids")
_NUMBERS_SHOWN = 10


def _may_update(caller: Caller, given: Input) -> None:
    may_set(caller, given["changes"])


@mutation(_may_update, form(changes=TASK_CHANGES))
async def update_task(write: Write, given: Input) -> Result:
    changes: Input = given["changes"]
    if changes.keys() & (_EDGES | _BUDGETS):
        await locks.change_edges(write.session)
    task = await task_at_revision(write, given)
    _require_editable(write, task, changes)
    existing = await tasks.find_many(write.session, edges.named_in(changes))
    problems = await references.task_problems(write.session, {"changes.": changes}, task)
    validation.refuse_any([*problems, *edges.unknown_in(changes, existing, "changes.")])

    values = _values(task, changes) | budgets.change(write, task, changes)
    also_changed: list[str] = []
    if changes.keys() & _EDGES:
        moved, also_changed = await edges.change(write, task, changes, existing)
        values |= moved
    updated = revise(write, task, values, EventType.TASK_UPDATED, also_changed=also_changed)
    _update_lookups(write, task, updated)
    if task["status"] == TaskStatus.AWAITING_APPROVAL:
        approvals.close_pending(write, task, ApprovalState.WITHDRAWN)
    return of_task(write.session, updated)


@mutation(WORKERS, form())
async def archive_task(write: Write, given: Input) -> Result:
    task = await task_at_revision(write, given)
    _require_unclaimed(write, task)
    if task["archived_at"]:
        raise invalid_state(write, task, f"Task #{task['number']} is already archived. There is nothing to do.")
    return of_task(write.session, revise(write, task, {"archived_at": write.now}, EventType.TASK_ARCHIVED))


@mutation(WORKERS, form())
async def restore_task(write: Write, given: Input) -> Result:
    task = await task_at_revision(write, given)
    if not task["archived_at"]:
        raise invalid_state(write, task, f"Task #{task['number']} is not archived. There is nothing to do.")
    return of_task(write.session, revise(write, task, {"archived_at": None}, EventType.TASK_RESTORED))


@mutation(ADMINS, form())
async def delete_task(write: Write, given: Input) -> Result:
    await locks.change_edges(write.session)
    task = await task_at_revision(write, given)
    _require_unclaimed(write, task)
    # Locking the row first means that nothing is added to the task while its history is erased.
    await tasks.lock_for_deletion(write.session, task["id"], task["revision"])
    await _require_nothing_held_back(write, task)
    subtasks, dependents = await graph.cut_out(write.session, task)
    await tasks.erase_history(write.session, task)
    write.effects.delete(tables.tasks, id=task["id"])
    write.task_event(EventType.TASK_DELETED, task, status=None, revision=task["revision"] + 1)
    for field, detached in (("parent_id", subtasks), ("blocked_by_ids", dependents)):
        for other in detached:
            write.unsettled.tasks.append(other["id"])
            write.task_event(EventType.TASK_UPDATED, other, [field])
    if task["parent_id"]:
        write.unsettled.tasks.append(task["parent_id"])
    return results.stored("TaskDeletedPayload", deleted_id=task["id"])


async def _require_nothing_held_back(write: Write, task: Row) -> None:
    if numbers := await graph.held_back_by(write.session, task["id"]):
        listed = ", ".join(f"#{number}" for number in numbers[:_NUMBERS_SHOWN])
        more = f" and {len(numbers) - _NUMBERS_SHOWN:,} more" if len(numbers) > _NUMBERS_SHOWN else ""
        advice = "Cancel, archive or detach those first, or archive this one instead."
        message = f"Task #{task['number']} holds back {listed}{more}, which deleting it could set going. {advice}"
        raise invalid_state(write, task, message)


def _require_unclaimed(write: Write, task: Row) -> None:
    if task["status"] == TaskStatus.IN_PROGRESS:
        message = "The task is in progress. Its owner can release it; if the lease has lapsed, reclaim and release it."
        raise invalid_state(write, task, message)


def _require_editable(write: Write, task: Row, changes: Input) -> None:
    require_unarchived(write, task)
    _require_unclaimed(write, task)
    if task["status"] == TaskStatus.AWAITING_APPROVAL and changes != {"status": TaskStatus.CANCELLED}:
        raise invalid_state(write, task, "The task awaits approval. Wait for the decision, or cancel the task.")
    if task["status"] in FINAL and "status" in changes:
        raise invalid_state(write, task, f"The status {task['status']} is final. For more work, create a new task.")
    lifts_stop = task["status"] != TaskStatus.OPEN and changes.get("status") == TaskStatus.OPEN
    revives = task["status"] == TaskStatus.CANCELLED and changes.get("status") == TaskStatus.BLOCKED
    if (lifts_stop or revives) and write.caller.sees_only_own_tasks and not task["stopped_by_requester"]:
        raise Forbidden(
            "Someone else stopped this task or asked for approval of it, so only a contributor may reopen it. "
            "Ask one, in a note."
        )


def _values(task: Row, changes: Input) -> Row:
    values = {name: value for name, value in changes.items() if name in _AS_GIVEN}
    if "labels" in changes:
        values["labels"] = changes["labels"] or []
    if "links" in changes:
        values["record_ids"] = [link["id"] for link in changes["links"] or ()]
    if "custom_fields" in changes:
        values["custom_fields"] = _patched(task["custom_fields"], changes["custom_fields"])
    if any(values.get(name, task[name]) != task[name] for name in _WHAT_IS_APPROVED):
        values["content_revision"] = task["revision"] + 1
    return values


def _patched(fields: Row, patch: Input | None) -> Row:
    if patch is None:
        return {}
    removed: list[str] = patch.get("remove") or []
    try:
        return validation.json_value({k: v for k, v in fields.items() if k not in removed} | (patch.get("set") or {}))
    except InvalidInput as refusal:
        raise InvalidInput(validation.within("changes.customFields", refusal)) from None


def _update_lookups(write: Write, task: Row, updated: Row) -> None:
    if searchable(updated) != searchable(task):
        write.effects.update(tables.task_search, searchable(updated), task_id=task["id"])
    for record_id in set(task["record_ids"]) - set(updated["record_ids"]):
        write.effects.delete(tables.task_links, task_id=task["id"], record_id=record_id)
    for record_id in set(updated["record_ids"]) - set(task["record_ids"]):
        write.effects.insert(tables.task_links, tasks.link(updated, record_id))
