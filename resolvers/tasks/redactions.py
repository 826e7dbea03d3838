"""Erasing text that should not have been stored, with every copy of it. Activities have their own, in activities.py.

An admin may erase anyone's words, and others only their own: an agent must not erase the terms of its approval.
"""

from sqlalchemy import Table

from ...domain.forms import form
from ...domain.refusals import Forbidden, NotFound
from ...domain.validation import uuid
from ...domain.vocabulary import ApprovalState, AttemptState, EventType, Input, Role, Row
from ...persistence import replays, tables
from ...persistence.engine import lookups
from ..core import results
from ..core.results import Result
from ..core.writes import WORKERS, Write, mutation
from .revisions import find_task

_REDACTED = "[redacted]"
_BY_ID = form(id=uuid)


@mutation(WORKERS, _BY_ID)
async def redact_attempt(write: Write, given: Input) -> Result:
    attempt = await _find(write, tables.attempts, given, "attempt")
    erased = _own_words(write, attempt, checkpoint="owner_id", reason="ended_by_id")
    if "reason" in erased and attempt["ended_as"] == AttemptState.FAILED:
        _erase_as_failure_reason(write, attempt["task_id"], attempt["reason"])
    if "reason" in erased and attempt["ended_as"] == AttemptState.PAUSED:
        asked = {"task_id": attempt["task_id"], "requested_at": attempt["ended_at"]}
        write.effects.update(tables.approvals, {"reason": _REDACTED}, **asked)
    _erase(write, tables.attempts, attempt, erased | ({"checkpoint": None} if "checkpoint" in erased else {}))
    return await _announce(write, attempt)


@mutation(WORKERS, _BY_ID)
async def redact_approval(write: Write, given: Input) -> Result:
    approval = await _find(write, tables.approvals, given, "approval")
    erased = _own_words(write, approval, reason="requested_by_id", decision="decided_by_id")
    if "reason" in erased:
        paused = {"task_id": approval["task_id"], "ended_as": AttemptState.PAUSED, "ended_at": approval["requested_at"]}
        write.effects.update(tables.attempts, {"reason": _REDACTED}, **paused)
    if "decision" in erased and approval["state"] == ApprovalState.REJECTED:
        _erase_as_failure_reason(write, approval["task_id"], approval["decision"])
    _erase(write, tables.approvals, approval, erased)
    return await _announce(write, approval)


@mutation(WORKERS, _BY_ID)
async def redact_usage(write: Write, given: Input) -> Result:
    entry = await _find(write, tables.usage_entries, given, "usage entry")
    authors = dict.fromkeys(("model", "workflow_run_id", "session_id"), "recorded_by_id")
    _erase(write, tables.usage_entries, entry, _own_words(write, entry, **authors))
    return await _announce(write, entry)


@mutation(WORKERS, form())
async def redact_task(write: Write, given: Input) -> Result:
    await write.session.begin()
    task = await find_task(write, given["id"])
    await replays.forget_task_text(write.session, task["id"])
    write.task_event(EventType.TEXT_REDACTED, task, subject_id=task["id"])
    return _result(task)


@mutation(WORKERS, _BY_ID)
async def redact_record(write: Write, given: Input) -> Result:
    await write.session.begin()
    record = await _find(write, tables.records, given, "record")
    await replays.forget_record_text(write.session, record)
    write.event(EventType.TEXT_REDACTED, record_id=record["id"], subject_id=record["id"])
    return _result(record)


async def _find(write: Write, table: Table, given: Input, noun: str) -> Row:
    row = await lookups.row(write.session, table, id=given["id"])
    if row is None:
        raise NotFound(noun)
    return row


def _own_words(write: Write, row: Row, **authors: str) -> Row:
    """Given the column that names each text's author, the new values of the texts that the caller may erase."""
    is_admin = write.caller.role == Role.ADMIN
    own = [text for text, author in authors.items() if is_admin or row[author] == write.caller.id]
    if not own:
        raise Forbidden("Only its author or an admin may redact this. Ask one of them.")
    return {text: _REDACTED for text in own if row[text] is not None}


def _erase(write: Write, table: Table, row: Row, values: Row) -> None:
    if values:
        write.effects.update(table, values, id=row["id"])


def _erase_as_failure_reason(write: Write, task_id: str, text: str) -> None:
    """Only where it is a copy: an imported task may have gone on after a failure."""
    write.effects.update(tables.tasks, {"failure_reason": _REDACTED}, id=task_id, failure_reason=text)


async def _announce(write: Write, row: Row) -> Result:
    if row["task_id"]:
        write.task_event(EventType.TEXT_REDACTED, await find_task(write, row["task_id"]), subject_id=row["id"])
    else:
        write.event(EventType.TEXT_REDACTED, subject_id=row["id"])
    return _result(row)


def _result(row: Row) -> Result:
    return results.stored("RedactionPayload", redacted_id=row["id"])
