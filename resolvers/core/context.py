"""What a resolver is given: who is calling, and the means to read and write for them."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

import strawberry
from typing_extensions import TypeForm

from ...domain.callers import Caller
from ...persistence.engine.database import Database, Session
from ...persistence.selection.builder import Entity, Load, Selection, Source, Want
from ...persistence.selection.paging import Pages
from ...persistence.selection.reader import Reader
from ...schema.core.objects import Layout, convert, held_by, layout_of
from ...schema.core.relay import Connection
from ..events.feeds import Feeds
from ..tasks.waiters import ClaimWaiters
from .loaders import Loaders

T = TypeVar("T")

_TOTAL_COUNT = Selection(Entity("Connection"), (Want("total_count", "total_count"),))


class Backend:
    """What all the requests of a process share."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.feeds = Feeds(database)
        self.waiters = ClaimWaiters(self.feeds)


class Context:
    """For one response."""

    def __init__(self, backend: Backend, caller: Caller, longest_wait: float = math.inf) -> None:
        self.backend, self.caller = backend, caller
        self.session = Session(backend.database, caller)
        self.reader = Reader(self.session)
        # On the event loop's clock: however many claims the request waits for, it waits no later than this.
        self.wait_until = asyncio.get_running_loop().time() + longest_wait
        self._loaders = Loaders(self.reader)
        self._in_progress: dict[object, asyncio.Future[Any]] = {}

    async def load(self, returns: TypeForm[T], source: Source, parent: object, /, **arguments: Any) -> T:
        """A field's value, through its dataloader. `parent` is None at the root."""
        holds = held_by(returns)
        value = await self._read(Load(source, arguments), parent, holds.selections if isinstance(holds, Layout) else ())
        return convert(holds, source.finish(value, arguments) if source.finish and value is not None else value)

    async def page(
        self,
        node: type[T],
        source: Pages,
        parent: object,
        first: int,
        after: str | None,
        offset: int | None = None,
        /,
        **arguments: Any,
    ) -> Connection[T]:
        arguments |= source.arguments(first, after, offset)
        connection = await self.load(cast(Any, Connection)[node], source, parent, **arguments)

        async def count() -> int:
            return (await self._read(Load(source, arguments), parent, (_TOTAL_COUNT,)))["total_count"]

        if isinstance(connection, Connection):
            connection.count = count
        return cast(Connection[T], connection)

    async def shared(self, read: Callable[[Session], Awaitable[T]]) -> T:
        """Resolvers that want the same thing at the same moment share one read of it."""
        if read not in self._in_progress:
            reading = self._in_progress[read] = asyncio.ensure_future(read(self.session))
            reading.add_done_callback(lambda _: self._in_progress.pop(read))
        return await self._in_progress[read]

    async def _read(self, load: Load, parent: object, below: tuple[Selection, ...]) -> Any:
        if parent is None:
            return await self._loaders.of_root(load, below)
        return await self._loaders.of_parent(layout_of(type(parent)).entity, parent, load, below)


Info = strawberry.Info[Context, None]
