"""One attempt at a task: runs the command under the lease, ends the claim, and keeps what the board did not take."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from ..domain import limits
from ..domain.vocabulary import ErrorCode
from . import endings, instructions, programs
from .claims import HeldClaim
from .connection import Connection, Refused
from .endings import Ending
from .generated.worker import Claimed
from .leases import Lease, StopReason
from .orders import CLAIM_ID, TASK_ID, Orders
from .output import Output, utf8_decoder
from .stopping import Stop

# Well within the shortest lease, so that one request that hangs does not use it up.
_REPLY_SECONDS = 15
# How long a worker that is stopping goes on trying to end a claim.
_LAST_TRY_SECONDS = 3
_STOPPED = "the worker was stopped"


class Attempt:
    def __init__(
        self,
        connection: Connection,
        claimed: Claimed,
        orders: Orders,
        stop: Stop,
        report: Callable[[str], None],
        show: Callable[[str], None],
    ) -> None:
        task = self._task = claimed["task"]
        assert task["claim"]
        self._replayed, self._number = claimed["replayed"], task["claim"]["attemptNumber"]
        self._unread = task["claim"]["unreadInstructions"]
        self._orders, self._stop, self._show = orders, stop, show
        self._report: Callable[[str], None] = lambda line: report(f"#{task['number']} {line}")
        connection = connection.insistent(lambda error: self._report(f"{error} Still trying."), _REPLY_SECONDS)
        self._claim = HeldClaim(connection, task["id"], task["claim"]["id"], task["revision"])
        self._lease = Lease(self._claim, orders.lease_seconds)
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-task-{task['number']}-{self._claim.id}"
        self._stdout = Output(orders.output_dir / f"{name}.stdout", self._report, show)
        # Standard error is shown as it comes, so it is not shown again if it cannot be saved.
        self._stderr = Output(orders.output_dir / f"{name}.stderr", self._report, lambda _: None)
        self._stderr_decoder = utf8_decoder()

    async def run(self) -> None:
        self._report(f"claimed: {self._task['title']}")
        # After a replay, there is no telling how much of the lease is left.
        keeping = asyncio.create_task(self._lease.keep(renew_at_once=self._replayed))
        stored = ""
        try:
            summary, stored = await self._work(keeping)
            self._report(summary)
        finally:
            self._keep_output_unless(stored)
            keeping.cancel()
            await asyncio.gather(keeping, return_exceptions=True)

    async def _work(self, keeping: asyncio.Task[StopReason]) -> Ending:
        claim, orders, stdout = self._claim, self._orders, self._stdout
        try:
            prompt = await self._prompt()
        except Refused as refusal:
            why = f"its instructions could not be marked as read: {str(refusal).rstrip('.')}"
            return await self._end(endings.hand_back(claim, why))
        if prompt is None or self._stop.is_set():
            return await self._end(endings.hand_back(claim, _STOPPED))
        variables = orders.variables | {
            TASK_ID: claim.task_id,
            CLAIM_ID: claim.id,
            "CLAIMBOARD_TASK_NUMBER": str(self._task["number"]),
            "CLAIMBOARD_ATTEMPT_NUMBER": str(self._number),
        }
        try:
            running = programs.running(orders.command, prompt, variables, stdout.add, self._on_stderr)
            async with running as program:
                reason = await self._supervise(program, keeping)
                # Read before the program is stopped, so that None means that it did not finish by itself.
                status = program.status
        except OSError as error:
            await self._end(endings.hand_back(claim, f"the command could not be started: {error.strerror}"))
            raise
        if status == 0:
            self._stderr.discard()
        if reason in (StopReason.BY_OWNER, StopReason.LOST):
            return Ending(f"left as it is: {reason.value}")
        if status is None:
            return await self._end(endings.hand_back(claim, reason.value if reason else _STOPPED))
        if status == 0:
            return await self._end(endings.complete(claim, stdout.text))
        seconds = orders.backoff_seconds * 2 ** (self._number - 1)
        return await self._end(endings.back_off(claim, status, self._stderr.text.strip() or stdout.text, seconds))

    async def _prompt(self) -> str | None:
        """None if the worker is stopped first."""
        if not self._unread:
            return self._task["handoff"]
        taking = asyncio.create_task(instructions.take_unread(self._claim, self._unread, self._lease.seconds))
        in_full = await self._stop.or_result_of(taking, grace=0)
        return in_full and in_full + self._task["handoff"]

    async def _supervise(self, program: programs.Program, keeping: asyncio.Task[StopReason]) -> StopReason | None:
        """Returns when the program exits or has to be stopped."""
        # Cut off from the server, work has to be over by the time that another agent could claim the task.
        await self._stop.or_first_of(program.exited.wait(), keeping, self._lease.running_out(programs.GRACE_SECONDS))
        if not keeping.done():
            return None if program.exited.is_set() or self._stop.is_set() else StopReason.UNCONFIRMED
        if keeping.result() == StopReason.BY_OWNER:
            await self._stop.or_first_of(program.exited.wait(), seconds=self._lease.seconds)
        return keeping.result()

    async def _end(self, ending: Awaitable[Ending]) -> Ending:
        """Tries until the server answers, while the lease goes on being renewed."""
        # The lease may last longer than is known here: a renewal's reply may be lost, and the command may renew too.
        trying = asyncio.ensure_future(asyncio.wait_for(ending, limits.LONGEST_LEASE))
        await self._stop.or_first_of(trying, self._lease.running_out())
        if not (trying.done() or self._stop.is_set()):
            self._keep_output_unless(stored="")
        unanswered = Ending("left to expire: the server did not answer")
        try:
            return await self._stop.or_result_of(trying, grace=_LAST_TRY_SECONDS) or unanswered
        except TimeoutError:
            return unanswered
        except Refused as refusal:
            lost = refusal.code == ErrorCode.CLAIM_LOST
            return Ending(f"left as it is: {'the claim had already ended' if lost else refusal}")

    def _on_stderr(self, data: bytes) -> None:
        self._stderr.add(data)
        self._show(self._stderr_decoder.decode(data))

    def _keep_output_unless(self, stored: str) -> None:
        for output in (self._stdout, self._stderr):
            output.keep_unless_stored(stored)
