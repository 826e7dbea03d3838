import stat
import zipfile
from types import SimpleNamespace

import aiohttp
import asyncpg
import pytest
import servers
from clients import Client, holding
from storage import stored_rows
from streams import cursor_now, over_sse

FEED = "query ($after: String) { events(after: $after, first: 100) { nodes { type } } }"


def as_admin(http, token, workspace_id=None):
    return Client(http, token, None, workspace_id)


async def test_moving_from_the_local_database_to_another_while_it_is_in_use(tmp_path, empty_database_url):
    data_dir, file = tmp_path / "data", tmp_path / "board.backup"
    create = {"idempotencyKey": "k", "title": "Tab\t, \\N and 🙂\nline", "budgetUsd": "0.10", "labels": ['a"b', "{}"]}
    with servers.serving(data_dir=data_dir) as server:
        token = (data_dir / "admin-token").read_text().strip()
        async with aiohttp.ClientSession(server.url) as http:
            admin = as_admin(http, token)
            created = await admin.change("taskCreate", **create)
            before_claim = await cursor_now(admin)
            claimed = await admin.claim(created)
            assert "1 tasks" in servers.run("backup", file, data_dir=data_dir).stdout
            await admin.do("taskCreateMany", tasks=[{"title": "After the backup"}] * 5)
            beyond_backup = await cursor_now(admin)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    assert servers.run("restore", file, database_url=empty_database_url).stdout == "Restored 1 workspace.\n"
    with servers.serving(database_url=empty_database_url) as server:
        async with aiohttp.ClientSession(server.url) as http:
            admin = as_admin(http, token)
            assert await admin.task(claimed) == claimed
            assert await admin.change("taskCreate", **create) == created
            async with over_sse(admin, after=beyond_backup) as stream:
                await admin.do("taskFail", **holding(claimed), reason="The claim survived")
                assert [event["type"] for event in await stream.events(2)] == ["WORKSPACE_RESTORED", "TASK_FAILED"]
            types = [event["type"] for event in (await admin.read(FEED, after=before_claim))["nodes"]]
            assert sorted(types[:2]) == ["TASK_CLAIMED", "WORKSPACE_RESTORED"]
            assert types[2:] == ["TASK_FAILED"]


@pytest.fixture
async def backup(database_url, admin, agent, tmp_path):
    """Of the database that the other tests have filled."""
    await agent.complete(await admin.create(links=[{"type": "PROJECT", "id": (await admin.record())["id"]}]))
    await cursor_now(admin)
    file = tmp_path / "board.backup"
    assert servers.run("backup", file, database_url=database_url).returncode == 0
    return file


async def test_every_row_comes_back(backup, admin, sql, empty_database_url):
    assert servers.run("restore", backup, database_url=empty_database_url).returncode == 0
    restored = await asyncpg.connect(empty_database_url)
    await restored.execute("DELETE FROM events WHERE type = 'WORKSPACE_RESTORED'")
    for (workspace_id,) in await restored.fetch("SELECT id FROM workspaces ORDER BY id DESC LIMIT 30"):
        workspace = SimpleNamespace(workspace_id=workspace_id)
        assert await stored_rows(restored, workspace) == await stored_rows(sql, workspace)
    await restored.close()


async def test_nothing_is_overwritten(backup, database_url):
    assert "already exists" in servers.run("backup", backup, database_url=database_url).stderr
    assert "already in use" in servers.run("restore", backup, database_url=database_url).stderr


async def test_a_damaged_backup_restores_nothing(backup, empty_database_url, tmp_path):
    with zipfile.ZipFile(backup) as whole, zipfile.ZipFile(tmp_path / "partial", "w") as partial:
        for name in whole.namelist()[:-1]:
            partial.writestr(name, whole.read(name))
    assert "is damaged" in servers.run("restore", tmp_path / "partial", database_url=empty_database_url).stderr
    assert servers.run("restore", backup, database_url=empty_database_url).returncode == 0


async def test_the_serving_login_cannot_make_a_backup_that_would_be_empty(serving_url, tmp_path):
    assert "owner" in servers.run("backup", tmp_path / "board.backup", database_url=serving_url).stderr
    assert list(tmp_path.iterdir()) == []
