"""Keeps `holds` up to date: the reasons, owed to other tasks, for which a task cannot be claimed.

They are stored so that an index can leave held tasks out. A task's holds follow from its blockers, its subtasks and
its parent's holds, so a change is passed on from task to task, and only for as long as it makes a difference.

A write that bears on them calls `lock_around` before its changes and `settle` after, in one transaction.
"""

from typing import NamedTuple

from sqlalchemy import FromClause, and_, case, func, or_, select, true, update

from ..domain.rows import TaskRow
from ..domain.vocabulary import TaskStatus, UnclaimableReason
from . import graph, parking, readiness
from .engine import locks
from .engine.database import Session
from .engine.statements import (
    Ids,
    Sql,
    Statement,
    array_of,
    constant,
    for_each,
    in_workspace,
    is_any,
    json_rows,
    param,
    query,
)
from .readiness import is_held_for
from .tables import dependencies, tasks


class Unsettled(NamedTuple):
    """Where a write may have left `holds` out of date, by task id."""

    # Their blockers, parent or budget have changed.
    tasks: list[str]
    # Their own state has changed in a way that matters to their parent, subtasks or dependents.
    standings: list[str]


class Resettled(TaskRow, total=False):
    """A task whose `holds` have changed."""

    before: list[UnclaimableReason]


_TASKS, _STANDINGS = param("tasks", Ids), param("standings", Ids)


def _subtasks_of(ids: Sql) -> Sql:
    task = tasks.alias()
    return for_each(ids, lambda id_: query(task, task.c.id).where(task.c.parent_id == id_))


def _dependents_of(ids: Sql) -> Sql:
    edge = dependencies.alias()
    return for_each(ids, lambda id_: query(edge, edge.c.task_id).where(edge.c.blocker_id == id_))


def _nearest() -> Sql:
    """The tasks that the changes bear on directly."""
    task, changed = tasks.alias(), func.array_cat(_TASKS, _STANDINGS, type_=Ids)
    parents = array_of(query(task, task.c.parent_id).where(is_any(task.c.id, changed)))
    return changed + parents + _subtasks_of(_STANDINGS) + _dependents_of(_STANDINGS)


def _passed_down(parent: FromClause) -> dict[UnclaimableReason, Sql]:
    reasons = {reason: is_held_for(parent.c.holds, reason) for reason in readiness.INHERITED}
    reasons[UnclaimableReason.ANCESTOR] |= readiness.stopped(parent)
    reasons[UnclaimableReason.ANCESTOR_AWAITING_APPROVAL] |= readiness.has_status(parent, TaskStatus.AWAITING_APPROVAL)
    return reasons


def _holds(task: FromClause, inherited: Sql) -> Sql:
    def waits_for(condition: readiness.Condition) -> Sql:
        return readiness.has_blocker(lambda edge: edge.c.task_id == task.c.id, condition)

    reasons = {reason: is_held_for(inherited, reason) for reason in readiness.INHERITED}
    reasons[UnclaimableReason.DEPENDENCIES] |= waits_for(readiness.outstanding)
    reasons[UnclaimableReason.DEPENDENCY_FAILED] |= waits_for(readiness.will_not_finish)
    reasons[UnclaimableReason.BUDGET] |= readiness.over_budget(task)
    return readiness.reasons_where(reasons | {UnclaimableReason.SUBTASKS: readiness.has_subtask(task)})


def _settle() -> Statement:
    """Works out the nearest tasks' holds. Gives those that changed, and the tasks that they bear on in turn."""
    task, parent = tasks.alias(), tasks.alias()
    above = query(
        parent,
        readiness.reasons_where(_passed_down(parent)).label("holds"),
        func.greatest(parent.c.not_before, parent.c.ancestors_not_before).label("not_before"),
    )
    # OFFSET keeps the planner from working a subquery's columns out again wherever they are used.
    above = above.where(parent.c.id == task.c.parent_id).offset(constant(0)).lateral()
    fresh = select(
        task.c.id,
        task.c.holds.label("before"),
        _holds(task, above.c.holds).label("holds"),
        above.c.not_before,
        above.c.not_before.is_distinct_from(task.c.ancestors_not_before).label("rescheduled"),
    ).select_from(task.outerjoin(above, true()))
    fresh = fresh.where(in_workspace(task), is_any(task.c.id, _nearest())).offset(constant(0)).subquery()

    def flipped(*reasons: UnclaimableReason) -> Sql:
        return or_(*(is_held_for(fresh.c.holds, reason) != is_held_for(fresh.c.before, reason) for reason in reasons))

    differs = or_(fresh.c.holds != fresh.c.before, fresh.c.rescheduled)
    change = update(tasks).where(and_(in_workspace(tasks), tasks.c.id == fresh.c.id, differs))
    new_time = parking.until(func.greatest(tasks.c.not_before, fresh.c.not_before))
    change = change.values(parked_until=case((fresh.c.rescheduled, new_time), else_=tasks.c.parked_until))
    changed = change.values(holds=fresh.c.holds, ancestors_not_before=fresh.c.not_before).returning(
        *(tasks.c[name] for name in ("id", "requester_id", "status", "holds")),
        fresh.c.before,
        or_(flipped(*readiness.INHERITED), fresh.c.rescheduled).label("for_subtasks"),
        flipped(UnclaimableReason.ANCESTOR).label("for_dependents"),
    )
    changed = changed.cte()
    onward = _subtasks_of(array_of(select(changed.c.id).where(changed.c.for_subtasks)))
    onward += _dependents_of(array_of(select(changed.c.id).where(changed.c.for_dependents)))
    return Statement(func.json_build_array(json_rows(changed), onward), changed)


_LOCK = Statement(func.cardinality(array_of(graph.lock_from_the_top(_nearest()))))
_SETTLE = _settle()


async def lock_around(session: Session, unsettled: Unsettled) -> None:
    await locks.keep_edges(session)
    await _lock_nearest(session, unsettled)


async def _lock_nearest(session: Session, unsettled: Unsettled) -> None:
    """Two writes that bear on the same task take turns, so the second's next statement sees the first."""
    await session.run(_LOCK, **unsettled._asdict())


async def settle(session: Session, unsettled: Unsettled) -> list[Resettled]:
    changed: dict[str, Resettled] = {}
    while True:
        rows, onward = await session.run(_SETTLE, **unsettled._asdict())
        for task in rows:
            changed[task["id"]] = task | {"before": changed[task["id"]]["before"]} if task["id"] in changed else task
        if not onward:
            return list(changed.values())
        unsettled = Unsettled(onward, [])
        await _lock_nearest(session, unsettled)
