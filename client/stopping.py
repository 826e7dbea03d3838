"""Waits that a request to stop cuts short."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


class Stop(asyncio.Event):
    async def or_first_of(self, *waits: Awaitable[object], seconds: float | None = None) -> None:
        """Waits for a stop or for one of `waits`. Those that are tasks go on running, and the rest are cancelled."""
        futures = {asyncio.ensure_future(each) for each in (self.wait(), *waits)}
        try:
            await asyncio.wait(futures, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for future in futures.difference(waits):
                future.cancel()

    async def or_result_of(self, task: asyncio.Task[T], grace: float) -> T | None:
        """After a stop, the task has `grace` seconds more before it is cancelled."""
        await self.or_first_of(task)
        await asyncio.wait([task], timeout=grace)
        return None if task.cancel() else task.result()
