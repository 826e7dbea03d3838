"""GraphQL over HTTP, as its specification has it."""

import asyncio
from contextlib import suppress
from functools import lru_cache

import orjson
from aiohttp import hdrs, web

from ..domain import limits
from ..domain.errors import BadUserInput, LimitExceeded
from .api import API, MalformedRequest, MutationByGet, failure, parse_json, parse_request
from .execution.errors import INTERNAL, JsonObject
from .execution.operations import Request
from .live import sse, websocket
from .logs import REQUEST_ID, served

_JSON, _GRAPHQL_JSON = "application/json", "application/graphql-response+json"
_BODY_SECONDS = 60
_FITS_IN_A_SOCKET = 256 * 1024
_STATUS_OF_CODE = {"UNAUTHENTICATED": 401, "RATE_LIMITED": 429, INTERNAL: 500, "UNAVAILABLE": 503}
_HEADERS_OF_STATUS = {
    401: {hdrs.WWW_AUTHENTICATE: "Bearer"},
    405: {hdrs.ALLOW: "POST"},
    429: {hdrs.RETRY_AFTER: "1"},
    503: {hdrs.RETRY_AFTER: "1"},
}


class _BodyTooSlow(BadUserInput):
    pass


class _NotJson(BadUserInput):
    pass


class _BodyTooLarge(LimitExceeded):
    def __init__(self) -> None:
        super().__init__(f"The request is past the limit of {limits.REQUEST_BYTES // 2**20} MiB. Send it in parts.")


_STATUS_OF_ERROR: dict[type, int] = {
    MalformedRequest: 400,
    MutationByGet: 405,
    _BodyTooSlow: 408,
    _BodyTooLarge: 413,
    _NotJson: 415,
}


async def handle(request: web.Request) -> web.StreamResponse:
    headers, api = request.headers, request.app[API]
    if headers.get(hdrs.UPGRADE, "").lower() == "websocket":
        return await websocket.handle(request)
    media_type = _media_type(headers.get(hdrs.ACCEPT, ""))
    authorization = headers.get(hdrs.AUTHORIZATION, "")
    try:
        # Before the body is read, so that a stranger cannot make the server hold one.
        caller = (await api.credentials.check(authorization)).caller
        given, by_get = await _read_request(request, caller.id), request.method != hdrs.METH_POST
        with api.admission.holding(caller.id, request.content.total_bytes):
            if media_type == sse.MEDIA_TYPE:
                pages = api.stream(authorization, given, by_get=by_get, resume_from=headers.get(hdrs.LAST_EVENT_ID))
                return await sse.respond(request, api, authorization, pages)
            response = _response(await api.execute(authorization, given, by_get=by_get), 200, media_type)
        if (size := response.content_length or 0) > _FITS_IN_A_SOCKET:
            # Sent here, so that it counts against the agent for as long as its reader takes.
            with api.admission.holding(caller.id, size), suppress(ConnectionError):
                response.headers[REQUEST_ID] = served().request_id
                await response.prepare(request)
                await response.write_eof()
        return response
    except Exception as error:
        return refusal(error, _GRAPHQL_JSON if media_type == sse.MEDIA_TYPE else media_type)


def refusal(error: Exception, media_type: str = _GRAPHQL_JSON) -> web.Response:
    body = failure(error)
    code = served().outcome = body["errors"][0]["extensions"]["code"]
    status = _STATUS_OF_ERROR.get(type(error)) or _STATUS_OF_CODE.get(code)
    return _response(body, status or (200 if media_type == _JSON else 400), media_type)


def _response(body: JsonObject, status: int, media_type: str) -> web.Response:
    headers = {hdrs.CONTENT_TYPE: f"{media_type}; charset=utf-8", hdrs.CACHE_CONTROL: "no-store"}
    return web.Response(body=orjson.dumps(body), status=status, headers=headers | _HEADERS_OF_STATUS.get(status, {}))


@lru_cache(maxsize=64)
def _media_type(accept: str) -> str:
    offered = [entry.replace(" ", "").split(";") for entry in accept.lower().split(",")]
    accepted = [name for name, *parameters in offered if not {"q=0", "q=0.0"} & {*parameters}]
    # A client that can take a stream but names JSON first gets JSON.
    if accepted[:1] == [sse.MEDIA_TYPE]:
        return sse.MEDIA_TYPE
    return _GRAPHQL_JSON if _GRAPHQL_JSON in accepted else _JSON


def _most_bytes(request: web.Request) -> int:
    length = request.content_length
    if length and length > limits.REQUEST_BYTES:
        raise _BodyTooLarge
    return limits.REQUEST_BYTES if length is None or hdrs.CONTENT_ENCODING in request.headers else length


async def _read_request(request: web.Request, agent_id: str | None) -> Request:
    if request.method != hdrs.METH_POST:
        as_json = {
            name: parse_json(request.query[name]) for name in ("variables", "extensions") if request.query.get(name)
        }
        return parse_request({name: request.query.get(name) for name in ("query", "operationName")} | as_json)
    if request.headers.get(hdrs.CONTENT_TYPE) != _JSON and request.content_type != _JSON:
        raise _NotJson("Send the header `Content-Type: application/json`.")
    return parse_request(parse_json(await read_body(request, agent_id)))


async def read_body(request: web.Request, agent_id: str | None) -> bytes:
    try:
        # Most bodies arrive with their headers, and need no timer.
        if request.content.is_eof():
            return await request.read()
        with request.app[API].admission.holding(agent_id, _most_bytes(request)):
            return await asyncio.wait_for(request.read(), _BODY_SECONDS)
    except TimeoutError:
        raise _BodyTooSlow(f"The request's body did not arrive within {_BODY_SECONDS} seconds.") from None
    except web.HTTPRequestEntityTooLarge:
        raise _BodyTooLarge from None
    except web.RequestPayloadError:
        raise MalformedRequest("The request's body could not be read.") from None
