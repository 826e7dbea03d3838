"""Callers of `taskClaimNext` that are ready at the same moment share one statement, and hold no transaction.

Each is given a different task, which it claims as `taskClaim` would: under a guard, in a group commit. Only this
process's memory keeps that task for it. So once one fails to commit, as when another server got there first, the
workspace's callers go back to locking their tasks for a while. So does any caller that a group has nothing for.
"""

import asyncio
from collections.abc import Generator
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import dataclass, field, replace

from . import queue
from .engine.database import Contention, Database, Session
from .selection.builder import Arguments
from .tasks import FoundTask

_PAUSE_SECONDS = 1


@dataclass(eq=False)
class _Member:
    session: Session
    served: asyncio.Future[None] = field(default_factory=asyncio.Future)
    task: FoundTask | None = None


class _Workspace:
    """It lasts for as long as it has members or is paused."""

    def __init__(self, key: tuple[Database, str]) -> None:
        self._key = key
        self.paused = False
        self._members: set[_Member] = set()
        # By filter: those that wait for its next statement, and what runs those.
        self._waiting: dict[str, tuple[list[_Member], asyncio.Task[None]]] = {}

    @contextmanager
    def joined_by(self, member: _Member, given: Arguments) -> Generator[None]:
        name = repr(given)
        if name not in self._waiting:
            self._waiting[name] = [], asyncio.create_task(self._drain(name, given), context=Context())
        self._waiting[name][0].append(member)
        self._members.add(member)
        try:
            yield
        except Contention:
            self._pause()
            raise
        finally:
            self._members.remove(member)
            self._forget_if_idle()

    async def _drain(self, name: str, given: Arguments) -> None:
        waiting, _ = self._waiting[name]
        while waiting:
            group, waiting[:] = waiting[: queue.CANDIDATES], waiting[queue.CANDIDATES :]
            # Whatever went wrong, each member meets it again by itself.
            with suppress(Exception):
                await self._serve(group, given)
            for member in (member for member in group if not member.served.done()):
                member.served.set_result(None)
        del self._waiting[name]

    async def _serve(self, group: list[_Member], given: Arguments) -> None:
        callers = [member.session.caller for member in group]
        # In a member's turn for a connection, so that a flood of filters delays only its sender.
        session = Session(self._key[0], replace(callers[0], revision=None))
        found = await queue.pick_for_all(session, given, [str(caller.id) for caller in callers], self._picked())
        if found is None:
            return self._pause()
        picked = self._picked()
        for place, task in found.tasks.items():
            member, caller = group[place], callers[place]
            if task["id"] not in picked and found.revisions.get(str(caller.id)) == caller.revision:
                member.task = task
                member.session.adopt_read_of(session)
        return None

    def _picked(self) -> list[str]:
        return [member.task["id"] for member in self._members if member.task]

    def _pause(self) -> None:
        if not self.paused:
            self.paused = True
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._resume)

    def _resume(self) -> None:
        self.paused = False
        self._forget_if_idle()

    def _forget_if_idle(self) -> None:
        if not (self._members or self.paused) and _workspaces.get(self._key) is self:
            del _workspaces[self._key]


_workspaces: dict[tuple[Database, str], _Workspace] = {}


async def next_task(session: Session, given: Arguments) -> FoundTask | None:
    """The best task on offer. It is kept for the caller until the session's `atomic` block ends."""
    key, member = (session.database, session.caller.workspace_id), _Member(session)
    workspace = _workspaces[key] = _workspaces.get(key) or _Workspace(key)
    if not workspace.paused:
        session.until_block_ends(workspace.joined_by(member, given))
        await member.served
    return member.task or await queue.lock_next(session, given)
