"""From rows to response data, a level of the response at a time.

graphql-core spends most of its time on each field of each object. Here a field is read for a whole level in one pass.
"""

from itertools import chain, islice
from operator import itemgetter
from typing import Any, cast

import orjson

from ...persistence.engine.database import response_too_large
from ...persistence.selection.reader import Loads, Selected
from .errors import JsonObject
from .plans import Field, Shape


class UnexpectedNull(Exception):
    """A field that cannot be null is, as when its object was deleted between two statements."""


def complete(shape: Shape, rows: list[Selected], loads: Loads) -> list[JsonObject]:
    objects = [shape.template.copy() for _ in rows]
    for field in shape.fields:
        if field.want is None:
            continue
        values = values_of(field, rows, loads)
        if field.required and None in values:
            raise UnexpectedNull
        if field.shapes:
            values = _lists(field, values, loads) if field.is_list else _objects(field, values, loads)
        alias = field.alias
        for index, value in enumerate(values):
            objects[index][alias] = value
    return objects


def values_of(field: Field, rows: list[Selected], loads: Loads) -> list[Any]:
    values = list(map(itemgetter(field.key), rows))
    source, arguments = loads.get(field.call or "", (field.hints.source, {}))
    if source and (finish := source.finish):
        return [None if value is None else finish(value, arguments) for value in values]
    return values


def _lists(field: Field, lists: list[list[Selected | None] | None], loads: Loads) -> list[Any]:
    members = list(chain.from_iterable(filter(None, lists)))
    if None in members:
        raise UnexpectedNull
    completed = iter(_objects(field, members, loads))
    return [members and list(islice(completed, len(members))) for members in lists]


def _objects(field: Field, values: list[Any], loads: Loads) -> list[Any]:
    if len(field.shapes) > 1:
        return [value and complete(field.shapes[value["__typename"]], [value], loads)[0] for value in values]
    (shape,) = field.shapes.values()
    rows = [value for value in values if value is not None]
    if not rows:
        return values
    completed = complete(shape, rows, loads)
    if len(rows) == len(values):
        return completed
    remaining = iter(completed)
    return [None if value is None else next(remaining) for value in values]


def measure(value: Any, bytes_left: int) -> int:
    """Aliases repeat a value at no cost until it is written out, so it is measured first."""
    if isinstance(value, dict):
        for key, member in cast(JsonObject, value).items():
            bytes_left = measure(member, bytes_left - len(key) - 4)
    elif isinstance(value, list):
        for member in cast(list[Any], value):
            bytes_left = measure(member, bytes_left - 1)
    else:
        bytes_left -= len(orjson.dumps(value))
    if bytes_left < 0:
        raise response_too_large()
    return bytes_left
