"""Import and export."""

import typer

app = typer.Typer()
