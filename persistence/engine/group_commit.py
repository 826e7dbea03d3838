"""Writes that are ready at the same moment share a statement, and its commit.

Most of a small write's cost is in starting the statement and in committing. No write waits for company: a group is
whatever became ready while the last one was running. If a group fails for any reason, nothing of it is kept and each
write goes again by itself, so each gets the answer that it would have got alone.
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
# Each mix of kinds of write is a statement to compile and prepare. Mixes beyond these go singly.
_MOST_MIXES = 128


class _Member(NamedTuple):
    changes: Changes
    committed: asyncio.Future[bool]


_queues: dict[tuple[Database, str], list[_Member]] = {}
_mixes: set[Shape] = set()
_running: set[asyncio.Task[None]] = set()


async def commit(session: Session, changes: Changes) -> bool:
    """False means that the changes are still to be applied. Their key makes that safe even if the outcome was lost."""
    if not session.credential_confirmed:
        return False
    key = session.database, session.caller.workspace_id
    if key not in _queues:
        _queues[key] = []
        task = asyncio.create_task(_drain(key), context=Context())
        _running.add(task)
        task.add_done_callback(_running.discard)
    member = _Member(changes, asyncio.get_running_loop().create_future())
    _queues[key].append(member)
    return await member.committed


async def _drain(key: tuple[Database, str]) -> None:
    # The server's own session, so that an agent who has used up its connections holds up no one else.
    queue, session = _queues[key], Session(key[0], Caller(key[1]))
    try:
        while queue:
            group = [member for member in queue[:_LARGEST_GROUP] if not member.committed.cancelled()]
            del queue[:_LARGEST_GROUP]
            outcome = await _commit_together(session, group) if group else False
            for member in (member for member in group if not member.committed.cancelled()):
                if isinstance(outcome, Contention):
                    member.committed.set_exception(outcome)
                else:
                    member.committed.set_result(outcome)
    finally:
        del _queues[key]


async def _commit_together(session: Session, group: list[_Member]) -> bool | Contention:
    alone = len(group) == 1
    changes = group[0].changes if alone else Changes.of_all(member.changes for member in group)
    if not alone and (shape := changes.shape) not in _mixes:
        if len(_mixes) >= _MOST_MIXES:
            return False
        _mixes.add(shape)
    try:
        await changes.apply(session, _LOCK_TIMEOUT)
    except Contention as lost:
        return lost if alone else False
    except Exception:
        return False
    return True
