"""Finds and locks the best task for an agent to take next."""

from functools import lru_cache
from typing import Any

from sqlalchemy import FromClause, and_, cast, func, or_, select, true
from sqlalchemy.dialects.postgresql import array

from ..domain.vocabulary import Row, TaskStatus
from . import readiness, task_lists
from .database import Session
from .entities import ENTITIES
from .reading import Reading, Want
from .reads import joined, split
from .statements import CALLER, Sql, Statement, array_of, constant, is_any, json_row, query
from .tables import agents, tasks, team_members
from .tables.columns import Id
from .tasks import COMMON_LANE, for_deciding

# Enough that agents who look at the same moment each find one that the others have not locked.
_CANDIDATES = 12


def _best_first(task: FromClause) -> list[Sql]:
    return [task.c.urgency.desc(), task.c.due_at, task.c.created_at, task.c.id]


def _teams_of_caller() -> Sql:
    member = team_members.alias()
    return array_of(query(member, member.c.team_id).where(member.c.agent_id == CALLER))


def _lanes() -> Sql:
    """Each lane is a run of the queue's index, so tasks meant for others are never read."""
    agent = agents.alias()
    own = array([cast(constant(COMMON_LANE), Id), CALLER])
    return func.array_cat(
        func.array_cat(own, _teams_of_caller()), array_of(query(agent, agent.c.id).where(agent.c.retired))
    )


def _on_offer(task: FromClause, given: Row) -> list[Sql]:
    reading = Reading(ENTITIES, False, {}, Want("", ""))
    offer = [
        readiness.claimable(task),
        or_(readiness.has_status(task, TaskStatus.OPEN), readiness.holding_back(task) == readiness.NO_REASONS),
        ~readiness.attempts_exhausted(task),
        or_(task.c.team_id.is_(None), is_any(task.c.team_id, _teams_of_caller())),
    ]
    return offer + task_lists.conditions(task, given, reading)


@lru_cache(maxsize=256)
def _statement(shape: Any, wait: bool) -> Statement:
    given = joined(shape)
    lane, task, chosen = func.unnest(_lanes()).table_valued("id").render_derived(), tasks.alias(), tasks.alias()
    front = query(task, task.c.id, task.c.urgency, task.c.due_at, task.c.created_at)
    front = front.where(task.c.lane == lane.c.id, *_on_offer(task, given))
    front = front.order_by(*_best_first(task)).limit(constant(_CANDIDATES)).lateral()
    best = select(front.c.id).select_from(lane.join(front, true())).order_by(*_best_first(front))
    found = select(array_of(best.limit(constant(_CANDIDATES))).label("ids")).offset(constant(0)).subquery()

    # The conditions are checked again on the locked row, which another agent may just have changed.
    still = and_(is_any(chosen.c.lane, _lanes()), *_on_offer(chosen, given)).is_(True)
    lock = query(chosen, *for_deciding(chosen)).where(is_any(chosen.c.id, found.c.ids), still)
    lock = lock.order_by(*_best_first(chosen)).limit(constant(1))
    lock = lock.with_for_update(key_share=True, of=chosen, skip_locked=not wait)
    outcome = select((func.cardinality(found.c.ids) > constant(0)).label("any"), json_row(lock).label("task"))
    return Statement(json_row(outcome.select_from(found)))


async def lock_next(session: Session, given: Row) -> Row | None:
    """Returns None only if no task is on offer: one that is briefly locked is waited for."""
    params: Row = {}
    shape = split(given, params)
    await session.begin()
    wait = False
    while True:
        outcome: Row = await session.run(_statement(shape, wait), **params)
        if outcome["task"] or not outcome["any"]:
            return outcome["task"]
        wait = not wait
