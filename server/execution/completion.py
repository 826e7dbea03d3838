"""From rows to response data, a level of the response at a time.

graphql-core spends most of its time on each field of each object. Here a field is read for a whole level in one
pass. Anything unusual, such as introspection or a null where none may be, is left to graphql-core, on the same rows.
"""

from collections.abc import Mapping
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple, cast

import orjson
from graphql import GraphQLInterfaceType, GraphQLObjectType, GraphQLUnionType

from ...domain.vocabulary import Input, Row
from ...persistence.engine.database import response_too_large
from ...schema.root import graphql_schema
from .plans import Field, Plan, Shape

Arguments = Mapping[str, Input]


class Unusual(Exception):
    pass


def complete(shape: Shape, rows: list[Row], arguments: Arguments) -> list[Row]:
    objects = [shape.template.copy() for _ in rows]
    for field in shape.fields:
        if field.want is None:
            continue
        values = list(map(itemgetter(field.key), rows))
        if finish := field.read.finish:
            given = arguments.get(field.want.key, {})
            values = [finish(value, given) for value in values]
        if field.required and None in values:
            raise Unusual
        if field.shapes:
            values = _lists(field, values, arguments) if field.is_list else _objects(field, values, arguments)
        alias = field.alias
        for index, value in enumerate(values):
            objects[index][alias] = value
    return objects


def _lists(field: Field, lists: list[list[Row | None]], arguments: Arguments) -> list[Any]:
    members = list(chain.from_iterable(lists))
    if None in members:
        raise Unusual
    completed = iter(_objects(field, members, arguments))
    return [list(islice(completed, len(members))) for members in lists]


def _objects(field: Field, values: list[Any], arguments: Arguments) -> list[Any]:
    if len(field.shapes) > 1:
        return [value and complete(field.shapes[value["__typename"]], [value], arguments)[0] for value in values]
    (shape,) = field.shapes.values()
    rows = [value for value in values if value is not None]
    if not rows:
        return values
    completed = complete(shape, rows, arguments)
    if len(rows) == len(values):
        return completed
    remaining = iter(completed)
    return [None if value is None else next(remaining) for value in values]


def measure(value: Any, bytes_left: int) -> int:
    """Aliases repeat a value at no cost until it is written out, so it is measured first."""
    if isinstance(value, dict):
        for key, member in cast(Row, value).items():
            bytes_left = measure(member, bytes_left - len(key) - 4)
    elif isinstance(value, list):
        for member in cast(list[Any], value):
            bytes_left = measure(member, bytes_left - 1)
    else:
        bytes_left -= len(orjson.dumps(value))
    if bytes_left < 0:
        raise response_too_large()
    return bytes_left


class LibraryContext(NamedTuple):
    plan: Plan
    arguments: Arguments


def _resolve(row: Row, info: Any, **_: Any) -> Any:
    plan, arguments = cast(LibraryContext, info.context)
    field = plan.fields_by_node[info.parent_type.name, id(info.field_nodes[0])]
    assert field.want is not None
    value = row[field.key]
    return field.read.finish(value, arguments.get(field.want.key, {})) if field.read.finish else value


def _type_of(row: Row, *_: Any) -> str:
    return row["__typename"]


def _teach_library_to_read_rows() -> None:
    for type_ in graphql_schema.type_map.values():
        if isinstance(type_, GraphQLUnionType | GraphQLInterfaceType):
            type_.resolve_type = _type_of
        elif isinstance(type_, GraphQLObjectType) and not type_.name.startswith("__"):
            type_.is_type_of = None
            for field in type_.fields.values():
                field.resolve = _resolve


_teach_library_to_read_rows()
