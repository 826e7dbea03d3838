"""Work that goes on beside requests."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, NoReturn

import structlog

from ...domain.errors import Unavailable

Job = Callable[[], Awaitable[None]]

_RETRY_SECONDS = 1

log = structlog.get_logger()


async def repeat(job: Job) -> NoReturn:
    """Runs a job over and over, whatever goes wrong. The job sets its own pace."""
    name = getattr(job, "__qualname__", "")
    while True:
        try:
            await job()
        except Unavailable as error:
            log.warning("job will be retried", job=name, reason=str(error))
            await asyncio.sleep(_RETRY_SECONDS)
        except Exception:
            log.exception("job failed", job=name)
            await asyncio.sleep(_RETRY_SECONDS)


@asynccontextmanager
async def running(*jobs: Job) -> AsyncGenerator[None]:
    tasks = [asyncio.create_task(repeat(job)) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def first_of(*work: Coroutine[Any, Any, object]) -> None:
    """Runs these together until one ends, stops the rest, and raises if that one did."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()


class Signal:
    """Wakes whoever is waiting when it is sent, and can be sent again."""

    def __init__(self) -> None:
        self._sent = asyncio.Event()

    def send(self) -> None:
        self._sent.set()
        self._sent = asyncio.Event()

    async def wait(self, seconds: float | None = None) -> None:
        if seconds is None:
            await self._sent.wait()
            return
        try:
            async with asyncio.timeout(seconds):
                await self._sent.wait()
        except TimeoutError:
            pass
