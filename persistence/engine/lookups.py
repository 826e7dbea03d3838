"""Whole rows, for writes to decide on."""

from functools import cache
from typing import Any

from sqlalchemy import Table, func
from sqlalchemy.dialects.postgresql import ARRAY

from ...domain.vocabulary import Row
from .database import Session
from .statements import Statement, constant, is_any, json_rows, param, query, whole


@cache
def _rows_where(table: Table, matches: tuple[tuple[str, bool], ...]) -> Statement:
    conditions = [
        is_any(table.c[name], param(name, ARRAY(table.c[name].type)))
        if is_list
        else table.c[name] == param(name, table.c[name].type)
        for name, is_list in matches
    ]
    return Statement(json_rows(query(table, *whole(table)).where(*conditions)))


@cache
def _count(table: Table) -> Statement:
    return Statement(query(table, func.count()).scalar_subquery())


_NOTHING = Statement(constant(0))


async def rows(session: Session, table: Table, **matches: Any) -> list[Row]:
    """Rows whose columns equal the given values, or any of them where a list is given."""
    shape = tuple((name, isinstance(value, list)) for name, value in matches.items())
    return await session.run(_rows_where(table, shape), **matches)


async def row(session: Session, table: Table, **matches: Any) -> Row | None:
    return next(iter(await rows(session, table, **matches)), None)


async def by_id(session: Session, table: Table, ids: list[str]) -> dict[str, Row]:
    return {found["id"]: found for found in await rows(session, table, id=ids)} if ids else {}


async def count(session: Session, table: Table) -> int:
    return await session.run(_count(table))


async def touch(session: Session) -> None:
    """Confirms the credential and reads the clock."""
    await session.run(_NOTHING)
