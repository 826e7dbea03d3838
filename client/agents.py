"""An admin's writes on agents."""

from ..domain.vocabulary import Input, Row
from .connection import Connection, Mutation
from .lookups import AGENT

CREATE, UPDATE, REVOKE, REPLACE_TOKEN = (
    Mutation(name, "AgentPayload", f"token agent {{ {AGENT} }}")
    for name in ("agentCreate", "agentUpdate", "agentRevoke", "agentTokenReplace")
)


async def issue_token(connection: Connection, mutation: Mutation, given: Input) -> Row:
    """Gives the agent with its `token`. A replay holds none, so a token whose reply was lost is replaced."""
    result = await connection.write(mutation, given)
    while result["token"] is None:
        result = await connection.write(REPLACE_TOKEN, {"id": result["agent"]["id"]})
    return result["agent"] | {"token": result["token"]}
