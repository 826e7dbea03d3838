"""How tasks hang together: parents, blockers, and the spending that adds up through them.

Callers hold `locks.change_edges`, or `locks.keep_edges` if parents and blockers stay as they are.
"""

from typing import Any

import orjson
from sqlalchemy import CTE, Boolean, FromClause, Text, and_, case, cast, func, or_, select, union, update
from sqlalchemy import false as sql_false
from sqlalchemy import true as sql_true
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, array

from ..domain.cycles import Edge
from ..domain.rows import TaskRow
from ..domain.rules import BUDGETS
from ..domain.vocabulary import OUTSTANDING, UNSUCCESSFUL, Review, TaskStatus
from . import readiness
from .engine.database import Session
from .engine.statements import (
    CALLER,
    NOW,
    Ids,
    Rows,
    Sql,
    Statement,
    among,
    array_of,
    constant,
    exists,
    in_workspace,
    is_any,
    json_rows,
    param,
    query,
    spelled,
)
from .tables import dependencies, tasks

# The running totals of a task and everything below it.
SPENDING = ("spent_usd", "spent_tokens", "unpriced_tokens")

_IDS = param("ids", Ids)


def with_descendants(ids: Rows, through: readiness.Condition = lambda _: sql_true()) -> CTE:
    family = ids.cte(recursive=True, nesting=True)
    child = tasks.alias()
    return family.union(select(child.c.id).where(in_workspace(child), child.c.parent_id == family.c.id, through(child)))


def lock_from_the_top(ids: Sql) -> Rows:
    """In the order in which holds are passed on, so that two writes seldom deadlock."""
    task = tasks.alias()
    locked = query(task, task.c.id).where(is_any(task.c.id, ids)).with_for_update(key_share=True)
    return locked.order_by(func.cardinality(task.c.ancestor_ids), task.c.id)


def _waits_from() -> Statement:
    """Follows the waits that domain/cycles.py defines, from the end of each task in `ids`."""
    reached = select(func.unnest(_IDS).label("id"), sql_true().label("at_end")).cte(recursive=True)
    edge, task = dependencies.alias(), tasks.alias()
    here, at_end = reached.c.id, cast(reached.c.at_end, Boolean)
    onward = union(
        select(here.label("id"), sql_false().label("at_end")).where(at_end).correlate(reached),
        query(task, task.c.id, sql_true()).where(at_end, task.c.parent_id == here),
        query(task, task.c.parent_id, sql_false()).where(~at_end, task.c.id == here, task.c.parent_id.is_not(None)),
        query(edge, edge.c.blocker_id, sql_true()).where(~at_end, edge.c.task_id == here),
    ).lateral()
    reached = reached.union(select(onward.c.id, onward.c.at_end).select_from(reached.join(onward, sql_true())))
    blockers = array_of(query(edge, edge.c.blocker_id).where(edge.c.task_id == task.c.id))
    rows = query(task, task.c.id, task.c.parent_id, blockers.label("blocker_ids"))
    return Statement(json_rows(rows.where(is_any(task.c.id, array_of(select(reached.c.id))))))


def _changing(change: Any, *returning: Any) -> Statement:
    changed = change.where(in_workspace(tasks)).returning(tasks.c.id, *returning).cte()
    return Statement(json_rows(changed), changed)


def _reroot() -> Statement:
    top = param("id")
    below = with_descendants(select(top.label("id")))
    path = tasks.c.ancestor_ids
    from_top = path[func.array_position(path, top) : func.cardinality(path)]
    change = update(tasks).where(is_any(tasks.c.id, array_of(select(below.c.id))), tasks.c.id != top)
    change = change.values(ancestor_ids=func.array_cat(param("ancestor_ids", Ids), from_top))
    return _changing(change, func.cardinality(path).label("level"))


def _spend() -> Statement:
    c = tasks.c
    # One object, by task, so that the plan has no join to get wrong.
    charges = select(cast(param("charges", Text()), JSONB)).scalar_subquery()
    totals = {
        name: c[name] + cast(func.jsonb_extract_path_text(charges, cast(c.id, Text), constant(name)), c[name].type)
        for name in SPENDING
    }
    change = update(tasks).where(is_any(c.id, array_of(lock_from_the_top(_IDS)))).values(totals)
    amounts = [spelled(c[name]).label(name) for name in (*SPENDING, *BUDGETS)]
    return _changing(change, c.requester_id, c.status, *amounts)


def _cut_out() -> Statement:
    gone, heir, edge = param("id"), param("parent_id"), dependencies.alias()
    below = with_descendants(select(gone.label("id")))
    change = update(tasks).where(is_any(tasks.c.id, array_of(select(below.c.id))), tasks.c.id != gone)
    change = change.values(
        ancestor_ids=func.array_remove(tasks.c.ancestor_ids, gone),
        parent_id=case((tasks.c.parent_id == gone, heir), else_=tasks.c.parent_id),
    )
    task = tasks.alias()
    dependents = array_of(query(edge, edge.c.task_id).where(edge.c.blocker_id == gone))
    lists = [
        query(task, task.c.id, task.c.requester_id, task.c.status).where(related)
        for related in (task.c.parent_id == gone, is_any(task.c.id, dependents))
    ]
    moved = change.where(in_workspace(tasks)).cte()
    return Statement(func.to_json(array([json_rows(rows) for rows in lists])), moved)


def _held_back_by() -> Statement:
    """The outstanding tasks that one task holds back for a reason that finishing it would not remove."""
    holder, task, edge = tasks.alias(), tasks.alias(), dependencies.alias()
    has_blocker = readiness.has_blocker(
        lambda edge: edge.c.task_id == holder.c.id,
        lambda blocker: or_(readiness.outstanding(blocker), readiness.will_not_finish(blocker)),
    )
    holds_subtasks = or_(
        readiness.stopped(holder),
        readiness.has_status(holder, TaskStatus.AWAITING_APPROVAL),
        readiness.over_budget(holder),
        holder.c.not_before > NOW,
        has_blocker,
    )

    def holder_if(condition: Sql) -> Sql:
        return query(holder, holder.c.id).where(holder.c.id == param("id"), condition).scalar_subquery()

    subtasks = array_of(query(task, task.c.id).where(task.c.parent_id == holder_if(holds_subtasks)))
    dependents = query(edge, edge.c.task_id).where(edge.c.blocker_id == holder_if(readiness.will_not_finish(holder)))
    nearest = query(task, task.c.id).where(is_any(task.c.id, subtasks + array_of(dependents)), ~readiness.stopped(task))
    # What is below a stopped task stays held back by that one.
    held = with_descendants(nearest, through=lambda task: ~readiness.stopped(task))
    numbers = query(task, task.c.number).where(is_any(task.c.id, array_of(select(held.c.id))))
    return Statement(func.to_json(array_of(numbers.where(readiness.outstanding(task)).order_by(task.c.number))))


def _first_among(roots: Rows, condition: readiness.Condition) -> Statement:
    """The lowest number, of these tasks and all below them, of one that meets a condition."""
    task, family = tasks.alias(), array_of(select(with_descendants(roots).c.id))
    lowest = query(task, func.min(task.c.number + constant(0))).where(
        is_any(task.c.id, family), condition(task).is_(True)
    )
    return Statement(lowest.scalar_subquery())


def _bound_to_review(task: FromClause) -> Sql:
    edge, dependent = dependencies.alias(), tasks.alias()
    anothers = query(dependent, dependent.c.requester_id != CALLER).where(dependent.c.id == edge.c.task_id)
    awaited = exists(edge, edge.c.blocker_id == task.c.id, anothers.scalar_subquery())
    own_draft = and_(task.c.requester_id == CALLER, task.c.attempt_count == constant(0), ~awaited)
    unaccepted = and_(among(task.c.status, [*OUTSTANDING, *UNSUCCESSFUL]), task.c.archived_at.is_(None))
    return and_(task.c.review != constant(Review.NONE), unaccepted, ~own_draft)


def _has_review_among(task: FromClause) -> Sql:
    return and_(~among(task.c.status, UNSUCCESSFUL), is_any(task.c.review, param("reviews", ARRAY(Text))))


_BOUND_TO_REVIEW = _first_among(select(func.unnest(_IDS).label("id")), _bound_to_review)
_WITH_REVIEW_BELOW = _first_among(query(tasks, tasks.c.id).where(tasks.c.parent_id == param("id")), _has_review_among)
_WAITS_FROM = _waits_from()
_REROOT = _reroot()
_SPEND = _spend()
_CUT_OUT = _cut_out()
_HELD_BACK_BY = _held_back_by()
_CONNECT = _changing(update(tasks).where(is_any(tasks.c.id, _IDS), ~tasks.c.connected).values(connected=sql_true()))
_BLOCKERS = Statement(
    func.to_json(array_of(query(dependencies, dependencies.c.blocker_id).where(dependencies.c.task_id == param("id"))))
)
_ANY_BLOCKS = Statement(func.to_json(exists(dependencies, is_any(dependencies.c.blocker_id, _IDS))))
_REMOVE_BLOCKERS = (
    dependencies.delete()
    .where(in_workspace(dependencies), dependencies.c.task_id == param("id"), is_any(dependencies.c.blocker_id, _IDS))
    .cte()
)
_UNBLOCK = Statement(constant(0), _REMOVE_BLOCKERS)


async def connect(session: Session, ids: list[str]) -> None:
    """Marks tasks as ones that others depend on. A write that saw them unmarked is decided again."""
    await session.run(_CONNECT, ids=ids)


async def blockers_of(session: Session, task_id: str) -> list[str]:
    return await session.run(_BLOCKERS, id=task_id)


async def any_blocks(session: Session, ids: list[str]) -> bool:
    return await session.run(_ANY_BLOCKS, ids=ids)


async def remove_blockers(session: Session, task_id: str, blocker_ids: list[str]) -> None:
    await session.run(_UNBLOCK, id=task_id, ids=blocker_ids)


async def edges_from(session: Session, ids: list[str]) -> tuple[list[Edge], list[Edge]]:
    """The blockers and parents of everything that these tasks wait for, however indirectly."""
    rows = await session.run(_WAITS_FROM, ids=ids)
    blockers = [(row["id"], blocker) for row in rows for blocker in row["blocker_ids"]]
    return blockers, [(row["id"], row["parent_id"]) for row in rows if row["parent_id"]]


async def reroot(session: Session, task_id: str, ancestor_ids: list[str]) -> int:
    """Gives a moved task's descendants their new ancestry. Returns the deepest level that results."""
    rows = await session.run(_REROOT, id=task_id, ancestor_ids=ancestor_ids)
    return max((row["level"] for row in rows), default=len(ancestor_ids))


async def spend(session: Session, charges: dict[str, dict[str, Any]]) -> list[TaskRow]:
    """Adds to each task's totals, which are named in `SPENDING`. Returns the new totals, with the budgets."""
    return await session.run(_SPEND, ids=list(charges), charges=orjson.dumps(charges, default=str).decode())


async def held_back_by(session: Session, task_id: str) -> list[int]:
    return await session.run(_HELD_BACK_BY, id=task_id)


async def first_bound_to_review(session: Session, ids: list[str]) -> int | None:
    """Of these tasks and all below them, one that has not passed its review, unless it is the caller's own draft."""
    return await session.run(_BOUND_TO_REVIEW, ids=ids)


async def first_below_with(session: Session, task_id: str, reviews: list[Review]) -> int | None:
    """Below a task, one that was or could yet be completed under one of these kinds of review."""
    return await session.run(_WITH_REVIEW_BELOW, id=task_id, reviews=reviews)


async def cut_out(session: Session, task: TaskRow) -> tuple[list[TaskRow], list[TaskRow]]:
    """Hands the subtasks of a task that is to be deleted to its parent. Returns them, and its dependents."""
    subtasks, dependents = await session.run(_CUT_OUT, id=task["id"], parent_id=task["parent_id"])
    return subtasks, dependents
