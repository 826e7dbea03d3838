"""Puts tasks in an order in which they can be created, leaving out the edges that no workspace could hold."""

from collections.abc import Iterator
from typing import NamedTuple

from ...domain import limits
from ...domain.vocabulary import TaskStatus
from .backlog import Backlog, TaskEntry
from .holding import hold

_CYCLE = "an edge that would leave tasks waiting on each other (a cycle) is left out"
_FREEING = (TaskStatus.COMPLETED, TaskStatus.CANCELLED)


class _Milestone(NamedTuple):
    """A task's start waits for its parent's start and its blockers' ends. Its end waits for its subtasks' ends."""

    task: str
    is_end: bool


def arrange(backlog: Backlog) -> None:
    graph = _Graph(backlog)
    graph.drop_impossible_edges()
    backlog.entries["tasks"] = graph.in_order()


class _Graph:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog, self._remarks = backlog, backlog.remarks
        self._tasks: dict[str, TaskEntry] = {}
        for task in backlog.tasks:
            if self._tasks.setdefault(task.fields["externalId"], task) is not task:
                self._remarks.add(task.where, "a repeat of an earlier task is left out")
        self._subtasks: dict[str, list[str]] = {}

    def drop_impossible_edges(self) -> None:
        """Leaves the parents as trees of a height that is allowed."""
        for id_ in self._tasks:
            for other in [ref for ref in self._blockers(id_) if ref not in self._tasks]:
                self._drop_blocker(id_, other, "a blocker that is not in the file is left out")
            for other in self._blockers(id_)[limits.BLOCKERS :]:
                self._drop_blocker(id_, other, f"a blocker past the limit of {limits.BLOCKERS} is left out")
            if (parent := self._parent(id_)) is not None and parent not in self._tasks:
                self._drop_parent(id_, "a parent that is not in the file is left out")
        levels: dict[str | None, int] = {None: -1}
        for id_ in self._tasks:
            line: dict[str, None] = {}
            above: str | None = id_
            while above is not None and above not in levels:
                line[above] = None
                if self._parent(above) in line:
                    self._drop_parent(above, _CYCLE)
                above = self._parent(above)
            for member in reversed(line):
                if levels[self._parent(member)] == limits.SUBTASK_LEVELS:
                    self._drop_parent(member, f"a parent past {limits.SUBTASK_LEVELS} levels of subtasks is left out")
                levels[member] = levels[self._parent(member)] + 1
            if parent := self._parent(id_):
                self._subtasks.setdefault(parent, []).append(id_)

    def in_order(self) -> list[TaskEntry]:
        """The file's order, except that a task follows its parent, its blockers and all of their subtasks.

        A depth-first search, with a stack of its own because a chain of blockers can be as long as the file.
        """
        done: dict[_Milestone, None] = {}
        for id_ in self._tasks:
            start = _Milestone(id_, False)
            path = {start: self._awaited_by(start)}
            while path:
                milestone, awaited = next(reversed(path.items()))
                following = next((other for other in awaited if other not in done), None)
                if following is None:
                    done[path.popitem()[0]] = None
                elif following not in path:
                    path[following] = self._awaited_by(following)
                else:
                    # Trees have no cycles, so this one passes through a blocker: back up to the latest.
                    while milestone.is_end or not following.is_end:
                        following, milestone = path.popitem()[0], next(reversed(path))
                    self._drop_blocker(milestone.task, following.task, _CYCLE)
        return [self._tasks[milestone.task] for milestone in done if not milestone.is_end]

    def _awaited_by(self, milestone: _Milestone) -> Iterator[_Milestone]:
        if milestone.is_end:
            yield _Milestone(milestone.task, False)
            yield from (_Milestone(subtask, True) for subtask in self._subtasks.get(milestone.task, ()))
            return
        if parent := self._parent(milestone.task):
            yield _Milestone(parent, False)
        yield from [_Milestone(ref, True) for ref in self._blockers(milestone.task)]

    def _parent(self, id_: str) -> str | None:
        return self._tasks[id_].fields.get("parentRef")

    def _blockers(self, id_: str) -> list[str]:
        return self._tasks[id_].fields.get("blockedByRefs") or []

    def _drop_parent(self, id_: str, why: str) -> None:
        self._report(id_, self._tasks[id_].fields.pop("parentRef") or "", why)

    def _drop_blocker(self, id_: str, blocker: str, why: str) -> None:
        self._blockers(id_).remove(blocker)
        self._report(id_, blocker, why)
        other = self._tasks.get(blocker)
        # A task waits for its own subtasks in any case.
        if (other is None or other.fields.get("status") not in _FREEING) and not self._is_below(blocker, id_):
            hold(self._backlog, self._tasks[id_], "one of its blockers had to be left out")

    def _is_below(self, id_: str | None, ancestor: str) -> bool:
        for _ in range(limits.SUBTASK_LEVELS):
            id_ = self._parent(id_) if id_ and id_ in self._tasks else None
            if id_ == ancestor:
                return True
        return False

    def _report(self, id_: str, other: str, why: str) -> None:
        there = self._tasks[other].where if other in self._tasks else other
        self._remarks.add(f"{self._tasks[id_].where} → {there}", why)
