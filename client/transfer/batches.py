"""Cuts a backlog into batches that `workspaceImport` accepts, in an order in which each can be stored."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...domain import limits
from ...domain.imports import HISTORY, KINDS
from ...domain.vocabulary import camel_case
from ..generated.inputs import ImportedActivity
from ..operations import JsonObject
from .backlog import Backlog, Batch, Entry

_Activity = Entry[ImportedActivity]

# A batch holds the workspace's graph lock, which other writes may be waiting for.
BATCH_ENTRIES = 500
# A JSON value takes at least two bytes, so a batch of this size is also within the limit on a request's values.
_BATCH_BYTES = min(limits.VALUES * 2, limits.REQUEST_BYTES // 2)


class _Outcomes:
    """A task, attempt or approval that names an outcome has to come in one batch with it."""

    def __init__(self, backlog: Backlog) -> None:
        self._activities = {entry.fields["externalId"]: entry for entry in backlog.activities}

    def of(self, things: Iterable[Mapping[str, Any]]) -> list[_Activity]:
        """Those that they name, or that the attempts and approvals within them do."""
        refs = dict.fromkeys(part.get("outcomeRef") or "" for thing in things for part in (thing, *_history(thing)))
        return [self._activities[ref] for ref in refs if ref in self._activities]


def batches(backlog: Backlog) -> Iterator[Batch]:
    """One kind after another, except that an outcome also comes with whatever names it."""
    outcomes = _Outcomes(backlog)
    # The tasks and attempts that the server will have once it has the batch.
    sent: set[str] = set()
    for kind, entries in _with_long_histories_apart(backlog, outcomes).items():
        for chunk in _chunks(entries, outcomes):
            if kind in ("tasks", "attempts"):
                sent.update(part["externalId"] for _, each in chunk for part in (each, *each.get("attempts", ())))
            if kind in ("tasks", *HISTORY):
                named = outcomes.of(fields for _, fields in chunk)
                yield {kind: chunk, "activities": [_only_about(sent, outcome) for outcome in named]}
            elif kind == "activities":
                for where, activity in chunk:
                    if not sent.issuperset(activity.get("taskRefs", ())):
                        backlog.remarks.add(where, "an activity's link to a task that is not in the file is left out")
                yield {kind: [_only_about(sent, activity) for activity in chunk]}
            else:
                yield {kind: chunk}


def _history(task: Mapping[str, Any]) -> list[JsonObject]:
    return [part for kind in HISTORY for part in task.get(kind, ())]


def _with_long_histories_apart(backlog: Backlog, outcomes: _Outcomes) -> Batch:
    """A task that is too big for a batch keeps only the attempts and approvals that it needs. The rest follow it."""
    apart: Batch = {"tasks": [], **{kind: [] for kind in HISTORY}}
    for entry in backlog.entries["tasks"]:
        where, task = entry.where, dict(entry.fields)
        longest = max(len(task.get(kind, ())) for kind in HISTORY)
        if longest > limits.IMPORT_ENTRIES or (longest and _size(entry, *outcomes.of(_history(task))) > _BATCH_BYTES):
            essential = _essential(task, outcomes)
            for kind in HISTORY:
                parts = [part | {"number": number} for number, part in enumerate(task.get(kind, ()), 1)]
                task[kind] = [part for part in parts if part["externalId"] in essential]
                rest = [part for part in parts if part["externalId"] not in essential]
                apart[kind] += [Entry(where, part | {"taskRef": task["externalId"]}) for part in rest]
        apart["tasks"].append(Entry(where, task))
    return {kind: (backlog.entries | apart)[kind] for kind in map(camel_case, KINDS)}


def _essential(task: JsonObject, outcomes: _Outcomes) -> set[str]:
    """The ids of the attempts and approvals from which the server works out the task's state."""
    attempts: list[JsonObject] = task.get("attempts", [])
    approvals: list[JsonObject] = task.get("approvals", [])
    superseded = [approval for approval in approvals if approval.get("superseded")]
    # A submission by each author, since no author may review the task.
    by_author = {
        author: approval
        for approval in approvals
        for _, outcome in outcomes.of([approval])
        for author in (approval.get("requestedByRef"), outcome.get("authorRef"))
    }
    kept = [*attempts[-1:], *approvals[-1:], *superseded[-1:], *by_author.values()]
    # An outcome is stored with the attempt that wrote it, which may itself have submitted an earlier attempt's.
    writers = {each.get("attemptRef") for _, each in outcomes.of([{"outcomeRef": task.get("outcomeRef")}, *kept])}
    for attempt in reversed(attempts):
        if attempt["externalId"] in writers:
            kept.append(attempt)
            writers.update(each.get("attemptRef") for _, each in outcomes.of([attempt]))
    return {part["externalId"] for part in kept}


def _only_about(sent: set[str], activity: _Activity) -> _Activity:
    where, fields = activity
    attempt, task_refs = fields.get("attemptRef"), [ref for ref in fields.get("taskRefs") or () if ref in sent]
    return Entry(where, {**fields, "taskRefs": task_refs, "attemptRef": attempt if attempt in sent else None})


def _size(*entries: Entry[Any]) -> int:
    return sum(len(json.dumps(entry.fields)) for entry in entries)


def _chunks(entries: list[Entry[Any]], outcomes: _Outcomes) -> Iterator[list[Entry[Any]]]:
    """The outcomes that come with the entries count towards both limits."""
    chunk: list[Entry[Any]] = []
    total_count = total_size = 0
    for entry in entries:
        named = outcomes.of([entry.fields])
        count, size = max(1, len(named)), _size(entry, *named)
        if chunk and (total_count + count > BATCH_ENTRIES or total_size + size > _BATCH_BYTES):
            yield chunk
            chunk, total_count, total_size = [], 0, 0
        chunk.append(entry)
        total_count, total_size = total_count + count, total_size + size
    if chunk:
        yield chunk
