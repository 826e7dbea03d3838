"""Finds the best tasks for an agent to take next.

The queue's index is divided into lanes: a task is in its assignee's, or else its team's, or else the common one. An
agent reads only the lanes that are open to it, so tasks meant for others cost it nothing.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from sqlalchemy import FromClause, and_, case, cast, func, or_, select, true
from sqlalchemy.dialects.postgresql import array

from . import readiness, task_lists
from .engine.database import Session
from .engine.statements import (
    CALLER,
    Ids,
    Rows,
    Sql,
    Statement,
    array_of,
    constant,
    for_each,
    is_any,
    json_row,
    json_rows,
    param,
    query,
    using,
)
from .selection.builder import Arguments, Builder, Want
from .selection.reader import joined, split
from .tables import agents, tasks, team_members
from .tables.columns import Id
from .tasks import COMMON_LANE, FoundTask, for_deciding

_INDEX = "tasks_queue"
# Enough that agents who look at the same moment each find one that the others have not locked.
_CANDIDATES = 16
# How far along a lane a filter is tried before its own index is.
_REACH = 5_000


def _best_first(task: FromClause) -> list[Sql]:
    return [task.c.urgency.desc(), task.c.due_at, task.c.created_at, task.c.id]


def _teams_of(agents: Sql) -> Sql:
    member = team_members.alias()
    teams = for_each(agents, lambda agent: query(member, member.c.team_id).where(member.c.agent_id == agent))
    return array_of(select(func.unnest(teams)).distinct())


def open_lanes() -> Sql:
    """The common lane, and those of agents whose assignments no longer count."""
    agent = agents.alias()
    return func.array_append(array_of(query(agent, agent.c.id).where(agent.c.retired)), cast(constant(COMMON_LANE), Id))


def _lanes_of(agents: Sql) -> Sql:
    return func.array_cat(func.array_cat(agents, _teams_of(agents)), open_lanes())


def _matching(task: FromClause, given: Arguments) -> list[Sql]:
    return task_lists.conditions(task, given, Builder(False, {}, Want("", "")))


def routed_within(task: FromClause, team_ids: Sql) -> Sql:
    return or_(task.c.team_id.is_(None), is_any(task.c.team_id, team_ids))


def _offered_to(agents: Sql) -> Callable[[FromClause], list[Sql]]:
    """For tasks in these agents' lanes. An assignee gets its task even if that is routed to a team it is not in."""
    return lambda task: [readiness.on_offer(task), is_any(task.c.lane, agents) | routed_within(task, _teams_of(agents))]


def best(lanes: Sql, wanted: Callable[[FromClause], list[Sql]], most: int, *columns: str) -> Rows:
    """The best tasks in these lanes, best first."""
    lane, task = func.unnest(lanes).table_valued("id").render_derived(), tasks.alias()
    names = dict.fromkeys([*columns, "urgency", "due_at", "created_at", "id"])
    front = query(task, *(task.c[name] for name in names)).where(task.c.lane == lane.c.id, using(task, _INDEX))
    front = front.where(*wanted(task)).order_by(*_best_first(task)).limit(constant(most)).lateral()
    merged = select(*(front.c[name] for name in columns)).select_from(lane.join(front, true()))
    return merged.order_by(*_best_first(front)).limit(constant(most))


def _candidates(lanes: Sql, wanted: Callable[[FromClause], list[Sql]], given: Arguments) -> Sql:
    """The ids of a few tasks that match a filter, among which is the best of each lane."""
    if not given:
        return array_of(best(lanes, wanted, _CANDIDATES, "id"))
    # As in paging.py: a walk from the front serves a common value, and the filter's own index a rare one.
    lane, task = func.unnest(lanes).table_valued("id").render_derived(), tasks.alias()
    in_lane = [readiness.queued(task), task.c.lane == lane.c.id]
    fits = and_(*_matching(task, given), *wanted(task))
    walk = query(task, task.c.id, fits.label("fits")).where(*in_lane, using(task, _INDEX)).order_by(*_best_first(task))
    front = walk.limit(constant(_REACH)).subquery()
    near = select(front.c.id).where(front.c.fits).limit(constant(_CANDIDATES)).subquery()
    goes_on = query(task, constant(1)).where(*in_lane, using(task, _INDEX)).offset(constant(_REACH)).exists()

    far = query(task, task.c.id).where(*_matching(task, given), *task_lists.narrowing(task, given))
    far = far.where(and_(*in_lane, *wanted(task)).is_(True)).order_by(*_best_first(task)).limit(constant(_CANDIDATES))
    ids = func.coalesce(select(func.array_agg(near.c.id)).scalar_subquery(), case((goes_on, array_of(far))))
    return array_of(select(func.unnest(ids)).select_from(lane).correlate_except(lane))


@lru_cache(maxsize=256)
def _lock_next(shape: Any, wait: bool) -> Statement:
    caller, chosen, given = array([CALLER]), tasks.alias(), joined(shape)
    for_caller = _offered_to(caller)
    found = select(_candidates(_lanes_of(caller), for_caller, given).label("ids")).offset(constant(0)).subquery()
    # Checked again on the locked row, which another agent may just have changed.
    still = and_(is_any(chosen.c.lane, _lanes_of(caller)), *for_caller(chosen), *_matching(chosen, given)).is_(True)
    lock = query(chosen, *for_deciding(chosen)).where(is_any(chosen.c.id, found.c.ids), still)
    lock = lock.order_by(*_best_first(chosen)).limit(constant(1))
    lock = lock.with_for_update(key_share=True, of=chosen, skip_locked=not wait)
    outcome = select((func.cardinality(found.c.ids) > constant(0)).label("any"), json_row(lock).label("task"))
    return Statement(json_row(outcome.select_from(found)))


@lru_cache(maxsize=256)
def _offers(shape: Any) -> Statement:
    """Some tasks from each lane that is open to any of the agents, and the agents that could take each."""
    agent_ids, task, member = param("agent_ids", Ids), tasks.alias(), team_members.alias()
    members = array_of(query(member, member.c.agent_id).where(member.c.team_id == task.c.team_id))
    takers = case((is_any(task.c.lane, agent_ids), array([task.c.lane])), (task.c.team_id.is_not(None), members))
    ids = _candidates(_lanes_of(agent_ids), _offered_to(agent_ids), joined(shape))
    return Statement(json_rows(query(task, takers.label("takers")).where(is_any(task.c.id, ids))))


async def lock_next(session: Session, given: Arguments) -> FoundTask | None:
    """Returns None only if no task is on offer: one that is briefly locked is waited for."""
    params: Arguments = {}
    shape = split(given, params)
    await session.begin()
    wait = False
    while True:
        outcome = await session.run(_lock_next(shape, wait), **params)
        if outcome["task"] or not outcome["any"]:
            return outcome["task"]
        wait = not wait


async def who_has_work(session: Session, given: Arguments, agent_ids: list[str]) -> list[int]:
    """For each of a few tasks on offer, the place in the list of the first remaining agent that could take it."""
    params: Arguments = {"agent_ids": agent_ids}
    remaining = dict(enumerate(agent_ids))
    called: list[int] = []
    for offer in await session.run(_offers(split(given, params)), **params):
        takers = set(agent_ids if offer["takers"] is None else offer["takers"])
        if (place := next((place for place, agent in remaining.items() if agent in takers), None)) is not None:
            called.append(place)
            del remaining[place]
    return called
