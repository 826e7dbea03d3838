"""Callers that want the same kind of thing at the same moment are served together.

Most of a small statement's cost is in starting it and in its round trip. No caller is delayed to fill a group, which is
whoever arrived while the last one was being served. If a group fails for any reason, each member goes on by itself, and
so gets the answer that it would have got alone. So does a caller whose group is slow to start.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from contextvars import Context
from itertools import islice
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Member = TypeVar("Member")
Result = TypeVar("Result")

# Gives each member's result, in order, or None to send them all on by themselves.
Serve = Callable[[Key, list[Member]], Awaitable[Sequence[Result | None] | None]]

# Whoever has waited this long for a group goes to the fair queue, which takes agents in turn and limits its waiters.
_PATIENCE_SECONDS = 0.5


class _Line(Generic[Member, Result]):
    """The callers of one key, each under the future of its result."""

    task: asyncio.Task[None]

    def __init__(self) -> None:
        self.waiting: dict[asyncio.Future[Result | None], Member] = {}
        self.group: dict[asyncio.Future[Result | None], Member] = {}

    def form_group(self, largest: int) -> None:
        first = [(served, self.waiting.pop(served)) for served in list(islice(self.waiting, largest))]
        self.group = {served: member for served, member in first if not served.done()}

    def dismiss(self, callers: Iterable[asyncio.Future[Result | None]]) -> None:
        for served in callers:
            if not served.done():
                served.set_result(None)

    def lose_patience(self, served: asyncio.Future[Result | None]) -> None:
        if served in self.waiting:
            self.dismiss([served])

    def stop_if_abandoned(self) -> None:
        """So that hanging up stops a shared statement, as it does any other."""
        if self.group and all(served.cancelled() for served in self.group):
            self.group = {}
            self.task.cancel()


class Groups(Generic[Key, Member, Result]):
    def __init__(self, serve: Serve[Key, Member, Result], largest: int) -> None:
        self._serve, self._largest = serve, largest
        # A key is here for as long as it has a group being served.
        self._lines: dict[Key, _Line[Member, Result]] = {}

    async def join(self, key: Key, member: Member) -> Result | None:
        """None if the member has to go on by itself. One that was alone in its group gets the group's error."""
        loop = asyncio.get_running_loop()
        served: asyncio.Future[Result | None] = loop.create_future()
        if line := self._lines.get(key):
            timer = loop.call_later(_PATIENCE_SECONDS, line.lose_patience, served)
        else:
            timer, line = None, self._lines.setdefault(key, _Line())
            # In a context of its own, or its logs would name the request that happened to start it.
            line.task = loop.create_task(self._drain(key, line), context=Context())
        line.waiting[served] = member
        try:
            return await served
        except asyncio.CancelledError:
            line.stop_if_abandoned()
            raise
        finally:
            line.waiting.pop(served, None)
            if timer:
                timer.cancel()

    async def _drain(self, key: Key, line: _Line[Member, Result]) -> None:
        try:
            while line.waiting:
                line.form_group(self._largest)
                if line.group:
                    await self._serve_group(key, line.group)
        finally:
            del self._lines[key]
            line.dismiss([*line.group, *line.waiting])

    async def _serve_group(self, key: Key, group: dict[asyncio.Future[Result | None], Member]) -> None:
        results = failure = None
        try:
            results = await self._serve(key, list(group.values()))
        except Exception as error:
            failure = error if len(group) == 1 else None
        for place, served in enumerate(group):
            if served.cancelled():
                continue
            if failure:
                served.set_exception(failure)
            else:
                served.set_result(results[place] if results else None)
