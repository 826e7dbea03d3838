"""Claims tasks, runs a command for each, and ends each claim according to how the command ended."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from ..domain import limits
from ..domain.vocabulary import ErrorCode, Input, Row, SettableStatus
from . import leases, mutations, programs
from .claims import HeldClaim
from .connection import Connection, NoReply, Refused
from .leases import End
from .programs import Program

TASK_ID, CLAIM_ID = "CLAIMBOARD_TASK_ID", "CLAIMBOARD_CLAIM_ID"

_LONGEST_BACKOFF_SECONDS = 3_600
# At a stop, a claim that is already on its way back is waited for, so that it can be released.
_LAST_REPLY_SECONDS = 0.5
_COMPLETE, _RELEASE = mutations.complete("revision"), mutations.release("revision")


@dataclass(frozen=True)
class Orders:
    command: Sequence[str]
    # Added to the command's environment.
    variables: dict[str, str]
    filter: Input
    concurrency: int
    lease_seconds: int
    backoff_seconds: int
    handoff_chars: int
    until_empty: bool


@dataclass
class Worker:
    connection: Connection
    orders: Orders
    report: Callable[[str], None]
    on_stderr: Callable[[str], None]
    _stopping: asyncio.Event = field(default_factory=asyncio.Event, init=False)

    def stop(self) -> None:
        """Makes `run` stop its commands, release their tasks and return."""
        self._stopping.set()

    async def run(self) -> None:
        attempts: set[asyncio.Task[None]] = set()
        try:
            while not self._stopping.is_set():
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

    async def _claim_unless_stopped(self) -> Row | None:
        claiming = asyncio.create_task(self._claim())
        await self._until_stopped(claiming)
        await asyncio.wait([claiming], timeout=_LAST_REPLY_SECONDS)
        return None if claiming.cancel() else claiming.result()

    async def _claim(self) -> Row | None:
        """Gives nothing only if told to work until the board is empty."""
        orders = self.orders
        fields = f"id number revision title claim {{ id attemptNumber }} handoff(maxChars: {orders.handoff_chars})"
        wait_seconds = 0 if orders.until_empty else limits.LONGEST_WAIT
        given = {"filter": orders.filter, "leaseSeconds": orders.lease_seconds, "waitSeconds": wait_seconds}
        key = str(uuid4())
        while True:
            try:
                claimed = await self.connection.write(mutations.claim_next(fields), given | {"idempotencyKey": key})
            except NoReply as error:
                self.report(f"{error} Still trying.")
            except Refused as refusal:
                if refusal.code != ErrorCode.NOTHING_TO_CLAIM:
                    raise
                if orders.until_empty:
                    return None
            else:
                if claimed["currentClaimValid"]:
                    return claimed
                key = str(uuid4())

    async def _attempt(self, claimed: Row) -> None:
        task = claimed["task"]
        claim = HeldClaim(self.connection, task["id"], task["claim"]["id"], task["revision"])
        self.report(f"#{task['number']} claimed: {task['title']}")
        try:
            ending = await self._work_on(task, claim, claimed["replayed"])
        except NoReply as error:
            ending = f"left to expire: {error}"
        except Refused as refusal:
            ended = refusal.code == ErrorCode.CLAIM_LOST
            ending = f"left as it is: {'the claim had already ended' if ended else refusal}"
        except Exception:
            self.stop()
            raise
        self.report(f"#{task['number']} {ending}")

    async def _work_on(self, task: Row, claim: HeldClaim, replayed: bool) -> str:
        """Says how it ended."""
        variables = self.orders.variables | {
            TASK_ID: task["id"],
            CLAIM_ID: claim.id,
            "CLAIMBOARD_TASK_NUMBER": str(task["number"]),
            "CLAIMBOARD_ATTEMPT_NUMBER": str(task["claim"]["attemptNumber"]),
        }
        if self._stopping.is_set():
            return await _hand_back(claim, "the worker was stopped")
        try:
            async with programs.running(self.orders.command, task["handoff"], variables, self.on_stderr) as program:
                end = await self._supervise(program, claim, replayed)
                finished = program.exited.is_set()
        except OSError as error:
            await _hand_back(claim, f"the command could not be started: {error.strerror}")
            raise
        if end in (End.BY_OWNER, End.LOST):
            return f"left as it is: {end.value}"
        if not finished:
            return await _hand_back(claim, end.value if end else "the worker was stopped")
        if program.status == 0:
            return await _complete(claim, program.stdout.text)
        return await self._back_off(claim, program, task["claim"]["attemptNumber"])

    async def _supervise(self, program: Program, claim: HeldClaim, replayed: bool) -> End | None:
        """Returns when the program exits or has to be stopped."""
        lease_seconds = self.orders.lease_seconds
        exiting = asyncio.create_task(program.exited.wait())
        # After a replay, there is no telling how much of the lease is left.
        keeping = asyncio.create_task(leases.keep(claim, lease_seconds, renew_at_once=replayed))
        try:
            await self._until_stopped(exiting, keeping)
            end = keeping.result() if keeping.done() else None
            if end == End.BY_OWNER:
                await self._until_stopped(exiting, seconds=lease_seconds)
            return end
        finally:
            exiting.cancel()
            keeping.cancel()

    async def _until_stopped(self, *tasks: asyncio.Task[Any], seconds: float | None = None) -> None:
        """Waits for the first of `tasks`, or for a stop."""
        stopping = asyncio.create_task(self._stopping.wait())
        await asyncio.wait([stopping, *tasks], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()

    async def _back_off(self, claim: HeldClaim, program: Program, attempt_number: int) -> str:
        status = program.status or 0
        how = f"the command exited with {status}" if status > 0 else f"the command was killed by signal {-status}"
        seconds = min(self.orders.backoff_seconds * 2 ** (attempt_number - 1), _LONGEST_BACKOFF_SECONDS)
        not_before = datetime.now(UTC) + timedelta(seconds=seconds)
        last_words = program.stderr.text.strip() or program.stdout.text
        await claim.write(_RELEASE, _release(how, last_words) | {"notBefore": not_before.isoformat()})
        return f"released for {seconds} s: {how}"


async def _complete(claim: HeldClaim, output: str) -> str:
    body = output.rstrip() or "The command exited with 0, and printed nothing."
    try:
        await claim.write(_COMPLETE, {"outcome": {"body": body}})
    except Refused as refusal:
        if refusal.code != ErrorCode.INVALID_STATE:
            raise
        return await _hand_back(claim, "the command split it into subtasks", output)
    return "completed"


async def _hand_back(claim: HeldClaim, why: str, output: str = "") -> str:
    """Releases a task through no fault of its own."""
    await claim.write(_RELEASE, _release(why, output) | {"countsAsAttempt": False})
    return f"released: {why}"


def _release(why: str, output: str) -> Input:
    sentence = f"{why[0].upper()}{why[1:]}.\n"
    reason = sentence + programs.ending(output.strip(), limits.REASON - len(sentence))
    return {"status": SettableStatus.OPEN, "reason": reason.rstrip()}
