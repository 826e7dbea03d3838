from __future__ import annotations

from typing import Annotated

import strawberry

from ...domain.vocabulary import DeliveryState, EventType, WebhookFormat
from ...persistence import entities, relations
from ...persistence.selection.builder import to_one
from ...resolvers.core.context import Info
from ..core.fields import field, loaded, loading
from ..core.relay import After, Connection, First, Node
from ..core.scalars import JSON, DateTime

_InState = Annotated[DeliveryState | None, strawberry.argument("Only those in this state.")]


@strawberry.type(description="An endpoint that events are posted to. Only admins can see it.")
class Webhook(Node):
    entity = entities.WEBHOOK

    url: str = field("Where events are posted.")
    format: WebhookFormat = field("Whether it gets each event as JSON or as a chat message.")
    types: list[EventType] | None = field(
        "The types of event that it gets. Null means all, or in the SLACK format the alerts and APPROVAL_REQUESTED."
    )
    mentions: list[str] = field("Whom a SLACK message about an emergency pings. The STANDARD format ignores them.")
    enabled: bool = field("Whether it is being called. While it is not, its deliveries wait.")
    failing_since: DateTime | None = field("Since when every call has failed; null if the endpoint is answering.")
    created_at: DateTime = field("When it was created. It gets the events from then on.")

    @loading("Its log, newest first, kept for 30 days.")
    async def deliveries(
        self, info: Info, state: _InState = None, first: First = 20, after: After = None
    ) -> Connection[WebhookDelivery]:
        return await info.context.page(WebhookDelivery, relations.deliveries, self, first, after, state=state)


@strawberry.type(description="One event on its way to one webhook. Only admins can see it.")
class WebhookDelivery(Node):
    entity = entities.DELIVERY

    webhook: Webhook | None = loaded(
        "Where it goes; null once that is deleted, after which nothing is sent.", to_one("webhook_id")
    )
    event_id: strawberry.ID = field("The event's id, which is sent as the header `webhook-id`.")
    event_type: EventType = field("The event's type.")
    payload: JSON = field(
        "The event, as the STANDARD format posts it. A SLACK message is made from it at each attempt, and is not kept."
    )
    state: DeliveryState = field("PENDING until the endpoint answers 2xx or the retries run out.")
    attempt_count: int = field("How many attempts have ended.")
    next_attempt_at: DateTime | None = field("The earliest that it will next be tried; null unless it is pending.")
    last_attempt_at: DateTime | None = field("When the last attempt ended.")
    response_status: int | None = field("The HTTP status that the last attempt got; null if it got none.")
    error: str | None = field("Why the last attempt failed; null if it did not.")
    created_at: DateTime = field("When it was queued.")
