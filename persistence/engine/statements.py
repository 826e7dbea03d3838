"""Statements are built with SQLAlchemy and compiled once. Each enters a workspace and returns one JSON value."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from sqlalchemy import (
    CTE,
    ColumnElement,
    DateTime,
    FromClause,
    Integer,
    Numeric,
    Select,
    Table,
    Text,
    bindparam,
    cast,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSON
from sqlalchemy.dialects.postgresql.asyncpg import dialect
from sqlalchemy.sql import sqltypes
from sqlalchemy.types import TypeEngine

from ..tables.columns import Id

Sql = ColumnElement[Any]
Rows = Select[*tuple[Any, ...]]

_DIALECT = dialect()


def param(name: str, type_: TypeEngine[Any] = Id) -> Sql:
    """A value given when the statement runs. Times and decimals are given as the strings that rows hold."""
    if isinstance(type_, DateTime | Numeric):
        return cast(bindparam(name, type_=Text()), type_)
    return bindparam(name, type_=type_)


WORKSPACE = param("_workspace")
CALLER = param("_caller")
NOW: Sql = func.statement_timestamp()
Ids = ARRAY(Id)
_SPELLED_CLOCK = literal_column("to_json(clock_timestamp()) #>> '{}'")


class Statement:
    def __init__(self, value: Sql, *changes: CTE) -> None:
        # The FROM clause runs first, so the tenant is set, for this transaction only, before any table is read.
        entrance = func.enter_workspace(WORKSPACE, CALLER, param("_revision", Integer()))
        query = select(cast(value, Text), _SPELLED_CLOCK).select_from(entrance).add_cte(*changes)
        compiled = query.compile(dialect=_DIALECT)
        self.sql = compiled.string
        self.names: list[str] = list(compiled.positiontup or ())
        self.constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
        self._types = {name: bind.type for bind, name in compiled.bind_names.items()}

    @cached_property
    def sql_for_each(self) -> str:
        """The same statement, giving a row for each object in a JSON array of its parameters."""
        # JSON is passed as its text, which the statement casts.
        types = [Text() if isinstance(self._types[name], sqltypes.JSON) else self._types[name] for name in self.names]
        columns = ", ".join(
            f'"{name}" {type_.compile(_DIALECT)}' for name, type_ in zip(self.names, types, strict=True)
        )
        body = re.sub(r"\$(\d+)", lambda number: f'given."{self.names[int(number[1]) - 1]}"', self.sql)
        given = f"ROWS FROM (json_to_recordset($1::json) AS ({columns})) WITH ORDINALITY AS given"
        return f"SELECT found.* FROM {given}, LATERAL ({body}) AS found ORDER BY given.ordinality"


def constant(value: str | int) -> Sql:
    """One of our own words or numbers, written out so that the planner can match it to a partial index."""
    return literal_column(f"'{value}'" if isinstance(value, str) else str(int(value)))


def among(column: Sql, values: Iterable[str | int]) -> Sql:
    return column.in_([constant(value) for value in values] or [literal_column("NULL")])


def is_any(column: Sql, array: Sql) -> Sql:
    return column == func.any(array)


def in_workspace(row: FromClause) -> Sql:
    return (row.c.workspace_id if "workspace_id" in row.c else row.c.id) == WORKSPACE


def using(row: FromClause, index: str) -> Sql:
    """Always true. It admits one of the table's named indexes: see tables/columns.py."""
    return cast(row.c.workspace_id, Text) != constant(index)


def query(row: FromClause, *columns: Any) -> Rows:
    """Selects from this workspace's rows. Any other table that it mentions belongs to an enclosing query."""
    return select(*columns).select_from(row).where(in_workspace(row)).correlate_except(row)


def exists(row: FromClause, *conditions: Sql) -> Sql:
    return query(row, constant(1)).where(*conditions).exists()


def array_of(rows: Rows) -> Sql:
    return func.array(rows.scalar_subquery(), type_=Ids)


def for_each(values: Sql, rows_of: Callable[[Sql], Rows]) -> Sql:
    """The ids found for each value, as one array. Unlike `is_any`, it takes the index even while the table is tiny."""
    each = func.unnest(values).table_valued("value").render_derived()
    return array_of(select(func.unnest(array_of(rows_of(each.c.value)))).select_from(each).correlate_except(each))


def json_row(rows: Rows) -> Sql:
    found = rows.subquery()
    return select(func.to_json(found.table_valued())).scalar_subquery()


def json_rows(rows: Rows | CTE) -> Sql:
    found = rows if isinstance(rows, CTE) else rows.subquery()
    return select(func.coalesce(func.json_agg(found.table_valued()), cast(constant("[]"), JSON))).scalar_subquery()


def record_of(rows: Rows) -> Sql:
    """The one row, or null. Nested records are turned into JSON faster all at once than a level at a time."""
    # A column of the same name would be taken for the row, so the name is one that no column can have.
    found = rows.subquery("the row")
    return select(found.table_valued()).scalar_subquery()


def records_of(rows: Rows) -> Sql:
    return func.array(record_of(rows))


def spelled(column: Sql) -> Sql:
    """Decimals travel as strings, which JSON parsers leave exact."""
    return cast(func.trim_scale(column), Text) if isinstance(column.type, Numeric) else column


def whole(row: Table | FromClause) -> list[Sql]:
    return [spelled(column).label(column.name) for column in row.c]
