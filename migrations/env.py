"""Alembic's entry point, both for the `alembic` command and for setup.py, which supplies its own connection."""

# Alembic loads this file by its path, so imports cannot be relative.
# pyright: reportMissingImports=false

import asyncio
from contextlib import nullcontext
from logging.config import fileConfig
from typing import Any

from alembic import command, context
from alembic.operations import ops
from alembic.runtime.migration import MigrationContext, MigrationInfo
from alembic.util import CommandError
from claimboard.persistence.engine import privileges, setup
from claimboard.persistence.local.cluster import LocalPostgresError, local_postgres
from claimboard.persistence.tables.columns import Word, metadata
from claimboard.server.settings import Settings
from sqlalchemy import Connection


def complete_revision(_context: object, _revision: object, scripts: list[Any]) -> None:
    """Numbers a generated revision, and puts each new table under row-level security."""
    number = len(list(context.script.walk_revisions())) + 1
    scripts[0].rev_id = getattr(context.config.cmd_opts, "rev_id", None) or f"{number:04}"
    steps = scripts[0].upgrade_ops.ops
    created = [step.table_name for step in steps if isinstance(step, ops.CreateTableOp)]
    steps += [ops.ExecuteSQLOp(f"CALL isolate_by_workspace('{name}')") for name in created]


def renew_privileges(ctx: MigrationContext, step: MigrationInfo, heads: object, run_args: object) -> None:
    if step.is_migration and step.up_revision_id == context.get_head_revision():
        privileges.renew(context.get_bind())


def run(connection: Connection) -> None:
    # A migration that cannot get its lock gives up, so that requests do not queue behind it.
    connection.exec_driver_sql("SET LOCAL lock_timeout = '10s'")
    # Functions that run as the owner keep this path. With pg_temp last, a temporary table cannot stand in for ours.
    connection.exec_driver_sql("SELECT set_config('search_path', current_setting('search_path') || ', pg_temp', true)")
    context.configure(
        connection=connection,
        target_metadata=metadata,
        # The one table that is not declared, so that it is neither backed up nor granted.
        include_name=lambda name, *_: name != "server_login",
        render_item=lambda _kind, item, _context: isinstance(item, Word) and "sa.Text()",
        process_revision_directives=complete_revision,
        on_version_apply=renew_privileges,
        autogenerate_plugins=["alembic.autogenerate.*", "alembic.ext.checkconstraint_byname"],
    )
    context.run_migrations()


async def connect_and_run(url: str) -> None:
    async with setup.locked(url) as connection:
        await connection.run_sync(run)


if connection := context.config.attributes.get("connection"):
    run(connection)
elif context.is_offline_mode():
    raise CommandError("--sql is not supported, since some migrations read the rows that they change.")
elif getattr(context.config.cmd_opts, "cmd", [None])[0] is command.downgrade:
    raise CommandError("There are no downgrades. To go back, restore a backup.")
else:
    fileConfig(context.config.config_file_name or "")
    settings = Settings()
    given = settings.database_url
    try:
        with nullcontext(given.get_secret_value()) if given else local_postgres(settings.data_dir) as url:
            asyncio.run(connect_and_run(url))
    except (LocalPostgresError, setup.SetupError) as error:
        raise CommandError(error) from error
