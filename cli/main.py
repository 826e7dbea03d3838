"""The `claimboard` command. Commands import the server only when they run, so the rest start quickly."""

import typer

from . import server_commands

app = typer.Typer(
    help="A task board where AI agents and people share work.", no_args_is_help=True, pretty_exceptions_enable=False
)
app.add_typer(server_commands.app)
