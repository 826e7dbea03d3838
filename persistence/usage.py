"""Sums of usage entries."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import FromClause, Numeric, Text, cast, distinct, func, null, select, tuple_, union_all
from sqlalchemy.dialects.postgresql import ARRAY

from ..domain.vocabulary import UsageGrouping
from . import graph
from .engine.statements import Sql, array_of, constant, is_any, json_row, json_rows, spelled, using
from .selection.builder import Field, Reading
from .selection.paging import Band, Listing
from .tables import usage_entries

_GROUPED_BY = {UsageGrouping.AGENT: "agent_id", UsageGrouping.TEAM: "team_id", UsageGrouping.MODEL: "model"}


def _sum(amount: Callable[[Any], Sql]) -> Field:
    return lambda entry, _: func.coalesce(func.sum(amount(entry.c)), constant(0))


def _distinct(column: str) -> Field:
    def read(entry: FromClause, _reading: Reading) -> Sql:
        values = func.array_agg(distinct(entry.c[column])).filter(entry.c[column].is_not(None))
        return func.coalesce(values, cast(constant("{}"), ARRAY(Text)))

    return read


SUMS: dict[str, Field] = {
    "cost_usd": lambda entry, _: spelled(func.coalesce(func.sum(entry.c.cost_usd), constant(0), type_=Numeric)),
    "elapsed_ms": _sum(lambda c: c.elapsed_ms),
    "input_tokens": _sum(lambda c: c.input_tokens),
    "output_tokens": _sum(lambda c: c.output_tokens),
    "tokens": _sum(lambda c: c.input_tokens + c.output_tokens),
    "unpriced_tokens": _sum(lambda c: c.unpriced_tokens),
    "workflow_run_ids": _distinct("workflow_run_id"),
    "session_ids": _distinct("session_id"),
}


def _summed(reading: Reading, *conditions: Callable[[FromClause], Sql]) -> Sql:
    """Of the entries that meet one of the conditions. They are found apart, so that each condition gets its index."""
    entry = usage_entries.alias()
    entries = union_all(
        *(reading.visible("Usage", entry, *entry.c).where(each(entry)) for each in conditions)
    ).subquery()
    # The count makes it one row even if no sum is selected.
    return json_row(select(*reading.columns(entries), func.count().label("_entries")).select_from(entries))


def of_task(task: FromClause, reading: Reading) -> Sql:
    if not reading.arguments.get("include_subtasks"):
        return _summed(reading, lambda entry: entry.c.task_id == task.c.id)

    def in_subtree(column: str) -> Callable[[FromClause], Sql]:
        subtree = graph.with_descendants(select(task.c.id).correlate(task))
        return lambda entry: is_any(entry.c[column], array_of(select(subtree.c.id)))

    return _summed(reading, in_subtree("task_id"), in_subtree("plan_id"))


def of_attempt(attempt: FromClause, reading: Reading) -> Sql:
    return _summed(reading, lambda entry: (entry.c.task_id == attempt.c.task_id) & (entry.c.attempt_id == attempt.c.id))


def _in_period(entry: FromClause, arguments: dict[str, Any]) -> list[Sql]:
    time, since, until = entry.c.recorded_at, arguments.get("since"), arguments.get("until")
    bounds = ([time >= since.like(time)] if since else []) + ([time < until.like(time)] if until else [])
    return [*bounds, using(entry, "usage_entries_by_time")]


def _newest_first(entry: FromClause, *where: Sql) -> Listing:
    return Listing(where, entry.c.id, [Band(None, entry.c.recorded_at)], True, True)


def entries_of_task(task: FromClause, entry: FromClause, _reading: Reading) -> Listing:
    return _newest_first(entry, entry.c.task_id == task.c.id)


def entries_of_workspace(_workspace: Any, entry: FromClause, reading: Reading) -> Listing:
    # Spelled so as not to admit the index by task.
    return _newest_first(entry, entry.c.task_id.is_(None).is_(False), *_in_period(entry, reading.arguments))


def entries_of_deleted_tasks(_workspace: Any, entry: FromClause, reading: Reading) -> Listing:
    return _newest_first(entry, entry.c.task_id.is_(None), *_in_period(entry, reading.arguments))


def totals(_workspace: Any, reading: Reading) -> Sql:
    entry = usage_entries.alias()
    blanked = set(_GROUPED_BY.values()) - {_GROUPED_BY.get(reading.arguments["group_by"])}
    columns = [cast(null(), column.type).label(column.name) if column.name in blanked else column for column in entry.c]
    entries = reading.visible("UsageEntry", entry, *columns).where(*_in_period(entry, reading.arguments)).subquery()
    groups = [entries.c[name] for name in _GROUPED_BY.values()]
    rows = select(*reading.columns(entries)).select_from(entries)
    if reading.arguments["group_by"]:
        rows = rows.group_by(*groups)
    else:
        # Only the rollup's grand total, which unlike a group exists when there are no entries.
        rows = rows.group_by(func.rollup(tuple_(*groups))).having(func.grouping(*groups) > constant(0))
    return json_rows(rows.order_by(func.sum(entries.c.cost_usd).desc(), *groups))
