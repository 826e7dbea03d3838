"""From a file's bytes to a backlog that is ready to send."""

from pathlib import PurePath
from typing import Any

from ...domain.vocabulary import TaskStatus
from . import archives, beads, documents, github, issues, ordering, spreadsheets, task_master
from .backlog import Backlog, Remarks, Unreadable

_ONLY_IN_GITHUB = {"number", "state", "url", "body", "createdAt"}


def read(
    data: bytes, name: str, *, encoding: str = "utf-8", source: str | None = None, day_first: bool | None = None
) -> Backlog:
    backlog = _parse(_decode(data, encoding), name, source, day_first)
    ordering.arrange(backlog)
    for where, task in backlog.tasks:
        if task.get("status") == TaskStatus.IN_PROGRESS:
            backlog.remarks.add(where, "work in progress arrives as OPEN, since a claim cannot be imported")
    return backlog


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except LookupError:
        raise Unreadable(f"{encoding!r} is not an encoding. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        advice = 'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8"), or give --encoding, such as utf-16 or cp1252'
        raise Unreadable(f"line {line}: the file is not {encoding} text. {advice}.") from None


def _parse(text: str, name: str, source: str | None, day_first: bool | None) -> Backlog:
    remarks, suffix = Remarks(), PurePath(name).suffix.lower()
    if not text.strip():
        raise Unreadable("the file is empty.")
    if suffix in (".csv", ".tsv") or not (suffix.startswith(".json") or text.lstrip().startswith(("{", "["))):
        return issues.to_backlog("CSV", spreadsheets.read(text, remarks), remarks, source, day_first)
    values = list(documents.values(text))
    first: dict[str, Any] = (documents.Model.read(values[0]).model_extra or {}) if values else {}
    if "claimboard" in first and "workspace" in first:
        return archives.read(values, remarks, source)
    if len(values) == 1 and "title" not in first and any(map(task_master.holds_tasks, [first, *first.values()])):
        format_, found = "Task Master", task_master.read(values[0].content, remarks)
    elif first.keys() & _ONLY_IN_GITHUB or (text.lstrip().startswith("[") and "status" not in first):
        format_, found = "GitHub", github.read(values, remarks)
    else:
        format_, found = "Beads", beads.read(values, remarks)
    return issues.to_backlog(format_, found, remarks, source, day_first)
