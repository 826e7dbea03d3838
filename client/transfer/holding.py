"""Blocks imported tasks that their tracker would not hand out, but that Claimboard otherwise would."""

from ...domain.vocabulary import TaskStatus
from .backlog import Backlog, TaskEntry


def hold(backlog: Backlog, task: TaskEntry, why: str) -> None:
    if task.fields.get("status", TaskStatus.OPEN) in (TaskStatus.OPEN, TaskStatus.IN_PROGRESS):
        task.fields["status"] = TaskStatus.BLOCKED
        backlog.remarks.add(task.where, f"arrives as BLOCKED, since {why}")


def hold_subtasks(backlog: Backlog) -> None:
    """In Claimboard, a completed or blocked parent leaves its subtasks claimable. Parents must be listed first."""
    by_id = {task["externalId"]: task for _, task in backlog.tasks}
    for entry in backlog.tasks:
        parent = by_id.get(entry.fields.get("parentRef") or "")
        if parent and parent.get("status") == TaskStatus.COMPLETED:
            hold(backlog, entry, "its parent is finished")
        elif parent and parent.get("status") == TaskStatus.BLOCKED:
            parent["deferred"] = True
