"""A throwaway board with simulated agents."""

import typer

app = typer.Typer()
