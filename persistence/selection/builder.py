"""Turns what a client selected into one SQL expression that returns all of it as JSON.

An entity says once how each of its fields is read. A relation becomes a subquery of its parent's statement, whether
that statement serves a root field or a dataloader's batch.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import ARRAY, JSON, ColumnClause, FromClause, Table, Text, case, cast, false, func, select, true
from sqlalchemy.types import TypeEngine

from ..engine.statements import Rows, Sql, constant, is_any, json_row, json_rows, param, query, spelled
from ..tables.columns import Id, Word

# Shorter values are not worth counting towards the size of the response as they are read.
_METERED_FROM_BYTES = 256


class Want(NamedTuple):
    """One field of an entity, and where in the row its value goes."""

    name: str
    key: str
    # What is wanted of the field's value, for each type that it may have.
    below: tuple["Selection", ...] = ()
    # Arguments that do not come from the request.
    fixed: tuple[tuple[str, Any], ...] = ()


class Selection(NamedTuple):
    entity: str
    wants: tuple[Want, ...]

    def below(self, name: str) -> list["Selection"]:
        return [selection for want in self.wants if want.name == name for selection in want.below]

    def has(self, name: str) -> bool:
        return any(want.name == name for want in self.wants)


def merged(selections: Iterable[Selection]) -> tuple[Selection, ...]:
    """One selection for each entity, in which each value is wanted once."""
    by_entity: dict[str, dict[str, Want]] = {}
    for selection in selections:
        wants = by_entity.setdefault(selection.entity, {})
        for want in selection.wants:
            earlier = wants.get(want.key)
            wants[want.key] = want._replace(below=merged(earlier.below + want.below)) if earlier else want
    return tuple(Selection(entity, tuple(wants.values())) for entity, wants in by_entity.items())


class Param(NamedTuple):
    """Stands for an argument whose value changes from one run of a statement to the next."""

    name: str
    kind: type

    def typed(self, type_: TypeEngine[Any] = Id) -> Sql:
        return param(self.name, type_)

    def like(self, column: Sql) -> Sql:
        return param(self.name, column.type)


Field = Callable[[Any, "Reading"], Sql]


@dataclass(frozen=True)
class Entity:
    # None for a view of another entity's row.
    table: Table | None
    # Which rows exist for a requester. Every read of the entity passes through it.
    own: Callable[[FromClause], Sql]
    # A field that is not listed is the column of the same name.
    fields: Mapping[str, Field] = field(default_factory=dict[str, Field])


def everything(_row: FromClause) -> Sql:
    return true()


def nothing(_row: FromClause) -> Sql:
    return false()


@dataclass(frozen=True)
class Reading:
    """The field being read, and the means to read what lies below it."""

    entities: Mapping[str, Entity]
    only_own: bool
    arguments_by_key: Mapping[str, dict[str, Any]]
    want: Want

    @property
    def arguments(self) -> dict[str, Any]:
        return self.arguments_by_key.get(self.want.key) or dict(self.want.fixed)

    @property
    def selection(self) -> Selection:
        return self.want.below[0]

    def of(self, selection: Selection) -> "Reading":
        return replace(self, want=self.want._replace(below=(selection,)))

    def row(self, entity: str | None = None) -> FromClause:
        table = self.entities[entity or self.selection.entity].table
        assert table is not None
        return table.alias()

    def visibility(self, entity: str, row: FromClause) -> list[Sql]:
        return [self.entities[entity].own(row)] if self.only_own else []

    def visible(self, entity: str, row: FromClause, *columns: Any) -> Rows:
        return query(row, *columns).where(*self.visibility(entity, row))

    def value(self, entity: str, row: Any) -> Sql:
        read = self.entities[entity].fields.get(self.want.name)
        return read(row, self) if read else metered(spelled(row.c[self.want.name]))

    def columns(self, row: Any) -> list[Sql]:
        entity, wants = self.selection
        columns: list[Sql] = [replace(self, want=want).value(entity, row).label(want.key) for want in wants]
        return columns or [true().label("present")]

    def rows(self, row: FromClause, *conditions: Sql) -> Rows:
        return self.visible(self.selection.entity, row, *self.columns(row)).where(*conditions)

    def view(self, row: Any) -> Sql:
        """The selection, read from a row that is already in hand."""
        return json_row(select(*self.columns(row)).correlate_except(None))

    def one(self, condition: Callable[[FromClause], Sql]) -> Sql:
        row = self.row()
        return json_row(self.rows(row, condition(row)))

    def by_id(self, id_: Sql) -> Sql:
        return self.one(lambda row: row.c.id == id_)

    def in_order(self, ids: Sql, *extra: Callable[[FromClause], Sql]) -> Sql:
        row = self.row()
        listed = func.unnest(ids).table_valued("id", with_ordinality="place").render_derived()
        rows = self.rows(row, row.c.id == listed.c.id).add_columns(*(column(row) for column in extra))
        return json_rows(rows.select_from(listed).correlate_except(row, listed).order_by(listed.c.place))

    def by_ids(self, ids: Sql) -> Sql:
        row = self.row()
        return json_rows(self.rows(row, is_any(row.c.id, ids)).add_columns(row.c.id.label("_id")))


def to_one(column: str) -> Field:
    return lambda row, reading: reading.by_id(row.c[column])


def to_many(column: str) -> Field:
    return lambda row, reading: reading.in_order(row.c[column])


def same_row(row: Any, reading: Reading) -> Sql:
    return reading.view(row)


def metered(column: Sql) -> Sql:
    """Counts long values as they are read, so that an oversized response is stopped before it is built."""
    if not isinstance(column, ColumnClause) or not _may_be_long(column):
        return column
    size = func.octet_length(column if isinstance(column.type, Text) else cast(column, Text))
    return case((size < constant(_METERED_FROM_BYTES), column), (func.meter_response(size), column))


def _may_be_long(column: ColumnClause[Any]) -> bool:
    held = column.type.item_type if isinstance(column.type, ARRAY) else column.type
    return isinstance(held, JSON | Text) and not isinstance(held, Word)
