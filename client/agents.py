"""Gives an agent a token, even if a reply is lost."""

from .connection import Connection
from .generated import agents as api
from .operations import WriteOperation


class AgentWithToken(api.Agent):
    token: str


async def issue_token(connection: Connection, operation: WriteOperation[api.Written]) -> AgentWithToken:
    """A replay holds no token, so one whose reply was lost is replaced."""
    result = await connection.write(operation)
    while (token := result["token"]) is None:
        result = await connection.write(api.replace_token({"id": result["agent"]["id"]}))
    return {**result["agent"], "token": token}
