"""Whether a task can be claimed: the one rule behind the fields, the filters and both ways of claiming."""

from collections.abc import Callable, Mapping

from sqlalchemy import FromClause, Text, and_, case, cast, false, func, literal_column, not_, null, or_, true, tuple_
from sqlalchemy.dialects.postgresql import ARRAY, array

from ..domain.rules import budgets_reached, has_lapsed
from ..domain.vocabulary import (
    OUTSTANDING,
    STOPPED,
    UNSUCCESSFUL,
    WORKING_ROLES,
    ApprovalKind,
    Review,
    TaskStatus,
    UnclaimableReason,
    UnofferedReason,
)
from .engine.statements import NOW, Rows, Sql, among, array_of, constant, exists, is_any, query, using
from .tables import agents, attempts, dependencies, resources, tasks, team_members, workspaces

Condition = Callable[[FromClause], Sql]

NO_REASONS = constant("{}")
# The holds that a task passes on to everything below it.
INHERITED = (
    UnclaimableReason.DEPENDENCIES,
    UnclaimableReason.DEPENDENCY_FAILED,
    UnclaimableReason.ANCESTOR,
    UnclaimableReason.ANCESTOR_AWAITING_APPROVAL,
    UnclaimableReason.BUDGET,
)
# Bounds the work of a claim. A task further back comes to reserve its resources as those ahead of it are taken.
_MOST_RESERVING = 32
_GRACE = literal_column("interval '10 seconds'")
_PLACES = {reason.value: place for place, reason in enumerate([*UnofferedReason, UnclaimableReason.ASSIGNED])}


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
    return and_(
        task.c.archived_at.is_(None), or_(free, has_status(task, TaskStatus.IN_PROGRESS), _for_any_reviewer(task))
    )


def awaits_review(task: FromClause) -> Sql:
    return task.c.awaiting == constant(ApprovalKind.REVIEW)


def _for_any_reviewer(task: FromClause) -> Sql:
    return and_(awaits_review(task), task.c.review == constant(Review.ANYONE))


def never(_row: FromClause) -> Sql:
    return false()


def resource_is_held(resource: FromClause) -> Sql:
    holder = tasks.alias()
    its_claim = holder.c.id == resource.c.task_id, holder.c.claim_id == resource.c.claim_id
    return query(holder, ~has_lapsed(holder.c.claim_expires_at, NOW)).where(*its_claim).scalar_subquery()


def _taken_resources(task: FromClause) -> Rows:
    resource = resources.alias()
    elsewhere = is_any(resource.c.name, task.c.resources), resource.c.task_id.is_distinct_from(task.c.id)
    return query(resource, resource.c.name).where(*elsewhere, resource_is_held(resource))


def resource_taken(task: FromClause) -> Sql:
    return and_(task.c.resources != constant("{}"), _taken_resources(task).exists())


def a_taken_resource(task: FromClause) -> Sql:
    """The name of one that another task holds, or null."""
    return _taken_resources(task).limit(constant(1)).scalar_subquery()


def claim_expired(task: FromClause) -> Sql:
    return and_(task.c.claim_expires_at.is_not(None), has_lapsed(task.c.claim_expires_at, NOW))


def stopped(task: FromClause) -> Sql:
    return or_(task.c.archived_at.is_not(None), among(task.c.status, STOPPED), task.c.deferred)


def _in_stopped_plan(task: FromClause) -> Sql:
    return is_held_for(task.c.holds, UnclaimableReason.ANCESTOR)


def will_not_finish(task: FromClause, in_stopped_plan: Condition = _in_stopped_plan) -> Sql:
    """Whether whatever waits for the task would wait for ever, unless someone steps in."""
    set_aside = or_(task.c.archived_at.is_not(None), in_stopped_plan(task))
    return or_(among(task.c.status, UNSUCCESSFUL), and_(outstanding(task), set_aside))


def over_budget(task: FromClause) -> Sql:
    return or_(*budgets_reached(task.c))


def has_blocker(of_edge: Condition, of_blocker: Condition) -> Sql:
    edge, blocker = dependencies.alias(), tasks.alias()
    fits = query(blocker, of_blocker(blocker)).where(blocker.c.id == edge.c.blocker_id).scalar_subquery()
    return exists(edge, of_edge(edge), fits)


def has_subtask(task: FromClause, condition: Condition = lambda _: true()) -> Sql:
    """Whether one is still to be done."""
    subtask = tasks.alias()
    to_do = outstanding(subtask), subtask.c.archived_at.is_(None)
    found = query(subtask, subtask.c.id).where(subtask.c.parent_id == task.c.id, *to_do, condition(subtask))
    # Not EXISTS, which would ignore the order that only the index by parent can give.
    return found.order_by(subtask.c.status).limit(constant(1)).scalar_subquery().is_not(None)


def is_held_for(holds: Sql, reason: UnclaimableReason) -> Sql:
    return constant(reason) == func.any(holds)


def reasons_where(conditions: Mapping[UnclaimableReason, Sql] | Mapping[UnofferedReason, Sql]) -> Sql:
    listed = sorted(conditions.items(), key=lambda entry: _PLACES[entry[0]])
    found = array([case((condition, constant(reason))) for reason, condition in listed])
    return func.array_remove(cast(found, ARRAY(Text)), null(), type_=ARRAY(Text))


def holding_back(task: FromClause) -> Sql:
    """What would hold the task back if it were open."""
    not_before = func.greatest(task.c.not_before, task.c.ancestors_not_before)
    return task.c.holds + reasons_where({UnclaimableReason.NOT_BEFORE: not_before > NOW})


def _own_reasons(task: FromClause) -> Sql:
    return reasons_where(
        {
            UnclaimableReason.ARCHIVED: task.c.archived_at.is_not(None),
            UnclaimableReason.STATUS: not_(among(task.c.status, [TaskStatus.OPEN, TaskStatus.IN_PROGRESS])),
            UnclaimableReason.CLAIMED: not_(has_lapsed(task.c.claim_expires_at, NOW)),
        }
    )


def _resource_reason(task: FromClause, taken: Condition) -> Sql:
    wanted = or_(among(task.c.status, [TaskStatus.OPEN, TaskStatus.IN_PROGRESS]), awaits_review(task))
    return reasons_where({UnclaimableReason.RESOURCE: and_(taken(task), wanted)})


def unclaimable_reasons(task: FromClause, held: Condition = holding_back, taken: Condition = resource_taken) -> Sql:
    # Only a resource holds back an expired claim, since it has to be reclaimed to be released.
    own = _own_reasons(task)
    return case((has_status(task, TaskStatus.OPEN), own + held(task)), else_=own) + _resource_reason(task, taken)


def claimable(task: FromClause, taken: Condition = resource_taken) -> Sql:
    return and_(queued(task), unclaimable_reasons(task, taken=taken) == NO_REASONS)


def attempts_exhausted(task: FromClause) -> Sql:
    workspace = workspaces.alias()
    allowed = func.coalesce(task.c.max_attempts, query(workspace, workspace.c.default_max_attempts).scalar_subquery())
    ended = case((awaits_review(task), task.c.counted_reviews), else_=task.c.counted_attempts)
    return and_(attempted(task), ended + case((claim_expired(task), constant(1)), else_=constant(0)) >= allowed)


def on_offer(task: FromClause, taken: Condition = resource_taken) -> Sql:
    """Whether `taskClaimNext` would give the task to an agent that it is meant for."""
    free = or_(has_status(task, TaskStatus.OPEN), holding_back(task) == NO_REASONS)
    return and_(claimable(task, taken), free, ~attempts_exhausted(task))


def review_on_offer(task: FromClause, taken: Condition = resource_taken) -> Sql:
    """Whether it would give the task to a reviewer."""
    free = or_(task.c.claim_id.is_(None), claim_expired(task)), holding_back(task) == NO_REASONS
    return and_(task.c.archived_at.is_(None), _for_any_reviewer(task), *free, ~attempts_exhausted(task), ~taken(task))


def earliest_offer(task: FromClause) -> Sql:
    """Unless it is changed, the task is not on offer before this time, for work or for review. It may be null."""
    return func.greatest(task.c.not_before, task.c.ancestors_not_before, task.c.claim_expires_at)


def best_first(task: FromClause) -> list[Sql]:
    return [task.c.urgency.desc(), task.c.due_at, task.c.created_at, task.c.id]


def _lately_taken(task: FromClause) -> Sql:
    """Whether one of its resources is taken, or was so lately that the agent it is meant for may not have asked yet."""
    resource, attempt = resources.alias(), attempts.alias()
    freed = query(attempt, func.least(attempt.c.ended_at, attempt.c.expires_at)).where(
        attempt.c.id == resource.c.claim_id
    )
    return exists(resource, is_any(resource.c.name, task.c.resources), freed.scalar_subquery() > NOW - _GRACE)


def reserved(task: FromClause, about_to_go: Condition = never) -> Sql:
    """Whether a task that is ahead in the queue, and needs several resources, is to have one of this one's first.

    That task reserves them while it waits for one, and while it is `about_to_go` to the agent that is asking.
    """
    several, ahead = tasks.alias(), tasks.alias()
    front = query(several, several.c.id).where(
        func.cardinality(several.c.resources) > constant(1),
        queued(several),
        using(several, "tasks_needing_several"),
        or_(on_offer(several, never), review_on_offer(several, never)).is_(True),
        or_(_lately_taken(several), about_to_go(several)).is_(True),
    )
    reserving = array_of(front.order_by(*best_first(several)).limit(constant(_MOST_RESERVING)))
    first = is_any(ahead.c.id, reserving), ahead.c.resources.overlap(task.c.resources), _place(ahead) < _place(task)
    return and_(task.c.resources != constant("{}"), exists(ahead, *first))


def _place(task: FromClause) -> Sql:
    return tuple_(-task.c.urgency, func.coalesce(task.c.due_at, constant("infinity")), task.c.created_at, task.c.id)


def resource_unavailable(task: FromClause) -> Sql:
    return or_(resource_taken(task), reserved(task))


def unoffered_reasons(task: FromClause, held: Condition = holding_back, taken: Condition = resource_unavailable) -> Sql:
    """Why `taskClaimNext` gives the task to no one to work on."""
    awaits_agent = or_(has_status(task, TaskStatus.OPEN), claim_expired(task))
    passed_over = {
        UnofferedReason.RESOURCE: taken(task),
        UnofferedReason.ATTEMPTS_EXHAUSTED: attempts_exhausted(task),
        UnofferedReason.EMPTY_TEAM: and_(task.c.team_id.is_not(None), ~_is_staffed(task)),
    }
    own = _own_reasons(task)
    return case((awaits_agent, own + held(task) + reasons_where(passed_over)), else_=own)


def assignment_is_exclusive() -> Sql:
    workspace = workspaces.alias()
    return query(workspace, workspace.c.exclusive_assignment).scalar_subquery()


def kept_for_assignee(task: FromClause) -> Sql:
    """Whether exclusive assignment keeps the task for its assignee, who can still work."""
    assignee, agent = task.c.assigned_agent_id, agents.alias()
    can_work = query(agent, ~agent.c.retired).where(agent.c.id == assignee).scalar_subquery()
    return and_(assignee.is_not(None), assignment_is_exclusive(), can_work)


def kept_from(task: FromClause, agent_id: Sql) -> Sql:
    for_work = among(task.c.status, [TaskStatus.OPEN, TaskStatus.IN_PROGRESS])
    return and_(for_work, kept_for_assignee(task), task.c.assigned_agent_id != agent_id)


def _is_staffed(task: FromClause) -> Sql:
    """Whether the assignee of a task that is routed to a team, or anyone in that team, can work."""
    agent, member = agents.alias(), team_members.alias()

    def can_work(agent_id: Sql) -> Sql:
        return exists(agent, agent.c.id == agent_id, among(agent.c.role, WORKING_ROLES), agent.c.revoked_at.is_(None))

    # A task whose claim has lapsed is still its assignee's only if assignment is exclusive.
    is_kept = and_(has_status(task, TaskStatus.IN_PROGRESS), assignment_is_exclusive())
    assignee = case((is_kept, task.c.assigned_agent_id), else_=task.c.lane)
    return or_(can_work(assignee), exists(member, member.c.team_id == task.c.team_id, can_work(member.c.agent_id)))
