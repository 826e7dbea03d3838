"""The client's retries, through a proxy that misbehaves."""

import asyncio
import re

import pytest
from aiohttp import web
from claimboard.client import agents
from claimboard.client.connection import Connection, NoReply, NotConnected, Refused, RequestFailed, connect
from claimboard.client.generated import mcp
from claimboard.client.generated.agents import create
from claimboard.client.generated.lookups import viewer
from claimboard.client.operations import ReadOperation
from clients import Client
from terminals import url_of


@pytest.fixture
def proxy(aiohttp_server, http):
    """Takes what happens to each request in turn: "lost" after it has acted, or a status in its place."""

    async def start(*faults):
        faults = list(faults)

        async def relay(request):
            fault = faults.pop(0) if faults else None
            if isinstance(fault, int):
                return web.Response(status=fault)
            response = await http.post("/graphql", data=await request.read(), headers=request.headers)
            if fault == "lost":
                request.transport.abort()
            return web.Response(body=await response.read(), status=response.status, content_type=response.content_type)

        app = web.Application()
        app.router.add_post("/graphql", relay)
        return url_of(await aiohttp_server(app))

    return start


async def test_a_write_whose_reply_is_lost_acts_once(admin, proxy):
    async with connect(await proxy(503, "lost", 429), admin.token) as connection:
        assert (await connection.write(mcp.create({"title": "Once"})))["replayed"]
    assert await admin.titles() == ["Once"]


async def test_a_token_whose_reply_is_lost_is_replaced(admin, proxy):
    async with connect(await proxy("lost"), admin.token) as connection:
        created = await agents.issue_token(connection, create({"name": "New"}))
    assert await Client(admin.http, created["token"], None, None).read("{ viewer { name } }") == {"name": "New"}


async def test_patience_runs_out(admin, proxy):
    async with connect(await proxy(503), admin.token, patience=0) as connection:
        with pytest.raises(NoReply, match="503"):
            await connection.read(viewer())


async def test_an_insistent_connection_outlasts_any_outage_and_reports_each_once(admin, proxy):
    outages = []
    async with connect(await proxy(404, "lost", 503, None, 502), admin.token, patience=0) as connection:
        insistent = connection.insistent(outages.append)
        for title in ("One", "Two"):
            await insistent.write(mcp.create({"title": title}))
    assert sorted(await admin.titles()) == ["One", "Two"]
    assert [re.search(r"HTTP (\d+)", outage)[1] for outage in outages] == ["404", "502"]


async def test_an_insistent_connection_gives_up_on_a_try_that_hangs():
    replies = [asyncio.Future(), asyncio.Future()]
    replies[1].set_result({"data": "The second try"})
    insistent = Connection(lambda _: replies.pop(0)).insistent(print, reply_seconds=0.01)
    assert await insistent.read(viewer()) == "The second try"


async def test_a_server_that_was_never_there_is_not_waited_for(aiohttp_server):
    stopped = await aiohttp_server(web.Application())
    url = url_of(stopped)
    await stopped.close()
    async with connect(url, "token", patience=float("inf")) as connection:
        with pytest.raises(NotConnected):
            await connection.read(viewer())


async def test_errors_carry_their_codes_and_details(admin, proxy):
    async with connect(await proxy(404), admin.token) as connection:
        with pytest.raises(RequestFailed, match="not as Claimboard does"):
            await connection.read(viewer())
        with pytest.raises(RequestFailed) as failed:
            await connection.read(ReadOperation("{ nonsense }", {}))
        with pytest.raises(Refused) as refused:
            await connection.write(mcp.create({"title": " "}))
    assert (failed.value.code, refused.value.code) == ("BAD_USER_INPUT", "INVALID_INPUT")
    assert [problem["field"] for problem in refused.value.details["problems"]] == ["title"]
