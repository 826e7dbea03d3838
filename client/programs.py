"""A program run in a process group of its own, so that whatever it starts stops with it."""

import asyncio
import codecs
import os
import signal
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import cast

from ..domain import limits

# How long a program has between SIGTERM and SIGKILL.
GRACE_SECONDS = 5

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_CUT = "[…] "


def ending(text: str, most: int) -> str:
    return text if len(text) <= most else _CUT + text[len(_CUT) - most :]


class _Stream:
    """The end of what a program wrote, as text that the board can store."""

    def __init__(self) -> None:
        self.text = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def add(self, data: bytes) -> str:
        added = self._decoder.decode(data).replace("\0", "\N{REPLACEMENT CHARACTER}")
        self.text = ending(self.text + added, limits.BODY)
        return added


class Program(asyncio.SubprocessProtocol):
    """Not `asyncio.subprocess`, which reports an exit only once every child has closed the pipes."""

    def __init__(self, on_stderr: Callable[[str], None]) -> None:
        self.stdout, self.stderr = _Stream(), _Stream()
        self.exited, self.closed = asyncio.Event(), asyncio.Event()
        self._on_stderr = on_stderr

    @property
    def status(self) -> int | None:
        """Negative if a signal ended it."""
        return self._transport.get_returncode()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDOUT:
            self.stdout.add(data)
        elif fd == _STDERR:
            self._on_stderr(self.stderr.add(data))

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


@asynccontextmanager
async def running(
    command: Sequence[str], stdin: str, variables: dict[str, str], on_stderr: Callable[[str], None]
) -> AsyncGenerator[Program]:
    """On the way out, the program and its children are stopped."""
    transport, program = await asyncio.get_running_loop().subprocess_exec(
        lambda: Program(on_stderr), *command, env=os.environ | variables, start_new_session=True
    )
    try:
        pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(_STDIN))
        pipe.write(stdin.encode())
        pipe.write_eof()
        yield program
    finally:
        _signal_group(transport.get_pid(), signal.SIGTERM)
        with suppress(TimeoutError):
            await asyncio.wait_for(program.closed.wait(), GRACE_SECONDS)
        _signal_group(transport.get_pid(), signal.SIGKILL)
        await program.exited.wait()
        transport.close()


def _signal_group(leader: int, number: signal.Signals) -> None:
    # For a group that has ended, macOS answers "not permitted".
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
