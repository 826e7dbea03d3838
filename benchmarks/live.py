"""How soon subscribers hear of a write, and what idle ones cost."""

import asyncio
import resource
import time
from contextlib import AsyncExitStack
from statistics import quantiles

import aiohttp

from . import stand
from .calls import Caller
from .stand import say

SUBSCRIBERS, WRITES_A_SECOND, SECONDS, IDLE = 200, 100, 10, 1_000
EVENTS = "subscription { events { cursor type task { title status revision } } }"
CONNECTIONS = (
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'claimboard'"
)


async def subscribe(stack, caller):
    socket = await stack.enter_async_context(caller.http.ws_connect(caller.url, protocols=["graphql-transport-ws"]))
    await socket.send_json({"type": "connection_init", "payload": caller.headers})
    await socket.receive()
    await socket.send_json({"type": "subscribe", "id": "1", "payload": {"query": EVENTS}})
    return socket


async def delays(writer, reader):
    """From sending a write, which is before its commit, to each subscriber's hearing of it. Titles hold the time."""
    count, heard = WRITES_A_SECOND * SECONDS, []

    async def listen(socket):
        for _ in range(count):
            sent = float((await socket.receive_str()).split('"title":"')[1].split('"')[0])
            heard.append((time.perf_counter() - sent) * 1000)

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as group:
        for _ in range(SUBSCRIBERS):
            group.create_task(listen(await subscribe(stack, reader)))
        await asyncio.sleep(1)
        started = time.perf_counter()
        for number in range(count):
            await asyncio.sleep(started + number / WRITES_A_SECOND - time.perf_counter())
            group.create_task(writer.do("taskCreate", title=str(time.perf_counter()), status="BLOCKED"))
    cuts = quantiles(heard, n=100)
    return f"{cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms"


async def idle(admin, server, database_url):
    agents = [await admin.add_agent() for _ in range(IDLE)]
    async with stand.connection(database_url) as sql, AsyncExitStack() as stack:
        # Fills the pool, as any busy moment would.
        await asyncio.gather(*(admin.call("", "{ taskCounts { count } }") for _ in range(50)))
        before = stand.resident_megabytes(server.pid), await sql.fetchval(CONNECTIONS)
        for agent in agents:
            await subscribe(stack, agent)
        waiters = [asyncio.create_task(agent.do("taskClaimNext", waitSeconds=60)) for agent in agents]
        await asyncio.sleep(5)
        after = stand.resident_megabytes(server.pid), await sql.fetchval(CONNECTIONS)
        started = time.perf_counter()
        await admin.do("taskCreate", title="For one of them")
        done, waiting = await asyncio.wait(waiters, return_when=asyncio.FIRST_COMPLETED)
        woken_in = (time.perf_counter() - started) * 1000
        assert len(done) == 1 and done.pop().result()
        for waiter in waiting:
            waiter.cancel()
    say(f"{IDLE:,} idle subscribers and {IDLE:,} waiters: {after[0] - before[0]:.0f} MB more;")
    say(f"database connections {before[1]} before and {after[1]} after; a new task is claimed in {woken_in:.0f} ms\n")


async def measure(servers, database_url):
    token = (await stand.new_workspaces(database_url, 1))[0]["token"]
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        here, there = (Caller(http, server.url, token) for server in servers)
        await idle(here, servers[0], database_url)
        say(f"Write to subscriber, {SUBSCRIBERS} subscribers and {WRITES_A_SECOND} writes a second:")
        say(f"on the same server {await delays(here, here)}; on another {await delays(here, there)}\n")


def run(cluster_url, _directory, _options):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    url, _ = asyncio.run(stand.database(cluster_url, "fleet", []))
    with stand.claimboard(url) as first, stand.claimboard(url) as second:
        asyncio.run(measure([first, second], url))
