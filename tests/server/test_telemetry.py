import asyncio
import json
import re
from urllib.request import urlopen

import aiohttp
import servers
from aiohttp import web
from claimboard.resolvers.tasks import create
from clients import Client
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def logged(capsys):
    return [json.loads(line) for line in capsys.readouterr().err.splitlines()]


async def test_requests_are_logged_under_their_id_without_tokens_or_text(admin, start_server, capsys):
    client = admin.through(await start_server(log_requests=True))
    client.headers["X-Request-Id"] = "from-the-proxy"
    await client.send("taskCreate", title="Confidential", parentId=404)
    params = {"query": '{ tasks(filter: {query: "Confidential"}) { totalCount } }'}
    response = await client.http.get("/graphql", params=params, headers=admin.headers | {"X-Request-Id": "a b"})

    created, searched = logged(capsys)
    assert (created["request_id"], created["agent_id"]) == ("from-the-proxy", admin.id)
    assert (created["field"], created["outcome"], created["status"]) == ("taskCreate", "INVALID_INPUT", 200)
    assert searched["request_id"] == response.headers["X-Request-Id"] != "a b"
    assert not re.search(f"Confidential|{admin.token}", json.dumps([created, searched]))


async def test_a_fault_is_logged_without_the_row_that_caused_it(admin, start_server, capsys, monkeypatch):
    admin = admin.through(await start_server())
    monkeypatch.setitem(create._BLANK, "revision", None)
    response = await admin.post(
        'mutation { taskCreate(input: {idempotencyKey: "k", title: "Confidential"}) { __typename } }'
    )
    (entry,) = logged(capsys)
    assert (response.status, entry["request_id"]) == (500, response.headers["X-Request-Id"])
    assert "NotNullViolationError 23502" in entry["exception"]
    assert "Confidential" not in json.dumps(entry)


async def test_metrics_are_not_on_the_public_port(http):
    assert (await http.get("/metrics")).status == 404


async def test_metrics_add_up_across_workers(database_url, unused_tcp_port):
    access = servers.create_workspace(database_url=database_url)
    settings = {"database_url": database_url, "background_jobs": False, "workers": 2, "metrics_port": unused_tcp_port}
    with servers.serving(**settings) as server:
        async with aiohttp.ClientSession(server.url, connector=aiohttp.TCPConnector(force_close=True)) as http:
            admin = Client(http, access["token"], None, None)
            await asyncio.gather(*(admin.create() for _ in range(60)))
            await admin.send("taskCreate", title=" ")
            await admin.read("{ __schema { queryType { name } } }")

        def published():
            with urlopen(f"http://127.0.0.1:{unused_tcp_port}/metrics") as response:
                text = response.read().decode()
            return 'claimboard_fallbacks_total{reason="introspection"} 1.0' in text and text

        metrics = servers.eventually(published)
    assert 'claimboard_requests_total{field="taskCreate",outcome="OK"} 60.0' in metrics
    assert 'claimboard_requests_total{field="taskCreate",outcome="INVALID_INPUT"} 1.0' in metrics
    assert 'claimboard_request_seconds_count{field="taskCreate"} 61.0' in metrics


async def test_a_span_joins_the_caller_s_trace(admin, start_server, aiohttp_server, monkeypatch):
    exports = asyncio.Queue()

    async def collect(request):
        exports.put_nowait(ExportTraceServiceRequest.FromString(await request.read()))
        return web.Response()

    collector = web.Application()
    collector.router.add_post("/v1/traces", collect)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", str((await aiohttp_server(collector)).make_url("")))
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
    client = admin.through(await start_server(tracing=True))
    client.headers["traceparent"] = f"00-{'ab' * 16}-{'cd' * 8}-01"
    await client.create()
    (span,) = (await asyncio.wait_for(exports.get(), 30)).resource_spans[0].scope_spans[0].spans
    assert (span.name, span.trace_id.hex(), span.parent_span_id.hex()) == ("taskCreate", "ab" * 16, "cd" * 8)
