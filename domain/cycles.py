"""Whether tasks would wait on each other for ever.

Each task has a start and an end. A start waits for the end of each blocker and for the parent's
start (so blockers are inherited); an end waits for the task's own start and for the end of each subtask.
"""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

# (task, blocker) or (subtask, parent).
Edge = tuple[str, str]


def find_cycle(blockers: Iterable[Edge], parents: Iterable[Edge]) -> list[str] | None:
    """Tasks that each wait for the next, ending with the first again."""
    waits: TopologicalSorter[tuple[str, str]] = TopologicalSorter()
    tasks: dict[str, None] = {}
    for task, blocker in blockers:
        waits.add((task, "start"), (blocker, "end"))
        tasks[task] = None
    for subtask, parent in parents:
        waits.add((subtask, "start"), (parent, "start"))
        waits.add((parent, "end"), (subtask, "end"))
        tasks[subtask] = None
    for task in tasks:
        waits.add((task, "end"), (task, "start"))
    try:
        waits.prepare()
    except CycleError as error:
        cycle: list[tuple[str, str]] = error.args[1]
        path = [task for task, _ in groupby(task for task, _ in reversed(cycle))]
        return path if len(path) > 1 else path * 2
    return None
