"""Lookups in one workspace that use the same statement at the same moment share one run of it."""

from typing import Any, NamedTuple

import orjson

from .database import Database, Session
from .groups import Groups
from .statements import Statement


class _Lookup(NamedTuple):
    session: Session
    params: dict[str, Any]


async def run(session: Session, statement: Statement, **params: Any) -> Any:
    return orjson.loads(await run_raw(session, statement, params))


async def run_raw(session: Session, statement: Statement, params: dict[str, Any]) -> str:
    """Only for a statement that changes nothing, locks nothing, and starts from rows that it finds by their keys."""
    key = session.database, session.caller.workspace_id, statement
    row = None if session.in_transaction else await _groups.join(key, _Lookup(session, params))
    return session.received(row) if row else await session.run_raw(statement, params)


async def _read_together(
    key: tuple[Database, str, Statement], group: list[_Lookup]
) -> list[tuple[str | None, str]] | None:
    statement, (first, params) = key[2], group[0]
    if (shared := first.for_a_group()) is None:
        return None
    if len(group) == 1:
        return await shared.fetch(statement.sql, *first.arguments(statement, params))
    each = [dict(zip(statement.names, session.arguments(statement, params), strict=True)) for session, params in group]
    return await shared.fetch(statement.sql_for_each, orjson.dumps(each).decode())


_groups = Groups(_read_together, largest=32)
