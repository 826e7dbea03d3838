import asyncio

import pytest
from clients import at
from coordination import claim_next, code_of, team_of
from streams import cursor_now, over_sse

SEEN = """{
    task(id: 1) { claimable unclaimableReasons }
    found: tasks(filter: {claimable: true}) { totalCount nodes { number } }
    others: tasks(filter: {claimable: false}) { nodes { number } }
    taskCounts(filter: {claimable: true}) { count }
}"""


@pytest.fixture
async def assigned(admin, agent):
    await admin.do("workspaceUpdate", changes={"exclusiveAssignment": True})
    return await admin.create(assignedAgentId=agent.id)


async def test_only_the_assignee_claims_it(admin, agent, rival, assigned):
    for other in (admin, rival):
        assert await code_of(other, "taskClaim", **at(assigned)) == "FORBIDDEN"
    assert await code_of(rival, "taskUpdate", **at(assigned), changes={"assignedAgentId": None}) == "FORBIDDEN"
    held = await claim_next(agent)
    override = {"id": held["id"], "claimId": held["claim"]["id"], "reason": "Mine"}
    assert await code_of(admin, "taskClaimTakeOver", **override) == "FORBIDDEN"


async def test_a_review_is_not_kept_for_the_assignee(agent, rival, assigned):
    await agent.complete(await agent.update(assigned, review="ANYONE"))
    assert (await claim_next(rival, awaiting="REVIEW"))["id"] == assigned["id"]


@pytest.mark.parametrize("routed", [False, True])
async def test_so_it_stays_once_the_lease_has_lapsed(admin, agent, rival, assigned, expire, routed):
    lapsed = await agent.claim(await admin.update(assigned, teamId=await team_of(admin, rival) if routed else None))
    waits = [client.send("taskClaimNext", waitSeconds=2) for client in (rival, agent)]
    *results, _ = await asyncio.gather(*waits, expire(lapsed, 0.5))
    assert [result["__typename"] for result in results] == ["NothingToClaim", "TaskPayload"]


async def test_a_lapsed_task_that_is_kept_for_its_assignee_needs_no_team(admin, agent, assigned, expire):
    lapsed = await agent.claim(await admin.update(assigned, teamId=await team_of(admin)))
    await expire(lapsed)
    assert await admin.task(lapsed, "unofferedReasons") == {"unofferedReasons": []}
    assert (await claim_next(agent))["id"] == lapsed["id"]


async def test_a_revoked_assignees_task_is_open_to_all(admin, agent, rival, assigned, expire):
    await expire(await agent.claim(await admin.create(assignedAgentId=agent.id)))
    await admin.do("agentRevoke", id=agent.id)
    await rival.claim(assigned)
    assert (await claim_next(rival))["number"] == 2


async def sees_it_claimable(client):
    """Once the field, the reasons and the filter are found to agree."""
    seen = await client.read(SEEN)
    claimable = seen["task"]["claimable"]
    assert seen["task"]["unclaimableReasons"] == ([] if claimable else ["ASSIGNED"])
    assert seen["found" if claimable else "others"]["nodes"] == [{"number": 1}]
    assert seen["found"]["totalCount"] == sum(each["count"] for each in seen["taskCounts"]) == claimable
    return claimable


@pytest.mark.parametrize("freed_by", ["setting", "revocation"])
async def test_it_reads_as_claimable_only_to_those_who_can_claim_it(admin, agent, rival, assigned, expire, freed_by):
    assert [await sees_it_claimable(each) for each in (agent, rival, admin)] == [True, False, False]
    await expire(await agent.claim(assigned))
    assert [await sees_it_claimable(each) for each in (agent, rival, admin)] == [True, False, False]
    if freed_by == "setting":
        await admin.do("workspaceUpdate", changes={"exclusiveAssignment": False})
    else:
        await admin.do("agentRevoke", id=agent.id)
    assert await sees_it_claimable(rival)


@pytest.mark.parametrize(
    "selection", ["claimable", "unclaimableReasons", "parent { subtasks(filter: {claimable: true}) { totalCount } }"]
)
async def test_each_subscriber_gets_its_own_answer(admin, agent, rival, assigned, selection):
    query = f"subscription ($after: String) {{ events(after: $after) {{ task {{ {selection} }} }} }}"
    cursor = await cursor_now(admin)
    async with over_sse(agent, query, after=cursor) as own, over_sse(rival, query, after=cursor) as other:
        await admin.create(parentId=assigned["id"], assignedAgentId=agent.id)
        assert await own.events(1) != await other.events(1)


async def test_a_waiter_that_filters_by_claimable_is_woken_for_its_task(admin, agent, assigned):
    await agent.claim(assigned)
    waiting = asyncio.create_task(agent.send("taskClaimNext", filter={"claimable": True}, waitSeconds=5))
    await asyncio.sleep(0.2)
    later = await admin.create(assignedAgentId=agent.id)
    assert (await waiting)["task"]["id"] == later["id"]
