"""An attempt's latest progress and output. A report locks no task, and so holds up no claim."""

from functools import cache
from typing import Any

from sqlalchemy import FromClause, Text, cast, func, null, select
from sqlalchemy.dialects.postgresql import array, insert

from ..domain.rows import AttemptRow, EventRow, ReportRow
from ..domain.rules import has_lapsed
from ..domain.vocabulary import EventType, TaskRef
from .engine.database import Session
from .engine.statements import (
    CALLER,
    NOW,
    WORKSPACE,
    Sql,
    Statement,
    constant,
    in_workspace,
    is_any,
    json_row,
    json_rows,
    param,
    query,
    whole,
)
from .tables import attempts, events, reports, tasks
from .tables.columns import Time


@cache
def _store(named_by: str, columns: tuple[str, ...]) -> Statement:
    task, attempt, claim_id = tasks.alias(), attempts.alias(), param("claim_id")
    values = {name: param(name, reports.c[name].type) for name in columns} | {"reported_at": func.clock_timestamp()}
    held = query(task, WORKSPACE, claim_id, *values.values()).where(
        task.c[named_by] == param("task", task.c[named_by].type),
        # Kept from the planner, which would otherwise read all of the caller's claims.
        ((task.c.claim_id == claim_id) & (task.c.claim_owner_id == CALLER)).is_(True),
        ~has_lapsed(task.c.claim_expires_at, NOW),
    )
    new = insert(reports).from_select(["workspace_id", "attempt_id", *values], held)
    stored = new.on_conflict_do_update(
        constraint=reports.primary_key, set_={name: new.excluded[name] for name in values}
    )
    stored = stored.returning(reports.c.attempt_id).cte()
    return Statement(
        json_row(query(attempt, *whole(attempt)).where(attempt.c.id == stored.select().scalar_subquery())), stored
    )


def as_events(condition: Sql, position: Sql, *order: Sql) -> FromClause:
    """The reports that meet a condition, as rows like those of `events`."""
    attempt, task = attempts.alias(), tasks.alias()

    def of_task(name: str) -> Sql:
        return query(task, task.c[name]).where(task.c.id == attempt.c.task_id).scalar_subquery()

    values: dict[str, Any] = {
        "workspace_id": reports.c.workspace_id,
        "position": position,
        "id": reports.c.id,
        "type": cast(constant(EventType.ATTEMPT_REPORTED), Text),
        "occurred_at": reports.c.reported_at,
        "actor_id": attempt.c.owner_id,
        "task_id": attempt.c.task_id,
        "requester_id": of_task("requester_id"),
        "subject_id": attempt.c.id,
        "previous_status": of_task("status"),
        "status": of_task("status"),
        "changed_fields": cast(constant("{}"), events.c.changed_fields.type),
    }
    columns = [values.get(column.name, cast(null(), column.type)).label(column.name) for column in events.c]
    # The array lets the join run only from the reports to their attempts.
    joined = in_workspace(attempt), is_any(attempt.c.id, array([reports.c.attempt_id]))
    rows = query(reports, *columns).select_from(attempt).where(condition, *joined)
    return rows.correlate(None).order_by(*order).subquery()


def _since() -> Statement:
    # The order is one that only the index by time can give.
    event = as_events(reports.c.reported_at > param("since", Time), null(), reports.c.reported_at)
    return Statement(json_rows(select(event.c.id, event.c.type, event.c.task_id, event.c.subject_id)))


_SINCE = _since()


async def store(session: Session, task: TaskRef, claim_id: str, report: ReportRow) -> AttemptRow | None:
    """Returns None, and stores nothing, unless the caller holds that claim on the task."""
    statement = _store("number" if isinstance(task, int) else "id", tuple(report))
    return await session.run(statement, task=task, claim_id=claim_id, **report)


async def outlines(session: Session, since: str) -> list[EventRow]:
    return await session.run(_SINCE, since=since)
