"""What admins do with webhooks. A receipt only names the webhook, so that deletion takes its URL from replays too."""

from ...domain import limits
from ...domain.forms import form
from ...domain.refusals import InvalidInput, NotFound
from ...domain.validation import never_null, uuid
from ...domain.vocabulary import EventType, Input, Row
from ...domain.webhooks import new_secret
from ...persistence import events, tables
from ...persistence.engine import locks, lookups
from ..core import results
from ..core.results import Result
from ..core.writes import ADMINS, Write, mutation, new_id
from . import deliveries


@mutation(ADMINS, form())
async def create_webhook(write: Write, given: Input) -> Result:
    # Before the transaction begins, so that the feed is not kept locked.
    await events.publish(write.session)
    await locks.change_setup(write.session)
    if await lookups.count(write.session, tables.webhooks) >= limits.WEBHOOKS:
        raise InvalidInput([("url", f"would pass the limit of {limits.WEBHOOKS} webhooks in a workspace")])
    webhook: Row = {name: given.get(name) for name in ("url", "types", "enabled")}
    webhook |= {"id": new_id(), "secret": new_secret(), "created_at": write.now, "busy_until": write.now}
    write.effects.insert(tables.webhooks, webhook | {"starts_after": (await events.extent(write.session))["head"]})
    write.event(EventType.WEBHOOK_CREATED, subject_id=webhook["id"])
    return _result(webhook, webhook["secret"])


@mutation(ADMINS, form(id=uuid, changes=form(never_null("url", "enabled"))))
async def update_webhook(write: Write, given: Input) -> Result:
    webhook = await _existing(write, given["id"])
    changes = {name: value for name, value in given["changes"].items() if value != webhook[name]}
    if changes:
        write.effects.update(tables.webhooks, changes, id=webhook["id"])
    write.event(EventType.WEBHOOK_UPDATED, changes, subject_id=webhook["id"])
    return _result(webhook)


@mutation(ADMINS, form(id=uuid))
async def replace_webhook_secret(write: Write, given: Input) -> Result:
    webhook, secret = await _existing(write, given["id"]), new_secret()
    write.effects.update(tables.webhooks, {"secret": secret}, id=webhook["id"])
    write.event(EventType.WEBHOOK_SECRET_REPLACED, subject_id=webhook["id"])
    return _result(webhook, secret)


@mutation(ADMINS, form(id=uuid))
async def delete_webhook(write: Write, given: Input) -> Result:
    webhook = await _existing(write, given["id"])
    write.effects.delete(tables.webhooks, id=webhook["id"])
    write.event(EventType.WEBHOOK_DELETED, subject_id=webhook["id"])
    return results.stored("WebhookDeletedPayload", deleted_id=webhook["id"])


@mutation(ADMINS, form(delivery_id=uuid))
async def redeliver(write: Write, given: Input) -> Result:
    earlier = await lookups.row(write.session, tables.webhook_deliveries, id=given["delivery_id"])
    if earlier is None:
        raise NotFound("delivery")
    webhook = await _existing(write, earlier["webhook_id"])
    delivery_id = deliveries.add(write, webhook["id"], earlier["payload"])
    write.event(EventType.WEBHOOK_REDELIVERY_REQUESTED, subject_id=webhook["id"])
    return results.stored("WebhookDeliveryPayload", delivery={"_id": delivery_id})


async def _existing(write: Write, webhook_id: str) -> Row:
    await locks.change_setup(write.session)
    webhook = await lookups.row(write.session, tables.webhooks, id=webhook_id)
    if webhook is None:
        raise NotFound("webhook")
    return webhook


def _result(webhook: Row, secret: str | None = None) -> Result:
    return results.stored("WebhookPayload", {"secret": secret}, webhook={"_id": webhook["id"]})
