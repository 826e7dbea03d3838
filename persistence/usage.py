"""The sources of usage entries and their sums."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import FromClause, Text, cast, distinct, func, null, select, tuple_, union_all
from sqlalchemy.dialects.postgresql import ARRAY

from ..domain.cursors import Order, time_key
from ..domain.vocabulary import UsageGrouping
from . import graph
from .engine.statements import Sql, array_of, constant, is_any, record_of, records_of, spelled, using
from .entities import DELETED_USAGE_ENTRY, USAGE_ENTRY
from .selection.builder import Arguments, Builder, Source
from .selection.paging import Band, Listing, pages_of
from .tables import usage_entries

_GROUPED_BY = {UsageGrouping.AGENT: "agent_id", UsageGrouping.TEAM: "team_id", UsageGrouping.MODEL: "model"}


def sum_of(column: str, *others: str) -> Source:
    def total(entry: FromClause, _builder: Builder) -> Sql:
        amount = sum((entry.c[other] for other in others), entry.c[column])
        return spelled(func.coalesce(func.sum(amount), constant(0), type_=amount.type))

    return Source(total)


def distinct_of(column: str) -> Source:
    def listed(entry: FromClause, _builder: Builder) -> Sql:
        values = func.array_agg(distinct(entry.c[column])).filter(entry.c[column].is_not(None))
        return func.coalesce(values, cast(constant("{}"), ARRAY(Text)))

    return Source(listed)


def _summed(builder: Builder, *conditions: Callable[[FromClause], Sql]) -> Sql:
    """Of the entries that meet one of the conditions. They are found apart, so that each condition gets its index."""
    entry = usage_entries.alias()
    entries = union_all(
        *(builder.visible(USAGE_ENTRY, entry, *entry.c).where(each(entry)) for each in conditions)
    ).subquery()
    # The empty grouping makes it one row even if no sum is selected.
    return record_of(select(*builder.columns(entries)).select_from(entries).group_by(tuple_()))


@Source
def of_task(task: FromClause, builder: Builder) -> Sql:
    if not builder.arguments.get("include_subtasks"):
        return _summed(builder, lambda entry: entry.c.task_id == task.c.id)

    def in_subtree(column: str) -> Callable[[FromClause], Sql]:
        subtree = graph.with_descendants(select(task.c.id).correlate(task))
        return lambda entry: is_any(entry.c[column], array_of(select(subtree.c.id)))

    return _summed(builder, in_subtree("task_id"), in_subtree("plan_id"))


@Source
def of_attempt(attempt: FromClause, builder: Builder) -> Sql:
    return _summed(builder, lambda entry: (entry.c.task_id == attempt.c.task_id) & (entry.c.attempt_id == attempt.c.id))


def _in_period(entry: FromClause, arguments: Arguments) -> list[Sql]:
    time, since, until = entry.c.recorded_at, arguments.get("since"), arguments.get("until")
    bounds = ([time >= since.like(time)] if since else []) + ([time < until.like(time)] if until else [])
    return [*bounds, using(entry, "usage_entries_by_time")]


def _newest_first(entry: FromClause, *where: Sql) -> Listing:
    return Listing(where, entry.c.id, [Band(None, entry.c.recorded_at)], True, True)


def _entries_of_task(task: FromClause, entry: FromClause, _builder: Builder) -> Listing:
    return _newest_first(entry, entry.c.task_id == task.c.id)


def _entries_of_workspace(_workspace: Any, entry: FromClause, builder: Builder) -> Listing:
    # Spelled so as not to admit the index by task.
    return _newest_first(entry, entry.c.task_id.is_(None).is_(False), *_in_period(entry, builder.arguments))


def _entries_of_deleted_tasks(_workspace: Any, entry: FromClause, builder: Builder) -> Listing:
    return _newest_first(entry, entry.c.task_id.is_(None), *_in_period(entry, builder.arguments))


_BY_TIME = Order("usage", time_key)

entries_of_task = pages_of(USAGE_ENTRY, _entries_of_task, _BY_TIME)
entries_of_workspace = pages_of(USAGE_ENTRY, _entries_of_workspace, _BY_TIME)
entries_of_deleted_tasks = pages_of(DELETED_USAGE_ENTRY, _entries_of_deleted_tasks, _BY_TIME)


@Source
def totals(_workspace: Any, builder: Builder) -> Sql:
    entry = usage_entries.alias()
    blanked = set(_GROUPED_BY.values()) - {_GROUPED_BY.get(builder.arguments["group_by"])}
    columns = [cast(null(), column.type).label(column.name) if column.name in blanked else column for column in entry.c]
    entries = builder.visible(USAGE_ENTRY, entry, *columns).where(*_in_period(entry, builder.arguments)).subquery()
    groups = [entries.c[name] for name in _GROUPED_BY.values()]
    rows = select(*builder.columns(entries)).select_from(entries)
    if builder.arguments["group_by"]:
        rows = rows.group_by(*groups)
    else:
        # Only the rollup's grand total, which unlike a group exists when there are no entries.
        rows = rows.group_by(func.rollup(tuple_(*groups))).having(func.grouping(*groups) > constant(0))
    return records_of(rows.order_by(func.sum(entries.c.cost_usd).desc(), *groups))
