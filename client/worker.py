"""Claims tasks, and makes an attempt at each."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import uuid4

from ..domain import limits
from ..domain.vocabulary import ErrorCode
from .attempts import Attempt
from .connection import Connection, Refused
from .generated import worker as api
from .generated.inputs import TaskClaimNextInput
from .orders import Orders
from .stopping import Stop

# At a stop, a claim that is already on its way back is waited for, so that it can be released.
_LAST_REPLY_SECONDS = 0.5


@dataclass
class Worker:
    connection: Connection
    orders: Orders
    # Takes a line about what the worker is doing.
    report: Callable[[str], None]
    # Takes a command's standard error, and any other output that can be neither stored nor saved.
    show: Callable[[str], None]
    _stop: Stop = field(default_factory=Stop, init=False)

    def stop(self) -> None:
        """Makes `run` stop its commands, release their tasks and return."""
        self._stop.set()

    async def run(self) -> None:
        attempts: set[asyncio.Task[None]] = set()
        try:
            while not self._stop.is_set():
                if len(attempts) < self.orders.concurrency and (claimed := await self._claim_unless_stopped()):
                    attempts.add(asyncio.create_task(self._attempt(claimed)))
                elif attempts:
                    await asyncio.wait(attempts, return_when=asyncio.FIRST_COMPLETED)
                else:
                    break
                attempts = {each for each in attempts if not each.done() or each.exception()}
        finally:
            self.stop()
            # Every command is stopped before any error is raised.
            await asyncio.gather(*attempts, return_exceptions=True)
        for attempt in attempts:
            attempt.result()

    async def _claim_unless_stopped(self) -> api.Claimed | None:
        return await self._stop.or_result_of(asyncio.create_task(self._claim()), grace=_LAST_REPLY_SECONDS)

    async def _claim(self) -> api.Claimed | None:
        """Gives nothing only if told to work until the board is empty."""
        orders = self.orders
        connection = self.connection.insistent(lambda error: self.report(f"{error} Still trying."))
        wait = 0 if orders.until_empty else limits.LONGEST_WAIT
        given = TaskClaimNextInput(filter=orders.filter, leaseSeconds=orders.lease_seconds, waitSeconds=wait)
        key = str(uuid4())
        while True:
            try:
                claimed = await connection.write(api.claim_next({**given, "idempotencyKey": key}, orders.handoff_chars))
            except Refused as refusal:
                if refusal.code != ErrorCode.NOTHING_TO_CLAIM:
                    raise
                if orders.until_empty:
                    return None
            else:
                if claimed["currentClaimValid"]:
                    return claimed
                key = str(uuid4())

    async def _attempt(self, claimed: api.Claimed) -> None:
        try:
            await Attempt(self.connection, claimed, self.orders, self._stop, self.report, self.show).run()
        except Exception:
            self.stop()
            raise
