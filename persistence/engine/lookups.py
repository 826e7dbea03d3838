"""Whole rows, for writes to decide on."""

from collections.abc import Iterable
from functools import cache
from typing import Any, cast

from sqlalchemy import Table, func
from sqlalchemy.dialects.postgresql import ARRAY

from ...domain.rows import Row
from ..tables import agents
from ..tables.columns import TableOf
from . import group_read
from .database import Session
from .statements import Sql, Statement, constant, is_any, json_rows, param, query, whole


@cache
def _rows_where(table: Table, names: tuple[str, ...]) -> Statement:
    conditions = [table.c[name] == param(name, table.c[name].type) for name in names]
    return Statement(json_rows(query(table, *whole(table)).where(*conditions)))


@cache
def _rows_among(table: Table, name: str) -> Statement:
    among = is_any(table.c[name], param("values", ARRAY(table.c[name].type)))
    return Statement(json_rows(query(table, *whole(table)).where(among)))


@cache
def _count(table: Table) -> Statement:
    return Statement(query(table, func.count()).scalar_subquery())


_NOTHING = Statement(constant(0))


def agent_revisions(ids: Sql) -> Sql:
    """For `Session.adopt_if_unchanged`."""
    agent = agents.alias()
    return (
        query(agent, func.json_object_agg(agent.c.id, agent.c.revision))
        .where(is_any(agent.c.id, ids))
        .scalar_subquery()
    )


async def rows(session: Session, table: TableOf[Row], where: Row | None = None) -> list[Row]:
    matches = cast(dict[str, Any], where or {})
    return await session.run(_rows_where(table, tuple(matches)), **matches)


async def row(session: Session, table: TableOf[Row], where: Row) -> Row | None:
    """`where` is one of the table's keys."""
    matches = cast(dict[str, Any], where)
    return next(iter(await group_read.run(session, _rows_where(table, tuple(matches)), **matches)), None)


async def among(session: Session, table: TableOf[Row], column: str, values: list[Any]) -> list[Row]:
    return await group_read.run(session, _rows_among(table, column), values=values) if values else []


async def by_id(session: Session, table: TableOf[Row], ids: Iterable[str | None]) -> dict[str, Row]:
    return {cast(Any, found)["id"]: found for found in await among(session, table, "id", list(set(filter(None, ids))))}


async def count(session: Session, table: Table) -> int:
    return await session.run(_count(table))


async def touch(session: Session) -> None:
    """Confirms the credential and reads the clock."""
    await session.run(_NOTHING)
