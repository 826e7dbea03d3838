"""Exclusive assignment. Without that setting, an assignment is only advice."""

from ...domain.rows import TaskRow
from ...persistence import tables
from ...persistence.engine import lookups
from ..core.writes import Write


async def is_kept_from_caller(write: Write, task: TaskRow) -> bool:
    """Not if its assignee can no longer work, or the task would be stuck."""
    assignee_id = task["assigned_agent_id"]
    if assignee_id is None or assignee_id == write.caller.id:
        return False
    (workspace,) = await lookups.rows(write.session, tables.workspaces)
    if not workspace["exclusive_assignment"]:
        return False
    return not (await write.existing(tables.agents, {"id": assignee_id}, "agent"))["retired"]
