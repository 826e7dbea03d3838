"""Sends a backlog to the server, a batch at a time."""

from collections import Counter
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import cast

from ..connection import Connection, Refused
from ..generated import imports as api
from ..generated.inputs import WorkspaceChanges, WorkspaceImportInput
from ..operations import JsonObject
from .backlog import Backlog, Batch, Unreadable
from .batches import batches


async def upload(connection: Connection, backlog: Backlog, advance: Callable[[int], None]) -> Counter[str]:
    """Returns how many things of each kind were new. `advance` is told how many more entries have been sent."""
    if backlog.workspace:
        await _restore_settings(connection, backlog, backlog.workspace)
    last_number = max((task.get("number") or 0 for _, task in backlog.tasks), default=0)
    common = WorkspaceImportInput(source=backlog.source, lastNumber=last_number or None)
    created: Counter[str] = Counter()
    for batch in batches(backlog):
        lists = {kind: [entry.fields for entry in entries] for kind, entries in batch.items()}
        with located(batch):
            payload = await connection.write(api.import_batch(common | cast(WorkspaceImportInput, lists)))
        created.update(payload["created"])
        for remark in payload["remarks"]:
            backlog.remarks.add(*_located(remark, batch))
        kind, entries = next(iter(batch.items()))
        advance(len(entries) if kind in backlog.entries else 0)
    return created


@contextmanager
def located(batch: Batch) -> Generator[None]:
    """Turns the server's objection to an entry into one that names its place in the file."""
    try:
        yield
    except Refused as refusal:
        for problem in refusal.details.get("problems", ()):
            raise Unreadable(": ".join(_located(problem, batch)) + ". Correct it, and run this again.") from None
        raise


def _located(problem: api.Problem_field_message, batch: Batch) -> tuple[str, str]:
    """Turns a path such as `tasks.3.title` into a place in the file, and a message about that place."""
    match problem["field"].split("."):
        case [kind, index, *rest]:
            return batch[kind][int(index)].where, f"{'.'.join(rest)} {problem['message']}".strip()
        case _:
            return problem["field"], problem["message"]


async def _restore_settings(connection: Connection, backlog: Backlog, exported: JsonObject) -> None:
    target = await connection.read(api.target())
    here = target["workspace"]
    if here["id"] == exported["id"]:
        raise Unreadable("this is an export of the workspace that you are importing into. Import it into another.")
    registered = {field["key"]: field for field in here["customFields"]}
    for field in exported["customFields"]:
        if field["key"] not in registered:
            await connection.write(api.register_field(field))
        elif field != registered[field["key"]]:
            backlog.remarks.add(field["key"], "a custom field that is already registered differently is left as it is")
    settings = sorted(WorkspaceChanges.__annotations__.keys() & here.keys() & exported.keys())
    changes = {name: exported[name] for name in settings if exported[name] != here.get(name)}
    if target["tasks"]["nodes"]:
        for name in changes:
            backlog.remarks.add(name, "a workspace that already has tasks keeps its own setting")
    elif changes:
        await connection.write(api.update_workspace({"changes": cast(WorkspaceChanges, changes)}))
