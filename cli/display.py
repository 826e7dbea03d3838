"""Tasks, agents and events as people read them."""

import json
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Generic, TypedDict, TypeVar

import typer
from rich.cells import cell_len, set_cell_size

from ..client.agents import AgentWithToken
from ..client.generated import cli as api
from ..client.generated.agents import Agent
from ..domain.vocabulary import ApprovalKind, ApprovalState, Review, TaskStatus
from .terminal import harmless, one_line

T = TypeVar("T")

_WIDEST_COLUMN = 36
_SHORTEST_TITLE = 20
_AWAITED = {ApprovalKind.PERMISSION: "permission", ApprovalKind.QUESTION: "an answer", ApprovalKind.REVIEW: "review"}


class _Counted(TypedDict, Generic[T]):
    totalCount: int
    nodes: list[T]


def show(value: T, as_json: bool, render: Callable[[T], str]) -> None:
    if printed := json.dumps(value) if as_json else render(value):
        typer.echo(printed)


def summary(task: api.Task) -> str:
    in_review = task["awaiting"] == ApprovalKind.REVIEW
    remark = "submitted for review" if in_review else None
    if claim := task["claim"]:
        held = "claimed for review" if in_review else "claimed"
        remark = f"{held} by {_name(claim['owner'])} until {_time(claim['expiresAt'])}"
    return "\n".join([_words(_heading(task), remark and one_line(f"({remark})")), *_sections(_unread(task))])


def summary_and_handoff(task: api.TaskWithHandoff) -> str:
    return f"{summary(task)}\n\n{harmless(task['handoff'])}"


def task_table(tasks: list[api.ListedTask]) -> str:
    rows = [
        (
            f"#{task['number']}",
            _status(task),
            task["priority"].lower(),
            _name(task["claim"]["owner"] if task["claim"] else task["assignedAgent"]),
            _time(task["dueAt"]),
            task["title"],
        )
        for task in tasks
    ]
    return table(("TASK", "STATUS", "PRIORITY", "WHO", "DUE", "TITLE"), rows)


def agent_table(agents: list[Agent]) -> str:
    rows = [
        (agent["id"], agent["kind"].lower(), "revoked" if agent["revokedAt"] else agent["role"].lower(), agent["name"])
        for agent in agents
    ]
    return table(("ID", "KIND", "ROLE", "NAME"), rows)


def agent_card(agent: Agent | AgentWithToken) -> str:
    token = f"\n\nToken: {agent['token']}\nKeep it: it is not shown again." if "token" in agent else ""
    return agent_table([agent]) + token


def task_page(task: api.TaskWithHistory) -> str:
    claim, outcome = task["claim"], task["outcome"]
    holder = "Reviewer" if task["awaiting"] else "Claim"
    facts = {
        "Status": _status(task),
        "Awaits": task["awaiting"] and _AWAITED[task["awaiting"]],
        "Priority": task["priority"].lower(),
        holder: claim and f"{_name(claim['owner'])}, until {_time(claim['expiresAt'])} ({claim['id']})",
        "Progress": claim and claim["progress"],
        "Held back": task["status"] == TaskStatus.OPEN and ", ".join(map(str.lower, task["unofferedReasons"])),
        "Assignee": _name(task["assignedAgent"]),
        "Team": _name(task["team"]),
        "Requester": _name(task["requester"]),
        "Labels": ", ".join(task["labels"]),
        "Review": task["review"] != Review.NONE and task["review"].lower(),
        "Resources": ", ".join(task["resources"]),
        "Intent": task["intent"],
        "Payload": task["payloadRef"],
        "Due": _time(task["dueAt"]),
        "Not before": _time(task["notBefore"]),
        "Parent": task["parent"] and f"#{task['parent']['number']}",
        "Links": ", ".join(_name(link["record"]) for link in task["links"]),
        "Fields": _custom_fields(task),
        "Id": f"{task['id']}, revision {task['revision']}",
    }
    texts = {
        "Description": task["description"],
        "Input": _json(task["input"]),
        **_unread(task),
        **_request(_pending(task["approvals"]["nodes"])),
        "Outcome": outcome and _evidence(outcome),
        "Outcome data": outcome and _json(outcome["data"]),
        "Failure": task["failureReason"],
        "Checkpoint": _json(task["checkpoint"]),
        "Waits for": _entries(task["blockedBy"], _heading),
        "Subtasks": _entries(task["subtasks"], _heading),
        "Approvals": _entries(task["approvals"], _approval),
        "Attempts": _entries(task["attempts"], _attempt),
        "Instructions": _instructions(task["instructions"]),
        "Notes": _entries(
            task["activities"],
            lambda note: _words(_time(note["createdAt"]), _name(note["author"]), note["body"], _json(note["data"])),
        ),
    }
    return _page(task, facts, texts)


def approval_request(task: api.TaskWithRequest) -> str:
    request = _pending(task["approvals"]["nodes"])
    facts = {
        "Awaits": task["awaiting"] and _AWAITED[task["awaiting"]],
        "Asked by": request and _name(request["requestedBy"]),
        "Payload": task["payloadRef"],
        "Fields": _custom_fields(task),
    }
    texts = {
        "Description": task["description"],
        "Input": _json(task["input"]),
        "Instructions": _instructions(task["instructions"]),
    }
    return _page(task, facts, texts | _request(request))


def _pending(requests: list[api.Request]) -> api.Request | None:
    return next((request for request in requests if request["state"] == ApprovalState.PENDING), None)


def _request(request: api.Request | None) -> dict[str, str]:
    if not request:
        return {}
    if outcome := request["outcome"]:
        return {"Submitted for review": _evidence(outcome), "Submitted data": _json(outcome["data"])}
    heading = "Question" if request["kind"] == ApprovalKind.QUESTION else "Request"
    return {heading: request["reason"], "Options": "\n".join(f"- {one_line(each)}" for each in request["options"])}


def _evidence(outcome: api.Outcome) -> str:
    return "\n".join([outcome["body"] or "(redacted)", *outcome["sourceRefs"]])


def _approval(approval: api.Request) -> str:
    asked = "submitted for review" if approval["kind"] == ApprovalKind.REVIEW else approval["reason"]
    return _words(approval["state"].lower(), _name(approval["requestedBy"]), asked, approval["decision"])


def _attempt(attempt: api.TaskWithHistoryAttemptsNodes) -> str:
    state = attempt["state"].lower() + (" (review)" if attempt["isReview"] else "")
    return _words(_time(attempt["claimedAt"]), _name(attempt["owner"]), state, attempt["reason"])


def _instruction(instruction: api.Instruction) -> str:
    return _words(_time(instruction["createdAt"]), _name(instruction["author"]), instruction["body"] or "(redacted)")


def _instructions(newest: _Counted[api.Instruction]) -> str:
    """Oldest first, so that a later one overrides."""
    nodes = newest["nodes"][::-1]
    listed, earlier = (
        _entries({"totalCount": len(nodes), "nodes": nodes}, _instruction),
        newest["totalCount"] - len(nodes),
    )
    return f"{earlier:,} earlier, then\n{listed}" if earlier else listed


def _unread(task: api.Task) -> dict[str, str]:
    if not (unread := task["claim"] and task["claim"]["unreadInstructions"]):
        return {}
    heading = f"Unread instructions (act on them, then give --read-through {unread[-1]['id']})"
    return {heading: _entries({"totalCount": len(unread), "nodes": unread}, _instruction)}


def event_line(event: api.Event) -> str:
    task, actor = event["task"], event["actor"]
    thing_id = event["taskId"] or event["recordId"] or event["subjectId"]
    subject = f"#{task['number']} {task['title']}" if task else thing_id
    when = _time(event["occurredAt"], "%H:%M:%S")
    return one_line(_words(when, f"{event['type'].lower():<18}", subject, actor and f"by {_name(actor)}"))


def _heading(task: api.Heading) -> str:
    return one_line(_words(f"#{task['number']}", task["status"].lower(), task["title"]))


def _page(task: api.Heading, facts: Mapping[str, object], texts: Mapping[str, object]) -> str:
    lines = [_bold(one_line(f"#{task['number']} {task['title']}"))]
    lines += [f"{name:<11}{one_line(value)}" for name, value in facts.items() if value]
    return "\n".join([*lines, *_sections(texts)])


def _sections(texts: Mapping[str, object]) -> list[str]:
    # Indented, users' text cannot pass for a heading.
    return [f"\n{_bold(name)}\n  " + harmless(text).replace("\n", "\n  ") for name, text in texts.items() if text]


def _entries(page: _Counted[T], line: Callable[[T], str]) -> str:
    entries = [line(node).replace("\n", "\n  ") for node in page["nodes"]]
    if more := page["totalCount"] - len(entries):
        entries.append(f"and {more:,} more")
    return "\n".join(entries)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The last column takes the rest of the line. Rich's tables would take seconds over thousands of rows."""
    if not rows:
        return ""
    cells = [[one_line(cell) for cell in row] for row in (headings, *rows)]
    widths = [min(max(map(cell_len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)][:-1]
    room = shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths) if sys.stdout.isatty() else sys.maxsize
    first, *rest = (_words(*map(_padded, row, widths), _cropped(row[-1], max(room, _SHORTEST_TITLE))) for row in cells)
    return "\n".join([_bold(first), *rest])


def _cropped(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def _padded(text: str, width: int) -> str:
    return set_cell_size(_cropped(text, width), width)


def _custom_fields(task: api.Task | api.TaskWithRequest) -> str:
    return ", ".join(f"{key}={value}" for key, value in task["customFields"].items())


def _json(value: object) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _status(task: api.ListedTask | api.Task) -> str:
    remark = "archived" if task["archivedAt"] else task["claim"] and task["claim"]["expired"] and "expired"
    return task["status"].lower() + (f" ({remark})" if remark else "")


def _words(*parts: str | None) -> str:
    return "  ".join(part for part in parts if part)


def _name(thing: api.Agent_name | None) -> str:
    return thing["name"] if thing else ""


def _time(moment: str | None, spelling: str = "%Y-%m-%d %H:%M") -> str:
    try:
        return datetime.fromisoformat(moment).astimezone().strftime(spelling) if moment else ""
    except (OverflowError, ValueError):  # The years 1 and 9999 do not fit in every time zone.
        return moment or ""


def _bold(text: str) -> str:
    return typer.style(text, bold=True)
