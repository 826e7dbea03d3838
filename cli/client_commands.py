"""Commands for people and agents."""

import typer

app = typer.Typer()
