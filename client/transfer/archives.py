"""Claimboard's own export, read back: a header, a line for each thing, and a line that marks the end."""

import re
from collections.abc import Sequence

from ...domain.vocabulary import CustomFieldType
from .backlog import Backlog, Entry, Remarks, Unreadable
from .documents import Model, Value

VERSION = 2
END = {"end": True}
_FREE = re.compile(r"0(\.0*)?")
# The one key of each line, and the list of a batch that it belongs in.
_LISTS = {
    "agent": "agents",
    "team": "teams",
    "record": "records",
    "task": "tasks",
    "activity": "activities",
    "usageEntry": "usageEntries",
}


class _CustomField(Model):
    key: str
    type: CustomFieldType
    options: list[str]


class _Workspace(Model):
    id: str
    customFields: list[_CustomField]


class _Header(Model):
    claimboard: int
    workspace: _Workspace


class _Thing(Model):
    """As much as the importer itself relies on. The server checks the rest."""

    model_config = Model.model_config | {"strict": True}

    externalId: str
    number: int = 0
    parentRef: str = ""
    outcomeRef: str = ""
    attemptRef: str = ""
    authorRef: str = ""
    requestedByRef: str = ""
    blockedByRefs: Sequence[str] = ()
    taskRefs: Sequence[str] = ()
    attempts: Sequence["_Thing"] = ()
    approvals: Sequence["_Thing"] = ()


def read(lines: list[Value], remarks: Remarks, source: str | None) -> Backlog:
    header = _Header.read(lines[0])
    if not 1 <= header.claimboard <= VERSION:
        raise Unreadable(
            f"{lines[0].where}: this export has format {header.claimboard}. Upgrade Claimboard to read it."
        )
    if lines[-1].content != END:
        raise Unreadable(f"{lines[-1].where}: the export stops here, before its end. Export again.")
    source = source or f"Claimboard {header.workspace.id}"
    backlog = Backlog("Claimboard", source, remarks, workspace=header.workspace.model_dump())
    for line in lines[1:-1]:
        kind, fields = next(iter((Model.read(line).model_extra or {}).items()), ("", None))
        if kind not in _LISTS or len(line.content) > 1:
            raise Unreadable(f"{line.where}: expected an object with one key, out of {', '.join(_LISTS)}.")
        _Thing.read(Value(line.where, fields))
        present = {name: value for name, value in line.content[kind].items() if value is not None}
        # Format 1 gave a cost of 0 also where none was recorded.
        if header.claimboard == 1 and kind == "usageEntry" and _FREE.fullmatch(str(present.get("costUsd"))):
            del present["costUsd"]
        backlog.entries[_LISTS[kind]].append(Entry(line.where, present))
    return backlog
