"""Connections: their arguments, their cursors and their shape."""

import base64
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from ...domain import limits, timestamps, validation
from ...domain.errors import BadUserInput, LimitExceeded
from ...domain.refusals import InvalidInput
from ...domain.vocabulary import Input, Row


def no_key(value: Any) -> None:
    if value is not None:
        raise ValueError


def text_key(value: Any) -> str:
    return validation.storable(value)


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
    # Whether the list is in several bands, some of which may have no key: see persistence/paging.py.
    banded: bool = False


def cursor(order_name: str, position: list[Any]) -> str:
    return base64.urlsafe_b64encode(orjson.dumps([order_name, *position])).decode().rstrip("=")


def position_of(order: Order, text: str) -> Row:
    try:
        name, band, key, tie = orjson.loads(base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True))
        if name != order.name:
            raise BadUserInput("after: this cursor is from another list or order. Start again from the first page.")
        key = None if key is None and order.banded else order.key(key)
        return {"band": whole_number(9 if order.banded else 0)(band), "key": key, "tie": order.tie(tie)}
    except (ValueError, TypeError, OverflowError, InvalidInput):
        raise BadUserInput("after: this is not a cursor. Use one from `pageInfo` or `edges`, unchanged.") from None


def check_page(given: Input, order: Order, most: int = limits.PAGE) -> Input:
    first, after, offset = given["first"], given.get("after"), given.get("offset")
    if first > most:
        raise LimitExceeded(f"first: the limit here is {most:,}. Ask for fewer, and follow `pageInfo.endCursor`.")
    if first < 0 or (offset or 0) < 0:
        raise BadUserInput("first and offset cannot be negative.")
    if after is not None and offset is not None:
        raise BadUserInput("Give after or offset, not both.")
    position = None if after is None else position_of(order, after)
    # No list is this long, and the end of the page has to fit in an integer.
    skipped = min(offset or 0, limits.LARGEST_INT - most - 1)
    return {"first": first, "after": position, "offset": skipped or None, "order_name": order.name}


def connection(page: Row | None, arguments: Input) -> Row | None:
    if page is None or "nodes" not in page:
        return page
    nodes: list[Row] = page["nodes"][: arguments["first"]]
    if nodes and "_position" not in nodes[0]:
        return page | {"nodes": nodes}
    name = arguments["order_name"]
    # Cursors are spelled out only if they are selected.
    edges = [{"node": node, "cursor": (name, node["_position"])} for node in nodes]
    info = {
        "has_next_page": len(page["nodes"]) > len(nodes),
        "has_previous_page": bool(arguments["after"] or arguments["offset"]),
        "start_cursor": edges[0]["cursor"] if edges else None,
        "end_cursor": edges[-1]["cursor"] if edges else arguments.get("resume_from"),
    }
    return {"nodes": nodes, "edges": edges, "page_info": info, "total_count": page.get("total_count")}
