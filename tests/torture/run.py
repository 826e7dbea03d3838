"""Sets the stage, lets agents and faults loose on it, and gathers the history."""

import asyncio
from collections import deque
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from random import Random
from urllib.parse import urlsplit
from uuid import UUID

import aiohttp
import asyncpg
from claimboard.persistence.engine import setup
from claimboard.persistence.engine.database import Database
from claimboard.persistence.local.cluster import local_postgres
from claimboard.resolvers.workspace.workspaces import create_workspace
from clients import mutation_document

from . import readers
from .agents import Overseer, Worker
from .calling import Caller
from .gateway import Gateway
from .history import History
from .mcp_clients import McpClient, over_http, over_stdio
from .processes import Postgres, Server
from .proxy import Proxy
from .workers import WorkerProcess

SERVERS, WORKERS, OVERSEERS = 2, 29, 3
# Fewer than the workers, so that some share one.
_CREDENTIALS = 24
_CATCH_UP_SECONDS = 20
_TABLES = {
    "tasks": """
        SELECT id, title, revision, status, review, resources, claim_id, outcome_id, parent_id, ancestor_ids, holds
        FROM tasks
    """,
    "attempts": "SELECT * FROM attempts",
    "activities": "SELECT id, type, body, author_id, task_ids FROM activities",
    "approvals": "SELECT * FROM approvals",
    "usage": "SELECT id, session_id FROM usage_entries",
    "dependencies": "SELECT task_id, blocker_id FROM dependencies",
    "events": "SELECT * FROM events ORDER BY position",
}


@dataclass(frozen=True)
class Plan:
    # Fixes the faults and each agent's dice. How they interleave is up to the machine.
    seed: int
    operations: int
    faults: list
    # This many `claimboard work` processes, and as many MCP clients on each transport.
    real_clients: int
    without: str | None


@dataclass
class Stage:
    """What the agents and the faults share."""

    history: History
    postgres: Postgres
    proxy: Proxy
    servers: list
    http: aiohttp.ClientSession
    gateway: Gateway
    directory: Path
    # The scripted agents'. Only its tasks have reviews, resources and instructions.
    team_id: str = ""
    workers: list = field(default_factory=list)
    started: asyncio.Event = field(default_factory=asyncio.Event)
    finished: bool = False
    replies_to_drop: int = 0
    agents_to_pause: int = 0
    # Few, so that agents collide on them.
    recent_tasks: deque = field(default_factory=lambda: deque(maxlen=40))
    awaiting_approval: deque = field(default_factory=deque)


async def torture(directory, plan):
    async with AsyncExitStack() as stack:
        direct_url = stack.enter_context(local_postgres(directory))
        async with Database.connect(await setup.prepare(direct_url), pool_size=1) as database:
            admin = await create_workspace(database, "Torture")
        history, postgres = History(), Postgres(directory)
        proxy = Proxy(postgres, history)
        listener = await proxy.listen()
        stack.callback(listener.close)
        parts = urlsplit(direct_url)
        address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        url = parts._replace(netloc=parts.netloc + address, query="sslmode=disable").geturl()
        log = stack.enter_context((directory / "servers.log").open("ab"))
        servers = [Server(url, plan.without, log) for _ in range(SERVERS)]
        for server in servers:
            stack.push_async_callback(server.kill)
        await asyncio.gather(*(server.start() for server in servers))
        http = await stack.enter_async_context(aiohttp.ClientSession())
        gateway = await stack.enter_async_context(Gateway().listening())
        await _perform(Stage(history, postgres, proxy, servers, http, gateway, directory), admin, url, plan)
        return history


async def _perform(stage, admin, url, plan):
    def caller(name, credential):
        return Caller(name, credential, stage, Random(f"{plan.seed} {name}"))

    founder = caller("founder", admin)
    contributors = [await _enrol(founder, kind="AI", role="CONTRIBUTOR") for _ in range(_CREDENTIALS)]
    admins = [await _enrol(founder, kind="HUMAN", role="ADMIN") for _ in range(OVERSEERS)]
    stage.history.people = {admin["agentId"] for admin in admins}
    members = [credential["agentId"] for credential in contributors + admins]
    stage.team_id = (await _set_up(founder, "teamCreate", name="Scripted", memberIds=members))["team"]["id"]
    agents = [Worker(caller(f"worker{n}", contributors[n % _CREDENTIALS])) for n in range(WORKERS)]
    agents += [Overseer(caller(f"overseer{n}", credential)) for n, credential in enumerate(admins)]
    # Agents of their own, so that a call of theirs that is in doubt cannot excuse a scripted agent's revision.
    for_workers, for_mcp = [await _enrol(founder, kind="AI", role="CONTRIBUTOR") for _ in range(2)]
    stage.workers = [
        WorkerProcess(caller(f"real-worker{n}", for_workers), plan.without) for n in range(plan.real_clients)
    ]
    real_clients = stage.workers + [
        McpClient(caller(f"mcp-{name}{n}", for_mcp), connect)
        for name, connect in {"stdio": over_stdio, "http": over_http}.items()
        for n in range(plan.real_clients)
    ]
    async with asyncio.TaskGroup() as group:
        following = [
            group.create_task(follow(caller(name, admin), stage.history.feeds[name]))
            for name, follow in {"poller": readers.poll, "subscriber": readers.subscribe}.items()
        ]
        working = [group.create_task(client.run()) for client in real_clients]
        for client in real_clients:
            await client.ready.wait()
        stage.started.set()
        working += [group.create_task(agent.run()) for agent in agents]
        await _inject(stage, plan.faults, plan.seed, plan.operations)
        stage.finished = True
        await asyncio.wait(working)
        await _record_final_state(stage, founder, url)
        for reader in following:
            reader.cancel()


async def _set_up(founder, mutation, **given):
    given["idempotencyKey"] = founder.new_key()
    return (await founder.post(mutation_document(mutation), {"input": given}, patience=60))["result"]


async def _enrol(founder, **given):
    result = await _set_up(founder, "agentCreate", name="An agent", **given)
    return {"agentId": result["agent"]["id"], "token": result["token"]}


async def _inject(stage, faults, seed, operations):
    """Spreads the faults over the operations. A slow one overlaps the next."""

    async def reach(count):
        while stage.history.operations < count:
            await asyncio.sleep(0.02)

    async with asyncio.TaskGroup() as group:
        for number, fault in enumerate(faults, 1):
            await reach(operations * number / (len(faults) + 1))
            group.create_task(fault(stage, Random(f"{seed} fault {number}")))
    await reach(operations)


async def _record_final_state(stage, founder, url):
    history = stage.history
    sql = await asyncpg.connect(url)
    try:
        await stage.proxy.deliver_all()
        # Reading the cursor publishes whatever is pending.
        while not await founder.post("{ workspace { eventCursor } }", {}):
            pass
        async with sql.transaction(isolation="repeatable_read"):
            for name, query in _TABLES.items():
                rows = [{column: _plain(value) for column, value in row.items()} for row in await sql.fetch(query)]
                is_list = isinstance(getattr(history, name), list)
                setattr(history, name, rows if is_list else {row["id"]: row for row in rows})
    finally:
        await sql.close()
    last = history.events[-1]["id"]
    with suppress(TimeoutError):
        async with asyncio.timeout(_CATCH_UP_SECONDS):
            while not all(last in given for given in history.feeds.values()):
                await asyncio.sleep(0.1)
    # Alerts go on arriving, and those past the snapshot have nothing to be compared with.
    history.feeds = {
        name: given[: given.index(last) + 1] if last in given else given for name, given in history.feeds.items()
    }


def _plain(value):
    if isinstance(value, list):
        return [_plain(member) for member in value]
    if isinstance(value, datetime):
        return value.timestamp()
    return str(value) if isinstance(value, UUID) else value
