"""Turns a selection of fields into one SQL expression that returns all of it, as nested records.

A `Source` says once how a field is read. A relation becomes a subquery of its parent's statement, whether that
statement serves a root field or a dataloader's batch.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    ColumnClause,
    FromClause,
    Table,
    Text,
    case,
    cast,
    column,
    false,
    func,
    literal_column,
    select,
    true,
)
from sqlalchemy.types import TypeEngine

from ..engine.statements import Ids, Rows, Sql, constant, param, query, record_of, records_of, spelled
from ..tables.columns import Id, holds_text

# A field's checked arguments. While SQL is being built, a `Param` stands for each value.
Arguments = dict[str, Any]

# Shorter values are not worth counting towards the size of the response as they are read.
_METERED_FROM_BYTES = 256


@dataclass(frozen=True, eq=False)
class Entity:
    """A type of the API, and the rows behind it."""

    name: str
    table: Table | None = None
    # Which rows exist for a requester. Every read of the entity passes through it.
    for_requesters: Callable[[FromClause], Sql] = lambda _: true()
    # Whether a reference to one always leads to a row.
    outlives_references: bool = False


@dataclass(frozen=True, eq=False)
class Source:
    """How a field is read."""

    # Given the parent's row, which is None at the root.
    sql: Callable[[Any, "Builder"], Sql]
    # For a reference, the parent's columns that `sql` uses, starting with the one that refers. A dataloader follows
    # their values in the parent that it is given. Any other source is read from the parent's stored row.
    columns: tuple[str, ...] = ()
    # Turns what SQL gave into the field's value.
    finish: Callable[[Any, Arguments], Any] | None = None
    # At the root: whether it finds one row by its key, so that requests can share its statement.
    is_lookup: bool = False


class Load(NamedTuple):
    source: Source
    arguments: Arguments


class Want(NamedTuple):
    """One field of an entity, and where in the row its value goes."""

    name: str
    key: str
    # What is wanted of the field's value, for each type that it may have.
    below: tuple["Selection", ...] = ()
    # None for the column of the same name, and for a field whose `Load` comes with each request.
    source: Source | None = None
    # Arguments that do not come from the request.
    fixed: tuple[tuple[str, Any], ...] = ()
    # For a row that goes into the response as it is: what takes the place of the key, and whether a reference that
    # leads to no row fails the statement, with `Contention`.
    alias: str | None = None
    required: bool = False

    def labelled(self, value: Sql) -> Sql:
        failure = case((func.require_current(false()), literal_column("NULL::record")))
        return (func.coalesce(value, failure) if self.required else value).label(self.alias or self.key)


@dataclass(frozen=True)
class Selection:
    entity: Entity
    wants: tuple[Want, ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Every request looks its statement up by a selection."""
        return hash((self.entity, self.wants))

    def below(self, name: str) -> list["Selection"]:
        return [selection for want in self.wants if want.name == name for selection in want.below]

    def has(self, name: str) -> bool:
        return any(want.name == name for want in self.wants)


def merged(selections: Iterable[Selection]) -> tuple[Selection, ...]:
    """One selection for each entity, in which each value is wanted once."""
    by_entity: dict[Entity, dict[str, Want]] = {}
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


@dataclass(frozen=True)
class Builder:
    """The field whose SQL is being built, and the means to build what lies below it."""

    for_requester: bool
    # By the key of each `Want` that has one.
    loads: Mapping[str, Load]
    want: Want

    @property
    def arguments(self) -> Arguments:
        load = self.loads.get(self.want.key)
        return load.arguments if load else dict(self.want.fixed)

    @property
    def selection(self) -> Selection:
        return self.want.below[0]

    def of(self, selection: Selection) -> "Builder":
        return replace(self, want=self.want._replace(below=(selection,)))

    def row(self) -> FromClause:
        table = self.selection.entity.table
        assert table is not None
        return table.alias()

    def visibility(self, entity: Entity, row: FromClause) -> list[Sql]:
        return [entity.for_requesters(row)] if self.for_requester else []

    def visible(self, entity: Entity, row: FromClause, *columns: Any) -> Rows:
        return query(row, *columns).where(*self.visibility(entity, row))

    def value(self, want: Want, row: Any) -> Sql:
        source = self.loads[want.key].source if want.key in self.loads else want.source
        return source.sql(row, replace(self, want=want)) if source else metered(spelled(row.c[want.name]))

    def columns(self, row: Any) -> list[Sql]:
        columns: list[Sql] = [want.labelled(self.value(want, row)) for want in self.selection.wants]
        return columns or [true().label("present")]

    def rows(self, row: FromClause, *conditions: Sql) -> Rows:
        return self.visible(self.selection.entity, row, *self.columns(row)).where(*conditions)

    def view(self, row: Any) -> Sql:
        """The selection, read from a row that the enclosing query has."""
        return record_of(select(*self.columns(row)).correlate_except(None))

    def one(self, condition: Callable[[FromClause], Sql]) -> Sql:
        row = self.row()
        return record_of(self.rows(row, condition(row)))

    def by_id(self, id_: Sql) -> Sql:
        return self.one(lambda row: row.c.id == id_)

    def in_order(self, ids: Sql, *extra: Callable[[FromClause], Sql]) -> Sql:
        row = self.row()
        listed = func.unnest(ids).table_valued("id", with_ordinality="place").render_derived()
        rows = self.rows(row, row.c.id == listed.c.id).add_columns(*(column(row) for column in extra))
        return records_of(rows.select_from(listed).correlate_except(row, listed).order_by(listed.c.place))

    def for_each_parent(self) -> Sql:
        """The selection, as `row`, for each object of the parameter `parents`. They hold its `parent_columns`."""
        columns = [column(name, Ids if name.endswith("_ids") else Id) for name in parent_columns(self.selection)]
        given = func.json_to_recordset(param("parents", JSON())).table_valued(*columns).render_derived(with_types=True)
        if all(_references(want) for want in self.selection.wants):
            found = self.view(given)
        else:
            stored = self.row()
            values = [self.value(w, given if _references(w) else stored).label(w.key) for w in self.selection.wants]
            found = record_of(self.visible(self.selection.entity, stored, *values).where(stored.c.id == given.c.id))
        return records_of(select(found.label("row")).select_from(given))


def _references(want: Want) -> tuple[str, ...]:
    return want.source.columns if want.source else ()


def parent_columns(selection: Selection) -> tuple[str, ...]:
    """What has to be known of an object to load these fields of it."""
    return tuple(dict.fromkeys(name for want in selection.wants for name in _references(want) or ("id",)))


@cache
def literal(word: str) -> Source:
    return Source(lambda _, __: cast(constant(word), Text))


def to_one(column: str) -> Source:
    return Source(lambda row, builder: builder.by_id(row.c[column]), (column,))


def to_many(column: str) -> Source:
    return Source(lambda row, builder: builder.in_order(row.c[column]), (column,))


SAME_ROW = Source(lambda row, builder: builder.view(row))


def metered(column: Sql) -> Sql:
    """Counts long values as they are read, so that an oversized response is stopped before it is built."""
    if not isinstance(column, ColumnClause) or not holds_text(column):
        return column
    size = func.octet_length(column if isinstance(column.type, Text) else cast(column, Text))
    return case((size < constant(_METERED_FROM_BYTES), column), (func.meter_response(size), column))
