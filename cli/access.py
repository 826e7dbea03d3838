"""Where the server is, who is calling it, and how a command ends when a call fails."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeVar

import typer

from ..client.connection import ApiError, Connection, connect
from . import local_access, local_servers
from .terminal import harmless

T = TypeVar("T")

# Tells a worker's command that its URL is that of the local server, so that it takes the same care of the token.
_LOCAL_URL = "CLAIMBOARD_LOCAL_URL"


class Exit(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    NOT_FOUND = 3
    CONFLICT = 4
    NOTHING_TO_CLAIM = 5
    DENIED = 6
    UNAVAILABLE = 7


_CODES = {
    Exit.BAD_INPUT: "INVALID_INPUT INVALID_OUTCOME DEPENDENCY_CYCLE BAD_USER_INPUT LIMIT_EXCEEDED",
    Exit.NOT_FOUND: "NOT_FOUND",
    Exit.CONFLICT: "REVISION_CONFLICT IDEMPOTENCY_CONFLICT INVALID_STATE CLAIM_UNAVAILABLE CLAIM_LOST BUDGET_EXHAUSTED",
    Exit.NOTHING_TO_CLAIM: "NOTHING_TO_CLAIM",
    Exit.DENIED: "UNAUTHENTICATED FORBIDDEN",
    Exit.UNAVAILABLE: "UNAVAILABLE RATE_LIMITED",
}
_EXIT_OF_CODE = {code: status for status, codes in _CODES.items() for code in codes.split()}


class Access(NamedTuple):
    url: str
    token: str
    # The server's data directory, if it is a local one.
    data_dir: Path | None = None
    # Whether no token was given, so that the local admin's stands in.
    is_fallback: bool = False

    def connect(self) -> AbstractAsyncContextManager[Connection]:
        return connect(self.url, self.token, is_expected_server=self._is_expected_server)

    def variables(self) -> dict[str, str]:
        """Give another `claimboard` process the same access."""
        local = {_LOCAL_URL: self.url, "CLAIMBOARD_DATA_DIR": str(self.data_dir)} if self.data_dir else {}
        return {"CLAIMBOARD_URL": self.url, "CLAIMBOARD_TOKEN": self.token} | local

    def _is_expected_server(self) -> bool:
        return self.data_dir is None or local_servers.is_running(self.data_dir, self.url)


def fail(message: object, status: Exit = Exit.FAILED) -> NoReturn:
    typer.echo(f"claimboard: {harmless(message)}", err=True)
    raise typer.Exit(status)


def find() -> Access:
    """From CLAIMBOARD_URL and CLAIMBOARD_TOKEN, or else from the local server's files."""
    url = os.environ.get("CLAIMBOARD_URL", "").strip().rstrip("/").removesuffix("/graphql")
    token = os.environ.get("CLAIMBOARD_TOKEN", "").strip()
    if url and not re.fullmatch(r"https?://[^\s/@?#]+[^\s?#]*", url):
        fail("CLAIMBOARD_URL must look like http://127.0.0.1:8000.", Exit.BAD_INPUT)
    if not re.fullmatch("[!-~]*", token):
        fail("CLAIMBOARD_TOKEN has a character that no token has. Copy it again.", Exit.BAD_INPUT)
    if url and token and url != os.environ.get(_LOCAL_URL):
        return Access(url, token)
    try:
        return _local(url, token)
    except OSError as error:
        fail(f"Cannot read {error.filename}: {error.strerror}. Set CLAIMBOARD_URL and CLAIMBOARD_TOKEN.", Exit.DENIED)


def _local(url: str, token: str) -> Access:
    data_dir = local_access.data_dir().absolute()
    running = local_servers.urls(data_dir)
    if url and not token and url not in running:
        fail(f"Set CLAIMBOARD_TOKEN: {url} is not the local server's address.", Exit.DENIED)
    if not (url or running):
        fail(f"No server runs from {data_dir}. Start `claimboard serve`, or set CLAIMBOARD_URL.", Exit.UNAVAILABLE)
    url = url or running[0]
    if token:
        return Access(url, token, data_dir)
    advice = "Set CLAIMBOARD_TOKEN, or get a new one with `claimboard workspace replace-token`."
    admin_token = local_access.read(data_dir, local_access.ADMIN_TOKEN) or fail(advice, Exit.DENIED)
    return Access(url, admin_token, data_dir, is_fallback=True)


def run(action: Callable[[Connection], Awaitable[T]], access: Access | None = None) -> T:
    """Runs `action` with a connection. An `ApiError` ends the command, with its message and its exit code."""
    found = access or find()

    async def connected() -> T:
        async with found.connect() as connection:
            return await action(connection)

    try:
        return asyncio.run(connected())
    except ApiError as error:
        cycle = f" path: {' → '.join(error.details['path'])}" if "path" in error.details else ""
        message = re.sub(r'\A(.*)readThrough: "([\w-]+)"', r"\1--read-through \2", str(error))
        fail(f"{message}{cycle}", _EXIT_OF_CODE.get(error.code, Exit.FAILED))
