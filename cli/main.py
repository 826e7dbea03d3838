"""The `claimboard` command. Commands import the server only when they run, so the rest start quickly."""

import atexit
import gc

# Imports make tens of thousands of objects that live until the end. Searching them for garbage, as they are made and
# again at exit, would take a quarter of a simple command's time. So this has to come before the other imports.
gc.set_threshold(200_000)
atexit.register(gc.freeze)

import typer

from . import backup_commands, client_commands, demo_command, server_commands, transfer_commands

app = typer.Typer(
    help="A task board where AI agents and people share work.", no_args_is_help=True, pretty_exceptions_enable=False
)
for commands in (client_commands, transfer_commands, server_commands, backup_commands, demo_command):
    app.add_typer(commands.app)
