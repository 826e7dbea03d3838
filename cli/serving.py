"""Puts the database and the server together."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import pydantic

from ..domain import validation
from ..domain.errors import Unavailable
from ..domain.refusals import Refusal
from ..persistence.engine import setup
from ..persistence.engine.database import Database
from ..persistence.local.cluster import LocalPostgresError, local_postgres
from ..persistence.local.watchdog import kept_running
from ..resolvers.workspace import agents, workspaces
from ..server import logs, processes
from ..server.settings import Settings
from . import local_access, local_servers, person
from .access import fail
from .local_access import ADMIN_TOKEN, WORKSPACE_ID
from .mcp_endpoint import create_app_with_mcp


def settings(**options: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except pydantic.ValidationError as error:
        fail("; ".join(": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors()))


@contextmanager
def owned_database(settings: Settings) -> Generator[str]:
    """Gives the operator's URL, or the local database's. What goes wrong within becomes a message."""
    # So that the local PostgreSQL is stopped even by a SIGTERM that comes before the server is up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    given = settings.database_url
    try:
        with nullcontext(given.get_secret_value()) if given else local_postgres(settings.data_dir) as url:
            yield url
    except (LocalPostgresError, setup.SetupError, Refusal, Unavailable, OSError) as error:
        fail(error)


@contextmanager
def prepared_database(settings: Settings) -> Generator[str]:
    """Gives the URL to serve through."""
    with owned_database(settings) as url:
        yield asyncio.run(setup.prepare(url))


def migrate(settings: Settings) -> None:
    with owned_database(settings) as url, suppress(setup.LoginMadeByHand):
        asyncio.run(setup.prepare(url))


def operate(url: str, action: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
    async def run() -> Any:
        async with Database.connect(url, pool_size=1) as database:
            return await action(database, *arguments)

    return asyncio.run(run())


def serve(settings: Settings, factory: processes.AppFactory = create_app_with_mcp) -> None:
    try:
        listener = processes.listen(settings)
    except OSError as error:
        fail(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Try another --port.")
    # As it was bound: a name such as localhost may also lead to another address, where anything could listen.
    host, port = listener.getsockname()[:2]
    settings = settings.model_copy(update={"host": host, "port": port})
    logs.configure()
    watchdog = nullcontext() if settings.database_url else kept_running(settings.data_dir)
    with listener, prepared_database(settings) as url, watchdog:
        greeting = [f"Claimboard is serving at {address_of(settings)}/graphql"]
        if not settings.database_url:
            greeting += _local_greeting(settings, url)
        if not processes.serve(factory, settings, url, listener, _announced(settings, greeting)):
            fail("A worker stopped unexpectedly.")


def address_of(settings: Settings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"


@contextmanager
def _announced(settings: Settings, greeting: list[str]) -> Generator[None]:
    with nullcontext() if settings.database_url else local_servers.advertised(settings.data_dir, address_of(settings)):
        print(*greeting, sep="\n", flush=True)
        yield


def _local_greeting(settings: Settings, url: str) -> list[str]:
    data_dir, address = settings.data_dir, address_of(settings)
    if local_access.read(data_dir, WORKSPACE_ID) is None:
        access = operate(url, workspaces.create_workspace, "My workspace")
        local_access.write(data_dir, ADMIN_TOKEN, access["token"])
        local_access.write(data_dir, WORKSPACE_ID, access["workspaceId"])
    token = local_access.read(data_dir, ADMIN_TOKEN)
    if not (token and operate(url, agents.caller_with_token, token)):
        return [f"Board: {address}/", "For a new admin token: claimboard workspace replace-token"]
    # Only a terminal is shown the token, which so stays out of logs.
    sign_in = f"#token={token}" if sys.stdout.isatty() else ""
    pages = [f"GraphiQL: {address}/graphiql{sign_in}", f"Board:    {address}/{sign_in}"]
    return [*pages, f"The admin's token is in {data_dir / ADMIN_TOKEN}"]


def replace_token(settings: Settings, workspace_id: str | None, agent_id: str | None) -> dict[str, Any]:
    local_workspace = None if settings.database_url else local_access.read(settings.data_dir, WORKSPACE_ID)
    workspace_id = workspace_id or local_workspace or fail("Name the workspace by its id.")
    # A database's URL is a credential that someone gave. The local database asks for none.
    if not settings.database_url:
        person.confirm("replace an admin's token")
    with prepared_database(settings) as url:
        validation.named("workspaceId", validation.uuid, workspace_id)
        access = operate(url, workspaces.replace_admin_token, workspace_id, agent_id)
    if workspace_id == local_workspace and agent_id is None:
        local_access.write(settings.data_dir, ADMIN_TOKEN, access["token"])
    return access
