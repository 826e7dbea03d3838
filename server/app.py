"""The aiohttp application."""

from collections.abc import AsyncIterator
from typing import Any

import aiohttp_cors
from aiohttp import web

from ..domain import limits
from ..domain.callers import NO_ONE
from ..domain.errors import Unavailable
from ..persistence import lookups
from ..persistence.database import Database, Session
from . import http, jobs, logs
from .api import API, Api
from .chores import Chores
from .deliveries import Deliveries
from .pages import add_pages
from .settings import Settings


def create_app(settings: Settings, serving_url: str) -> web.Application:
    """`serving_url` is what `persistence.setup.prepare` returned."""

    async def lifetime(app: web.Application) -> AsyncIterator[None]:
        async with Database.connect(serving_url, settings.pool_size) as database:
            api = app[API] = Api(database, settings)
            background = [Chores(database, settings).round, Deliveries(database, settings).run]
            optional = background if settings.background_jobs else []
            async with jobs.running(api.feeds.publish, api.feeds.listen, *optional):
                yield

    async def stop_waiting(app: web.Application) -> None:
        app[API].stop_waiting()

    logs.configure()
    app = web.Application(client_max_size=limits.REQUEST_BYTES)
    app.cleanup_ctx.append(lifetime)
    app.on_shutdown.append(stop_waiting)
    routes = [app.router.add_route(method, "/graphql", http.handle) for method in ("GET", "POST")]
    app.router.add_get("/healthz", _health)
    add_pages(app)
    if settings.cors_origins:
        allowed = aiohttp_cors.ResourceOptions(allow_headers="*", expose_headers=("Retry-After",), max_age=3600)
        cors: Any = aiohttp_cors.setup(app, defaults=dict.fromkeys(settings.cors_origins, allowed))
        for route in routes:
            cors.add(route)
    return app


async def _health(request: web.Request) -> web.Response:
    try:
        await lookups.touch(Session(request.app[API].database, NO_ONE))
    except Unavailable as error:
        return http.refusal(error)
    return web.json_response({"status": "ok"})
