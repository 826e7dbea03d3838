"""The `claimboard` command. Commands import the server only when they run, so the rest start quickly."""

import typer

from . import backup_commands, client_commands, demo_command, server_commands, transfer_commands

app = typer.Typer(
    help="A task board where AI agents and people share work.", no_args_is_help=True, pretty_exceptions_enable=False
)
for commands in (client_commands, transfer_commands, server_commands, backup_commands, demo_command):
    app.add_typer(commands.app)
