"""From a file's bytes to a backlog that is ready to send, or to the drafts of a plan."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, cast

from ...domain.vocabulary import TaskStatus
from . import archives, beads, checklists, conversion, documents, github, holding, ordering, plans, tables, task_master
from .backlog import Backlog, Draft, Options, Remarks, Unreadable
from .documents import Value
from .issues import Issue

_READ = "Claimboard reads CSV, Beads, Task Master, GitHub's JSON, Markdown checklists, task drafts and its own export"
_AS_CSV = "Export or save it as CSV."
# Formats that are not read, by how their files begin, and what to do about each.
_BY_BYTES = {
    rb"PK\x03\x04.{26}manifest\.json": "a Claimboard backup, which is for `claimboard restore`.",
    rb"PK\x03\x04": f"a zip file, such as an Excel or OpenDocument workbook, which is not read. {_AS_CSV}",
    rb"\xd0\xcf\x11\xe0": f"an Excel or Word file, which is not read. {_AS_CSV}",
    rb"%PDF-": f"a PDF, which is not read. {_AS_CSV}",
    rb"\x1f\x8b": "compressed with gzip. Decompress it first.",
    rb"SQLite format 3": "an SQLite database, which is not read. For Beads, run `bd export -o issues.jsonl`.",
}
_BY_TEXT = {
    r"<(!doctype )?html": f"a web page, which is not read. {_AS_CSV}",
    r"(?s:<!--.*?-->\s*)?<(\?xml|rss\b)": f"XML, which is not read. {_AS_CSV}",
}
_BY_SUFFIX = {
    ".yaml": "YAML",
    ".yml": "YAML",
    ".toml": "TOML",
    ".xml": "XML",
    ".org": "an Org file",
    ".ics": "a calendar",
}
_BY_KEYS = {
    ("cards", "lists"): "a Trello board",
    ("issues",): "the JSON of a tracker such as Jira",
    ("fields", "key"): "Jira's JSON",
    ("gid",): "Asana's JSON",
    ("data",): "the JSON of an API such as Asana's",
    ("iid", "project_id"): "GitLab's JSON",
}
_ONLY_IN_GITHUB = {"number", "state", "url", "html_url", "body", "createdAt"}


def read(data: bytes, name: str, options: Options) -> Backlog:
    text, remarks = _decode(data, options.encoding), Remarks()
    backlog = _parse(text, PurePath(name).suffix.lower(), options, remarks)
    if options.columns and backlog.format != "CSV":
        raise Unreadable(f"--column is for CSV, and this is read as {backlog.format}.")
    ordering.arrange(backlog)
    if not backlog.workspace:
        holding.hold_subtasks(backlog)
    for where, task in backlog.tasks:
        if task.get("status") == TaskStatus.IN_PROGRESS:
            remarks.add(where, "work in progress arrives as OPEN, since a claim cannot be imported")
    return backlog


def read_plan(data: bytes, name: str, encoding: str | None, remarks: Remarks) -> list[Draft]:
    text, suffix = _decode(data, encoding), PurePath(name).suffix.lower()
    if _is_checklist(text, suffix):
        return checklists.read(text, remarks)
    if _is_json(text, suffix) and (values := list(documents.values(text))):
        return plans.read(values)
    raise Unreadable(
        "a plan is a Markdown checklist or a JSON array of drafts. For other files, use `claimboard import`."
    )


def _decode(data: bytes, encoding: str | None) -> str:
    _refuse(what for start, what in _BY_BYTES.items() if re.match(start, data, re.DOTALL))
    try:
        text = data.decode(encoding or json.detect_encoding(data)).removeprefix("\N{BYTE ORDER MARK}")
    except LookupError:
        raise Unreadable(f"{encoding!r} is not an encoding. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        advice = 'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8"), or give --encoding, such as cp1252'
        raise Unreadable(f"line {line}: the file is not {error.encoding} text. {advice}.") from None
    if not text.strip():
        raise Unreadable("the file is empty.")
    _refuse(what for start, what in _BY_TEXT.items() if re.match(rf"\s*{start}", text, re.IGNORECASE))
    return text


def _refuse(descriptions: Iterator[str]) -> None:
    for what in descriptions:
        raise Unreadable(f"this is {what}")


def _is_json(text: str, suffix: str) -> bool:
    return suffix not in (".csv", ".tsv") and (suffix.startswith(".json") or text.lstrip().startswith(("{", "[")))


def _is_checklist(text: str, suffix: str) -> bool:
    if suffix in (".csv", ".tsv") or suffix.startswith(".json"):
        return False
    # A table may have checklists in its cells, but it begins with its headings.
    begins_like_one = re.match(r"\s*(#+\s|[-*+]\s|\d+[.)]\s|[^,;\t|{\[\n]*\n)", text)
    return suffix in (".md", ".markdown") or bool(begins_like_one and checklists.ITEM.search(text))


def _parse(text: str, suffix: str, options: Options, remarks: Remarks) -> Backlog:
    _refuse(f"{what}, which is not read. {_READ}." for each, what in _BY_SUFFIX.items() if each == suffix)
    if _is_checklist(text, suffix):
        backlog = Backlog("Markdown", options.source or "Markdown", remarks)
        issues = plans.as_issues(checklists.read(text, remarks), options.source)
    elif not _is_json(text, suffix):
        backlog = Backlog("CSV", options.source or "CSV", remarks)
        issues = tables.read(text, backlog, options)
    else:
        values = list(documents.values(text))
        if values and {"claimboard", "workspace"} <= _fields(values[0]).keys():
            return archives.read(values, remarks, options.source)
        format_, source, issues = _parse_json(values, options, remarks)
        backlog = Backlog(format_, options.source or source, remarks)
    conversion.add_issues(backlog, issues, options)
    return backlog


def _parse_json(values: list[Value], options: Options, remarks: Remarks) -> tuple[str, str, list[Issue]]:
    """The format's name, the source under which its issues are recognised, and the issues."""
    values = github.unwrapped(values)
    first = _fields(values[0]) if values else {}
    if len(values) == 1 and "title" not in first and any(map(task_master.holds_tasks, [first, *first.values()])):
        return "Task Master", "Task Master", task_master.read(values[0].content, remarks)
    if "title" not in first or "iid" in first:
        _refuse(f"{what}, which is not read. {_AS_CSV}" for keys, what in _BY_KEYS.items() if first.keys() >= {*keys})
    if values and not any(_fields(value).keys() & {"title", "_type"} for value in values):
        raise Unreadable(f"this is JSON with no `title`, of a kind that is not read. {_READ}.")
    in_array = not values or values[0].where.startswith("item")
    is_github = first.keys() & _ONLY_IN_GITHUB or (in_array and "status" not in first)
    tracker = "GitHub" if is_github else "Beads"
    if values and in_array and all(map(_is_draft, values)):
        # The first release read drafts as that tracker's issues, and they are still recognised under its name.
        return "task drafts", tracker, plans.as_issues(plans.read(values), options.source)
    return tracker, tracker, (github if is_github else beads).read(values, remarks)


def _is_draft(value: Value) -> bool:
    """GitHub's JSON may have only keys that a draft has too. Its labels then tell it apart, being objects."""
    fields = _fields(value)
    labels: Any = fields.get("labels")
    has_objects = isinstance(labels, list) and any(isinstance(label, dict) for label in cast(list[Any], labels))
    return fields.keys() <= plans.FIELDS and not has_objects


def _fields(value: Value) -> dict[str, Any]:
    return documents.Model.read(value).model_extra or {}
