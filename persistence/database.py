"""The connection pool, and sessions: one caller's statements."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from typing import Any

import asyncpg
import orjson

from ..domain import limits, moments
from ..domain.callers import Caller
from ..domain.errors import LimitExceeded, Unavailable
from .statements import Statement

_POOL_WAIT_SECONDS = 10
_CONNECT_SECONDS = 5
# Raised by the functions of the first migration.
_STALE_CREDENTIAL, _RESPONSE_TOO_LARGE = "CB401", "CB413"
# Serialization failure, deadlock, and a unique or foreign key that another write got to first.
_CONTENTION = {"40001", "40P01", "23505", "23503"}
# Connection exceptions, a server that is going or not yet come, and a former primary that is now read-only.
_DISCONNECTED = ("08", "57P", "25006", "25P03")
# Statement timeout, lock timeout, and resources running out.
_OVERLOADED = ("57014", "55P03", "53")


class StaleCredential(Exception):
    """The agent has changed since its credential was checked. The request has done nothing and can start again."""


class Contention(Exception):
    """Another write got there first. This one has done nothing and can be decided again."""


class Disconnected(Unavailable):
    def __init__(self) -> None:
        super().__init__("The database cannot be reached. Send the request again shortly, with the same key.")


def response_too_large() -> LimitExceeded:
    megabytes = limits.RESPONSE_BYTES // 2**20
    return LimitExceeded(
        f"The response would pass the limit of {megabytes} MiB. Ask for smaller pages or fewer fields."
    )


@contextmanager
def _translated_errors() -> Generator[None]:
    try:
        yield
    except asyncpg.PostgresError as error:
        state = str(getattr(error, "sqlstate", ""))
        if state == _STALE_CREDENTIAL:
            raise StaleCredential from None
        if state == _RESPONSE_TOO_LARGE:
            raise response_too_large() from None
        if state in _CONTENTION:
            raise Contention from error
        if state.startswith(_DISCONNECTED):
            raise Disconnected from error
        if state.startswith(_OVERLOADED):
            raise Unavailable("The database took too long. Send the request again, or ask for less.") from error
        raise
    except TimeoutError as error:
        raise Unavailable("The server is too busy. Send the request again shortly.") from error
    except (OSError, asyncpg.InterfaceError) as error:
        if isinstance(error, ValueError):
            raise
        raise Disconnected from error


async def _keep_as_is(_connection: Any) -> None:
    """Nothing outlives a transaction, so a returned connection needs no round trip to reset it."""


class Database:
    def __init__(self, pool: Any) -> None:
        self.pool = pool
        # Told the workspace of each write once it has committed.
        self.on_commit: Callable[[str], None] = lambda _: None

    @classmethod
    @asynccontextmanager
    async def connect(cls, url: str, pool_size: int) -> AsyncGenerator["Database"]:
        pool: Any = await asyncpg.create_pool(
            url,
            min_size=1,
            max_size=pool_size,
            timeout=_CONNECT_SECONDS,
            reset=_keep_as_is,
            statement_cache_size=300,
            max_cacheable_statement_size=100_000,
            max_cached_statement_lifetime=0,
            server_settings={"TimeZone": "UTC", "application_name": "claimboard"},
        )
        try:
            yield cls(pool)
        finally:
            try:
                await asyncio.wait_for(pool.close(), _CONNECT_SECONDS)
            except TimeoutError:
                pool.terminate()


class Session:
    """Takes a connection for each statement, or for the length of `pinned`, and holds none in between."""

    def __init__(self, database: Database, caller: Caller) -> None:
        self.database = database
        self.caller = caller
        # The first statement also confirms that the caller's agent is unchanged, at no extra round trip.
        self.credential_confirmed = caller.revision is None
        self.in_transaction = False
        self._connection: Any = None
        self._clock: datetime | None = None

    @property
    def now(self) -> str:
        """The database's clock as the last statement ended, so after any wait for a lock."""
        assert self._clock, "no statement has run yet"
        return moments.spell(self._clock)

    async def run(self, statement: Statement, **params: Any) -> Any:
        return orjson.loads(await self.run_raw(statement, params))

    async def run_raw(self, statement: Statement, params: dict[str, Any]) -> str:
        caller = self.caller
        values = statement.constants | params
        values["_workspace"], values["_caller"] = caller.workspace_id, caller.id
        values["_revision"] = None if self.credential_confirmed else caller.revision
        arguments = [values[name] for name in statement.names]
        with _translated_errors():
            connection = self._connection or await self.database.pool.acquire(timeout=_POOL_WAIT_SECONDS)
            try:
                value, self._clock = await connection.fetchrow(statement.sql, *arguments)
            finally:
                if connection is not self._connection:
                    await self.database.pool.release(connection)
        self.credential_confirmed = True
        return value or "null"

    @asynccontextmanager
    async def pinned(self) -> AsyncGenerator[None]:
        """Keeps one connection. Statements commit singly until `begin`; the rest commit if the block ends well."""
        with _translated_errors():
            connection = self._connection = await self.database.pool.acquire(timeout=_POOL_WAIT_SECONDS)
            try:
                yield
                if self.in_transaction:
                    await connection.execute("COMMIT")
            except Exception:
                if self.in_transaction:
                    await connection.execute("ROLLBACK")
                raise
            finally:
                self._connection, self.in_transaction = None, False
                await self.database.pool.release(connection)

    async def begin(self) -> None:
        if not self.in_transaction:
            self.in_transaction = True
            await self._connection.execute("BEGIN")
