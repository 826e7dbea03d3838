"""Databases as operators provide them: behind a pooler, by a host's URL, and sometimes not there at all."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import aiohttp
import pytest
import servers
from claimboard.persistence.engine import setup
from claimboard.persistence.engine.connections import driver_of
from claimboard.resolvers.workspace.workspaces import create_workspace
from claimboard.server.api import API
from claimboard.server.app import create_app
from claimboard.server.settings import Settings
from clients import Client, at
from storage import row_locked, until_blocked
from streams import over_sse

VIEWER = "{ viewer { id } }"


@pytest.fixture
def serve(aiohttp_client):
    """Starts a server on a database, and gives the admin of a new workspace there."""

    async def start(url):
        http = await aiohttp_client(create_app(Settings(background_jobs=False), await setup.prepare(url)))
        access = await create_workspace(http.app[API].database, "Tests")
        return Client(http, access["token"], access["agentId"], access["workspaceId"])

    return start


@pytest.mark.parametrize(
    ("scheme", "parameters"),
    [("postgres", "&sslmode=prefer&connect_timeout=10"), ("postgresql+asyncpg", "&sslmode=disable&pgbouncer=true")],
)
async def test_url_forms(serve, database_url, scheme, parameters):
    admin = await serve(database_url.replace("postgresql", scheme, 1) + parameters)
    assert (await admin.create())["number"] == 1


async def test_a_safeguard_that_cannot_be_honoured_is_not_ignored(database_url):
    with pytest.raises(setup.SetupError, match="channel_binding"):
        await setup.prepare(database_url + "&channel_binding=require")


async def test_while_the_database_is_away_requests_get_503_and_then_service_resumes(serve, empty_database_url, sql):
    admin, name = await serve(empty_database_url), urlsplit(empty_database_url).path[1:]
    task = await admin.create()
    await sql.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    await sql.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1", name)
    for response in [await admin.post(VIEWER), await admin.http.get("/readyz"), await admin.http.get("/healthz")]:
        assert (response.status, response.headers["Retry-After"]) == (503, "1")
    assert (await admin.http.get("/livez")).status == 200

    await sql.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert (await admin.update(task, title="Back"))["revision"] == 2
    assert (await admin.http.get("/readyz")).status == 200


async def test_a_write_that_meets_a_former_primary_is_retried_on_a_new_connection(admin, task):
    database = admin.http.app[API].database
    for connection in [await database.checkouts.take() for _ in range(database.fair_queue.size)]:
        await driver_of(connection).execute("SET default_transaction_read_only = on")
        database.checkouts.give_back(connection)
    assert (await admin.update(task, title="After the failover"))["revision"] == 2


async def test_statements_and_locks_time_out(http):
    connection = await http.app[API].database.new_connection()
    timeouts = [await connection.fetchval(f"SHOW {name}_timeout") for name in ("statement", "lock")]
    await connection.close()
    assert timeouts == ["30s", "15s"]


async def test_sigterm_lets_requests_finish(database_url, sql):
    access = servers.create_workspace(database_url=database_url)
    with servers.serving(database_url=database_url, background_jobs=False) as server:
        async with aiohttp.ClientSession(server.url) as http:
            admin = Client(http, access["token"], None, None)
            task = await admin.create()
            async with over_sse(admin) as stream, row_locked(sql, "tasks", task):
                (edit,) = await until_blocked(sql, admin.send("taskUpdate", **at(task), changes={"title": "Last"}))
                server.process.terminate()
                assert await stream.message() is None
            assert (await edit)["task"]["title"] == "Last"
        assert server.process.wait() == 0


@pytest.fixture
def pooled_url(database_url, serving_url, unused_tcp_port):
    """PgBouncer in transaction mode, with so few connections that every client meets every other's."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("needs pgbouncer")
    owner, login = urlsplit(database_url), urlsplit(serving_url)
    target = " ".join(f"{name}={value}" for name, (value,) in parse_qs(owner.query).items())
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        Path(directory, "users").write_text("".join(f'"{u.username}" "{u.password}"\n' for u in (owner, login)))
        Path(directory, "ini").write_text(
            f"[databases]\nclaimboard = {target}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {unused_tcp_port}\n"
            f"unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {directory}/users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\n"
        )
        # As root it has to be someone else, and only the socket's owner can reach PostgreSQL.
        user = Path(parse_qs(owner.query)["host"][0]).owner() if os.getuid() == 0 else None
        with subprocess.Popen([program, f"{directory}/ini"], user=user, stderr=subprocess.PIPE, text=True) as bouncer:
            assert any("process up" in line for line in bouncer.stderr)
            yield f"postgres://{owner.username}:{owner.password}@127.0.0.1:{unused_tcp_port}/claimboard"
            bouncer.kill()


async def test_behind_pgbouncer_tenants_stay_apart(pooled_url, serve):
    tenants = [await serve(pooled_url) for _ in range(3)]
    assert all(tenant.http.app[API].database.is_pooled for tenant in tenants)

    async def work(admin):
        first = await admin.create(admin.id, labels=["x"])
        await admin.create(admin.id, labels=["x"], blockedByIds=[first["id"]])
        await admin.complete(await admin.change("taskClaimNext"))
        assert set(await admin.titles(labels=["x"])) == {admin.id}

    async with over_sse(tenants[0].through(tenants[1].http), filter={"types": ["TASK_COMPLETED"]}) as stream:
        await asyncio.gather(*(work(tenant) for tenant in tenants for _ in range(6)))
        assert [event["task"]["title"] for event in await stream.events(6)] == [tenants[0].id] * 6

    stranger = await tenants[0].http.app[API].database.new_connection()
    assert await stranger.fetchval("SELECT count(*) FROM tasks") == 0
    await stranger.close()
