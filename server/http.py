"""GraphQL over HTTP, as its specification has it."""

from functools import lru_cache

import orjson
from aiohttp import hdrs, web

from ..domain import limits
from ..domain.errors import BadUserInput, LimitExceeded
from ..domain.vocabulary import Row
from .api import API, MalformedRequest, MutationByGet, failure, parse_json, parse_request
from .execution.errors import INTERNAL
from .execution.operations import Request
from .live import sse, websocket

_JSON, _GRAPHQL_JSON = "application/json", "application/graphql-response+json"
_STATUS_OF_CODE = {"UNAUTHENTICATED": 401, "RATE_LIMITED": 429, INTERNAL: 500, "UNAVAILABLE": 503}
_HEADERS_OF_STATUS = {
    401: {hdrs.WWW_AUTHENTICATE: "Bearer"},
    405: {hdrs.ALLOW: "POST"},
    429: {hdrs.RETRY_AFTER: "1"},
    503: {hdrs.RETRY_AFTER: "1"},
}


class _NotJson(BadUserInput):
    pass


class _BodyTooLarge(LimitExceeded):
    def __init__(self) -> None:
        super().__init__(f"The request is past the limit of {limits.REQUEST_BYTES // 2**20} MiB. Send it in parts.")


_STATUS_OF_ERROR: dict[type, int] = {MalformedRequest: 400, MutationByGet: 405, _BodyTooLarge: 413, _NotJson: 415}


async def handle(request: web.Request) -> web.StreamResponse:
    headers, api = request.headers, request.app[API]
    if headers.get(hdrs.UPGRADE, "").lower() == "websocket":
        return await websocket.handle(request)
    media_type = _media_type(headers.get(hdrs.ACCEPT, ""))
    authorization = headers.get(hdrs.AUTHORIZATION, "")
    try:
        # Before the body is read, so that a stranger cannot make the server hold one.
        await api.credentials.check(authorization)
        given, by_get = await read_request(request), request.method != hdrs.METH_POST
        if media_type == sse.MEDIA_TYPE:
            pages = api.stream(authorization, given, by_get=by_get, resume_from=headers.get(hdrs.LAST_EVENT_ID))
            return await sse.respond(request, api, authorization, pages)
        return _response(await api.execute(authorization, given, by_get=by_get), 200, media_type)
    except Exception as error:
        return refusal(error, _GRAPHQL_JSON if media_type == sse.MEDIA_TYPE else media_type)


def refusal(error: Exception, media_type: str = _GRAPHQL_JSON) -> web.Response:
    body = failure(error)
    status = _STATUS_OF_ERROR.get(type(error)) or _STATUS_OF_CODE.get(body["errors"][0]["extensions"]["code"])
    return _response(body, status or (200 if media_type == _JSON else 400), media_type)


def _response(body: Row, status: int, media_type: str) -> web.Response:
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


async def read_request(request: web.Request) -> Request:
    if request.method != hdrs.METH_POST:
        as_json = {
            name: parse_json(request.query[name]) for name in ("variables", "extensions") if request.query.get(name)
        }
        return parse_request({name: request.query.get(name) for name in ("query", "operationName")} | as_json)
    if request.headers.get(hdrs.CONTENT_TYPE) != _JSON and request.content_type != _JSON:
        raise _NotJson("Send the header `Content-Type: application/json`.")
    if (request.content_length or 0) > limits.REQUEST_BYTES:
        raise _BodyTooLarge
    try:
        return parse_request(parse_json(await request.read()))
    except web.HTTPRequestEntityTooLarge:
        raise _BodyTooLarge from None
    except web.RequestPayloadError:
        raise MalformedRequest("The request's body could not be read.") from None
