"""Finding what earlier imports made."""

from functools import cache

from sqlalchemy import Column, Integer, Text, delete, func, select, true
from sqlalchemy.dialects.postgresql import ARRAY

from ..domain.rows import ImportRow
from .engine.database import Session
from .engine.statements import Ids, Statement, constant, exists, in_workspace, is_any, json_rows, param, query
from .tables import imports, metadata

_OF_KIND = (imports.c.source == param("source", Text()), imports.c.kind == param("kind", Text()))
_EXTERNAL_IDS = param("external_ids", ARRAY(Text))


class EarlierImport(ImportRow, total=False):
    # Whether what it made has been deleted since.
    deleted: bool


@cache
def _find(kind: str) -> Statement:
    subject = metadata.tables[kind]
    wanted = func.unnest(_EXTERNAL_IDS).table_valued("external_id").render_derived()
    deleted = ~exists(subject, subject.c.id == imports.c.subject_id)
    entry = query(imports, imports.c.external_id, imports.c.subject_id, imports.c.fingerprint, deleted.label("deleted"))
    # One probe for each id: a plan made while the table was empty would read all of the source's entries instead.
    found = entry.where(*_OF_KIND, imports.c.external_id == wanted.c.external_id).limit(constant(1)).lateral()
    return Statement(json_rows(select(found).select_from(wanted.join(found, true()))))


@cache
def _gaps(number: Column[int]) -> Statement:
    asked = (
        func.unnest(param("ids", Ids), param("numbers", ARRAY(Integer))).table_valued("id", "number").render_derived()
    )
    part = number.table.alias()
    following = query(part, func.min(part.c[number.name]))
    following = following.where(part.c.task_id == asked.c.id, part.c[number.name] >= asked.c.number)
    return Statement(json_rows(select(asked.c.id, asked.c.number).where(following.scalar_subquery() > asked.c.number)))


_NAMED = (is_any(imports.c.external_id, _EXTERNAL_IDS), is_any(imports.c.subject_id, param("ids", Ids)))
_FORGET = Statement(constant(0), delete(imports).where(in_workspace(imports), *_OF_KIND, *_NAMED).cte())


async def find(session: Session, source: str, kind: str, external_ids: list[str]) -> list[EarlierImport]:
    """`kind` is the name of the table that the things are in."""
    return await session.run(_find(kind), source=source, kind=kind, external_ids=external_ids)


async def forget(session: Session, source: str, kind: str, entries: list[EarlierImport]) -> None:
    external_ids, ids = [entry["external_id"] for entry in entries], [entry["subject_id"] for entry in entries]
    await session.run(_FORGET, source=source, kind=kind, external_ids=external_ids, ids=ids)


async def gaps(session: Session, number: Column[int], places: list[tuple[str, int]]) -> set[tuple[str, int]]:
    """Of these tasks' ids and numbers, those that are free in the column and below one that is taken."""
    ids, numbers = map(list, zip(*places, strict=True))
    return {(row["id"], row["number"]) for row in await session.run(_gaps(number), ids=ids, numbers=numbers)}
