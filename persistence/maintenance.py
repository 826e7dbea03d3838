"""Statements for alerts, automatic assignment and pruning."""

from typing import TypedDict

from sqlalchemy import (
    BigInteger,
    Column,
    FromClause,
    Table,
    Text,
    cast,
    delete,
    func,
    or_,
    select,
    union,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY

from ..domain.rows import TaskRow, TimerRow, WorkspaceRow
from ..domain.vocabulary import AgentKind, AttemptState, Role, TaskStatus
from . import lanes, queue, readiness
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
    json_row,
    json_rows,
    param,
    query,
    whole,
)
from .tables import (
    agents,
    attempts,
    events,
    feeds,
    idempotency_keys,
    maintenance,
    task_versions,
    tasks,
    team_members,
    timers,
    workspaces,
)
from .tables.columns import Time

BATCH = 500

_IDS = param("ids", Ids)
# One reminder interval before now.
_INTERVAL_AGO = param("interval_ago", Time)
_CUTOFF = param("cutoff", Time)


class Turn(WorkspaceRow, total=False):
    swept_through: int
    parking_due_at: str | None


class Timer(TimerRow, total=False):
    # Whether the claim that it is about has lapsed, even if the task has been claimed again since.
    lapsed: bool


class TimedTask(TaskRow, total=False):
    attempts_exhausted: bool
    timers: list[Timer]


class AvailableAgent(TypedDict):
    id: str
    # How many outstanding tasks it is assigned or has claimed.
    load: int
    team_ids: list[str]


def _take_turn() -> Statement:
    progress = maintenance.c.swept_through, maintenance.c.parking_due_at
    turn = query(maintenance, *progress, *whole(workspaces)).where(in_workspace(workspaces))
    # Workspaces are swept one after another, so a sweep that meets a lock gives way and is tried again.
    impatient = func.set_config(constant("lock_timeout"), constant("250ms"), constant("on")).label("_lock_timeout")
    turn = turn.add_columns(impatient).correlate(None)
    return Statement(json_row(turn.with_for_update(key_share=True, skip_locked=True, of=maintenance)))


def _tasks_with_timers() -> Statement:
    """The tasks in `ids` and those whose timers have run out, unless they have no timer and need none."""
    task, timer, attempt = tasks.alias(), timers.alias(), attempts.alias()
    run_out = [
        query(timer, timer.c.task_id).where(time <= limit).order_by(time).limit(constant(BATCH))
        for time, limit in ((timer.c.fires_at, NOW), (timer.c.fired_at, _INTERVAL_AGO))
    ]
    ids = func.array_cat(_IDS, array_of(select(union(*run_out).subquery())))
    lapsed = exists(
        attempt,
        attempt.c.task_id == task.c.id,
        cast(attempt.c.id, Text) == timer.c.occasion,
        attempt.c.ended_as == constant(AttemptState.EXPIRED),
    )
    own = query(timer, timer.c.kind, timer.c.occasion, timer.c.fires_at, timer.c.fired_at, lapsed.label("lapsed"))
    names = ("id", "requester_id", "status", "priority", "due_at", "archived_at", "assigned_agent_id", "attempt_count")
    rows = query(
        task,
        *(task.c[name] for name in (*names, "claim_id", "claim_expires_at")),
        readiness.attempts_exhausted(task).label("attempts_exhausted"),
        json_rows(own.where(timer.c.task_id == task.c.id)).label("timers"),
    )
    concerned = or_(readiness.outstanding(task), exists(timer, timer.c.task_id == task.c.id)).is_(True)
    return Statement(json_rows(rows.where(is_any(task.c.id, ids), concerned)))


def _earliest(column: Column[str]) -> Sql:
    return query(timers, func.min(column)).where(column.is_not(None)).scalar_subquery()


def _available_agents() -> Statement:
    agent, task, member = agents.alias(), tasks.alias(), team_members.alias()
    load = query(task, func.count()).where(task.c.assigned_agent_id == agent.c.id, readiness.outstanding(task))
    claims = query(task, func.count()).where(readiness.attempted(task), task.c.claim_owner_id == agent.c.id)
    claims = claims.where(task.c.assigned_agent_id.is_distinct_from(agent.c.id))
    teams = array_of(query(member, member.c.team_id).where(member.c.agent_id == agent.c.id))
    rows = query(
        agent, agent.c.id, (load.scalar_subquery() + claims.scalar_subquery()).label("load"), teams.label("team_ids")
    )
    is_ai_contributor = (agent.c.kind == constant(AgentKind.AI)) & (agent.c.role == constant(Role.CONTRIBUTOR))
    return Statement(
        json_rows(rows.where(is_ai_contributor, agent.c.revoked_at.is_(None), agent.c.last_wrote_at > _INTERVAL_AGO))
    )


def _unassigned() -> Statement:
    def wanted(task: FromClause) -> list[Sql]:
        attempt = attempts.alias()
        just_released = exists(
            attempt,
            attempt.c.task_id == task.c.id,
            attempt.c.ended_as == constant(AttemptState.RELEASED),
            attempt.c.ended_at > _INTERVAL_AGO,
        )
        is_open = readiness.has_status(task, TaskStatus.OPEN)
        return [is_open, readiness.on_offer(task), queue.routed_within(task, _IDS), ~just_released]

    return Statement(json_rows(queue.best(func.array_cat(lanes.open_to_all(), _IDS), wanted, 50, "id", "revision")))


def _note_writers() -> Statement:
    # Typed arrays, since the policies keep a comparison with a cast from text out of an index.
    both = func.unnest(_IDS, param("times", ARRAY(Text)))
    wrote = both.table_valued("id", "time").render_derived()
    noted = update(agents).where(in_workspace(agents), agents.c.id == wrote.c.id)
    return Statement(constant(0), noted.values(last_wrote_at=cast(wrote.c.time, Time)).cte())


def _prune(table: Table) -> Statement:
    old = table.alias()
    key = [column.name for column in table.primary_key]
    oldest = query(old, *(old.c[name] for name in key)).where(old.c.created_at < _CUTOFF).order_by(old.c.created_at)
    found = oldest.limit(constant(BATCH)).subquery()
    gone = delete(table).where(*(table.c[name] == found.c[name] for name in key)).returning(constant(1)).cte()
    return Statement(select(func.count()).select_from(gone).scalar_subquery(), gone)


def _prune_events() -> Statement:
    """Takes only from the start of the feed, so that what is left has no gaps."""
    event = events.alias()
    oldest = query(event, event.c.position, event.c.occurred_at).order_by(event.c.position)
    first, front = oldest.limit(constant(1)).subquery(), oldest.limit(constant(BATCH)).subquery()
    first_kept = func.min(front.c.position).filter(front.c.occurred_at >= _CUTOFF)
    through = select(func.coalesce(first_kept - constant(1), func.max(front.c.position)))
    through = through.where(select(first.c.occurred_at).scalar_subquery() < _CUTOFF).scalar_subquery()
    gone = delete(events).where(in_workspace(events), events.c.position <= through)
    gone = gone.where(events.c.position <= param("swept_through", BigInteger())).returning(events.c.position).cte()
    last = select(func.max(gone.c.position)).scalar_subquery()
    marked = update(feeds).where(in_workspace(feeds), last.is_not(None)).values(pruned_through=last).cte()
    return Statement(select(func.count()).select_from(gone).scalar_subquery(), gone, marked)


_DUE = Statement(func.to_json(func.workspaces_with_chores()))
_TAKE_TURN = _take_turn()
_TASKS_WITH_TIMERS = _tasks_with_timers()
_NEXT_TIMERS = Statement(func.json_build_array(_earliest(timers.c.fires_at), _earliest(timers.c.fired_at)))
_CLEAR_TIMERS = Statement(constant(0), delete(timers).where(in_workspace(timers), is_any(timers.c.task_id, _IDS)).cte())
_AVAILABLE_AGENTS = _available_agents()
_NOTE_WRITERS = _note_writers()
_UNASSIGNED = _unassigned()
_PRUNE: dict[Table, Statement] = {table: _prune(table) for table in (idempotency_keys, task_versions)}
_PRUNE_EVENTS = _prune_events()


async def workspaces_due(session: Session) -> list[str]:
    return await session.run(_DUE)


async def take_turn(session: Session) -> Turn | None:
    """The workspace and how far it is `swept_through`, unless another server is maintaining it."""
    await session.begin()
    return await session.run(_TAKE_TURN)


async def tasks_with_timers(session: Session, changed_ids: list[str], interval_ago: str) -> list[TimedTask]:
    return await session.run(_TASKS_WITH_TIMERS, ids=changed_ids, interval_ago=interval_ago)


async def clear_timers(session: Session, task_ids: list[str]) -> None:
    await session.run(_CLEAR_TIMERS, ids=task_ids)


async def next_timers(session: Session) -> tuple[str | None, str | None]:
    """When the next timer fires, and when the longest-standing reminder last did."""
    return await session.run(_NEXT_TIMERS)


async def note_writers(session: Session, latest: dict[str, str]) -> None:
    await session.run(_NOTE_WRITERS, ids=list(latest), times=list(latest.values()))


async def available_agents(session: Session, interval_ago: str) -> list[AvailableAgent]:
    return await session.run(_AVAILABLE_AGENTS, interval_ago=interval_ago)


async def unassigned(session: Session, team_ids: list[str], interval_ago: str) -> list[TaskRow]:
    """The first tasks to assign, of those that are routed to one of these teams or to none."""
    return await session.run(_UNASSIGNED, ids=team_ids, interval_ago=interval_ago)


async def prune(session: Session, table: Table, cutoff: str) -> int:
    return await session.run(_PRUNE[table], cutoff=cutoff)


async def prune_events(session: Session, cutoff: str, swept_through: int) -> int:
    return await session.run(_PRUNE_EVENTS, cutoff=cutoff, swept_through=swept_through)
