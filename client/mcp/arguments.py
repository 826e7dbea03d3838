"""The tools' arguments, as JSON Schema. They take up a model's context, so ranges are left for the API to check."""

from enum import StrEnum

from ...domain import limits
from ...domain.vocabulary import (
    ApprovalKind,
    Direction,
    Priority,
    RecordType,
    Review,
    SettableStatus,
    TaskSort,
    TaskStatus,
)
from ..operations import JsonObject

LONGEST_PAGE = 50
# The TypeScript SDK gives up on a call after 60 seconds.
MAX_WAIT_SECONDS = 45

TEXT: JsonObject = {"type": "string"}
INTEGER: JsonObject = {"type": "integer"}
FLAG: JsonObject = {"type": "boolean"}
OBJECT: JsonObject = {"type": "object"}
ANY_JSON: JsonObject = {"description": "Any JSON"}
TIME: JsonObject = {"type": "string", "description": "RFC 3339, with an offset"}
DAY: JsonObject = {"type": "string", "description": "YYYY-MM-DD, in UTC, included"}
# A task's id or number.
TASK: JsonObject = {"type": ["string", "integer"]}


def described(schema: JsonObject, description: str) -> JsonObject:
    return schema | {"description": description}


def word(words: type[StrEnum]) -> JsonObject:
    return {"type": "string", "enum": [each.lower() for each in words]}


def list_of(item: JsonObject) -> JsonObject:
    return {"type": "array", "items": item}


def fields(required: JsonObject, optional: JsonObject) -> JsonObject:
    schema: JsonObject = {"type": "object", "properties": required | optional, "additionalProperties": False}
    return schema | {"required": list(required)} if required else schema


def _one_or_more(item: JsonObject) -> JsonObject:
    return {"anyOf": [item, list_of(item)]}


def _nullable(schema: JsonObject) -> JsonObject:
    if not (types := schema.get("type")):
        return schema
    return schema | {"type": [types, "null"] if isinstance(types, str) else [*types, "null"]}


KEY = {"idempotency_key": described(TEXT, "New for each write; the same to retry it")}
REVISED = {"id": TASK, "expected_revision": INTEGER} | KEY
HELD = REVISED | {"claim_id": TEXT}
LEASE = {
    "lease_seconds": described(INTEGER, f"{limits.SHORTEST_LEASE} to {limits.LONGEST_LEASE}")
    | {"default": limits.DEFAULT_LEASE}
}
WAIT = {"wait_seconds": described(INTEGER, f"Up to {MAX_WAIT_SECONDS}")}
CHECKPOINT = {"checkpoint": {"description": "Any JSON, kept for whoever comes next"}}
READ_THROUGH = {"read_through": described(TEXT, "The id of the latest instruction that you have acted on")}
ARCHIVED = {"include_archived": FLAG}
PAGED = {
    "page": INTEGER | {"minimum": 1, "default": 1},
    "per_page": INTEGER | {"minimum": 1, "maximum": LONGEST_PAGE, "default": limits.DEFAULT_PAGE},
}
LINKS = list_of(fields({"type": word(RecordType), "id": TEXT}, {}))
EVIDENCE = {
    "source_refs": described(list_of(TEXT), "Pointers to evidence, such as URLs or commits"),
    "data": ANY_JSON,
}

_ALWAYS_SET = {
    "status": word(SettableStatus),
    "priority": word(Priority),
    "labels": list_of(TEXT),
    "links": LINKS,
    "blocked_by_ids": list_of(TASK),
    "review": described(word(Review), "Who must accept its outcome"),
    "resources": described(list_of(TEXT), "Such as files. No two claims share one"),
}
_CLEARABLE = {
    "description": TEXT,
    "due_at": TIME,
    "not_before": TIME,
    "assigned_agent_id": TEXT,
    "team_id": TEXT,
    "parent_id": TASK,
    "intent": TEXT,
    "payload_ref": TEXT,
    "input": ANY_JSON,
    "max_attempts": INTEGER,
    "budget_usd": {"type": ["string", "number"]},
    "budget_tokens": INTEGER,
}
NEW_TASK = _ALWAYS_SET | _CLEARABLE | {"custom_fields": OBJECT, "requester_id": TEXT}
CHANGES = fields(
    {},
    {"title": TEXT}
    | _ALWAYS_SET
    | {name: _nullable(schema) for name, schema in _CLEARABLE.items()}
    | {"custom_fields": described(OBJECT, "Sets only the keys named; null removes one")},
)

WORK_FILTER = {
    "query": described(TEXT, "Part of the title, or an id, number or payload_ref"),
    "priority": _one_or_more(word(Priority)),
    "labels": described(list_of(TEXT), "Has all of these"),
    "intent": TEXT,
    "assigned_agent_id": TEXT,
    "unassigned": FLAG,
    "team_id": TEXT,
    "parent_id": TASK,
    "record_type": word(RecordType),
    "record_id": described(TEXT, "Linked to this record; needs record_type"),
    "custom_fields": described(OBJECT, "Equal to these values"),
}
FILTER = WORK_FILTER | {
    "ids": list_of(TASK),
    "status": _one_or_more(word(TaskStatus)),
    "awaiting": word(ApprovalKind),
    **dict.fromkeys(("claim_owner_id", "requester_id", "payload_ref"), TEXT),
    **dict.fromkeys(("claimable", "outstanding", "overdue", "claim_expired", "attempts_exhausted"), FLAG),
    **dict.fromkeys(("routed", "has_parent", "include_archived"), FLAG),
    **dict.fromkeys(("due_from", "due_to"), DAY),
}
ORDER = {"sort": word(TaskSort) | {"default": "title"}, "direction": word(Direction), "emergency_first": FLAG}
