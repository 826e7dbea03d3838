from collections.abc import AsyncGenerator
from typing import Annotated

import strawberry
from strawberry import ID, argument

from ..domain import limits, search, validation
from ..domain.errors import BadUserInput
from ..domain.vocabulary import Direction, RecordType, Role, TaskStatus
from ..persistence import relations, task_lists
from ..persistence.selection.builder import Arguments
from ..resolvers.core.arguments import checked_argument, refuse_requesters
from ..resolvers.core.context import Info
from ..resolvers.events import queries as event_queries
from ..resolvers.tasks import filters
from .core.arguments import TASK_OR_ID, IncludeArchived, RecordId, TaskId
from .core.fields import Hints, loading, without_null_defaults
from .core.relay import After, Connection, First, Node, Offset
from .tasks.filters import Filter, TaskOrder
from .tasks.types import Attempt, Brief, Link, Record, StatusCount, Task
from .workspace.inputs import WhichEvents
from .workspace.members import Agent
from .workspace.types import Event, Workspace

_AnyId = Annotated[ID, argument(TASK_OR_ID.description)]
_OrderBy = Annotated[TaskOrder | None, argument("The order. By default, title ascending, ignoring case.")]


@strawberry.type(description="Reads. Each sees every write that was acknowledged before it began.")
class Query:
    @loading("The agent whose credential this request carries.")
    async def viewer(self, info: Info) -> Agent:
        return await info.context.load(Agent, relations.viewer, None)

    @loading("That agent's workspace.")
    async def workspace(self, info: Info) -> Workspace:
        return await info.context.load(Workspace, relations.workspace, None)

    @loading("Anything by its id, archived or not; null if there is none.")
    async def node(self, info: Info, id: _AnyId) -> Node | None:
        ref, for_admin = checked_argument("id", id, validation.task_ref), info.context.caller.role == Role.ADMIN
        return await info.context.load(Node | None, relations.node, None, id=ref, for_admin=for_admin)

    @loading("One task; null if there is none.")
    async def task(self, info: Info, id: TaskId, include_archived: IncludeArchived = False) -> Task | None:
        ref = checked_argument("id", id, validation.task_ref)
        return await info.context.load(Task | None, relations.named, None, id=ref, include_archived=include_archived)

    @loading("Finds tasks.", weight=limits.SEARCH_WEIGHT)
    async def tasks(
        self,
        info: Info,
        filter: Filter = None,
        order_by: _OrderBy = None,
        first: First = 20,
        after: After = None,
        offset: Offset = None,
    ) -> Connection[Task]:
        order = order_by or TaskOrder()
        source = task_lists.in_order(order.sort, order.direction, order.emergency_first)
        wanted = await filters.of_query(info.context, filter)
        return await info.context.page(Task, source, None, first, after, offset, **wanted)

    @loading("How many tasks match, for every status.", weight=5 * limits.SEARCH_WEIGHT, length=len(TaskStatus))
    async def task_counts(self, info: Info, filter: Filter = None) -> list[StatusCount]:
        wanted = await filters.of_query(info.context, filter)
        return await info.context.load(list[StatusCount], task_lists.counts_by_status, None, **wanted)

    @loading("The links of a task, of a record, or between the two.")
    async def links(
        self,
        info: Info,
        task_id: Annotated[ID | None, argument("The task's id or number.")] = None,
        record_id: Annotated[ID | None, argument("The record's id.")] = None,
        include_archived: IncludeArchived = False,
        first: First = 20,
        after: After = None,
    ) -> Connection[Link]:
        refuse_requesters(info.context.caller, "links to records")
        if task_id is None and record_id is None:
            raise BadUserInput("Give taskId, recordId or both.")
        ends = {
            "task_id": checked_argument("taskId", task_id, validation.task_ref),
            "record_id": checked_argument("recordId", record_id, validation.uuid),
        }
        source = relations.links_by_record if task_id is None else relations.links_by_task
        return await info.context.page(Link, source, None, first, after, **ends, include_archived=include_archived)

    @loading("A task's attempts, newest first; null if there is no such task.")
    async def attempts(
        self,
        info: Info,
        task_id: TaskId,
        include_archived: IncludeArchived = False,
        first: First = 20,
        after: After = None,
        offset: Offset = None,
    ) -> Connection[Attempt] | None:
        task = {"id": checked_argument("taskId", task_id, validation.task_ref), "include_archived": include_archived}
        return await info.context.page(Attempt, relations.attempts_of_named_task, None, first, after, offset, **task)

    @loading("A record's brief; null if it is archived or absent.")
    async def brief(self, info: Info, record_id: RecordId) -> Brief | None:
        refuse_requesters(info.context.caller, "records")
        id = checked_argument("recordId", record_id, validation.uuid)
        return await info.context.load(Brief | None, relations.named, None, id=id)

    @loading("One record; null if there is none.")
    async def record(self, info: Info, id: RecordId, include_archived: IncludeArchived = False) -> Record | None:
        refuse_requesters(info.context.caller, "records")
        id = checked_argument("id", id, validation.uuid)
        return await info.context.load(Record | None, relations.named, None, id=id, include_archived=include_archived)

    @loading("Finds records, in order of name.", weight=limits.SEARCH_WEIGHT)
    async def records(
        self,
        info: Info,
        type: Annotated[RecordType | None, argument("Only those of this type.")] = None,
        query: Annotated[str | None, argument("A literal piece of the name, ignoring case; or an id.")] = None,
        include_archived: IncludeArchived = False,
        first: First = 20,
        after: After = None,
    ) -> Connection[Record]:
        refuse_requesters(info.context.caller, "records")
        text: str = checked_argument("query", query, validation.text(limits.TITLE, blank=True)) or ""
        id = text.strip().lower() if validation.UUID_FORM.fullmatch(text.strip()) else None
        wanted: Arguments = {
            "type": type,
            "piece": search.fold(text) or None,
            "id": id,
            "include_archived": include_archived,
        }
        return await info.context.page(Record, relations.records, None, first, after, **wanted)

    @loading(
        "The feed, from the oldest event kept. Following cursors upwards gives every event exactly once.",
        weight=limits.SEARCH_WEIGHT,
    )
    async def events(
        self,
        info: Info,
        filter: WhichEvents = None,
        direction: Annotated[Direction, argument("Ascending or descending.")] = Direction.ASC,
        first: First = 20,
        after: After = None,
    ) -> Connection[Event]:
        return await event_queries.page(info.context, filter, direction, first, after)


@strawberry.type(description="Served over a WebSocket (graphql-transport-ws) or as Server-Sent Events.")
class Subscription:
    @without_null_defaults
    @strawberry.subscription(
        description="Every event after the cursor, or from now if there is none: each once, in the feed's order. "
        "ATTEMPT_REPORTED events come in between. They are not kept, and repeat the cursor of the event before.",
        metadata={Hints: Hints()},
    )
    async def events(self, info: Info, filter: WhichEvents = None, after: After = None) -> AsyncGenerator[Event, None]:
        async for event in event_queries.follow(info.context, filter, after):
            yield event
