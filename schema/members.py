from __future__ import annotations

import strawberry

from ..domain.vocabulary import AgentKind, Role
from ..resolvers import reads
from .fields import PAGE, field
from .relay import Connection, Node
from .scalars import DateTime


@strawberry.type(description="A member of the workspace: a person or a program.")
class Agent(Node):
    name: str = field("What it is called.")
    kind: AgentKind = field("A program or a person.")
    role: Role = field("What it may do.")
    subject: str | None = field(
        "The `sub` claim of its JWTs, if it signs in with them. A requester sees only their own."
    )
    teams: Connection[Team] = field("The teams that it is in, oldest first.", reads.TEAMS, **PAGE)
    created_at: DateTime = field("When it joined.")
    revoked_at: DateTime | None = field("When it lost its access for good; null while it has access.")


@strawberry.type(description="A group of agents that tasks can be routed to.")
class Team(Node):
    name: str = field("What it is called.")
    members: Connection[Agent] = field("Its unrevoked agents, oldest first.", reads.AGENTS, **PAGE)
