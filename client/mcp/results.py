"""What the tools give back: flat, and no more than an agent needs."""

import json
from collections.abc import Iterator

from ...domain import limits
from ..generated import mcp as api
from ..operations import JsonObject
from .spelling import for_agent

_RELATED = {"assigned_agent", "team", "parent", "outcome", "requester", "owner", "ended_by", "attempt"}
_NO_CLAIM = dict.fromkeys(("claim_id", "claim_owner_id", "claim_expires_at"))
_LONGEST_ECHO = 500
# A page of 20 then stays under 6 KB.
_ROW_BYTES = 290
_ABRIDGED_TITLE_BYTES = 120
_ESSENTIAL = ("id", "number", "revision", "title", "status", "priority")


def as_text(result: object) -> str:
    return json.dumps(result, ensure_ascii=False, separators=(",", ":"))


def flat(thing: object) -> JsonObject:
    """Spells a thing for an agent, with `owner_id` in place of `owner { id }`."""
    return dict(_flat_fields(for_agent(thing)))


def _flat_fields(thing: JsonObject) -> Iterator[tuple[str, object]]:
    for name, value in thing.items():
        if name in _RELATED:
            yield f"{name}_id", value and value["id"]
        elif name == "claim":
            yield from (_NO_CLAIM | {f"claim_{key}": each for key, each in _flat_fields(value or {})}).items()
        elif name == "unread_instructions":
            if value:
                yield name, value
        elif name == "links":
            yield name, [link["record"] for link in value]
        elif name == "blocked_by":
            yield from ((name, value["nodes"]), ("blocker_count", value["total_count"]))
        elif name == "subtasks":
            yield "subtask_count", value["total_count"]
        else:
            yield name, value


def of_write(payload: api.Written | api.Claimed) -> JsonObject:
    task = flat(payload["task"])
    for name, text in (("description", task["description"] or ""), ("input", as_text(task["input"]))):
        if len(text) > _LONGEST_ECHO:
            del task[name]
            task[f"{name}_omitted"] = True
    return with_handoff(task) | {"replayed": payload["replayed"], "current_claim_valid": payload["currentClaimValid"]}


def with_handoff(task: JsonObject) -> JsonObject:
    return {"handoff": task.pop("handoff"), "task": task} if "handoff" in task else {"task": task}


def listed_tasks(nodes: list[api.ListedTask], per_page: int) -> JsonObject:
    """Leaves out empty fields, and then as little else as makes the page fit."""
    rows = [{name: value for name, value in flat(node).items() if value} for node in nodes]
    if _fits(rows, per_page):
        return {"tasks": rows}
    rows = [row | {"title": _abridged(row["title"])} for row in rows]
    if not _fits(rows, per_page):
        rows = [{name: row[name] for name in _ESSENTIAL} for row in rows]
    return {"tasks": rows, "abridged": True}


def _fits(rows: list[JsonObject], per_page: int) -> bool:
    return len(as_text(rows).encode()) <= _ROW_BYTES * max(per_page, limits.DEFAULT_PAGE)


def _abridged(title: str) -> str:
    start = title.encode()[:_ABRIDGED_TITLE_BYTES].decode(errors="ignore")
    return title if start == title else f"{start}…"
