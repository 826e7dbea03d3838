"""What is kept so that a retry gets its first answer again."""

import orjson
from sqlalchemy import JSON, Integer, Text, cast, func, select, true, update
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, array

from ..domain.rows import RecordRow, TaskRow
from . import requesters
from .engine.database import Session
from .engine.statements import (
    Ids,
    Statement,
    array_of,
    constant,
    exists,
    in_workspace,
    is_any,
    json_rows,
    param,
    query,
    whole,
)
from .tables import idempotency_keys, records, task_versions, tasks
from .tables.columns import Time, holds_text

# A failure's reason is set once and never edited, so an earlier version can only say that there was none.
_TASK_TEXT = [column.name for column in tasks.c if holds_text(column) and column is not tasks.c.failure_reason]
_RECORD_TEXT = [column.name for column in records.c if holds_text(column)]


def _with_history() -> Statement:
    """Only the first change to each column since the revision matters, however often it has changed again."""
    version = task_versions.alias()
    of_task = version.c.task_id == tasks.c.id
    changes = query(version, version.c.revision, func.unnest(version.c.names).label("name"))
    changes = changes.where(of_task, version.c.revision >= param("revision", Integer())).subquery()
    firsts = array_of(select(func.min(changes.c.revision)).group_by(changes.c.name))
    needed = query(version, version.c.overwritten).where(of_task, is_any(version.c.revision, firsts))
    rows = query(tasks, *whole(tasks), array_of(needed.order_by(version.c.revision.desc())).label("_overwritten"))
    return Statement(json_rows(rows.where(is_any(tasks.c.id, param("ids", Ids)), requesters.may_see(tasks))))


def _used_keys() -> Statement:
    asked = func.unnest(param("agent_ids", Ids), param("keys", ARRAY(Text)))
    asked = asked.table_valued("agent_id", "key", with_ordinality="place").render_derived()
    stored = idempotency_keys.alias()
    is_used = exists(stored, stored.c.agent_id == asked.c.agent_id, stored.c.key == asked.c.key)
    return Statement(func.to_json(array_of(select(asked.c.place - constant(1)).where(is_used.is_(true())))))


def _forget_task_text() -> Statement:
    c, text = task_versions.c, cast(array([constant(name) for name in _TASK_TEXT]), ARRAY(Text))
    rest = cast(c.overwritten, JSONB).op("-", return_type=JSONB)(text)
    names = func.array(select(func.jsonb_object_keys(rest)).correlate(task_versions).scalar_subquery())
    with_text = update(task_versions).where(
        in_workspace(task_versions), c.task_id == param("id"), c.names.overlap(text)
    )
    return Statement(constant(0), with_text.values(overwritten=cast(rest, JSON), names=names).cte())


def _forget_record_text() -> Statement:
    c, path = idempotency_keys.c, constant("{payload,record}")
    receipt = cast(c.receipt, JSONB)
    shown = receipt.op("#>", return_type=JSONB)(path)
    current = shown.op("||")(cast(param("text", Text()), JSONB))
    while_it_changed = c.created_at.between(param("created_at", Time), param("updated_at", Time))
    of_record = func.jsonb_extract_path_text(shown, constant("id")) == param("id", Text())
    receipts = update(idempotency_keys).where(in_workspace(idempotency_keys), while_it_changed, of_record)
    return Statement(constant(0), receipts.values(receipt=cast(func.jsonb_set(receipt, path, current), JSON)).cte())


_WITH_HISTORY, _USED_KEYS = _with_history(), _used_keys()
_FORGET_TASK_TEXT, _FORGET_RECORD_TEXT = _forget_task_text(), _forget_record_text()


async def tasks_now_and_then(session: Session, ids: list[str], revision: int) -> list[tuple[TaskRow, TaskRow]]:
    """Each task that still exists, as it is now and as it was at a revision."""
    pairs: dict[str, tuple[TaskRow, TaskRow]] = {}
    for_requester = session.caller.sees_only_own_tasks
    for task in await session.run(_WITH_HISTORY, ids=ids, revision=revision, for_requester=for_requester):
        then = task | {"revision": revision}
        for overwritten in task["_overwritten"]:
            then |= overwritten
        pairs[task["id"]] = task, then
    return [pairs[task_id] for task_id in ids if task_id in pairs]


async def used_keys(session: Session, keys: list[tuple[str, str]]) -> list[int]:
    """Given agents' ids and their keys, the places in the list of those that a write has used."""
    return await session.run(_USED_KEYS, agent_ids=[agent for agent, _ in keys], keys=[key for _, key in keys])


async def forget_task_text(session: Session, task_id: str) -> None:
    """From here on, replays of earlier writes show the text that the task has."""
    await session.run(_FORGET_TASK_TEXT, id=task_id)


async def forget_record_text(session: Session, record: RecordRow) -> None:
    """From here on, replays of earlier writes show the text that the record has now."""
    text = orjson.dumps({name: value for name, value in record.items() if name in _RECORD_TEXT}).decode()
    period = {"created_at": record["created_at"], "updated_at": record["updated_at"]}
    await session.run(_FORGET_RECORD_TEXT, id=record["id"], text=text, **period)
