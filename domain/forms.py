"""The form of every input. A field's name means the same in all of them, so its check is written once."""

from collections.abc import Iterable
from operator import itemgetter

from . import limits
from .refusals import Problem
from .validation import (
    Check,
    Rule,
    as_sent,
    between,
    dollars,
    each,
    fields,
    json_object,
    json_value,
    never_null,
    task_ref,
    text,
    uuid,
    without_repeats,
)
from .vocabulary import Input
from .webhooks import endpoint_url, event_types

_identifier = text(limits.IDENTIFIER)
_amount = between(0, limits.AMOUNT)
_link = fields({"type": as_sent, "id": uuid})

_CHECKS: dict[str, Check] = {
    **dict.fromkeys(["title", "name"], text(limits.TITLE)),
    **dict.fromkeys(["idempotency_key", "intent", "key", "subject", "external_ref", "ref", "parent_ref"], _identifier),
    **dict.fromkeys(["workflow_run_id", "session_id", "model"], _identifier),
    **dict.fromkeys(["id", "task_id", "parent_id"], task_ref),
    **dict.fromkeys(["claim_id", "outcome_id", "requester_id", "assigned_agent_id", "claim_owner_id", "team_id"], uuid),
    **dict.fromkeys(["budget_tokens", "elapsed_ms", "input_tokens", "output_tokens"], _amount),
    **dict.fromkeys(["budget_usd", "cost_usd"], dollars),
    **dict.fromkeys(["status", "priority", "type", "kind", "role", "due_at", "not_before"], as_sent),
    **dict.fromkeys(["expected_revision", "counts_as_attempt", "auto_assign", "contributors_take_over"], as_sent),
    **dict.fromkeys(["max_attempts", "default_max_attempts"], between(1, limits.LARGEST_INT)),
    **dict.fromkeys(["links", "records"], each(_link, limits.LINKS, distinct=itemgetter("id"))),
    "description": text(limits.BODY, blank=True),
    "body": text(limits.BODY),
    "reason": text(limits.REASON),
    "payload_ref": text(limits.REASON, blank=True),
    "source_refs": each(text(limits.REASON), limits.SOURCE_REFS),
    "labels": without_repeats(each(_identifier, limits.LABELS)),
    "options": each(_identifier, limits.OPTIONS, distinct=as_sent),
    "custom_fields": json_object,
    "checkpoint": json_value,
    "lease_seconds": between(limits.SHORTEST_LEASE, limits.LONGEST_LEASE),
    "wait_seconds": between(0, limits.LONGEST_WAIT),
    "reminder_interval_seconds": between(1, limits.LARGEST_INT),
    "blocked_by_ids": each(task_ref, limits.BLOCKERS),
    "blocked_by_refs": each(_identifier, limits.BLOCKERS),
    "task_ids": each(task_ref, limits.ACTIVITY_SUBJECTS),
    "member_ids": each(uuid, limits.TEAM_MEMBERS),
    "url": endpoint_url,
    "types": event_types,
    "enabled": as_sent,
}


def form(*rules: Rule, **particular: Check) -> Check:
    """An input object whose fields have their usual checks, apart from those named here."""
    return fields(_CHECKS | particular, *rules)


def _assigned_or_not(given: Input) -> Iterable[Problem]:
    if given.get("unassigned") and given.get("assigned_agent_id") is not None:
        yield "unassigned", "cannot be true together with assignedAgentId"


_SWITCHES = "unassigned routed has_parent claimable claim_expired attempts_exhausted outstanding overdue"

TASK_FILTER = form(
    _assigned_or_not,
    ids=each(task_ref, limits.LONG_PAGE),
    query=text(limits.TITLE, blank=True),
    record=_link,
    **dict.fromkeys([*_SWITCHES.split(), "include_archived", "due_from", "due_to"], as_sent),
)


def _set_or_removed(patch: Input) -> Iterable[Problem]:
    for index, key in enumerate(patch.get("remove") or ()):
        if isinstance(patch.get("set"), dict) and key in patch["set"]:
            yield f"remove.{index}", "is also in set; name each key once"


TASK_CHANGES = form(
    never_null("title", "status", "priority"),
    custom_fields=fields({"set": json_object, "remove": each(_identifier, limits.CUSTOM_FIELDS)}, _set_or_removed),
)
