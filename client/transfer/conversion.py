"""From a tracker's issues to a backlog of tasks and notes."""

from collections.abc import Iterator
from datetime import UTC, datetime

from ...domain import limits, timestamps
from ...domain.vocabulary import OUTSTANDING, ActivityType, TaskStatus
from ..generated.inputs import ImportedActivity, ImportedTask
from .backlog import Backlog, Entry, Options, TaskEntry
from .dates import Dates
from .holding import hold
from .identities import Identities
from .issues import Comment, DateField, Issue
from .task_builder import TaskBuilder
from .words import Statuses, plain


def add_issues(backlog: Backlog, issues: list[Issue], options: Options) -> None:
    spelled = [text for issue in issues for text in (*issue.dates.values(), *(c.written for c in issue.comments))]
    dates, statuses = Dates(filter(None, spelled), options.day_first), Statuses(options.statuses)
    identities, now = Identities(by_id_alone=bool(options.source)), timestamps.spell(datetime.now(UTC))
    by_id: dict[str, ImportedTask] = {}
    for issue in issues:
        times: dict[DateField, str] = {
            name: dates.read(text, issue.where) for name, text in issue.dates.items() if text
        }
        task: ImportedTask = {**identities.of_issue(issue, times.get("createdAt")), "title": issue.title}
        for name, time in times.items():
            task[name] = time
        if issue.archived:
            task.setdefault("archivedAt", task.get("updatedAt") or task.get("createdAt") or now)
        if by_id.setdefault(issue.name, task) is not task:
            backlog.remarks.add(
                issue.where, "has the id of an earlier task; both are imported, and edges lead to the first"
            )
        for note in TaskBuilder(issue, task, backlog.remarks).run(statuses):
            written = dates.read(note.written, issue.where) if note.written else task.get("createdAt")
            backlog.activities.extend(Entry(issue.where, part) for part in _parts(note, written, task, identities))
        backlog.tasks.append(Entry(issue.where, task))
    for issue, entry in zip(issues, backlog.tasks, strict=True):
        if not statuses.given(issue.status) and _is_freed_later(issue, entry.fields, by_id, now):
            entry.fields["status"] = TaskStatus.OPEN
        _add_edges(backlog, issue, entry, by_id)
        if issue.held:
            hold(backlog, entry, issue.held)
    backlog.status_words = [
        (issue.status, issue.resolution, entry) for issue, entry in zip(issues, backlog.tasks, strict=True)
    ]


def _is_freed_later(issue: Issue, task: ImportedTask, by_id: dict[str, ImportedTask], now: str) -> bool:
    """Whether a blocker or a date already holds it back. Those pass by themselves, and a BLOCKED status would not."""
    if plain(issue.status or "") == "blocked":
        return any(by_id[blocker].get("status") in OUTSTANDING for blocker in issue.blockers if blocker in by_id)
    return plain(issue.status or "") == "deferred" and (task.get("notBefore") or "") > now


def _add_edges(backlog: Backlog, issue: Issue, entry: TaskEntry, by_id: dict[str, ImportedTask]) -> None:
    task, parents = entry.fields, [parent for parent in dict.fromkeys(issue.parents) if parent in by_id]
    if parents:
        task["parentRef"] = by_id[parents[0]]["externalId"]
    for other in parents[1:]:
        backlog.remarks.add(f"{issue.where} → {other}", "a second parent is left out")
    if blockers := [by_id[blocker]["externalId"] for blocker in dict.fromkeys(issue.blockers) if blocker in by_id]:
        task["blockedByRefs"] = blockers
    for edge, named in (("parent", issue.parents), ("blocker", issue.blockers)):
        if missing := [other for other in dict.fromkeys(named) if other not in by_id]:
            task["customFields"] = (task.get("customFields") or {}) | {f"missing {edge}s": missing}
            message = f"a {edge} that is not in the file is only named, in the task's custom fields"
            backlog.remarks.add(f"{issue.where} → {', '.join(missing)}", message)
    if any(blocker not in by_id for blocker in issue.blockers):
        hold(backlog, entry, "it waits for something that is not in the file")


def _parts(
    note: Comment, written: str | None, task: ImportedTask, identities: Identities
) -> Iterator[ImportedActivity]:
    """Several activities, if the note is too long for one."""
    for start in range(0, len(note.text), limits.BODY):
        piece, fingerprint = (text[start : start + limits.BODY] for text in (note.text, note.fingerprint or note.text))
        if piece.strip():
            identity, about = identities.of_note(task, fingerprint), [task["externalId"]]
            part = ImportedActivity(**identity, type=ActivityType.NOTE, body=piece, taskRefs=about, createdAt=written)
            yield {**part, "sourceRefs": [f"Written by {note.account}"]} if note.account else part
