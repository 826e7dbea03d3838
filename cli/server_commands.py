"""Commands for whoever runs the server. They reach the database directly, so they need no token."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()
workspace_app = typer.Typer(help="Create workspaces and recover access to them.", no_args_is_help=True)
app.add_typer(workspace_app, name="workspace")

DataDir = Annotated[Path | None, typer.Option(help="Where the local database lives.")]
DatabaseUrl = Annotated[str | None, typer.Option(help="A PostgreSQL to use in place of the local one.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The port; 0 picks a free one.", show_default="8000")] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    workers: Annotated[int | None, typer.Option(help="How many processes serve.", show_default="1")] = None,
) -> None:
    """Migrate, then serve until Ctrl-C. Each option is also a variable, such as CLAIMBOARD_PORT."""
    from . import serving

    serving.serve(serving.settings(host=host, port=port, data_dir=data_dir, database_url=database_url, workers=workers))


@app.command()
def migrate(data_dir: DataDir = None, database_url: DatabaseUrl = None) -> None:
    """Bring the database up to date without serving."""
    from . import serving

    serving.migrate(serving.settings(data_dir=data_dir, database_url=database_url))
    typer.echo("The database is up to date.")


@app.command()
def schema(markdown: Annotated[bool, typer.Option("--markdown", help="Print a reference page.")] = False) -> None:
    """Print the GraphQL schema."""
    from ..schema import reference, root

    typer.echo(reference.markdown() if markdown else root.sdl(), nl=False)


@workspace_app.command()
def create(name: str, data_dir: DataDir = None, database_url: DatabaseUrl = None, as_json: AsJson = False) -> None:
    """Create a workspace with one human admin, and print that admin's token."""
    from ..resolvers.workspace.workspaces import create_workspace
    from . import serving

    with serving.prepared_database(serving.settings(data_dir=data_dir, database_url=database_url)) as url:
        _print_access(serving.operate(url, create_workspace, name), as_json)


@workspace_app.command()
def replace_token(
    workspace_id: Annotated[str | None, typer.Argument(help="By default, the one made by the first local run.")] = None,
    agent: Annotated[str | None, typer.Option(help="The admin's id. By default, the longest-serving admin.")] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Give an admin a new token in place of a lost one."""
    from . import serving

    settings = serving.settings(data_dir=data_dir, database_url=database_url)
    _print_access(serving.replace_token(settings, workspace_id, agent), as_json)


def _print_access(access: dict[str, Any], as_json: bool) -> None:
    lines = f"Workspace: {access['workspaceId']}\nAdmin:     {access['agentId']}\nToken:     {access['token']}"
    typer.echo(json.dumps(access) if as_json else f"{lines}\nKeep the token: it is not shown again.")
