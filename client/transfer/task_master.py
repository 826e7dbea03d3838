"""Task Master's `tasks.json`, with or without tags."""

from collections.abc import Iterator, Sequence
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
            # Every project has a task 1, and many give it the same title.
            created = tag.metadata.created and Dates((), None).read(tag.metadata.created, f"tag {name}")
            root = Issue("", "", "", birthmark=created)
            issues += _issues(name, tag.tasks, root, "", remarks)
        else:
            remarks.add(name, "a key that holds no tasks is left out")
    return issues


def _issues(tag: str, tasks: Sequence[_Task], parent: Issue, prefix: str, remarks: Remarks) -> Iterator[Issue]:
    for task in tasks:
        number = prefix + task.id
        issue = Issue(
            f"{tag} task {number}",
            f"{tag}/{number}",
            task.title,
            birthmark=f"{parent.birthmark}/{task.title}",
            description=with_sections(task.description, {"Details": task.details, "Test strategy": task.testStrategy}),
            status=task.status,
            priority=task.priority or parent.priority,
            labels=[] if tag == _DEFAULT_TAG else [tag],
            parents=[parent.id] if prefix else [],
            # A plain number names a sibling.
            blockers=[f"{tag}/{'' if '.' in blocker else prefix}{blocker}" for blocker in task.dependencies],
            payload_ref=f"{tag}/{number}",
            dates={"createdAt": task.createdAt, "updatedAt": task.updatedAt},
        )
        task.report_unread(issue.where, remarks)
        yield issue
        yield from _issues(tag, task.subtasks, issue, f"{number}.", remarks)
