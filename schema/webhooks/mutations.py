import strawberry

from ...resolvers.core.context import Info
from ...resolvers.webhooks import endpoints
from .. import results
from ..results import mutation
from . import inputs


@strawberry.type
class WebhookMutations:
    @mutation("Starts posting events to a URL, and returns the secret that signs them. For admins.")
    async def webhook_create(self, info: Info, input: inputs.WebhookCreateInput) -> results.WebhookResult:
        return await endpoints.create_webhook(info.context, input)

    @mutation("Changes a webhook's URL, format, types or mentions, or pauses it. For admins.")
    async def webhook_update(self, info: Info, input: inputs.WebhookUpdateInput) -> results.WebhookResult:
        return await endpoints.update_webhook(info.context, input)

    @mutation("Gives a webhook a new secret, which signs every call from now on. For admins.")
    async def webhook_secret_replace(
        self, info: Info, input: inputs.WebhookSecretReplaceInput
    ) -> results.WebhookResult:
        return await endpoints.replace_webhook_secret(info.context, input)

    @mutation("Deletes a webhook. Its pending deliveries are not sent. For admins.")
    async def webhook_delete(self, info: Info, input: inputs.WebhookDeleteInput) -> results.WebhookDeleteResult:
        return await endpoints.delete_webhook(info.context, input)

    @mutation("Sends a delivery's event again, as a new delivery with retries of its own. For admins.")
    async def webhook_redeliver(
        self, info: Info, input: inputs.WebhookRedeliverInput
    ) -> results.WebhookRedeliverResult:
        return await endpoints.redeliver(info.context, input)
