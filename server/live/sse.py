"""GraphQL over Server-Sent Events, with a connection for each operation."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import orjson
from aiohttp import hdrs, web

from ...domain.errors import Unavailable
from ...resolvers.core.jobs import first_of
from ..api import Api, failure
from ..logs import REQUEST_ID, served
from .subscriptions import Message

MEDIA_TYPE = "text/event-stream"

_HEARTBEAT_SECONDS = 15
# A reader that takes nothing for this long is dropped. It can resume from its cursor.
_STALL_SECONDS = 60
_HEADERS = {
    hdrs.CONTENT_TYPE: f"{MEDIA_TYPE}; charset=utf-8",
    hdrs.CACHE_CONTROL: "no-store",
    "X-Accel-Buffering": "no",
}
_COMPLETE = b"event: complete\ndata:\n\n"


def _next(message: Message) -> bytes:
    identity = f"id: {message.cursor}\n".encode() if message.cursor else b""
    return b"event: next\n" + identity + b"data: " + message.response + b"\n\n"


async def respond(
    request: web.Request, api: Api, authorization: str, pages: AsyncGenerator[list[Message]]
) -> web.StreamResponse:
    """An error before the first page is raised, and so gets an ordinary response with its status."""
    response = web.StreamResponse(headers=_HEADERS | {REQUEST_ID: served().request_id})

    async def write(data: bytes) -> None:
        async with asyncio.timeout(_STALL_SECONDS):
            await response.write(data)

    async def relay() -> None:
        async for page in pages:
            await write(b"".join(map(_next, page)))
        await write(_COMPLETE)

    async def beat() -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            await write(b":\n\n")

    async with aclosing(pages):
        first = await anext(pages)
        await response.prepare(request)
        try:
            await write(b"".join(map(_next, first)) or b":\n\n")
            # When the server stops there is no `complete`, so the client knows to reconnect.
            await first_of(relay(), beat(), api.stay_connected(authorization))
        except (ConnectionError, TimeoutError):
            if request.transport:
                request.transport.abort()
        except Unavailable:
            pass
        except Exception as error:
            with suppress(ConnectionError, TimeoutError):
                await write(_next(Message(None, orjson.dumps(failure(error)))) + _COMPLETE)
    return response
