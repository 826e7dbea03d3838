import asyncio
import os
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import asyncpg
import pytest
from claimboard.persistence.local.cluster import LocalPostgresError, default_data_dir, local_postgres

USER_PROGRAM = """
import pathlib, signal, sys
from claimboard.persistence.local.cluster import local_postgres

with local_postgres(pathlib.Path(sys.argv[1])) as url:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # As a server that is draining would.
    print(url, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """A stopped cluster, on a path too long for a socket and awkward for a shell."""
    path = tmp_path_factory.mktemp("local") / ("a 'long' $name, é " * 8) / "data"
    with local_postgres(path):
        pass
    return path


@contextmanager
def other_user(data_dir):
    command = [sys.executable, "-c", USER_PROGRAM, data_dir]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        yield process


def url_of(user):
    return user.stdout.readline().strip()


def pid_file(data_dir):
    return data_dir / "postgres" / "postmaster.pid"


def socket_dir(url):
    return Path(parse_qs(urlsplit(url).query)["host"][0])


async def ask(url, statement, **login):
    connection = await asyncpg.connect(url, **login)
    try:
        return await connection.fetchval(statement)
    finally:
        await connection.close()


async def test_the_database_is_durable_folds_case_and_has_the_extensions(data_dir):
    with local_postgres(data_dir) as url:
        assert await ask(url, "SELECT current_database()") == "claimboard"
        assert await ask(url, "SHOW fsync") == "on"
        assert await ask(url, "SELECT lower('ÉCOLE ЖУК')") == "école жук"
        await ask(url, "CREATE EXTENSION btree_gin")
        await ask(url, "CREATE EXTENSION pg_trgm")
        assert await ask(url, "SELECT similarity('ЖУК', 'жук')") == 1


async def test_every_role_needs_its_password_and_the_private_socket(data_dir):
    with local_postgres(data_dir) as url:
        await ask(url, "CREATE ROLE serving LOGIN PASSWORD 'right'")
        assert await ask(url, "SELECT current_user", user="serving", password="right") == "serving"
        for user in ("serving", "postgres"):
            with pytest.raises(asyncpg.InvalidPasswordError):
                await ask(url, "SELECT 1", user=user, password="wrong")
        assert await ask(url, "SHOW listen_addresses") == ""
        assert stat.S_IMODE(socket_dir(url).stat().st_mode) == 0o700
    assert stat.S_IMODE((data_dir / "postgres.password").stat().st_mode) == 0o600


async def test_the_last_user_out_stops_it(data_dir):
    with other_user(data_dir) as first:
        url = url_of(first)
        with local_postgres(data_dir) as second_url:
            assert second_url == url
            first.communicate()
            assert await ask(url, "SELECT 1") == 1
    assert not pid_file(data_dir).exists()
    assert not socket_dir(url).exists()


def test_users_that_arrive_together_make_one_cluster_and_leave_permissions_alone(tmp_path):
    tmp_path.chmod(0o750)
    with other_user(tmp_path) as one, other_user(tmp_path) as two:
        assert url_of(one) == url_of(two) != ""
        one.stdin.close()
        two.stdin.close()
    assert (one.returncode, two.returncode) == (0, 0)
    assert not pid_file(tmp_path).exists()
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o750
    assert (tmp_path / "postgres").stat().st_uid != 0


def test_the_next_user_takes_over_from_a_killed_one(data_dir):
    with other_user(data_dir) as killed:
        url = url_of(killed)
        killed.kill()
    with local_postgres(data_dir) as next_url:
        assert next_url == url
    assert not pid_file(data_dir).exists()


async def test_ctrl_c_does_not_reach_postgres(data_dir):
    with other_user(data_dir) as user:
        url = url_of(user)
        os.killpg(user.pid, signal.SIGINT)
        assert os.getsid(int(pid_file(data_dir).read_text().split()[0])) != user.pid
        assert await ask(url, "SELECT 1") == 1


def test_it_recovers_from_a_crash_though_another_program_now_has_its_pid(data_dir):
    with local_postgres(data_dir) as url:
        asyncio.run(ask(url, "CREATE TABLE survivor AS SELECT 7 AS number"))
        pid, *rest = pid_file(data_dir).read_text().splitlines(keepends=True)
        os.kill(int(pid), signal.SIGKILL)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=pid_file(data_dir).parent.stat().st_uid) as bystander:
        pid_file(data_dir).write_text("".join([f"{bystander.pid}\n", *rest]))
        with local_postgres(data_dir) as url:
            assert asyncio.run(ask(url, "SELECT number FROM survivor")) == 7
        assert bystander.poll() is None


def test_a_failed_start_shows_the_log_and_keeps_the_data(data_dir):
    settings = data_dir / "postgres" / "postgresql.auto.conf"
    settings.write_text("work_mem = 'plenty'\n")
    with pytest.raises(LocalPostgresError, match="plenty"), local_postgres(data_dir):
        pass
    assert settings.read_text() == "work_mem = 'plenty'\n"
    settings.write_text("")


def test_an_override_without_postgres_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAIMBOARD_POSTGRES_BIN", str(tmp_path))
    with pytest.raises(LocalPostgresError, match="CLAIMBOARD_POSTGRES_BIN"), local_postgres(tmp_path):
        pass
    assert not (tmp_path / "postgres").exists()


def test_another_major_version_never_opens_the_data(data_dir, tmp_path, monkeypatch):
    last_command = (data_dir / "postgres" / "postmaster.opts").read_text()
    monkeypatch.setenv("CLAIMBOARD_POSTGRES_BIN", last_command.partition("/postgres ")[0])
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres" / "PG_VERSION").write_text("99\n")
    (tmp_path / "postgres.password").touch()
    with pytest.raises(LocalPostgresError, match="PostgreSQL 99 made"), local_postgres(tmp_path):
        pass


def test_a_file_in_place_of_the_data_directory_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LocalPostgresError, match="Cannot run PostgreSQL in"), local_postgres(tmp_path / "file"):
        pass


@pytest.mark.parametrize(("uid", "expected"), [(0, "/var/lib/claimboard"), (1000, "/data/claimboard")])
def test_the_default_data_directory(monkeypatch, uid, expected):
    monkeypatch.setattr(os, "geteuid", lambda: uid)
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert default_data_dir() == Path(expected)
