"""Prometheus metrics. Each worker writes its own to a shared directory, and the first process serves their sum.

prometheus_client looks for that directory as it is imported, so it is imported late.
"""

import asyncio
import os
import tempfile
from collections.abc import Generator
from contextlib import contextmanager

from aiohttp import web

from .api import Api
from .execution import fallback
from .logs import Served
from .settings import Settings

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


@contextmanager
def exposed(settings: Settings) -> Generator[None]:
    if settings.metrics_port is None:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="claimboard-metrics-") as directory:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = directory
        from prometheus_client import CollectorRegistry, multiprocess, start_http_server

        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)
        server, _ = start_http_server(settings.metrics_port, settings.metrics_host, registry)
        try:
            yield
        finally:
            server.shutdown()


class Metrics:
    def __init__(self) -> None:
        from prometheus_client import Counter, Gauge, Histogram

        self._requests = Counter("claimboard_requests", "GraphQL requests.", ["field", "outcome"])
        self._seconds = Histogram("claimboard_request_seconds", "Time to answer.", ["field"], buckets=_BUCKETS)
        self._fallbacks = Counter("claimboard_fallbacks", "Responses that graphql-core completed.", ["reason"])
        self._levels = [
            Gauge(f"claimboard_{name}", description, multiprocess_mode="sum")
            for name, description in {
                "requests_in_progress": "Requests, waiting claims and subscriptions.",
                "connections_in_use": "Database connections that are running something.",
                "connections_awaited": "Statements that are waiting for a connection.",
            }.items()
        ]

    def observe(self, request: web.Request, what: Served, _status: int, seconds: float) -> None:
        if request.path == "/graphql":
            self._requests.labels(what.field, what.outcome).inc()
            if what.field:
                self._seconds.labels(what.field).observe(seconds)

    async def sample(self, api: Api) -> None:
        pool = api.database.fair_queue
        for gauge, level in zip(self._levels, (api.admission.in_progress, pool.in_use, pool.waiting), strict=True):
            gauge.set(level)
        while fallback.counts:
            reason, count = fallback.counts.popitem()
            self._fallbacks.labels(reason).inc(count)
        await asyncio.sleep(1)
