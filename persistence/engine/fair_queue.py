"""Decides whose turn it is to use a database connection, and refuses requests when too many are waiting."""

import asyncio
import math
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from ...domain.errors import RateLimited, Unavailable

_WAIT_SECONDS = 10
_WAITERS_EACH, _WAITERS_IN_A_WORKSPACE, _WAITERS_IN_ALL = 256, 1_536, 2_048


class Borrower(NamedTuple):
    workspace_id: str
    agent_id: str


# The server's own jobs serve every workspace in turn, so they must not queue behind any one of them.
SERVER = Borrower("", "")


class FairQueue:
    """No workspace holds every connection, and no agent all of its workspace's: a flood delays only its sender."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.workspace_share = _less_a_reserve(size)
        self.share = _less_a_reserve(self.workspace_share)
        self.in_use = self.waiting = 0
        # How many connections each borrower holds, and each workspace by its id.
        self._held: Counter[Borrower | str] = Counter()
        # Workspaces take turns, and so do the agents within each: whoever is served goes to the back.
        self._queues: dict[str, dict[Borrower, deque[asyncio.Future[None]]]] = {}

    def has_turn(self, borrower: Borrower) -> bool:
        return self.in_use < self.size and self._is_below_share(borrower)

    async def acquire(self, borrower: Borrower) -> None:
        if self.has_turn(borrower):
            self._count(borrower, 1)
        else:
            await self._wait_for_turn(borrower)

    def release(self, holder: Borrower) -> None:
        self._count(holder, -1)
        while self._queues and (borrower := next(self._next_in_line(), None)):
            turn = self._dequeue(borrower)
            # The waiter may have timed out or hung up.
            if not turn.done():
                self._count(borrower, 1)
                turn.set_result(None)
                return

    def _is_below_share(self, borrower: Borrower) -> bool:
        return self._held[borrower] < self.share and self._held[borrower.workspace_id] < self.workspace_share

    def _count(self, borrower: Borrower, change: int) -> None:
        self.in_use += change
        for holder in (borrower, borrower.workspace_id):
            if held := self._held.pop(holder, 0) + change:
                self._held[holder] = held

    async def _wait_for_turn(self, borrower: Borrower) -> None:
        queues = self._queues.get(borrower.workspace_id, {})
        if borrower != SERVER and len(queues.get(borrower, ())) >= _WAITERS_EACH:
            raise RateLimited("This agent has too many requests waiting. Send fewer at once.")
        if self.waiting >= _WAITERS_IN_ALL or sum(map(len, queues.values())) >= _WAITERS_IN_A_WORKSPACE:
            raise _too_busy()
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[None] = loop.create_future()
        self._queues.setdefault(borrower.workspace_id, {}).setdefault(borrower, deque()).append(turn)
        self.waiting += 1
        timer = loop.call_later(_WAIT_SECONDS, lambda: turn.done() or turn.set_exception(_too_busy()))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and not turn.exception():
                self.release(borrower)
            raise
        finally:
            timer.cancel()

    def _next_in_line(self) -> Iterator[Borrower]:
        for workspace_id, queues in self._queues.items():
            if self._held[workspace_id] < self.workspace_share:
                yield from filter(self._is_below_share, queues)

    def _dequeue(self, borrower: Borrower) -> asyncio.Future[None]:
        queues = self._queues.pop(borrower.workspace_id)
        queue = queues.pop(borrower)
        turn = queue.popleft()
        self.waiting -= 1
        if queue:
            queues[borrower] = queue
        if queues:
            self._queues[borrower.workspace_id] = queues
        return turn


def _less_a_reserve(connections: int) -> int:
    """Keeps a tenth back for others, if there are enough to spare any."""
    return connections - math.ceil(connections / 10) if connections > 2 else connections


def _too_busy() -> Unavailable:
    return Unavailable("The server is too busy. Send the request again shortly.")
