"""When tasks are moved out of the queue's way, and back. See persistence/parking.py."""

from contextlib import suppress

from ...domain import timestamps
from ...domain.errors import Unavailable
from ...persistence import parking
from ...persistence.engine.database import Session

# Fewer tasks than this are quicker to step over than to move.
_CROWD = 16
_SOON_SECONDS = 5
_IDLE_SECONDS = 60 * 60


def soon(now: str) -> str:
    return timestamps.later(now, _SOON_SECONDS)


async def tidy(session: Session) -> str:
    """Moves a batch of tasks, if that is worth it. Returns when to look again if nothing is written meanwhile."""
    misplaced, next_opening = await parking.survey(session)
    ids = [task["id"] for task in misplaced if not task["just_claimed"]]
    # It gives way to a pick that is taking long.
    with suppress(Unavailable):
        if len(ids) >= _CROWD and await parking.move(session, ids) >= parking.BATCH // 2:
            return session.now
    if len(misplaced) >= _CROWD:
        return soon(session.now)
    return max(soon(session.now), next_opening or timestamps.later(session.now, _IDLE_SECONDS))


async def tidy_if_due(session: Session) -> str | None:
    return await tidy(session) if await parking.is_due(session) else None
