"""The aiohttp application."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import aiohttp_cors
from aiohttp import web

from ..domain import limits
from ..domain.callers import NO_ONE
from ..domain.errors import Unavailable
from ..persistence.engine import lookups
from ..persistence.engine.database import Database, Session
from ..persistence.local import disk
from ..resolvers.core import jobs
from . import http, logs, telemetry
from .api import API, Api
from .deliveries import Deliveries
from .maintenance import Maintenance
from .metrics import Metrics
from .pages import add_pages
from .settings import Settings


def create_app(settings: Settings, serving_url: str) -> web.Application:
    """`serving_url` is what `persistence.setup.prepare` returned."""
    metrics = Metrics() if settings.metrics_port else None

    async def lifetime(app: web.Application) -> AsyncIterator[None]:
        async with Database.connect(serving_url, settings.pool_size, settings.pooler_prepares) as database:
            if not settings.database_url:
                database.is_disk_full = partial(disk.is_full, settings.data_dir)
            api = app[API] = Api(database, settings)
            background = [Maintenance(database, settings).round, Deliveries(database, settings).run]
            optional: list[jobs.Job] = [*background] if settings.background_jobs else []
            if metrics:
                optional.append(partial(metrics.sample, api))
            async with jobs.running(api.feeds.announce, api.feeds.listen, *optional):
                yield

    async def stop_waiting(app: web.Application) -> None:
        app[API].stop_waiting()

    logs.configure()
    app = web.Application(client_max_size=limits.REQUEST_BYTES)
    app.cleanup_ctx.append(lifetime)
    app.on_shutdown.append(stop_waiting)
    app[telemetry.OBSERVERS] = _observers(app, settings, metrics)
    graphql = telemetry.observed(app, http.handle)
    routes = [app.router.add_route(method, "/graphql", graphql) for method in ("GET", "POST")]
    app.router.add_get("/healthz", _ready)
    app.router.add_get("/readyz", _ready)
    app.router.add_get("/livez", _alive)
    add_pages(app)
    if settings.cors_origins:
        allowed = aiohttp_cors.ResourceOptions(
            allow_headers="*", expose_headers=("Mcp-Session-Id", "Retry-After", "X-Request-Id"), max_age=3600
        )
        cors: Any = aiohttp_cors.setup(app, defaults=dict.fromkeys(settings.cors_origins, allowed))
        for route in routes:
            cors.add(route)
    return app


def _observers(app: web.Application, settings: Settings, metrics: Metrics | None) -> list[telemetry.Observer]:
    observers: list[telemetry.Observer] = [telemetry.log_request] if settings.log_requests else []
    if metrics:
        observers.append(metrics.observe)
    if settings.tracing:
        from .tracing import Tracing

        tracing = Tracing()
        observers.append(tracing.observe)
        app.on_cleanup.append(tracing.flush)
    return observers


async def _alive(_request: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


async def _ready(request: web.Request) -> web.Response:
    try:
        await lookups.touch(Session(request.app[API].database, NO_ONE))
    except Unavailable as error:
        return http.refusal(error)
    return await _alive(request)
