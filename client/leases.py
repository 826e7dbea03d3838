"""Keeps a claim alive while work goes on, and notices when it has ended."""

import asyncio
import time
from enum import Enum

from ..domain.vocabulary import AttemptState, ErrorCode
from .claims import HeldClaim
from .connection import Refused
from .generated import worker as api

_RENEWALS_PER_LEASE = 3
_LOOK_SECONDS = 2
_ENDED_BY_OWNER = (
    AttemptState.RELEASED,
    AttemptState.COMPLETED,
    AttemptState.SUBMITTED,
    AttemptState.FAILED,
    AttemptState.PAUSED,
)


class StopReason(Enum):
    BY_OWNER = "the command ended the claim itself"
    LOST = "the claim was lost"
    UNCONFIRMED = "the lease could not be renewed in time"
    OVER_BUDGET = "the budget is spent"


class Lease:
    """The claim must have just been granted, and its connection must be an insistent one."""

    def __init__(self, claim: HeldClaim, seconds: int) -> None:
        self.claim, self.seconds = claim, seconds
        self._renewed_at = time.monotonic()

    async def keep(self, renew_at_once: bool) -> StopReason:
        """Renews the lease, and looks at the claim between renewals, until work has to end."""
        interval = self.seconds / _RENEWALS_PER_LEASE
        reason = await self._renew() if renew_at_once else None
        while not reason:
            due_in = self._renewed_at + interval - time.monotonic()
            await asyncio.sleep(min(due_in, _LOOK_SECONDS))
            reason = await (self._look() if due_in > _LOOK_SECONDS else self._renew())
        return reason

    async def running_out(self, margin: float = 0) -> None:
        """Returns once no more than `margin` seconds of the lease are known to be left."""
        while (left := self._renewed_at + self.seconds - time.monotonic()) > margin:  # noqa: ASYNC110
            await asyncio.sleep(left - margin)

    async def _renew(self) -> StopReason | None:
        # The server may have acted on any of the retries, so the new lease is counted from before the first.
        sent_at = time.monotonic()
        try:
            await self.claim.write(lambda held: api.renew({**held, "leaseSeconds": self.seconds}))
        except Refused as refusal:
            if refusal.code == ErrorCode.BUDGET_EXHAUSTED:
                return StopReason.OVER_BUDGET
            return await self._look() or StopReason.LOST
        self._renewed_at = sent_at
        return None

    async def _look(self) -> StopReason | None:
        """None while the claim stands."""
        attempt = (await self.claim.connection.read(api.attempt_state(self.claim.id)))["node"]
        state = attempt and attempt["state"]
        if state == AttemptState.ACTIVE:
            return None
        return StopReason.BY_OWNER if state in _ENDED_BY_OWNER else StopReason.LOST
