"""Callers that want the same kind of thing at the same moment are served together.

Most of a small statement's cost is in starting it and in its round trip. No caller is delayed to fill a group, which is
whoever arrived while the last one was being served. If a group fails for any reason, each member goes on by itself, and
so gets the answer that it would have got alone.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextvars import Context
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Member = TypeVar("Member")
Result = TypeVar("Result")

# Gives each member's result, in order, or None to send them all on by themselves.
Serve = Callable[[Key, list[Member]], Awaitable[Sequence[Result | None] | None]]


class Groups(Generic[Key, Member, Result]):
    def __init__(self, serve: Serve[Key, Member, Result], largest: int) -> None:
        self._serve, self._largest = serve, largest
        # A key is here for as long as it has a group being served.
        self._waiting: dict[Key, list[tuple[Member, asyncio.Future[Result | None]]]] = {}
        self._serving: dict[Key, asyncio.Task[None]] = {}

    def join(self, key: Key, member: Member) -> Awaitable[Result | None]:
        """None if the member has to go on by itself. One that was alone in its group gets the group's error."""
        loop = asyncio.get_running_loop()
        if key not in self._waiting:
            # In a context of its own, or its logs would name the request that happened to start it.
            self._waiting[key], self._serving[key] = [], loop.create_task(self._drain(key), context=Context())
        served = loop.create_future()
        self._waiting[key].append((member, served))
        return served

    async def _drain(self, key: Key) -> None:
        waiting = self._waiting[key]
        try:
            while waiting:
                group = [(member, served) for member, served in waiting[: self._largest] if not served.cancelled()]
                del waiting[: self._largest]
                if group:
                    await self._serve_group(key, group)
        finally:
            del self._waiting[key], self._serving[key]

    async def _serve_group(self, key: Key, group: list[tuple[Member, asyncio.Future[Result | None]]]) -> None:
        results = failure = None
        try:
            results = await self._serve(key, [member for member, _ in group])
        except Exception as error:
            failure = error if len(group) == 1 else None
        for place, (_, served) in enumerate(group):
            if served.cancelled():
                continue
            if failure:
                served.set_exception(failure)
            else:
                served.set_result(results[place] if results else None)
