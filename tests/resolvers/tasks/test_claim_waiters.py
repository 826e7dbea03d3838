"""`taskClaimNext(waitSeconds:)`."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from claimboard.persistence import group_pick, queue
from claimboard.server.api import API
from clients import holding, mutation_document
from streams import until, waiting


async def wait_for_work(client, **given):
    """Returns the call's future once it is waiting."""
    before = waiting(client)
    call = asyncio.create_task(client.send("taskClaimNext", waitSeconds=60, **given))
    await until(lambda: waiting(client) > before)
    return call


async def taken(call):
    return (await call)["task"]["id"]


@pytest.fixture
def events_only(monkeypatch):
    """Turns off the periodic look, so that only an event can wake a waiter."""
    monkeypatch.setattr("claimboard.resolvers.tasks.waiters._LOOK_SECONDS", 3600)


async def test_wakes_for_a_task_created_on_another_server(admin, agent, start_server, events_only):
    call = await wait_for_work(agent.through(await start_server()))
    task = await admin.create()
    assert await taken(call) == task["id"]


async def test_wakes_for_a_release(agent, rival, claimed, events_only):
    call = await wait_for_work(rival)
    await agent.do("taskClaimRelease", **holding(claimed), status="OPEN", reason="Not for me")
    assert await taken(call) == claimed["id"]


async def test_wakes_when_a_blocker_completes(admin, agent, rival, claimed, events_only):
    blocked = await admin.create(blockedByIds=[claimed["id"]])
    call = await wait_for_work(rival)
    await agent.complete(claimed)
    assert await taken(call) == blocked["id"]


async def test_wakes_when_not_before_passes(admin, agent):
    call = await wait_for_work(agent)
    task = await admin.create(notBefore=(datetime.now(UTC) + timedelta(seconds=0.3)).isoformat())
    assert await taken(call) == task["id"]


async def test_wakes_when_a_lease_lapses(rival, claimed, expire):
    call = await wait_for_work(rival)
    await expire(claimed)
    assert await taken(call) == claimed["id"]


async def test_gives_up_when_the_time_is_over(agent):
    assert (await agent.send("taskClaimNext", waitSeconds=1))["code"] == "NOTHING_TO_CLAIM"
    assert waiting(agent) == 0


async def test_one_task_calls_one_waiter_and_the_right_one(admin, monkeypatch):
    agents = [await admin.add_agent() for _ in range(20)]
    team = (await admin.do("teamCreate", name="Team", memberIds=[agents[15].id]))["team"]
    calls = [await wait_for_work(agent) for agent in agents]
    await until(lambda: not admin.http.app[API].database.fair_queue.in_use)
    next_task, tried = group_pick.next_task, []

    async def recording(session, given):
        tried.append(session.caller.id)
        return await next_task(session, given)

    monkeypatch.setattr(group_pick, "next_task", recording)
    await admin.create(status="BLOCKED")
    for place, routing in [(0, {}), (15, {"teamId": team["id"]}), (9, {"assignedAgentId": agents[9].id})]:
        task = await admin.create(**routing)
        assert await taken(calls[place]) == task["id"]
    assert tried == [agents[place].id for place in (0, 15, 9)]

    await admin.do("taskCreateMany", tasks=[{"title": "More"}] * 17)
    assert len(set(await asyncio.gather(*map(taken, calls)))) == 20


async def test_each_waits_for_its_own_filter(admin, agent, rival):
    calls = {label: await wait_for_work(who, filter={"labels": [label]}) for who, label in ((agent, "a"), (rival, "b"))}
    for label in ("b", "a"):
        task = await admin.create(labels=[label])
        assert await taken(calls[label]) == task["id"]


async def test_a_caller_that_has_gone_away_claims_nothing(admin, agent, rival):
    (await wait_for_work(agent)).cancel()
    await until(lambda: not waiting(agent))
    call = await wait_for_work(rival)
    task = await admin.create()
    assert await taken(call) == task["id"]


async def test_an_agent_revoked_while_waiting_claims_nothing(admin, agent):
    given = {"idempotencyKey": "k", "waitSeconds": 60}
    call = asyncio.create_task(agent.error_code(mutation_document("taskClaimNext"), input=given))
    await until(lambda: waiting(agent))
    await admin.do("agentRevoke", id=agent.id)
    task = await admin.create()
    assert await call == "UNAUTHENTICATED"
    assert (await admin.task(task))["status"] == "OPEN"


async def test_stopping_the_server_ends_the_wait(agent):
    call = await wait_for_work(agent)
    agent.http.app[API].stop_waiting()
    assert (await call)["code"] == "NOTHING_TO_CLAIM"


@pytest.mark.parametrize("on_another_server", [False, True])
async def test_a_retry_that_waits_beside_its_first_try_gets_the_replay(admin, agent, start_server, on_another_server):
    retrying = agent.through(await start_server()) if on_another_server else agent
    calls = [await wait_for_work(client, idempotencyKey="k") for client in (agent, retrying)]
    task = await admin.create()
    results = await asyncio.wait_for(asyncio.gather(*calls), 30)
    assert sorted((result["replayed"], result["task"]["id"]) for result in results) == [
        (False, task["id"]),
        (True, task["id"]),
    ]


async def test_a_wait_that_ends_looks_at_its_key_once_more(admin, agent, start_server, monkeypatch):
    async def no_one(*_):
        return []

    monkeypatch.setattr("claimboard.resolvers.tasks.waiters._WaitingGroup._answered_elsewhere", no_one)
    monkeypatch.setattr(queue, "who_has_work", no_one)
    late = await wait_for_work(agent, idempotencyKey="k")
    await admin.create()
    first = await agent.do("taskClaimNext", idempotencyKey="k", waitSeconds=60)
    agent.http.app[API].stop_waiting()
    assert await late == first | {"replayed": True}
