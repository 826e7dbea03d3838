"""Runs selections. A statement is compiled once for each shape of selection and arguments, whatever the document."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple, cast

import orjson
from sqlalchemy import func

from ...domain import limits
from ..engine import group_read
from ..engine.database import Session, response_too_large
from ..engine.statements import Statement
from .builder import Arguments, Builder, Load, Param, Selection, Source, Want

# By the key of each `Want` that has one.
Loads = Mapping[str, Load]
# The values of a selection, by the keys of its wants.
Selected = dict[str, Any]

_ROOT = "root"
_SHAPING = (bool, Enum, tuple)
# Numbers that the planner needs to see.
_WRITTEN_OUT = ("first", "band")


class _Object(NamedTuple):
    members: tuple[tuple[str, Any], ...]


class Reader:
    """The reads of one response, which together stay within the limit on its size."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._bytes_left = limits.RESPONSE_BYTES

    async def root_field(self, want: Want, loads: Loads) -> Any:
        return orjson.loads(await self.root_field_as_json(want, loads))

    async def root_field_as_json(self, want: Want, loads: Loads) -> str:
        # Under one fixed key, the same field shares a statement wherever it stands in a document.
        load = loads[want.key]
        return await self._read(Want("", _ROOT, want.below), {**loads, _ROOT: load}, {}, load.source.is_lookup)

    async def fields_of(self, parents: Sequence[object], selection: Selection, loads: Loads) -> list[Selected | None]:
        """Each parent is a JSON object of the selection's `parent_columns`. One that no longer exists gives None."""
        params = {"parents": orjson.dumps(parents).decode()}
        found = await self._read(Want("", "", (selection,)), loads, params, is_lookup=len(parents) == 1)
        return [each["row"] for each in orjson.loads(found)]

    async def _read(self, want: Want, loads: Loads, params: Arguments, is_lookup: bool) -> str:
        shapes = tuple((k, loads[k].source, split(loads[k].arguments, params)) for k in _keys(want) if k in loads)
        statement = _statement(want, shapes, self._session.caller.sees_only_own_tasks)
        run = group_read.run_raw if is_lookup else Session.run_raw
        text = await run(self._session, statement, params)
        self._bytes_left -= len(text)
        if self._bytes_left < 0:
            raise response_too_large()
        return text


def split(value: Any, params: Arguments) -> Any:
    """Moves values into `params`. What stays shapes the SQL: switches, enums, tuples of them, and absence."""
    if value is None or isinstance(value, _SHAPING):
        return cast(Any, value)
    if isinstance(value, dict):
        members = cast(Arguments, value).items()
        return _Object(tuple((name, v if name in _WRITTEN_OUT else split(v, params)) for name, v in members))
    name = f"p{len(params)}"
    params[name] = value
    return Param(name, type(value))


def joined(shape: Any) -> Any:
    """The arguments that `split` took apart, with a `Param` for each value."""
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
def _statement(want: Want, shapes: tuple[tuple[str, Source, Any], ...], for_requester: bool) -> Statement:
    builder = Builder(for_requester, {key: Load(source, joined(shape)) for key, source, shape in shapes}, want)
    return Statement(func.to_json(builder.value(want, None) if want.key == _ROOT else builder.for_each_parent()))
