"""Rows as this process's commits left them, kept for up to a second. See persistence/recall.py for their use."""

import asyncio
from typing import Any

# Maintenance may well have changed an older row, and a caller that writes less often gains little from a saved read.
_SECONDS = 1


class RecentRows:
    def __init__(self) -> None:
        # By workspace and id. None for a workspace in which nothing is to be kept for now.
        self._rows: dict[str, dict[str, Any] | None] = {}

    def keep(self, workspace_id: str, row: Any) -> None:
        if (rows := self._of(workspace_id)) is not None:
            rows[row["id"]] = row

    def take(self, workspace_id: str, id_: object) -> Any:
        """The row, which is then no longer kept; or None."""
        return (self._rows.get(workspace_id) or {}).pop(str(id_), None)

    def distrust(self, workspace_id: str) -> None:
        """Keeps none for up to a second. If one was out of date, another server may be writing to the others too."""
        self._of(workspace_id)
        self._rows[workspace_id] = None

    def _of(self, workspace_id: str) -> dict[str, Any] | None:
        if not self._rows:
            asyncio.get_running_loop().call_later(_SECONDS, self._rows.clear)
        return self._rows.setdefault(workspace_id, {})
