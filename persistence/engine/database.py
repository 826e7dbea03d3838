"""The connection pool, and sessions: one caller's statements."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import datetime
from typing import Any

import asyncpg
import orjson
import structlog

from ...domain import limits, timestamps
from ...domain.callers import Caller
from ...domain.errors import LimitExceeded, Unavailable
from . import connections
from .connections import CONNECT_SECONDS
from .pool import SERVER, Borrower, Pool
from .statements import Statement

# Longer than a statement may run, so a database that is silent for this long has gone.
_SILENCE_SECONDS = 35
# Raised by the functions of the first migration.
_STALE_CREDENTIAL, _RESPONSE_TOO_LARGE = "CB401", "CB413"
# Serialization failure, deadlock, and a unique or foreign key that another write got to first.
_CONTENTION = {"40001", "40P01", "23505", "23503"}
# Connection exceptions, a server that is going or not yet come, and a former primary that is now read-only.
_DISCONNECTED = ("08", "57P", "25006", "25P03")
_DISK_FULL = "53100"
# Statement timeout, lock timeout, and other resources running out.
_OVERLOADED = ("57014", "55P03", "53")

_UNREACHABLE = "The database cannot be reached. Send the request again shortly, with the same key."
_NO_SPACE = "The database's disk is full. Once space has been freed, send the request again, with the same key."

log = structlog.get_logger()


class StaleCredential(Exception):
    """The agent has changed since its credential was checked. The request has done nothing and can start again."""


class Contention(Exception):
    """Another write got there first. This one has done nothing and can be decided again."""


class Disconnected(Unavailable):
    def __init__(self, message: str = _UNREACHABLE) -> None:
        super().__init__(message)


def response_too_large() -> LimitExceeded:
    megabytes = limits.RESPONSE_BYTES // 2**20
    return LimitExceeded(
        f"The response would pass the limit of {megabytes} MiB. Ask for smaller pages or fewer fields."
    )


def _report_full_disk() -> str:
    log.warning("the database's disk is full")
    return _NO_SPACE


def _in_our_terms(error: BaseException, database: "Database") -> Exception | None:
    state = str(getattr(error, "sqlstate", ""))
    if state == _STALE_CREDENTIAL:
        return StaleCredential()
    if state == _RESPONSE_TOO_LARGE:
        return response_too_large()
    if state in _CONTENTION:
        return Contention()
    if state == _DISK_FULL:
        return Unavailable(_report_full_disk())
    if state.startswith(_OVERLOADED):
        return Unavailable("The database took too long. Send the request again, or ask for less.")
    # asyncpg raises the last of these for a connection that the server closed while it was idle.
    lost = isinstance(error, OSError | asyncpg.InterfaceError | asyncpg.InternalClientError)
    if state.startswith(_DISCONNECTED) or (lost and not isinstance(error, ValueError)):
        return database.disconnected()
    return None


class Database:
    def __init__(self, url: str, pool_size: int, pooler_prepares: bool) -> None:
        self._url, self._pooler_prepares = url, pooler_prepares
        self.is_pooled: bool | None = None
        self.pool = Pool(self.new_connection, pool_size)
        # Told the workspace of each write once it has committed.
        self.on_commit: Callable[[str], None] = lambda _: None
        # A database that has crashed cannot say why, but the disk of a local one can be looked at.
        self.is_disk_full: Callable[[], bool] = lambda: False

    @classmethod
    @asynccontextmanager
    async def connect(cls, url: str, pool_size: int, pooler_prepares: bool = False) -> AsyncGenerator["Database"]:
        database = cls(url, pool_size, pooler_prepares)
        try:
            yield database
        finally:
            database.pool.drop_idle()

    async def new_connection(self) -> Any:
        try:
            if self.is_pooled is None:
                probe = await connections.connect(self._url, command_timeout=CONNECT_SECONDS)
                try:
                    self.is_pooled = await connections.is_pooled(probe)
                finally:
                    probe.terminate()
            # Through a pooler that does not track them, a prepared statement's name could run another's SQL.
            prepares = self._pooler_prepares or not self.is_pooled
            return await connections.connect(self._url, prepares=prepares, command_timeout=_SILENCE_SECONDS)
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise self.disconnected() from error

    def disconnected(self) -> Disconnected:
        return Disconnected(_report_full_disk() if self.is_disk_full() else _UNREACHABLE)


class Session:
    """Takes a connection for each statement, or for the length of a transaction, and holds none in between."""

    def __init__(self, database: Database, caller: Caller) -> None:
        self.database = database
        self.caller = caller
        # The first statement also confirms that the caller's agent is unchanged, at no extra round trip.
        self.credential_confirmed = caller.revision is None
        self._transaction: AbstractAsyncContextManager[Any] | None = None
        self._connection: Any = None
        self._clock: datetime | None = None

    @property
    def now(self) -> str:
        """The database's clock as the last statement ended, so after any wait for a lock."""
        assert self._clock, "no statement has run yet"
        return timestamps.spell(self._clock)

    def reconfirm_credential(self) -> None:
        self.credential_confirmed = self.caller.revision is None

    async def run(self, statement: Statement, **params: Any) -> Any:
        return orjson.loads(await self.run_raw(statement, params))

    async def run_raw(self, statement: Statement, params: dict[str, Any]) -> str:
        caller = self.caller
        values = statement.constants | params
        values["_workspace"], values["_caller"] = caller.workspace_id, caller.id
        values["_revision"] = None if self.credential_confirmed else caller.revision
        arguments = [values[name] for name in statement.names]
        if self._connection:
            value, self._clock = await self._connection.fetchrow(statement.sql, *arguments)
        else:
            async with _Loan(self) as connection:
                value, self._clock = await connection.fetchrow(statement.sql, *arguments)
        self.credential_confirmed = True
        return value or "null"

    @asynccontextmanager
    async def atomic(self) -> AsyncGenerator[None]:
        """Within the block, statements commit singly until `begin`. The rest commit together if it ends well."""
        try:
            yield
        except BaseException as error:
            if self._transaction:
                await self._transaction.__aexit__(type(error), error, error.__traceback__)
            raise
        else:
            if self._transaction:
                await self._transaction.__aexit__(None, None, None)
        finally:
            self._transaction = self._connection = None

    @property
    def in_transaction(self) -> bool:
        return self._transaction is not None

    async def begin(self) -> None:
        if not self._transaction:
            transaction = self._one_transaction()
            self._connection = await transaction.__aenter__()
            self._transaction = transaction

    @asynccontextmanager
    async def _one_transaction(self) -> AsyncGenerator[Any]:
        async with _Loan(self) as connection:
            await connection.execute("BEGIN")
            try:
                yield connection
            except Exception as error:
                if not isinstance(error, OSError):
                    await connection.execute("ROLLBACK")
                raise
            await connection.execute("COMMIT")


class _Loan:
    """A connection from the pool for the length of a block, whose database errors come out in our own terms."""

    def __init__(self, session: Session) -> None:
        caller = session.caller
        self._database, self._pool = session.database, session.database.pool
        self._borrower = Borrower(caller.workspace_id, caller.id) if caller.id else SERVER

    async def __aenter__(self) -> Any:
        self._connection = await self._pool.acquire(self._borrower)
        return self._connection

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            return self._pool.release(self._borrower, self._connection, reusable=True)
        translated = _in_our_terms(error, self._database)
        try:
            if isinstance(error, asyncio.CancelledError):
                # Waits until the statement has been stopped, so that hanging up cannot pile work on the database.
                await self._connection.close(timeout=CONNECT_SECONDS)
        finally:
            lost = isinstance(translated, Disconnected) or self._connection.is_closed()
            self._pool.release(
                self._borrower, self._connection, reusable=not lost and not self._connection.is_in_transaction()
            )
        if isinstance(translated, Disconnected):
            # What ended one connection has probably ended the rest.
            self._pool.drop_idle()
        if translated:
            raise translated from error
        return None
