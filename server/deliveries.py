"""Finds the webhooks that have something to send, and gives each its own turn, so that none waits for another."""

import asyncio
from contextlib import suppress

from ..domain.callers import NO_ONE, Caller
from ..domain.errors import Unavailable
from ..persistence import deliveries
from ..persistence.engine.database import Database, Session
from ..resolvers.core.jobs import log, repeat
from ..resolvers.webhooks.deliveries import Send, attempt_due
from .settings import Settings
from .webhook_sender import NameResolver, webhook_sender

_LOOK_SECONDS = 0.5
_TURNS = 64
# However many endpoints are failing, the other turns are kept for those that work.
_FAILING_TURNS = 32


class Deliveries:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._allowed = settings.webhook_allowed_networks
        self._board_url = settings.board_url
        # Each turn in progress, and whether its webhook is failing.
        self._turns: dict[asyncio.Task[None], bool] = {}
        self._turn_ended = asyncio.Event()

    async def run(self) -> None:
        """A job. A turn that is cut short is taken again once its time is up."""
        async with webhook_sender(self._allowed, NameResolver(_TURNS)) as send:

            async def deliver() -> None:
                self._turn_ended.clear()
                await self._start_turns(send)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_SECONDS):
                        await self._turn_ended.wait()

            try:
                await repeat(deliver)
            finally:
                for turn in self._turns:
                    turn.cancel()
                await asyncio.gather(*self._turns, return_exceptions=True)

    async def _start_turns(self, send: Send) -> None:
        session, room = Session(self._database, NO_ONE), _TURNS - len(self._turns)
        for webhook in await deliveries.webhooks_due(session, room, failing_too=self._has_room_for_failing()):
            if not webhook["failing"] or self._has_room_for_failing():
                turn = asyncio.create_task(self._take_turn(webhook, send))
                self._turns[turn] = webhook["failing"]
                turn.add_done_callback(self._turns.pop)

    def _has_room_for_failing(self) -> bool:
        return sum(self._turns.values()) < _FAILING_TURNS

    async def _take_turn(self, webhook: deliveries.DueWebhook, send: Send) -> None:
        try:
            session = Session(self._database, Caller(webhook["workspace_id"]))
            await attempt_due(session, webhook["id"], send, self._board_url)
        except Unavailable as error:
            log.warning("deliveries will be retried", webhook_id=webhook["id"], reason=str(error))
        except Exception:
            log.exception("deliveries failed", webhook_id=webhook["id"])
        else:
            self._turn_ended.set()
