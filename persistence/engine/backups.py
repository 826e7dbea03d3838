"""Backups: a zip file of each table's rows as COPY text, which any supported version of PostgreSQL reads."""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import asyncpg

from ...domain.vocabulary import EventType
from ..tables import metadata
from . import setup
from .setup import SetupError

_MANIFEST = "manifest.json"
# So that what is written does not depend on how either database is configured.
_PORTABLE = "SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL statement_timeout = 0; SET LOCAL row_security = off"

# Readers may hold cursors from after the backup was taken. Each feed continues from a position beyond any of those,
# the clock's microseconds, with an event that tells them to read afresh.
_MARK_FEED = f"""
    WITH moved AS (
        UPDATE feeds SET head = greatest(head + 1, extract(epoch FROM now()) * 1e6) WHERE workspace_id = $1
        RETURNING workspace_id, head
    )
    INSERT INTO events (workspace_id, position, id, type, occurred_at, changed_fields)
    SELECT workspace_id, head, $2, '{EventType.WORKSPACE_RESTORED}', now(), '{{}}' FROM moved
"""
_CONTINUE_ARRIVALS = (
    "SELECT setval(pg_get_serial_sequence('pending_events', 'arrival'), max(arrival)) FROM pending_events"
)


async def back_up(url: str, path: Path) -> int:
    """Writes one consistent moment of a database that may be in use. Returns the number of tasks."""
    tables = {table.name: [column.name for column in table.c] for table in metadata.sorted_tables}
    async with setup.connected(url) as connection, connection.transaction(isolation="repeatable_read", readonly=True):
        if not await setup.is_up_to_date(connection):
            raise SetupError(
                "The database is not at this Claimboard's version. Back it up with the version that made it."
            )
        await connection.execute(_PORTABLE)
        # Only its owner can read the file, and it takes the name only once it is whole.
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".backup-") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                version = await connection.fetchval("SELECT version_num FROM alembic_version")
                archive.writestr(_MANIFEST, json.dumps({"version": version, "tables": tables}))
                for name, columns in tables.items():
                    with archive.open(name, "w", force_zip64=True) as rows:
                        await connection.copy_from_table(name, columns=columns, output=rows)
            file.flush()
            os.fsync(file.fileno())
            os.link(file.name, path)
        return await connection.fetchval("SELECT count(*) FROM tasks")


async def restore(url: str, path: Path, new_id: Callable[[], str]) -> list[str]:
    """Fills a database that has no workspace, wholly or not at all. Returns the workspaces' ids."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            setup.require_known(manifest["version"], "backup")
            async with setup.migrating(url) as migration:
                await _load(migration, archive, manifest)
                await migration.upgrade()
                ids = [str(row[0]) for row in await migration.driver.fetch("SELECT id FROM workspaces ORDER BY id")]
                await migration.driver.executemany(_MARK_FEED, [(id_, new_id()) for id_ in ids])
                await migration.driver.execute(_CONTINUE_ARRIVALS)
                return ids
    except (zipfile.BadZipFile, zlib.error, KeyError, json.JSONDecodeError, asyncpg.DataError) as error:
        raise SetupError(f"{path} is damaged, or is not a Claimboard backup. Nothing was restored.") from error


async def _load(migration: setup.Migration, archive: zipfile.ZipFile, manifest: dict[str, Any]) -> None:
    connection = migration.driver
    await migration.upgrade(manifest["version"])
    await connection.execute(f"{_PORTABLE}; LOCK workspaces")
    version = await connection.fetchval("SELECT version_num FROM alembic_version")
    if version != manifest["version"] or await connection.fetchval("SELECT EXISTS (SELECT FROM workspaces)"):
        raise SetupError("The database is already in use. Restore into a new database or a new --data-dir.")
    for name, columns in manifest["tables"].items():
        with archive.open(name) as rows:
            await connection.copy_to_table(name, columns=columns, source=rows)
        # The next table's foreign keys are checked against this one, by a plan that has to know its size.
        await connection.execute("ANALYZE " + await connection.fetchval("SELECT quote_ident($1)", name))
