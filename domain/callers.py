"""Who is calling, and the tokens that prove it."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from uuid import UUID

from .vocabulary import WORKING_ROLES, AgentKind, Role

# The client id of a request that could have come from any of the programs that share a credential.
ANY_CLIENT = "*"

_TOKEN = re.compile(r"cb_([0-9a-f]{32})_[A-Za-z0-9_-]{43}")


@dataclass(frozen=True, slots=True)
class Caller:
    workspace_id: str
    # None when the server itself acts.
    id: str | None = None
    role: Role = Role.ADMIN
    kind: AgentKind = AgentKind.AI
    # The agent's revision when its credential was checked. Any change to the agent raises it.
    revision: int | None = None
    # Tells apart the programs that share this agent's credential, where they name themselves.
    client_id: str | None = None
    # Names the call in progress, if its client can cancel it without hanging up.
    call_id: str | None = None

    @property
    def sees_only_own_tasks(self) -> bool:
        return self.role == Role.REQUESTER

    @property
    def oversees(self) -> bool:
        """Whether the caller may overrule other agents' claims and budgets."""
        return self.role == Role.ADMIN or (self.role in WORKING_ROLES and self.kind == AgentKind.HUMAN)

    @property
    def is_ai_contributor(self) -> bool:
        return self.role == Role.CONTRIBUTOR and self.kind == AgentKind.AI


# Enters no workspace that exists.
NO_ONE = Caller("00000000-0000-0000-0000-000000000000")


def new_token(workspace_id: str) -> str:
    # Naming the workspace lets even the lookup of a credential run under row-level security.
    return f"cb_{UUID(workspace_id).hex}_{secrets.token_urlsafe(32)}"


def workspace_of(token: str) -> str | None:
    match = _TOKEN.fullmatch(token)
    return str(UUID(match[1])) if match else None


def token_hash(token: str) -> str:
    # A token has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
