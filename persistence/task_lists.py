"""The filters and orders of lists of tasks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import FromClause, Integer, Text, and_, cast, func, not_, null, or_, select
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, array

from ..domain.vocabulary import OUTSTANDING, URGENCY, Direction, Priority, TaskSort, TaskStatus
from . import readiness, requesters
from .engine.statements import (
    Ids,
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
from .selection.builder import Param, Reading
from .selection.paging import Band, Listing
from .tables import dependencies, records, task_links, tasks
from .tasks import ids_of_numbers

Filter = dict[str, Any]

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
_MOST_URGENT = constant(URGENCY[Priority.EMERGENCY])


def named(task: FromClause, ref: Param) -> Sql:
    column = task.c.number if ref.kind is int else task.c.id
    return column == ref.like(column)


def id_of(ref: Param, reading: Reading) -> Sql:
    """The id of the task that a reference names, if the caller can see it."""
    task = tasks.alias()
    return reading.visible("Task", task, task.c.id).where(named(task, ref)).scalar_subquery()


def unarchived(row: FromClause, arguments: Filter) -> list[Sql]:
    return [] if arguments.get("include_archived") else [row.c.archived_at.is_(None)]


def claimable(task: FromClause, reading: Reading) -> Sql:
    return requesters.claimable(task) if reading.only_own else readiness.claimable(task)


def _has_parent(task: FromClause, reading: Reading) -> Sql:
    if not reading.only_own:
        return task.c.parent_id.is_not(None)
    parent = tasks.alias()
    return reading.visible("Task", parent, parent.c.id).where(parent.c.id == task.c.parent_id).exists()


def _in_title(task: FromClause, search: Filter) -> Sql:
    return func.strpos(task.c.title_key, search["piece"].typed(Text())) > constant(0)


def _referred_to(search: Filter) -> Sql:
    """The ids of the tasks with this payload reference. Found apart, so that a walk of the titles reads no rows."""
    task = tasks.alias()
    found = cast(select(func.search_tasks(null(), search["terms"].typed(ARRAY(Text)))).scalar_subquery(), Ids)
    exact = task.c.payload_ref == search["whole"].typed(Text())
    return array_of(query(task, task.c.id).where(is_any(task.c.id, found), exact))


def _matches_query(task: FromClause, search: Filter) -> Sql:
    by_name = [named(task, search["ref"])] if "ref" in search else []
    return or_(_in_title(task, search), is_any(task.c.id, _referred_to(search)), *by_name)


def _linked_to(task: FromClause, link: Filter) -> Sql:
    record, record_id = records.alias(), link["id"].typed()
    of_that_type = exists(record, record.c.id == record_id, record.c.type == constant(link["type"]))
    return and_(is_any(record_id, task.c.record_ids), of_that_type)


def conditions(task: FromClause, given: Filter, reading: Reading) -> list[Sql]:
    """The filter, apart from `include_archived`."""
    c = task.c
    switches: dict[str, Callable[[], Sql]] = {
        "unassigned": lambda: c.assigned_agent_id.is_(None),
        "routed": lambda: c.team_id.is_not(None),
        "has_parent": lambda: _has_parent(task, reading),
        "claimable": lambda: claimable(task, reading),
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
        "parent_id": lambda ref: c.parent_id == id_of(ref, reading),
        "due_from": lambda moment: c.due_at >= moment.like(c.due_at),
        "due_to": lambda moment: c.due_at <= moment.like(c.due_at),
        "record": lambda link: _linked_to(task, link),
    }
    found = [by_value[name](value) for name, value in given.items() if name in by_value]
    return found + [
        switches[name]() if on else not_(switches[name]()) for name, on in given.items() if name in switches
    ]


def _found_by(task: FromClause, given: Filter) -> list[Sql]:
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


def narrowing(task: FromClause, given: Filter) -> list[Sql]:
    """Conditions that the filter implies, in a form that an index serves."""
    found = _found_by(task, given)
    if "priority" in given and "status" not in given:
        found.append(among(task.c.status, TaskStatus))
    if given.keys() & {"status", "priority", "outstanding"}:
        found.append(using(task, _BY_STATUS))
    if given.get("claimable"):
        found.append(using(task, "tasks_queue"))
    return found


def _among_links(task: FromClause, record_id: Sql) -> Sql:
    link = task_links.alias()
    of_record = query(link, link.c.task_id).where(link.c.record_id == record_id, using(link, "task_links_by_record"))
    return is_any(task.c.id, array_of(of_record))


def matching(task: FromClause, given: Filter, reading: Reading) -> list[Sql]:
    return [*unarchived(task, given), *conditions(task, given, reading), *narrowing(task, given)]


def _bands(task: FromClause, order: Filter, index: str | None) -> list[Band]:
    urgency = task.c.urgency
    if order["sort"] == TaskSort.PRIORITY:
        ranks = sorted(URGENCY.values(), reverse=order["direction"] == Direction.DESC)
        if order["emergency_first"]:
            ranks.sort(key=lambda rank: rank != URGENCY[Priority.EMERGENCY])
        return [Band(urgency == constant(rank), None, index) for rank in ranks]
    key = task.c[_KEYS[order["sort"]]]
    undated = Band(key.is_(None), None, index, lacks=key if index in _OUTSTANDING_INDEXES.values() else None)
    bands = [Band(key.is_not(None), key, index), undated] if key.nullable else [Band(None, key, index)]
    if not order["emergency_first"]:
        return bands
    groups = (urgency == _MOST_URGENT, urgency < _MOST_URGENT)
    return [
        replace(band, holds=group if band.holds is None else group & band.holds) for group in groups for band in bands
    ]


def all_tasks(_parent: Any, task: FromClause, reading: Reading) -> Listing:
    given, order = reading.arguments["filter"], reading.arguments["order"]
    if order["sort"] in _OUTSTANDING_INDEXES:
        return _by_outstanding_order(task, given, order, reading)
    return Listing(
        unarchived(task, given),
        task.c.id,
        _bands(task, order, _INDEXES.get(order["sort"])),
        order["direction"] == Direction.DESC,
        sieve=conditions(task, given, reading),
        narrowing=narrowing(task, given),
        common=_is_common(given["query"]) if "query" in given else None,
        counted_by=_BY_STATUS,
    )


def _by_outstanding_order(task: FromClause, given: Filter, order: Filter, reading: Reading) -> Listing:
    """Only outstanding tasks are indexed in these orders, so the planner has to see the filter."""
    implied = any(given.get(switch) for switch in ("outstanding", "overdue", "claimable"))
    statuses = set(given.get("status", OUTSTANDING if implied else TaskStatus))
    only_outstanding = statuses <= set(OUTSTANDING)
    if only_outstanding and TaskStatus.OPEN in statuses:
        where = [*unarchived(task, given), *conditions(task, given, reading), *_found_by(task, given)]
        bands = _bands(task, order, _OUTSTANDING_INDEXES[order["sort"]])
    else:
        # Few outstanding tasks are not open, so those are found by status and sorted, never met by walking the ids.
        where, lacks = matching(task, given, reading), task.c.completed_at if only_outstanding else None
        bands = [replace(band, lacks=lacks) for band in _bands(task, order, _BY_STATUS)]
    return Listing(where, task.c.id, bands, order["direction"] == Direction.DESC, counted_by=_BY_STATUS)


def _is_common(search: Filter) -> Sql:
    """Whether one in fifty of the newest titles match. In order of title, a word's matches come in bunches."""
    task = tasks.alias()
    newest = query(task, _in_title(task, search).label("matches")).order_by(task.c.created_at.desc())
    newest = newest.where(using(task, _INDEXES[TaskSort.CREATED_AT]))
    sample = newest.limit(constant(250)).subquery()
    return select(sample.c.matches).where(sample.c.matches).offset(constant(4)).exists()


def subtasks(parent: FromClause, task: FromClause, reading: Reading) -> Listing:
    given = reading.arguments.get("filter", {})
    where = [task.c.parent_id == parent.c.id, *unarchived(task, given), *conditions(task, given, reading)]
    # The sum keeps the planner from walking the whole workspace in order of number.
    return Listing(where, task.c.number + constant(0))


def _across_dependencies(near: str, far: str, *, archived_too: bool) -> Callable[..., Listing]:
    def listing(parent: FromClause, task: FromClause, _reading: Reading) -> Listing:
        edge = dependencies.alias()
        ids = array_of(query(edge, edge.c[far]).where(edge.c[near] == parent.c.id))
        return Listing([is_any(task.c.id, ids), *unarchived(task, {"include_archived": archived_too})], task.c.id)

    return listing


blocked_by = _across_dependencies("task_id", "blocker_id", archived_too=True)
blocks = _across_dependencies("blocker_id", "task_id", archived_too=False)


def waits_for(waiting: FromClause, task: FromClause, reading: Reading) -> Listing:
    """A task's own blockers and its ancestors'."""
    edge = dependencies.alias()
    line = requesters.own_line(waiting) if reading.only_own else func.array_append(waiting.c.ancestor_ids, waiting.c.id)
    ids = array_of(query(edge, edge.c.blocker_id).where(is_any(edge.c.task_id, line)))
    return Listing([is_any(task.c.id, ids)], task.c.id)


def waiting_for(waiting: FromClause, task: FromClause, reading: Reading) -> Listing:
    return Listing([*waits_for(waiting, task, reading).where, readiness.outstanding(task)], task.c.id)


def outstanding_for(record: FromClause, task: FromClause, _reading: Reading) -> Listing:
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


def counts_by_status(_parent: Any, reading: Reading) -> Sql:
    task = tasks.alias()
    rows = reading.visible("Task", task, task.c.status, func.count().label("count")).where(using(task, _BY_STATUS))
    return json_rows(rows.where(*matching(task, reading.arguments["filter"], reading)).group_by(task.c.status))
