"""Backing up and restoring the whole database. Like `serve`, these need its owner's URL, or its data directory."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from .access import fail
from .server_commands import DatabaseUrl, DataDir

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The file to create.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Save every workspace to one file. The server can keep running."""
    from ..persistence.engine import backups
    from . import serving

    if file.exists():
        fail(f"{file} already exists. Choose another name.")
    with serving.owned_database(serving.settings(data_dir=data_dir, database_url=database_url)) as url:
        tasks = asyncio.run(backups.back_up(url, file))
    typer.echo(f"Saved {tasks:,} tasks to {file}. It holds webhooks' secrets, so keep it private.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup.", exists=True, dir_okay=False)],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Fill a new database, or a new data directory, from a backup. Tokens keep working."""
    from ..persistence.engine import backups
    from ..resolvers.core.writes import new_id
    from . import local_access, serving

    settings = serving.settings(data_dir=data_dir, database_url=database_url)
    with serving.owned_database(settings) as url:
        workspace_ids = asyncio.run(backups.restore(url, file, new_id))
    if workspace_ids and not settings.database_url:
        # So that the next run does not take itself for the first.
        local_access.write(settings.data_dir, local_access.WORKSPACE_ID, workspace_ids[0])
    typer.echo(f"Restored {len(workspace_ids):,} workspace{'' if len(workspace_ids) == 1 else 's'}.")
