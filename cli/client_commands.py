"""Commands for people and agents. They use only the public API."""

import typer

from . import agent_commands, claim_commands, editing_commands, program_commands, reading_commands

app = typer.Typer()
for commands in (reading_commands, editing_commands, claim_commands, program_commands):
    app.add_typer(commands.app)
app.add_typer(agent_commands.app, name="agent")
