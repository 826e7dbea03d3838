"""How many tasks have each status, read from `task_counts` so that the cost does not grow with the tasks."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import func, not_

from ..domain.vocabulary import TaskStatus
from .engine.statements import Rows, Sql, among, constant, query
from .tables import task_counts


def total(statuses: Iterable[TaskStatus], *, archived_too: bool) -> Sql:
    summed = func.coalesce(func.sum(task_counts.c.tasks), constant(0))
    return _rows(statuses, archived_too, summed).scalar_subquery()


def by_status(statuses: Iterable[TaskStatus], *, archived_too: bool) -> Rows:
    """`status` and `count`. A status that no task has may be left out."""
    status, summed = task_counts.c.status, func.sum(task_counts.c.tasks)
    return _rows(statuses, archived_too, status, summed.label("count")).group_by(status)


def _rows(statuses: Iterable[TaskStatus], archived_too: bool, *columns: Any) -> Rows:
    rows = query(task_counts, *columns).where(among(task_counts.c.status, statuses))
    return rows if archived_too else rows.where(not_(task_counts.c.archived))
