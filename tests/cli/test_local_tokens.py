"""The tokens in a data directory go only to that directory's server."""

import asyncio
import json
import signal
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
import servers
from terminals import Terminal, line_with


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    path = tmp_path_factory.mktemp("tokens") / "data"
    yield path
    # Stops the PostgreSQL that a killed server leaves.
    servers.run("migrate", data_dir=path)


@pytest.fixture
def terminal(data_dir):
    return Terminal(data_dir=data_dir)


def kill(server):
    server.process.kill()
    server.process.wait()


@asynccontextmanager
async def another_program_at(server):
    """Takes a dead server's port. Gives a way to wait for what the next connection to it sends."""
    received = asyncio.Queue()

    async def record(reader, writer):
        received.put_nowait(await reader.read(65_536))
        writer.close()

    async with await asyncio.start_server(record, "127.0.0.1", urlsplit(server.url).port):
        yield lambda: asyncio.wait_for(received.get(), 60)


async def test_a_killed_server_s_address_is_not_used(data_dir, terminal):
    with servers.serving(data_dir=data_dir) as server:
        kill(server)
    async with another_program_at(server):
        ran = await terminal.run("list")
        assert (ran.status, "claimboard serve" in ran.err) == (7, True)
        assert (await Terminal(data_dir=data_dir, url=server.url).run("list")).status == 6


@pytest.mark.parametrize("command", [["watch"], ["work", "--", "true"]])
async def test_a_running_command_sends_nothing_until_the_server_is_back(data_dir, terminal, command):
    with servers.serving(data_dir=data_dir) as server:
        async with terminal.start(*command) as running:
            await line_with(running.stderr, "Ctrl-C stops")
            kill(server)
            async with another_program_at(server) as received:
                assert [await received() for _ in range(2)] == [b"", b""]
            with servers.serving(data_dir=data_dir, port=urlsplit(server.url).port):
                number = (await terminal.json("create", "After the restart"))["number"]
                await line_with(running.stdout if command == ["watch"] else running.stderr, f"#{number}")
                running.send_signal(signal.SIGINT)
                await running.communicate()


async def test_mcp_sends_nothing_until_the_server_is_back(data_dir, terminal):
    def send(**message):
        mcp.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")

    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "Tests", "version": "1"}}
    with servers.serving(data_dir=data_dir) as server:
        async with terminal.start("mcp") as mcp:
            send(id=0, method="initialize", params=greeting)
            await mcp.stdout.readline()
            send(method="notifications/initialized")
            kill(server)
            async with another_program_at(server) as received:
                send(id=1, method="tools/call", params={"name": "tasks_search", "arguments": {}})
                assert await received() == b""
                await mcp.stdout.readline()
            with servers.serving(data_dir=data_dir, port=urlsplit(server.url).port):
                send(id=2, method="tools/call", params={"name": "tasks_search", "arguments": {}})
                assert not json.loads(await mcp.stdout.readline())["result"].get("isError")
            mcp.stdin.close()


async def test_a_worker_s_command_takes_the_same_care(data_dir, terminal):
    with servers.serving(data_dir=data_dir) as server:
        number = (await terminal.json("create", "Print the variables", "--label", "env"))["number"]
        await terminal.text("work", "--until-empty", "--label", "env", "--", "sh", "-c", "env | grep ^CLAIMBOARD_")
        printed = (await terminal.json("show", number))["outcome"]["body"]
        within = Terminal()
        within.environment |= dict(line.split("=", 1) for line in printed.splitlines())
        await within.text("list")
        kill(server)
    async with another_program_at(server) as received:
        assert (await within.run("list")).status == 7
        assert await received() == b""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
async def test_a_second_server_does_not_hide_the_first(data_dir, terminal, ending):
    with servers.serving(data_dir=data_dir):
        with servers.serving(data_dir=data_dir) as second:
            await Terminal(data_dir=data_dir, url=second.url).text("list")
            second.process.send_signal(ending)
            second.process.wait()
        await terminal.text("list")
