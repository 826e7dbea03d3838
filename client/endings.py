"""The ways in which a worker ends its claim, and what each stores of the command's output."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypedDict, Unpack

from ..domain import limits
from ..domain.vocabulary import ErrorCode, SettableStatus, TaskStatus
from .claims import HeldClaim
from .connection import Refused
from .generated import worker as api
from .output import tail_of

_LONGEST_BACKOFF_SECONDS = 3_600


class Ending(NamedTuple):
    summary: str
    # The output that the board took.
    stored: str = ""


class _Terms(TypedDict, total=False):
    countsAsAttempt: bool
    notBefore: str


async def complete(claim: HeldClaim, output: str) -> Ending:
    body = output.rstrip()
    outcome = body or "The command exited with 0, and printed nothing."
    try:
        task = await claim.write(lambda held: api.complete({**held, "outcome": {"body": outcome}}))
    except Refused as refusal:
        if refusal.code != ErrorCode.INVALID_STATE:
            raise
        # An instruction that came during the run stays unread, since the command has not seen it. The next run will.
        instructed = await _has_unread_instructions(claim)
        why = "an instruction came while the command ran" if instructed else "the command split it into subtasks"
        return await hand_back(claim, why, output)
    return Ending("completed" if task["status"] == TaskStatus.COMPLETED else "submitted for review", body)


async def _has_unread_instructions(claim: HeldClaim) -> bool:
    task = (await claim.connection.read(api.unread_instructions(claim.task_id)))["task"]
    return bool(task and task["claim"] and task["claim"]["unreadInstructions"])


async def hand_back(claim: HeldClaim, why: str, output: str = "") -> Ending:
    """Releases a task without using up one of its attempts."""
    return Ending(f"released: {why}", await _release(claim, why, output, countsAsAttempt=False))


async def back_off(claim: HeldClaim, status: int, output: str, seconds: int) -> Ending:
    """Releases a task whose command failed."""
    why = f"the command exited with {status}" if status > 0 else f"the command was killed by signal {-status}"
    seconds = min(seconds, _LONGEST_BACKOFF_SECONDS)
    retry_at = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
    return Ending(f"released for {seconds} s: {why}", await _release(claim, why, output, notBefore=retry_at))


async def _release(claim: HeldClaim, why: str, output: str, **terms: Unpack[_Terms]) -> str:
    """Gives as much of the output as the reason had room for."""
    sentence = f"{why[0].upper()}{why[1:]}.\n"
    stored = tail_of(output.strip(), limits.REASON - len(sentence))
    reason = (sentence + stored).rstrip()
    await claim.write(lambda held: api.release({**held, **terms, "status": SettableStatus.OPEN, "reason": reason}))
    return stored
