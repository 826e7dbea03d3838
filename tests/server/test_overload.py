"""One agent's flood is its own problem."""

import asyncio

import pytest
from claimboard.server.api import API
from clients import at, mutation_document
from storage import BLOCKED, row_locked
from streams import until

VIEWER = "{ viewer { id } }"


def edits(client, task, count):
    inputs = [at(task) | {"idempotencyKey": str(n), "changes": {"title": "t"}} for n in range(count)]
    return [asyncio.create_task(client.post(mutation_document("taskUpdate"), input=given)) for given in inputs]


async def test_an_agent_whose_statements_are_stuck_leaves_room_for_others(agent, rival, task, sql, monkeypatch):
    monkeypatch.setattr("claimboard.persistence.engine.fair_queue._WAITERS_EACH", 20)
    pool = agent.http.app[API].database.fair_queue
    async with row_locked(sql, "tasks", task):
        flood = edits(agent, task, 40)
        await until(lambda: sum(call.done() for call in flood) == 40 - pool.share - 20)
        shed = next(call.result() for call in flood if call.done())
        assert (shed.status, shed.headers["Retry-After"]) == (429, "1")
        assert (await shed.json())["errors"][0]["extensions"]["code"] == "RATE_LIMITED"
        await rival.complete(await rival.create())
    await asyncio.gather(*flood)
    assert (await agent.task(task))["revision"] == 2
    await until(lambda: (pool.in_use, pool.waiting) == (0, 0))


async def test_a_request_that_cannot_get_a_connection_gets_503(admin, start_server, task, sql, monkeypatch):
    monkeypatch.setattr("claimboard.persistence.engine.fair_queue._WAIT_SECONDS", 0.1)
    cramped = admin.through(await start_server(pool_size=1))
    async with row_locked(sql, "tasks", task):
        (stuck,) = edits(cramped, task, 1)
        while not await sql.fetchval(BLOCKED):
            pass
        response = await cramped.post(VIEWER)
        assert (response.status, response.headers["Retry-After"]) == (503, "1")
    assert (await stuck).status == 200


@pytest.fixture
async def raw_request(http):
    """Sends the start of a request, and neither finishes it nor reads the answer."""
    writers = []

    async def send(client, body, length=None):
        reader, writer = await asyncio.open_connection(http.host, http.port)
        headers = client.headers | {
            "Host": "x",
            "Content-Type": "application/json",
            "Content-Length": length or len(body),
        }
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"POST /graphql HTTP/1.1\r\n{head}\r\n{body}".encode())
        writers.append(writer)
        return reader

    yield send
    for writer in writers:
        writer.close()


async def test_bodies_in_progress_are_bounded(agent, rival, raw_request):
    for _ in range(4):
        await raw_request(agent, "{", length=8 * 2**20)
    await until(lambda: agent.http.app[API].admission.in_progress == 4)
    assert await agent.error_code(VIEWER) == "RATE_LIMITED"
    assert await rival.read(VIEWER) == {"id": rival.id}


async def test_responses_that_go_unread_are_bounded(agent, rival, raw_request):
    await agent.do("taskCreateMany", select="replayed", tasks=[{"title": "t", "description": "x" * 100_000}] * 50)
    copies = " ".join(f"d{n}: description" for n in range(8))
    reader = await raw_request(agent, f'{{"query": "{{ tasks(first: 50) {{ nodes {{ {copies} }} }} }}"}}')
    assert b"200" in await reader.readline()
    assert await agent.error_code(VIEWER) == "RATE_LIMITED"
    assert await rival.read(VIEWER) == {"id": rival.id}


async def test_a_body_that_never_comes_times_out(agent, raw_request, monkeypatch):
    monkeypatch.setattr("claimboard.server.http._BODY_SECONDS", 0.1)
    assert b"408" in await (await raw_request(agent, "{", length=100)).readline()


async def test_a_workspace_whose_writes_are_stuck_leaves_room_for_others(admin, task, new_workspace, sql):
    fleet, elsewhere = [await admin.add_agent() for _ in range(4)], await new_workspace()
    pool = admin.http.app[API].database.fair_queue
    async with row_locked(sql, "tasks", task):
        flood = [call for agent in fleet for call in edits(agent, task, 5)]
        await until(lambda: pool.waiting == len(flood) - pool.workspace_share)
        await elsewhere.complete(await elsewhere.create())
        assert not any(call.done() for call in flood)
    assert {response.status for response in await asyncio.gather(*flood)} == {200}
