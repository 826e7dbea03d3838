"""Two readers of the event feed, which resume from their last cursor whatever happens."""

import asyncio
from contextlib import suppress

import aiohttp
import orjson

from .calling import PATIENCE_SECONDS

_PAGE = "query ($after: String) { events(after: $after, first: 500) { nodes { id } pageInfo { endCursor } } }"
_FOLLOW = "subscription ($after: String) { events(after: $after) { id type cursor } }"


async def poll(caller, given):
    cursor = None
    while True:
        if data := await caller.post(_PAGE, {"after": cursor}):
            given += [event["id"] for event in data["events"]["nodes"]]
            cursor = data["events"]["pageInfo"]["endCursor"]
        await asyncio.sleep(0.05)


async def subscribe(caller, given):
    while not (data := await caller.post("{ events(first: 1) { nodes { id cursor } } }", {})):
        pass
    (event,) = data["events"]["nodes"]
    given.append(event["id"])
    cursor = event["cursor"]
    while True:
        with suppress(aiohttp.ClientError, TimeoutError):
            async with caller.stage.http.post(
                await caller.server_url(),
                data=orjson.dumps({"query": _FOLLOW, "variables": {"after": cursor}}),
                headers=caller.headers | {"Accept": "text/event-stream"},
                timeout=aiohttp.ClientTimeout(sock_read=PATIENCE_SECONDS),
            ) as stream:
                async for line in stream.content:
                    if not (line.startswith(b"data: {") and line.endswith(b"\n")):
                        continue
                    if "errors" in (response := orjson.loads(line[5:])):
                        caller.stage.history.errors.append(f"{response['errors']} in a subscription")
                        break
                    event = response["data"]["events"]
                    if event["type"] == "ATTEMPT_REPORTED":
                        caller.stage.history.report_cursors.append((cursor, event["cursor"]))
                    else:
                        given.append(event["id"])
                    cursor = event["cursor"]
        caller.change_server()
        await asyncio.sleep(0.05)
