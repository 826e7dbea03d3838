"""Any number of changes to rows, as one statement."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from sqlalchemy import CTE, JSON, Integer, Table, Text, column, delete, func, insert, literal_column, select, update

from ..tables import metadata, tasks
from ..tables.columns import Time
from .database import Session
from .statements import Sql, Statement, constant, in_workspace, param


class Action(IntEnum):
    """In the order in which they run. A statement changes a row only once, so deleting has to come before updating."""

    GUARDED_UPDATE = 1
    DELETE = 2
    UPDATE = 3
    INSERT = 4


class _Step(NamedTuple):
    action: Action
    # Tasks are locked first, so that other guards see what happened during the wait for them.
    after_tasks: bool
    table: str
    values: tuple[str, ...] = ()
    # Each column that is matched, and whether with null.
    matches: tuple[tuple[str, bool], ...] = ()


Shape = tuple[_Step, ...]


class Changes:
    def __init__(self) -> None:
        self.size = 0
        self.deadline = "infinity"
        self._rows: dict[_Step, list[dict[str, Any]]] = {}

    @classmethod
    def of_all(cls, parts: Iterable["Changes"]) -> "Changes":
        whole = cls()
        for part in parts:
            whole.deadline = min(whole.deadline, part.deadline)
            for step, rows in part._rows.items():
                whole._rows.setdefault(step, []).extend(rows)
        return whole

    @property
    def shape(self) -> Shape:
        return tuple(sorted(self._rows))

    def insert(self, table: Table, row: Any, workspace_id: str) -> None:
        self._add(_Step(Action.INSERT, True, table.name), row | {"workspace_id": workspace_id})

    def change(self, action: Action, table: Table, values: Any, matches: Any) -> None:
        matched = tuple((name, value is None) for name, value in matches.items())
        step = _Step(action, table is not tasks, table.name, tuple(values), matched)
        self._add(step, values | {f"if_{name}": value for name, value in matches.items()})

    def _add(self, step: _Step, row: dict[str, Any]) -> None:
        self._rows.setdefault(step, []).append(row)
        self.size += 1

    async def apply(self, session: Session, lock_timeout: str | None = None) -> None:
        shape = self.shape
        params: dict[str, Any] = {"deadline": self.deadline, "lock_timeout": lock_timeout}
        for number, step in enumerate(shape):
            rows = self._rows[step]
            params[f"rows{number}"], params[f"count{number}"] = orjson.dumps(rows).decode(), len(rows)
        await session.run_raw(_statement(shape), params)


@lru_cache(maxsize=512)
def _statement(shape: Shape) -> Statement:
    setting = constant("lock_timeout")
    timeout = func.coalesce(param("lock_timeout", Text()), func.current_setting(setting))
    # A WITH clause runs when it is first read, so reading each in turn fixes their order.
    reads: list[Sql] = [func.set_config(setting, timeout, constant("on"))]
    for number, step in enumerate(shape):
        count = select(func.count()).select_from(_clause(number, step)).scalar_subquery()
        if step.action == Action.GUARDED_UPDATE:
            reads.append(func.require_current(count == param(f"count{number}", Integer())))
            reads.append(func.require_current(func.clock_timestamp() < param("deadline", Time)))
        else:
            reads.append(count)
    return Statement(func.row(*reads))


def _clause(number: int, step: _Step) -> CTE:
    table, given = metadata.tables[step.table], param(f"rows{number}", JSON())
    if step.action == Action.INSERT:
        names = [each.name for each in table.c if each.identity is None]
        rows = func.json_populate_recordset(literal_column(f"NULL::{table.name}"), given).table_valued(*names)
        change = insert(table).from_select(names, select(*rows.c))
    else:
        columns = [column(name, table.c[name].type) for name in step.values]
        columns += [column(f"if_{name}", table.c[name].type) for name, _ in step.matches]
        rows = func.json_to_recordset(given).table_valued(*columns).render_derived(with_types=True)
        matches = [table.c[name] == (None if is_null else rows.c[f"if_{name}"]) for name, is_null in step.matches]
        values = {name: rows.c[name] for name in step.values}
        change = (update(table).values(values) if values else delete(table)).where(in_workspace(table), *matches)
    return change.returning(constant(1)).cte(f"effect_{number}")
