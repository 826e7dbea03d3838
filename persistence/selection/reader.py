"""Runs selections. A statement is compiled once for each shape of selection and arguments, whatever the document."""

from collections.abc import Iterator, Mapping
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple, cast

import orjson

from ...domain import limits
from ...domain.vocabulary import Row
from ..engine.database import Session, response_too_large
from ..engine.statements import Ids, Statement, param
from ..entities import ENTITIES
from .builder import Param, Reading, Selection, Want

# The checked arguments of each field that has any, by the key of its `Want`.
Arguments = Mapping[str, dict[str, Any]]

_ROOT = "root"
_SHAPING = (bool, Enum, tuple)
# Numbers that the planner needs to see.
_WRITTEN_OUT = ("first", "band")


class _Object(NamedTuple):
    members: tuple[tuple[str, Any], ...]


class Reader:
    """The reads of one response, which together stay within the limit on its size."""

    def __init__(self, session: Session, arguments: Arguments) -> None:
        self.session = session
        self.arguments = arguments
        self._bytes_left = limits.RESPONSE_BYTES

    async def root_field(self, want: Want) -> Any:
        # Under one fixed key, the same field shares a statement wherever it stands in a document.
        arguments = {**self.arguments, _ROOT: self.arguments.get(want.key, {})}
        return await self._read(Want(want.name, _ROOT, want.below), arguments, {})

    async def rows(self, selection: Selection, ids: list[str]) -> dict[str, Row]:
        """The rows that exist and the caller can see, by id."""
        rows: list[Row] = await self._read(Want("", "", (selection,)), self.arguments, {"ids": ids})
        return {row["_id"]: row for row in rows}

    async def _read(self, want: Want, arguments: Arguments, params: Row) -> Any:
        shapes = tuple((key, split(arguments[key], params)) for key in _keys(want) if key in arguments)
        text = await self.session.run_raw(_statement(want, shapes, self.session.caller.sees_only_own_tasks), params)
        self._bytes_left -= len(text)
        if self._bytes_left < 0:
            raise response_too_large()
        return orjson.loads(text)


def split(value: Any, params: Row) -> Any:
    """Moves values into `params`. What stays shapes the SQL: switches, enums, tuples of them, and absence."""
    if value is None or isinstance(value, _SHAPING):
        return cast(Any, value)
    if isinstance(value, dict):
        members = cast(Row, value).items()
        return _Object(tuple((name, v if name in _WRITTEN_OUT else split(v, params)) for name, v in members))
    name = f"p{len(params)}"
    params[name] = value
    return Param(name, type(value))


def joined(shape: Any) -> Any:
    return {name: joined(member) for name, member in shape.members} if isinstance(shape, _Object) else shape


@lru_cache(maxsize=1024)
def _keys(want: Want) -> tuple[str, ...]:
    def walk(want: Want) -> Iterator[str]:
        if want.key != want.name:
            yield want.key
        for selection in want.below:
            for below in selection.wants:
                yield from walk(below)

    return tuple(dict.fromkeys(walk(want)))


@lru_cache(maxsize=512)
def _statement(want: Want, shapes: tuple[tuple[str, Any], ...], only_own: bool) -> Statement:
    reading = Reading(ENTITIES, only_own, {key: joined(shape) for key, shape in shapes}, want)
    return Statement(reading.value("Query", None) if want.key == _ROOT else reading.by_ids(param("ids", Ids)))
