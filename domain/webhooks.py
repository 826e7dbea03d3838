"""A webhook's URL and secret, and the schedule of its deliveries."""

import base64
import secrets
from urllib.parse import urlsplit

from . import limits
from .validation import invalid, text
from .vocabulary import EventType

_MINUTE, _HOUR = 60, 60 * 60
# The wait after each failed attempt: three days in all, which outlasts a weekend.
RETRY_SECONDS = (5, 30, 5 * _MINUTE, 30 * _MINUTE, 2 * _HOUR, 5 * _HOUR, 10 * _HOUR, 14 * _HOUR, 20 * _HOUR, 24 * _HOUR)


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
        raise invalid("must not be empty; send null for every type")
    return sorted(set(values))
