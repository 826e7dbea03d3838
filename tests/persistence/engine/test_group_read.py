"""Lookups that share a statement get the answers that they would have got alone."""

import asyncio

import pytest
from claimboard.domain.errors import Unauthenticated
from claimboard.server.api import API

TITLE = "query ($id: ID!) { task(id: $id) { title } }"


async def titles(*lookups):
    """Of the tasks that some clients ask for at the same moment, by number."""
    asked = (client.in_process(TITLE, id=number) for client, number in lookups)
    answers = await asyncio.gather(*asked, return_exceptions=True)
    return [
        type(each) if isinstance(each, Exception) else (each["data"]["task"] or {}).get("title") for each in answers
    ]


@pytest.fixture
async def numbered(admin, agent, rival):
    """Two tasks, and credentials that the server already knows."""
    for client, title in ((agent, "One"), (rival, "Two")):
        await client.create(title)


async def test_each_gets_its_own_row_from_one_statement(admin, agent, rival, numbered, rows_fetched):
    assert await titles((agent, 2), (rival, 9), (admin, 1), (agent, 1)) == ["Two", None, "One", "One"]
    assert rows_fetched == [4]


async def test_requesters_see_only_their_own(admin, rows_fetched):
    requesters = [await admin.add_agent("REQUESTER") for _ in range(2)]
    for requester, title in zip(requesters, ("First's", "Second's"), strict=True):
        await requester.create(title)
    rows_fetched.clear()
    lookups = [(requester, number) for requester in requesters for number in (1, 2)]
    assert await titles(*lookups) == ["First's", None, None, "Second's"]
    assert rows_fetched == [4]


async def test_workspaces_share_nothing(agent, numbered, new_workspace, rows_fetched):
    stranger = await new_workspace()
    await stranger.create("Theirs")
    rows_fetched.clear()
    assert await titles((agent, 1), (stranger, 1), (stranger, 2)) == ["One", "Theirs", None]
    assert sorted(rows_fetched) == [1, 2]


async def test_one_that_was_revoked_is_refused_alone(admin, agent, rival, numbered):
    await admin.do("agentRevoke", id=rival.id)
    assert await titles((agent, 1), (rival, 1), (admin, 2)) == ["One", Unauthenticated, "Two"]


async def test_one_that_hangs_up_spoils_nothing(agent, rival, numbered):
    leaving = asyncio.create_task(agent.in_process(TITLE, id=1))
    staying = asyncio.create_task(rival.in_process(TITLE, id=2))
    for _ in range(2):
        await asyncio.sleep(0)
    assert leaving.cancel()
    assert await staying == {"data": {"task": {"title": "Two"}}}


async def test_an_agent_with_no_connection_to_spare_delays_no_one(agent, rival, numbered):
    fair_queue, borrower = agent.http.app[API].database.fair_queue, (await agent.context()).session.borrower
    for _ in range(fair_queue.share):
        await fair_queue.acquire(borrower)
    waiting = asyncio.create_task(titles((agent, 1)))
    assert await asyncio.create_task(titles((rival, 2))) == ["Two"]
    assert not waiting.done()
    for _ in range(fair_queue.share):
        fair_queue.release(borrower)
    assert await waiting == ["One"]
