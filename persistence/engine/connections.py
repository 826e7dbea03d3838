"""SQLAlchemy engines and their connections, from the URLs that hosts hand out, directly or through a pooler."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg
from sqlalchemy import Connection, ExceptionContext, event
from sqlalchemy.exc import DBAPIError, EmulatedDBAPIException
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine
from sqlalchemy.util import greenlet_spawn

CONNECT_SECONDS = 5
# Meant for other clients. asyncpg would pass them to PostgreSQL, which would refuse them.
_FOREIGN_PARAMETERS = {"connect_timeout", "connection_limit", "pgbouncer", "pool_timeout", "supa"}


async def connect(url: str, *, prepares: bool = False, **options: Any) -> Any:
    parts = urlsplit(url)
    parameters = {name: value for name, value in parse_qsl(parts.query) if name not in _FOREIGN_PARAMETERS}
    if parameters.pop("channel_binding", None) == "require":
        raise ValueError("channel_binding=require is not supported; use sslmode=verify-full in its place")
    return await asyncpg.connect(
        f"{parts.scheme.partition('+')[0]}://{parts.netloc}{parts.path}?{urlencode(parameters)}",
        timeout=CONNECT_SECONDS,
        statement_cache_size=300 if prepares else 0,
        max_cacheable_statement_size=100_000,
        max_cached_statement_lifetime=0,
        server_settings={"TimeZone": "UTC", "application_name": "claimboard"},
        **options,
    )


def create_engine(creator: Callable[[], Awaitable[Any]], **options: Any) -> AsyncEngine:
    """Takes a function that calls `connect`, since SQLAlchemy's own URLs lack libpq's parameters, such as sslmode."""
    return create_async_engine("postgresql+asyncpg://", async_creator=creator, hide_parameters=True, **options)


def driver_of(connection: AsyncConnection) -> Any:
    return _sync(connection).connection.driver_connection


def driver_error(error: BaseException) -> BaseException:
    """The error as asyncpg raised it, before SQLAlchemy wrapped it."""
    wrapped = isinstance(error, DBAPIError | EmulatedDBAPIException)
    return driver_error(error.__cause__) if wrapped and error.__cause__ else error


def _sync(connection: AsyncConnection) -> Connection:
    """For calls that do no I/O, and so need not be awaited."""
    return cast(Connection, connection.sync_connection)


def _keep_if_cancelled(context: ExceptionContext) -> None:
    """SQLAlchemy would drop the connection at once, and leave the statement running. Its holder stops that first."""
    if isinstance(context.original_exception, asyncio.CancelledError):
        context.is_disconnect = False


class Checkouts:
    """Takes connections from an engine's pool, and keeps each checked out for up to a second after it was used.

    Checking one out and in again costs 35 µs, more than the 20 µs of running a statement on it.
    """

    def __init__(self, creator: Callable[[], Awaitable[Any]], size: int) -> None:
        # Last in, first out, since that backend's caches are the warmest. The fair queue keeps to the size.
        self._engine = create_engine(creator, pool_size=size, max_overflow=-1, pool_use_lifo=True)
        self._recent: list[AsyncConnection] = []
        self._timer: asyncio.TimerHandle | None = None
        # Closing politely would wait for an answer from a database that may have gone.
        event.listen(self._engine.pool, "close", lambda closing, _: closing.driver_connection.terminate())
        event.listen(self._engine.sync_engine, "handle_error", _keep_if_cancelled)

    async def take(self) -> AsyncConnection:
        while True:
            connection = self._recent.pop() if self._recent else await self._engine.connect()
            if not driver_of(connection).is_closed():
                return connection
            self.discard(connection)

    def give_back(self, connection: AsyncConnection) -> None:
        self._recent.append(connection)
        self._timer = self._timer or asyncio.get_running_loop().call_later(1, self._check_in)

    def discard(self, connection: AsyncConnection) -> None:
        _sync(connection).invalidate()
        _sync(connection).close()

    async def close_idle(self) -> None:
        self._check_in()
        # Not the engine's `dispose`, which would replace the pool and so orphan the connections that are in use.
        await greenlet_spawn(self._engine.pool.dispose)

    def _check_in(self) -> None:
        recent, self._recent, self._timer = self._recent, [], None
        for connection in recent:
            _sync(connection).close()
