"""Keeps a claim alive while work goes on, and notices when it has ended."""

import asyncio
from contextlib import suppress
from enum import Enum

from ..domain.vocabulary import AttemptState, ErrorCode
from . import mutations
from .claims import HeldClaim
from .connection import NoReply, Refused
from .programs import GRACE_SECONDS

_RENEWALS_PER_LEASE = 3
_LOOK_SECONDS = 2
_RENEW = mutations.renew("revision")
_STATE = "query ($id: ID!) { node(id: $id) { ... on Attempt { state } } }"
_ENDED_BY_OWNER = (AttemptState.RELEASED, AttemptState.COMPLETED, AttemptState.FAILED, AttemptState.PAUSED)


class End(Enum):
    BY_OWNER = "the command ended the claim itself"
    LOST = "the claim was lost"
    UNCONFIRMED = "the lease could not be renewed in time"
    OVER_BUDGET = "the budget is spent"


async def keep(claim: HeldClaim, lease_seconds: int, renew_at_once: bool) -> End:
    """Renews the lease, and looks at the claim between renewals, until work has to end."""
    clock = asyncio.get_running_loop().time
    interval = lease_seconds / _RENEWALS_PER_LEASE
    renew_at = clock() + (0 if renew_at_once else interval)
    # Cut off from the server, work has to be over by the time that another agent could claim the task.
    safe_seconds = lease_seconds - GRACE_SECONDS
    with suppress(TimeoutError):
        async with asyncio.timeout(safe_seconds) as deadline:
            while True:
                with suppress(NoReply):
                    if (sent_at := clock()) >= renew_at:
                        if end := await _renew(claim, lease_seconds):
                            return end
                        renew_at = sent_at + interval
                        deadline.reschedule(sent_at + safe_seconds)
                    await asyncio.sleep(_LOOK_SECONDS)
                    if end := await _end_of(claim):
                        return end
    return End.UNCONFIRMED


async def _renew(claim: HeldClaim, lease_seconds: int) -> End | None:
    try:
        await claim.write(_RENEW, {"leaseSeconds": lease_seconds})
    except Refused as refusal:
        return End.OVER_BUDGET if refusal.code == ErrorCode.BUDGET_EXHAUSTED else await _end_of(claim) or End.LOST
    return None


async def _end_of(claim: HeldClaim) -> End | None:
    """None while the claim stands."""
    attempt = (await claim.connection.read(_STATE, id=claim.id))["node"]
    state = attempt and attempt["state"]
    if state == AttemptState.ACTIVE:
        return None
    return End.BY_OWNER if state in _ENDED_BY_OWNER else End.LOST
