"""Task Master's `tasks.json`, with or without tags."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .backlog import Remarks
from .dates import Dates
from .documents import Model, Name, Value
from .issues import Issue, with_sections

_DEFAULT_TAG = "master"


class _Task(Model):
    id: Name
    title: Name
    description: str | None = None
    details: str | None = None
    testStrategy: str | None = None
    status: str | None = None
    priority: str | None = None
    assignee: str | None = None
    dependencies: Sequence[Name] = ()
    subtasks: Sequence["_Task"] = ()
    createdAt: str | None = None
    updatedAt: str | None = None
    # These only repeat where a subtask stands.
    parentId: Any = None
    parentTaskId: Any = None


class _Metadata(Model):
    created: str | None = None


class _Tag(Model):
    tasks: list[_Task]
    metadata: _Metadata = _Metadata()


def holds_tasks(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("tasks"), list)


def read(content: dict[str, Any], remarks: Remarks) -> list[Issue]:
    issues: list[Issue] = []
    for name, tagged in ({_DEFAULT_TAG: content} if holds_tasks(content) else content).items():
        if holds_tasks(tagged):
            tag = _Tag.read(Value(f"tag {name}", tagged))
            created = tag.metadata.created and Dates((), None).read(tag.metadata.created, f"tag {name}")
            issues += _issues(name, tag.tasks, None, _fingerprints(tag.tasks, created), is_dated=bool(created))
        else:
            remarks.add(name, "a key that holds no tasks is left out")
    return issues


def _fingerprints(tasks: Sequence[_Task], created: str | None) -> Iterator[list[str]]:
    """Every project has a task 1, and many give it the same title. The tag's creation time tells them apart, until
    Task Master drops it on saving. So do the task's description and its neighbour's title, until each is rewritten.
    """
    for place, task in enumerate(tasks):
        neighbours = tasks[place - 1 : place] if place else tasks[1:2]
        beside = [f"{task.title} beside {neighbour.title}" for neighbour in neighbours]
        yield [f"{created}/{task.title}", f"{task.title} {task.description or ''}", *beside]


def _issues(
    tag: str, tasks: Sequence[_Task], parent: Issue | None, marks: Iterable[list[str]], *, is_dated: bool
) -> Iterator[Issue]:
    prefix, siblings = f"{parent.id}." if parent else f"{tag}/", {task.id for task in tasks}
    for task, fingerprints in zip(tasks, marks, strict=True):
        issue = Issue(
            f"{tag} task {(prefix + task.id).removeprefix(f'{tag}/')}",
            prefix + task.id,
            task.title,
            fingerprints=fingerprints if is_dated else fingerprints[1:],
            formerly=[(prefix + task.id, fingerprints[0])],
            description=with_sections(task.description, {"Details": task.details, "Test strategy": task.testStrategy}),
            status=task.status,
            priority=task.priority or (parent and parent.priority),
            labels=[] if tag == _DEFAULT_TAG else [tag],
            assignees=[task.assignee] if task.assignee else [],
            parents=[parent.id] if parent else [],
            # A plain number names a sibling if there is one, and otherwise a task.
            blockers=[
                (prefix if other in siblings and other != task.id else f"{tag}/") + other for other in task.dependencies
            ],
            payload_ref=prefix + task.id,
            dates={"createdAt": task.createdAt, "updatedAt": task.updatedAt},
            other=task.other(),
        )
        yield issue
        below = ([f"{mark}/{subtask.title}" for mark in fingerprints] for subtask in task.subtasks)
        yield from _issues(tag, task.subtasks, issue, below, is_dated=is_dated)
