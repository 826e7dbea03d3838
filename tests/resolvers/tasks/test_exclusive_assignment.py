import asyncio

import pytest
from clients import at
from coordination import claim_next, code_of, team_of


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
