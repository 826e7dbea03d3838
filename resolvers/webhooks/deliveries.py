"""A delivery's life: queued from the feed, attempted until it succeeds or its retries run out."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from ...domain import chat_messages, limits, timestamps
from ...domain.cursors import event_cursor
from ...domain.rows import ApprovalRow, DeliveryRow, EventRow, Json, WebhookRow
from ...domain.vocabulary import ApprovalKind, DeliveryState, EventType, WebhookFormat, camel_case
from ...domain.webhooks import RETRY_SECONDS, takes
from ...persistence import deliveries, tables
from ...persistence.engine import lookups
from ...persistence.engine.database import Contention, Session
from ...persistence.engine.effects import Effects
from ..core.writes import Write, new_id

CALLS_AT_ONCE = 8
# If the server dies during its turn, another takes over after this long.
_TURN_SECONDS = 3 * limits.DELIVERY_SECONDS
# However many deliveries are due, a failing endpoint gets one call and then this long a rest.
_REST_SECONDS = 1
_EVENT_FACTS = (
    *("id", "workspace_id", "type", "occurred_at", "actor_id", "task_id", "record_id", "subject_id"),
    *("revision", "previous_status", "status", "changed_fields"),
)


class Outcome(NamedTuple):
    response_status: int | None
    # None if the endpoint accepted the delivery.
    error: str | None


Send = Callable[[WebhookRow, DeliveryRow], Awaitable[Outcome]]


async def queue(write: Write, news: list[EventRow]) -> None:
    """Commits with maintenance's place in the feed, so each event is queued once."""
    webhooks = await lookups.rows(write.session, tables.webhooks) if news else []
    positions = [event["position"] for event in news if any(_wants(webhook, event) for webhook in webhooks)]
    events = await lookups.among(write.session, tables.events, "position", positions)
    for event in sorted(events, key=lambda event: event["position"]):
        payload = _payload(event)
        for webhook in webhooks:
            if _wants(webhook, event):
                add(write, webhook["id"], payload)


def _wants(webhook: WebhookRow, event: EventRow) -> bool:
    return takes(webhook, event["type"]) and event["position"] > webhook["starts_after"]


def _payload(event: EventRow) -> Json:
    data = {camel_case(name): event[name] for name in _EVENT_FACTS} | {"cursor": event_cursor(event["position"])}
    return {"type": event["type"], "timestamp": event["occurred_at"], "data": data}


def add(write: Write, webhook_id: str, payload: Json) -> DeliveryRow:
    delivery = tables.webhook_deliveries.blank | {
        "id": new_id(),
        "webhook_id": webhook_id,
        "payload": payload,
        "created_at": write.now,
    }
    delivery |= {"event_id": payload["data"]["id"], "event_type": payload["type"]}
    delivery |= {"state": DeliveryState.PENDING, "attempt_count": 0, "next_attempt_at": write.now}
    write.effects.insert(tables.webhook_deliveries, delivery)
    return delivery


async def attempt_due(session: Session, webhook_id: str, send: Send, board_url: str) -> None:
    """Takes one turn at a webhook. The turn is a time in its row, so no lock or connection is held while sending."""
    webhook = await deliveries.take_turn(session, webhook_id, _TURN_SECONDS)
    if webhook is None:
        return
    due = await deliveries.due(session, webhook_id, 1 if webhook["failing_since"] else CALLS_AT_ONCE)
    if webhook["format"] == WebhookFormat.SLACK:
        due = await _as_messages(session, webhook, due, board_url)
    outcomes = await asyncio.gather(*(send(webhook, delivery) for delivery in due))

    await lookups.touch(session)
    effects, now = Effects(session), session.now
    standing = _standing(webhook, outcomes, now)
    effects.update_unchanged(tables.webhooks, standing, {"id": webhook_id, "busy_until": webhook["busy_until"]})
    for delivery, outcome in zip(due, outcomes, strict=True):
        effects.update(tables.webhook_deliveries, _attempted(delivery, outcome, now), {"id": delivery["id"]})
    # The webhook is gone, or the turn ran out and these deliveries are now another server's.
    with suppress(Contention):
        await effects.apply()


async def _as_messages(
    session: Session, webhook: WebhookRow, due: list[DeliveryRow], board_url: str
) -> list[DeliveryRow]:
    """Copies to send, never to store: text that has been edited, erased or deleted must not go out later."""
    events = [delivery["payload"]["data"] for delivery in due]
    tasks = await lookups.by_id(session, tables.tasks, (event["taskId"] for event in events))
    actors = await lookups.by_id(session, tables.agents, (event["actorId"] for event in events))
    copies: list[DeliveryRow] = []
    for delivery, event in zip(due, events, strict=True):
        task, actor = tasks.get(event["taskId"]), actors.get(event["actorId"])
        asked = await _kind_of_request(session, event)
        message = chat_messages.message(delivery["payload"], task, actor, webhook["mentions"], board_url, asked)
        copies.append(delivery | {"payload": message})
    return copies


async def _kind_of_request(session: Session, event: Json) -> ApprovalKind | None:
    """An event does not say what was asked for. Its approval does, and has the revision before the event's."""
    if event["type"] != EventType.APPROVAL_REQUESTED:
        return None
    made: ApprovalRow = {"task_id": event["taskId"], "task_revision": event["revision"] - 1}
    approval = await lookups.row(session, tables.approvals, made)
    return approval["kind"] if approval else None


def _standing(webhook: WebhookRow, outcomes: list[Outcome], now: str) -> WebhookRow:
    if not outcomes:
        return {"busy_until": now}
    if all(outcome.error for outcome in outcomes):
        return {"busy_until": timestamps.later(now, _REST_SECONDS), "failing_since": webhook["failing_since"] or now}
    return {"busy_until": now, "failing_since": None}


def _attempted(delivery: DeliveryRow, outcome: Outcome, now: str) -> DeliveryRow:
    earlier_attempts = delivery["attempt_count"]
    state, next_attempt_at = DeliveryState.FAILED if outcome.error else DeliveryState.SUCCEEDED, None
    if outcome.error and earlier_attempts < len(RETRY_SECONDS):
        # Spread out, so that what failed together does not all come back together.
        wait = RETRY_SECONDS[earlier_attempts] * random.uniform(1, 1.1)
        state, next_attempt_at = DeliveryState.PENDING, timestamps.later(now, wait)
    progress: DeliveryRow = {"state": state, "attempt_count": earlier_attempts + 1, "next_attempt_at": next_attempt_at}
    return progress | {"last_attempt_at": now, "response_status": outcome.response_status, "error": outcome.error}
