"""Sends a backlog to the server, a batch at a time."""

import json
from collections import Counter
from collections.abc import Callable, Iterator

from ...domain import limits
from ...domain.vocabulary import Input
from ..connection import Connection, Mutation, Refused
from .backlog import Backlog, Entry, Unreadable
from .export import WORKSPACE

Batch = dict[str, list[Entry]]

# A batch holds the workspace's graph lock, which other writes may be waiting for.
BATCH_ENTRIES = 500
_BATCH_BYTES = limits.REQUEST_BYTES // 2
_IMPORT = Mutation(
    "workspaceImport",
    "ImportPayload",
    "created { agents teams records tasks activities usageEntries } remarks { field message }",
)
_REGISTER = Mutation("customFieldRegister", "CustomFieldPayload", "replayed")
_UPDATE = Mutation("workspaceUpdate", "WorkspacePayload", "replayed")
_TARGET = f"{{ workspace {{ {WORKSPACE} }} tasks(filter: {{includeArchived: true}}, first: 1) {{ nodes {{ id }} }} }}"


async def upload(connection: Connection, backlog: Backlog, advance: Callable[[int], None]) -> Counter[str]:
    """Returns how many things of each kind were new. `advance` is told how many more entries have been sent."""
    if backlog.workspace:
        await _restore_settings(connection, backlog, backlog.workspace)
    last_number = max((task.get("number", 0) for _, task in backlog.tasks), default=0)
    common = {"source": backlog.source, "lastNumber": last_number or None}
    created: Counter[str] = Counter()
    for batch in _batches(backlog):
        lists = {kind: [entry.fields for entry in entries] for kind, entries in batch.items()}
        try:
            payload = await connection.write(_IMPORT, common | lists)
        except Refused as refusal:
            for problem in refusal.details.get("problems", ()):
                raise Unreadable(": ".join(_located(problem, batch)) + ". Correct it, and import again.") from None
            raise
        created.update(payload["created"])
        for remark in payload["remarks"]:
            backlog.remarks.add(*_located(remark, batch))
        advance(len(next(iter(batch.values()))))
    return created


def _located(problem: Input, batch: Batch) -> tuple[str, str]:
    """Turns a path such as `tasks.3.title` into a place in the file, and a message about that place."""
    match problem["field"].split("."):
        case [kind, index, *rest]:
            return batch[kind][int(index)].where, f"{'.'.join(rest)} {problem['message']}".strip()
        case _:
            return problem["field"], problem["message"]


async def _restore_settings(connection: Connection, backlog: Backlog, exported: Input) -> None:
    target = await connection.read(_TARGET)
    here = target["workspace"]
    if here["id"] == exported["id"]:
        raise Unreadable("this is an export of the workspace that you are importing into. Import it into another.")
    registered = {field["key"]: field for field in here["customFields"]}
    for field in exported["customFields"]:
        if field["key"] not in registered:
            await connection.write(_REGISTER, field)
        elif field != registered[field["key"]]:
            backlog.remarks.add(field["key"], "a custom field that is already registered differently is left as it is")
    settings = here.keys() & exported.keys() - {"id", "customFields"}
    changes = {name: exported[name] for name in sorted(settings) if exported[name] != here[name]}
    if target["tasks"]["nodes"]:
        for name in changes:
            backlog.remarks.add(name, "a workspace that already has tasks keeps its own setting")
    elif changes:
        await connection.write(_UPDATE, {"changes": changes})


def _batches(backlog: Backlog) -> Iterator[Batch]:
    """One kind after another, except that a completed task's outcome has to come with it."""
    activities = {entry.fields["externalId"]: entry for entry in backlog.entries["activities"]}
    # The tasks and attempts that the server will have once it has the batch.
    sent: set[str] = set()

    def outcomes(tasks: list[Entry]) -> list[Entry]:
        refs = dict.fromkeys(task.get("outcomeRef", "") for _, task in tasks)
        return [activities[ref] for ref in refs if ref in activities]

    def size(entry: Entry) -> int:
        return sum(len(json.dumps(part.fields)) for part in (entry, *outcomes([entry])))

    for kind, entries in backlog.entries.items():
        for chunk in _chunks(entries, size):
            if kind == "tasks":
                sent.update(part["externalId"] for _, task in chunk for part in (task, *task.get("attempts", ())))
                yield {kind: chunk, "activities": [_only_about(sent, outcome) for outcome in outcomes(chunk)]}
            elif kind == "activities":
                for where, activity in chunk:
                    if not sent.issuperset(activity.get("taskRefs", ())):
                        backlog.remarks.add(where, "an activity's link to a task that is not in the file is left out")
                yield {kind: [_only_about(sent, activity) for activity in chunk]}
            else:
                yield {kind: chunk}


def _only_about(sent: set[str], activity: Entry) -> Entry:
    fields = activity.fields
    attempt = fields["attemptRef"] if fields.get("attemptRef") in sent else None
    task_refs = [ref for ref in fields.get("taskRefs", ()) if ref in sent]
    return Entry(activity.where, fields | {"taskRefs": task_refs, "attemptRef": attempt})


def _chunks(entries: list[Entry], size: Callable[[Entry], int]) -> Iterator[list[Entry]]:
    chunk: list[Entry] = []
    total = 0
    for entry in entries:
        total += (needed := size(entry))
        if chunk and (len(chunk) == BATCH_ENTRIES or total > _BATCH_BYTES):
            yield chunk
            chunk, total = [], needed
        chunk.append(entry)
    if chunk:
        yield chunk
