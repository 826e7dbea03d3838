"""One real PostgreSQL for each test process, and a workspace of its own for each test."""

import asyncio
import signal
import tempfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit
from uuid import uuid4

import asyncpg
import pytest
import servers
from claimboard.persistence.engine import setup
from claimboard.persistence.engine.database import Session
from claimboard.persistence.local.cluster import local_postgres
from claimboard.resolvers.workspace.workspaces import create_workspace
from claimboard.server.api import API
from claimboard.server.app import create_app
from claimboard.server.settings import Settings
from clients import Client


@pytest.fixture(scope="session")
def database_url():
    """A superuser's URL."""
    with tempfile.TemporaryDirectory() as parent, local_postgres(Path(parent, "data")) as url:
        yield url


@pytest.fixture(scope="session")
def serving_url(database_url):
    return asyncio.run(setup.prepare(database_url))


@pytest.fixture
async def sql(database_url, serving_url):
    """A superuser's connection, for looking behind the API and for moving time."""
    connection = await asyncpg.connect(database_url)
    yield connection
    await connection.close()


@pytest.fixture
async def empty_database_url(sql, database_url):
    name = f"test_{uuid4().hex}"
    await sql.execute(f"CREATE DATABASE {name}")
    yield urlsplit(database_url)._replace(path=f"/{name}").geturl()
    await sql.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def start_server(aiohttp_client, serving_url):
    """Starts a server within the test's process, and gives an HTTP client of it.

    Tests share a database, so background jobs are off unless asked for: they would reach every test's workspace.
    """

    async def start(**settings):
        return await aiohttp_client(create_app(Settings(**{"background_jobs": False} | settings), serving_url))

    return start


@pytest.fixture
async def http(start_server):
    return await start_server()


@pytest.fixture
def new_workspace(http):
    async def create():
        access = await create_workspace(http.app[API].database, "Tests")
        return Client(http, access["token"], access["agentId"], access["workspaceId"])

    return create


@pytest.fixture
async def admin(new_workspace):
    """A human admin."""
    return await new_workspace()


@pytest.fixture
async def agent(admin):
    """An AI contributor."""
    return await admin.add_agent()


@pytest.fixture
async def rival(admin):
    return await admin.add_agent(name="A rival")


@pytest.fixture
async def task(admin):
    return await admin.create()


@pytest.fixture
async def claimed(agent, task):
    return await agent.claim(task)


@pytest.fixture
def expire(sql):
    """Makes a task's lease end some seconds from now, by default in the past."""

    async def back_date(task, seconds=-1):
        await sql.execute(
            """
            WITH moved AS (
                UPDATE tasks SET claim_expires_at = clock_timestamp() + make_interval(secs => $2),
                    parked_until = least(parked_until, now() + make_interval(secs => $2))
                WHERE id = $1
                RETURNING claim_id, claim_expires_at
            )
            UPDATE attempts SET expires_at = claim_expires_at FROM moved WHERE id = claim_id
            """,
            task["id"],
            seconds,
        )

    return back_date


@pytest.fixture
async def expired(claimed, expire):
    await expire(claimed)
    return claimed


@pytest.fixture
def rows_fetched(monkeypatch):
    """For each read of a table from here on, how many callers it served."""
    fetch, counts = Session.fetch, []

    async def counted(session, sql, *arguments):
        rows = await fetch(session, sql, *arguments)
        if "workspace_id =" in sql and sql.startswith("SELECT"):
            counts.append(len(rows))
        return rows

    monkeypatch.setattr(Session, "fetch", counted)
    return counts


@pytest.fixture(scope="session")
def server_process(database_url):
    with servers.serving(database_url=database_url, background_jobs=False) as server:
        yield server


@pytest.fixture
def served(server_process, database_url):
    """A `claimboard serve` process, and the admin of a fresh workspace."""
    access = servers.create_workspace(database_url=database_url)
    return SimpleNamespace(url=server_process.url, token=access["token"], agent_id=access["agentId"])


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
