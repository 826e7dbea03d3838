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

from ...domain.callers import Caller
from ...domain.errors import BadUserInput, Unavailable
from ...domain.vocabulary import Input
from ...persistence import events
from ...persistence.engine.database import Session
from ...persistence.selection.builder import Selection, Want
from ...persistence.selection.reader import Reader
from ...resolvers import reads
from ...resolvers.events.feeds import Feed
from ..execution.operations import Operation
from .access import Access

_PAGE = 50
_RETRY_SECONDS = 1


class Message(NamedTuple):
    # None for the answer to a query or mutation.
    cursor: str | None
    response: bytes


class Subscription:
    def __init__(self, operation: Operation, feed: Feed, access: Access) -> None:
        self._operation, self._feed, self._access = operation, feed, access
        fields = [field for field in operation.plan.root.fields if field.want]
        if not fields:
            raise BadUserInput("Subscribe to `events`.")
        self._field = fields[0]
        assert self._field.want
        self._key = self._field.want.key
        page = Selection("Connection", (Want("nodes", "nodes", self._field.want.below), Want("page_info", "page_info")))
        self._want = self._field.want._replace(below=(page,))

    async def pages(self, resume_from: str | None) -> AsyncGenerator[list[Message]]:
        """The first is empty, and marks the moment from which nothing will be missed."""
        feed = self._feed
        await feed.catch_up()
        position = feed.head
        caller = await self._admit()
        await self._operation.prepare(Reader(self._session(caller), self._arguments))
        if after := reads.event_position(resume_from) if resume_from else self._arguments[self._key]["after"]:
            position = after["tie"]
            reads.require_kept(position, await events.extent(feed.session))
        yield []
        while True:
            if position >= feed.head:
                await feed.advanced.wait()
                continue
            try:
                if await self._access.caller() != caller:
                    caller = await self._admit()
                messages, position = await self._page(caller, position, feed.head)
            except Unavailable:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if messages:
                yield messages

    async def _admit(self) -> Caller:
        caller = await self._access.caller()
        self._arguments = self._operation.plan.arguments(caller, self._operation.variables)
        self._page_size = max(1, min(_PAGE, self._operation.plan.times_within_limit(self._arguments)))
        wanted = self._arguments | {self._key: self._arguments[self._key] | {"after": None, "resume_from": None}}
        self._likeness = (self._operation.plan, repr(wanted), caller.sees_only_own_tasks and caller.id)
        return caller

    def _session(self, caller: Caller) -> Session:
        # `Access` keeps watch on the credential, and a read may be shared with other agents.
        return Session(self._feed.session.database, replace(caller, revision=None))

    async def _page(self, caller: Caller, after: int, through: int) -> tuple[list[Message], int]:
        recent = self._feed.since(after)
        if recent is not None and not any(map(partial(_may_match, self._arguments[self._key]), recent)):
            return [], through
        read = partial(self._read, caller, after, through, may_be_pruned=recent is None)
        return await self._feed.shared((self._likeness, after, through), read)

    async def _read(self, caller: Caller, after: int, through: int, may_be_pruned: bool) -> tuple[list[Message], int]:
        span = {"first": self._page_size - 1, "after": {"band": 0, "key": None, "tie": after}, "through": through}
        arguments = self._arguments | {self._key: self._arguments[self._key] | span}
        rows = (await Reader(self._session(caller), arguments).root_field(self._want))["nodes"]
        if may_be_pruned:
            reads.require_kept(after, await events.extent(self._feed.session))
        positions: list[int] = [row["_position"][-1] for row in rows]
        responses = self._operation.respond_to_each([{self._field.key: row} for row in rows], arguments)
        messages = [Message(reads.event_cursor(p), orjson.dumps(r)) for p, r in zip(positions, responses, strict=True)]
        return messages, positions[-1] if len(rows) == self._page_size else through


def _may_match(wanted: Input, outline: Input) -> bool:
    """Only saves reading pages that would be empty: the statement decides what matches."""
    task = wanted["task_id"]
    of_task = not isinstance(task, str) or task == outline["task_id"]
    return of_task and (wanted["types"] is None or outline["type"] in wanted["types"])
