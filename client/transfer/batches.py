"""Cuts a backlog into batches that `workspaceImport` accepts, in an order in which each can be stored."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from ...domain import limits
from ...domain.imports import HISTORY, KINDS
from ...domain.vocabulary import camel_case
from ..generated.inputs import ImportedActivity
from ..operations import JsonObject
from .backlog import Backlog, Batch, Entry, TaskEntry

_Activity = Entry[ImportedActivity]

# A batch holds the workspace's graph lock, which other writes may be waiting for.
BATCH_ENTRIES = 500
# A JSON value takes at least two bytes, so a batch of this size is also within the limit on a request's values.
_BATCH_BYTES = min(limits.VALUES * 2, limits.REQUEST_BYTES // 2)


def batches(backlog: Backlog) -> Iterator[Batch]:
    """One kind after another, except that a completed task's outcome has to come with it."""
    activities = {entry.fields["externalId"]: entry for entry in backlog.activities}
    # The tasks and attempts that the server will have once it has the batch.
    sent: set[str] = set()

    def outcomes(tasks: list[TaskEntry]) -> list[_Activity]:
        refs = dict.fromkeys(task.get("outcomeRef") or "" for _, task in tasks)
        return [activities[ref] for ref in refs if ref in activities]

    for kind, entries in _with_long_histories_apart(backlog, outcomes).items():
        for chunk in _chunks(entries, lambda entry: sum(map(_size, (entry, *outcomes([entry]))))):
            if kind in ("tasks", "attempts"):
                sent.update(part["externalId"] for _, each in chunk for part in (each, *each.get("attempts", ())))
            if kind == "tasks":
                yield {kind: chunk, "activities": [_only_about(sent, outcome) for outcome in outcomes(chunk)]}
            elif kind == "activities":
                for where, activity in chunk:
                    if not sent.issuperset(activity.get("taskRefs", ())):
                        backlog.remarks.add(where, "an activity's link to a task that is not in the file is left out")
                yield {kind: [_only_about(sent, activity) for activity in chunk]}
            else:
                yield {kind: chunk}


def _with_long_histories_apart(backlog: Backlog, outcomes: Callable[[list[TaskEntry]], list[_Activity]]) -> Batch:
    """A task that is too big for a batch keeps only the attempts and approvals that it needs. The rest follow it."""
    apart: Batch = {"tasks": [], **{kind: [] for kind in HISTORY}}
    for entry in backlog.entries["tasks"]:
        where, task = entry.where, dict(entry.fields)
        longest = max(len(task.get(kind, ())) for kind in HISTORY)
        if longest > limits.IMPORT_ENTRIES or (longest and _size(entry) > _BATCH_BYTES):
            cited = [outcome.fields.get("attemptRef") for outcome in outcomes([entry])]
            for kind in HISTORY:
                parts = [part | {"number": number} for number, part in enumerate(task.get(kind, ()), 1)]
                task[kind] = _essential(parts, cited)
                rest = [part for part in parts if part not in task[kind]]
                apart[kind] += [Entry(where, part | {"taskRef": task["externalId"]}) for part in rest]
        apart["tasks"].append(Entry(where, task))
    return {kind: (backlog.entries | apart)[kind] for kind in map(camel_case, KINDS)}


def _essential(parts: list[JsonObject], cited: list[str | None]) -> list[JsonObject]:
    """The latest, the latest that is superseded, and the attempt that wrote the outcome."""
    superseded = [part for part in parts if part.get("superseded")]
    return [part for part in parts if part in (*parts[-1:], *superseded[-1:]) or part["externalId"] in cited]


def _only_about(sent: set[str], activity: _Activity) -> _Activity:
    where, fields = activity
    attempt, task_refs = fields.get("attemptRef"), [ref for ref in fields.get("taskRefs") or () if ref in sent]
    return Entry(where, {**fields, "taskRefs": task_refs, "attemptRef": attempt if attempt in sent else None})


def _size(entry: Entry[Any]) -> int:
    return len(json.dumps(entry.fields))


def _chunks(entries: list[Entry[Any]], size: Callable[[Entry[Any]], int]) -> Iterator[list[Entry[Any]]]:
    chunk: list[Entry[Any]] = []
    total = 0
    for entry in entries:
        total += (needed := size(entry))
        if chunk and (len(chunk) == BATCH_ENTRIES or total > _BATCH_BYTES):
            yield chunk
            chunk, total = [], needed
        chunk.append(entry)
    if chunk:
        yield chunk
