"""Parents and blockers: checking them, and changing those of a stored task. Callers hold `locks.change_edges`."""

from collections.abc import Iterable, Mapping

from ...domain import limits
from ...domain.cycles import Edge, find_cycle
from ...domain.refusals import DependencyCycle, InvalidInput, Problem
from ...domain.rows import TaskRow
from ...domain.vocabulary import TaskRef
from ...persistence import graph, tables
from ...schema.tasks.inputs import TaskReferences
from ..core.writes import Write
from . import budgets, reviews
from .references import NO_SUCH_TASK

TOO_DEEP = f"would make more than {limits.SUBTASK_LEVELS} levels of subtasks"


def named_in(input: TaskReferences) -> list[TaskRef]:
    return [ref for ref in [input.parent_id, *(input.blocked_by_ids or ())] if ref is not None]


def unknown_in(input: TaskReferences, stored: Mapping[TaskRef, TaskRow], path: str) -> Iterable[Problem]:
    if input.parent_id is not None and input.parent_id not in stored:
        yield f"{path}parentId", NO_SUCH_TASK
    for index, ref in enumerate(input.blocked_by_ids or ()):
        if ref not in stored:
            yield f"{path}blockedByIds.{index}", NO_SUCH_TASK


def refuse_cycle(blockers: Iterable[Edge], parents: Iterable[Edge], draft_names: Mapping[str, str]) -> None:
    if cycle := find_cycle(blockers, parents):
        raise DependencyCycle(
            "The tasks in `path` would each wait for the next for ever. Leave out one of those blockers or parents.",
            path=[draft_names.get(task_id, task_id) for task_id in cycle],
        )


async def change(
    write: Write, task: TaskRow, changes: TaskReferences, stored: Mapping[TaskRef, TaskRow]
) -> tuple[TaskRow, list[str]]:
    """Returns the task's new values, and the names of what else changed."""
    session, task_id = write.session, task["id"]
    former = blockers = await graph.blockers_of(session, task_id)
    if changes.has("blocked_by_ids"):
        blockers = list(dict.fromkeys(stored[ref]["id"] for ref in changes.blocked_by_ids or ()))
    parent = None if changes.parent_id is None else stored[changes.parent_id]
    parent_id = parent["id"] if parent else None if changes.has("parent_id") else task["parent_id"]
    added, removed = [b for b in blockers if b not in former], [b for b in former if b not in blockers]
    moved = parent_id != task["parent_id"]

    if joined := added + ([parent["id"]] if moved and parent else []):
        stored_blockers, stored_parents = await graph.edges_from(session, [task_id, *joined])
        refuse_cycle(
            [*(edge for edge in stored_blockers if edge[0] != task_id), *((task_id, b) for b in blockers)],
            [*(edge for edge in stored_parents if edge[0] != task_id), *([(task_id, parent_id)] if parent_id else [])],
            {},
        )
        await graph.connect(session, joined)
    if removed:
        await reviews.require_may_pass(write, removed, "stop work from waiting for")
        await graph.remove_blockers(session, task_id, removed)
    for blocker_id in added:
        write.effects.insert(tables.dependencies, {"task_id": task_id, "blocker_id": blocker_id})
    write.unsettled.tasks.append(task_id)
    return await _move(write, task, parent) if moved else {}, ["blocked_by_ids"] if added or removed else []


async def _move(write: Write, task: TaskRow, parent: TaskRow | None) -> TaskRow:
    ancestry: list[str] = [*parent["ancestor_ids"], parent["id"]] if parent else []
    if task["parent_id"]:
        await reviews.require_may_set_aside(write, task, "move")
    if await graph.reroot(write.session, task["id"], ancestry) > limits.SUBTASK_LEVELS:
        raise InvalidInput([("changes.parentId", TOO_DEEP)])
    await budgets.move_spending(write, task, ancestry)
    if task["parent_id"]:
        write.unsettled.tasks.append(task["parent_id"])
    return {"parent_id": parent["id"] if parent else None, "ancestor_ids": ancestry, "connected": True}
