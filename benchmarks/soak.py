"""Steady work for ten minutes, to show whether memory or the time to claim creeps up."""

import asyncio
import time
from contextlib import AsyncExitStack
from itertools import count
from statistics import quantiles

import aiohttp

from . import stand
from .calls import Caller, holding
from .live import subscribe
from .stand import say

AGENTS, TASKS_A_SECOND, BACKLOG = 16, 80, 1_000


async def work(agent, first_at):
    """Keeps to a timetable, so that the load is the same in every minute."""
    for number in count():
        await asyncio.sleep(first_at + number * AGENTS / TASKS_A_SECOND - time.perf_counter())
        await agent.do("taskCreate", title=f"Task {number}")
        task = await agent.do("taskClaimNext")
        await agent.call("handoff", "query ($id: ID!) { task(id: $id) { handoff } }", id=task["id"])
        task = await agent.do("taskClaimRenew", **holding(task), checkpoint={"step": number})
        await agent.do("taskComplete", **holding(task), outcome={"body": "Done"})


async def follow(socket, heard):
    while True:
        message = await socket.receive_json()
        assert message["type"] == "next" and "errors" not in message["payload"], message
        heard.append(None)


async def measure(server, database_url, minutes):
    token = (await stand.new_workspaces(database_url, 1))[0]["token"]
    async with aiohttp.ClientSession() as http, AsyncExitStack() as stack, asyncio.TaskGroup() as group:
        admin, heard = Caller(http, server.url, token), []
        agents = [await admin.add_agent() for _ in range(AGENTS)]
        await admin.do("taskCreateMany", tasks=[{"title": "Backlog"}] * BACKLOG)
        running = [group.create_task(follow(await subscribe(stack, admin), heard))]
        started = time.perf_counter()
        running += [group.create_task(work(agent, started + n / TASKS_A_SECOND)) for n, agent in enumerate(agents)]
        say(f"{AGENTS} agents create, claim, read, renew and complete {TASKS_A_SECOND} tasks a second\n")
        say("| Minute | Tasks | Events heard | Resident MB | Claim, median ms | Claim, p99 ms |")
        say("| --- " * 6 + "|")
        for minute in range(1, minutes + 1):
            await asyncio.sleep(started + minute * 60 - time.perf_counter())
            claims, memory = admin.timings["taskClaimNext"], stand.resident_megabytes(server.pid)
            median, p99 = (quantiles(claims, n=100)[place] * 1000 for place in (49, 98))
            say(f"| {minute} | {len(claims):,} | {len(heard):,} | {memory:.1f} | {median:.1f} | {p99:.1f} |")
            admin.timings.clear()
            heard.clear()
        for each in running:
            each.cancel()


def run(cluster_url, _directory, options):
    url, _ = asyncio.run(stand.database(cluster_url, "fleet", []))
    with stand.claimboard(url) as server:
        asyncio.run(measure(server, url, options.minutes))
