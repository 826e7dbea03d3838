"""Fits one issue's words and texts into a task. What is too long for its field goes into a note."""

import json
import re
from typing import Literal, TypeVar, cast

from ...domain import limits, validation
from ...domain.refusals import InvalidInput
from ...domain.vocabulary import UNSUCCESSFUL, Priority, TaskStatus
from ..generated.inputs import ImportedTask
from .backlog import Remarks
from .issues import Comment, Issue
from .words import PRIORITY_OF, Statuses, plain

_TextField = Literal["title", "description", "intent", "payloadRef", "resolution", "failureReason"]
Meaning = TypeVar("Meaning")

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# A resolution with more words than this is free text, not a value from a tracker's list.
_RESOLUTION_WORDS = 2


class TaskBuilder:
    def __init__(self, issue: Issue, task: ImportedTask, remarks: Remarks) -> None:
        self._issue, self._task, self._remarks = issue, task, remarks
        self._labels = [*issue.labels, *(f"assignee:{name}" for name in issue.assignees)]
        self._other = dict(issue.other)
        self._notes = [
            comment._replace(text=f"{comment.author} wrote:\n\n{comment.text}") if comment.author else comment
            for comment in issue.comments
        ]

    def run(self, statuses: Statuses) -> list[Comment]:
        """Fills the task, and returns its notes."""
        issue, task = self._issue, self._task
        self._put("title", issue.title.strip(), limits.TITLE)
        self._put("description", issue.description, limits.BODY)
        self._put("intent", issue.intent, limits.IDENTIFIER)
        self._put("payloadRef", issue.payload_ref, limits.REASON)
        self._put_status(statuses)
        priority = PRIORITY_OF.get(plain(issue.priority or ""))
        task["priority"] = priority or self._unknown("priority", issue.priority, Priority.NORMAL)
        self._put_labels()
        self._put_other()
        task.update(cast(ImportedTask, issue.settings))
        return [note._replace(text=self._storable(note.text)) for note in self._notes]

    def _remark(self, message: str) -> None:
        self._remarks.add(self._issue.where, message)

    def _storable(self, text: str) -> str:
        text, replaced = _UNSTORABLE.subn("\N{REPLACEMENT CHARACTER}", text)
        if replaced:
            self._remark("a NUL or half a surrogate pair is replaced by U+FFFD")
        return text

    def _put(self, name: _TextField, text: str | None, most: int) -> None:
        if text and text.strip():
            self._task[name] = self._storable(text[:most])
            if len(text) > most:
                self._remark(f"the {name} is cut to {most:,} characters; the whole of it is in a note")
                self._notes.append(Comment(f"The whole {name}:\n\n{text}"))

    def _unknown(self, name: str, word: str | None, meaning: Meaning, advice: str = "") -> Meaning:
        self._remark(f"the {name} {(word or '')[:60]!r} is unknown; it arrives as {meaning}, with a label{advice}")
        self._labels.append(f"{name}:{word}")
        return meaning

    def _status(self, statuses: Statuses, has_ended: bool) -> TaskStatus:
        issue = self._issue
        status = statuses.of(issue.status)
        if (
            status is None
            and (status := statuses.of_category(issue.status_category, issue.status or ""))
            and issue.status
        ):
            self._labels.append(f"status:{issue.status}")
        if status is None and not issue.status:
            status = TaskStatus.COMPLETED if has_ended else TaskStatus.OPEN
        if status in (TaskStatus.COMPLETED, None) or statuses.given(issue.resolution):
            status = statuses.of_resolution(issue.resolution) or status
        # BLOCKED is neither final nor claimable, so a wrong guess does no harm.
        return status or self._unknown("status", issue.status, TaskStatus.BLOCKED, ". --status WORD=STATUS settles it")

    def _put_status(self, statuses: Statuses) -> None:
        issue, task = self._issue, self._task
        ended_at = task.pop("completedAt", None)
        status = self._status(statuses, bool(ended_at))
        if status == TaskStatus.AWAITING_APPROVAL:
            self._remark("a request for approval is not in the file, so the task arrives as BLOCKED")
            status = TaskStatus.BLOCKED
        task["status"] = status
        if status == TaskStatus.COMPLETED:
            task["completedAt"] = ended_at
            self._put("resolution", issue.resolution, limits.RESOLUTION)
            if 0 < len((issue.resolution or "").split()) <= _RESOLUTION_WORDS and not statuses.of(issue.resolution):
                message = "an unknown resolution leaves the task COMPLETED. --status WORD=cancelled changes that"
                self._remarks.add(f"{issue.where}: {issue.resolution}", message)
            return
        if ended_at:
            self._other.setdefault("closed at", ended_at)
        if status in UNSUCCESSFUL:
            self._put("failureReason", issue.resolution, limits.REASON)
        elif issue.resolution:
            self._other.setdefault("resolution", issue.resolution)

    def _put_labels(self) -> None:
        labels = list(dict.fromkeys(self._storable(label.strip()) for label in self._labels if label.strip()))
        self._task["labels"] = kept = [label for label in labels if len(label) <= limits.IDENTIFIER][: limits.LABELS]
        if len(kept) < len(labels):
            self._remark("labels that are too long or too many are in a note")
            self._notes.append(Comment("More labels: " + ", ".join(label for label in labels if label not in kept)))

    def _put_other(self) -> None:
        if other := self._other:
            try:
                self._task["customFields"] = validation.json_object(other)
            except InvalidInput:
                self._remark("other fields that custom fields cannot hold are in a note")
                self._notes.append(Comment("Other fields:\n\n" + json.dumps(other, ensure_ascii=False, indent=2)))
