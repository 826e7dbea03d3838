"""Automatic assignment, for workspaces that turn it on."""

from collections.abc import Mapping
from operator import itemgetter

from ...domain import timestamps
from ...domain.rows import EventRow, TaskRow, TimerRow
from ...domain.vocabulary import EventType, TaskStatus
from ...persistence import maintenance, tables, tasks
from ..core.writes import Write
from ..tasks.revisions import revise

_TIMER = "AUTO_ASSIGNED"


async def note_writers(write: Write, news: list[EventRow]) -> None:
    if latest := {event["actor_id"]: event["occurred_at"] for event in news if event["actor_id"]}:
        await maintenance.note_writers(write.session, latest)


async def assign(write: Write, interval: int) -> bool:
    """Gives waiting tasks to the least busy of the AI contributors that are about. Returns whether it gave any."""
    interval_ago = timestamps.later(write.now, -interval)
    agents = await maintenance.available_agents(write.session, interval_ago)
    teams = list({team for agent in agents for team in agent["team_ids"]})
    waiting = await maintenance.unassigned(write.session, teams, interval_ago) if agents else []
    for seen in waiting:
        task = await tasks.find(write.session, seen["id"])
        if task is None or task["revision"] != seen["revision"]:
            continue
        fit = [agent for agent in agents if task["team_id"] in (None, *agent["team_ids"])]
        agent = min(fit, key=itemgetter("load", "id"))
        agent["load"] += 1
        assigned = revise(write, task, {"assigned_agent_id": agent["id"]}, EventType.TASK_UPDATED)
        timer: TimerRow = {"task_id": task["id"], "kind": _TIMER}
        write.effects.delete(tables.timers, timer)
        timer |= {"occasion": _occasion(assigned), "fires_at": timestamps.later(write.now, interval)}
        write.effects.insert(tables.timers, timer)
        await write.commit()
    return bool(waiting)


async def review(write: Write, task: TaskRow, timers: Mapping[str, TimerRow]) -> list[TimerRow]:
    """Takes back an assignment that has gone unclaimed for an interval. Returns its timer if that is still running."""
    timer = timers.get(_TIMER)
    if timer is None or not _still_waits(task, timer):
        return []
    if str(timer["fires_at"]) > write.now:
        return [timer]
    whole = await tasks.find(write.session, task["id"])
    if whole and _still_waits(whole, timer):
        taking_back = Write(write.session)
        revise(taking_back, whole, {"assigned_agent_id": None}, EventType.TASK_UPDATED)
        await taking_back.commit()
    return []


def _occasion(task: TaskRow) -> str:
    return f"{task['assigned_agent_id']} {task['attempt_count']}"


def _still_waits(task: TaskRow, timer: TimerRow) -> bool:
    return task["status"] == TaskStatus.OPEN and not task["archived_at"] and timer["occasion"] == _occasion(task)
