"""Finds the best tasks for an agent to take next.

The queue's index is divided into lanes: a task is in its assignee's, or else its team's, or else the common one. An
agent reads only the lanes that are open to it, so tasks meant for others cost it nothing.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from sqlalchemy import FromClause, Integer, and_, cast, func, or_, select, true
from sqlalchemy.dialects.postgresql import array

from ..domain.vocabulary import Row, TaskStatus
from . import readiness, task_lists
from .database import Session
from .entities import ENTITIES
from .reading import Reading, Want
from .reads import joined, split
from .statements import CALLER, Ids, Rows, Sql, Statement, array_of, constant, exists, is_any, json_row, param, query
from .tables import agents, tasks, team_members
from .tables.columns import Id
from .tasks import COMMON_LANE, for_deciding

# Enough that agents who look at the same moment each find one that the others have not locked.
_CANDIDATES = 16


def _best_first(task: FromClause) -> list[Sql]:
    return [task.c.urgency.desc(), task.c.due_at, task.c.created_at, task.c.id]


def _teams_of(agents: Sql) -> Sql:
    member = team_members.alias()
    return array_of(query(member, member.c.team_id).where(is_any(member.c.agent_id, agents)).distinct())


def open_lanes() -> Sql:
    """The common lane, and those of agents whose assignments no longer count."""
    agent = agents.alias()
    return func.array_append(array_of(query(agent, agent.c.id).where(agent.c.retired)), cast(constant(COMMON_LANE), Id))


def _lanes_of(agents: Sql) -> Sql:
    return func.array_cat(func.array_cat(agents, _teams_of(agents)), open_lanes())


def on_offer(task: FromClause, given: Row) -> list[Sql]:
    return [
        readiness.claimable(task),
        or_(readiness.has_status(task, TaskStatus.OPEN), readiness.holding_back(task) == readiness.NO_REASONS),
        ~readiness.attempts_exhausted(task),
        *task_lists.conditions(task, given, Reading(ENTITIES, False, {}, Want("", ""))),
    ]


def routed_within(task: FromClause, team_ids: Sql) -> Sql:
    return or_(task.c.team_id.is_(None), is_any(task.c.team_id, team_ids))


def best(lanes: Sql, wanted: Callable[[FromClause], list[Sql]], most: int, *columns: str) -> Rows:
    """The best tasks in these lanes, best first."""
    lane, task = func.unnest(lanes).table_valued("id").render_derived(), tasks.alias()
    names = dict.fromkeys([*columns, "urgency", "due_at", "created_at", "id"])
    front = query(task, *(task.c[name] for name in names)).where(task.c.lane == lane.c.id)
    front = front.where(*wanted(task)).order_by(*_best_first(task)).limit(constant(most)).lateral()
    merged = select(*(front.c[name] for name in columns)).select_from(lane.join(front, true()))
    return merged.order_by(*_best_first(front)).limit(constant(most))


@lru_cache(maxsize=256)
def _lock_next(shape: Any, wait: bool) -> Statement:
    caller, chosen = array([CALLER]), tasks.alias()

    def for_caller(task: FromClause) -> list[Sql]:
        return [*on_offer(task, joined(shape)), routed_within(task, _teams_of(caller))]

    candidates = array_of(best(_lanes_of(caller), for_caller, _CANDIDATES, "id"))
    found = select(candidates.label("ids")).offset(constant(0)).subquery()
    # Checked again on the locked row, which another agent may just have changed.
    still = and_(is_any(chosen.c.lane, _lanes_of(caller)), *for_caller(chosen)).is_(True)
    lock = query(chosen, *for_deciding(chosen)).where(is_any(chosen.c.id, found.c.ids), still)
    lock = lock.order_by(*_best_first(chosen)).limit(constant(1))
    lock = lock.with_for_update(key_share=True, of=chosen, skip_locked=not wait)
    outcome = select((func.cardinality(found.c.ids) > constant(0)).label("any"), json_row(lock).label("task"))
    return Statement(json_row(outcome.select_from(found)))


@lru_cache(maxsize=256)
def _who_has_work(shape: Any) -> Statement:
    agent_ids, task = param("agent_ids", Ids), tasks.alias()
    offers = best(_lanes_of(agent_ids), lambda task: on_offer(task, joined(shape)), _CANDIDATES, "id")
    on_hand = select(func.cardinality(array_of(offers)).label("count")).offset(constant(0)).subquery()
    waiting = func.unnest(agent_ids).table_valued("id", with_ordinality="place").render_derived()
    agent = array([waiting.c.id])
    has_work = exists(
        task,
        is_any(task.c.lane, _lanes_of(agent)),
        *on_offer(task, joined(shape)),
        routed_within(task, _teams_of(agent)),
    )
    places = select(cast(waiting.c.place, Integer) - constant(1)).where(has_work.is_(True)).limit(on_hand.c.count)
    return Statement(select(func.to_json(array_of(places.correlate(on_hand)))).select_from(on_hand).scalar_subquery())


async def lock_next(session: Session, given: Row) -> Row | None:
    """Returns None only if no task is on offer: one that is briefly locked is waited for."""
    params: Row = {}
    shape = split(given, params)
    await session.begin()
    wait = False
    while True:
        outcome: Row = await session.run(_lock_next(shape, wait), **params)
        if outcome["task"] or not outcome["any"]:
            return outcome["task"]
        wait = not wait


async def who_has_work(session: Session, given: Row, agent_ids: list[str]) -> list[int]:
    """The places in the list of the first agents that have a task on offer, and no more than there are tasks."""
    params: Row = {"agent_ids": agent_ids}
    return await session.run(_who_has_work(split(given, params)), **params)
