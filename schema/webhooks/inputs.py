from strawberry import ID

from ...domain.validation import uuid
from ...domain.vocabulary import EventType
from ...domain.webhooks import endpoint_url, event_types
from ..core.arguments import CHANGES, Keyed, Named
from ..core.inputs import Input, given, input_type

_URL = "Where to post events: an http or https URL of up to 2,000 characters, at a public address."
_ENABLED = "Whether to call the endpoint. While false, its deliveries wait."
_TYPES = given("The types of event to send. Null means all, including any added later.", event_types)


@input_type("A new webhook.")
class WebhookCreateInput(Keyed):
    url: str = given(_URL, endpoint_url)
    types: list[EventType] | None = _TYPES
    enabled: bool = given(_ENABLED, default=True, default_is_hashed=True)


@input_type("Changes to a webhook. Only the types can be null.")
class WebhookChanges(Input):
    url: str | None = given(_URL, endpoint_url, nullable=False)
    types: list[EventType] | None = _TYPES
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
