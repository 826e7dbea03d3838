"""Commands that put an AI agent to work."""

import asyncio
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..client import lookups, output
from ..client.connection import Connection
from ..client.orders import Orders
from . import access, agent_access, options
from .access import Exit
from .terminal import harmless, one_line

app = typer.Typer()

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

As = Annotated[
    str | None, typer.Option("--as", metavar="NAME", help="The local server's agent to act as; made on first use.")
]
OutputDir = Annotated[
    Path | None,
    typer.Option(
        help="Where to save output that the board does not take.", show_default="~/.local/state/claimboard/output"
    ),
]


@app.command()
def mcp(name: As = None) -> None:
    """Serve the board's tools to an MCP client, over standard input and output."""
    found = agent_access.find(name, "mcp")
    from ..client.mcp.server import serve_stdio

    access.run(serve_stdio, found)


@app.command(context_settings={"allow_interspersed_args": False})
@options.grouped
def work(
    command: Annotated[list[str], typer.Argument(help="Given after --. It is run as it is, with no shell.")],
    name: As = None,
    concurrency: Annotated[int, typer.Option("--concurrency", "-j", ge=1, help="Tasks to work on at once.")] = 1,
    until_empty: Annotated[bool, typer.Option("--until-empty", help="Exit once nothing can be claimed.")] = False,
    lease: options.Lease = 300,
    backoff: Annotated[int, typer.Option(ge=0, help="Seconds before a retry; doubles with each attempt.")] = 30,
    max_chars: options.MaxChars = 32_000,
    output_dir: OutputDir = None,
    *,
    only: options.Filter,
) -> None:
    """Claim tasks and run a command for each, with the handoff on its standard input.

    If it exits with 0, its output completes the task, or is submitted if the task needs review.
    If not, the task is released to be tried again later.
    """
    from ..client.worker import Worker

    if not shutil.which(command[0]):
        access.fail(f"{command[0]} is not a program that can be run.", Exit.BAD_INPUT)
    found = agent_access.find(name, "worker")

    async def run(connection: Connection) -> None:
        agent_id = await lookups.agent_id(connection, "me")
        orders = Orders(
            command=command,
            variables=found.variables() | {"CLAIMBOARD_AGENT_ID": agent_id},
            filter=await only.as_input(connection),
            concurrency=concurrency,
            lease_seconds=lease,
            backoff_seconds=backoff,
            handoff_chars=max_chars,
            until_empty=until_empty,
            output_dir=(output_dir or _default_output_dir()).absolute(),
        )
        worker = Worker(connection, orders, _report, _relay)
        for number in _STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, worker.stop)
        _report("Looking for tasks. Ctrl-C stops.")
        await worker.run()

    try:
        access.run(run, found)
    except OSError as error:
        access.fail(f"Cannot run {command[0]}: {error.strerror}.")


def _default_output_dir() -> Path:
    try:
        return output.default_directory()
    except RuntimeError:
        access.fail("There is no home directory to save output in. Give --output-dir.", Exit.BAD_INPUT)


def _report(line: str) -> None:
    _relay(f"{one_line(line)}\n")


def _relay(text: str) -> None:
    # A closed terminal must not keep a task from being released.
    with suppress(OSError):
        typer.echo(harmless(text), err=True, nl=False)
