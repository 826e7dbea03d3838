"""A task's handoff and a record's brief, as text for a prompt."""

from collections.abc import Callable
from typing import Any

import orjson

from ...domain import limits
from ...domain.errors import BadUserInput, LimitExceeded
from ...domain.prompts import Section, inline, quoted, render
from ...domain.vocabulary import FINAL, ActivityType, ApprovalKind, ApprovalState, Review
from ...persistence import computed, entities, relations, task_lists
from ...persistence.engine.database import Session
from ...persistence.selection.builder import SAME_ROW, Arguments, Entity, Selection, Source, Want, to_many, to_one
from ...persistence.selection.paging import Pages
from ...persistence.selection.reader import Reader, Selected

_TO_REVIEW = "Check this outcome against the task below. Then approve it, or request changes."
_INSTRUCTIONS_SHOWN = 20
_PAGE = Entity("Connection")
# JSON allows these within a string, where quoting would take them for the end of a line.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def _of(entity: Entity, *columns: str, **others: Source | Want) -> Selection:
    wants = [Want(name, name) for name in columns]
    for name, read in others.items():
        wants.append(Want(name, name, source=read) if isinstance(read, Source) else read._replace(name=name, key=name))
    return Selection(entity, tuple(wants))


def _related(source: Source, selection: Selection) -> Want:
    return Want("", "", (selection,), source)


def _first(count: int, source: Pages, node: Selection, **arguments: object) -> Want:
    page = Selection(_PAGE, (Want("total_count", "total_count"), Want("nodes", "nodes", (node,))))
    return Want("", "", (page,), source, (("first", count), *arguments.items()))


def _name_of(column: str) -> Want:
    return _related(to_one(column), _of(entities.AGENT, "name"))


_ACTIVITY = _of(entities.ACTIVITY, "type", "body", "source_refs", "data", "created_at", author=_name_of("author_id"))
_ATTEMPT = _of(
    entities.ATTEMPT,
    *("number", "is_review", "claimed_at"),
    progress=computed.progress,
    state=computed.attempt_state,
    reason=computed.attempt_reason,
    owner=_name_of("owner_id"),
)
_APPROVAL = _of(
    entities.APPROVAL,
    *("kind", "state", "reason", "options", "decision"),
    superseded=computed.superseded,
    decided_by=_name_of("decided_by_id"),
)
_RECORD = _of(entities.RECORD, "id", "type", "name", "description", "external_ref")
_SUMMARY = ("number", "title", "status", "priority", "due_at")
_FINISHED_WITH = _of(entities.TASK, *_SUMMARY, "failure_reason", outcome=_related(to_one("outcome_id"), _ACTIVITY))
_INSTRUCTIONS = _of(
    entities.TASK,
    ids=relations.instruction_ids,
    newest=_first(limits.HANDOFF_INSTRUCTIONS, relations.activities_of_task, _ACTIVITY, type=ActivityType.INSTRUCTION),
)

IN_HANDOFF = _of(
    entities.TASK,
    *(*_SUMMARY, "id", "description", "labels", "intent", "payload_ref", "input", "custom_fields", "failure_reason"),
    *("review", "resources"),
    submission=_related(relations.submission, _ACTIVITY),
    instructions=_first(_INSTRUCTIONS_SHOWN, relations.activities_of_task, _ACTIVITY, type=ActivityType.INSTRUCTION),
    checkpoint=computed.latest_checkpoint,
    parent=_related(to_one("parent_id"), _of(entities.TASK, *_SUMMARY)),
    records=_related(to_many("record_ids"), _RECORD),
    attempts=_first(20, relations.attempts, _ATTEMPT),
    approvals=_first(10, relations.approvals, _APPROVAL),
    blockers=_first(30, task_lists.all_blockers, _FINISHED_WITH),
    subtasks=_first(30, task_lists.subtasks, _FINISHED_WITH),
    activities=_first(20, relations.activities_of_task, _ACTIVITY, except_type=ActivityType.INSTRUCTION),
)
IN_BRIEF = _of(
    entities.BRIEF,
    record=_related(SAME_ROW, _RECORD),
    outstanding_tasks=_first(500, task_lists.outstanding_for_record, _of(entities.TASK, *_SUMMARY)),
    activities=_first(50, relations.activities_of_record, _ACTIVITY),
)


def _lines(*lines: str | None) -> str:
    return "\n".join(line for line in lines if line)


def _labelled(label: str, text: str | None) -> str | None:
    return f"{label}:\n{quoted(text)}\n" if text else None


def _fact(label: str, value: str | None) -> str | None:
    return f"- {label}: {inline(value)}" if value else None


def _json(value: Any) -> str | None:
    return None if value is None else orjson.dumps(value).decode().translate(_LINE_BREAKS)


def _summary(task: Selected) -> str:
    due = f", due {task['due_at']}" if task["due_at"] else ""
    return f"Task #{task['number']} ({task['status']}, {task['priority']}{due}): {inline(task['title'])}"


def _finished_with(task: Selected) -> str:
    outcome = task["outcome"] and _body(task["outcome"])
    return _lines(_summary(task), outcome, _labelled("Reason", task["failure_reason"])).rstrip()


def _record(record: Selected) -> str:
    reference = f", {inline(record['external_ref'])}" if record["external_ref"] else ""
    heading = f"{record['type'].title()} ({record['id']}{reference}): {inline(record['name'])}"
    return _lines(heading, quoted(record["description"] or ""))


def _body(activity: Selected) -> str:
    if activity["body"] is None:
        return "(redacted)"
    sources, data = (_fact("Source", ref) for ref in activity["source_refs"]), _json(activity["data"])
    return _lines(quoted(activity["body"]), *sources, data and f"\nData:\n{quoted(data)}")


def _activity(activity: Selected) -> str:
    kind = activity["type"].removeprefix("TASK_").title()
    return _lines(f"{kind} at {activity['created_at']} by {inline(activity['author']['name'])}", _body(activity))


def _attempt(attempt: Selected) -> str:
    claimed = "claimed for review" if attempt["is_review"] else "claimed"
    who = f"{claimed} at {attempt['claimed_at']} by {inline(attempt['owner']['name'])}"
    progress = _fact("Last progress", attempt["progress"])
    return _lines(f"Attempt {attempt['number']}, {attempt['state']}, {who}", progress, quoted(attempt["reason"] or ""))


def _approval(approval: Selected) -> str:
    decider = f" by {inline(approval['decided_by']['name'])}" if approval["decided_by"] else ""
    stale = " (superseded: the task has changed since)" if approval["superseded"] else ""
    asked = (
        "Submitted for review" if approval["kind"] == ApprovalKind.REVIEW else _labelled("Asked", approval["reason"])
    )
    options = (_fact("Option", option) for option in approval["options"])
    decided = _labelled("Answer" if approval["state"] == ApprovalState.ANSWERED else "Decision", approval["decision"])
    return _lines(f"{approval['state']}{stale}{decider}", asked, *options, decided).rstrip()


def _leading(task: Selected) -> list[Section]:
    """What has been said to whoever takes the task next."""
    approvals = [] if task["status"] in FINAL else task["approvals"]["nodes"]
    last_review = [each for each in approvals if each["kind"] == ApprovalKind.REVIEW][:1]
    changes = [each for each in last_review if each["state"] == ApprovalState.CHANGES_REQUESTED]
    # The newest few, oldest first, so that a later one overrides.
    instructions = [_activity(each) for each in reversed(task["instructions"]["nodes"][:_INSTRUCTIONS_SHOWN])]
    return [
        Section("# Changes requested", [_lines(quoted(c["decision"] or ""), _by(c)) for c in changes]),
        Section("# Instructions", instructions, task["instructions"]["total_count"], portion=1 / 2),
        Section("# Answer", [_approval(each) for each in approvals[:1] if each["state"] == ApprovalState.ANSWERED]),
        Section("# To review", [_TO_REVIEW, _activity(task["submission"])] if task["submission"] else []),
    ]


def _by(approval: Selected) -> str | None:
    return _fact("By", approval["decided_by"] and approval["decided_by"]["name"])


def _section(heading: str, page: Selected, entry: Callable[[Selected], str]) -> Section:
    return Section(f"## {heading}", [entry(node) for node in page["nodes"]], page["total_count"])


def _handoff(task: Selected, arguments: Arguments) -> str:
    facts = _lines(
        _fact("Id", task["id"]),
        _fact("Part of", task["parent"] and _summary(task["parent"])),
        _fact("Labels", ", ".join(task["labels"])),
        _fact("Intent", task["intent"]),
        _fact("Payload", task["payload_ref"]),
        _fact("Resources", ", ".join(task["resources"])),
        _fact("Review", None if task["review"] == Review.NONE else task["review"]),
        _fact("Failure", task["failure_reason"]),
        _fact("Custom fields", _json(task["custom_fields"] or None)),
    )
    input, checkpoint = _json(task["input"]), _json(task["checkpoint"])
    sections = [
        *_leading(task),
        Section("# Task", [_summary(task), *([quoted(task["description"])] if task["description"] else []), facts]),
        Section("## Input", [quoted(input)] if input else []),
        Section("## Last checkpoint", [quoted(checkpoint)] if checkpoint else []),
        _section("Approvals", task["approvals"], _approval),
        _section("Attempts", task["attempts"], _attempt),
        Section("## Records", [_record(record) for record in task["records"]]),
        _section("Waited for", task["blockers"], _finished_with),
        _section("Subtasks", task["subtasks"], _finished_with),
        _section("Recent activity", task["activities"], _activity),
    ]
    return render(sections, arguments["max_chars"])


def _brief(brief: Selected, arguments: Arguments) -> str:
    sections = [
        Section("# Brief", [_record(brief["record"])]),
        _section("Outstanding tasks", brief["outstanding_tasks"], _summary),
        _section("Recent activity", brief["activities"], _activity),
    ]
    return render(sections, arguments["max_chars"])


async def instructions_it_may_cut(session: Session, task_id: str) -> list[str]:
    """The ids of all the task's instructions, or none if a handoff of the default length is sure to show them whole."""
    (task,) = await Reader(session).fields_of([{"id": task_id}], _INSTRUCTIONS, {})
    if task is None:
        return []
    length = sum(len(_activity(each)) for each in task["newest"]["nodes"])
    fits = len(task["ids"]) <= limits.HANDOFF_INSTRUCTIONS and length <= limits.HANDOFF_INSTRUCTIONS_LENGTH
    return [] if fits else task["ids"]


def checked_length(max_chars: int) -> int:
    if max_chars > limits.PROMPT:
        raise LimitExceeded(f"maxChars: the limit is {limits.PROMPT:,}.")
    if max_chars < 1:
        raise BadUserInput("maxChars: must be at least 1.")
    return max_chars


HANDOFF = Source(lambda task, builder: builder.of(IN_HANDOFF).view(task), finish=_handoff)
BRIEF = Source(lambda record, builder: builder.of(IN_BRIEF).view(record), finish=_brief)
