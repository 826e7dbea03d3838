"""Erasing text that should not have been stored, with every copy of it. Activities have their own, in activities.py.

An admin may erase anyone's words, and others only their own: an agent must not erase the terms of its approval.
"""

from typing import TypeVar, cast

from strawberry import ID

from ...domain.refusals import Forbidden
from ...domain.rows import ApprovalRow, AttemptRow, UsageEntryRow
from ...domain.validation import task_ref
from ...domain.vocabulary import ApprovalState, AttemptState, EventType, Role
from ...persistence import replays, tables
from ...persistence.engine import effects, lookups
from ...persistence.tables.columns import TableOf
from ...schema.core.arguments import RedactInput
from ...schema.payloads import RedactionPayload
from ..core.writes import WORKERS, Write, transition
from .revisions import find_task

OfTask = TypeVar("OfTask", AttemptRow, ApprovalRow, UsageEntryRow)

_REDACTED = "[redacted]"


@transition("redact_attempt", WORKERS)
async def redact_attempt(write: Write, input: RedactInput) -> RedactionPayload:
    attempt = await write.existing(tables.attempts, {"id": input.id}, "attempt")
    erased = _own_words(write, attempt, checkpoint=attempt["owner_id"], reason=attempt["ended_by_id"])
    if "reason" in erased and attempt["ended_as"] == AttemptState.FAILED:
        _erase_as_failure_reason(write, attempt["task_id"], attempt["reason"])
    if "reason" in erased and attempt["ended_as"] == AttemptState.PAUSED:
        asked: ApprovalRow = {"task_id": attempt["task_id"], "requested_at": str(attempt["ended_at"])}
        write.effects.update(tables.approvals, {"reason": _REDACTED, "options": []}, asked)
    if write.caller.role == Role.ADMIN or attempt["owner_id"] == write.caller.id:
        write.effects.update(tables.reports, {"progress": None, "output": None}, {"attempt_id": input.id})
    if "checkpoint" in erased:
        erased["checkpoint"] = None
    return await _erase(write, tables.attempts, attempt, erased)


@transition("redact_approval", WORKERS)
async def redact_approval(write: Write, input: RedactInput) -> RedactionPayload:
    approval = await write.existing(tables.approvals, {"id": input.id}, "approval")
    erased = _own_words(write, approval, reason=approval["requested_by_id"], decision=approval["decided_by_id"])
    if "reason" in erased:
        erased["options"] = []
        paused: AttemptRow = {"task_id": approval["task_id"], "ended_at": approval["requested_at"]}
        write.effects.update(tables.attempts, {"reason": _REDACTED}, paused | {"ended_as": AttemptState.PAUSED})
    if "decision" in erased and approval["state"] == ApprovalState.REJECTED:
        _erase_as_failure_reason(write, approval["task_id"], approval["decision"])
    return await _erase(write, tables.approvals, approval, erased)


@transition("redact_usage", WORKERS)
async def redact_usage(write: Write, input: RedactInput) -> RedactionPayload:
    entry = await write.existing(tables.usage_entries, {"id": input.id}, "usage entry")
    author = entry["recorded_by_id"]
    erased = _own_words(write, entry, model=author, workflow_run_id=author, session_id=author)
    return await _erase(write, tables.usage_entries, entry, erased)


@transition("redact_task", WORKERS, id=task_ref)
async def redact_task(write: Write, input: RedactInput) -> RedactionPayload:
    await write.session.begin()
    task = await find_task(write, input.id)
    # So that no edit gives it back a resource whose row is about to be deleted.
    await effects.require_settled(write.session, tables.tasks, task["id"], task["revision"])
    await replays.forget_task_text(write.session, task["id"])
    for resource in await lookups.rows(write.session, tables.resources, {"task_id": task["id"]}):
        if resource["name"] not in task["resources"]:
            write.effects.delete(tables.resources, {"name": resource["name"], "claim_id": resource["claim_id"]})
    write.task_event(EventType.TEXT_REDACTED, task, {"subject_id": task["id"]})
    return RedactionPayload(redacted_id=ID(task["id"]))


@transition("redact_record", WORKERS)
async def redact_record(write: Write, input: RedactInput) -> RedactionPayload:
    await write.session.begin()
    await replays.forget_record_text(write.session, await write.existing(tables.records, {"id": input.id}, "record"))
    write.event(EventType.TEXT_REDACTED, {"record_id": input.id, "subject_id": input.id})
    return RedactionPayload(redacted_id=input.id)


def _own_words(write: Write, row: OfTask, **authors: str | None) -> OfTask:
    """Given the author of each column of text, the new values of those that the caller may erase."""
    own = [text for text, author in authors.items() if write.caller.role == Role.ADMIN or author == write.caller.id]
    if not own:
        raise Forbidden("Only its author or an admin may redact this. Ask one of them.")
    return cast(OfTask, {text: _REDACTED for text in own if row[text] is not None})


def _erase_as_failure_reason(write: Write, task_id: str, text: str | None) -> None:
    """Only where it is a copy: an imported task may have gone on after a failure."""
    write.effects.update(tables.tasks, {"failure_reason": _REDACTED}, {"id": task_id, "failure_reason": text})


async def _erase(write: Write, table: TableOf[OfTask], row: OfTask, values: OfTask) -> RedactionPayload:
    if values:
        write.effects.update(table, values, cast(OfTask, {"id": row["id"]}))
    if task_id := row["task_id"]:
        write.task_event(EventType.TEXT_REDACTED, await find_task(write, task_id), {"subject_id": row["id"]})
    else:
        write.event(EventType.TEXT_REDACTED, {"subject_id": row["id"]})
    return RedactionPayload(redacted_id=ID(row["id"]))
