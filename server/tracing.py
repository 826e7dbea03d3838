"""An OpenTelemetry span for each request. Needs the `tracing` extra, and follows the standard OTEL_* variables."""

import time

from aiohttp import web
from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from .logs import Served
from .telemetry import route_of


class Tracing:
    def __init__(self) -> None:
        resource = Resource.create({"service.name": "claimboard"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("claimboard")

    def observe(self, request: web.Request, what: Served, status: int, seconds: float) -> None:
        attributes = {
            "http.request.method": request.method,
            "http.route": route_of(request),
            "http.response.status_code": status,
            "claimboard.request_id": what.request_id,
            "claimboard.outcome": what.outcome,
        }
        name, started = what.field or route_of(request), time.time_ns() - int(seconds * 1e9)
        parent = propagate.extract(request.headers)
        span = self._tracer.start_span(name, parent, trace.SpanKind.SERVER, attributes, start_time=started)
        if status >= 500:
            span.set_status(trace.StatusCode.ERROR)
        span.end()

    async def flush(self, _app: web.Application) -> None:
        self._provider.shutdown()
