"""Fleets of agents, on a database that starts empty."""

import asyncio
import time
from random import random
from statistics import median, quantiles

import aiohttp

from . import stand
from .calls import Caller, RefusedError, holding
from .stand import say

QUEUE = 2_000


async def drain(admin, agents, resources=lambda _: None):
    """Tasks a second. The queue is never refilled, so an early NothingToClaim would leave a later claim to be seen."""
    for _ in range(QUEUE // 1_000):
        await admin.do(
            "taskCreateMany", tasks=[{"title": f"Task {n}", "resources": resources(n)} for n in range(1_000)]
        )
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


async def claim_milliseconds(agent, seconds=5):
    """The median and the 99th percentile of one agent's claims."""
    times, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end:
        await agent.do("taskCreate", title="Timed")
        began = time.perf_counter()
        task = await agent.do("taskClaimNext")
        times.append((time.perf_counter() - began) * 1000)
        await agent.do("taskComplete", **holding(task), outcome={"body": "Done"})
    return median(times), quantiles(times, n=100)[-1]


async def beside_reports(admin, agents, rounds):
    """Claims beside 1,000 held tasks: while those are quiet, and while each reports every five seconds."""
    await admin.do("taskCreateMany", tasks=[{"title": "Held", "labels": ["held"], "priority": "LOW"}] * 1_000)
    owners = [agents[1 + n % (len(agents) - 1)] for n in range(1_000)]
    held = [await owner.do("taskClaimNext", leaseSeconds=3_600) for owner in owners]

    async def report(place, output):
        await asyncio.sleep(5 * place / len(held))
        task = held[place]
        await owners[place].report(id=task["id"], claimId=task["claim"]["id"], progress="Testing", output=output)

    figures = {size: [] for size in (0, 2, 64)}
    for _ in range(rounds):
        for kibibytes, measured in figures.items():
            output = "".join(f"tests/test_{random():.12f}.py passed\n" for _ in range(kibibytes * 28))
            reports = [report(place, output) for place in range(len(held) if kibibytes else 0)]
            measured.append((await asyncio.gather(claim_milliseconds(agents[0]), *reports))[0])
    for kibibytes, measured in figures.items():
        typical, worst = (median(each) for each in zip(*measured, strict=True))
        beside = f"200 reports a second of {kibibytes} KiB" if kibibytes else "no reports"
        say(f"A claim beside {beside}: {typical:.2f} ms, p99 {worst:.1f} ms")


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
    tokens = [workspace["token"] for workspace in await stand.new_workspaces(database_url, 2)]
    async with aiohttp.ClientSession() as http:
        admin, planner = (Caller(http, server.url, token) for token in tokens)
        agents = [await admin.add_agent() for _ in range(64)]
        rates = [[await drain(admin, agents[:count]) for count in (8, 64)] for _ in range(rounds)]
        few, many = (median(each) for each in zip(*rates, strict=True))
        say(f"Draining one queue, tasks a second: {few:.0f} with 8 agents, {many:.0f} with 64")
        await beside_reports(admin, agents, min(rounds, 3))
        users = [await planner.add_agent() for _ in range(8)]
        rate = median([await drain(planner, users, lambda _: [str(random()), str(random())]) for _ in range(rounds)])
        say(f"Draining tasks that each need two resources of their own, with 8 agents: {rate:.0f} a second")
        times = [await plan_seconds(planner) for _ in range(rounds)]
        at_once, singly = (median(each) for each in zip(*times, strict=True))
        say(f"A plan of 1,000 tasks: {at_once:.2f} s at once, {singly:.2f} s singly ({singly / at_once:.0f} times)\n")


def run(cluster_url, _directory, options):
    url, _ = asyncio.run(stand.database(cluster_url, "fleet", []))
    with stand.claimboard(url) as server:
        asyncio.run(measure(server, url, options.rounds))
