"""`taskClaimNext` behind what it cannot take. Each case has a workspace, timed in turn with one that is clear."""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path
from random import sample
from typing import Any, NamedTuple

import aiohttp

from . import stand
from .calls import Caller, RefusedError, holding
from .stand import HERE, say

CLAIMS = 60
WAITERS, WAIT_SECONDS = 4, 4


class Case(NamedTuple):
    name: str
    # As backlogs.sql knows it.
    kind: str
    size: int
    filter: dict[str, Any] | None = None


RARE = {"labels": ["rare"]}
CLEAR = [Case("clear", "ready", 0), Case("clear, by label", "ready", 0, RARE)]
POSTPONED = Case("50,000 future `notBefore`s", "postponed", 50_000)
CASES = [
    POSTPONED,
    Case("50,000 live claims", "claimed", 50_000),
    Case("50,000 tasks that need one of five taken resources", "resource", 50_000),
    Case("2,000 revoked agents", "revoked", 2_000),
    Case("2,000 revoked agents, each assigned a task", "abandoned", 2_000),
    Case("50,000 tasks with another label, by a rare label", "ready", 50_000, RARE),
]


async def fill(url: str, workspace_id: str, case: Case) -> None:
    given = {"workspace": workspace_id, "kind": case.kind, "size": case.size}
    async with stand.connection(url) as owner:
        await owner.execute(";".join(f"SET backlog.{name} = '{value}'" for name, value in given.items()))
        await owner.execute("SET session_replication_role = replica")
        await owner.execute((HERE / "backlogs.sql").read_text())


async def prepare(admin: Caller, case: Case) -> Caller:
    """Gives the agent that is to be timed. Its tasks are behind the backlog."""
    agent = await admin.add_agent()
    if case.kind == "resource":
        holder = await admin.do("taskCreate", title="Holder", resources=[f"repository {n}" for n in range(5)])
        await admin.do("taskClaim", id=holder["id"], expectedRevision=holder["revision"], leaseSeconds=3_600)
    await admin.do("taskCreateMany", tasks=[{"title": "Timed", "labels": ["rare"]}] * CLAIMS)
    return agent


async def seconds_to_settle(url: str) -> float:
    """Waits until maintenance has nothing left to park."""
    started = time.perf_counter()
    async with stand.connection(url) as owner:
        await owner.execute("UPDATE chores SET due_at = now(), parking_due_at = now()")
        while await owner.fetchval("SELECT bool_or(parking_due_at < now() + interval '1 s') FROM chores"):
            await owner.execute("SELECT pg_sleep(0.5)")
        seconds = time.perf_counter() - started
        # As autovacuum would within a minute.
        await owner.execute("VACUUM ANALYZE tasks, task_search, agents")
    return seconds


def cpu_seconds(pids: list[int]) -> float:
    ticks = 0
    for pid in pids:
        with suppress(FileNotFoundError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    return ticks / os.sysconf("SC_CLK_TCK")


async def idle_load(url: str, server_pid: int, agent: Caller, waiters: int) -> str:
    """The share of a core that each side uses while some agents wait in vain."""

    async def wait() -> None:
        with suppress(RefusedError):
            await agent.do("taskClaimNext", waitSeconds=WAIT_SECONDS + 2)

    waiting = asyncio.gather(*(wait() for _ in range(waiters)))
    await asyncio.sleep(1)
    async with stand.connection(url) as owner:
        backends = await owner.fetch("SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'")
    sides = [server_pid], [pid for (pid,) in backends]
    before = [cpu_seconds(pids) for pids in sides]
    await asyncio.sleep(WAIT_SECONDS)
    server, postgres = ((cpu_seconds(pids) - used) / WAIT_SECONDS for pids, used in zip(sides, before, strict=True))
    await waiting
    return f"{server:.1%} of a core in the server and {postgres:.1%} in PostgreSQL"


async def measure(server: Any, url: str) -> None:
    cases = [*CLEAR, *CASES]
    workspaces = await stand.new_workspaces(url, len(cases))
    async with aiohttp.ClientSession() as http:
        agents: list[Caller] = []
        for case, workspace in zip(cases, workspaces, strict=True):
            agents.append(await prepare(Caller(http, server.url, workspace["token"]), case))
        await asyncio.gather(
            *(fill(url, each["workspaceId"], case) for case, each in zip(cases, workspaces, strict=True))
        )
        say(f"Maintenance parked the backlogs in {await seconds_to_settle(url):.0f} s")

        for _ in range(CLAIMS):
            # In a new order each time, so that none always runs in the wake of the same other.
            for case, agent in sample(list(zip(cases, agents, strict=True)), len(cases)):
                task = await agent.do("taskClaimNext", filter=case.filter)
                await agent.do("taskComplete", **holding(task), outcome={"body": "Done"})
        plain, by_label, *behind = (agent.milliseconds("taskClaimNext", skip=10) for agent in agents)
        say("| `taskClaimNext` behind | ms | With none | Ratio |\n" + "| --- " * 4 + "|")
        for case, milliseconds in zip(CASES, behind, strict=True):
            clear = by_label if case.filter else plain
            say(f"| {case.name} | {milliseconds:.1f} | {clear:.1f} | {milliseconds / clear:.2f} |")

        for waiters in (WAITERS, 0):
            load = await idle_load(url, server.pid, agents[cases.index(POSTPONED)], waiters)
            say(f"{waiters} idle waiters behind {POSTPONED.name}: {load}")
    say("")


def run(cluster_url: str, _directory: Path, _options: object) -> None:
    url, _ = asyncio.run(stand.database(cluster_url, "backlogs", []))
    with stand.claimboard(url) as server:
        asyncio.run(measure(server, url))
