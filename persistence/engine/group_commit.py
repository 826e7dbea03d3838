"""Writes of one workspace that are ready at the same moment share a statement, and its commit."""

from ...domain.callers import Caller
from .changes import Changes, Shape
from .database import Contention, Database, Session
from .groups import Groups

# A row that is locked for longer holds up only the write that wants it.
_LOCK_TIMEOUT = "20ms"
# Each shape of group is another statement to compile and prepare. Past this many, groups of new shapes are split up.
_MOST_SHAPES = 128
_shapes: set[Shape] = set()


async def commit(session: Session, changes: Changes) -> bool:
    """On False the caller applies the changes itself. If they did commit, their idempotency key stops a repeat."""
    if not (session.credential_confirmed or changes.has_premise):
        return False
    if committer := await _groups.join((session.database, session.caller.workspace_id), changes):
        session.adopt_read_of(committer)
    return bool(committer)


async def _commit_together(key: tuple[Database, str], group: list[Changes]) -> list[Session] | None:
    changes = group[0] if len(group) == 1 else Changes.of_all(group)
    if len(group) > 1 and (shape := changes.shape) not in _shapes:
        if len(_shapes) >= _MOST_SHAPES:
            return None
        _shapes.add(shape)
    database, workspace_id = key
    # The server's own session, so that an agent who has used up its connections holds up no one else.
    session = Session(database, Caller(workspace_id))
    try:
        await changes.apply(session, _LOCK_TIMEOUT)
    except Contention:
        raise
    except Exception:
        return None
    return [session] * len(group)


_groups = Groups(_commit_together, largest=64)
