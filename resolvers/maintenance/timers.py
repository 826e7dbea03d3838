"""Alerts that come from a task's state and the passing of time. They change nothing in the task."""

from collections.abc import Iterator

from ...domain import timestamps
from ...domain.rows import TimerRow
from ...domain.rules import has_lapsed
from ...domain.vocabulary import OUTSTANDING, EventType, Priority, TaskStatus
from ...persistence import maintenance, tables
from ...persistence.maintenance import TimedTask, Timer
from ..core.writes import Write
from . import assignment

_REPEATING = (EventType.TASK_OVERDUE, EventType.CLAIM_EXPIRED)
_COLUMNS = ("kind", "occasion", "fires_at", "fired_at")


def _causes(task: TimedTask, now: str) -> Iterator[tuple[EventType, str, str]]:
    """Each alert that the task is heading for: its type, its occasion and when it is first due."""
    if task["archived_at"] or task["status"] not in OUTSTANDING:
        return
    if task["priority"] == Priority.EMERGENCY and task["status"] == TaskStatus.OPEN:
        yield EventType.EMERGENCY_UNCLAIMED, "", now
    if task["due_at"]:
        yield EventType.TASK_OVERDUE, task["due_at"], task["due_at"]
    if expires_at := task["claim_expires_at"]:
        yield EventType.CLAIM_EXPIRED, str(task["claim_id"]), expires_at
    if task["attempts_exhausted"] and (expires_at is None or has_lapsed(expires_at, now)):
        yield EventType.ATTEMPTS_EXHAUSTED, str(task["attempt_count"]), now


async def run(write: Write, changed_ids: list[str], interval: int) -> None:
    """Resets the timers of tasks that have changed, and fires those that have run out."""
    interval_ago = timestamps.later(write.now, -interval)
    reset: list[str] = []
    for task in await maintenance.tasks_with_timers(write.session, changed_ids, interval_ago):
        before = {timer["kind"]: timer for timer in task["timers"]}
        after = [*_alert(write, task, before, interval_ago), *await assignment.review(write, task, before)]
        if {tuple(t[c] for c in _COLUMNS) for t in after} != {tuple(t[c] for c in _COLUMNS) for t in before.values()}:
            reset.append(task["id"])
            for timer in after:
                write.effects.insert(tables.timers, timer | {"task_id": task["id"]})
    if reset:
        await maintenance.clear_timers(write.session, reset)
    await write.commit()


def _alert(write: Write, task: TimedTask, before: dict[str, Timer], interval_ago: str) -> list[TimerRow]:
    """Raises the alerts that are due, and returns the task's timers for the rest."""
    after: dict[str, TimerRow] = {}
    # Once for each task, ever.
    if emergency := before.get(EventType.EMERGENCY_UNCLAIMED):
        after[EventType.EMERGENCY_UNCLAIMED] = emergency
    # A lease that lapsed is reported even if the task was reclaimed before its timer was looked at.
    lease = before.get(EventType.CLAIM_EXPIRED)
    if lease and lease["lapsed"] and lease["fires_at"]:
        write.alert(EventType.CLAIM_EXPIRED, task)

    for kind, occasion, first_due in _causes(task, write.now):
        timer: TimerRow | None = before.get(kind)
        if timer is None or timer["occasion"] != occasion or timer["fires_at"]:
            timer = {"kind": kind, "occasion": occasion, "fires_at": first_due, "fired_at": None}
        is_due = timer["fires_at"] and timer["fires_at"] <= write.now
        if is_due or (timer["fired_at"] and timer["fired_at"] <= interval_ago):
            write.alert(kind, task)
            timer = {"kind": kind, "occasion": occasion, "fires_at": None}
            timer["fired_at"] = write.now if kind in _REPEATING else None
        after[kind] = timer
    return list(after.values())
