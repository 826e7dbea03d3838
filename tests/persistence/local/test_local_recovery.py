"""`claimboard serve` looks after its own PostgreSQL."""

import asyncio
import json
import os
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager, suppress
from uuid import uuid4

import asyncpg
import pytest
import servers
from claimboard.persistence.local import log_file
from claimboard.persistence.local.cluster import local_postgres
from servers import eventually

CREATE = """mutation ($key: String!, $text: String) {
    taskCreate(input: {idempotencyKey: $key, title: "Confidential", description: $text}) {
        ... on TaskPayload { replayed }
    }
}"""


class Board:
    def __init__(self, server, data_dir, log):
        self.server, self.data_dir, self._log = server, data_dir, log
        self.token = servers.admin_token(data_dir)
        self.postgres_log = data_dir / "postgres.log"

    def create(self, key=None, text=None):
        """Gives the error's message, if there is one."""
        response = servers.post(self.server, self.token, CREATE, key=key or str(uuid4()), text=text)
        return response["errors"][0]["message"] if "errors" in response else None

    def count(self):
        """None while the database is away."""
        data = servers.post(self.server, self.token, "{ tasks { totalCount } }").get("data")
        return data and data["tasks"]["totalCount"]

    def logged(self):
        return self._log.read_text()

    def postmaster(self):
        with suppress(FileNotFoundError, IndexError):
            return int((self.data_dir / "postgres" / "postmaster.pid").read_text().split()[0])

    def kill_postgres(self, *, children=False):
        pid = self.postmaster()
        os.kill(pid, signal.SIGSTOP)
        family = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split() if children else []
        for each in [*family, pid]:
            with suppress(ProcessLookupError):
                os.kill(int(each), signal.SIGKILL)
        return pid


@pytest.fixture
def serve(tmp_path):
    @contextmanager
    def start(data_dir=tmp_path / "data", **settings):
        log = tmp_path / "serve.log"
        with log.open("w") as stderr, servers.serving(stderr, data_dir=data_dir, **settings) as server:
            yield Board(server, data_dir, log)
        assert server.process.returncode == 0, log.read_text()

    return start


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if os.geteuid() != 0 or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    filler = disk / "filler"
    with filler.open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(2**20))
    return filler


@pytest.mark.parametrize("workers", [1, 2])
def test_a_killed_database_comes_back(serve, workers):
    with serve(workers=workers) as board:
        socket_dir = (board.data_dir / "postgres-socket").readlink()
        for round_, children in enumerate([False, True], 1):
            assert board.create() is None
            killed = board.kill_postgres(children=children)
            eventually(lambda killed=killed: board.postmaster() not in (None, killed))
            assert eventually(board.count) == round_
    assert "running again" in board.logged()
    assert board.postmaster() is None
    assert not socket_dir.exists()


def test_it_comes_back_to_the_server_when_another_command_starts_it(serve):
    with serve() as board:
        board.server.process.send_signal(signal.SIGSTOP)
        try:
            board.kill_postgres(children=True)
            assert servers.run("migrate", data_dir=board.data_dir).returncode == 0
        finally:
            board.server.process.send_signal(signal.SIGCONT)
        assert board.create() is None


def test_a_database_that_cannot_start_is_retried_quietly(serve):
    with serve() as board:
        settings = board.data_dir / "postgres" / "postgresql.auto.conf"
        settings.write_text("work_mem = 'plenty'\n")
        board.kill_postgres()
        eventually(lambda: board.postgres_log.read_text().count("plenty") >= 3)
        assert "cannot be reached" in board.create()
        settings.write_text("")
        eventually(lambda: board.create() is None)
    warnings = Counter((line["event"], line.get("job"), line.get("reason")) for line in _parsed(board.logged()))
    assert any(str(board.postgres_log) in str(reason) for *_, reason in warnings)
    # A minute may have turned meanwhile.
    assert max(warnings.values()) <= 2


def test_a_full_disk_is_named_and_survived(serve, small_disk):
    with serve(small_disk / "data", workers=2) as board:
        assert board.create("before") is None
        filler = fill(small_disk)
        assert "disk is full" in eventually(lambda: board.create(text=os.urandom(40_000).hex()))
        assert "the database's disk is full" in board.logged()

        with local_postgres(board.data_dir) as url, pytest.raises(asyncpg.PostgresError):
            asyncio.run(_outgrow_the_write_ahead_log(url))
        eventually(lambda: fill(small_disk) and f"The disk that holds {board.data_dir}" in board.logged())
        assert "disk is full" in board.create()

        filler.unlink()
        eventually(lambda: board.create() is None)
        assert board.count() >= 2


def test_replays_add_nothing_to_the_log_of_postgres_which_is_bounded(serve):
    with serve() as board:
        assert board.create("a secret key") is None
        before = board.postgres_log.read_text()
        for _ in range(20):
            assert board.create("a secret key") is None
        assert board.postgres_log.read_text() == before

        with board.postgres_log.open("a") as log:
            log.write("An old line\n" * log_file.LARGEST_BYTES + "The newest line\n")
        eventually(lambda: board.postgres_log.stat().st_size <= log_file.LARGEST_BYTES)
    kept = board.postgres_log.read_text()
    assert kept.startswith("An old line\n")
    assert "shut down" in kept.partition("The newest line")[2]


async def _outgrow_the_write_ahead_log(url):
    """Which crashes PostgreSQL. Ordinary writes would take a minute to get there."""
    connection = await asyncpg.connect(url)
    await connection.execute("SELECT pg_logical_emit_message(true, '', repeat('x', 50 * 1024 * 1024))")


def _parsed(log):
    return map(json.loads, log.splitlines())
