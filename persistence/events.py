"""The feed's order.

A write puts its events in `pending_events`. Numbering them there would let a reader pass one that commits late, so
positions are given afterwards, to committed events only, by whoever holds the workspace's row in `feeds`. A task's
next revision is decided after its last one committed, so the order of arrival keeps revisions in order.

Whoever wants to read the feed publishes first. Writers only announce that there is something to publish.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import asyncpg
from sqlalchemy import BigInteger, Text, delete, func, insert, select, update
from sqlalchemy.dialects.postgresql import ARRAY

from ..domain.rows import EventRow, FeedRow
from .engine import lookups
from .engine.database import Database, Session
from .engine.statements import Statement, constant, exists, in_workspace, json_rows, param, query
from .tables import events, feeds, pending_events

# Servers listen here for the id of a workspace that has new events.
CHANNEL = "claimboard_events"
OUTLINES = 1_000
_BATCH = 5_000
_PING_SECONDS = 10


def _publish() -> Statement:
    waiting = pending_events.alias()
    feed = query(feeds, feeds.c.head).where(exists(waiting)).with_for_update(key_share=True).cte()
    head = select(feed.c.head).scalar_subquery()
    oldest = query(waiting, waiting.c.arrival).order_by(waiting.c.arrival).limit(constant(_BATCH)).cte()
    last = select(func.max(oldest.c.arrival)).scalar_subquery()
    taken = delete(pending_events).where(
        head.is_not(None), in_workspace(pending_events), pending_events.c.arrival <= last
    )
    taken = taken.returning(*pending_events.c).cte()
    facts = [column for column in taken.c if column.name != "arrival"]
    numbered = select(head + func.row_number().over(order_by=taken.c.arrival), *facts)
    placed = insert(events).from_select(["position", *(fact.name for fact in facts)], numbered)
    placed = placed.returning(events.c.position).cte()
    count = select(func.count()).select_from(placed).scalar_subquery()
    advanced = update(feeds).where(count > constant(0), in_workspace(feeds)).values(head=head + count)
    seen = select(func.count()).select_from(oldest).scalar_subquery()
    return Statement(func.greatest(count, seen), oldest, feed, taken, placed, advanced.cte())


def _outlines() -> Statement:
    names = ("position", "type", "occurred_at", "actor_id", "task_id", "subject_id")
    later = query(events, *(events.c[name] for name in names)).where(events.c.position > param("after", BigInteger()))
    return Statement(json_rows(later.order_by(events.c.position).limit(constant(OUTLINES))))


def _announce() -> Statement:
    workspace = func.unnest(param("workspace_ids", ARRAY(Text))).column_valued()
    return Statement(select(func.count(func.pg_notify(constant(CHANNEL), workspace))).scalar_subquery())


_ANNOUNCE = _announce()
_PUBLISH = _publish()
_OUTLINES = _outlines()


async def announce(session: Session, workspace_ids: list[str]) -> None:
    await session.run(_ANNOUNCE, workspace_ids=workspace_ids)


async def publish(session: Session) -> None:
    """On return, every event that had committed is in the feed."""
    while await session.run(_PUBLISH) == _BATCH:
        pass


async def extent(session: Session) -> FeedRow:
    (feed,) = await lookups.rows(session, feeds)
    return feed


async def outlines(session: Session, after: int) -> list[EventRow]:
    """The next events, in no more detail than it takes to know whom they concern."""
    return await session.run(_OUTLINES, after=after)


async def listen(database: Database, on_news: Callable[[str], None]) -> None:
    """Passes on the id of each workspace that is announced, until the connection is lost."""
    connection, lost = await database.new_connection(), asyncio.Event()
    try:
        if database.is_pooled:
            # The connection that listened would go on to serve others, so there is nothing to do.
            connection.terminate()
            await lost.wait()
        connection.add_termination_listener(lambda _: lost.set())
        await connection.add_listener(CHANNEL, lambda *notice: on_news(notice[-1]))
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(lost.wait(), _PING_SECONDS)
            await connection.execute("SELECT", timeout=_PING_SECONDS)
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise database.disconnected() from error
    finally:
        connection.terminate()
