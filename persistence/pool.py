"""Shares a process's connections fairly between agents, and sheds the load that they cannot carry."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Any

from ..domain.errors import RateLimited, Unavailable

# None is the server itself.
Agent = str | None

_WAIT_SECONDS = 10
_WAITERS_EACH, _WAITERS_IN_ALL = 256, 2_048


class Pool:
    """Agents take turns, and none holds every connection, so one that floods the server delays only itself."""

    def __init__(self, connect: Callable[[], Awaitable[Any]], size: int) -> None:
        self.size, self.share = size, size - size // 5
        self.in_use = self.waiting = 0
        self._connect = connect
        # The most recently used is taken first: its backend's caches are the warmest.
        self._idle: list[Any] = []
        self._held: dict[Agent, int] = {}
        self._queues: dict[Agent, deque[asyncio.Future[None]]] = {}

    async def acquire(self, agent: Agent) -> Any:
        if self.in_use < self.size and self._held.get(agent, 0) < self.share:
            self._take(agent)
        else:
            await self._wait_for_turn(agent)
        while self._idle:
            connection = self._idle.pop()
            if not connection.is_closed():
                return connection
        try:
            return await self._connect()
        except BaseException:
            self._pass_turn(agent)
            raise

    def release(self, agent: Agent, connection: Any, *, reusable: bool) -> None:
        if reusable:
            self._idle.append(connection)
        else:
            connection.terminate()
        self._pass_turn(agent)

    def drop_idle(self) -> None:
        while self._idle:
            self._idle.pop().terminate()

    def _take(self, agent: Agent) -> None:
        self.in_use += 1
        self._held[agent] = self._held.get(agent, 0) + 1

    async def _wait_for_turn(self, agent: Agent) -> None:
        if agent and len(self._queues.get(agent, ())) >= _WAITERS_EACH:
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
                self._pass_turn(agent)
            raise
        finally:
            timer.cancel()

    def _pass_turn(self, holder: Agent) -> None:
        self.in_use -= 1
        if held := self._held.pop(holder) - 1:
            self._held[holder] = held
        while self._queues:
            # A share is more than half, so at most one agent is at its own.
            below_share = [agent for agent in islice(self._queues, 2) if self._held.get(agent, 0) < self.share]
            if not below_share:
                return
            agent = below_share[0]
            queue = self._queues.pop(agent)
            turn = queue.popleft()
            self.waiting -= 1
            if queue:
                self._queues[agent] = queue
            if not turn.done():
                self._take(agent)
                turn.set_result(None)
                return


def _too_busy() -> Unavailable:
    return Unavailable("The server is too busy. Send the request again shortly.")
