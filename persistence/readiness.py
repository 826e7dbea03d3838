"""Whether a task can be claimed: the one rule behind the fields, the filters and both ways of claiming."""

from sqlalchemy import FromClause, Text, and_, case, cast, func, not_, null, or_
from sqlalchemy.dialects.postgresql import ARRAY, array

from ..domain.vocabulary import OUTSTANDING, TaskStatus, UnclaimableReason
from .statements import NOW, Sql, among, constant, query
from .tables import workspaces

NO_REASONS = constant("{}")


def has_status(task: FromClause, status: TaskStatus) -> Sql:
    return task.c.status == constant(status)


def outstanding(task: FromClause) -> Sql:
    return among(task.c.status, OUTSTANDING)


def overdue(task: FromClause) -> Sql:
    return and_(outstanding(task), task.c.due_at.is_not(None), task.c.due_at < NOW)


def attempted(task: FromClause) -> Sql:
    """The rows of the `tasks_attempted` index."""
    return and_(outstanding(task), task.c.attempt_count > constant(0))


def queued(task: FromClause) -> Sql:
    """The rows of the `tasks_queue` index: all that are claimable, and some that only time will make so."""
    free = and_(has_status(task, TaskStatus.OPEN), task.c.holds == NO_REASONS)
    return and_(task.c.archived_at.is_(None), or_(free, has_status(task, TaskStatus.IN_PROGRESS)))


def claim_expired(task: FromClause) -> Sql:
    return and_(task.c.claim_expires_at.is_not(None), task.c.claim_expires_at <= NOW)


def reasons_where(conditions: dict[UnclaimableReason, Sql]) -> Sql:
    found = array([case((condition, constant(reason))) for reason, condition in conditions.items()])
    return func.array_remove(cast(found, ARRAY(Text)), null(), type_=ARRAY(Text))


def holding_back(task: FromClause) -> Sql:
    """What would hold the task back if it were open."""
    return task.c.holds + reasons_where({UnclaimableReason.NOT_BEFORE: task.c.not_before > NOW})


def unclaimable_reasons(task: FromClause) -> Sql:
    own = reasons_where(
        {
            UnclaimableReason.ARCHIVED: task.c.archived_at.is_not(None),
            UnclaimableReason.STATUS: not_(among(task.c.status, [TaskStatus.OPEN, TaskStatus.IN_PROGRESS])),
            UnclaimableReason.CLAIMED: task.c.claim_expires_at > NOW,
        }
    )
    # An expired claim can always be reclaimed, or it could never be released.
    return case((has_status(task, TaskStatus.OPEN), own + holding_back(task)), else_=own)


def claimable(task: FromClause) -> Sql:
    return and_(queued(task), unclaimable_reasons(task) == NO_REASONS)


def attempts_exhausted(task: FromClause) -> Sql:
    workspace = workspaces.alias()
    allowed = func.coalesce(task.c.max_attempts, query(workspace, workspace.c.default_max_attempts).scalar_subquery())
    used = task.c.counted_attempts + case((claim_expired(task), constant(1)), else_=constant(0))
    return and_(attempted(task), used >= allowed)
