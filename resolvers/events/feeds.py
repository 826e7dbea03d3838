"""Announces this process's commits, and follows the feeds that its clients are waiting on."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from itertools import islice, takewhile
from typing import Any

from ...domain import timestamps
from ...domain.callers import NO_ONE, Caller
from ...domain.rows import EventRow
from ...domain.vocabulary import EventType
from ...persistence import events, reports
from ...persistence.engine.database import Database, Session
from ..core.jobs import Signal, repeat

# Commits that come within this of each other are announced together.
_ANNOUNCE_GAP_SECONDS = 0.02
# Notifications only make things prompt. Without them, each followed feed is still read this often.
_POLL_SECONDS = 1
# Notifications do not cross a pooler.
_POOLED_POLL_SECONDS = 0.1
_RECENT = 2_000
_REPORT_GAP_SECONDS = 0.5
# Each look for reports reaches back this far before the last, for those that were slow to commit.
_REPORT_OVERLAP_SECONDS = 2
_CHANGES_ACCESS = (EventType.AGENT_UPDATED, EventType.AGENT_REVOKED, EventType.AGENT_TOKEN_REPLACED)


class Feed:
    """One workspace's feed, read once for all of this process's clients."""

    def __init__(self, database: Database, workspace_id: str) -> None:
        self.session = Session(database, Caller(workspace_id))
        self.head = -1
        self.advanced, self.access_changed = Signal(), Signal()
        # The position of the last change to each agent's access, of those seen here.
        self.access_changed_at: dict[str, int] = {}
        self.followers = 0
        self.nudged = asyncio.Event()
        self._recent: deque[EventRow] = deque(maxlen=_RECENT)
        # How many reports have been seen here, and the latest of them.
        self.report_count = 0
        self._reports: deque[EventRow] = deque(maxlen=10 * _RECENT)
        # The time of the last look for reports, and the ids that it found.
        self._looked_at, self._found = "", set[str]()
        self._shared_reads: dict[Hashable, asyncio.Future[Any]] = {}
        self._reading = asyncio.Lock()
        # In a context of its own, or its logs would name the request that happened to start it.
        self.task = asyncio.create_task(repeat(self._follow), context=Context())

    async def catch_up(self) -> None:
        """On return, `head` is past every write that had committed."""
        await events.publish(self.session)
        await self._read()

    def since(self, position: int) -> list[EventRow] | None:
        """Outlines of the events after a position, unless it is too far back."""
        if self.head - position > len(self._recent):
            return None
        return list(takewhile(lambda event: event["position"] > position, reversed(self._recent)))

    def reports_since(self, count: int) -> list[EventRow]:
        """Outlines of the reports after the first `count`, one for each attempt."""
        return list(
            {each["subject_id"]: each for each in islice(reversed(self._reports), self.report_count - count)}.values()
        )

    async def shared(self, key: Hashable, read: Callable[[], Awaitable[Any]]) -> Any:
        """Subscribers who want the same thing at the same time share one read."""
        reading = self._shared_reads.get(key)
        if reading is None:
            reading = self._shared_reads[key] = asyncio.ensure_future(read())
            reading.add_done_callback(lambda done: (self._shared_reads.pop(key), done.cancelled() or done.exception()))
        return await asyncio.shield(reading)

    async def _follow(self) -> None:
        with suppress(TimeoutError):
            seconds = _POOLED_POLL_SECONDS if self.session.database.is_pooled else _POLL_SECONDS
            await asyncio.wait_for(self.nudged.wait(), seconds)
        self.nudged.clear()
        await self.catch_up()
        await self._read_reports()

    async def _read_reports(self) -> None:
        now = self.session.now
        if self._looked_at and now < timestamps.later(self._looked_at, _REPORT_GAP_SECONDS):
            return
        found = await reports.outlines(self.session, timestamps.later(self._looked_at or now, -_REPORT_OVERLAP_SECONDS))
        new = [report for report in found if report["id"] not in self._found]
        self._looked_at, self._found = now, {report["id"] for report in found}
        if new:
            self._reports.extend(new)
            self.report_count += len(new)
            self.advanced.send()

    async def _read(self) -> None:
        async with self._reading:
            if self.head < 0:
                self.head = (await events.extent(self.session))["head"]
                return
            while outlines := await events.outlines(self.session, self.head):
                if outlines[0]["position"] != self.head + 1:
                    self._recent.clear()
                self._recent.extend(outlines)
                self.head = outlines[-1]["position"]
                if changes := {str(e["subject_id"]): e["position"] for e in outlines if e["type"] in _CHANGES_ACCESS}:
                    self.access_changed_at |= changes
                    self.access_changed.send()
                self.advanced.send()
                if len(outlines) < events.OUTLINES:
                    return


class Feeds:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._followed: dict[str, Feed] = {}
        self._unannounced: set[str] = set()
        self._committed = asyncio.Event()
        database.on_commit = self._note_commit

    @asynccontextmanager
    async def following(self, workspace_id: str) -> AsyncGenerator[Feed]:
        feed = self._followed.get(workspace_id)
        if feed is None:
            feed = self._followed[workspace_id] = Feed(self._database, workspace_id)
        feed.followers += 1
        try:
            if feed.head < 0:
                await feed.catch_up()
            yield feed
        finally:
            feed.followers -= 1
            if not feed.followers:
                del self._followed[workspace_id]
                feed.task.cancel()

    async def announce(self) -> None:
        """A job. It tells every server of this one's commits."""
        await self._committed.wait()
        self._committed.clear()
        workspace_ids, self._unannounced = list(self._unannounced), set()
        if self._database.is_pooled:
            for workspace_id in workspace_ids:
                self._nudge(workspace_id)
        else:
            await events.announce(Session(self._database, NO_ONE), workspace_ids)
        await asyncio.sleep(_ANNOUNCE_GAP_SECONDS)

    async def listen(self) -> None:
        """A job, which lasts as long as its connection."""
        await events.listen(self._database, self._nudge)

    def _note_commit(self, workspace_id: str) -> None:
        self._unannounced.add(workspace_id)
        self._committed.set()

    def _nudge(self, workspace_id: str) -> None:
        if feed := self._followed.get(workspace_id):
            feed.nudged.set()
