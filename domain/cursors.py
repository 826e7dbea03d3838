"""A cursor names a list's order and a place in it. Clients keep cursors, so their spelling must not change."""

import base64
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple, TypedDict

import orjson

from . import timestamps, validation
from .errors import BadUserInput
from .refusals import InvalidInput


def no_key(value: Any) -> None:
    if value is not None:
        raise ValueError


def time_key(value: Any) -> str:
    return timestamps.spell(datetime.fromisoformat(value))


def whole_number(most: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        if type(value) is not int or not 0 <= value <= most:
            raise ValueError
        return value

    return check


class Order(NamedTuple):
    """What a list's cursors hold. One order refuses the cursors of another."""

    name: str
    key: Callable[[Any], Any] = no_key
    tie: Callable[[Any], Any] = validation.uuid
    # Whether the list is in several bands, some of which may have no key: see persistence/selection/paging.py.
    banded: bool = False


class Position(TypedDict):
    band: int
    key: Any
    tie: Any


EVENTS = Order("events", tie=whole_number(2**62))


def cursor(order_name: str, band: int, key: object, tie: object) -> str:
    return base64.urlsafe_b64encode(orjson.dumps([order_name, band, key, tie])).decode().rstrip("=")


def position_of(order: Order, text: str) -> Position:
    try:
        name, band, key, tie = orjson.loads(base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True))
        if name != order.name:
            raise BadUserInput("after: this cursor is from another list or order. Start again from the first page.")
        key = None if key is None and order.banded else order.key(key)
        return {"band": whole_number(9 if order.banded else 0)(band), "key": key, "tie": order.tie(tie)}
    except (ValueError, TypeError, OverflowError, InvalidInput):
        raise BadUserInput("after: this is not a cursor. Use one from `pageInfo` or `edges`, unchanged.") from None


def event_cursor(position: int) -> str:
    return cursor(EVENTS.name, 0, None, position)


def event_position(text: str) -> int:
    return position_of(EVENTS, text)["tie"]
