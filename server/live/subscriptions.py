"""The `events` subscription, apart from any transport.

A subscriber is only a position in the feed. It reads a page, hands it over and reads the next, so one that stalls
holds a page and no connection, and loses nothing.
"""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import orjson

from ...domain import cursors, limits
from ...domain.callers import Caller
from ...domain.errors import BadUserInput, Unavailable
from ...domain.rows import EventRow
from ...persistence import relations
from ...persistence.selection.builder import Entity, Load, Selection, Want
from ...resolvers.core.context import Backend, Context
from ...resolvers.events import queries
from ...resolvers.events.feeds import Feed
from ..execution.operations import Operation
from ..execution.read_ahead import rehearse
from .access import Access

_RETRY_SECONDS = 1
_PAGE = Entity("Connection")


class Message(NamedTuple):
    # None for the answer to a query or mutation.
    cursor: str | None
    response: bytes


class Subscription:
    def __init__(self, backend: Backend, operation: Operation, feed: Feed, access: Access) -> None:
        self._backend, self._operation, self._feed, self._access = backend, operation, feed, access
        field = next((field for field in operation.plan.root.fields if field.want), None)
        if field is None or field.want is None:
            raise BadUserInput("Subscribe to `events`.")
        page = Selection(_PAGE, (Want("nodes", "nodes", field.want.below), Want("page_info", "page_info")))
        self._alias, self._event, self._want = field.alias, field.want, field.want._replace(below=(page,))
        self._after: str | None = operation.arguments[field.call].get("after")
        self._wanted = queries.wanted(operation.arguments[field.call].get("filter"))
        self._page_size = max(1, min(queries.LIVE_PAGE, limits.OBJECTS // operation.cost))

    async def pages(self, resume_from: str | None) -> AsyncGenerator[list[Message]]:
        """The first is empty, and marks the moment from which nothing will be missed."""
        feed, after = self._feed, resume_from or self._after
        await feed.catch_up()
        position = feed.head if after is None else cursors.event_position(after)
        reported = feed.report_count
        caller = await self._admit()
        if after is not None:
            await queries.require_kept(feed.session, position)
        yield []
        while True:
            if position >= feed.head and reported == feed.report_count:
                await feed.advanced.wait()
                continue
            try:
                if await self._access.caller() != caller:
                    caller = await self._admit()
                if position < feed.head:
                    messages, position = await self._page(caller, position, feed.head)
                    if messages:
                        yield messages
                reports, count = feed.reports_since(reported), feed.report_count
                for start in range(0, len(reports), self._page_size):
                    if messages := await self._reports(caller, reports[start : start + self._page_size], position):
                        yield messages
                reported = count
            except Unavailable:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _admit(self) -> Caller:
        caller, plan = await self._access.caller(), self._operation.plan
        self._loads = await rehearse(plan, self._context(caller), self._operation.arguments)
        # Subscribers with equal keys share one read. A plain resolver may depend on the caller and the variables.
        own = (caller, self._operation.request) if plan.needs_resolvers else caller.sees_only_own_tasks and caller.id
        self._sharing_key = (plan, repr((self._wanted, self._loads, own)))
        return caller

    def _context(self, caller: Caller) -> Context:
        # `Access` keeps watch on the credential, and a read may be shared with other agents.
        return Context(self._backend, replace(caller, revision=None))

    async def _page(self, caller: Caller, after: int, through: int) -> tuple[list[Message], int]:
        recent = self._feed.since(after)
        if recent is not None and not any(map(self._may_match, recent)):
            return [], through
        read = partial(self._read, caller, after, through, may_be_pruned=recent is None)
        return await self._feed.shared((self._sharing_key, after, through), read)

    async def _read(self, caller: Caller, after: int, through: int, may_be_pruned: bool) -> tuple[list[Message], int]:
        # The statement reads one more than `first`.
        span = relations.events.arguments(self._page_size - 1, cursors.event_cursor(after)) | {"through": through}
        context, page = self._context(caller), Load(relations.events, self._wanted | span)
        rows = (await context.reader.root_field(self._want, self._loads | {self._want.key: page}))["nodes"]
        if may_be_pruned:
            await queries.require_kept(self._feed.session, after)
        positions: list[int] = [row["_position"][-1] for row in rows]
        responses = await self._operation.respond([{self._alias: row} for row in rows], self._loads, context)
        messages = [
            Message(cursors.event_cursor(p), orjson.dumps(r)) for p, r in zip(positions, responses, strict=True)
        ]
        return messages, positions[-1] if len(rows) == self._page_size else through

    async def _reports(self, caller: Caller, outlines: list[EventRow], position: int) -> list[Message]:
        attempt_ids = [outline["subject_id"] for outline in outlines if self._may_match(outline)]

        async def read() -> list[Message]:
            latest = Load(relations.report_events, self._wanted | {"attempt_ids": attempt_ids, "position": position})
            context = self._context(caller)
            rows = await context.reader.root_field(self._event, self._loads | {self._event.key: latest})
            responses = await self._operation.respond([{self._alias: row} for row in rows], self._loads, context)
            return [Message(cursors.event_cursor(position), orjson.dumps(response)) for response in responses]

        key = self._sharing_key, position, *(outline["id"] for outline in outlines)
        return await self._feed.shared(key, read) if attempt_ids else []

    def _may_match(self, outline: EventRow) -> bool:
        """Only saves reading pages that would be empty: the statement decides what matches."""
        task, types = self._wanted["task_id"], self._wanted["types"]
        return (not isinstance(task, str) or task == outline["task_id"]) and (types is None or outline["type"] in types)
