"""Webhooks as the tests use them. Every call goes to a receiver on loopback that the test itself started."""

import asyncio
import socket
from contextlib import asynccontextmanager
from ipaddress import ip_network
from types import SimpleNamespace

from aiohttp import web
from aiohttp.abc import AbstractResolver
from aiohttp.test_utils import RawTestServer
from claimboard.domain.callers import Caller
from claimboard.persistence.engine.database import Session
from claimboard.resolvers.maintenance.sweeps import Retention, sweep
from claimboard.server.api import API
from standardwebhooks import Webhook

LOOPBACK = [ip_network("127.0.0.1/32")]
# For tests that send nothing.
PAUSED = {"url": "https://receiver.invalid/hook", "enabled": False}
WEBHOOK = "replayed secret webhook { id url types enabled failingSince }"
DELIVERY = "id eventId eventType payload state attemptCount nextAttemptAt lastAttemptAt responseStatus error"


class StubResolver(AbstractResolver):
    """Every name leads to loopback."""

    async def resolve(self, host, port=0, family=socket.AF_INET):
        return [{"hostname": host, "host": "127.0.0.1", "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}]

    async def close(self):
        pass


class Receiver:
    """Keeps its calls, and answers with `status` while `answering` is set."""

    def __init__(self):
        self.calls, self.status, self.headers = [], 204, {}
        self.answering, self._called = asyncio.Event(), asyncio.Event()
        self.answering.set()

    async def handle(self, request):
        self.calls.append(SimpleNamespace(headers=request.headers, body=await request.read()))
        self._called.set()
        await self.answering.wait()
        return await self.answer(request)

    async def answer(self, _request):
        return web.Response(status=self.status, headers=self.headers)

    async def until_called(self, times=1):
        async with asyncio.timeout(30):
            while len(self.calls) < times:
                self._called.clear()
                await self._called.wait()

    def payloads(self, secret):
        """Raises unless every call was signed with this secret."""
        return [Webhook(secret).verify(call.body, dict(call.headers)) for call in self.calls]


@asynccontextmanager
async def receiving():
    receiver = Receiver()
    async with RawTestServer(receiver.handle, host="127.0.0.1") as server:
        receiver.port, receiver.url = server.port, f"http://127.0.0.1:{server.port}/hook"
        try:
            yield receiver
        finally:
            receiver.answering.set()


def session_of(client):
    return Session(client.http.app[API].database, Caller(client.workspace_id))


async def queue(client):
    """Maintains the client's workspace, which queue its deliveries. Returns whether more is waiting."""
    return await sweep(session_of(client), Retention(30, 90))


async def add_webhook(admin, **given):
    result = await admin.do("webhookCreate", WEBHOOK, **given)
    return result["webhook"] | {"secret": result["secret"]}


async def deliveries_of(admin, webhook, state=None):
    query = f"""query ($id: ID!, $state: DeliveryState) {{
        node(id: $id) {{ ... on Webhook {{ deliveries(state: $state, first: 100) {{ nodes {{ {DELIVERY} }} }} }} }}
    }}"""
    return (await admin.read(query, id=webhook["id"], state=state))["deliveries"]["nodes"]
