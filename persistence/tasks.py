"""Statements that writes to tasks need."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache

from sqlalchemy import FromClause, Integer, delete, func, null, or_, update
from sqlalchemy.dialects.postgresql import ARRAY

from ..domain.rows import LinkRow, TaskRow
from ..domain.search import fold
from ..domain.vocabulary import (
    OUTSTANDING,
    URGENCY,
    ApprovalKind,
    Priority,
    TaskRef,
    TaskStatus,
    UnclaimableReason,
)
from . import readiness, requesters
from .engine import group_read
from .engine.database import Session
from .engine.statements import (
    Ids,
    Sql,
    Statement,
    array_of,
    constant,
    for_each,
    in_workspace,
    is_any,
    json_row,
    json_rows,
    param,
    query,
    whole,
)
from .tables import activities, activity_tasks, task_versions, tasks, usage_entries

# The queue that is open to every agent.
COMMON_LANE = "00000000-0000-0000-0000-000000000000"
REVIEW_LANE = "00000000-0000-0000-0000-000000000001"
# The `parked_until` and `parked_on` of a task that is not parked. Unlike null, they sort first and compare.
NO_TIME, NO_RESOURCE = "-infinity", ""

_YEAR_ONE = datetime.min.replace(tzinfo=UTC)
# More microseconds than there are until the year 10000.
_NEVER = 2**59 - 1

_VISIBLE = requesters.may_see(tasks)
_BRIEFLY = (
    *("id", "number", "requester_id", "status", "revision", "review", "awaiting", "archived_at", "ancestor_ids"),
    *("claim_id", "claim_owner_id", "claim_expires_at", "unread_instruction_ids", "author_ids"),
)


class FoundTask(TaskRow, total=False):
    """A task as a write reads it."""

    _unclaimable_reasons: list[UnclaimableReason]


def restated(task: TaskRow) -> TaskRow:
    """The columns that exist for indexes."""
    assignee = task["assigned_agent_id"] if task["status"] == TaskStatus.OPEN else None
    lane = REVIEW_LANE if task["awaiting"] == ApprovalKind.REVIEW else assignee or task["team_id"] or COMMON_LANE
    return {"urgency": URGENCY[task["priority"]], "lane": lane, "title_key": fold(task["title"])}


def brief_rank(task: TaskRow) -> int | None:
    """One number for a brief's order: most urgent first, then by due time with undated tasks last."""
    if task["archived_at"] or task["status"] not in OUTSTANDING:
        return None
    due = (datetime.fromisoformat(task["due_at"]) - _YEAR_ONE) // datetime.resolution if task["due_at"] else _NEVER
    return (URGENCY[Priority.EMERGENCY] - URGENCY[task["priority"]]) * (_NEVER + 1) + due


def link(task: TaskRow, record_id: str) -> LinkRow:
    return {"task_id": task["id"], "record_id": record_id, "brief_rank": brief_rank(task)}


def for_deciding(task: FromClause) -> list[Sql]:
    """Resources are left to resolvers/tasks/resources.py, so that other writes do not pay for them."""
    return [*whole(task), readiness.unclaimable_reasons(task, taken=readiness.never).label("_unclaimable_reasons")]


@cache
def _find(column: str) -> Statement:
    named = tasks.c[column] == param("ref", tasks.c[column].type)
    return Statement(json_row(query(tasks, *for_deciding(tasks)).where(named, _VISIBLE)))


def _erase_history() -> Statement:
    """What no foreign key removes: earlier versions, activities that are about nothing else, and ties to usage."""
    task_id, entry, other = param("id"), activity_tasks.alias(), tasks.alias()
    about_it = array_of(query(entry, entry.c.activity_id).where(entry.c.subject_id == task_id))
    about_another = query(other, other.c.id).where(is_any(other.c.id, activities.c.task_ids), other.c.id != task_id)
    orphans = delete(activities).where(
        in_workspace(activities),
        is_any(activities.c.id, about_it),
        func.cardinality(activities.c.record_ids) == constant(0),
        ~about_another.exists(),
    )
    versions = delete(task_versions).where(in_workspace(task_versions), task_versions.c.task_id == task_id)
    counted_here = or_(usage_entries.c.task_id == task_id, usage_entries.c.plan_id == task_id)
    untied = dict.fromkeys(("task_id", "attempt_id", "workflow_run_id", "session_id"), null())
    usage = update(usage_entries).where(in_workspace(usage_entries), counted_here)
    return Statement(constant(0), orphans.cte(), versions.cte(), usage.values(plan_id=param("plan"), **untied).cte())


def ids_of_numbers(numbers: Sql) -> Sql:
    task = tasks.alias()
    return for_each(numbers, lambda number: query(task, task.c.id).where(task.c.number == number))


_NAMED = is_any(tasks.c.id, param("ids", Ids) + ids_of_numbers(param("numbers", ARRAY(Integer))))
_FIND_MANY = Statement(json_rows(query(tasks, *(tasks.c[name] for name in _BRIEFLY)).where(_NAMED, _VISIBLE)))
_LOCKED_REVISION = query(tasks, tasks.c.revision).where(tasks.c.id == param("id")).with_for_update().scalar_subquery()
_LOCK_FOR_DELETION = Statement(func.require_current(param("revision", Integer()) == _LOCKED_REVISION))
_ERASE_HISTORY = _erase_history()


async def find(session: Session, ref: TaskRef) -> FoundTask | None:
    statement = _find("number" if isinstance(ref, int) else "id")
    return await group_read.run(session, statement, ref=ref, for_requester=session.caller.sees_only_own_tasks)


def split_refs(refs: Iterable[TaskRef]) -> dict[str, list[TaskRef]]:
    refs = set(refs)
    return {"ids": [r for r in refs if isinstance(r, str)], "numbers": [r for r in refs if isinstance(r, int)]}


async def find_many(session: Session, refs: Collection[TaskRef]) -> dict[TaskRef, TaskRow]:
    """What a reference to each task needs to know, under both its id and its number."""
    params = {"for_requester": session.caller.sees_only_own_tasks, **split_refs(refs)}
    rows: list[TaskRow] = await group_read.run(session, _FIND_MANY, **params) if refs else []
    return {ref: task for task in rows for ref in (task["id"], task["number"])}


async def lock_for_deletion(session: Session, task_id: str, revision: int) -> None:
    await session.run(_LOCK_FOR_DELETION, id=task_id, revision=revision)


async def erase_history(session: Session, task: TaskRow) -> None:
    await session.run(_ERASE_HISTORY, id=task["id"], plan=task["parent_id"])
