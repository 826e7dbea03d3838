"""The workspace as a whole: its settings, totals and events."""

from typing import Annotated

import strawberry

from ...domain import limits
from ...domain.errors import ForbiddenRead
from ...domain.vocabulary import CustomFieldType, EventType, Role, TaskStatus, UsageGrouping
from ...persistence import computed, entities, events, relations, usage
from ...persistence.selection.builder import SAME_ROW, to_one
from ...resolvers.core.arguments import refuse_requesters
from ...resolvers.core.context import Info
from ..core.fields import field, loaded, loading
from ..core.objects import Stored
from ..core.relay import After, Connection, First, Node
from ..core.scalars import DateTime
from ..tasks.types import DeletedUsageEntry, Task, Usage, UsageEntry
from ..webhooks.types import Webhook
from .inputs import WorkspaceSettings
from .members import Agent, Team

_Since = Annotated[DateTime | None, strawberry.argument("Only from this time on.")]
_Until = Annotated[DateTime | None, strawberry.argument("Only before this time.")]
_GroupBy = Annotated[UsageGrouping | None, strawberry.argument("What to total by. Null gives a single total.")]
_IncludeRevoked = Annotated[bool, strawberry.argument("Include revoked agents.")]


@strawberry.type(description="A field that an admin has added to tasks.")
class CustomField(Stored):
    entity = entities.CUSTOM_FIELD

    key: str = field("The name under which tasks hold its value.")
    type: CustomFieldType = field("The values that it takes.")
    options: list[str] = field("The choices of a SELECT or MULTI_SELECT field.")


@strawberry.type(description="The usage of one agent, team or model.")
class UsageTotal:
    agent: Agent | None = loaded("The agent, when grouped by agent.", to_one("agent_id"))
    team: Team | None = loaded("The team, when grouped by team; null for tasks that had none.", to_one("team_id"))
    model: str | None = field("The model, when grouped by model; null for entries that named none.")
    usage: Usage = field("The sum.", SAME_ROW)


@strawberry.type(description="A tenant. A credential belongs to exactly one, and reaches nothing outside it.")
class Workspace(WorkspaceSettings, Node):
    entity = entities.WORKSPACE

    now: DateTime = loaded("The time by the database's clock, on which leases run.", computed.now)
    custom_fields: list[CustomField] = loaded(
        "Its custom fields, by key.", relations.custom_fields, length=limits.CUSTOM_FIELDS
    )

    @loading("Its members, oldest first.")
    async def agents(
        self, info: Info, include_revoked: _IncludeRevoked = False, first: First = 20, after: After = None
    ) -> Connection[Agent]:
        refuse_requesters(info.context.caller, "lists of agents")
        return await info.context.page(Agent, relations.agents, self, first, after, include_revoked=include_revoked)

    @loading("Its teams, oldest first. A requester gets only their own and their tasks'.")
    async def teams(self, info: Info, first: First = 20, after: After = None) -> Connection[Team]:
        return await info.context.page(Team, relations.teams, self, first, after)

    @loading("Its webhooks, oldest first. For admins.")
    async def webhooks(self, info: Info, first: First = 20, after: After = None) -> Connection[Webhook]:
        if info.context.caller.role != Role.ADMIN:
            raise ForbiddenRead("Only admins see webhooks. Ask an admin.")
        return await info.context.page(Webhook, relations.webhooks, self, first, after)

    @loading("Usage, newest first.")
    async def usage_entries(
        self, info: Info, since: _Since = None, until: _Until = None, first: First = 20, after: After = None
    ) -> Connection[UsageEntry]:
        source = usage.entries_of_workspace
        return await info.context.page(UsageEntry, source, self, first, after, since=since, until=until)

    @loading("The usage of deleted tasks, newest first.")
    async def deleted_usage_entries(
        self, info: Info, since: _Since = None, until: _Until = None, first: First = 20, after: After = None
    ) -> Connection[DeletedUsageEntry]:
        source = usage.entries_of_deleted_tasks
        return await info.context.page(DeletedUsageEntry, source, self, first, after, since=since, until=until)

    @loading("Usage recorded in a period, costliest first.", weight=5 * limits.SEARCH_WEIGHT, length=limits.TEAMS)
    async def usage_totals(
        self, info: Info, group_by: _GroupBy = None, since: _Since = None, until: _Until = None
    ) -> list[UsageTotal]:
        return await info.context.load(
            list[UsageTotal], usage.totals, self, group_by=group_by, since=since, until=until
        )

    @loading("The present end of the event feed. Select it before the data.")
    async def event_cursor(self, info: Info) -> str:
        await events.publish(info.context.session)
        return await info.context.load(str, computed.cursor_of_feed, self)


@strawberry.type(description="Something that happened. It names what changed, and holds none of users' text.")
class Event(Stored):
    entity = entities.EVENT

    id: strawberry.ID = field("A UUID, version 7.")
    cursor: str = field("Pass as `after` to continue after this event.", computed.cursor_of_event)
    type: EventType = field("What happened.")
    occurred_at: DateTime = field("When.")
    actor: Agent | None = loaded("Who did it; null if the server did.", to_one("actor_id"))
    task_id: strawberry.ID | None = field("The task that it is about.")
    task: Task | None = loaded("That task as it is now; null once deleted.", to_one("task_id"))
    record_id: strawberry.ID | None = field("The record that it is about.")
    subject_id: strawberry.ID | None = field("The activity, usage entry, agent, team or other thing that it is about.")
    revision: int | None = field("The revision that the change made; null if it made none.")
    previous_status: TaskStatus | None = field("The task's status before.")
    status: TaskStatus | None = field("The task's status after.")
    changed_fields: list[str] = field("The names of the fields that changed.", computed.changed_fields)
