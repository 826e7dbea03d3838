"""How the queue's index is divided, and which parts of it are worth reading.

A task is in its assignee's *lane*, or else its team's, or else the common one. Reviews have their own. An agent reads
only the lanes that are open to it, so tasks meant for others cost it nothing.

A lane has a main *section*, and one for each time and each resource that tasks are parked for: see parking.py. Each
section is in the queue's order. One is not read until its time has come, nor while its resource is held.
"""

from sqlalchemy import FromClause, cast, func, or_, select, true, tuple_

from . import readiness
from .engine.statements import NOW, Rows, Sql, array_of, constant, query, using
from .tables import agents, resources, tasks
from .tables.columns import Id, Key, Time
from .tasks import COMMON_LANE, NO_RESOURCE, NO_TIME

COMMON = cast(constant(COMMON_LANE), Id)


def entries(task: FromClause, *columns: Sql) -> Rows:
    """Selects from the queue's index."""
    return query(task, *columns).where(readiness.queued(task), using(task, "tasks_queue"))


def in_section(task: FromClause, section: FromClause) -> list[Sql]:
    return [task.c[name] == section.c[name] for name in ("lane", "parked_until", "parked_on")]


def occupied() -> Sql:
    """Every lane that has a task, at one step through the index for each."""
    task = tasks.alias()
    first = entries(task, task.c.lane).order_by(task.c.lane).limit(constant(1))
    found = select(first.scalar_subquery().label("lane")).cte(recursive=True)
    following = first.where(task.c.lane > found.c.lane).lateral()
    found = found.union_all(select(following.c.lane).select_from(found.join(following, true())))
    return array_of(select(found.c.lane))


def open_to_all() -> Sql:
    """The common lane, and those that have a task and belong to an agent whose assignments no longer count.

    It steps through the retired agents and the lanes by turns, each time skipping to where the other has got. So
    it takes no more steps than there are of whichever is fewer.
    """
    agent, task = agents.alias(), tasks.alias()
    met = select(COMMON.label("agent_id"), COMMON.label("lane")).cte(recursive=True)
    retired = query(agent, agent.c.id).where(agent.c.retired, agent.c.id > met.c.agent_id, agent.c.id >= met.c.lane)
    retired = retired.order_by(agent.c.id).limit(constant(1)).lateral()
    lane = entries(task, task.c.lane).where(task.c.lane >= retired.c.id).order_by(task.c.lane)
    lane = lane.limit(constant(1)).lateral()
    met = met.union_all(select(retired.c.id, lane.c.lane).select_from(met.join(retired, true()).join(lane, true())))
    return array_of(select(met.c.lane).where(met.c.lane == met.c.agent_id))


def open_sections(lanes: Sql) -> FromClause:
    """The sections of these lanes that may have a task on offer."""
    task, resource = tasks.alias(), resources.alias()
    main = cast(constant(NO_TIME), Time).label("parked_until"), cast(constant(NO_RESOURCE), Key).label("parked_on")
    found = select(func.unnest(lanes).label("lane"), *main).cte(recursive=True)
    key = task.c.parked_until, task.c.parked_on
    following = entries(task, task.c.lane, *key).where(
        task.c.lane == found.c.lane,
        tuple_(*key) > tuple_(found.c.parked_until, found.c.parked_on),
        task.c.parked_until <= NOW,
    )
    following = following.order_by(*key).limit(constant(1)).lateral()
    found = found.union_all(select(following).select_from(found.join(following, true())))
    # Not EXISTS, which the planner may answer by reading every resource.
    is_held = query(resource, readiness.resource_is_held(resource)).where(resource.c.name == found.c.parked_on)
    is_free = or_(found.c.parked_on == constant(NO_RESOURCE), is_held.scalar_subquery().is_not(True))
    return select(found).where(is_free).subquery()
