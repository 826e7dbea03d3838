"""Gives each request an id, and reports it to whichever of the log, metrics and traces are on."""

import random
import re
import time
from collections.abc import Callable

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from .logs import REQUEST_ID, Served, serving

_ACCEPTED_ID = re.compile(r"[\w.=-]{1,64}", re.ASCII)

# Told of each request, its status, and how many seconds it took.
Observer = Callable[[web.Request, Served, int, float], None]
OBSERVERS = web.AppKey("observers", list[Observer])

log = structlog.get_logger()


def log_request(request: web.Request, what: Served, status: int, seconds: float) -> None:
    details = {"field": what.field, "outcome": what.outcome, "status": status, "ms": round(seconds * 1000, 1)}
    log.info("request", method=request.method, route=route_of(request), **details)


def route_of(request: web.Request) -> str:
    """Never the URL, which can hold a query."""
    resource = request.match_info.route.resource
    return resource.canonical if resource else ""


def observed(app: web.Application, handler: Handler) -> Handler:
    """A wrapper, since aiohttp's middlewares and signals cost a short read a twentieth of its time."""
    observers = app[OBSERVERS]

    async def identify(request: web.Request) -> web.StreamResponse:
        given = request.headers.get(REQUEST_ID)
        what = Served(given if given and _ACCEPTED_ID.fullmatch(given) else f"{random.getrandbits(64):016x}")
        serving.set(what)
        # As proxies report a client that hung up.
        started, status = time.perf_counter(), 499
        try:
            response = await handler(request)
            status = response.status
            response.headers[REQUEST_ID] = what.request_id
            return response
        except Exception as error:
            status = error.status if isinstance(error, web.HTTPException) else 500
            raise
        finally:
            for observer in observers:
                observer(request, what, status, time.perf_counter() - started)

    return identify
