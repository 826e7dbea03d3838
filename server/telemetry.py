"""Gives each request an id, and reports it to whichever of the log, metrics and traces are on."""

import re
import secrets
import time
from collections.abc import Callable

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from .logs import Served, served, serving

_HEADER = "X-Request-Id"
_ACCEPTED_ID = re.compile(r"[\w.=-]{1,64}", re.ASCII)

# Told of each request, its status, and how many seconds it took.
Observer = Callable[[web.Request, Served, int, float], None]

log = structlog.get_logger()


def observe(app: web.Application, observers: list[Observer]) -> None:
    app.middlewares.append(_middleware(observers))
    app.on_response_prepare.append(_send_id)


def log_request(request: web.Request, what: Served, status: int, seconds: float) -> None:
    details = {"field": what.field, "outcome": what.outcome, "status": status, "ms": round(seconds * 1000, 1)}
    log.info("request", method=request.method, route=route_of(request), **details)


def route_of(request: web.Request) -> str:
    """Never the URL, which can hold a query."""
    resource = request.match_info.route.resource
    return resource.canonical if resource else ""


def _middleware(observers: list[Observer]) -> Middleware:
    @web.middleware
    async def identify(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get(_HEADER)
        what = Served(given if given and _ACCEPTED_ID.fullmatch(given) else secrets.token_hex(8))
        serving.set(what)
        # As proxies report a client that hung up.
        started, status = time.perf_counter(), 499
        try:
            response = await handler(request)
            status = response.status
            return response
        except Exception as error:
            status = error.status if isinstance(error, web.HTTPException) else 500
            raise
        finally:
            for observer in observers:
                observer(request, what, status, time.perf_counter() - started)

    return identify


async def _send_id(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers[_HEADER] = served().request_id
