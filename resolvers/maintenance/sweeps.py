"""What a workspace needs done that no request asks for. One server at a time does it, in one transaction."""

from typing import NamedTuple

from ...domain import limits, timestamps
from ...domain.rows import MaintenanceRow, WorkspaceRow
from ...persistence import deliveries, events, maintenance, tables
from ...persistence.engine.database import Session
from ..core.writes import Write
from ..webhooks.deliveries import queue as queue_deliveries
from . import assignment, parking, timers

_DAY = 24 * 60 * 60
# With nothing else to do, there is still pruning.
_IDLE_SECONDS = 60 * 60
# Time alone can make a task fit to assign.
_ASSIGNING_SECONDS = 5


class Retention(NamedTuple):
    key_days: float
    event_days: float


async def sweep(session: Session, retention: Retention) -> bool:
    """Does a batch of each kind of maintenance. Returns whether more is waiting."""
    await events.publish(session)
    parking_due_at = await parking.tidy_if_due(session)
    async with session.atomic():
        workspace = await maintenance.take_turn(session)
        if workspace is None:
            return False
        write, interval = Write(session), workspace["reminder_interval_seconds"]
        news = await events.outlines(session, workspace["swept_through"])
        swept_through = news[-1]["position"] if news else workspace["swept_through"]

        await timers.run(write, list({event["task_id"] for event in news if event["task_id"]}), interval)
        await assignment.note_writers(write, news)
        await queue_deliveries(write, news)
        behind = workspace["auto_assign"] and await assignment.assign(write, interval)
        behind |= await _prune(write, retention, swept_through) or len(news) == events.OUTLINES

        parking_due_at = parking_due_at or workspace["parking_due_at"] or write.now
        if news:
            parking_due_at = min(parking_due_at, parking.soon(write.now))
        due_at = write.now if behind else min(parking_due_at, await _next_due(write, workspace))
        progress: MaintenanceRow = {"swept_through": swept_through, "due_at": due_at, "parking_due_at": parking_due_at}
        write.effects.update(tables.maintenance, progress, {})
        await write.commit()
    session.database.on_commit(session.caller.workspace_id)
    return due_at <= write.now


async def _prune(write: Write, retention: Retention, swept_through: int) -> bool:
    def days_ago(days: float) -> str:
        return timestamps.later(write.now, -days * _DAY)

    counts = [await maintenance.prune_events(write.session, days_ago(retention.event_days), swept_through)]
    counts.append(await deliveries.prune(write.session, days_ago(limits.DELIVERY_DAYS)))
    counts.append(await maintenance.prune(write.session, tables.idempotency_keys, days_ago(retention.key_days)))
    # A key replays from the versions made after it, so none goes while an older key is left.
    if counts[-1] < maintenance.BATCH:
        counts.append(await maintenance.prune(write.session, tables.task_versions, days_ago(retention.key_days + 1)))
    return maintenance.BATCH in counts


async def _next_due(write: Write, workspace: WorkspaceRow) -> str:
    fires_at, fired_at = await maintenance.next_timers(write.session)
    repeats_at = fired_at and timestamps.later(fired_at, workspace["reminder_interval_seconds"])
    anyway = timestamps.later(write.now, _ASSIGNING_SECONDS if workspace["auto_assign"] else _IDLE_SECONDS)
    return min(moment for moment in (fires_at, repeats_at, anyway) if moment)
