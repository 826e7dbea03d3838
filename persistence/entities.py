"""How each type of the API is read, by the same names. A field that is a plain column needs no entry."""

from typing import Any

from sqlalchemy import FromClause, Text, case, func, literal_column, null, or_, select

from ..domain.vocabulary import AttemptState
from . import readiness, requesters, tables, task_lists, usage
from .engine.statements import CALLER, NOW, Sql, among, array_of, constant, exists, is_any, json_rows, query, using
from .requesters import is_own, of_own_task
from .selection.builder import Entity, Field, Reading, everything, metered, nothing, same_row, to_many, to_one
from .selection.paging import Band, Lister, Listing, page_of
from .task_lists import unarchived


def _unless_requester(read: Field) -> Field:
    """For what agents leave for each other, which may quote a command's errors or anything else that they saw."""
    return lambda row, reading: null() if reading.only_own else read(row, reading)


def _held(reading: Reading) -> readiness.Condition:
    return requesters.holding_back if reading.only_own else readiness.holding_back


def _changed_fields(event: FromClause, reading: Reading) -> Sql:
    return requesters.changed_fields(event) if reading.only_own else event.c.changed_fields


def _newest_of_task(order: str) -> Lister:
    return lambda task, row, _: Listing([row.c.task_id == task.c.id], row.c[order], ties_descending=True)


def _timeline(table: FromClause) -> Lister:
    def listing(subject: FromClause, activity: FromClause, reading: Reading) -> Listing:
        entry = table.alias()
        where = [entry.c.workspace_id == activity.c.workspace_id, entry.c.activity_id == activity.c.id]
        where.append(entry.c.subject_id == subject.c.id)
        if wanted := reading.arguments.get("type"):
            where.append(activity.c.type == constant(wanted))
        return Listing(where, entry.c.activity_id, [Band(None, entry.c.created_at)], True, True, via=entry)

    return listing


def _memberships(near: str, far: str) -> Lister:
    def listing(parent: FromClause, row: FromClause, _reading: Reading) -> Listing:
        member = tables.team_members.alias()
        ids = array_of(query(member, member.c[far]).where(member.c[near] == parent.c.id))
        return Listing([is_any(row.c.id, ids), *([row.c.revoked_at.is_(None)] if far == "agent_id" else [])], row.c.id)

    return listing


def _agents(_workspace: Any, agent: FromClause, reading: Reading) -> Listing:
    return Listing([] if reading.arguments["include_revoked"] else [agent.c.revoked_at.is_(None)], agent.c.id)


def _subject(agent: FromClause, reading: Reading) -> Sql:
    """Often an email address, which is not for requesters to learn."""
    subject = metered(agent.c.subject)
    return case((agent.c.id == CALLER, subject)) if reading.only_own else subject


def _deliveries(webhook: FromClause, delivery: FromClause, reading: Reading) -> Listing:
    where = [delivery.c.webhook_id == webhook.c.id]
    if state := reading.arguments["state"]:
        where.append(delivery.c.state == constant(state))
    return Listing(where, delivery.c.id, ties_descending=True)


def _custom_fields(_workspace: Any, reading: Reading) -> Sql:
    field = reading.row()
    return json_rows(reading.rows(field).order_by(field.c.key))


def _feed_head(_workspace: Any, _reading: Reading) -> Sql:
    feed = tables.feeds.alias()
    return query(feed, feed.c.head).scalar_subquery()


def _links_of_task(task: FromClause, reading: Reading) -> Sql:
    ids = func.unnest(task.c.record_ids).label("record_id")
    link = select(task.c.id.label("task_id"), ids).correlate(task).subquery()
    return json_rows(select(*reading.columns(link)).select_from(link).where(*reading.visibility("Link", link)))


def _latest_checkpoint(task: FromClause, _reading: Reading) -> Sql:
    attempt = tables.attempts.alias()
    left = query(attempt, metered(attempt.c.checkpoint)).where(attempt.c.task_id == task.c.id)
    left = left.where(attempt.c.checkpoint.is_not(None))
    return left.order_by(attempt.c.number.desc()).limit(constant(1)).scalar_subquery()


def _attempt_state(attempt: FromClause, _reading: Reading) -> Sql:
    open_as = case((attempt.c.expires_at > NOW, constant(AttemptState.ACTIVE)), else_=constant(AttemptState.EXPIRED))
    return func.coalesce(attempt.c.ended_as, open_as)


def _superseded(approval: FromClause, _reading: Reading) -> Sql:
    task = tables.tasks.alias()
    return exists(task, task.c.id == approval.c.task_id, task.c.content_revision > approval.c.task_revision)


def _node(_root: Any, reading: Reading) -> Sql:
    ref = reading.arguments["id"]

    def lookup(typed: Reading) -> Sql:
        entity = typed.selection.entity
        row = typed.row()
        where = [task_lists.named(row, ref)]
        if entity == "Agent" and reading.only_own:
            where.append(row.c.id == CALLER)
        if entity == "UsageEntry":
            where.append(row.c.task_id.is_not(None))
        found = typed.rows(row, *where).add_columns(literal_column(f"'{entity}'::text").label("__typename")).subquery()
        return select(func.to_json(found.table_valued())).scalar_subquery()

    types = [selection for selection in reading.want.below if ref.kind is str or selection.entity == "Task"]
    types = [selection for selection in types if selection.entity not in reading.arguments["hidden"]]
    return func.coalesce(*(lookup(reading.of(selection)) for selection in types))


def _task(_root: Any, reading: Reading) -> Sql:
    arguments = reading.arguments
    return reading.one(lambda task: task_lists.named(task, arguments["id"]) & _shown(task, arguments))


def _record(_root: Any, reading: Reading) -> Sql:
    arguments = reading.arguments
    return reading.one(lambda record: (record.c.id == arguments["id"].typed()) & _shown(record, arguments))


def _shown(row: FromClause, arguments: dict[str, Any]) -> Sql:
    return next(iter(unarchived(row, arguments)), everything(row))


_attempts_of_task = page_of("Attempt", _newest_of_task("number"))
_activities_of_record = page_of("Activity", _timeline(tables.activity_records))


def _attempts(_root: Any, reading: Reading) -> Sql:
    task, arguments = tables.tasks.alias(), reading.arguments
    found = reading.visible("Task", task, _attempts_of_task(task, reading))
    return found.where(task_lists.named(task, arguments["id"]), *unarchived(task, arguments)).scalar_subquery()


def _links(_root: Any, link: FromClause, reading: Reading) -> Listing:
    task_ref, record_id = reading.arguments["task_id"], reading.arguments["record_id"]
    task = tables.tasks.alias()
    where = [exists(task, task.c.id == link.c.task_id, *unarchived(task, reading.arguments))]
    where += [link.c.task_id == task_lists.id_of(task_ref, reading)] if task_ref else []
    where += [link.c.record_id == record_id.typed()] if record_id else []
    where += [] if task_ref else [using(link, "task_links_by_record")]
    return Listing(where, link.c.record_id if task_ref else link.c.task_id)


def _records(_root: Any, record: FromClause, reading: Reading) -> Listing:
    arguments = reading.arguments
    where = unarchived(record, arguments)
    where += [record.c.type == constant(arguments["type"])] if arguments["type"] else []
    if arguments["piece"]:
        in_name = func.strpos(record.c.name_key, arguments["piece"].typed(Text())) > constant(0)
        where.append(or_(in_name, record.c.id == arguments["id"].typed()) if arguments["id"] else in_name)
    return Listing(where, record.c.id, [Band(None, record.c.name_key, "records_by_name")])


def _events(_root: Any, event: FromClause, reading: Reading) -> Listing:
    arguments = reading.arguments
    where = [] if arguments["types"] is None else [among(event.c.type, arguments["types"])]
    if ref := arguments["task_id"]:
        # By its id, a task's events are found even once it is deleted.
        where.append(event.c.task_id == (ref.typed() if ref.kind is str else task_lists.id_of(ref, reading)))
    if through := arguments.get("through"):
        where.append(event.c.position <= through.like(event.c.position))
    return Listing(where, event.c.position, ties_descending=arguments["newest_first"])


_QUERY = Entity(
    None,
    everything,
    {
        "viewer": lambda _, reading: reading.by_id(CALLER),
        "workspace": lambda _, reading: reading.one(everything),
        "node": _node,
        "task": _task,
        "tasks": page_of("Task", task_lists.all_tasks),
        "task_counts": task_lists.counts_by_status,
        "links": page_of("Link", _links),
        "attempts": _attempts,
        "brief": _record,
        "record": _record,
        "records": page_of("Record", _records),
        "events": page_of("Event", _events),
    },
)

_TASK = Entity(
    tables.tasks,
    is_own,
    {
        "itself": same_row,
        "requester": to_one("requester_id"),
        "assigned_agent": to_one("assigned_agent_id"),
        "team": to_one("team_id"),
        "parent": to_one("parent_id"),
        "outcome": to_one("outcome_id"),
        "links": _links_of_task,
        "claim": lambda task, reading: case((task.c.claim_id.is_not(None), reading.view(task))),
        "overdue": lambda task, _: readiness.overdue(task),
        "claimable": task_lists.claimable,
        "unclaimable_reasons": lambda task, reading: readiness.unclaimable_reasons(task, _held(reading)),
        "unoffered_reasons": lambda task, reading: readiness.unoffered_reasons(task, _held(reading)),
        "attempts_exhausted": lambda task, _: readiness.attempts_exhausted(task),
        "checkpoint": _unless_requester(_latest_checkpoint),
        "attempts": _attempts_of_task,
        "activities": page_of("Activity", _timeline(tables.activity_tasks)),
        "approvals": page_of("Approval", _newest_of_task("task_revision")),
        "subtasks": page_of("Task", task_lists.subtasks),
        "blocked_by": page_of("Task", task_lists.blocked_by),
        "waits_for": page_of("Task", task_lists.waits_for),
        "waiting_for": page_of("Task", task_lists.waiting_for),
        "blocks": page_of("Task", task_lists.blocks),
        "usage": usage.of_task,
        "usage_entries": page_of("UsageEntry", usage.entries_of_task),
    },
)

_SPENDERS = {"agent": to_one("agent_id"), "team": to_one("team_id"), "recorded_by": to_one("recorded_by_id")}

ENTITIES: dict[str, Entity] = {
    "Query": _QUERY,
    "Task": _TASK,
    "Workspace": Entity(
        tables.workspaces,
        everything,
        {
            "agents": page_of("Agent", _agents),
            "teams": page_of("Team", lambda _, team, __: Listing([], team.c.id)),
            "custom_fields": _custom_fields,
            "webhooks": page_of("Webhook", lambda _, webhook, __: Listing([], webhook.c.id)),
            "event_cursor": _feed_head,
            "now": lambda _, __: NOW,
            "usage_entries": page_of("UsageEntry", usage.entries_of_workspace),
            "deleted_usage_entries": page_of("DeletedUsageEntry", usage.entries_of_deleted_tasks),
            "usage_totals": usage.totals,
        },
    ),
    # A requester meets the agents who work on their tasks; lists of agents are refused before they get here.
    "Agent": Entity(
        tables.agents, everything, {"subject": _subject, "teams": page_of("Team", _memberships("agent_id", "team_id"))}
    ),
    "Team": Entity(
        tables.teams, requesters.knows_team, {"members": page_of("Agent", _memberships("team_id", "agent_id"))}
    ),
    "CustomField": Entity(tables.custom_fields, everything),
    "Webhook": Entity(tables.webhooks, nothing, {"deliveries": page_of("WebhookDelivery", _deliveries)}),
    "WebhookDelivery": Entity(tables.webhook_deliveries, nothing, {"webhook": to_one("webhook_id")}),
    "Claim": Entity(
        None,
        is_own,
        {
            "id": lambda task, _: task.c.claim_id,
            "owner": to_one("claim_owner_id"),
            "expires_at": lambda task, _: task.c.claim_expires_at,
            "lease_seconds": lambda task, _: task.c.claim_lease_seconds,
            "expired": lambda task, _: readiness.claim_expired(task),
            "attempt_number": lambda task, _: task.c.attempt_count,
        },
    ),
    "Attempt": Entity(
        tables.attempts,
        of_own_task,
        {
            "task": to_one("task_id"),
            "owner": to_one("owner_id"),
            "state": _attempt_state,
            "reason": _unless_requester(lambda attempt, _: metered(attempt.c.reason)),
            "checkpoint": _unless_requester(lambda attempt, _: metered(attempt.c.checkpoint)),
            "ended_by": to_one("ended_by_id"),
            "outcome": to_one("outcome_id"),
            "usage": usage.of_attempt,
        },
    ),
    "Approval": Entity(
        tables.approvals,
        of_own_task,
        {
            "task": to_one("task_id"),
            "superseded": _superseded,
            "requested_by": to_one("requested_by_id"),
            "decided_by": to_one("decided_by_id"),
        },
    ),
    "Record": Entity(tables.records, nothing, {"activities": _activities_of_record}),
    "Link": Entity(tables.task_links, nothing, {"task": to_one("task_id"), "record": to_one("record_id")}),
    "Brief": Entity(
        tables.records,
        nothing,
        {
            "itself": same_row,
            "record": same_row,
            "outstanding_tasks": page_of("Task", task_lists.outstanding_for),
            "activities": _activities_of_record,
        },
    ),
    "Activity": Entity(
        tables.activities,
        requesters.about_own_task,
        {
            "author": to_one("author_id"),
            "attempt": to_one("attempt_id"),
            "tasks": to_many("task_ids"),
            "records": to_many("record_ids"),
            "redacted_by": to_one("redacted_by_id"),
        },
    ),
    "Usage": Entity(tables.usage_entries, of_own_task, usage.SUMS),
    "UsageTotal": Entity(
        None, of_own_task, {"agent": to_one("agent_id"), "team": to_one("team_id"), "usage": same_row}
    ),
    "UsageEntry": Entity(
        tables.usage_entries, of_own_task, _SPENDERS | {"task": to_one("task_id"), "attempt": to_one("attempt_id")}
    ),
    "DeletedUsageEntry": Entity(tables.usage_entries, nothing, _SPENDERS | {"plan": to_one("plan_id")}),
    "Event": Entity(
        tables.events,
        requesters.sees_event,
        {"actor": to_one("actor_id"), "task": to_one("task_id"), "changed_fields": _changed_fields},
    ),
}
