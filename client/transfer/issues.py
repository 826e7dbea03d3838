"""What other trackers have in common, and how it becomes tasks and notes."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple
from unicodedata import normalize

from ...domain import limits
from ...domain.vocabulary import UNSUCCESSFUL, ActivityType, Input, Priority, TaskStatus
from .backlog import Backlog, Entry, Remarks
from .dates import Dates

_STATUS_WORDS = {
    TaskStatus.OPEN: "open todo new pending backlog ready reopened notstarted",
    TaskStatus.IN_PROGRESS: "inprogress doing started active review inreview hooked",
    TaskStatus.BLOCKED: "blocked deferred onhold waiting",
    TaskStatus.AWAITING_APPROVAL: "awaitingapproval",
    TaskStatus.COMPLETED: "completed complete done closed resolved finished fixed merged",
    TaskStatus.FAILED: "failed",
    TaskStatus.REJECTED: "rejected",
    TaskStatus.CANCELLED: "cancelled canceled wontfix wontdo notplanned duplicate",
}
_PRIORITY_WORDS = {
    Priority.LOW: "low lowest minor p3 p4",
    Priority.NORMAL: "normal medium p2",
    Priority.HIGH: "high major p1",
    Priority.CRITICAL: "critical highest urgent blocker p0",
    Priority.EMERGENCY: "emergency",
}
_MEANINGS: dict[str, dict[str, str]] = {
    name: {word: meaning for meaning, words in table.items() for word in words.split()}
    for name, table in (("status", _STATUS_WORDS), ("priority", _PRIORITY_WORDS))
}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Comment(NamedTuple):
    text: str
    author: str | None = None
    written: str | None = None


@dataclass
class Issue:
    where: str
    # As the file's other issues name it.
    id: str
    title: str
    # Tells it from an issue with the same id in another file. By default its creation time does, or else its title.
    birthmark: str | None = None
    description: str | None = None
    status: str | None = None
    priority: str | None = None
    labels: list[str] = field(default_factory=list[str])
    parents: list[str] = field(default_factory=list[str])
    blockers: list[str] = field(default_factory=list[str])
    comments: list[Comment] = field(default_factory=list[Comment])
    # How it was finished, or why it was not.
    resolution: str | None = None
    intent: str | None = None
    payload_ref: str | None = None
    # As the file spells them, by their names in `ImportedTask`.
    dates: dict[str, str | None] = field(default_factory=dict[str, str | None])
    custom_fields: Input | None = None


def plain(word: str) -> str:
    """Without the letter case, spaces and punctuation in which spellings of one name differ."""
    return re.sub(r"[\W_]", "", normalize("NFKC", word)).casefold()


def with_sections(description: str | None, sections: dict[str, str | None]) -> str | None:
    parts = [description, *(f"## {heading}\n\n{text}" for heading, text in sections.items() if text)]
    return "\n\n".join(filter(None, parts)) or None


def to_backlog(
    format_: str, issues: list[Issue], remarks: Remarks, source: str | None, day_first: bool | None
) -> Backlog:
    """A `source` that the user has named needs no birthmarks, so its issues are recognised whatever has changed."""
    backlog = Backlog(format_, source or format_, remarks)
    spelled = [text for issue in issues for text in (*issue.dates.values(), *(c.written for c in issue.comments))]
    dates = Dates(filter(None, spelled), day_first)
    external_ids: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for issue in issues:
        task: Input = {name: dates.read(text, issue.where) for name, text in issue.dates.items() if text}
        birthmark = issue.birthmark or task.get("createdAt") or issue.title
        task["externalId"] = _external_id(seen, issue.id, None if source and issue.id else birthmark)
        if issue.id and external_ids.setdefault(issue.id, task["externalId"]) != task["externalId"]:
            remarks.add(issue.where, "has the id of an earlier task; both are imported, and edges lead to the first")
        notes = _Conversion(issue, task, remarks).run()
        backlog.tasks.append(Entry(issue.where, task))
        for note in notes:
            backlog.entries["activities"] += _activities(note, task, issue.where, dates, seen)
    for issue, (_, task) in zip(issues, backlog.tasks, strict=True):
        _add_edges(issue, task, external_ids, remarks)
    return backlog


def _external_id(seen: Counter[str], *parts: str | None) -> str:
    """The same however an editor has saved the accents and spaces. Twins are told apart by their order."""
    words = [normalize("NFKC", part or "").split() for part in parts]
    digest = hashlib.sha256(json.dumps(words).encode()).hexdigest()[:32]
    seen[digest] += 1
    return f"{digest}-{seen[digest]}"


def _add_edges(issue: Issue, task: Input, external_ids: dict[str, str], remarks: Remarks) -> None:
    def known(ids: list[str], edge: str) -> list[str]:
        for missing in (id_ for id_ in ids if id_ not in external_ids):
            remarks.add(f"{issue.where} → {missing}", f"a {edge} that is deleted or not in the file is left out")
        return [id_ for id_ in dict.fromkeys(ids) if id_ in external_ids]

    if parents := known(issue.parents, "parent"):
        task["parentRef"] = external_ids[parents[0]]
    for other in parents[1:]:
        remarks.add(f"{issue.where} → {other}", "a second parent is left out")
    if blockers := known(issue.blockers, "blocker"):
        task["blockedByRefs"] = [external_ids[blocker] for blocker in blockers]


def _activities(note: Comment, task: Input, where: str, dates: Dates, seen: Counter[str]) -> list[Entry]:
    """Several, if the note is too long for one."""
    written = dates.read(note.written, where) if note.written else task.get("createdAt")
    common = {"type": ActivityType.NOTE, "taskRefs": [task["externalId"]], "createdAt": written}
    pieces = [note.text[start : start + limits.BODY] for start in range(0, len(note.text), limits.BODY)]
    return [
        Entry(where, common | {"externalId": _external_id(seen, task["externalId"], piece), "body": piece})
        for piece in pieces
        if piece.strip()
    ]


class _Conversion:
    """Fits one issue's words and texts into a task. What is too long for its field goes into a note."""

    def __init__(self, issue: Issue, task: Input, remarks: Remarks) -> None:
        self._issue, self._task, self._remarks = issue, task, remarks
        self._labels = list(issue.labels)
        self._notes = [
            comment._replace(text=f"{comment.author} wrote:\n\n{comment.text}") if comment.author else comment
            for comment in issue.comments
        ]

    def run(self) -> list[Comment]:
        issue, task = self._issue, self._task
        self._put("title", issue.title.strip(), limits.TITLE)
        self._put("description", issue.description, limits.BODY)
        self._put("intent", issue.intent, limits.IDENTIFIER)
        self._put("payloadRef", issue.payload_ref, limits.REASON)
        self._put_status()
        task["priority"] = self._meaning("priority", issue.priority, Priority.NORMAL)
        self._put_labels()
        if issue.custom_fields:
            task["customFields"] = issue.custom_fields
        return [note._replace(text=self._storable(note.text)) for note in self._notes]

    def _remark(self, message: str) -> None:
        self._remarks.add(self._issue.where, message)

    def _storable(self, text: str) -> str:
        text, replaced = _UNSTORABLE.subn("\N{REPLACEMENT CHARACTER}", text)
        if replaced:
            self._remark("a NUL or half a surrogate pair is replaced by U+FFFD")
        return text

    def _put(self, name: str, text: str | None, most: int) -> None:
        if text and text.strip():
            self._task[name] = self._storable(text[:most])
            if len(text) > most:
                self._remark(f"the {name} is cut to {most:,} characters; the whole of it is in a note")
                self._notes.append(Comment(f"The whole {name}:\n\n{text}"))

    def _meaning(self, name: str, word: str | None, default: str) -> str:
        if word and plain(word) not in _MEANINGS[name]:
            self._remark(f"the {name} {word[:60]!r} is unknown; it arrives as {default}, with a label")
            self._labels.append(f"{name}:{word}")
        return _MEANINGS[name].get(plain(word or ""), default)

    def _put_status(self) -> None:
        issue, task = self._issue, self._task
        ended_at = task.pop("completedAt", None)
        status = self._meaning("status", issue.status, TaskStatus.COMPLETED if ended_at else TaskStatus.OPEN)
        if status == TaskStatus.AWAITING_APPROVAL:
            self._remark("a request for approval is not in the file, so the task arrives as BLOCKED")
            status = TaskStatus.BLOCKED
        task["status"] = status
        if status == TaskStatus.COMPLETED:
            task["completedAt"] = ended_at
            self._put("resolution", issue.resolution, limits.RESOLUTION)
            return
        if ended_at:
            self._notes.append(Comment(f"Closed at {ended_at}.", written=ended_at))
        if status in UNSUCCESSFUL:
            self._put("failureReason", issue.resolution, limits.REASON)
        elif issue.resolution:
            self._notes.append(Comment(issue.resolution, written=ended_at))

    def _put_labels(self) -> None:
        labels = list(dict.fromkeys(self._storable(label.strip()) for label in self._labels if label.strip()))
        self._task["labels"] = kept = [label for label in labels if len(label) <= limits.IDENTIFIER][: limits.LABELS]
        if len(kept) < len(labels):
            self._remark("labels that are too long or too many are in a note")
            self._notes.append(Comment("More labels: " + ", ".join(label for label in labels if label not in kept)))
