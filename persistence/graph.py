"""What tasks owe to other tasks: ancestry, spending, and the reasons in `holds` that keep them from being claimed.

`holds` is stored so that an index can leave held tasks out. Whoever changes something that it depends on calls
`settle` in the same transaction, having first taken `locks.change_edges`, or `lock_affected` if edges stay as they are.
"""

from typing import Any

import orjson
from sqlalchemy import CTE, BigInteger, Boolean, FromClause, Numeric, Text, cast, func, or_, select, union, update
from sqlalchemy import false as sql_false
from sqlalchemy import true as sql_true
from sqlalchemy.dialects.postgresql import JSONB, array

from ..domain.vocabulary import OUTSTANDING, UNSUCCESSFUL, Row, TaskStatus, UnclaimableReason
from ..domain.waiting import Edge
from . import locks, readiness
from .database import Session
from .statements import (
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

_IDS = param("ids", Ids)


def with_descendants(ids: Rows) -> CTE:
    family = ids.cte(recursive=True, nesting=True)
    child = tasks.alias()
    return family.union(select(child.c.id).where(in_workspace(child), child.c.parent_id == family.c.id))


def _holds(task: FromClause) -> Sql:
    line = func.array_append(task.c.ancestor_ids, task.c.id)
    edge, other = dependencies.alias(), tasks.alias()

    def waits_for(statuses: tuple[TaskStatus, ...]) -> Sql:
        status = query(other, other.c.status).where(other.c.id == edge.c.blocker_id).scalar_subquery()
        return exists(edge, is_any(edge.c.task_id, line), among(status, statuses))

    stopped = or_(other.c.archived_at.is_not(None), among(other.c.status, [TaskStatus.CANCELLED, *UNSUCCESSFUL]))
    spent = or_(other.c.spent_usd >= other.c.budget_usd, other.c.spent_tokens >= other.c.budget_tokens)
    return readiness.reasons_where(
        {
            UnclaimableReason.DEPENDENCIES: waits_for(OUTSTANDING),
            UnclaimableReason.DEPENDENCY_FAILED: waits_for(UNSUCCESSFUL),
            UnclaimableReason.ANCESTOR: exists(other, is_any(other.c.id, task.c.ancestor_ids), stopped),
            UnclaimableReason.SUBTASKS: exists(
                other, other.c.parent_id == task.c.id, readiness.outstanding(other), other.c.archived_at.is_(None)
            ),
            UnclaimableReason.BUDGET: exists(other, is_any(other.c.id, line), spent),
        }
    )


def _affected() -> Sql:
    """The tasks whose `holds` may depend on those in `ids`, and those in `also`."""
    edge, task = dependencies.alias(), tasks.alias()
    dependents = array_of(query(edge, edge.c.task_id).where(is_any(edge.c.blocker_id, _IDS)))
    below = with_descendants(select(func.unnest(func.array_cat(_IDS, dependents)).label("id")))
    parents = array_of(query(task, task.c.parent_id).where(is_any(task.c.id, _IDS)))
    return func.array_cat(array_of(select(below.c.id)), func.array_cat(parents, param("also", Ids)))


def _lock_in_order(ids: Sql) -> Rows:
    task = tasks.alias()
    return query(task, task.c.id).where(is_any(task.c.id, ids)).order_by(task.c.id).with_for_update(key_share=True)


def _settle() -> Statement:
    task = tasks.alias()
    fresh = query(task, task.c.id, task.c.holds.label("before"), _holds(task).label("holds"))
    fresh = fresh.where(is_any(task.c.id, _affected())).offset(constant(0)).subquery()
    changed = (
        update(tasks)
        .where(in_workspace(tasks), tasks.c.id == fresh.c.id, fresh.c.holds != fresh.c.before)
        .values(holds=fresh.c.holds)
        .returning(tasks.c.id, tasks.c.requester_id, tasks.c.status, tasks.c.holds, fresh.c.before)
        .cte()
    )
    return Statement(json_rows(changed), changed)


def _waits_from() -> Statement:
    """Follows the waits that domain/waiting.py defines, from the end of each task in `ids`."""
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
    usd, tokens = (func.jsonb_extract_path_text(charges, cast(c.id, Text), constant(unit)) for unit in ("0", "1"))
    change = update(tasks).where(is_any(c.id, array_of(_lock_in_order(_IDS))))
    change = change.values(
        spent_usd=c.spent_usd + cast(usd, Numeric), spent_tokens=c.spent_tokens + cast(tokens, BigInteger)
    )
    amounts = [spelled(column).label(column.name) for column in (c.spent_usd, c.budget_usd)]
    return _changing(change, c.requester_id, c.status, c.spent_tokens, c.budget_tokens, *amounts)


def _cut_loose() -> Statement:
    gone, edge = param("id"), dependencies.alias()
    below = with_descendants(select(gone.label("id")))
    path = tasks.c.ancestor_ids
    change = update(tasks).where(is_any(tasks.c.id, array_of(select(below.c.id))), tasks.c.id != gone)
    change = change.values(
        ancestor_ids=path[func.array_position(path, gone) + constant(1) : func.cardinality(path)],
        parent_id=func.nullif(tasks.c.parent_id, gone),
    )
    moved = change.where(in_workspace(tasks)).returning(tasks.c.id, tasks.c.parent_id).cte()
    task = tasks.alias()
    subtasks = array_of(select(moved.c.id).where(moved.c.parent_id.is_(None)))
    dependents = array_of(query(edge, edge.c.task_id).where(edge.c.blocker_id == gone))
    lists = [
        query(task, task.c.id, task.c.requester_id, task.c.status).where(is_any(task.c.id, ids))
        for ids in (subtasks, dependents)
    ]
    return Statement(func.to_json(array([json_rows(rows) for rows in lists])), moved)


_LOCK_AFFECTED = Statement(func.cardinality(array_of(_lock_in_order(_affected()))))
_SETTLE = _settle()
_WAITS_FROM = _waits_from()
_REROOT = _reroot()
_SPEND = _spend()
_CUT_LOOSE = _cut_loose()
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


async def lock_affected(session: Session, ids: list[str]) -> None:
    """Two writes that bear on the same task take turns, so the second's `settle` sees the first."""
    await locks.keep_edges(session)
    await session.run(_LOCK_AFFECTED, ids=ids, also=[])


async def settle(session: Session, ids: list[str], former_parents: list[str]) -> list[Row]:
    """Works `holds` out again around these tasks. Returns the tasks where it changed, with what it was `before`."""
    return await session.run(_SETTLE, ids=ids, also=former_parents)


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
    rows: list[Row] = await session.run(_WAITS_FROM, ids=ids)
    blockers = [(row["id"], blocker) for row in rows for blocker in row["blocker_ids"]]
    return blockers, [(row["id"], row["parent_id"]) for row in rows if row["parent_id"]]


async def reroot(session: Session, task_id: str, ancestor_ids: list[str]) -> int:
    """Gives a moved task's descendants their new ancestry. Returns the deepest level that results."""
    rows: list[Row] = await session.run(_REROOT, id=task_id, ancestor_ids=ancestor_ids)
    return max((row["level"] for row in rows), default=len(ancestor_ids))


async def spend(session: Session, charges: dict[str, tuple[str, int]]) -> list[Row]:
    """Adds dollars and tokens to the running totals of these tasks, and returns the totals and budgets."""
    return await session.run(_SPEND, ids=list(charges), charges=orjson.dumps(charges).decode())


async def cut_loose(session: Session, task_id: str) -> tuple[list[Row], list[Row]]:
    """Detaches the subtasks of a task that is to be deleted. Returns them, and its dependents."""
    subtasks, dependents = await session.run(_CUT_LOOSE, id=task_id)
    return subtasks, dependents
