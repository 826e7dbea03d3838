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
from sqlalchemy import func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from ...domain.vocabulary import EventType
from ..tables import metadata, task_counts, tasks, workspaces
from . import setup
from .connections import driver_of
from .setup import SetupError

_MANIFEST = "manifest.json"
# So that what is written does not depend on how either database is configured.
_PORTABLE = text(
    "SELECT set_config('DateStyle', 'ISO, YMD', true), set_config('statement_timeout', '0', true),"
    " set_config('row_security', 'off', true)"
)

# Readers may hold cursors from after the backup was taken. So each feed jumps past any of those, to the clock's
# time in microseconds, and adds an event that tells readers to start again.
_MARK_FEED = f"""
    WITH moved AS (
        UPDATE feeds SET head = greatest(head + 1, extract(epoch FROM now()) * 1e6) WHERE workspace_id = :id
        RETURNING workspace_id, head
    )
    INSERT INTO events (workspace_id, position, id, type, occurred_at, changed_fields)
    SELECT workspace_id, head, :event_id, '{EventType.WORKSPACE_RESTORED}', now(), '{{}}' FROM moved
"""
_CONTINUE_ARRIVALS = (
    "SELECT setval(pg_get_serial_sequence('pending_events', 'arrival'), max(arrival)) FROM pending_events"
)


async def back_up(url: str, path: Path) -> int:
    """Writes one consistent moment of a database that may be in use. Returns the number of tasks."""
    tables = {table.name: [column.name for column in table.c] for table in metadata.sorted_tables}
    # Restoring the tasks counts them again.
    del tables[task_counts.name]
    async with setup.transaction(url, isolation_level="REPEATABLE READ", postgresql_readonly=True) as connection:
        if not await connection.run_sync(setup.is_up_to_date):
            raise SetupError(
                "The database is not at this Claimboard's version. Back it up with the version that made it."
            )
        await connection.execute(_PORTABLE)
        # Only its owner can read the file, and it gets its name only once it is complete.
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".backup-") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                version = await connection.run_sync(setup.version_of)
                archive.writestr(_MANIFEST, json.dumps({"version": version, "tables": tables}))
                for name, columns in tables.items():
                    with archive.open(name, "w", force_zip64=True) as rows:
                        await driver_of(connection).copy_from_table(name, columns=columns, output=rows)
            file.flush()
            os.fsync(file.fileno())
            os.link(file.name, path)
        return (await connection.execute(select(func.count()).select_from(tasks))).scalar_one()


async def restore(url: str, path: Path, new_id: Callable[[], str]) -> list[str]:
    """Fills a database that has no workspace, wholly or not at all. Returns the workspaces' ids."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            setup.require_known(manifest["version"], "backup")
            async with setup.transaction(url) as connection:
                await _load(connection, archive, manifest)
                await connection.run_sync(setup.upgrade)
                ids = list(await connection.scalars(select(workspaces.c.id).order_by(workspaces.c.id)))
                for workspace_id in ids:
                    await connection.execute(text(_MARK_FEED), {"id": workspace_id, "event_id": new_id()})
                await connection.execute(text(_CONTINUE_ARRIVALS))
                return ids
    except (zipfile.BadZipFile, zlib.error, KeyError, json.JSONDecodeError, asyncpg.DataError) as error:
        raise SetupError(f"{path} is damaged, or is not a Claimboard backup. Nothing was restored.") from error


async def _load(connection: AsyncConnection, archive: zipfile.ZipFile, manifest: dict[str, Any]) -> None:
    await connection.run_sync(setup.upgrade, manifest["version"])
    await connection.execute(_PORTABLE)
    await connection.execute(text("LOCK workspaces"))
    version = await connection.run_sync(setup.version_of)
    if version != manifest["version"] or await connection.scalar(select(workspaces.c.id).limit(1)):
        raise SetupError("The database is already in use. Restore into a new database or a new --data-dir.")
    for name, columns in manifest["tables"].items():
        with archive.open(name) as rows:
            await driver_of(connection).copy_to_table(name, columns=columns, source=rows)
        # The next table's foreign keys are checked against this one, by a plan that has to know its size.
        await connection.exec_driver_sql(f"ANALYZE {connection.dialect.identifier_preparer.quote(name)}")
