from __future__ import annotations

import strawberry

from ...domain.vocabulary import AgentKind, Role
from ...persistence import computed, entities, relations
from ...resolvers.core.arguments import refuse_requesters
from ...resolvers.core.context import Info
from ..core.fields import field, loading
from ..core.relay import After, Connection, First, Node
from ..core.scalars import DateTime


@strawberry.type(description="A member of the workspace: a person or a program.")
class Agent(Node):
    entity = entities.AGENT

    name: str = field("What it is called.")
    kind: AgentKind = field("A program or a person.")
    role: Role = field("What it may do.")
    subject: str | None = field(
        "The `sub` claim of its JWTs, if it signs in with them. A requester sees only their own.", computed.subject
    )
    created_at: DateTime = field("When it joined.")
    revoked_at: DateTime | None = field("When it lost its access for good; null while it has access.")

    @loading("The teams that it is in, oldest first.")
    async def teams(self, info: Info, first: First = 20, after: After = None) -> Connection[Team]:
        return await info.context.page(Team, relations.teams_of_agent, self, first, after)


@strawberry.type(description="A group of agents that tasks can be routed to.")
class Team(Node):
    entity = entities.TEAM

    name: str = field("What it is called.")

    @loading("Its unrevoked agents, oldest first.")
    async def members(self, info: Info, first: First = 20, after: After = None) -> Connection[Agent]:
        refuse_requesters(info.context.caller, "lists of agents")
        return await info.context.page(Agent, relations.members, self, first, after)
