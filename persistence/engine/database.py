"""A process's database, and sessions, which run one caller's statements and transactions on it."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from typing import Any, Self

import asyncpg
import orjson
import structlog
from sqlalchemy.ext.asyncio import AsyncConnection

from ...domain import limits
from ...domain.callers import Caller
from ...domain.errors import LimitExceeded, Unavailable
from . import connections
from .clock import Clock
from .connections import CONNECT_SECONDS, Checkouts, driver_error, driver_of
from .fair_queue import SERVER, Borrower, FairQueue
from .recent_rows import RecentRows
from .statements import Statement

# Longer than a statement may run, so a database that is silent for this long has gone.
_SILENCE_SECONDS = 35
# Raised by the functions of the first migration.
_STALE_CREDENTIAL, _RESPONSE_TOO_LARGE = "CB401", "CB413"
# Serialization failure, deadlock, and a unique or foreign key that another write got to first.
_CONTENTION = {"40001", "40P01", "23505", "23503"}
# Connection exceptions, a server that is stopping or starting, and a former primary that is now read-only.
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


def _translated(error: BaseException, database: "Database") -> Exception | None:
    error = driver_error(error)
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
        self.fair_queue = FairQueue(pool_size)
        self.checkouts = Checkouts(self.new_connection, pool_size)
        self.clock, self.recent_rows = Clock(), RecentRows()
        # Called with the workspace id of each write once it has committed.
        self.on_commit: Callable[[str], None] = lambda _: None
        # A full disk can crash PostgreSQL before it reports why. For a local database, this checks the disk itself.
        self.is_disk_full: Callable[[], bool] = lambda: False

    @classmethod
    @asynccontextmanager
    async def connect(cls, url: str, pool_size: int, pooler_prepares: bool = False) -> AsyncGenerator["Database"]:
        database = cls(url, pool_size, pooler_prepares)
        try:
            yield database
        finally:
            await database.checkouts.close_idle()

    async def new_connection(self) -> Any:
        """A driver connection, for the engine's pool or for LISTEN."""
        try:
            if self.is_pooled is None:
                probe = await connections.connect(self._url, command_timeout=CONNECT_SECONDS)
                try:
                    # A pooler makes up the process id that it announces.
                    self.is_pooled = await probe.fetchval("SELECT pg_backend_pid()") != probe.get_server_pid()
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

    def __init__(self, database: Database, caller: Caller, *, confirms: bool = True) -> None:
        self.database = database
        self.caller = caller
        self.borrower = Borrower(caller.workspace_id, caller.id) if caller.id else SERVER
        # The first statement also confirms that the caller's agent is unchanged, at no extra round trip.
        self.credential_confirmed = caller.revision is None or not confirms
        self._atomic_block = AsyncExitStack()
        self._connection: AsyncConnection | None = None
        self._clock: str | None = None

    @property
    def now(self) -> str:
        """The database's clock as the last statement ended, so after any wait for a lock."""
        assert self._clock, "no statement has run yet"
        return self._clock

    def presume_time(self, now: str) -> None:
        self._clock = now

    def reconfirm_credential(self) -> None:
        self.credential_confirmed = self.caller.revision is None

    def adopt_read_of(self, other: "Session") -> None:
        """For when another session has read on this one's behalf, and found its agent unchanged."""
        self._clock, self.credential_confirmed = other._clock, True

    def adopt_if_unchanged(self, other: "Session", revisions: dict[str, int]) -> bool:
        """The same, given the agents' revisions that the other session found."""
        if is_unchanged := revisions.get(str(self.caller.id)) == self.caller.revision:
            self.adopt_read_of(other)
        return is_unchanged

    def for_a_group(self) -> "Session | None":
        """A session for a shared statement, on this caller's share of the pool.

        None if the caller would have to wait for a connection, which would delay the whole group.
        """
        has_turn = self.database.fair_queue.has_turn(self.borrower)
        return Session(self.database, self.caller, confirms=False) if has_turn else None

    async def run(self, statement: Statement, **params: Any) -> Any:
        return orjson.loads(await self.run_raw(statement, params))

    async def run_raw(self, statement: Statement, params: dict[str, Any]) -> str:
        arguments = self.arguments(statement, params)
        if self._connection:
            return self.received((await self._connection.exec_driver_sql(statement.sql, arguments)).one())
        return self.received(*await self.fetch(statement.sql, *arguments))

    def arguments(self, statement: Statement, params: dict[str, Any]) -> tuple[Any, ...]:
        caller = self.caller
        values = statement.constants | params
        values["_workspace"], values["_caller"] = caller.workspace_id, caller.id
        values["_revision"] = None if self.credential_confirmed else caller.revision
        return tuple([values[name] for name in statement.names])

    async def fetch(self, sql: str, *arguments: Any) -> list[Any]:
        """The fast path: straight to the driver, where a statement commits by itself in one round trip."""
        async with _Loan(self) as loan:
            asked_at = time.monotonic()
            rows = await loan.driver.fetch(sql, *arguments)
        self.database.clock.observe(rows[-1][1], asked_at)
        return rows

    def received(self, row: Sequence[Any]) -> str:
        """The JSON in a statement's row."""
        value, self._clock = row
        self.credential_confirmed = True
        return value or "null"

    @asynccontextmanager
    async def atomic(self) -> AsyncGenerator[None]:
        """Statements commit one by one until `begin` is called, and from then on together, when the block ends."""
        try:
            async with self._atomic_block:
                yield
        finally:
            self._connection = None

    def until_block_ends(self, context: AbstractContextManager[None]) -> None:
        self._atomic_block.enter_context(context)

    @property
    def in_transaction(self) -> bool:
        return self._connection is not None

    async def begin(self) -> None:
        self._connection = self._connection or await self._atomic_block.enter_async_context(self._transaction())

    @asynccontextmanager
    async def _transaction(self) -> AsyncGenerator[AsyncConnection]:
        async with _Loan(self) as loan:
            transaction = await loan.connection.begin()
            try:
                yield loan.connection
                await transaction.commit()
            except Exception as error:
                # After a network error or a cancellation, ROLLBACK could hang. The loan closes the connection instead.
                if not isinstance(error, OSError):
                    await transaction.rollback()
                raise


class _Loan:
    """Waits for the caller's turn, holds a connection for the length of a block, and translates its errors."""

    def __init__(self, session: Session) -> None:
        self._database, self._borrower = session.database, session.borrower

    async def __aenter__(self) -> Self:
        await self._database.fair_queue.acquire(self._borrower)
        try:
            self.connection = await self._database.checkouts.take()
        except BaseException as error:
            self._database.fair_queue.release(self._borrower)
            if translated := _translated(error, self._database):
                raise translated from error
            raise
        self.driver = driver_of(self.connection)
        return self

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        database, driver = self._database, self.driver
        translated = error and _translated(error, database)
        lost = isinstance(translated, Disconnected)
        try:
            if isinstance(error, asyncio.CancelledError):
                # Waits until the statement has been stopped, so that hanging up cannot pile work on the database.
                await driver.close(timeout=CONNECT_SECONDS)
        finally:
            if error and (lost or driver.is_closed() or driver.is_in_transaction() or self.connection.in_transaction()):
                database.checkouts.discard(self.connection)
            else:
                database.checkouts.give_back(self.connection)
            database.fair_queue.release(self._borrower)
        if lost:
            # What ended one connection has probably ended the rest.
            await database.checkouts.close_idle()
        if translated:
            raise translated from error
