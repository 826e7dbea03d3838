"""The tools as an MCP server, over standard input and output or one HTTP exchange."""

import re
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from jsonschema import Draft202012Validator
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import Receive, Scope, Send

from ...domain import limits
from ...domain.callers import ANY_CLIENT
from ...domain.refusals import InvalidInput
from ...domain.vocabulary import camel_case
from ..connection import ApiError, Connection
from ..operations import JsonObject
from .arguments import MAX_WAIT_SECONDS
from .results import as_text
from .spelling import for_agent
from .tools import INSTRUCTIONS, TOOLS, may_start_claim

_VERSION = version("claimboard")
_LISTING = [
    types.Tool(
        name=name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(read_only_hint=True) if tool.read_only else None,
    )
    for name, tool in TOOLS.items()
]
_VALIDATORS: dict[str, Any] = {name: Draft202012Validator(tool.schema) for name, tool in TOOLS.items()}
# The API's messages name its own fields.
_ARGUMENT_NAMES = {camel_case(name): name for tool in TOOLS.values() for name in tool.schema["properties"]}
_LONGEST_PROBLEM = 300
_NO_SESSION = (
    "This call has no MCP session, so you cannot be told from other clients of this agent, and a replayed claim never "
    "reads as valid. Use one only if you are retrying a key that no other client could choose; otherwise use a new key."
)


async def serve_stdio(connection: Connection) -> None:
    server = _server(connection, session_id=uuid4().hex)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def serve_exchange(
    connection: Connection, session_id: str | None, scope: Scope, receive: Receive, send: Send, *, ask_for_session: bool
) -> None:
    """Answers one ASGI request. Nothing outlives it, so a caller that hangs up cancels its tool."""
    server = _server(connection, session_id)
    if ask_for_session:
        _offer_only_sessions(server)
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=limits.REQUEST_BYTES
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)


def _offer_only_sessions(server: Server) -> None:
    """Leaves the sessionless revisions out of discovery, since nothing in their requests identifies a client."""

    async def discover(*_: object) -> types.DiscoverResult:
        versions = list(HANDSHAKE_PROTOCOL_VERSIONS)
        return types.DiscoverResult(supported_versions=versions, capabilities=server.get_capabilities())

    server.add_request_handler("server/discover", types.RequestParams, discover)


def _server(connection: Connection, session_id: str | None) -> Server:
    connection = connection.as_client(session_id or ANY_CLIENT, MAX_WAIT_SECONDS)

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_LISTING)

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"There is no such tool. These exist: {', '.join(TOOLS)}.")
        arguments = call.arguments or {}
        warning = {"warning": _NO_SESSION} if session_id is None and may_start_claim(call.name, arguments) else {}
        try:
            result = await TOOLS[call.name].run(connection, _checked(call.name, arguments))
        except ApiError as error:
            return _reply(_refusal(error) | warning, is_error=True)
        return _reply(result | warning, is_error="errors" in result)

    return Server(
        "claimboard",
        version=_VERSION,
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda name: TOOLS[name].schema if name in TOOLS else None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _checked(tool: str, arguments: JsonObject) -> JsonObject:
    # Models often send null for an argument that they mean to leave out.
    given = {name: value for name, value in arguments.items() if value is not None}
    problems = [
        (".".join(map(str, error.path)) or "arguments", error.message[-_LONGEST_PROBLEM:])
        for error in _VALIDATORS[tool].iter_errors(given)
    ]
    if problems:
        refusal = InvalidInput(problems)
        raise ApiError(refusal.code, str(refusal), **refusal.details)
    return given


def _refusal(error: ApiError) -> JsonObject:
    details = for_agent(error.details)
    for problem in details.get("problems", ()):
        problem.update({part: _respelled(text) for part, text in problem.items()})
    return {"code": error.code.lower(), "message": _respelled(error.message)} | details


def _respelled(text: str) -> str:
    """A quoted line is someone's own text, such as an instruction, and stays as it is."""
    return re.sub(r"(?m)^>.*|\w+", lambda word: _ARGUMENT_NAMES.get(word[0], word[0]), text)


def _reply(result: JsonObject, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=as_text(result))], structured_content=result, is_error=is_error
    )
