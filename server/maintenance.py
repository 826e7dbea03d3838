"""Finds the workspaces that are due for maintenance, and sweeps them."""

import asyncio
from contextlib import suppress

from ..domain.callers import NO_ONE, Caller
from ..domain.errors import Unavailable
from ..persistence import maintenance
from ..persistence.engine import statistics
from ..persistence.engine.database import Contention, Database, Session
from ..resolvers.core.jobs import log
from ..resolvers.maintenance.sweeps import Retention, sweep
from .settings import Settings

_LOOK_SECONDS = 0.5


class Maintenance:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._retention = Retention(settings.key_retention_days, settings.event_retention_days)

    async def round(self) -> None:
        """A job."""
        due = await maintenance.workspaces_due(Session(self._database, NO_ONE))
        if due:
            await statistics.keep_up(Session(self._database, NO_ONE))
        if not any([await self.sweep(workspace_id) for workspace_id in due]):
            await asyncio.sleep(_LOOK_SECONDS)

    async def sweep(self, workspace_id: str) -> bool:
        # Whatever goes wrong, nothing was done and the workspace is still due; the others must not wait for it.
        try:
            with suppress(Contention):
                return await sweep(Session(self._database, Caller(workspace_id)), self._retention)
        except Unavailable as error:
            log.warning("maintenance will be retried", workspace_id=workspace_id, reason=str(error))
        except Exception:
            log.exception("maintenance failed", workspace_id=workspace_id)
        return False
