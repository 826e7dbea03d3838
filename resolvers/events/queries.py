"""Reading the feed, a page at a time or as it grows."""

from collections.abc import AsyncGenerator

from ...domain import cursors
from ...domain.errors import BadUserInput, CursorExpired
from ...domain.vocabulary import Direction
from ...persistence import events, relations
from ...persistence.engine.database import Session
from ...persistence.selection.builder import Arguments
from ...schema.core.inputs import checked
from ...schema.core.relay import Connection
from ...schema.workspace.inputs import EventFilter
from ...schema.workspace.types import Event
from ..core.arguments import checked_argument
from ..core.context import Context

LIVE_PAGE = 50


def wanted(filter: EventFilter | None) -> Arguments:
    filter = checked_argument("filter", filter, checked)
    types = None if filter is None or filter.types is None else tuple(sorted(set(filter.types)))
    return {"types": types, "task_id": filter and filter.task_id}


async def require_kept(session: Session, position: int) -> None:
    extent = await events.extent(session)
    if position < extent["pruned_through"]:
        raise CursorExpired("Events after this cursor are no longer kept. Read afresh, from `workspace.eventCursor`.")
    if position > extent["head"]:
        raise BadUserInput("after: this cursor is not from this workspace's feed.")


async def page(
    context: Context, filter: EventFilter | None, direction: Direction, first: int, after: str | None
) -> Connection[Event]:
    arguments = wanted(filter) | {"newest_first": direction == Direction.DESC}
    await events.publish(context.session)
    if after is not None:
        await require_kept(context.session, cursors.event_position(after))
    # An empty page hands the cursor back, so that a loop which follows `endCursor` keeps its place.
    return await context.page(Event, relations.events, None, first, after, resume_from=after, **arguments)


async def follow(context: Context, filter: EventFilter | None, after: str | None) -> AsyncGenerator[Event]:
    """For one subscriber. server/live/subscriptions.py does the same for many, sharing their reads."""
    async with context.backend.feeds.following(context.caller.workspace_id) as feed:
        await feed.catch_up()
        position, reported = feed.head if after is None else cursors.event_position(after), feed.report_count
        while True:
            head, fresh = feed.head, Context(context.backend, context.caller)
            found = await page(fresh, filter, Direction.ASC, LIVE_PAGE, cursors.event_cursor(position))
            for event in found.nodes:
                position = cursors.event_position(event.cursor)
                yield event
            if found.page_info.has_next_page:
                continue
            position, reports, reported = max(position, head), feed.reports_since(reported), feed.report_count
            latest = wanted(filter) | {"attempt_ids": [each["subject_id"] for each in reports], "position": position}
            for event in await fresh.load(list[Event], relations.report_events, None, **latest) if reports else ():
                yield event
            if feed.head <= position and feed.report_count == reported:
                # Not for long, since outside a server nothing else puts new events in the feed.
                await feed.advanced.wait(1)
