"""Seeded databases, and real servers on them."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from urllib.parse import urlsplit

import asyncpg
from claimboard.persistence.engine import setup
from claimboard.persistence.engine.database import Database
from claimboard.resolvers.workspace.workspaces import create_workspace

HERE = Path(__file__).parent
AGENT, TEAM, RECORD, TASK = 1, 2, 3, 4


def say(text):
    print(text, flush=True)


def spread(rounds, key):
    values = [each[key] for each in rounds]
    return f"{median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"


def seeded_id(workspace, kind, number):
    """As seed.sql makes them."""
    return f"01900000-0000-7000-80{kind:02x}-{workspace['workspaceId'][-4:]}{number:08x}"


@asynccontextmanager
async def connection(url):
    connected = await asyncpg.connect(url)
    try:
        yield connected
    finally:
        await connected.close()


async def database(cluster_url, name, sizes, in_front=0):
    """A fresh copy of a database that has a workspace of each size. Gives its URL and each workspace's admin."""
    template_url, url = (urlsplit(cluster_url)._replace(path=f"/{n}").geturl() for n in (f"{name}_seed", name))
    described = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = $1"
    async with connection(cluster_url) as cluster:
        if not await cluster.fetchval(described, f"{name}_seed"):
            say(f"Seeding {sum(sizes):,} tasks…")
            await cluster.execute(f"DROP DATABASE IF EXISTS {name}_seed")
            await cluster.execute(f"CREATE DATABASE {name}_seed")
            workspaces = await _seed(template_url, sizes, in_front)
            await cluster.execute(f"COMMENT ON DATABASE {name}_seed IS '{json.dumps(workspaces)}'")
        await cluster.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        await cluster.execute(f"CREATE DATABASE {name} TEMPLATE {name}_seed STRATEGY FILE_COPY")
        return url, json.loads(await cluster.fetchval(described, f"{name}_seed"))


async def new_workspaces(url, count):
    """Each one's admin."""
    async with Database.connect(await setup.prepare(url), pool_size=1) as pool:
        return [await create_workspace(pool, "Benchmark") for _ in range(count)]


async def _seed(url, sizes, in_front):
    async with Database.connect(await setup.prepare(url), pool_size=1) as pool:
        workspaces = [await create_workspace(pool, "Benchmark") | {"size": size} for size in sizes]
    async with connection(url) as owner:
        # Building indexes afterwards, and skipping foreign-key checks, takes a fraction of the time.
        indexes = await owner.fetch(
            "SELECT indexname, indexdef FROM pg_indexes WHERE indexname ~ '^task' AND indexname !~ '_key$'"
        )
        await owner.execute("SET session_replication_role = replica; SET maintenance_work_mem = '512MB'")
        for name, _ in indexes:
            await owner.execute(f"DROP INDEX {name}")
        for workspace in workspaces:
            given = {"workspace": workspace["workspaceId"], "tasks": workspace["size"], "in_front": in_front}
            await owner.execute(";".join(f"SET seed.{name} = '{value}'" for name, value in given.items()))
            await owner.execute((HERE / "seed.sql").read_text())
        for _, definition in indexes:
            await owner.execute(definition)
        await owner.execute("DELETE FROM server_login")
        await owner.execute("VACUUM (FREEZE, ANALYZE)")
    return workspaces


@contextmanager
def running(command, **environment):
    """A server that prints its URL when it is ready."""
    with subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+/graphql", process.stdout.readline())
            assert address, f"{command} did not start"
            yield SimpleNamespace(url=address[0], pid=process.pid)
        finally:
            process.terminate()


def claimboard(database_url, workers=1):
    command = [Path(sys.executable).with_name("claimboard"), "serve", "--port", "0", "--workers", str(workers)]
    return running(command, CLAIMBOARD_DATABASE_URL=database_url)


def resident_megabytes(pid, figure="VmRSS"):
    return int(re.search(rf"{figure}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def peak_megabytes(pid):
    return resident_megabytes(pid, "VmHWM")


def conda_program(name, spec, prefix):
    """A program from conda-forge, installed once."""
    if not (prefix / "bin" / name).exists():
        from rattler import VirtualPackage, install, solve

        async def fetch():
            await install(await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect()), prefix)

        asyncio.run(fetch())
    return prefix / "bin" / name
