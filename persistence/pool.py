"""Shares a process's connections fairly between agents, and sheds the load that they cannot carry."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from ..domain.errors import RateLimited, Unavailable

_WAIT_SECONDS = 10
_WAITERS_EACH, _WAITERS_IN_ALL = 256, 2_048


class Pool:
    """When connections run short, agents take turns, so one that floods the server delays only itself."""

    def __init__(self, connect: Callable[[], Awaitable[Any]], size: int) -> None:
        self.size = size
        self.in_use = self.waiting = 0
        self._connect = connect
        # The most recently used is taken first: its backend's caches are the warmest.
        self._idle: list[Any] = []
        self._queues: dict[Hashable, deque[asyncio.Future[None]]] = {}

    async def acquire(self, agent: Hashable) -> Any:
        if self.in_use < self.size:
            self.in_use += 1
        else:
            await self._wait_for_turn(agent)
        while self._idle:
            connection = self._idle.pop()
            if not connection.is_closed():
                return connection
        try:
            return await self._connect()
        except BaseException:
            self._pass_turn()
            raise

    def release(self, connection: Any, *, reusable: bool) -> None:
        if reusable:
            self._idle.append(connection)
        else:
            connection.terminate()
        self._pass_turn()

    def drop_idle(self) -> None:
        while self._idle:
            self._idle.pop().terminate()

    async def _wait_for_turn(self, agent: Hashable) -> None:
        if len(self._queues.get(agent, ())) >= _WAITERS_EACH:
            raise RateLimited("This agent has too many requests waiting. Send fewer at once.")
        if self.waiting >= _WAITERS_IN_ALL:
            raise _too_busy()
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[None] = loop.create_future()
        self._queues.setdefault(agent, deque()).append(turn)
        self.waiting += 1
        timer = loop.call_later(_WAIT_SECONDS, lambda: turn.done() or turn.set_exception(_too_busy()))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and not turn.exception():
                self._pass_turn()
            raise
        finally:
            timer.cancel()

    def _pass_turn(self) -> None:
        while self._queues:
            agent = next(iter(self._queues))
            queue = self._queues.pop(agent)
            turn = queue.popleft()
            self.waiting -= 1
            if queue:
                self._queues[agent] = queue
            if not turn.done():
                return turn.set_result(None)
        self.in_use -= 1
        return None


def _too_busy() -> Unavailable:
    return Unavailable("The server is too busy. Send the request again shortly.")
