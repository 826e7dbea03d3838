"""Subscribers, over each transport."""

import asyncio
import json
from contextlib import asynccontextmanager

from claimboard.server.api import API

EVENTS = """subscription ($after: String, $filter: EventFilter) {
    events(after: $after, filter: $filter) { id cursor type taskId revision task { title } }
}"""


async def cursor_now(client):
    return (await client.read("{ workspace { eventCursor } }"))["eventCursor"]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


class Stream:
    async def events(self, count):
        return [(await self.response())["data"]["events"] for _ in range(count)]

    async def error_code(self):
        return (await self.response())["errors"][0]["extensions"]["code"]


class SseStream(Stream):
    def __init__(self, http_response):
        self.http_response = http_response

    async def message(self):
        """The next message's fields, or None once the connection has ended."""
        while block := await asyncio.wait_for(self.http_response.content.readuntil(b"\n\n"), 30):
            if not block.startswith(b":"):
                return {
                    name: value.strip()
                    for name, _, value in (line.partition(":") for line in block.decode().split("\n"))
                }
        return None

    async def response(self):
        if self.http_response.status != 200:
            return await self.http_response.json()
        return json.loads((await self.message())["data"])


class SocketStream(Stream):
    def __init__(self, socket):
        self.socket = socket

    async def send(self, query, id="1", **variables):
        await self.socket.send_json(
            {"type": "subscribe", "id": id, "payload": {"query": query, "variables": variables}}
        )

    async def response(self):
        message = await self.socket.receive_json(timeout=30)
        return {"errors": message["payload"]} if message["type"] == "error" else message["payload"]

    async def close_code(self):
        """Fails if anything more is delivered first."""
        message = await self.socket.receive(timeout=30)
        assert message.type.name == "CLOSE", message
        return message.data


@asynccontextmanager
async def over_sse(client, query=EVENTS, headers=None, **variables):
    headers = client.headers | {"Accept": "text/event-stream"} | (headers or {})
    async with client.http.post("/graphql", json={"query": query, "variables": variables}, headers=headers) as response:
        yield SseStream(response)


@asynccontextmanager
async def connected(client):
    async with client.http.ws_connect("/graphql", protocols=["graphql-transport-ws"]) as socket:
        await socket.send_json({"type": "connection_init", "payload": client.headers})
        assert await socket.receive_json() == {"type": "connection_ack"}
        yield SocketStream(socket)


@asynccontextmanager
async def over_socket(client, query=EVENTS, **variables):
    async with connected(client) as stream:
        await stream.send(query, **variables)
        yield stream


def waiting(client):
    return sum(len(group.waiters) for group in client.http.app[API].waiters._groups.values())
