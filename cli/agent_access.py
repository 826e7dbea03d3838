"""Who `mcp` and `work` act as. It is never the local admin, unless they are handed that token."""

import fcntl
import hashlib
import os
from pathlib import Path

from ..client import agents, lookups
from ..client.connection import Connection, RequestFailed
from ..client.generated.agents import create
from ..client.orders import CLAIM_ID
from ..domain.errors import Unauthenticated
from ..domain.vocabulary import AgentKind, Role
from . import access, local_access
from .access import Access, Exit


def find(name: str | None, usual_name: str) -> Access:
    """CLAIMBOARD_TOKEN's agent, or else an AI contributor that is made on first use."""
    found = access.find()
    if found.is_fallback and found.data_dir:
        return Access(found.url, _local_token(found, found.data_dir, name or usual_name), found.data_dir)
    # Within a worker's command, only the worker's agent can use the claim.
    if name and CLAIM_ID not in os.environ:
        access.fail("CLAIMBOARD_TOKEN already says who to act as. Unset it, or leave out --as.", Exit.BAD_INPUT)
    return found


def _local_token(admin: Access, data_dir: Path, name: str) -> str:
    file = f"agent-token-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"

    async def find_or_create(connection: Connection) -> str:
        if token := local_access.read(data_dir, file):
            return await _unless_revoked(Access(admin.url, token, data_dir), name, data_dir / file)
        if any(agent["name"].casefold() == name.casefold() for agent in await lookups.agents(connection)):
            advice = "Set CLAIMBOARD_TOKEN to its token, or use another --as."
            access.fail(f"There is already an agent called {name}. {advice}", Exit.BAD_INPUT)
        request = create({"name": name, "kind": AgentKind.AI, "role": Role.CONTRIBUTOR})
        token = (await agents.issue_token(connection, request))["token"]
        local_access.write(data_dir, file, token)
        return token

    # Commands that start together must not make an agent each.
    with (data_dir / "agent-tokens.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return access.run(find_or_create, admin)


async def _unless_revoked(agent: Access, name: str, file: Path) -> str:
    try:
        async with agent.connect() as connection:
            await lookups.agent_id(connection, "me")
    except RequestFailed as error:
        if error.code != Unauthenticated.code:
            raise
        access.fail(f"{name} was revoked or given another token. Put that in {file}, or use another --as.", Exit.DENIED)
    return agent.token
