import pytest
from clients import at, holding, problem_fields
from coordination import collide, event_types, release


def overriding(task, reason="Stuck"):
    return {"id": task["id"], "claimId": task["claim"]["id"], "reason": reason}


async def attempts(client, task):
    found = (await client.task(task, "attempts { nodes { state reason endedBy { id } } }"))["attempts"]["nodes"]
    return [(each["state"], each["reason"], each["endedBy"] and each["endedBy"]["id"]) for each in found]


@pytest.mark.parametrize("status", ["OPEN", "BLOCKED", "CANCELLED"])
async def test_revoking_ends_the_claim_on_record(admin, agent, claimed, status):
    renewed = await agent.change("taskClaimRenew", **holding(claimed))
    revoked = await admin.change("taskClaimRevoke", **overriding(claimed), status=status)
    assert (revoked["status"], revoked["claim"], revoked["revision"]) == (status, None, renewed["revision"] + 1)
    assert await attempts(admin, claimed) == [("REVOKED", "Stuck", admin.id)]
    assert (await agent.send("taskComplete", **holding(renewed), outcome={"body": "Late"}))["code"] == "CLAIM_LOST"


async def test_taking_over_gives_the_caller_a_new_claim(admin, agent, claimed):
    result = await admin.do("taskClaimTakeOver", **overriding(claimed))
    claim = result["task"]["claim"]
    assert (result["currentClaimValid"], claim["owner"]["id"], claim["attemptNumber"]) == (True, admin.id, 2)
    assert await attempts(admin, claimed) == [("ACTIVE", None, None), ("REVOKED", "Stuck", admin.id)]
    assert (await event_types(admin, claimed))[-2:] == ["CLAIM_REVOKED", "TASK_CLAIMED"]
    assert (await agent.send("taskClaimRenew", **holding(claimed) | at(result["task"])))["code"] == "CLAIM_LOST"


@pytest.mark.parametrize(("mutation", "more"), [("taskClaimRevoke", {"status": "OPEN"}), ("taskClaimTakeOver", {})])
class TestEitherOverride:
    async def test_a_lapsed_attempt_reads_expired_with_who_and_why(self, admin, expired, mutation, more):
        await admin.do(mutation, **overriding(expired), **more)
        assert (await attempts(admin, expired))[-1] == ("EXPIRED", "Stuck", admin.id)

    async def test_it_needs_the_current_claim_and_a_reason(self, admin, agent, claimed, mutation, more):
        current = await agent.claim(await release(agent, claimed))
        assert (await admin.send(mutation, **overriding(claimed), **more))["code"] == "INVALID_STATE"
        assert problem_fields(await admin.send(mutation, **overriding(current, " "), **more)) == ["reason"]
        assert await admin.task(claimed) == current

    async def test_it_cannot_undo_a_completion_that_beat_it(self, sql, admin, agent, claimed, mutation, more):
        override = admin.send(mutation, **overriding(claimed), **more)
        completed, refusal = await collide(sql, [claimed], agent.complete(claimed), override)
        assert refusal["code"] == "INVALID_STATE"
        assert await admin.task(claimed) == completed

    async def test_it_outlasts_a_renewal_that_beat_it(self, sql, admin, agent, claimed, mutation, more):
        override = admin.do(mutation, **overriding(claimed), **more)
        await collide(sql, [claimed], agent.do("taskClaimRenew", **holding(claimed)), override)
        assert (await attempts(admin, claimed))[-1] == ("REVOKED", "Stuck", admin.id)


async def test_contributors_take_over_only_where_the_workspace_allows(admin, rival, claimed):
    assert (await rival.send("taskClaimTakeOver", **overriding(claimed)))["code"] == "FORBIDDEN"
    await admin.do("workspaceUpdate", changes={"contributorsTakeOver": True})
    assert (await rival.change("taskClaimTakeOver", **overriding(claimed)))["claim"]["owner"]["id"] == rival.id


async def test_a_human_requester_may_only_cancel_their_own_task(admin, agent, claimed):
    requester = await admin.add_agent("REQUESTER", "HUMAN")
    own = await agent.claim(await requester.create())
    assert (await requester.send("taskClaimRevoke", **overriding(claimed), status="CANCELLED"))["code"] == "NOT_FOUND"
    assert (await requester.send("taskClaimRevoke", **overriding(own), status="OPEN"))["code"] == "FORBIDDEN"
    assert (await requester.change("taskClaimRevoke", **overriding(own), status="CANCELLED"))["status"] == "CANCELLED"


async def test_failing_is_final_and_keeps_its_reason(agent, claimed):
    failed = await agent.change("taskFail", **holding(claimed), reason="No access")
    assert (failed["status"], failed["failureReason"], failed["claim"]) == ("FAILED", "No access", None)
    assert await attempts(agent, claimed) == [("FAILED", "No access", agent.id)]
    assert (await agent.send("taskUpdate", **at(failed), changes={"status": "OPEN"}))["code"] == "INVALID_STATE"
