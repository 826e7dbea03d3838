"""Posts signed deliveries to endpoints that the server has no reason to trust."""

import asyncio
import socket
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

import aiohttp
import orjson
from aiohttp.abc import AbstractResolver, ResolveResult
from standardwebhooks import Webhook

from ..domain import addresses, limits
from ..domain.addresses import Network
from ..domain.rows import DeliveryRow, WebhookRow
from ..resolvers.webhooks.deliveries import Outcome, Send


class NameResolver(AbstractResolver):
    """Has threads of its own. The event loop has few, and names that hang would hold up all other lookups."""

    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, "webhook-names")

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_UNSPEC) -> list[ResolveResult]:
        look_up = partial(socket.getaddrinfo, host, port, family, socket.SOCK_STREAM)
        found = await asyncio.get_running_loop().run_in_executor(self._threads, look_up)
        return [
            ResolveResult(hostname=host, host=str(address[0]), port=port, family=kind, proto=protocol, flags=0)
            for kind, _, protocol, _, address in found
        ]

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class _AddressRefused(OSError):
    pass


@asynccontextmanager
async def webhook_sender(allowed: Sequence[Network], resolver: AbstractResolver) -> AsyncGenerator[Send]:
    def guarded_socket(target: tuple[int, int, int, str, tuple[Any, ...]]) -> socket.socket:
        # Every connection starts here, with the very address that it will use, whether looked up or written out.
        family, kind, protocol, _, address = target
        if not addresses.may_call(str(address[0]), allowed):
            raise _AddressRefused
        return socket.socket(family, kind, protocol)

    # The caller bounds the calls in progress, and none leaves a socket behind.
    connector = aiohttp.TCPConnector(resolver=resolver, socket_factory=guarded_socket, limit=0, force_close=True)
    client = aiohttp.ClientSession(
        connector=connector,
        timeout=aiohttp.ClientTimeout(total=limits.DELIVERY_SECONDS),
        headers={"User-Agent": "Claimboard", "Content-Type": "application/json"},
        cookie_jar=aiohttp.DummyCookieJar(),
        trust_env=False,
        auto_decompress=False,
    )
    try:
        async with client:
            yield partial(_send, client)
    finally:
        await resolver.close()


async def _send(client: aiohttp.ClientSession, webhook: WebhookRow, delivery: DeliveryRow) -> Outcome:
    body, now = orjson.dumps(delivery["payload"]), datetime.now(UTC).replace(microsecond=0)
    headers = {
        "webhook-id": delivery["event_id"],
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(webhook["secret"]).sign(delivery["event_id"], now, body),
    }
    try:
        # The response's body is never read, and aiohttp limits its headers.
        async with client.post(webhook["url"], data=body, headers=headers, allow_redirects=False) as response:
            status = response.status
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return Outcome(None, _explain(error))
    if 200 <= status < 300:
        return Outcome(status, None)
    advice = " Redirects are not followed: give the final URL." if 300 <= status < 400 else ""
    return Outcome(status, f"The endpoint answered {status}, not 2xx.{advice}")


def _explain(error: Exception) -> str:
    """In our own words: the library's would show what a name resolved to, and what the other side sent."""
    match error:
        case aiohttp.ClientSSLError():
            return "The TLS handshake failed. Check the endpoint's certificate."
        case aiohttp.ClientConnectorDNSError():
            return "The host name could not be resolved."
        case aiohttp.ClientConnectorError(os_error=_AddressRefused()):
            return "The address is not public. The operator can allow it with CLAIMBOARD_WEBHOOK_ALLOWED_NETWORKS."
        case aiohttp.ClientConnectorError():
            return "No connection could be made."
        case TimeoutError():
            return f"There was no answer within {limits.DELIVERY_SECONDS} seconds."
        case ValueError():
            return "The URL's host is not valid."
        case _:
            return "The endpoint hung up, or its answer was too large or not HTTP."
