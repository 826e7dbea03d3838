"""Carries GraphQL requests over HTTP.

It uses httpcore2, the layer under HTTPX, because every command pays for the import. aiohttp takes about three times as
long to import, and loads the system's certificates twice even if the address is plain HTTP.
"""

import asyncio
import json
import ssl
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpcore2

from ..domain import limits
from ..domain.errors import Unavailable
from .connection import NoReply, NotConnected, RequestFailed, Transport
from .operations import JsonObject

_REPLY_SECONDS = limits.LONGEST_WAIT + 30
# Routers forget idle connections without telling either end.
_KEEPALIVE_SECONDS = 15
_BUSY_STATUSES = (429, 502, 503, 504)
_GRAPHQL_RESPONSE = b"application/graphql-response+json"


class _WrongServer(Exception):
    """Something else answered, and was sent nothing."""


class _CheckedBackend(httpcore2.AsyncNetworkBackend):
    """Makes sure that a token is not sent to another program that has taken the server's port."""

    def __init__(self, is_expected_server: Callable[[], bool]) -> None:
        self._is_expected_server = is_expected_server

    async def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore2.AsyncNetworkStream:
        stream = await httpcore2.AutoBackend().connect_tcp(*arguments, **options)
        # Checked after connecting, since the port could change hands between an earlier check and the connection.
        if not self._is_expected_server():
            await stream.aclose()
            raise _WrongServer
        return stream


@asynccontextmanager
async def open_transport(url: str, token: str, is_expected_server: Callable[[], bool]) -> AsyncGenerator[Transport]:
    endpoint = _endpoint(url)
    headers: dict[bytes | str, bytes | str] = {
        "Authorization": f"Bearer {token}",
        "Accept": _GRAPHQL_RESPONSE,
        "Content-Type": "application/json",
        "User-Agent": "claimboard",
    }

    async def post(request: JsonObject) -> JsonObject:
        try:
            async with asyncio.timeout(_REPLY_SECONDS):
                response = await pool.request("POST", endpoint, headers=headers, content=json.dumps(request).encode())
        except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
            raise NotConnected(f"Cannot reach {url}. Is the server running? ({_reason(error)})") from None
        except _WrongServer:
            raise NotConnected(f"The server at {url} has stopped, and nothing was sent to what is there now.") from None
        except (httpcore2.NetworkError, httpcore2.ProtocolError) as error:
            raise NoReply(f"No reply came from {url}: {_reason(error)}.") from None
        except (httpcore2.TimeoutException, TimeoutError):
            raise NoReply(f"No reply came from {url}: it took too long.") from None
        if _media_type(response) == _GRAPHQL_RESPONSE:
            return json.loads(response.content)
        if response.status in _BUSY_STATUSES:
            raise NoReply(f"{url} answered HTTP {response.status}. Try again later.")
        raise RequestFailed(Unavailable.code, f"{url} answered HTTP {response.status}, and not as Claimboard does.")

    async with httpcore2.AsyncConnectionPool(
        ssl_context=ssl.create_default_context() if endpoint.scheme == b"https" else None,
        max_connections=None,
        keepalive_expiry=_KEEPALIVE_SECONDS,
        network_backend=_CheckedBackend(is_expected_server),
    ) as pool:
        yield post


def _endpoint(url: str) -> httpcore2.URL:
    try:
        return httpcore2.URL(f"{url if url.isascii() else _in_ascii(url)}/graphql")
    except ValueError as error:
        raise NotConnected(f"Cannot reach {url}. It is not a valid address. ({error})") from None


def _in_ascii(url: str) -> str:
    import yarl  # Few addresses need it, so the rest do not wait for it.

    return str(yarl.URL(url))


def _media_type(response: httpcore2.Response) -> bytes:
    content_type = next((value for name, value in response.headers if name.lower() == b"content-type"), b"")
    return content_type.partition(b";")[0].strip().lower()


def _reason(error: BaseException) -> str:
    """The operating system's own words, which httpcore2 and AnyIO each wrap in a vaguer error."""
    while cause := error.__cause__ or next((each for each in error.args if isinstance(each, Exception)), None):
        # A host with several addresses fails once for each.
        error = cause.exceptions[-1] if isinstance(cause, ExceptionGroup) else cause
    return str(error).rstrip(".") or "the connection was closed"
