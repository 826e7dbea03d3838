from __future__ import annotations

import strawberry

from ..domain.vocabulary import DeliveryState, EventType
from ..resolvers import reads
from .fields import PAGE, field
from .relay import Connection, Node
from .scalars import JSON, DateTime


@strawberry.type(description="An endpoint that events are posted to. Only admins can see it.")
class Webhook(Node):
    url: str = field("Where events are posted.")
    types: list[EventType] | None = field("The types of event that it gets; null for all.")
    enabled: bool = field("Whether it is being called. While it is not, its deliveries wait.")
    failing_since: DateTime | None = field("Since when every call has failed; null if the endpoint is answering.")
    created_at: DateTime = field("When it was created. It gets the events from then on.")
    deliveries: Connection[WebhookDelivery] = field(
        "Its log, newest first, kept for 30 days.", reads.DELIVERIES, state=DeliveryState | None, **PAGE
    )


@strawberry.type(description="One event on its way to one webhook. Only admins can see it.")
class WebhookDelivery(Node):
    webhook: Webhook | None = field("Where it goes; null once that is deleted, after which nothing is sent.")
    event_id: strawberry.ID = field("The event's id, which is sent as the header `webhook-id`.")
    event_type: EventType = field("The event's type.")
    payload: JSON = field("The body that is posted.")
    state: DeliveryState = field("PENDING until the endpoint answers 2xx or the retries run out.")
    attempt_count: int = field("How many attempts have ended.")
    next_attempt_at: DateTime | None = field("The earliest that it will next be tried; null unless it is pending.")
    last_attempt_at: DateTime | None = field("When the last attempt ended.")
    response_status: int | None = field("The HTTP status that the last attempt got; null if it got none.")
    error: str | None = field("Why the last attempt failed; null if it did not.")
    created_at: DateTime = field("When it was queued.")
