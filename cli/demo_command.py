"""A throwaway board with simulated agents."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    port: Annotated[int, typer.Option(help="The port; by default, any free one.", show_default=False)] = 0,
    browser: Annotated[bool, typer.Option(help="Open the board in a browser.")] = True,
) -> None:
    """Watch simulated agents work on a throwaway board, which is deleted on Ctrl-C."""
    from . import demo_server

    demo_server.serve(port, browser)
