"""What `import` and `plan` say about a file."""

from collections import Counter
from typing import TYPE_CHECKING

from ..client.generated.inputs import ImportedTask
from ..client.operations import JsonObject
from ..domain.vocabulary import TaskStatus
from . import display
from .terminal import one_line

if TYPE_CHECKING:
    from ..client.transfer.backlog import Backlog, Remarks

_PLACES_SHOWN, _ROWS_SHOWN = 3, 5
# A resolution that is longer than this is free text, not a value from a tracker's list.
_LONGEST_RESOLUTION = 24
_SAMPLED = ("payloadRef", "title", "status", "priority", "labels", "createdAt", "dueAt")


def summary(backlog: "Backlog", created: Counter[str] | None) -> JsonObject:
    tasks = [task for _, task in backlog.tasks]
    edges = {
        "parents": sum("parentRef" in task for task in tasks),
        "blockers": sum(len(task.get("blockedByRefs") or ()) for task in tasks),
    }
    return {
        "format": backlog.format,
        "dry_run": created is None,
        "created": created["tasks"] if created else 0,
        "already_imported": None if created is None else len(tasks) - created["tasks"],
        "found": {kind: len(entries) for kind, entries in backlog.entries.items()} | edges,
        "columns": [{"heading": heading, "field": field} for heading, field in backlog.columns],
        "statuses": _statuses(backlog),
        "sample": [
            {name: task.get(name) for name in _SAMPLED} | {"status": _arrives_as(task)} for task in tasks[:_ROWS_SHOWN]
        ],
        "remarks": listed(backlog.remarks),
    }


def listed(remarks: "Remarks") -> list[JsonObject]:
    return [{"message": message, "where": places} for message, places in remarks.items()]


def in_words(summary: JsonObject) -> list[str]:
    counts = [f"{kind.replace('Entries', ' entries')} {count:,}" for kind, count in summary["found"].items() if count]
    lines = [f"Read as {summary['format']}: {', '.join(counts) or 'nothing'}."]
    if summary["dry_run"]:
        for table in filter(None, _reading(summary)):
            lines += ["", table]
        return [*lines, "", *_remarks_in_words(summary["remarks"]), "Dry run: nothing was imported."]
    if kept := [column["heading"] for column in summary["columns"] if column["field"] is None]:
        lines.append(f"Columns kept in custom fields: {len(kept):,}. --dry-run shows how each column is read.")
    lines += _remarks_in_words(summary["remarks"])
    return [*lines, f"Tasks created: {summary['created']:,}. Already imported: {summary['already_imported']:,}."]


def plan_in_words(summary: JsonObject, depths: list[int]) -> list[str]:
    lines: list[str] = []
    for task, depth in zip(summary["tasks"], depths, strict=True):
        number = f"#{task['number']}  " if "number" in task else ""
        lines.append(one_line(f"{'  ' * depth}{number}{task.get('status', TaskStatus.OPEN).lower()}  {task['title']}"))
    counts = f"Tasks created: {summary['created']:,}. Already there: {len(lines) - summary['created']:,}."
    return [
        *lines,
        *_remarks_in_words(summary["remarks"]),
        "Dry run: nothing was created." if summary["dry_run"] else counts,
    ]


def _remarks_in_words(remarks: list[JsonObject]) -> list[str]:
    lines: list[str] = []
    for remark in sorted(remarks, key=lambda remark: -len(remark["where"])):
        places = remark["where"]
        more = f"; and {len(places) - _PLACES_SHOWN:,} more" if len(places) > _PLACES_SHOWN else ""
        lines += [f"{len(places):>7,}  {remark['message']}", f"{'':9}  {'; '.join(places[:_PLACES_SHOWN])}{more}"]
    if any(len(remark["where"]) > _PLACES_SHOWN for remark in remarks):
        lines.append("With --json, every place is listed.")
    return list(map(one_line, lines))


def _statuses(backlog: "Backlog") -> list[JsonObject]:
    shows_resolutions = bool(backlog.columns) or backlog.format == "GitHub"
    counts = Counter(
        (
            status,
            resolution if shows_resolutions and len(resolution or "") <= _LONGEST_RESOLUTION else None,
            _arrives_as(task),
        )
        for status, resolution, (_, task) in backlog.status_words
    )
    names = ("word", "resolution", "status")
    return [dict(zip(names, words, strict=True)) | {"count": count} for words, count in counts.most_common()]


def _arrives_as(task: ImportedTask) -> str:
    status = task.get("status")
    return TaskStatus.OPEN if status in (None, TaskStatus.IN_PROGRESS) else status


def _reading(summary: JsonObject) -> list[str]:
    columns = [(each["field"] or "(kept in custom fields)", each["heading"]) for each in summary["columns"]]
    statuses = [
        (f"{each['count']:,}", each["status"], " / ".join(filter(None, [each["word"], each["resolution"]])) or "(none)")
        for each in summary["statuses"]
    ]
    rows = [
        (
            *(task[name] or "" for name in ("payloadRef", "status", "priority")),
            *((task[name] or "")[:10] for name in ("createdAt", "dueAt")),
            ", ".join(task["labels"] or ()),
            task["title"] or "",
        )
        for task in summary["sample"]
    ]
    return [
        display.table(("READ AS", "COLUMN"), columns),
        display.table(("TASKS", "ARRIVE AS", "STATUS IN THE FILE"), statuses),
        display.table(("KEY", "STATUS", "PRIORITY", "CREATED", "DUE", "LABELS", "TITLE"), rows),
    ]
