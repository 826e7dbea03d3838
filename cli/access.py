"""Where the server is, who is calling it, and how a command ends when a call fails."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeVar

import typer

from ..client.connection import ApiError, Connection, connect
from . import local_access
from .terminal import harmless

T = TypeVar("T")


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
    # The local server's data directory, if the token is its admin's.
    data_dir: Path | None = None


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
    if url and token:
        return Access(url, token)
    try:
        return _local(url, token)
    except OSError as error:
        fail(f"Cannot read {error.filename}: {error.strerror}. Set CLAIMBOARD_URL and CLAIMBOARD_TOKEN.", Exit.DENIED)


def _local(url: str, token: str) -> Access:
    data_dir = local_access.data_dir()
    local_url = local_access.read(data_dir, local_access.SERVER_URL)
    if url and url != local_url:
        fail(f"Set CLAIMBOARD_TOKEN: {url} is not the local server's address.", Exit.DENIED)
    if not local_url:
        fail(f"No server runs from {data_dir}. Start `claimboard serve`, or set CLAIMBOARD_URL.", Exit.UNAVAILABLE)
    if token:
        return Access(local_url, token)
    admin_token = local_access.read(data_dir, local_access.ADMIN_TOKEN)
    return Access(local_url, admin_token or fail("Set CLAIMBOARD_TOKEN.", Exit.DENIED), data_dir)


def run(action: Callable[[Connection], Awaitable[T]], access: Access | None = None) -> T:
    """Runs `action` with a connection. An `ApiError` ends the command, with its message and its exit code."""
    url, token, _ = access or find()

    async def connected() -> T:
        async with connect(url, token) as connection:
            return await action(connection)

    try:
        return asyncio.run(connected())
    except ApiError as error:
        cycle = f" path: {' → '.join(error.details['path'])}" if "path" in error.details else ""
        fail(f"{error}{cycle}", _EXIT_OF_CODE.get(error.code, Exit.FAILED))
