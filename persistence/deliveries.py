"""Statements for sending webhooks."""

from typing import TypedDict

from sqlalchemy import Boolean, Integer, delete, func, select, update

from ..domain.rows import DeliveryRow, WebhookRow
from .engine.database import Session
from .engine.statements import NOW, Statement, array_of, constant, in_workspace, is_any, json_rows, param, query
from .maintenance import BATCH
from .tables import webhook_deliveries, webhooks
from .tables.columns import Time

_WEBHOOK, _MOST = param("webhook_id"), param("most", Integer())


class DueWebhook(TypedDict):
    workspace_id: str
    id: str
    failing: bool


def _take_turn() -> Statement:
    free = (in_workspace(webhooks), webhooks.c.id == _WEBHOOK, webhooks.c.enabled, webhooks.c.busy_until <= NOW)
    until = NOW + func.make_interval(*[constant(0)] * 6, param("seconds", Integer()))
    taken = update(webhooks).where(*free).values(busy_until=until).returning(*webhooks.c).cte()
    return Statement(json_rows(taken), taken)


def _due() -> Statement:
    delivery = webhook_deliveries.alias()
    rows = query(delivery, delivery.c.id, delivery.c.event_id, delivery.c.payload, delivery.c.attempt_count)
    rows = rows.where(delivery.c.webhook_id == _WEBHOOK, delivery.c.next_attempt_at <= NOW)
    return Statement(json_rows(rows.order_by(delivery.c.next_attempt_at, delivery.c.id).limit(_MOST)))


def _prune() -> Statement:
    old = webhook_deliveries.alias()
    oldest = query(old, old.c.id).where(old.c.created_at < param("cutoff", Time)).order_by(old.c.created_at)
    found = is_any(webhook_deliveries.c.id, array_of(oldest.limit(constant(BATCH))))
    gone = delete(webhook_deliveries).where(in_workspace(webhook_deliveries), found).returning(constant(1)).cte()
    return Statement(select(func.count()).select_from(gone).scalar_subquery(), gone)


_WEBHOOKS_DUE = Statement(func.webhooks_due(_MOST, param("failing_too", Boolean())))
_TAKE_TURN, _DUE, _PRUNE = _take_turn(), _due(), _prune()


async def webhooks_due(session: Session, most: int, *, failing_too: bool) -> list[DueWebhook]:
    """From every workspace."""
    return await session.run(_WEBHOOKS_DUE, most=most, failing_too=failing_too)


async def take_turn(session: Session, webhook_id: str, seconds: int) -> WebhookRow | None:
    """The webhook, which no other server will call for this long; or None if it is busy, disabled or gone."""
    return next(iter(await session.run(_TAKE_TURN, webhook_id=webhook_id, seconds=seconds)), None)


async def due(session: Session, webhook_id: str, most: int) -> list[DeliveryRow]:
    return await session.run(_DUE, webhook_id=webhook_id, most=most)


async def prune(session: Session, cutoff: str) -> int:
    return await session.run(_PRUNE, cutoff=cutoff)
