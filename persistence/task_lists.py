"""The filters and orders of lists of tasks."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import FromClause, Integer, Text, and_, cast, func, not_, null, or_, select
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, array

from ..domain import cursors, limits, validation
from ..domain.cursors import Order
from ..domain.vocabulary import OUTSTANDING, URGENCY, Direction, Priority, TaskSort, TaskStatus
from . import readiness, requesters
from .engine.statements import (
    Ids,
    Rows,
    Sql,
    among,
    array_of,
    constant,
    exists,
    in_workspace,
    is_any,
    json_rows,
    query,
    using,
)
from .entities import TASK
from .selection.builder import Arguments, Builder, Param, Source
from .selection.paging import Band, Lister, Listing, Pages, pages_of
from .tables import dependencies, records, task_counts, task_links, tasks
from .tasks import ids_of_numbers

_KEYS = {
    TaskSort.TITLE: "title_key",
    TaskSort.CREATED_AT: "created_at",
    TaskSort.UPDATED_AT: "updated_at",
    TaskSort.DUE_AT: "due_at",
    TaskSort.COMPLETED_AT: "completed_at",
}
_INDEXES = {
    TaskSort.TITLE: "tasks_by_title",
    TaskSort.CREATED_AT: "tasks_by_creation",
    TaskSort.UPDATED_AT: "tasks_by_update",
}
_OUTSTANDING_INDEXES = {
    TaskSort.DUE_AT: "tasks_outstanding_by_due_time",
    TaskSort.PRIORITY: "tasks_outstanding_by_urgency",
}
_BY_STATUS = "tasks_by_status"
_STATUS_AND_PRIORITY = {"status", "priority", "outstanding"}
_MOST_URGENT = constant(URGENCY[Priority.EMERGENCY])


class _TaskOrder(NamedTuple):
    sort: TaskSort
    descending: bool
    emergency_first: bool


def named(task: FromClause, ref: Param) -> Sql:
    column = task.c.number if ref.kind is int else task.c.id
    return column == ref.like(column)


def id_of(ref: Param, builder: Builder) -> Sql:
    """The id of the task that a reference names, if the caller can see it."""
    task = tasks.alias()
    return builder.visible(TASK, task, task.c.id).where(named(task, ref)).scalar_subquery()


def unarchived(row: FromClause, arguments: Arguments) -> list[Sql]:
    return [] if arguments.get("include_archived") else [row.c.archived_at.is_(None)]


def claimable(task: FromClause, builder: Builder) -> Sql:
    """By the argument `claimant`. The queue gives none, since it applies exclusive assignment itself."""
    if builder.for_requester:
        return requesters.claimable(task)
    claimant = builder.arguments.get("claimant")
    return and_(readiness.claimable(task), *([~readiness.kept_from(task, claimant.typed())] if claimant else []))


def _has_parent(task: FromClause, builder: Builder) -> Sql:
    if not builder.for_requester:
        return task.c.parent_id.is_not(None)
    parent = tasks.alias()
    return builder.visible(TASK, parent, parent.c.id).where(parent.c.id == task.c.parent_id).exists()


def _in_title(task: FromClause, search: Arguments) -> Sql:
    return func.strpos(task.c.title_key, search["piece"].typed(Text())) > constant(0)


def _referred_to(search: Arguments) -> Sql:
    """The ids of the tasks with this payload reference. Found apart, so that a walk of the titles reads no rows."""
    task = tasks.alias()
    found = cast(select(func.search_tasks(null(), search["terms"].typed(ARRAY(Text)))).scalar_subquery(), Ids)
    exact = task.c.payload_ref == search["whole"].typed(Text())
    return array_of(query(task, task.c.id).where(is_any(task.c.id, found), exact))


def _matches_query(task: FromClause, search: Arguments) -> Sql:
    by_name = [named(task, search["ref"])] if "ref" in search else []
    return or_(_in_title(task, search), is_any(task.c.id, _referred_to(search)), *by_name)


def _linked_to(task: FromClause, link: Arguments) -> Sql:
    record, record_id = records.alias(), link["id"].typed()
    of_that_type = exists(record, record.c.id == record_id, record.c.type == constant(link["type"]))
    return and_(is_any(record_id, task.c.record_ids), of_that_type)


def conditions(task: FromClause, given: Arguments, builder: Builder) -> list[Sql]:
    """The filter, apart from `include_archived`."""
    c = task.c
    switches: dict[str, Callable[[], Sql]] = {
        "unassigned": lambda: c.assigned_agent_id.is_(None),
        "routed": lambda: c.team_id.is_not(None),
        "has_parent": lambda: _has_parent(task, builder),
        "claimable": lambda: claimable(task, builder),
        "claim_expired": lambda: and_(readiness.attempted(task), readiness.claim_expired(task)),
        "attempts_exhausted": lambda: readiness.attempts_exhausted(task),
        "overdue": lambda: readiness.overdue(task),
    }
    by_value: dict[str, Callable[[Any], Sql]] = {
        "ids": lambda refs: is_any(
            c.id, refs["ids"].typed(Ids) + ids_of_numbers(refs["numbers"].typed(ARRAY(Integer)))
        ),
        "query": lambda search: _matches_query(task, search),
        "status": lambda statuses: among(c.status, statuses),
        "awaiting": lambda kind: c.awaiting == constant(kind),
        "outstanding": lambda wanted: among(c.status, [s for s in TaskStatus if (s in OUTSTANDING) == wanted]),
        "priority": lambda priorities: among(c.urgency, [URGENCY[priority] for priority in priorities]),
        "labels": lambda labels: c.labels.contains(labels.like(c.labels)),
        "custom_fields": lambda values: c.custom_fields.contains(cast(values.typed(Text()), JSONB)),
        "intent": lambda intent: c.intent == intent.typed(Text()),
        "payload_ref": lambda reference: c.payload_ref == reference.typed(Text()),
        "assigned_agent_id": lambda agent: c.assigned_agent_id == agent.typed(),
        "claim_owner_id": lambda agent: and_(readiness.attempted(task), c.claim_owner_id == agent.typed()),
        "requester_id": lambda agent: c.requester_id == agent.typed(),
        "team_id": lambda team: c.team_id == team.typed(),
        "parent_id": lambda ref: c.parent_id == id_of(ref, builder),
        "due_from": lambda moment: c.due_at >= moment.like(c.due_at),
        "due_to": lambda moment: c.due_at <= moment.like(c.due_at),
        "record": lambda link: _linked_to(task, link),
    }
    return [
        (switches[name]() if value else not_(switches[name]())) if name in switches else by_value[name](value)
        for name, value in given.items()
        if name not in ("include_archived", "terms")
    ]


def _found_by(task: FromClause, given: Arguments) -> list[Sql]:
    """The ids that other tables give for the filter's words, terms and record."""
    found: list[Sql] = []
    if "query" in given or "terms" in given:
        search = given.get("query", {})
        pattern = search["pattern"].typed(Text()) if search else null()
        ids: Sql = func.search_tasks(pattern, given["terms"].typed(ARRAY(Text)) if "terms" in given else null())
        if search:
            ids = func.array_cat(ids, _referred_to(search))
        if "ref" in search:
            exact = tasks.alias()
            ids = func.array_cat(ids, array_of(query(exact, exact.c.id).where(named(exact, search["ref"]))))
        found.append(is_any(task.c.id, cast(select(ids).scalar_subquery(), Ids)))
    if "record" in given:
        found.append(_among_links(task, given["record"]["id"].typed()))
    return found


def narrowing(task: FromClause, given: Arguments) -> list[Sql]:
    """Conditions that the filter implies, in a form that an index serves."""
    found = _found_by(task, given)
    if "priority" in given and "status" not in given:
        found.append(among(task.c.status, TaskStatus))
    if given.keys() & _STATUS_AND_PRIORITY:
        found.append(using(task, _BY_STATUS))
    if given.get("claimable"):
        found.append(using(task, "tasks_queue"))
    return found


def _among_links(task: FromClause, record_id: Sql) -> Sql:
    link = task_links.alias()
    of_record = query(link, link.c.task_id).where(link.c.record_id == record_id, using(link, "task_links_by_record"))
    return is_any(task.c.id, array_of(of_record))


def matching(task: FromClause, given: Arguments, builder: Builder) -> list[Sql]:
    return [*unarchived(task, given), *conditions(task, given, builder), *narrowing(task, given)]


def _stored_count(given: Arguments, builder: Builder) -> Rows | None:
    """How many tasks match, as `count`, if `task_counts` has every column that decides that."""
    if builder.for_requester or given.keys() - _STATUS_AND_PRIORITY - {"include_archived"}:
        return None
    count = func.coalesce(func.sum(task_counts.c.tasks), constant(0)).label("count")
    rows = query(task_counts, count).where(*conditions(task_counts, given, builder))
    return rows if given.get("include_archived") else rows.where(not_(task_counts.c.archived))


def _whole_statuses(given: Arguments, builder: Builder) -> list[TaskStatus]:
    """The statuses that are listed, if the list is all of their unarchived tasks. Otherwise none."""
    other_filters = given.keys() - {"status", "outstanding", "include_archived"}
    if builder.for_requester or other_filters or given.get("include_archived"):
        return []
    statuses = given.get("status", TaskStatus)
    return [status for status in statuses if given.get("outstanding") in (None, status in OUTSTANDING)]


def _bands(task: FromClause, order: _TaskOrder, index: str | None) -> list[Band]:
    urgency = task.c.urgency
    if order.sort == TaskSort.PRIORITY:
        ranks = sorted(URGENCY.values(), reverse=order.descending)
        if order.emergency_first:
            ranks.sort(key=lambda rank: rank != URGENCY[Priority.EMERGENCY])
        return [Band(urgency == constant(rank), None, index) for rank in ranks]
    key = task.c[_KEYS[order.sort]]
    undated = Band(key.is_(None), None, index, lacks=key if index in _OUTSTANDING_INDEXES.values() else None)
    bands = [Band(key.is_not(None), key, index), undated] if key.nullable else [Band(None, key, index)]
    if not order.emergency_first:
        return bands
    groups = (urgency == _MOST_URGENT, urgency < _MOST_URGENT)
    return [
        replace(band, holds=group if band.holds is None else group & band.holds) for group in groups for band in bands
    ]


@cache
def in_order(sort: TaskSort, direction: Direction, emergency_first: bool) -> Pages:
    """All tasks that match the argument `filter`."""

    def listing(_root: Any, task: FromClause, builder: Builder) -> Listing:
        given, order = builder.arguments["filter"], _TaskOrder(sort, direction == Direction.DESC, emergency_first)
        if sort in _OUTSTANDING_INDEXES:
            return _by_outstanding_order(task, given, order, builder)
        return Listing(
            unarchived(task, given),
            task.c.id,
            _bands(task, order, _INDEXES.get(sort)),
            order.descending,
            sieve=conditions(task, given, builder),
            narrowing=narrowing(task, given),
            common=_is_common(given["query"]) if "query" in given else None,
            counted_by=_BY_STATUS,
            total=_stored_count(given, builder),
        )

    key = {TaskSort.TITLE: validation.storable, TaskSort.PRIORITY: cursors.no_key}.get(sort, cursors.time_key)
    name = f"tasks {sort} {direction}{' !' if emergency_first else ''}"
    return pages_of(TASK, listing, Order(name, key, banded=True), limits.LONG_PAGE)


def _by_outstanding_order(task: FromClause, given: Arguments, order: _TaskOrder, builder: Builder) -> Listing:
    """No index holds every task in these orders, so the planner has to see the filter."""
    implied = any(given.get(switch) for switch in ("outstanding", "overdue", "claimable"))
    statuses = set(given.get("status", OUTSTANDING if implied else TaskStatus))
    only_outstanding = statuses <= set(OUTSTANDING)
    if only_outstanding and TaskStatus.OPEN in statuses:
        where = [*unarchived(task, given), *conditions(task, given, builder), *_found_by(task, given)]
        bands = _bands(task, order, _OUTSTANDING_INDEXES[order.sort])
    elif order.sort == TaskSort.PRIORITY and (whole_statuses := _whole_statuses(given, builder)):
        # Not for other filters, which might have to read all of a status to find that none of it matches.
        where, each_status = unarchived(task, given), (task.c.status, array([constant(s) for s in whole_statuses]))
        bands = [replace(b, lacks=task.c.archived_at, split_by=each_status) for b in _bands(task, order, _BY_STATUS)]
    else:
        # Few outstanding tasks are not open, so those are found by status and sorted, never met by walking the ids.
        where, lacks = matching(task, given, builder), task.c.completed_at if only_outstanding else None
        if not given.keys() & _STATUS_AND_PRIORITY:
            # Lets a band of one priority skip to its part of each status, instead of reading the whole index.
            where.append(among(task.c.status, TaskStatus))
        bands = [replace(band, lacks=lacks) for band in _bands(task, order, _BY_STATUS)]
    return Listing(
        where, task.c.id, bands, order.descending, counted_by=_BY_STATUS, total=_stored_count(given, builder)
    )


def _is_common(search: Arguments) -> Sql:
    """Whether one in fifty of the newest titles match. In order of title, a word's matches come in bunches."""
    task = tasks.alias()
    newest = query(task, _in_title(task, search).label("matches")).order_by(task.c.created_at.desc())
    newest = newest.where(using(task, _INDEXES[TaskSort.CREATED_AT]))
    sample = newest.limit(constant(250)).subquery()
    return select(sample.c.matches).where(sample.c.matches).offset(constant(4)).exists()


def _subtasks(parent: FromClause, task: FromClause, builder: Builder) -> Listing:
    given = builder.arguments.get("filter", {})
    where = [task.c.parent_id == parent.c.id, *unarchived(task, given), *conditions(task, given, builder)]
    # The sum keeps the planner from walking the whole workspace in order of number.
    return Listing(where, task.c.number + constant(0))


def _across_dependencies(near: str, far: str, *, archived_too: bool) -> Lister:
    def listing(parent: FromClause, task: FromClause, _builder: Builder) -> Listing:
        edge = dependencies.alias()
        ids = array_of(query(edge, edge.c[far]).where(edge.c[near] == parent.c.id))
        return Listing([is_any(task.c.id, ids), *unarchived(task, {"include_archived": archived_too})], task.c.id)

    return listing


def _all_blockers(waiting: FromClause, task: FromClause, builder: Builder) -> Listing:
    """A task's own blockers and its ancestors'."""
    edge = dependencies.alias()
    line = (
        requesters.own_line(waiting)
        if builder.for_requester
        else func.array_append(waiting.c.ancestor_ids, waiting.c.id)
    )
    ids = array_of(query(edge, edge.c.blocker_id).where(is_any(edge.c.task_id, line)))
    return Listing([is_any(task.c.id, ids)], task.c.id)


def _outstanding_blockers(waiting: FromClause, task: FromClause, builder: Builder) -> Listing:
    return Listing([*_all_blockers(waiting, task, builder).where, readiness.outstanding(task)], task.c.id)


def _outstanding_for(record: FromClause, task: FromClause, _builder: Builder) -> Listing:
    link = task_links.alias()
    where = [
        in_workspace(link),
        link.c.record_id == record.c.id,
        link.c.brief_rank.is_not(None),
        using(link, "task_links_in_brief"),
    ]
    # The array lets the join run only from the links to their tasks.
    where.append(is_any(task.c.id, array([link.c.task_id])))
    return Listing(where, link.c.task_id, [Band(None, link.c.brief_rank)], via=link)


def _counts_by_status(_parent: Any, builder: Builder) -> Sql:
    task, given = tasks.alias(), builder.arguments["filter"]
    if (stored := _stored_count(given, builder)) is not None:
        return json_rows(stored.add_columns(task_counts.c.status).group_by(task_counts.c.status))
    rows = builder.visible(TASK, task, task.c.status, func.count().label("count")).where(using(task, _BY_STATUS))
    return json_rows(rows.where(*matching(task, given, builder)).group_by(task.c.status))


def _for_every_status(counts: list[dict[str, Any]], _arguments: Arguments) -> list[dict[str, Any]]:
    counted = {row["status"]: row["count"] for row in counts}
    return [{"status": status, "count": counted.get(status, 0)} for status in TaskStatus]


_BY_ID = Order("dependencies")

subtasks = pages_of(TASK, _subtasks, Order("subtasks", tie=cursors.whole_number(limits.LARGEST_INT)))
blocked_by = pages_of(TASK, _across_dependencies("task_id", "blocker_id", archived_too=True), _BY_ID)
blocks = pages_of(TASK, _across_dependencies("blocker_id", "task_id", archived_too=False), _BY_ID)
all_blockers = pages_of(TASK, _all_blockers, _BY_ID)
outstanding_blockers = pages_of(TASK, _outstanding_blockers, _BY_ID)
outstanding_for_record = pages_of(TASK, _outstanding_for, Order("brief", cursors.whole_number(2**62)))
counts_by_status = Source(_counts_by_status, finish=_for_every_status)
