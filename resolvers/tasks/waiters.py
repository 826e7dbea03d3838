"""Where `taskClaimNext` waits. One statement looks for work on behalf of everyone who has the same filter."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextvars import Context
from dataclasses import dataclass, field
from typing import TypeVar

from ...domain.refusals import NothingToClaim
from ...domain.rows import EventRow
from ...domain.vocabulary import EventType
from ...persistence import queue, replays
from ...persistence.engine.database import Session
from ...persistence.selection.builder import Arguments
from ..core.jobs import repeat
from ..events.feeds import Feed, Feeds

T = TypeVar("T")

# Time alone frees a task when a lease lapses or `notBefore` passes, and no event says so.
_LOOK_SECONDS = 0.5
_SHORTEST_GAP_SECONDS = 0.005
_FREES_NOTHING = {
    EventType.TASK_CLAIMED,
    EventType.CLAIM_RENEWED,
    EventType.ACTIVITY_APPENDED,
    EventType.USAGE_RECORDED,
}


@dataclass(eq=False)
class _Waiter:
    agent_id: str
    key: str
    called: asyncio.Event = field(default_factory=asyncio.Event)
    # Set while it is not trying to claim.
    rests: asyncio.Event = field(default_factory=asyncio.Event)


class _WaitingGroup:
    def __init__(self, feed: Feed, wanted: Arguments) -> None:
        self._feed, self._wanted = feed, wanted
        self._seen = feed.head
        # In order of arrival.
        self.waiters: dict[_Waiter, None] = {}
        self.task = asyncio.create_task(repeat(self._look), context=Context())

    async def _look(self) -> None:
        feed, loop = self._feed, asyncio.get_running_loop()
        news, seen, again_at = feed.since(self._seen), feed.head, loop.time() + _LOOK_SECONDS
        waiters = list(self.waiters)
        places = await queue.who_has_work(feed.session, self._wanted, [waiter.agent_id for waiter in waiters])
        wanted = [waiters[place] for place in places] + await self._answered_elsewhere(news)
        called, self._seen = [waiter for waiter in wanted if waiter in self.waiters], seen
        for waiter in called:
            waiter.rests.clear()
            waiter.called.set()
        for waiter in called:
            await waiter.rests.wait()
        await asyncio.sleep(_SHORTEST_GAP_SECONDS)
        while not called and loop.time() < again_at:
            recent = feed.since(seen)
            if recent is None or any(event["type"] not in _FREES_NOTHING for event in recent):
                return
            await feed.advanced.wait(again_at - loop.time())

    async def _answered_elsewhere(self, news: list[EventRow] | None) -> list[_Waiter]:
        """A call and its retry may both be waiting, on any servers. Once one has claimed, the other is due a replay."""
        claimants = {event["actor_id"] for event in news or () if event["type"] == EventType.TASK_CLAIMED}
        twins = [waiter for waiter in self.waiters if news is None or waiter.agent_id in claimants]
        used = (
            await replays.used_keys(self._feed.session, [(each.agent_id, each.key) for each in twins]) if twins else []
        )
        return [twins[place] for place in used]


class ClaimWaiters:
    def __init__(self, feeds: Feeds) -> None:
        self._feeds = feeds
        self._groups: dict[Hashable, _WaitingGroup] = {}
        self._closed = False

    def close(self) -> None:
        """Ends every wait, so that the server can stop."""
        self._closed = True
        for group in self._groups.values():
            for waiter in group.waiters:
                waiter.called.set()

    async def wait(
        self, session: Session, wanted: Arguments, key: str, attempt: Callable[[], Awaitable[T]], deadline: float
    ) -> T:
        """Attempts whenever there may be work, until that does not raise `NothingToClaim` or the deadline passes."""
        waiter, group_key = _Waiter(session.caller.id or "", key), (session.caller.workspace_id, repr(wanted))
        async with self._feeds.following(session.caller.workspace_id) as feed:
            group = self._groups[group_key] = self._groups.get(group_key) or _WaitingGroup(feed, wanted)
            group.waiters[waiter] = None
            try:
                while True:
                    # Even when time is up it tries once more, since the key may have been used meanwhile.
                    in_time = not self._closed and await _is_called(waiter, deadline)
                    # Its credential may have been revoked while it waited.
                    session.reconfirm_credential()
                    try:
                        return await attempt()
                    except NothingToClaim:
                        if self._closed or not in_time:
                            raise
                    waiter.rests.set()
            finally:
                waiter.rests.set()
                del group.waiters[waiter]
                if not group.waiters:
                    self._groups.pop(group_key).task.cancel()


async def _is_called(waiter: _Waiter, deadline: float) -> bool:
    try:
        async with asyncio.timeout_at(deadline):
            await waiter.called.wait()
    except TimeoutError:
        return False
    waiter.called.clear()
    return True
