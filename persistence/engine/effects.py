"""The rows that one write changes, gathered and then applied by a single statement.

A write decides on what it has read without holding a lock. An update can name the values that it saw; if the row has
moved on, or the decision has gone out of date by the time the row is locked, the whole statement fails with
`Contention` and the write is decided again.
"""

from functools import cache
from typing import Any

from sqlalchemy import Table, func

from ...domain.rows import Row
from ..tables.columns import TableOf
from . import group_commit, statistics
from .changes import Action, Changes, Premise, Returning
from .database import Session
from .statements import Statement, param, query

_BULK_ROWS = 1_000


class Effects:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._changes = Changes()
        self.has_presumed = False

    def insert(self, table: TableOf[Row], row: Row, keeping: Returning | None = None) -> None:
        """With `keeping`, those columns of the row are kept in `Database.recent_rows`."""
        self._changes.insert(table, row, self._session.caller.workspace_id, keeping)

    def update(self, table: TableOf[Row], values: Row, where: Row) -> None:
        self._changes.change(Action.UPDATE, table, values, where)

    def update_unchanged(self, table: TableOf[Row], values: Row, seen: Row, keeping: Returning | None = None) -> None:
        """Updates the one row that still has the values that were seen."""
        self._changes.change(Action.GUARDED_UPDATE, table, values, seen, keeping)

    def delete(self, table: TableOf[Row], where: Row) -> None:
        self._changes.change(Action.DELETE, table, {}, where)

    def presume(self, premise: Premise, values: dict[str, Any]) -> None:
        self._changes.check(premise, values)
        self.has_presumed = True

    def valid_until(self, moment: str) -> None:
        self._changes.deadline = min(self._changes.deadline, moment)

    async def apply(self) -> None:
        """Leaves this ready to gather more."""
        session, changes, self._changes = self._session, self._changes, Changes()
        if changes.size >= _BULK_ROWS:
            await changes.apply(session)
            await statistics.keep_up(session)
        elif changes.size and (session.in_transaction or not await group_commit.commit(session, changes)):
            await changes.apply(session)


async def require_settled(session: Session, table: Table, id_: str, revision: int) -> None:
    """Waits for any write that holds the row, and fails with `Contention` if that or another has revised it."""
    await session.run(_settled(table), id=id_, revision=revision)


@cache
def _settled(table: Table) -> Statement:
    unrevised = table.c.revision == param("revision", table.c.revision.type)
    locked = query(table, table.c.id).where(table.c.id == param("id"), unrevised).with_for_update(read=True)
    return Statement(func.require_current(locked.scalar_subquery().is_not(None)))
