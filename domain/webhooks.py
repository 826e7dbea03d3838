"""A webhook's URL, secret, types and mentions, and the schedule of its deliveries."""

import base64
import re
import secrets
from urllib.parse import urlsplit

from . import limits
from .rows import WebhookRow
from .validation import each, invalid, text, without_repeats
from .vocabulary import ALERTS, EventType, WebhookFormat

_MINUTE, _HOUR = 60, 60 * 60
# The wait after each failed attempt: three days in all, which outlasts a weekend.
RETRY_SECONDS = (5, 30, 5 * _MINUTE, 30 * _MINUTE, 2 * _HOUR, 5 * _HOUR, 10 * _HOUR, 14 * _HOUR, 20 * _HOUR, 24 * _HOUR)

_MENTION = re.compile(
    r"<!(here|channel|everyone|all)>"
    r"|<!subteam\^[A-Z0-9]{2,32}>"
    # A user's id, or in Discord a role's.
    r"|<@([A-Za-z0-9]{2,32}|&[0-9]{2,32})>"
    r"|@[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
)
_CHAT_TYPES = (*ALERTS, EventType.APPROVAL_REQUESTED)


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def endpoint_url(value: str) -> str:
    """Checks the form only. Where a name leads can change, so the address is judged at each connection."""
    text(limits.URL)(value)
    try:
        parts = urlsplit(value)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise invalid("must have a valid host and port") from None
    if not usable or " " in value or not value.isprintable():
        raise invalid("must be an http or https URL with a host, and no spaces")
    if "@" in parts.netloc:
        raise invalid("must not hold a user name or password; have the receiver check the signature")
    return value


def event_types(values: list[EventType]) -> list[EventType]:
    if not values:
        raise invalid("must not be empty; send null for the format's usual types")
    if EventType.ATTEMPT_REPORTED in values:
        raise invalid("must not hold ATTEMPT_REPORTED, which is never stored or posted; subscribe to `events` for it")
    return sorted(set(values))


def takes(webhook: WebhookRow, type_: EventType) -> bool:
    if webhook["types"] is None:
        return webhook["format"] == WebhookFormat.STANDARD or type_ in _CHAT_TYPES
    return type_ in webhook["types"]


def _mention(value: str) -> str:
    if not _MENTION.fullmatch(value):
        raise invalid("must be one mention, such as <!here>, <!channel>, <@U123>, <!subteam^S123> or @name")
    return value


mention_list = without_repeats(each(_mention, limits.MENTIONS))
