"""Fleets of agents, on a database that starts empty."""

import asyncio
import time
from statistics import median

import aiohttp

from . import stand
from .calls import Caller, RefusedError, holding
from .stand import say

QUEUE = 2_000


async def drain(admin, agents):
    """Tasks a second. The queue is never refilled, so an early NothingToClaim would leave a later claim to be seen."""
    for _ in range(QUEUE // 1_000):
        await admin.do("taskCreateMany", tasks=[{"title": f"Task {n}"} for n in range(1_000)])
    claims_begun, turned_away = [], []

    async def work(agent):
        while True:
            began = time.perf_counter()
            try:
                task = await agent.do("taskClaimNext")
            except RefusedError:
                turned_away.append(time.perf_counter())
                return
            claims_begun.append(began)
            await agent.do("taskComplete", **holding(task), outcome={"body": "Done"})

    started = time.perf_counter()
    await asyncio.gather(*map(work, agents))
    assert len(claims_begun) == QUEUE and max(claims_begun) < min(turned_away), "an agent was turned away too soon"
    return QUEUE / (time.perf_counter() - started)


async def plan_seconds(admin):
    """A plan of 1,000 tasks, in chains of ten: by one call, and by single calls."""
    drafts = [
        {"title": f"Step {n}", "ref": str(n), "blockedByRefs": [str(n - 1)] if n % 10 else []} for n in range(1_000)
    ]
    started = time.perf_counter()
    await admin.do("taskCreateMany", tasks=drafts)
    at_once = time.perf_counter()
    previous = None
    for draft in drafts:
        blockers = [previous["id"]] if draft["blockedByRefs"] else []
        previous = await admin.do("taskCreate", title=draft["title"], blockedByIds=blockers)
    return at_once - started, time.perf_counter() - at_once


async def measure(server, database_url, rounds):
    tokens = await stand.admin_tokens(database_url, 2)
    async with aiohttp.ClientSession() as http:
        admin, planner = (Caller(http, server.url, token) for token in tokens)
        agents = [await admin.add_agent() for _ in range(64)]
        rates = [[await drain(admin, agents[:count]) for count in (8, 64)] for _ in range(rounds)]
        few, many = (median(each) for each in zip(*rates, strict=True))
        say(f"Draining one queue, tasks a second: {few:.0f} with 8 agents, {many:.0f} with 64")
        times = [await plan_seconds(planner) for _ in range(rounds)]
        at_once, singly = (median(each) for each in zip(*times, strict=True))
        say(f"A plan of 1,000 tasks: {at_once:.2f} s at once, {singly:.2f} s singly ({singly / at_once:.0f} times)\n")


def run(cluster_url, _directory, options):
    url, _ = asyncio.run(stand.database(cluster_url, "fleet", []))
    with stand.claimboard(url) as server:
        asyncio.run(measure(server, url, options.rounds))
