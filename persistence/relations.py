"""The one definition of each relation, for dataloaders and for reading ahead alike.

References to a single row are declared with `to_one` where they are used. task_lists.py and usage.py have their own.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import FromClause, Text, and_, func, literal_column, or_, select, true, type_coerce

from ..domain import cursors, limits, validation
from ..domain.cursors import Order
from ..domain.vocabulary import ActivityType, ApprovalState
from . import reports, tables, task_lists
from .engine.statements import CALLER, Ids, Sql, among, array_of, constant, exists, is_any, query, records_of, using
from .entities import (
    ACTIVITY,
    AGENT,
    APPROVAL,
    ATTEMPT,
    DELIVERY,
    EVENT,
    LINK,
    RECORD,
    TASK,
    TEAM,
    USAGE_ENTRY,
    WEBHOOK,
)
from .selection.builder import Builder, Source
from .selection.paging import Band, Lister, Listing, Pages, pages_of
from .task_lists import unarchived

viewer = Source(lambda _, builder: builder.by_id(CALLER))
workspace = Source(lambda _, builder: builder.one(lambda _: true()))
by_id = Source(lambda _, builder: builder.by_id(builder.arguments["id"].typed()))


@partial(Source, is_lookup=True)
def named(_root: Any, builder: Builder) -> Sql:
    """The row with the argument `id`, or the task with that number."""
    arguments = builder.arguments
    return builder.one(lambda row: and_(task_lists.named(row, arguments["id"]), *unarchived(row, arguments)))


@Source
def node(_root: Any, builder: Builder) -> Sql:
    ref = builder.arguments["id"]

    def lookup(typed: Builder) -> Sql:
        entity, row = typed.selection.entity, typed.row()
        where = [task_lists.named(row, ref)]
        if entity is AGENT and builder.for_requester:
            where.append(row.c.id == CALLER)
        if entity is USAGE_ENTRY:
            where.append(row.c.task_id.is_not(None))
        found = typed.rows(row, *where).add_columns(literal_column(f"'{entity.name}'::text").label("__typename"))
        return select(func.to_json(found.subquery().table_valued())).scalar_subquery()

    hidden = () if builder.arguments["for_admin"] else (WEBHOOK, DELIVERY)
    types = [each for each in builder.want.below if each.entity is TASK or ref.kind is str]
    return func.coalesce(*(lookup(builder.of(each)) for each in types if each.entity not in hidden))


def _links_of_task(task: FromClause, builder: Builder) -> Sql:
    ids = func.unnest(task.c.record_ids).label("record_id")
    link = select(task.c.id.label("task_id"), ids).correlate(task).subquery()
    return records_of(select(*builder.columns(link)).select_from(link).where(*builder.visibility(LINK, link)))


links_of_task = Source(_links_of_task, ("record_ids", "id"))


def _links(_root: Any, link: FromClause, builder: Builder) -> Listing:
    task_ref, record_id = builder.arguments["task_id"], builder.arguments["record_id"]
    task = tables.tasks.alias()
    where = [exists(task, task.c.id == link.c.task_id, *unarchived(task, builder.arguments))]
    where += [link.c.task_id == task_lists.id_of(task_ref, builder)] if task_ref else []
    where += [link.c.record_id == record_id.typed()] if record_id else []
    where += [] if task_ref else [using(link, "task_links_by_record")]
    return Listing(where, link.c.record_id if task_ref else link.c.task_id)


links_by_task = pages_of(LINK, _links, Order("links of a task"))
links_by_record = pages_of(LINK, _links, Order("links of a record"))


def _newest_of_task(order: str) -> Lister:
    return lambda task, row, _: Listing([row.c.task_id == task.c.id], row.c[order], ties_descending=True)


_NUMBER = cursors.whole_number(limits.LARGEST_INT)
attempts = pages_of(ATTEMPT, _newest_of_task("number"), Order("attempts", tie=_NUMBER), limits.ATTEMPT_PAGE)
approvals = pages_of(APPROVAL, _newest_of_task("task_revision"), Order("approvals", tie=_NUMBER))


@Source
def submission(task: FromClause, builder: Builder) -> Sql:
    """The outcome that awaits review."""
    approval = tables.approvals.alias()
    pending = approval.c.task_id == task.c.id, approval.c.state == constant(ApprovalState.PENDING)
    return builder.by_id(query(approval, approval.c.outcome_id).where(*pending).scalar_subquery())


def _attempts_of_named_task(_root: Any, builder: Builder) -> Sql:
    task, arguments = tables.tasks.alias(), builder.arguments
    found = builder.visible(TASK, task, attempts.sql(task, builder))
    return found.where(task_lists.named(task, arguments["id"]), *unarchived(task, arguments)).scalar_subquery()


attempts_of_named_task = replace(attempts, sql=_attempts_of_named_task)


def _timeline(table: FromClause) -> Pages:
    def listing(subject: FromClause, activity: FromClause, builder: Builder) -> Listing:
        entry = table.alias()
        where = [entry.c.workspace_id == activity.c.workspace_id, entry.c.activity_id == activity.c.id]
        where.append(entry.c.subject_id == subject.c.id)
        if wanted := builder.arguments.get("type"):
            where.append(activity.c.type == constant(wanted))
        if unwanted := builder.arguments.get("except_type"):
            where.append(activity.c.type != constant(unwanted))
        return Listing(where, entry.c.activity_id, [Band(None, entry.c.created_at)], True, True, via=entry)

    return pages_of(ACTIVITY, listing, Order("activities", cursors.time_key))


activities_of_task = _timeline(tables.activity_tasks)
activities_of_record = _timeline(tables.activity_records)


@Source
def instruction_ids(task: FromClause, _builder: Builder) -> Sql:
    """All of the task's, oldest first."""
    entry, activity = tables.activity_tasks.alias(), tables.activities.alias()
    type_ = query(activity, activity.c.type).where(activity.c.id == entry.c.activity_id).scalar_subquery()
    ids = query(entry, entry.c.activity_id).where(
        entry.c.subject_id == task.c.id, type_ == constant(ActivityType.INSTRUCTION)
    )
    return array_of(ids.order_by(entry.c.created_at, entry.c.activity_id))


def _unread_instructions(claim: FromClause, builder: Builder) -> Sql:
    """A claim can start with any number of them."""
    ids = type_coerce(claim.c["unread_instruction_ids"], Ids)
    return builder.in_order(ids[constant(1) : constant(limits.UNREAD_INSTRUCTIONS)])


unread_instructions = Source(_unread_instructions, ("unread_instruction_ids",))


def _records(_root: Any, record: FromClause, builder: Builder) -> Listing:
    arguments = builder.arguments
    where = unarchived(record, arguments)
    where += [record.c.type == constant(arguments["type"])] if arguments["type"] else []
    if arguments["piece"]:
        in_name = func.strpos(record.c.name_key, arguments["piece"].typed(Text())) > constant(0)
        where.append(or_(in_name, record.c.id == arguments["id"].typed()) if arguments["id"] else in_name)
    return Listing(where, record.c.id, [Band(None, record.c.name_key, "records_by_name")])


records = pages_of(RECORD, _records, Order("records", validation.storable))


def _agents(_workspace: Any, agent: FromClause, builder: Builder) -> Listing:
    return Listing([] if builder.arguments["include_revoked"] else [agent.c.revoked_at.is_(None)], agent.c.id)


def _memberships(near: str, far: str) -> Lister:
    def listing(parent: FromClause, row: FromClause, _builder: Builder) -> Listing:
        member = tables.team_members.alias()
        ids = array_of(query(member, member.c[far]).where(member.c[near] == parent.c.id))
        return Listing([is_any(row.c.id, ids), *([row.c.revoked_at.is_(None)] if far == "agent_id" else [])], row.c.id)

    return listing


def _all_by_id(_workspace: Any, row: FromClause, _builder: Builder) -> Listing:
    return Listing([], row.c.id)


agents = pages_of(AGENT, _agents, Order("agents"))
members = pages_of(AGENT, _memberships("team_id", "agent_id"), agents.order)
teams = pages_of(TEAM, _all_by_id, Order("teams"))
teams_of_agent = pages_of(TEAM, _memberships("agent_id", "team_id"), teams.order)


@Source
def custom_fields(_workspace: Any, builder: Builder) -> Sql:
    field = builder.row()
    return records_of(builder.rows(field).order_by(field.c.key))


def _deliveries(webhook: FromClause, delivery: FromClause, builder: Builder) -> Listing:
    where = [delivery.c.webhook_id == webhook.c.id]
    if state := builder.arguments["state"]:
        where.append(delivery.c.state == constant(state))
    return Listing(where, delivery.c.id, ties_descending=True)


webhooks = pages_of(WEBHOOK, _all_by_id, Order("webhooks"))
deliveries = pages_of(DELIVERY, _deliveries, Order("deliveries"))


def _wanted_events(event: FromClause, builder: Builder) -> list[Sql]:
    arguments = builder.arguments
    where = [] if arguments["types"] is None else [among(event.c.type, arguments["types"])]
    if ref := arguments["task_id"]:
        # By its id, a task's events are found even once it is deleted.
        where.append(event.c.task_id == (ref.typed() if ref.kind is str else task_lists.id_of(ref, builder)))
    return where


def _events(_root: Any, event: FromClause, builder: Builder) -> Listing:
    where = _wanted_events(event, builder)
    if through := builder.arguments.get("through"):
        where.append(event.c.position <= through.like(event.c.position))
    return Listing(where, event.c.position, ties_descending=builder.arguments.get("newest_first", False))


events = pages_of(EVENT, _events, cursors.EVENTS, limits.LONG_PAGE)


@Source
def report_events(_root: Any, builder: Builder) -> Sql:
    """The latest reports of the attempts in `attempt_ids`, as events that all have the cursor of `position`."""
    named = is_any(tables.reports.c.attempt_id, builder.arguments["attempt_ids"].typed(Ids))
    event = reports.as_events(named, builder.arguments["position"].like(tables.events.c.position))
    return records_of(builder.rows(event, and_(true(), *_wanted_events(event, builder)).is_(True)))
