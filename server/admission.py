"""Bounds what requests can take of a process before they reach the database's pool."""

import asyncio
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import TypeVar

from ..domain import limits
from ..domain.errors import RateLimited, Unavailable

T = TypeVar("T")

# Bodies grow several times over once parsed. The least charge bounds the number of requests and streams too.
_BYTES_IN_ALL, _BYTES_EACH = 16 * limits.REQUEST_BYTES, 4 * limits.REQUEST_BYTES
_LEAST_CHARGE = 8 * 1024
# Work shorter than this does not hold anyone up.
_NOTICEABLE_SECONDS = 0.02


class Admission:
    def __init__(self) -> None:
        self.in_progress = 0
        self._bytes = 0
        self._bytes_of: dict[str | None, int] = {}
        self._resting: dict[str | None, asyncio.Event] = {}

    @contextmanager
    def holding(self, agent_id: str | None, size: int) -> Generator[None]:
        charge = max(size, _LEAST_CHARGE)
        if self._bytes_of.get(agent_id, 0) >= _BYTES_EACH:
            raise RateLimited("This agent has too many requests in progress. Send fewer at once.")
        if self._bytes >= _BYTES_IN_ALL:
            raise Unavailable("The server is too busy. Send the request again shortly.")
        self._charge(agent_id, charge, 1)
        try:
            yield
        finally:
            self._charge(agent_id, -charge, -1)

    async def taking_turns(self, agent_id: str | None, work: Callable[[], T]) -> T:
        """Work that blocks the process is followed by as long a rest for that agent, in which others are served."""
        while rest := self._resting.get(agent_id):
            await rest.wait()
        started = time.monotonic()
        try:
            return work()
        finally:
            if (took := time.monotonic() - started) > _NOTICEABLE_SECONDS:
                self._resting[agent_id] = asyncio.Event()
                asyncio.get_running_loop().call_later(took, lambda: self._resting.pop(agent_id).set())

    def _charge(self, agent_id: str | None, size: int, count: int) -> None:
        self.in_progress += count
        self._bytes += size
        if held := self._bytes_of.pop(agent_id, 0) + size:
            self._bytes_of[agent_id] = held
