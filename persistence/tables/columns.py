"""The parts that tables are declared from."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from types import NoneType
from typing import Any, Generic, cast, get_args, get_origin, get_type_hints

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ColumnElement,
    DateTime,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Numeric,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.schema import SchemaItem

from ...domain import rows
from ...domain.rows import Row

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "fk": "%(table_name)s_%(column_0_N_name)s",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)

Id = Uuid(as_uuid=False)
Time = DateTime(timezone=True)
Key = Text(collation="C")


class Word(Text):
    """A value of an enum. Kept as text because, under row-level security, comparing enums cannot use an index."""


_SQL_TYPES: dict[Any, Any] = {
    str: Text,
    int: Integer,
    bool: Boolean,
    rows.Id: Id,
    rows.Timestamp: Time,
    rows.Dollars: Numeric,
    rows.Key: Key,
    rows.SmallInt: SmallInteger,
    rows.BigInt: BigInteger,
    rows.Json: JSON,
    rows.ParsedJson: JSONB,
}


class TableOf(Table, Generic[Row]):
    """A table that the type checker knows the rows of."""

    inherit_cache = True

    @cached_property
    def blank(self) -> Row:
        """Null in every column."""
        return cast(Row, dict.fromkeys(str(column.name) for column in self.c))


def table(name: str, row: type[Row], *items: SchemaItem, key: Iterable[str]) -> TableOf[Row]:
    columns: list[Column[Any]] = []
    for column, annotation in get_type_hints(row, include_extras=True).items():
        nullable = NoneType in get_args(annotation)
        held = get_args(annotation)[0] if nullable else annotation
        columns.append(Column(column, _sql_type(held), nullable=nullable))
    return TableOf(name, metadata, *columns, *items, PrimaryKeyConstraint(*key))


def tenant_table(name: str, row: type[Row], *items: SchemaItem, key: Iterable[str] = ("id",)) -> TableOf[Row]:
    return table(name, row, *items, key=["workspace_id", *key])


def _sql_type(annotation: Any) -> Any:
    if get_origin(annotation) is list:
        return ARRAY(_sql_type(*get_args(annotation)))
    return Word if isinstance(annotation, type) and issubclass(annotation, StrEnum) else _SQL_TYPES[annotation]


def holds_text(column: ColumnElement[Any]) -> bool:
    """Whether users' words may be in it, at any length."""
    held = column.type.item_type if isinstance(column.type, ARRAY) else column.type
    return isinstance(held, JSON | Text) and not isinstance(held, Word)


def refers(column: str, table: str, **options: Any) -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["workspace_id", column], [f"{table}.workspace_id", f"{table}.id"], **options)


def owned_by(column: str, table: str) -> ForeignKeyConstraint:
    return refers(column, table, ondelete="CASCADE")


# Every statement names its workspace, so the planner may answer any of them from any index, by reading all that the
# workspace has there. It does so when that index looked small. Each index is therefore partial, on a condition that
# only the statements which it is meant for imply.


def index(name: str, *columns: Any, where: str | None = None, **options: Any) -> Index:
    """For statements that compare its first column with something, or that imply `where`."""
    predicate = where or f"{columns[0]} IS NOT NULL"
    return Index(name, "workspace_id", *columns, postgresql_where=text(predicate), **options)


def named_index(name: str, *columns: Any, where: str | None = None, **options: Any) -> Index:
    """For an order, or a column that many statements mention. Only those that say `statements.using` can use it."""
    return index(
        name, *columns, where=" AND ".join(filter(None, [where, f"workspace_id::text <> '{name}'"])), **options
    )


def listed(words: Iterable[str]) -> str:
    # One constant, not a list of them: PostgreSQL prepares checks and predicates anew for every statement.
    return "ANY('{" + ",".join(words) + "}')"


def one_of(column: str, words: Iterable[str]) -> CheckConstraint:
    return CheckConstraint(f"{column} = {listed(words)}", f"known_{column}")
