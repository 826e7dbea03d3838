"""`claimboard serve` and its neighbours, as an operator runs them."""

import asyncio
import json
import re
import signal
import socket
import stat
import tempfile
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
import servers
from terminals import Terminal


@pytest.fixture
def data_dir():
    with tempfile.TemporaryDirectory() as parent:
        yield Path(parent, "my data")


def viewer(server, token):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    body = json.dumps({"query": "{ viewer { id role kind } }"}).encode()
    with urlopen(Request(f"{server.url}/graphql", body, headers)) as response:
        return json.load(response)["data"]["viewer"]


async def test_a_local_server_from_first_run_to_restart(data_dir):
    with servers.serving(data_dir=data_dir) as server:
        token = (data_dir / "admin-token").read_text().strip()
        assert server.url.startswith("http://127.0.0.1:")
        assert stat.S_IMODE((data_dir / "admin-token").stat().st_mode) == 0o600
        admin = viewer(server, token)
        assert (admin["role"], admin["kind"]) == ("ADMIN", "HUMAN")

        second = servers.create_workspace(data_dir=data_dir)
        assert viewer(server, second["token"])["id"] == second["agentId"]

        async with Terminal(data_dir=data_dir).on_screen("workspace", "replace-token") as screen:
            assert await screen.answer("y") == 0
        replaced = servers.admin_token(data_dir)
        assert replaced in screen.text
        with pytest.raises(HTTPError, match="401"):
            viewer(server, token)

        server.process.send_signal(signal.SIGINT)
        assert server.process.wait() == 0
        greeting = server.process.stdout.read()
        assert token not in greeting
        assert str(data_dir / "admin-token") in greeting
    assert not list(data_dir.rglob("postmaster.pid"))

    with servers.serving(data_dir=data_dir, workers=2) as server:
        assert viewer(server, replaced) == admin
        assert (await asyncio.to_thread(urlopen, f"{server.url}/healthz")).status == 200
        server.process.terminate()
        assert replaced not in server.process.stdout.read()
        assert server.process.wait() == 0
    assert not list(data_dir.rglob("postmaster.pid"))


async def test_a_terminal_is_shown_signed_in_links(data_dir):
    async with Terminal(data_dir=data_dir, port=0).on_screen("serve") as screen:
        greeting = await screen.until("The admin's token is in")
    links = re.findall(r"http://[\d.:]+(\S*)#token=(\S+)", greeting)
    assert links == [(page, servers.admin_token(data_dir)) for page in ("/graphiql", "/")]


def test_migrate(empty_database_url):
    assert servers.run("migrate", "--database-url", empty_database_url).stdout == "The database is up to date.\n"


def test_a_taken_port_is_named(database_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = servers.run("serve", port=taken.getsockname()[1], database_url=database_url)
    assert failed.returncode == 1
    assert "Try another --port" in failed.stderr


@pytest.mark.parametrize(
    ("arguments", "settings", "complaint"),
    [
        (["serve"], {"workers": 0}, "workers"),
        (["serve"], {"jwt_issuer": "https://issuer.example"}, "JWT_AUDIENCE"),
        (["migrate"], {"database_url": "nonsense"}, "Cannot connect"),
        (["workspace", "create", " "], {}, "must not be blank"),
        (["workspace", "replace-token", "nonsense"], {}, "must be an id"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(database_url, arguments, settings, complaint):
    failed = servers.run(*arguments, **{"database_url": database_url} | settings)
    assert failed.returncode == 1
    assert complaint in failed.stderr
    assert "Traceback" not in failed.stderr
