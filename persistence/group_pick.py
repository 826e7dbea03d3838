"""Callers of `taskClaimNext` that are ready at the same moment share one statement, and hold no transaction.

Each is given a different task, which it claims as `taskClaim` would: under a guard, in a group commit. Only this
process's memory keeps that task for it. So once one fails to commit, as when another server got there first, the
workspace's callers go back to locking their tasks for a while. So does any caller that a group has nothing for.
"""

import asyncio
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

from . import queue
from .engine.database import Contention, Database, Session
from .engine.groups import Groups
from .selection.builder import Arguments
from .tasks import FoundTask

_PAUSE_SECONDS = 1
_PATIENCE_SECONDS = 0.5


@dataclass(eq=False)
class _Member:
    session: Session
    filter: Arguments
    task: FoundTask | None = None
    # Set once a group has given it a task, and done when it has claimed that or failed to.
    claiming: asyncio.Future[None] | None = None


class _Workspace:
    """It lasts for as long as it has members or is paused."""

    def __init__(self, key: tuple[Database, str]) -> None:
        self._key = key
        self.paused = False
        self._members: set[_Member] = set()

    @contextmanager
    def joined_by(self, member: _Member) -> Generator[None]:
        self._members.add(member)
        try:
            yield
        except Contention:
            if member.claiming:
                self.pause()
            raise
        finally:
            if member.claiming:
                member.claiming.set_result(None)
            self._members.remove(member)
            self._forget_if_idle()

    def picked(self) -> list[str]:
        return [member.task["id"] for member in self._members if member.task]

    async def until_claimed(self) -> None:
        """Gives those who have tasks from a group a moment to claim them."""
        if claiming := [member.claiming for member in self._members if member.claiming]:
            await asyncio.wait(claiming, timeout=_PATIENCE_SECONDS)

    def pause(self) -> None:
        if not self.paused:
            self.paused = True
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._resume)

    def _resume(self) -> None:
        self.paused = False
        self._forget_if_idle()

    def _forget_if_idle(self) -> None:
        if not (self._members or self.paused) and _workspaces.get(self._key) is self:
            del _workspaces[self._key]


async def next_task(session: Session, given: Arguments) -> FoundTask | None:
    """The best task on offer. It is kept for the caller until the session's `atomic` block ends."""
    key, member = (session.database, session.caller.workspace_id), _Member(session, given)
    workspace = _workspaces[key] = _workspaces.get(key) or _Workspace(key)
    session.until_block_ends(workspace.joined_by(member))
    if not workspace.paused:
        await _groups.join((workspace, repr(given)), member)
    if member.task is None:
        await workspace.until_claimed()
        task = await queue.lock_next(session, given)
        # Taking a task that a group has just given out would fail that group's commit, and so start a pause.
        if task and task["id"] in workspace.picked():
            raise Contention
        member.task = task
    return member.task


async def _pick_together(key: tuple[_Workspace, str], group: list[_Member]) -> None:
    workspace, agent_ids = key[0], [str(member.session.caller.id) for member in group]
    if (shared := group[0].session.for_a_group()) is None:
        return None
    found = await queue.pick_for_all(shared, group[0].filter, agent_ids, workspace.picked())
    if found is None:
        return workspace.pause()
    picked = workspace.picked()
    for place, task in found.tasks.items():
        if task["id"] not in picked and group[place].session.adopt_if_unchanged(shared, found.revisions):
            group[place].task, group[place].claiming = task, asyncio.Future()
    return None


_workspaces: dict[tuple[Database, str], _Workspace] = {}
_groups = Groups[tuple[_Workspace, str], _Member, None](_pick_together, largest=queue.CANDIDATES)
