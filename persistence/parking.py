"""Keeps tasks that cannot be offered out of the way of those that can, in sections of their own (lanes.py).

Parking only saves time. A task may always be left in its lane's main section, and a parked one is found as soon as it
is on offer, whether or not anything has moved it back. That rests on two promises, which every write has to keep:

- `parked_until` is no later than the task could next be on offer;
- `parked_on`, unless it is empty, is one of the task's resources.
"""

from datetime import datetime
from typing import NamedTuple, TypedDict

from sqlalchemy import FromClause, and_, case, cast, func, literal_column, or_, select, true, update

from ..domain import timestamps
from ..domain.rows import TaskRow
from . import lanes, readiness
from .engine import locks
from .engine.database import Session
from .engine.statements import (
    NOW,
    Ids,
    Sql,
    Statement,
    array_of,
    constant,
    exists,
    in_workspace,
    is_any,
    json_rows,
    param,
    query,
)
from .tables import agents, maintenance, tasks
from .tables.columns import Time
from .tasks import NO_RESOURCE, NO_TIME

BATCH = 500
# How far along each section tasks are looked at. Those further back are parked as they come nearer the front.
_REACH = 1_000
# How many tasks on offer a pick reads from each section.
_FRONT = 16
# Reading a few more sections is cheap. It saves moving a long line of tasks back and forth as its resource changes
# hands, or moving them at all when they share one `notBefore`.
_MOST_OPEN_SECTIONS = 4
# Most claims that are younger than this will end before parking them has paid.
_YOUNG = literal_column("interval '3 seconds'")


class Misplaced(TypedDict):
    id: str
    just_claimed: bool


class Survey(NamedTuple):
    misplaced: list[Misplaced]
    # When the next section's time comes.
    next_opening: str | None


def place(task: TaskRow, now: str) -> TaskRow:
    """Where a write leaves a task. It goes by the task's own `notBefore`, and leaves the rest to maintenance."""
    second = task["not_before"] and timestamps.spell(datetime.fromisoformat(task["not_before"]).replace(microsecond=0))
    return {"parked_until": second if second and second > now else NO_TIME, "parked_on": NO_RESOURCE}


def until(moment: Sql) -> Sql:
    """Rounded down, so that tasks which come free together share a section."""
    second = func.date_trunc(constant("second"), moment)
    return case((second > NOW, second), else_=cast(constant(NO_TIME), Time))


def after_any_move(ids: Sql) -> Sql:
    """The same ids, once no move is under way. A pick would otherwise pass over the rows that a move has locked.

    They are found first, so that the slow searches which a move is to cure do not keep it waiting.
    """
    found = select(ids.label("ids")).correlate_except(None).offset(constant(0)).subquery()
    waited = locks.taking(locks.PARKING, shared=True).is_not(None)
    return cast(select(case((waited, found.c.ids))).scalar_subquery(), Ids)


def _time_for(task: FromClause) -> Sql:
    return until(readiness.earliest_offer(task))


def _resource_for(task: FromClause) -> Sql:
    only_resources_left = and_(task.c.resources != constant("{}"), _time_for(task) == constant(NO_TIME))
    return func.coalesce(case((only_resources_left, readiness.a_taken_resource(task))), constant(NO_RESOURCE))


def _is_abandoned(lane: Sql) -> Sql:
    """Whether the lane is open to all for good, so that its tasks may as well be in the common one."""
    agent = agents.alias()
    revoked = query(agent, and_(agent.c.retired, agent.c.revoked_at.is_not(None))).where(agent.c.id == lane)
    return revoked.scalar_subquery().is_(True)


def _sections() -> FromClause:
    """All that are open, and whether each `is_surplus`."""
    found = lanes.open_sections(lanes.occupied())
    place_in_lane = func.row_number().over(
        partition_by=found.c.lane, order_by=[found.c.parked_until, found.c.parked_on]
    )
    is_surplus = or_(place_in_lane > constant(_MOST_OPEN_SECTIONS), _is_abandoned(found.c.lane))
    return select(found, is_surplus.label("is_surplus")).subquery()


def _misplaced() -> Sql:
    section, task = _sections(), tasks.alias()
    front = lanes.entries(
        task,
        task.c.id,
        and_(task.c.claim_id.is_not(None), task.c.updated_at > NOW - _YOUNG).label("just_claimed"),
        (_time_for(task) != constant(NO_TIME)).label("too_early"),
        readiness.resource_taken(task).label("shut_out"),
        readiness.attempts_exhausted(task).label("exhausted"),
    )
    front = front.where(*lanes.in_section(task, section)).order_by(*readiness.best_first(task))
    front = front.limit(constant(_REACH)).subquery()
    ready_ahead = func.count().filter(~or_(front.c.too_early, front.c.shut_out, front.c.exhausted)).over(rows=(None, 0))
    # Resources change hands often, so a task that waits for one is moved only if picks have to step over it.
    waits = or_(front.c.too_early, and_(front.c.shut_out, ready_ahead < constant(_FRONT)))
    judged = select(front.c.id, front.c.just_claimed, waits.label("waits")).lateral()
    rows = select(judged.c.id, judged.c.just_claimed).select_from(section.join(judged, true()))
    return json_rows(rows.where(or_(judged.c.waits, section.c.is_surplus)).limit(constant(BATCH)))


def _next_opening() -> Sql:
    lane, task = func.unnest(lanes.occupied()).table_valued("id").render_derived(), tasks.alias()
    later = lanes.entries(task, task.c.parked_until).where(task.c.lane == lane.c.id, task.c.parked_until > NOW)
    first = later.order_by(task.c.parked_until).limit(constant(1)).scalar_subquery()
    return select(func.min(first)).select_from(lane).scalar_subquery()


def _move() -> Statement:
    """Goes by each row as it is once locked, so a write since the survey does no harm."""
    task = tasks.alias()
    free = query(task, task.c.id).where(is_any(task.c.id, param("ids", Ids)))
    free = array_of(free.with_for_update(key_share=True, skip_locked=True))
    change = update(tasks).where(in_workspace(tasks), is_any(tasks.c.id, free))
    moved = change.values(
        lane=case((_is_abandoned(tasks.c.lane), lanes.COMMON), else_=tasks.c.lane),
        parked_until=_time_for(tasks),
        parked_on=_resource_for(tasks),
    )
    moved = moved.returning(constant(1)).cte()
    # Picks wait for this statement, so it waits only briefly for them, and not at all for the disk.
    settings = {"lock_timeout": "250ms", "synchronous_commit": "off"}
    steps: list[Sql] = [
        func.set_config(constant(name), constant(value), constant("on")) for name, value in settings.items()
    ]
    steps.append(locks.taking(locks.PARKING))
    count = select(func.count()).select_from(moved).scalar_subquery()
    return Statement(case((func.num_nulls(*steps) == constant(0), count)), moved)


_IS_DUE = Statement(exists(maintenance, func.coalesce(maintenance.c.parking_due_at, NOW) <= NOW))
_SURVEY = Statement(func.json_build_array(_misplaced(), _next_opening()))
_MOVE = _move()


async def is_due(session: Session) -> bool:
    return await session.run(_IS_DUE)


async def survey(session: Session) -> Survey:
    """A batch of the tasks that would be better off in another section."""
    return Survey(*await session.run(_SURVEY))


async def move(session: Session, ids: list[str]) -> int:
    """Puts each task where it belongs now, unless a write has it locked. Returns how many that was."""
    assert not session.in_transaction, "the transaction would keep picks waiting"
    return await session.run(_MOVE, ids=ids)
