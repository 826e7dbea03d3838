"""What admins do with webhooks. A receipt only names the webhook, so that deletion takes its URL from replays too."""

from ...domain import limits
from ...domain.rows import WebhookRow, changed_columns
from ...domain.vocabulary import EventType
from ...domain.webhooks import new_secret
from ...persistence import events, tables
from ...persistence.engine import locks
from ...schema.core.inputs import sent_values
from ...schema.core.objects import shown
from ...schema.payloads import WebhookDeletedPayload, WebhookDeliveryPayload, WebhookPayload
from ...schema.webhooks import inputs
from ...schema.webhooks.types import Webhook, WebhookDelivery
from ..core.writes import ADMINS, Write, new_id, transition
from ..workspace.workspaces import require_room
from . import deliveries


@transition("create_webhook", ADMINS)
async def create_webhook(write: Write, input: inputs.WebhookCreateInput) -> WebhookPayload:
    # Before the transaction begins, so that the feed is not kept locked.
    await events.publish(write.session)
    await require_room(write, tables.webhooks, limits.WEBHOOKS, "url")
    webhook = tables.webhooks.blank | {"url": input.url, "types": input.types, "enabled": input.enabled}
    webhook |= {"format": input.format, "mentions": input.mentions or []}
    webhook |= {"id": new_id(), "secret": new_secret(), "created_at": write.now, "busy_until": write.now}
    write.effects.insert(tables.webhooks, webhook | {"starts_after": (await events.extent(write.session))["head"]})
    write.event(EventType.WEBHOOK_CREATED, {"subject_id": webhook["id"]})
    return WebhookPayload(webhook=shown(Webhook, webhook), secret=webhook["secret"])


@transition("update_webhook", ADMINS)
async def update_webhook(write: Write, input: inputs.WebhookUpdateInput) -> WebhookPayload:
    webhook = await _existing(write, input.id)
    changes: WebhookRow = changed_columns(webhook, sent_values(input.changes))
    if changes:
        write.effects.update(tables.webhooks, changes, {"id": input.id})
    write.event(EventType.WEBHOOK_UPDATED, {"subject_id": input.id}, changes)
    return WebhookPayload(webhook=shown(Webhook, webhook | changes), secret=None)


@transition("replace_webhook_secret", ADMINS)
async def replace_webhook_secret(write: Write, input: inputs.WebhookSecretReplaceInput) -> WebhookPayload:
    webhook, secret = await _existing(write, input.id), new_secret()
    write.effects.update(tables.webhooks, {"secret": secret}, {"id": input.id})
    write.event(EventType.WEBHOOK_SECRET_REPLACED, {"subject_id": input.id})
    return WebhookPayload(webhook=shown(Webhook, webhook), secret=secret)


@transition("delete_webhook", ADMINS)
async def delete_webhook(write: Write, input: inputs.WebhookDeleteInput) -> WebhookDeletedPayload:
    await _existing(write, input.id)
    write.effects.delete(tables.webhooks, {"id": input.id})
    write.event(EventType.WEBHOOK_DELETED, {"subject_id": input.id})
    return WebhookDeletedPayload(deleted_id=input.id)


@transition("redeliver", ADMINS)
async def redeliver(write: Write, input: inputs.WebhookRedeliverInput) -> WebhookDeliveryPayload:
    earlier = await write.existing(tables.webhook_deliveries, {"id": input.delivery_id}, "delivery")
    webhook = await _existing(write, earlier["webhook_id"])
    delivery = deliveries.add(write, webhook["id"], earlier["payload"])
    write.event(EventType.WEBHOOK_REDELIVERY_REQUESTED, {"subject_id": webhook["id"]})
    return WebhookDeliveryPayload(delivery=shown(WebhookDelivery, delivery))


async def _existing(write: Write, webhook_id: str) -> WebhookRow:
    await locks.change_setup(write.session)
    return await write.existing(tables.webhooks, {"id": webhook_id}, "webhook")
