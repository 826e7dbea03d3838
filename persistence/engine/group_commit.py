"""Writes that are ready at the same moment share a statement, and its commit.

Most of a small write's cost is in starting the statement and in committing. No write is delayed to fill a group, which
is whatever became ready while the last one was running. If a group fails for any reason, nothing of it is kept and each
write is tried again by itself, so each gets the answer that it would have got alone.
"""

import asyncio
from contextvars import Context
from typing import NamedTuple

from ...domain.callers import Caller
from .changes import Changes, Shape
from .database import Contention, Database, Session

_LARGEST_GROUP = 64
# A row that is locked for longer holds up only the write that wants it.
_LOCK_TIMEOUT = "20ms"
# Each shape of group is another statement to compile and prepare. Past this many, groups of new shapes are split up.
_MOST_SHAPES = 128
_shapes: set[Shape] = set()


class _Member(NamedTuple):
    changes: Changes
    committed: asyncio.Future[bool]


async def commit(session: Session, changes: Changes) -> bool:
    """On False the caller applies the changes itself. If they did commit, their idempotency key stops a repeat."""
    if not session.credential_confirmed:
        return False
    queues, workspace_id = session.database.commit_queues, session.caller.workspace_id
    if workspace_id not in queues:
        queues[workspace_id] = CommitQueue(session.database, workspace_id)
    member = _Member(changes, asyncio.get_running_loop().create_future())
    queues[workspace_id].members.append(member)
    return await member.committed


class CommitQueue:
    """One workspace's waiting writes. It lasts until it is empty."""

    def __init__(self, database: Database, workspace_id: str) -> None:
        self.members: list[_Member] = []
        # The server's own session, so that an agent who has used up its connections holds up no one else.
        self._task = asyncio.create_task(self._drain(Session(database, Caller(workspace_id))), context=Context())

    async def _drain(self, session: Session) -> None:
        try:
            while self.members:
                group = [member for member in self.members[:_LARGEST_GROUP] if not member.committed.cancelled()]
                del self.members[:_LARGEST_GROUP]
                outcome = await _commit_together(session, group) if group else False
                for member in (member for member in group if not member.committed.cancelled()):
                    if isinstance(outcome, Contention):
                        member.committed.set_exception(outcome)
                    else:
                        member.committed.set_result(outcome)
        finally:
            del session.database.commit_queues[session.caller.workspace_id]


async def _commit_together(session: Session, group: list[_Member]) -> bool | Contention:
    alone = len(group) == 1
    changes = group[0].changes if alone else Changes.of_all(member.changes for member in group)
    if not alone and (shape := changes.shape) not in _shapes:
        if len(_shapes) >= _MOST_SHAPES:
            return False
        _shapes.add(shape)
    try:
        await changes.apply(session, _LOCK_TIMEOUT)
    except Contention as lost:
        return lost if alone else False
    except Exception:
        return False
    return True
