"""GraphQL over WebSocket, by the `graphql-transport-ws` protocol. Strawberry keeps the protocol's state."""

import asyncio
import json
from contextlib import aclosing, suppress
from datetime import timedelta
from typing import Any, cast

import orjson
from aiohttp import WSCloseCode, hdrs, web
from strawberry import UNSET
from strawberry.aiohttp.views import AiohttpWebSocketAdapter
from strawberry.exceptions import ConnectionRejectionError
from strawberry.http.exceptions import WebSocketDisconnected
from strawberry.subscriptions import GRAPHQL_TRANSPORT_WS_PROTOCOL
from strawberry.subscriptions.protocols.graphql_transport_ws.handlers import BaseGraphQLTransportWSHandler

from ...domain import limits
from ...domain.errors import LimitExceeded, Unauthenticated, Unavailable
from ..api import API, Api, MalformedRequest, failure, parse_json, parse_request
from ..execution.errors import JsonObject
from ..execution.operations import Request

_HEARTBEAT_SECONDS = 20
_INIT_WAIT = timedelta(seconds=10)
_FORBIDDEN, _UNKNOWN_SUBPROTOCOL = 4403, 4406


async def handle(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(
        protocols=[GRAPHQL_TRANSPORT_WS_PROTOCOL],
        heartbeat=_HEARTBEAT_SECONDS,
        max_msg_size=limits.REQUEST_BYTES,
        # It would cost each socket some hundreds of kilobytes.
        compress=False,
    )
    await socket.prepare(request)
    if socket.ws_protocol is None:
        await socket.close(code=_UNKNOWN_SUBPROTOCOL, message=b"Use the subprotocol graphql-transport-ws")
    else:
        await _Connection(request, socket).serve()
    return socket


class _Connection(BaseGraphQLTransportWSHandler[Any, None]):
    def __init__(self, request: web.Request, socket: web.WebSocketResponse) -> None:
        # It is its own view, and runs operations itself in place of a schema.
        view = cast(Any, self)
        super().__init__(view, AiohttpWebSocketAdapter(view, request, socket), {}, None, cast(Any, None), _INIT_WAIT)
        self._api: Api = request.app[API]
        self._authorization = request.headers.get(hdrs.AUTHORIZATION, "")
        self._agent_id: str | None = None
        self._guard: asyncio.Task[None] | None = None

    async def serve(self) -> None:
        try:
            await self.handle()
        finally:
            if self._guard:
                self._guard.cancel()

    def encode_json(self, message: JsonObject) -> str:
        return orjson.dumps(message).decode()

    def decode_json(self, text: str) -> JsonObject:
        with suppress(MalformedRequest, orjson.JSONEncodeError):
            message = parse_json(text)
            payload = message.get("payload") if isinstance(message, dict) else ""
            if isinstance(payload, dict | None) and isinstance(message.get("id", ""), str):
                # These two are sent back.
                orjson.dumps([message.get("id"), message.get("type")])
                return message | {"payload": payload or {}}
        raise json.JSONDecodeError("not a message", text, 0)

    async def on_ws_connect(self, context: JsonObject) -> object:
        given = {name.lower(): value for name, value in context["connection_params"].items()}
        self._authorization = str(given.get("authorization") or self._authorization)
        try:
            self._api.credentials.forget(self._authorization)
            self._agent_id = (await self._api.credentials.check(self._authorization)).caller.id
        except Unauthenticated:
            raise ConnectionRejectionError from None
        except Unavailable:
            await self.websocket.close(WSCloseCode.TRY_AGAIN_LATER, "The server is unavailable")
            raise WebSocketDisconnected from None
        self._guard = asyncio.create_task(self._close_when_over())
        return UNSET

    async def _close_when_over(self) -> None:
        try:
            await self._api.stay_connected(self._authorization)
            code, reason = WSCloseCode.GOING_AWAY, "The server is stopping"
        except Unauthenticated:
            code, reason = _FORBIDDEN, "The credential is no longer valid"
        except Unavailable:
            code, reason = WSCloseCode.TRY_AGAIN_LATER, "The server is unavailable"
        await asyncio.shield(self.websocket.close(code, reason))

    async def run_operation(self, operation: Any) -> None:
        given = {"query": operation.query, "variables": operation.variables, "operationName": operation.operation_name}
        ending: JsonObject = {"type": "complete"}
        try:
            if len(self.operations) > limits.OPERATIONS_ON_A_SOCKET:
                raise LimitExceeded(f"A socket is limited to {limits.OPERATIONS_ON_A_SOCKET} operations at once.")
            with self._api.admission.holding(self._agent_id, len(json.dumps(given))):
                await self._relay(operation, parse_request(given))
        except WebSocketDisconnected:
            return
        except Exception as error:
            ending = {"type": "error", "payload": failure(error)["errors"]}
        with suppress(WebSocketDisconnected):
            await operation.send_operation_message({"id": operation.id} | ending)

    async def _relay(self, operation: Any, request: Request) -> None:
        async with aclosing(self._api.stream(self._authorization, request)) as pages:
            async for page in pages:
                for message in page:
                    payload = orjson.Fragment(message.response)
                    await operation.send_operation_message({"id": operation.id, "type": "next", "payload": payload})
