import asyncio
import subprocess
from pathlib import Path

import aiohttp
import pytest
from claimboard.server.api import API
from clients import Client
from streams import EVENTS, connected, cursor_now, over_socket, over_sse, until

transports = pytest.mark.parametrize("subscribe", [over_socket, over_sse])


def titles(events):
    return [event["task"]["title"] for event in events]


@transports
async def test_resumes_from_a_cursor_and_goes_on_live(admin, subscribe):
    await admin.create("Before")
    cursor = await cursor_now(admin)
    await admin.do("taskCreateMany", tasks=[{"title": str(n)} for n in range(120)])
    async with subscribe(admin, after=cursor) as stream:
        missed = await stream.events(120)
        await admin.create("Live")
        assert titles(missed + await stream.events(1)) == [*map(str, range(120)), "Live"]
    async with subscribe(admin, after=missed[117]["cursor"]) as stream:
        assert titles(await stream.events(3)) == ["118", "119", "Live"]


async def test_with_no_cursor_it_starts_now(admin):
    await admin.create("Before")
    async with over_sse(admin) as stream:
        await admin.create("After")
        assert titles(await stream.events(1)) == ["After"]


async def test_an_event_source_resumes_from_its_last_event_id(admin):
    cursor = await cursor_now(admin)
    await admin.do("taskCreateMany", tasks=[{"title": "First"}, {"title": "Second"}])
    async with over_sse(admin, after=cursor) as stream:
        last_id = (await stream.message())["id"]
    async with over_sse(admin, headers={"Last-Event-ID": last_id}, after=cursor) as stream:
        assert titles(await stream.events(1)) == ["Second"]


@transports
@pytest.mark.parametrize("name", ["id", "number"])
async def test_filters(admin, agent, task, subscribe, name):
    wanted = {"taskId": task[name], "types": ["TASK_COMPLETED"]}
    async with subscribe(admin, after=await cursor_now(admin), filter=wanted) as stream:
        await agent.complete(await admin.create("Another"))
        await agent.complete(task)
        assert [(e["taskId"], e["type"]) for e in await stream.events(1)] == [(task["id"], "TASK_COMPLETED")]


async def test_subscribers_who_share_a_document_each_see_only_what_they_may(admin, new_workspace):
    clients = [await admin.add_agent("REQUESTER"), await admin.add_agent("REQUESTER"), await new_workspace()]
    async with over_sse(clients[0]) as a, over_sse(clients[1]) as b, over_sse(clients[2]) as c, over_sse(admin) as all_:
        await asyncio.gather(*(client.create(client.id) for client in clients))
        for client, stream in zip(clients, (a, b, c), strict=True):
            await client.create("Last")
            assert titles(await stream.events(2)) == [client.id, "Last"]
        assert set(titles(await all_.events(4))) == {clients[0].id, clients[1].id, "Last"}


async def test_a_demotion_holds_on_an_open_subscription(admin, agent, start_server):
    async with over_sse(agent.through(await start_server())) as stream:
        await admin.do("agentUpdate", id=agent.id, changes={"role": "REQUESTER"})
        await admin.create("Not theirs")
        await agent.create("Theirs")
        assert titles(await stream.events(1)) == ["Theirs"]


@pytest.mark.parametrize("mutation", ["agentRevoke", "agentTokenReplace"])
async def test_streams_end_with_their_credential_on_any_server(admin, agent, start_server, mutation):
    elsewhere = agent.through(await start_server())
    async with connected(elsewhere) as idle, over_sse(elsewhere) as stream:
        await admin.do(mutation, id=agent.id)
        await admin.create("Too late")
        assert await idle.close_code() == 4403
        assert await stream.error_code() == "UNAUTHENTICATED"


@transports
@pytest.mark.parametrize(
    ("query", "variables", "code"),
    [
        ("subscription { nothing }", {}, "BAD_USER_INPUT"),
        (EVENTS, {"after": "nonsense"}, "BAD_USER_INPUT"),
        (EVENTS.ljust(100_001), {}, "LIMIT_EXCEEDED"),
        ("subscription { events { task { attempts(first: 51) { totalCount } } } }", {}, "LIMIT_EXCEEDED"),
    ],
    ids=["field", "cursor", "document", "page"],
)
async def test_the_limits_of_http_hold(admin, subscribe, query, variables, code):
    async with subscribe(admin, query, **variables) as stream:
        assert await stream.error_code() == code


@transports
async def test_queries_and_mutations_work_too(admin, subscribe):
    create = 'mutation { taskCreate(input: {idempotencyKey: "k", title: "t"}) { __typename } }'
    async with subscribe(admin, create) as stream:
        assert await stream.response() == {"data": {"taskCreate": {"__typename": "TaskPayload"}}}


async def test_a_plain_post_is_told_how_to_subscribe(admin):
    assert "text/event-stream" in (await admin.response(EVENTS))["errors"][0]["message"]


async def test_a_socket_carries_a_limited_number_of_operations(admin):
    async with connected(admin) as stream:
        for number in range(101):
            await stream.send(EVENTS, id=str(number))
        assert await stream.error_code() == "LIMIT_EXCEEDED"


@pytest.mark.parametrize(
    ("protocol", "message", "code"),
    [
        ("graphql-ws", None, 4406),
        ("graphql-transport-ws", '{"type": "connection_init"}', 4403),
        ("graphql-transport-ws", '{"type": "subscribe", "id": "1", "payload": {"query": "{ __typename }"}}', 4401),
        ("graphql-transport-ws", "[]", 4400),
        ("graphql-transport-ws", '{"type": "\\ud800"}', 4400),
    ],
)
async def test_sockets_that_are_refused(http, protocol, message, code):
    async with http.ws_connect("/graphql", protocols=[protocol]) as socket:
        if message:
            await socket.send_str(message)
        assert (await socket.receive(timeout=30)).data == code


async def test_a_peer_that_stops_answering_is_dropped(admin, monkeypatch):
    monkeypatch.setattr("claimboard.server.live.websocket._HEARTBEAT_SECONDS", 0.2)
    followed = admin.http.app[API].feeds._followed
    async with admin.http.ws_connect("/graphql", protocols=["graphql-transport-ws"], autoping=False) as socket:
        await socket.send_json({"type": "connection_init", "payload": admin.headers})
        await until(lambda: followed)
        await until(lambda: not followed)


async def test_a_reader_that_stalls_holds_no_connection_and_loses_nothing(admin):
    wide = "subscription ($after: String) { events(after: $after) { task { title description } } }"
    cursor = await cursor_now(admin)
    for batch in range(5):
        drafts = [{"title": str(batch * 60 + n), "description": "x" * 100_000} for n in range(60)]
        await admin.do("taskCreateMany", select="replayed", tasks=drafts)
    async with over_socket(admin, wide, after=cursor) as stream:
        transports = [handler.transport for handler in admin.http.server.runner.server.connections]
        await until(lambda: any(transport.get_write_buffer_size() for transport in transports))
        await until(lambda: not admin.http.app[API].database.fair_queue.in_use)
        assert sum(transport.get_write_buffer_size() for transport in transports) < 1_000_000
        assert titles(await stream.events(300)) == [*map(str, range(300))]


async def test_stopping_the_server_tells_clients_to_come_back(admin):
    async with connected(admin) as socket, over_sse(admin) as stream:
        admin.http.app[API].stop_waiting()
        assert await socket.close_code() == 1001
        assert await stream.message() is None


async def test_the_npm_clients_and_curl(served):
    async with aiohttp.ClientSession(served.url) as http:
        admin = Client(http, served.token, served.agent_id, None)
        cursor = await cursor_now(admin)
        await admin.claim(await admin.create())
    url, script = f"{served.url}/graphql", Path(__file__).parents[1] / "js" / "subscribe.mjs"
    node = ["node", "--experimental-websocket", script, url, served.token, cursor]
    ran = await asyncio.to_thread(subprocess.run, node, capture_output=True, text=True, timeout=60)
    assert ran.stdout == "TASK_CREATED TASK_CLAIMED\n" * 2, ran.stderr

    headers = ["-H", f"Authorization: Bearer {served.token}", "-H", "Accept: text/event-stream"]
    query = f'query=subscription {{ events(after: "{cursor}") {{ type }} }}'
    curl = await asyncio.create_subprocess_exec("curl", "-sNG", url, *headers, "--data-urlencode", query, stdout=-1)
    try:
        await asyncio.wait_for(curl.stdout.readuntil(b'data: {"data":{"events":{"type":"TASK_CLAIMED"}}}'), 30)
    finally:
        curl.terminate()
        await curl.wait()
