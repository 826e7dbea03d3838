"""The sources of fields whose values are worked out in SQL, or depend on who is asking."""

from types import SimpleNamespace
from typing import Any

from sqlalchemy import FromClause, case, func, null

from ..domain.cursors import event_cursor
from ..domain.rules import claim_of, has_lapsed
from ..domain.vocabulary import AttemptState, UnclaimableReason
from . import readiness, requesters, tables, task_lists
from .engine.statements import CALLER, NOW, Sql, constant, exists, query
from .selection.builder import Builder, Source, metered


def hidden_from_requesters(column: str) -> Source:
    """For what agents leave for each other, which may quote a command's errors or anything else that they saw."""
    return Source(lambda row, builder: null() if builder.for_requester else metered(row.c[column]))


def _by_role(for_members: readiness.Condition, for_requesters: readiness.Condition) -> Source:
    return Source(lambda row, builder: (for_requesters if builder.for_requester else for_members)(row))


def _reported(column: str, *, to_requesters: bool = True) -> Source:
    """Of an attempt or its claim, which have the same id."""

    def sql(attempt: FromClause, builder: Builder) -> Sql:
        report = tables.reports.alias()
        latest = query(report, metered(report.c[column])).where(report.c.attempt_id == attempt.c["id"])
        return latest.scalar_subquery() if to_requesters or not builder.for_requester else null()

    return Source(sql, ("id",))


overdue = Source(lambda task, _: readiness.overdue(task))
claimable = Source(task_lists.claimable)
unoffered_reasons = _by_role(readiness.unoffered_reasons, requesters.unoffered_reasons)
attempts_exhausted = Source(lambda task, _: readiness.attempts_exhausted(task))
attempt_reason, attempt_checkpoint = hidden_from_requesters("reason"), hidden_from_requesters("checkpoint")
progress, output, reported_at = (
    _reported("progress"),
    _reported("output", to_requesters=False),
    _reported("reported_at"),
)
now = Source(lambda _, __: NOW)
cursor_of_event = Source(lambda event, _: event.c.position, finish=lambda position, _: event_cursor(position))


@Source
def unclaimable_reasons(task: FromClause, builder: Builder) -> Sql:
    """For the argument `claimant`."""
    if builder.for_requester:
        return requesters.unclaimable_reasons(task)
    kept = readiness.kept_from(task, builder.arguments["claimant"].typed())
    return readiness.unclaimable_reasons(task) + readiness.reasons_where({UnclaimableReason.ASSIGNED: kept})


@Source
def claim(task: FromClause, builder: Builder) -> Sql:
    return case((task.c.claim_id.is_not(None), builder.view(SimpleNamespace(c=claim_of(task.c, NOW)))))


@Source
def latest_checkpoint(task: FromClause, builder: Builder) -> Sql:
    attempt = tables.attempts.alias()
    left = query(attempt, attempt_checkpoint.sql(attempt, builder))
    left = left.where(attempt.c.task_id == task.c.id, attempt.c.checkpoint.is_not(None))
    # A reviewer's is only for the next reviewer.
    left = left.where(~attempt.c.is_review | readiness.awaits_review(task))
    return left.order_by(attempt.c.number.desc()).limit(constant(1)).scalar_subquery()


@Source
def attempt_state(attempt: FromClause, _builder: Builder) -> Sql:
    lapsed = has_lapsed(attempt.c.expires_at, NOW)
    open_as = case((lapsed, constant(AttemptState.EXPIRED)), else_=constant(AttemptState.ACTIVE))
    return func.coalesce(attempt.c.ended_as, open_as)


@Source
def superseded(approval: FromClause, _builder: Builder) -> Sql:
    task = tables.tasks.alias()
    return exists(task, task.c.id == approval.c.task_id, task.c.content_revision > approval.c.task_revision)


@Source
def subject(agent: FromClause, builder: Builder) -> Sql:
    """Often an email address, which is not for requesters to learn."""
    subject = metered(agent.c.subject)
    return case((agent.c.id == CALLER, subject)) if builder.for_requester else subject


@Source
def changed_fields(event: FromClause, builder: Builder) -> Sql:
    return requesters.changed_fields(event) if builder.for_requester else event.c.changed_fields


def _feed_head(_workspace: Any, _builder: Builder) -> Sql:
    feed = tables.feeds.alias()
    return query(feed, feed.c.head).scalar_subquery()


cursor_of_feed = Source(_feed_head, finish=cursor_of_event.finish)
