"""What a file holds, in the terms of `workspaceImport`, and what could not be kept."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from ...domain.imports import HISTORY, KINDS
from ...domain.vocabulary import TaskStatus, camel_case
from ..generated.inputs import ImportedActivity, ImportedTask
from ..operations import JsonObject

Fields = TypeVar("Fields")

# Attempts and approvals stay within their tasks until they are sent.
_LISTS = [camel_case(kind) for kind in KINDS if kind not in HISTORY]


class Unreadable(Exception):
    """The file cannot be imported as it is. The message names the place, the cause and the remedy."""


@dataclass(frozen=True)
class Options:
    """What the user has said about a file."""

    source: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    # Headings by field. An empty one leaves the field out.
    columns: Mapping[str, list[str]] = field(default_factory=dict[str, list[str]])
    statuses: Mapping[str, TaskStatus] = field(default_factory=dict[str, TaskStatus])


class Entry(NamedTuple, Generic[Fields]):
    # Its place in the file, such as "line 12" or "issue #7".
    where: str
    fields: Fields


TaskEntry = Entry[ImportedTask]
# A plan's draft is whatever its file says, and the server checks it.
Draft = Entry[JsonObject]
# The entries of each of `workspaceImport`'s lists.
Batch = dict[str, list[Entry[Any]]]


class Remarks(defaultdict[str, list[str]]):
    """Each kind of loss, and the places where it occurred."""

    def __init__(self) -> None:
        super().__init__(list)

    def add(self, where: str, message: str) -> None:
        self[message].append(where)


@dataclass
class Backlog:
    format: str
    source: str
    remarks: Remarks
    entries: Batch = field(default_factory=lambda: {kind: [] for kind in _LISTS})
    # Only an export has this: the workspace's id, settings and custom fields.
    workspace: JsonObject | None = None
    # For the report: the field that each heading was read as, and each task's status and resolution in the file.
    columns: list[tuple[str, str | None]] = field(default_factory=list[tuple[str, str | None]])
    status_words: list[tuple[str | None, str | None, TaskEntry]] = field(default_factory=list[Any])

    @property
    def tasks(self) -> list[TaskEntry]:
        return self.entries["tasks"]

    @property
    def activities(self) -> list[Entry[ImportedActivity]]:
        return self.entries["activities"]
