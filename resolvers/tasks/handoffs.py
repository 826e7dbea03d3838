"""A task's handoff and a record's brief, as text for a prompt."""

from collections.abc import Callable
from typing import Any

import orjson

from ...domain import limits
from ...domain.callers import Caller
from ...domain.errors import BadUserInput, LimitExceeded
from ...domain.prompts import Section, inline, quoted, render
from ...domain.vocabulary import Input, Row
from ...persistence.selection.builder import Selection, Want
from ..reads import Read

_WEIGHT = 100


def _of(entity: str, *plain: str, **related: Selection | tuple[Selection, int]) -> Selection:
    """A relation given with a number is a page of that many."""
    wants = [Want(name, name) for name in plain]
    for name, below in related.items():
        if isinstance(below, Selection):
            wants.append(Want(name, name, (below,)))
        else:
            wants.append(Want(name, name, (_of("Connection", "total_count", nodes=below[0]),), (("first", below[1]),)))
    return Selection(entity, tuple(wants))


_NAME = _of("Agent", "name")
_ACTIVITY = _of("Activity", "type", "body", "source_refs", "created_at", author=_NAME)
_RECORD = _of("Record", "id", "type", "name", "description", "external_ref")
_SUMMARY = ("number", "title", "status", "priority", "due_at")
_FINISHED_WITH = _of("Task", *_SUMMARY, "failure_reason", outcome=_ACTIVITY)

_HANDOFF = _of(
    "Task",
    *_SUMMARY,
    *("id", "description", "labels", "intent", "payload_ref", "custom_fields", "checkpoint", "failure_reason"),
    parent=_of("Task", *_SUMMARY),
    links=_of("Link", record=_RECORD),
    attempts=(_of("Attempt", "number", "state", "claimed_at", "reason", owner=_NAME), 20),
    approvals=(_of("Approval", "state", "superseded", "reason", "decision", decided_by=_NAME), 10),
    waits_for=(_FINISHED_WITH, 30),
    subtasks=(_FINISHED_WITH, 30),
    activities=(_ACTIVITY, 20),
)
_BRIEF = _of("Brief", record=_RECORD, outstanding_tasks=(_of("Task", *_SUMMARY), 500), activities=(_ACTIVITY, 50))


def _lines(*lines: str | None) -> str:
    return "\n".join(line for line in lines if line)


def _labelled(label: str, text: str | None) -> str | None:
    return f"{label}:\n{quoted(text)}\n" if text else None


def _fact(label: str, value: str | None) -> str | None:
    return f"- {label}: {inline(value)}" if value else None


def _json(value: Any) -> str | None:
    return None if value is None else orjson.dumps(value).decode()


def _summary(task: Row) -> str:
    due = f", due {task['due_at']}" if task["due_at"] else ""
    return f"Task #{task['number']} ({task['status']}, {task['priority']}{due}): {inline(task['title'])}"


def _finished_with(task: Row) -> str:
    outcome = task["outcome"] and _body(task["outcome"])
    return _lines(_summary(task), outcome, _labelled("Reason", task["failure_reason"])).rstrip()


def _record(record: Row) -> str:
    reference = f", {inline(record['external_ref'])}" if record["external_ref"] else ""
    heading = f"{record['type'].title()} ({record['id']}{reference}): {inline(record['name'])}"
    return _lines(heading, quoted(record["description"] or ""))


def _body(activity: Row) -> str:
    if activity["body"] is None:
        return "(redacted)"
    return _lines(quoted(activity["body"]), *(_fact("Source", ref) for ref in activity["source_refs"]))


def _activity(activity: Row) -> str:
    kind = activity["type"].removeprefix("TASK_").title()
    return _lines(f"{kind} at {activity['created_at']} by {inline(activity['author']['name'])}", _body(activity))


def _attempt(attempt: Row) -> str:
    who = f"claimed at {attempt['claimed_at']} by {inline(attempt['owner']['name'])}"
    return _lines(f"Attempt {attempt['number']}, {attempt['state']}, {who}", quoted(attempt["reason"] or ""))


def _approval(approval: Row) -> str:
    decider = f" by {inline(approval['decided_by']['name'])}" if approval["decided_by"] else ""
    stale = " (superseded: the task has changed since)" if approval["superseded"] else ""
    asked, decided = _labelled("Asked", approval["reason"]), _labelled("Decision", approval["decision"])
    return _lines(f"{approval['state']}{stale}{decider}", asked, decided).rstrip()


def _section(heading: str, page: Row, entry: Callable[[Row], str]) -> Section:
    return Section(f"## {heading}", [entry(node) for node in page["nodes"]], page["total_count"])


def _handoff(task: Row, arguments: Input) -> str:
    facts = _lines(
        _fact("Id", task["id"]),
        _fact("Part of", task["parent"] and _summary(task["parent"])),
        _fact("Labels", ", ".join(task["labels"])),
        _fact("Intent", task["intent"]),
        _fact("Payload", task["payload_ref"]),
        _fact("Failure", task["failure_reason"]),
        _fact("Custom fields", _json(task["custom_fields"] or None)),
    )
    checkpoint = _json(task["checkpoint"])
    sections = [
        Section("# Task", [_summary(task), *([quoted(task["description"])] if task["description"] else []), facts]),
        Section("## Last checkpoint", [quoted(checkpoint)] if checkpoint else []),
        _section("Approvals", task["approvals"], _approval),
        _section("Attempts", task["attempts"], _attempt),
        Section("## Records", [_record(link["record"]) for link in task["links"]]),
        _section("Waited for", task["waits_for"], _finished_with),
        _section("Subtasks", task["subtasks"], _finished_with),
        _section("Recent activity", task["activities"], _activity),
    ]
    return render(sections, arguments["max_chars"])


def _brief(brief: Row, arguments: Input) -> str:
    sections = [
        Section("# Brief", [_record(brief["record"])]),
        _section("Outstanding tasks", brief["outstanding_tasks"], _summary),
        _section("Recent activity", brief["activities"], _activity),
    ]
    return render(sections, arguments["max_chars"])


def _check_length(_caller: Caller, given: Input) -> Input:
    if given["max_chars"] > limits.PROMPT:
        raise LimitExceeded(f"maxChars: the limit is {limits.PROMPT:,}.")
    if given["max_chars"] < 1:
        raise BadUserInput("maxChars: must be at least 1.")
    return given


HANDOFF = Read(_check_length, finish=_handoff, source="itself", needs=_HANDOFF, weight=_WEIGHT)
BRIEF_MARKDOWN = Read(_check_length, finish=_brief, source="itself", needs=_BRIEF, weight=10 * _WEIGHT)
