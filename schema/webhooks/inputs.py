from strawberry import ID

from ...domain.validation import uuid
from ...domain.vocabulary import EventType, WebhookFormat
from ...domain.webhooks import endpoint_url, event_types, mention_list
from ..core.arguments import CHANGES, Keyed, Named
from ..core.inputs import Input, given, input_type

_URL = "Where to post events: an http or https URL of up to 2,000 characters, at a public address."
_ENABLED = "Whether to call the endpoint. While false, its deliveries wait."
_FORMAT = "What to post: the event as JSON, or a chat message."
_TYPES = given(
    "The types of event to send; any but ATTEMPT_REPORTED. Null means all, including any added later, "
    "or in the SLACK format the alerts and APPROVAL_REQUESTED.",
    event_types,
)
_MENTIONS = (
    "Whom a SLACK message about an emergency pings: up to 10, such as `<!here>`, `<!channel>`, `<@U123>`, "
    "`<!subteam^S123>` or `@name`. The STANDARD format keeps them, but does not use them."
)


@input_type("A new webhook.")
class WebhookCreateInput(Keyed):
    url: str = given(_URL, endpoint_url)
    format: WebhookFormat = given(_FORMAT, default=WebhookFormat.STANDARD)
    types: list[EventType] | None = _TYPES
    mentions: list[str] | None = given(f"{_MENTIONS} Empty by default.", mention_list)
    enabled: bool = given(_ENABLED, default=True, default_is_hashed=True)


@input_type("Changes to a webhook. Only the types can be null.")
class WebhookChanges(Input):
    url: str | None = given(_URL, endpoint_url, nullable=False)
    format: WebhookFormat | None = given(_FORMAT, nullable=False)
    types: list[EventType] | None = _TYPES
    mentions: list[str] | None = given(f"{_MENTIONS} Replaces the list.", mention_list, nullable=False)
    enabled: bool | None = given(_ENABLED, nullable=False)


@input_type("An edit of a webhook.")
class WebhookUpdateInput(Named):
    changes: WebhookChanges = CHANGES


@input_type("Names a webhook to give a new secret.")
class WebhookSecretReplaceInput(Named): ...


@input_type("Names a webhook to delete.")
class WebhookDeleteInput(Named): ...


@input_type("Names a delivery to repeat.")
class WebhookRedeliverInput(Keyed):
    delivery_id: ID = given("A delivery from the webhook's log, in any state.", uuid)
