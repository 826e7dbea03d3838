"""The rows that one write changes, gathered and then applied by a single statement.

A write decides on what it has read without holding a lock. An update can name the values that it saw; if the row has
moved on, or the decision has gone out of date by the time the row is locked, the whole statement fails with
`Contention` and the write is decided again.
"""

from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import orjson
from sqlalchemy import CTE, JSON, Table, cast, delete, func, insert, literal_column, select, update

from ..domain.vocabulary import Row
from . import statistics
from .database import Session
from .statements import Sql, Statement, constant, in_workspace, param, query
from .tables.columns import Time

_BULK_ROWS = 1_000
_Action = Literal["guarded update", "update", "delete", "insert"]


class _Effect(NamedTuple):
    action: _Action
    table: Table
    values: tuple[str, ...] = ()
    # Each column that is matched, and whether with null.
    matches: tuple[tuple[str, bool], ...] = ()


class Effects:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._changes: list[_Effect] = []
        self._params: Row = {}
        self._inserts: dict[Table, list[Row]] = {}
        self._deadline = "infinity"

    def insert(self, table: Table, row: Row) -> None:
        self._inserts.setdefault(table, []).append({**row, "workspace_id": self._session.caller.workspace_id})

    def update(self, table: Table, values: Row, **matches: Any) -> None:
        self._change("update", table, values, matches)

    def update_unchanged(self, table: Table, values: Row, **seen: Any) -> None:
        """Updates the one row that still has the values that were seen."""
        self._change("guarded update", table, values, seen)

    def delete(self, table: Table, **matches: Any) -> None:
        self._change("delete", table, {}, matches)

    def valid_until(self, moment: str) -> None:
        self._deadline = min(self._deadline, moment)

    def _change(self, action: _Action, table: Table, values: Row, matches: Row) -> None:
        number = len(self._changes)
        self._changes.append(_Effect(action, table, tuple(values), tuple((n, v is None) for n, v in matches.items())))
        for name, value in values.items():
            is_json = value is not None and isinstance(table.c[name].type, JSON)
            self._params[f"set{number}_{name}"] = orjson.dumps(value).decode() if is_json else value
        for name, value in matches.items():
            self._params[f"if{number}_{name}"] = value

    async def apply(self) -> None:
        """Updates and deletions in the order given, then insertions. Leaves this ready to gather more."""
        effects = (*self._changes, *(_Effect("insert", table) for table in self._inserts))
        if not effects:
            return
        params = self._params | {table.name: orjson.dumps(rows).decode() for table, rows in self._inserts.items()}
        params["deadline"] = self._deadline
        is_bulk = sum(map(len, self._inserts.values())) >= _BULK_ROWS
        self._changes, self._params, self._inserts, self._deadline = [], {}, {}, "infinity"
        await self._session.run_raw(_statement(effects), params)
        if is_bulk:
            await statistics.keep_up(self._session)


async def require_settled(session: Session, table: Table, row: Row) -> None:
    """Waits for any write that holds the row, and fails with `Contention` if that or another has revised it."""
    await session.run(_settled(table), id=row["id"], revision=row["revision"])


@cache
def _settled(table: Table) -> Statement:
    unrevised = table.c.revision == param("revision", table.c.revision.type)
    locked = query(table, table.c.id).where(table.c.id == param("id"), unrevised).with_for_update(read=True)
    return Statement(func.require_current(locked.scalar_subquery().is_not(None)))


@lru_cache(maxsize=512)
def _statement(effects: tuple[_Effect, ...]) -> Statement:
    # A WITH clause runs when it is first read, so reading each in turn fixes their order.
    steps: list[Sql] = []
    for number, effect in enumerate(effects):
        count = select(func.count()).select_from(_clause(number, effect)).scalar_subquery()
        if effect.action == "guarded update":
            steps.append(func.require_current(count == constant(1)))
            steps.append(func.require_current(func.clock_timestamp() < param("deadline", Time)))
        else:
            steps.append(count)
    return Statement(func.row(*steps))


def _clause(number: int, effect: _Effect) -> CTE:
    table = effect.table
    if effect.action == "insert":
        names = [column.name for column in table.c if column.identity is None]
        rows = func.json_populate_recordset(
            literal_column(f"NULL::{table.name}"), cast(param(table.name, JSON()), JSON)
        )
        change = insert(table).from_select(names, select(*rows.table_valued(*names).c))
    else:
        matches = [
            table.c[name] == (None if is_null else param(f"if{number}_{name}", table.c[name].type))
            for name, is_null in effect.matches
        ]
        values = {name: param(f"set{number}_{name}", table.c[name].type) for name in effect.values}
        change = (update(table).values(values) if values else delete(table)).where(in_workspace(table), *matches)
    return change.returning(constant(1)).cte(f"effect_{number}")
