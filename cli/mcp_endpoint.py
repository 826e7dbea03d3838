"""The server with `/mcp` beside `/graphql`. Its tools call the API as any client would, but within the process."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from functools import partial
from importlib import import_module
from typing import Any

import aiohttp_cors
import orjson
from aiohttp import hdrs, web

from ..client.connection import Connection
from ..client.operations import JsonObject
from ..domain.callers import Caller
from ..persistence import cancellations
from ..persistence.engine.database import Session
from ..server import http, telemetry
from ..server.api import API, Api, failure, parse_request
from ..server.app import create_app
from ..server.settings import Settings
from .mcp_sessions import SESSION_HEADER, Exchange, new_session_id

_Message = MutableMapping[str, Any]

_WHO_AM_I = parse_request({"query": "{ viewer { id } }"})


def create_app_with_mcp(settings: Settings, serving_url: str) -> web.Application:
    async def handle(request: web.Request) -> web.Response:
        origin = request.headers.get(hdrs.ORIGIN)
        if origin is not None and not {origin, "*"} & {*settings.cors_origins}:
            raise web.HTTPForbidden(text="This origin is not among CLAIMBOARD_CORS_ORIGINS.")
        try:
            return await _admit(request)
        except Exception as error:
            return http.refusal(error)

    app = create_app(settings, serving_url)
    route = app.router.add_route(hdrs.METH_POST, "/mcp", telemetry.observed(app, handle))
    if settings.cors_origins:
        app[aiohttp_cors.APP_CONFIG_KEY].add(route)
    return app


async def _admit(request: web.Request) -> web.Response:
    api, authorization = request.app[API], request.headers.get(hdrs.AUTHORIZATION, "")
    # Credentials are cached, so it takes a query to notice that one has been revoked.
    await api.execute(authorization, _WHO_AM_I)
    caller = (await api.credentials.check(authorization)).caller
    body = await http.read_body(request, caller.id)
    with api.admission.holding(caller.id, len(body)):
        exchange = Exchange.of(request, body)
        if call_id := exchange.cancelled_call_id:
            await cancellations.record(Session(api.database, Caller(caller.workspace_id, caller.id)), call_id)
        connection = Connection(partial(_execute, api, authorization, exchange.call_id), patience=0)
        return await _answer(connection, exchange, request, body)


async def _answer(connection: Connection, exchange: Exchange, request: web.Request, body: bytes) -> web.Response:
    # The SDK loads on first use, and in a thread so that other requests go on meanwhile.
    await asyncio.to_thread(import_module, "..client.mcp.server", __package__)
    from ..client.mcp.server import serve_exchange

    application = partial(serve_exchange, connection, exchange.session_id, ask_for_session=exchange.can_fall_back)
    response = await _call_asgi(application, request, body)
    if exchange.opens_session:
        response.headers[SESSION_HEADER] = new_session_id()
    return response


async def _execute(api: Api, authorization: str, call_id: str | None, request: JsonObject) -> JsonObject:
    try:
        response = await api.execute(authorization, parse_request(request)._replace(call_id=call_id))
    except Exception as error:
        response = failure(error)
    return orjson.loads(orjson.dumps(response))


async def _call_asgi(application: Callable[..., Awaitable[None]], request: web.Request, body: bytes) -> web.Response:
    incoming: asyncio.Queue[_Message] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    sent: list[_Message] = []

    async def send(message: _Message) -> None:
        sent.append(message)

    headers = [(name.lower(), value) for name, value in request.raw_headers]
    scope = {"type": "http", "method": request.method, "path": request.path, "query_string": b"", "headers": headers}
    await application(scope, incoming.get, send)
    start, *parts = sent
    return web.Response(
        status=start["status"],
        headers=[(name.decode(), value.decode()) for name, value in start["headers"]],
        body=b"".join(part.get("body", b"") for part in parts),
    )
