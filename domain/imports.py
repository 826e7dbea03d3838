"""The form of an import: lists of entries, which name themselves and each other by external ids."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from operator import itemgetter

from . import limits
from .forms import form
from .refusals import Problem
from .validation import Check, Rule, as_sent, between, each, text, without_repeats
from .vocabulary import UNSUCCESSFUL, ActivityType, ApprovalState, AttemptState, Input, TaskStatus, camel_case

# The lists of a batch. Entries refer only to their own list and earlier ones, a task's outcome aside.
KINDS = ("agents", "teams", "records", "tasks", "attempts", "approvals", "activities", "usage_entries")
# These come within their task, or on their own if there are too many for one batch.
HISTORY = ("attempts", "approvals")

_AGENTS = "requester assigned_agent owner ended_by requested_by decided_by author redacted_by agent recorded_by"
# The kind of thing that each field names.
REFERENCES = {
    **{f"{role}_ref": "agents" for role in _AGENTS.split()},
    **dict.fromkeys(["parent_ref", "blocked_by_refs", "task_ref", "task_refs", "plan_ref"], "tasks"),
    "member_refs": "agents",
    "team_ref": "teams",
    "record_refs": "records",
    "outcome_ref": "activities",
    "attempt_ref": "attempts",
}

_TIMES = "created updated completed archived revoked redacted claimed expires ended requested decided recorded"
_external_id = text(limits.IDENTIFIER)


def _refs(most: int) -> Check:
    return without_repeats(each(_external_id, most))


_CHECKS: dict[str, Check] = {
    **dict.fromkeys(["external_id", *REFERENCES], _external_id),
    **dict.fromkeys([*(f"{event}_at" for event in _TIMES.split()), "state", "superseded", "deferred"], as_sent),
    **dict.fromkeys(["failure_reason", "redaction_reason", "decision"], text(limits.REASON, blank=True)),
    **dict.fromkeys(["number", "revision"], between(1, limits.IMPORTED_COUNTER)),
    "counted_attempts": between(0, limits.IMPORTED_COUNTER),
    "resolution": text(limits.RESOLUTION),
    **dict.fromkeys(["aliases", "former_ids"], _refs(limits.ALIASES)),
    "member_refs": _refs(limits.TEAM_MEMBERS),
    "blocked_by_refs": _refs(limits.BLOCKERS),
    "record_refs": _refs(limits.LINKS),
    "task_refs": _refs(limits.ACTIVITY_SUBJECTS),
}


def _entries(*rules: Rule, **particular: Check) -> Check:
    return each(form(*rules, **_CHECKS | particular), limits.IMPORT_ENTRIES, distinct=itemgetter("external_id"))


def _task_rules(task: Input) -> Iterable[Problem]:
    status = task.get("status")
    for name in ("completed_at", "outcome_ref", "resolution"):
        if task.get(name) is not None and status != TaskStatus.COMPLETED:
            yield camel_case(name), "is only for a COMPLETED task"
    if task.get("deferred") and status != TaskStatus.BLOCKED:
        yield "deferred", "is only for a BLOCKED task"
    if task.get("outcome_ref") and task.get("resolution"):
        yield "resolution", "cannot be given together with outcomeRef"
    if task.get("failure_reason") is not None and status not in UNSUCCESSFUL:
        yield "failureReason", "is only for a FAILED or REJECTED task"
    if status != TaskStatus.COMPLETED and any(a["state"] == AttemptState.COMPLETED for a in task.get("attempts") or ()):
        yield "attempts", "can hold a COMPLETED attempt only if the task is COMPLETED"
    pending = [approval for approval in task.get("approvals") or () if approval["state"] == ApprovalState.PENDING]
    if len(pending) != (status == TaskStatus.AWAITING_APPROVAL):
        yield "approvals", "must hold one PENDING approval if the task is AWAITING_APPROVAL, and otherwise none"
    for kind in HISTORY:
        parts: list[Input] = task.get(kind) or []
        if any(part.get("task_ref") for part in parts):
            yield kind, "must not have a taskRef within their task"
        if any(earlier >= later for earlier, later in pairwise(numbers_of(parts))):
            yield kind, "must be in rising order of number"


def numbers_of(parts: list[Input]) -> list[int]:
    """Of a task's attempts or approvals."""
    return [part.get("number") or place for place, part in enumerate(parts, 1)]


def _history_rules(part: Input) -> Iterable[Problem]:
    for name in ("task_ref", "number"):
        if part.get(name) is None:
            yield camel_case(name), "is needed outside a task"
    if part["state"] in (AttemptState.COMPLETED, ApprovalState.PENDING):
        yield "state", "decides its task's status, so this has to come within the task"


def _usage_rules(entry: Input) -> Iterable[Problem]:
    if entry.get("plan_ref") and entry.get("task_ref"):
        yield "planRef", "is only for the usage of a deleted task, which has no taskRef"


def _activity_rules(activity: Input) -> Iterable[Problem]:
    if (activity.get("body") is None) == (activity.get("redacted_at") is None):
        yield "body", "give exactly one of body and redactedAt"
    if activity.get("redacted_at") and activity.get("source_refs"):
        yield "sourceRefs", "must be empty in a redacted activity"
    if (
        not 0
        < len(activity.get("task_refs") or ()) + len(activity.get("record_refs") or ())
        <= limits.ACTIVITY_SUBJECTS
    ):
        yield "taskRefs", f"together with recordRefs, must have from 1 to {limits.ACTIVITY_SUBJECTS} entries"


def names_of(entry: Input) -> list[str]:
    """The external ids under which it is stored."""
    return list(dict.fromkeys([entry["external_id"], *(entry.get("aliases") or ())]))


def _distinct_aliases(batch: Input) -> Iterable[Problem]:
    for kind in ("tasks", "activities"):
        entries: list[Input] = batch.get(kind) or []
        uses = Counter(name for entry in entries for name in names_of(entry))
        for index, entry in enumerate(entries):
            if any(uses[alias] > 1 for alias in entry.get("aliases") or ()):
                yield f"{kind}.{index}.aliases", "must not name another entry of the batch too"


def _batch_rules(batch: Input) -> Iterable[Problem]:
    outcomes = {
        (activity["external_id"], task_ref)
        for activity in batch.get("activities") or ()
        if activity["type"] == ActivityType.TASK_OUTCOME
        for task_ref in activity.get("task_refs") or ()
    }
    tasks: list[Input] = batch.get("tasks") or []
    attempts: set[str] = {attempt["external_id"] for attempt in batch.get("attempts") or ()}
    for index, task in enumerate(tasks):
        if task.get("outcome_ref") and (task["outcome_ref"], task["external_id"]) not in outcomes:
            yield f"tasks.{index}.outcomeRef", "must be a TASK_OUTCOME in this batch that is about this task"
        own = {attempt["external_id"] for attempt in task.get("attempts") or ()}
        if own & attempts:
            yield f"tasks.{index}.attempts", "repeats an attempt of an earlier task, or one listed on its own"
        attempts |= own


BATCH = form(
    _batch_rules,
    _distinct_aliases,
    source=_external_id,
    last_number=_CHECKS["number"],
    **dict.fromkeys(["agents", "teams", "records"], _entries()),
    **dict.fromkeys(HISTORY, _entries(_history_rules)),
    usage_entries=_entries(_usage_rules),
    tasks=_entries(_task_rules, attempts=_entries(), approvals=_entries()),
    activities=_entries(_activity_rules),
)
