"""The `alembic` command, as a developer runs it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import asyncpg
import pytest
from claimboard.persistence.engine import setup

ROOT = Path(__file__).parents[2]
NEW_COLUMN = 'webhooks.append_column(Column("colour", Word))'
NEW_CHECK = 'webhooks.append_constraint(one_of("url", ["a"]))'
NEW_TABLE = """
Kind = StrEnum("Kind", {"CAT": "CAT", "DOG": "DOG"})
class PetRow(rows.TenantRow):
    id: rows.Id
    name: rows.Key
    kind: Kind | None
    tricks: list[Kind] | None
    born_at: rows.Timestamp | None
    task_id: rows.Id
tenant_table("pets", PetRow, owned_by("task_id", "tasks"), one_of("kind", Kind), named_index("pets_by_name", "name"))
"""
IMPORTS = """
from claimboard.persistence.tables.columns import *
from claimboard.persistence.tables import webhooks
"""


@pytest.fixture
def alembic(tmp_path, empty_database_url):
    """Runs the command on a copy of the migrations, as if `declared` had been added to persistence/tables."""
    shutil.copytree(ROOT / "migrations", tmp_path / "migrations")
    for name in ("alembic.ini", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)

    def run(*arguments, declared="", url=empty_database_url, succeeds=True):
        program = ["-c", f"{IMPORTS}{declared}\nimport alembic.config\nalembic.config.main()"]
        command = [sys.executable, *(program if declared else ["-m", "alembic"]), *arguments]
        environment = os.environ | {"CLAIMBOARD_DATABASE_URL": url}
        ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (ran.returncode == 0) == succeeds, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    return run


def lint(path):
    for check in (["check"], ["format", "--check"]):
        subprocess.run([sys.executable, "-m", "ruff", *check, path], check=True)


def test_history_needs_no_database_and_the_rest_say_when_there_is_none(alembic, tmp_path):
    nowhere = f"postgresql:///claimboard?host={tmp_path}"
    assert "0001 -> 0002, Webhooks" in alembic("history", url=nowhere)
    assert alembic("heads", url=nowhere).count("(head)") == 1
    assert "FAILED: Cannot connect to the database" in alembic("current", url=nowhere, succeeds=False)


async def test_upgrading_leaves_a_database_that_matches_the_tables_and_can_be_served(alembic, empty_database_url):
    alembic("upgrade", "head")
    assert "restore a backup" in alembic("downgrade", "-1", succeeds=False)
    assert "(head)" in alembic("current")
    assert "No new upgrade operations" in alembic("check")
    serving_url = await setup.prepare(empty_database_url)
    assert await setup.prepare(serving_url) == serving_url


async def test_a_database_that_was_only_checked_can_be_served(alembic, empty_database_url):
    assert "not up to date" in alembic("check", succeeds=False)
    await setup.prepare(empty_database_url)


async def test_check_names_what_has_no_migration(alembic, empty_database_url):
    await setup.prepare(empty_database_url)
    assert "webhooks.colour" in alembic("check", declared=NEW_COLUMN, succeeds=False)
    assert "webhooks_known_url" in alembic("check", declared=NEW_CHECK, succeeds=False)


async def test_a_generated_migration_applies_and_its_table_is_isolated_and_served(
    alembic, empty_database_url, tmp_path
):
    declared = f"{NEW_COLUMN}\n{NEW_CHECK}{NEW_TABLE}"
    alembic("upgrade", "head", declared=declared)
    serving_url = await setup.prepare(empty_database_url)
    number = int(alembic("heads").split()[0]) + 1

    alembic("revision", "--autogenerate", "-m", "Pets and colours.", declared=declared)
    lint(tmp_path / f"migrations/versions/{number:04}_pets_and_colours.py")
    alembic("upgrade", "head", declared=declared)
    alembic("check", declared=declared)

    serving = await asyncpg.connect(serving_url)
    facts = "SELECT count(*), row_security_active('pets'), pg_collation_for(min(name)) FROM pets"
    assert tuple(await serving.fetchrow(facts)) == (0, True, '"C"')
    await serving.close()
