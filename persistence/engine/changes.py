"""Any number of changes to rows, as one statement."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    JSON,
    FromClause,
    Integer,
    Table,
    Text,
    UpdateBase,
    column,
    delete,
    func,
    insert,
    literal_column,
    select,
    union_all,
    update,
)
from sqlalchemy.types import TypeEngine

from ..tables import metadata, tasks
from ..tables.columns import Time
from .database import Session
from .statements import Rows, Sql, Statement, constant, in_workspace, param


class Action(IntEnum):
    """In the order in which they run. A statement changes a row only once, so deleting has to come before updating."""

    CHECK = 0
    GUARDED_UPDATE = 1
    DELETE = 2
    UPDATE = 3
    INSERT = 4


class Premise(NamedTuple):
    """What a write can take for granted, for the statement to check. It has to cover the caller's credential."""

    holds: Callable[[FromClause], Sql]
    # The names and types of the values that it is given.
    columns: tuple[tuple[str, TypeEngine[Any]], ...]


# Gives the columns that a statement is to return of a row.
Returning = Callable[[], list[Sql]]


class _Step(NamedTuple):
    action: Action
    # Tasks are locked first, so that other guards see what happened during the wait for them.
    after_tasks: bool
    table: str
    values: tuple[str, ...] = ()
    # Each column that is matched, and whether with null.
    matches: tuple[tuple[str, bool], ...] = ()
    returning: Returning | None = None
    premise: Premise | None = None


Shape = tuple[_Step, ...]
_ORDER = attrgetter("action", "after_tasks", "table", "values", "matches")


class Changes:
    def __init__(self) -> None:
        self.size = 0
        self.deadline = "infinity"
        self.has_premise = False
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
        return tuple(sorted(self._rows, key=_ORDER))

    def insert(self, table: Table, row: Any, workspace_id: str, returning: Returning | None) -> None:
        self._add(_Step(Action.INSERT, True, table.name, returning=returning), row | {"workspace_id": workspace_id})

    def change(
        self, action: Action, table: Table, values: Any, matches: Any, returning: Returning | None = None
    ) -> None:
        matched = tuple((name, value is None) for name, value in matches.items())
        step = _Step(action, table is not tasks, table.name, tuple(values), matched, returning)
        self._add(step, values | {f"if_{name}": value for name, value in matches.items()})

    def check(self, premise: Premise, values: dict[str, Any]) -> None:
        self._add(_Step(Action.CHECK, False, "", premise=premise), values)
        self.has_premise = True

    def _add(self, step: _Step, row: dict[str, Any]) -> None:
        self._rows.setdefault(step, []).append(row)
        self.size += 1

    async def apply(self, session: Session, lock_timeout: str | None = None) -> None:
        shape = self.shape
        params: dict[str, Any] = {"deadline": self.deadline, "lock_timeout": lock_timeout}
        for number, step in enumerate(shape):
            rows = self._rows[step]
            params[f"rows{number}"], params[f"count{number}"] = orjson.dumps(rows).decode(), len(rows)
        _, returned = await session.run(_statement(shape), **params)
        # Later statements of a transaction could change the rows again.
        for row in () if session.in_transaction else returned:
            session.database.recent_rows.keep(session.caller.workspace_id, row)


@lru_cache(maxsize=512)
def _statement(shape: Shape) -> Statement:
    setting = constant("lock_timeout")
    timeout = func.coalesce(param("lock_timeout", Text()), func.current_setting(setting))
    # A WITH clause runs when it is first read, so reading each in turn fixes their order.
    reads: list[Sql] = [func.set_config(setting, timeout, constant("on"))]
    returned: list[Rows] = []
    for number, step in enumerate(shape):
        clause = _clause(step, param(f"rows{number}", JSON())).cte(f"effect_{number}")
        count = select(func.count()).select_from(clause).scalar_subquery()
        is_guarded = step.action in (Action.CHECK, Action.GUARDED_UPDATE)
        reads.append(func.require_current(count == param(f"count{number}", Integer())) if is_guarded else count)
        if step.action == Action.GUARDED_UPDATE:
            reads.append(func.require_current(func.clock_timestamp() < param("deadline", Time)))
        if step.returning:
            returned.append(select(func.to_json(clause.table_valued())))
    rows = (
        func.array_to_json(func.array(union_all(*returned).scalar_subquery())) if returned else func.json_build_array()
    )
    return Statement(func.json_build_array(func.row(*reads), rows))


def _clause(step: _Step, given: Sql) -> Rows | UpdateBase:
    if step.premise:
        rows = _recordset(given, step.premise.columns)
        return select(constant(1)).select_from(rows).where(step.premise.holds(rows))
    table = metadata.tables[step.table]
    if step.action == Action.INSERT:
        names = [each.name for each in table.c if each.identity is None]
        rows = func.json_populate_recordset(literal_column(f"NULL::{table.name}"), given).table_valued(*names)
        change = insert(table).from_select(names, select(*rows.c))
    else:
        columns = [(name, table.c[name].type) for name in step.values]
        rows = _recordset(given, columns + [(f"if_{name}", table.c[name].type) for name, _ in step.matches])
        matches = [table.c[name] == (None if is_null else rows.c[f"if_{name}"]) for name, is_null in step.matches]
        values = {name: rows.c[name] for name in step.values}
        change = (update(table).values(values) if values else delete(table)).where(in_workspace(table), *matches)
    return change.returning(*step.returning()) if step.returning else change.returning(constant(1))


def _recordset(given: Sql, columns: Iterable[tuple[str, TypeEngine[Any]]]) -> FromClause:
    typed = (column(name, type_) for name, type_ in columns)
    return func.json_to_recordset(given).table_valued(*typed).render_derived(with_types=True)
