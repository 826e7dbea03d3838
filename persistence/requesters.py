"""What a requester sees: their own tasks, as they would be if no one else's existed."""

from functools import partial

from sqlalchemy import Boolean, FromClause, Text, and_, func, not_, or_
from sqlalchemy.dialects.postgresql import ARRAY

from ..domain.vocabulary import EventType, TaskStatus, UnclaimableReason
from . import readiness
from .engine.statements import CALLER, NOW, Sql, among, array_of, constant, exists, is_any, param, query
from .readiness import Condition
from .tables import tasks, team_members

_BUDGET_ALERTS = (EventType.BUDGET_UNPRICED, EventType.BUDGET_WARNING, EventType.BUDGET_EXHAUSTED)
# The fields of a task that name other tasks or records, as events spell them.
_RELATIONS = ("parentId", "blockedByIds", "links")


def is_own(row: FromClause) -> Sql:
    return row.c.requester_id == CALLER


def may_see(task: FromClause) -> Sql:
    """For a statement that serves every role, and is told whether it runs `for_requester`."""
    return or_(not_(param("for_requester", Boolean())), is_own(task))


def of_own_task(row: FromClause) -> Sql:
    task = tasks.alias()
    return exists(task, task.c.id == row.c.task_id, is_own(task))


def about_own_task(activity: FromClause) -> Sql:
    task = tasks.alias()
    return exists(task, is_any(task.c.id, activity.c.task_ids), is_own(task))


def knows_team(team: FromClause) -> Sql:
    """They are in it, or a task of theirs is routed to it."""
    member, task = team_members.alias(), tasks.alias()
    is_member = exists(member, member.c.team_id == team.c.id, member.c.agent_id == CALLER)
    return or_(is_member, exists(task, is_own(task), task.c.team_id == team.c.id))


def sees_event(event: FromClause) -> Sql:
    """Those of their own tasks, except the ones that another task may have caused."""
    kind = event.c.type
    # An update that makes no revision tells of a neighbour's deletion.
    detached = and_(kind == constant(EventType.TASK_UPDATED), event.c.revision.is_(None))
    shared_budget = and_(among(kind, _BUDGET_ALERTS), _has_any_subtask(event.c.task_id))
    return and_(is_own(event), not_(or_(kind == constant(EventType.DEPENDENCY_FAILED), detached, shared_budget)))


def changed_fields(event: FromClause) -> Sql:
    names: Sql = event.c.changed_fields
    for name in _RELATIONS:
        names = func.array_remove(names, constant(name), type_=ARRAY(Text))
    return names


def own_line(task: FromClause) -> Sql:
    """The ids of the task and of those of its ancestors that are the requester's too."""
    ancestor = tasks.alias()
    own = query(ancestor, ancestor.c.id).where(is_any(ancestor.c.id, task.c.ancestor_ids), is_own(ancestor))
    return func.array_append(array_of(own), task.c.id)


def holding_back(task: FromClause) -> Sql:
    """Of `readiness.holding_back`, what the requester's own tasks account for."""
    other = tasks.alias()

    def waits_for(condition: Condition) -> Sql:
        return readiness.has_blocker(lambda edge: is_any(edge.c.task_id, own_line(task)), _own_and(condition))

    def in_line(*conditions: Sql) -> Sql:
        return exists(other, is_any(other.c.id, own_line(task)), *conditions)

    is_ancestor = other.c.id != task.c.id
    return readiness.reasons_where(
        {
            UnclaimableReason.DEPENDENCIES: waits_for(readiness.outstanding),
            UnclaimableReason.DEPENDENCY_FAILED: waits_for(
                partial(readiness.will_not_finish, in_stopped_plan=_in_stopped_plan)
            ),
            UnclaimableReason.ANCESTOR: _in_stopped_plan(task),
            UnclaimableReason.ANCESTOR_AWAITING_APPROVAL: in_line(
                is_ancestor, readiness.has_status(other, TaskStatus.AWAITING_APPROVAL)
            ),
            UnclaimableReason.SUBTASKS: readiness.has_subtask(task, is_own),
            UnclaimableReason.NOT_BEFORE: in_line(other.c.not_before > NOW),
            UnclaimableReason.BUDGET: and_(readiness.over_budget(task), ~_has_any_subtask(task.c.id)),
        }
    )


def unclaimable_reasons(task: FromClause) -> Sql:
    """A resource is left out, since it is mostly other people's tasks that take one."""
    return readiness.unclaimable_reasons(task, holding_back, readiness.never)


def unoffered_reasons(task: FromClause) -> Sql:
    return readiness.unoffered_reasons(task, holding_back, readiness.never)


def claimable(task: FromClause) -> Sql:
    return unclaimable_reasons(task) == readiness.NO_REASONS


def _in_stopped_plan(task: FromClause) -> Sql:
    above = tasks.alias()
    return exists(above, is_any(above.c.id, task.c.ancestor_ids), is_own(above), readiness.stopped(above))


def _own_and(condition: Condition) -> Condition:
    return lambda task: and_(is_own(task), condition(task))


def _has_any_subtask(task_id: Sql) -> Sql:
    """If so, what was spent on the task may have been spent on someone else's."""
    subtask = tasks.alias()
    return exists(subtask, subtask.c.parent_id == task_id)
