import asyncio
from datetime import datetime, timedelta
from uuid import uuid4

import pytest
from clients import at, holding, problem_fields
from storage import row_locked, stored_rows, until_blocked

NEEDING_A_CLAIM = {
    "taskClaimRenew": {},
    "taskClaimRelease": {"status": "OPEN", "reason": "Stuck"},
    "taskComplete": {"outcome": {"body": "Done"}},
}
ATTEMPT = "id number state owner { id } claimedAt expiresAt endedAt endedBy { id } reason outcome { id } checkpoint"


async def attempts(client, task):
    return (await client.task(task, f"attempts {{ nodes {{ {ATTEMPT} }} }}"))["attempts"]["nodes"]


async def release(client, task, **given):
    return await client.change("taskClaimRelease", **holding(task), **NEEDING_A_CLAIM["taskClaimRelease"] | given)


async def append(client, task, type="TASK_OUTCOME"):
    return (await client.do("activityAppend", type=type, body="Evidence", taskIds=[task["id"]]))["activity"]


async def assert_lost(client, claim, why):
    for mutation, given in NEEDING_A_CLAIM.items():
        result = await client.send(mutation, **claim, **given)
        assert result["code"] == "CLAIM_LOST"
        assert why in result["message"]


async def test_a_claim_starts_an_attempt_with_the_same_id(agent, task):
    result = await agent.do("taskClaim", **at(task))
    claim, (attempt,) = result["task"]["claim"], await attempts(agent, task)
    assert (result["task"]["status"], result["currentClaimValid"]) == ("IN_PROGRESS", True)
    assert claim == claim | {"owner": {"id": agent.id}, "expired": False, "attemptNumber": 1}
    assert attempt == attempt | {"id": claim["id"], "number": 1, "state": "ACTIVE", "owner": {"id": agent.id}}
    assert (attempt["expiresAt"], attempt["endedAt"]) == (claim["expiresAt"], None)
    assert await agent.task(task) == result["task"]


async def test_a_lease_is_60_to_3600_seconds_and_900_by_default(agent, task):
    for seconds in (59, 3601, 0, -60):
        assert problem_fields(await agent.send("taskClaim", **at(task), leaseSeconds=seconds)) == ["leaseSeconds"]
    for given, seconds in (({}, 900), ({"leaseSeconds": 60}, 60), ({"leaseSeconds": 3600}, 3600)):
        (attempt,) = await attempts(agent, await agent.claim(await agent.create(), **given))
        lease = datetime.fromisoformat(attempt["expiresAt"]) - datetime.fromisoformat(attempt["claimedAt"])
        assert lease == timedelta(seconds=seconds)


async def test_only_an_open_task_can_be_claimed(agent, task):
    closed = [await agent.create(status="BLOCKED"), await agent.create(status="CANCELLED"), await agent.complete(task)]
    for task in closed:
        assert (await agent.send("taskClaim", **at(task)))["reasons"] == ["STATUS"]
        assert await agent.task(task, "claimable unclaimableReasons") == {
            "claimable": False,
            "unclaimableReasons": ["STATUS"],
        }


async def test_a_held_task_is_unavailable_even_to_its_holder_who_can_be_read(agent, rival, claimed):
    for caller in (rival, agent):
        result = await caller.send("taskClaim", **at(claimed))
        assert result["reasons"] == ["CLAIMED"]
        assert result["task"]["claim"] == {"id": claimed["claim"]["id"], "owner": {"id": agent.id}}


async def test_assignment_does_not_stop_another_contributor(agent, rival):
    task = await rival.claim(await agent.create(assignedAgentId=agent.id))
    assert (task["claim"]["owner"], task["assignedAgent"]) == ({"id": rival.id}, {"id": agent.id})


@pytest.mark.parametrize("lapsed", [False, True])
async def test_of_32_racing_callers_one_wins(admin, agent, rival, task, expire, start_server, lapsed):
    if lapsed:
        await expire(task := await admin.claim(task))
    second = await start_server()
    callers = [agent, rival, agent.through(second), rival.through(second)] * 8
    results = await asyncio.gather(*(caller.send("taskClaim", **at(task)) for caller in callers))
    (winner,) = [result["task"] for result in results if result["__typename"] == "TaskPayload"]
    assert {result["__typename"] for result in results} <= {"TaskPayload", "RevisionConflict", "ClaimUnavailable"}
    assert await admin.task(task) == winner
    assert [attempt["state"] for attempt in await attempts(admin, task)] == ["ACTIVE", *["EXPIRED"] * lapsed]


async def test_of_claims_that_all_saw_the_task_open_one_wins(agent, task, sql):
    async with row_locked(sql, "tasks", task):
        claims = await until_blocked(sql, *(agent.send("taskClaim", **at(task)) for _ in range(6)))
    kinds = sorted(result["__typename"] for result in await asyncio.gather(*claims))
    assert kinds == [*["RevisionConflict"] * 5, "TaskPayload"]


async def test_of_racing_ends_to_one_claim_one_takes_effect(agent, claimed, sql):
    async with row_locked(sql, "tasks", claimed):
        sent = [agent.send(mutation, **holding(claimed), **given) for mutation, given in [*NEEDING_A_CLAIM.items()] * 2]
        requests = await until_blocked(sql, *sent)
    (winner,) = [result["task"] for result in await asyncio.gather(*requests) if "replayed" in result]
    assert await agent.task(claimed) == winner
    outcomes = (await agent.task(claimed, "activities { totalCount }"))["activities"]["totalCount"]
    assert outcomes == (winner["status"] == "COMPLETED")


async def test_expiry_writes_nothing_and_makes_the_task_claimable(agent, expired, sql):
    before = await stored_rows(sql, agent)
    assert await agent.task(expired, "status revision claimable claim { expired }") == {
        "status": "IN_PROGRESS",
        "revision": 2,
        "claimable": True,
        "claim": {"expired": True},
    }
    (attempt,) = await attempts(agent, expired)
    assert (attempt["state"], attempt["endedAt"]) == ("EXPIRED", None)
    await assert_lost(agent, holding(expired), "expired")
    assert await stored_rows(sql, agent) == before


@pytest.mark.parametrize("same_owner", [False, True])
async def test_reclaiming_ends_the_expired_attempt_for_good(agent, rival, expired, same_owner):
    reclaimed = await (agent if same_owner else rival).claim(expired)
    new, old = await attempts(agent, expired)
    assert (new["id"], new["state"], reclaimed["claim"]["attemptNumber"]) == (reclaimed["claim"]["id"], "ACTIVE", 2)
    assert (old["id"], old["state"], old["endedBy"]) == (expired["claim"]["id"], "EXPIRED", None)
    assert old["endedAt"]
    await assert_lost(agent, holding(expired) | at(reclaimed), "ended")


async def test_only_the_owner_can_use_a_claim_whatever_the_role(admin, rival, claimed):
    for caller in (rival, admin):
        await assert_lost(caller, holding(claimed), "another agent")


async def test_a_claim_is_good_only_for_its_own_task_and_until_it_ends(agent, claimed):
    other = await agent.claim(await agent.create())
    await assert_lost(agent, at(claimed) | {"claimId": other["claim"]["id"]}, "never")
    await assert_lost(agent, at(claimed) | {"claimId": str(uuid4())}, "never")
    await assert_lost(agent, holding(claimed) | at(await release(agent, claimed)), "ended")
    await assert_lost(agent, holding(other) | at(await agent.complete(other)), "ended")


@pytest.mark.parametrize("mutation", NEEDING_A_CLAIM)
async def test_a_lease_that_runs_out_during_a_wait_for_the_lock_is_lost(agent, claimed, sql, expire, mutation):
    # The request has to reach the lock while the lease is good, which takes a slow machine a longer lease.
    for seconds in (0.2, 1, 5):
        await expire(claimed, seconds)
        async with row_locked(sql, "tasks", claimed):
            (request,) = await until_blocked(sql, agent.send(mutation, **holding(claimed), **NEEDING_A_CLAIM[mutation]))
            if waited := not request.done():
                await sql.execute("SELECT pg_sleep_until(claim_expires_at) FROM tasks WHERE id = $1", claimed["id"])
                break
    assert waited
    assert (await request)["code"] == "CLAIM_LOST"
    assert await agent.task(claimed, "revision activities { totalCount }") == {
        "revision": 2,
        "activities": {"totalCount": 0},
    }


async def test_renewing_sets_the_expiry_from_now_even_if_sooner(agent, claimed, sql):
    before = await sql.fetchval("SELECT clock_timestamp()")
    renewed = await agent.change("taskClaimRenew", **holding(claimed), leaseSeconds=60)
    started = datetime.fromisoformat(renewed["claim"]["expiresAt"]) - timedelta(seconds=60)
    assert before <= started <= await sql.fetchval("SELECT clock_timestamp()")
    (attempt,) = await attempts(agent, claimed)
    assert (attempt["id"], attempt["expiresAt"]) == (claimed["claim"]["id"], renewed["claim"]["expiresAt"])


async def test_a_checkpoint_stays_on_its_attempt_and_the_task_shows_the_latest(agent, rival, claimed):
    for checkpoint in ({"step": [1, None]}, "text", 0, False, []):
        claimed = await agent.change("taskClaimRenew", **holding(claimed), checkpoint=checkpoint)
        claimed = await agent.change("taskClaimRenew", **holding(claimed))
        assert await agent.task(claimed, "checkpoint") == {"checkpoint": checkpoint}
    second = await rival.claim(await release(agent, claimed, checkpoint={"by": "agent"}))
    assert await rival.task(second, "checkpoint") == {"checkpoint": {"by": "agent"}}
    await release(rival, second, checkpoint={"by": "rival"})
    assert await rival.task(second, "checkpoint") == {"checkpoint": {"by": "rival"}}
    assert [attempt["checkpoint"] for attempt in await attempts(rival, second)] == [{"by": "rival"}, {"by": "agent"}]


async def test_releasing_sets_the_status_and_keeps_the_reason(agent):
    for status in ("OPEN", "BLOCKED", "CANCELLED"):
        task = await release(agent, await agent.claim(await agent.create()), status=status)
        assert (task["status"], task["claim"], task["failureReason"]) == (status, None, None)
        (attempt,) = await attempts(agent, task)
        ended = {"state": "RELEASED", "reason": "Stuck", "endedBy": {"id": agent.id}, "endedAt": task["updatedAt"]}
        assert attempt == attempt | ended


async def test_a_release_can_set_a_backoff(agent, claimed):
    task = await release(agent, claimed, notBefore="2999-01-01T00:00:00Z")
    assert task["notBefore"] == "2999-01-01T00:00:00+00:00"
    assert (await agent.send("taskClaim", **at(task)))["reasons"] == ["NOT_BEFORE"]


async def test_completing_appends_the_outcome_and_ends_claim_and_attempt(agent, claimed):
    task = await agent.change("taskComplete", **holding(claimed), outcome={"body": "Done", "sourceRefs": ["pr/1"]})
    assert (task["status"], task["claim"], task["completedAt"]) == ("COMPLETED", None, task["updatedAt"])
    (attempt,) = await attempts(agent, task)
    assert attempt == attempt | {"state": "COMPLETED", "outcome": task["outcome"], "endedAt": task["completedAt"]}
    assert (await agent.task(task, "outcome { type body sourceRefs attempt { id } }"))["outcome"] == {
        "type": "TASK_OUTCOME",
        "body": "Done",
        "sourceRefs": ["pr/1"],
        "attempt": {"id": attempt["id"]},
    }


async def test_an_appended_outcome_completes_nothing_until_it_is_used(agent, rival, claimed):
    outcome = await append(rival, claimed)
    assert await agent.task(claimed) == claimed
    task = await agent.change("taskComplete", **holding(claimed), outcomeId=outcome["id"], outcome=None)
    assert task["outcome"] == {"id": outcome["id"]}


async def test_completing_needs_exactly_one_outcome(agent, claimed):
    both = {"outcomeId": (await append(agent, claimed))["id"], "outcome": {"body": "Done"}}
    for given in ({}, both, dict.fromkeys(both)):
        assert problem_fields(await agent.send("taskComplete", **holding(claimed), **given)) == ["outcome"]


async def test_an_outcome_id_must_be_one_of_the_tasks_own_unredacted_outcomes(agent, claimed):
    redacted = await append(agent, claimed)
    await agent.do("activityRedact", id=redacted["id"], reason="Wrong")
    note, anothers = await append(agent, claimed, "NOTE"), await append(agent, await agent.create())
    for unfit in (redacted, note, anothers, claimed, {"id": str(uuid4())}):
        assert (await agent.send("taskComplete", **holding(claimed), outcomeId=unfit["id"]))[
            "code"
        ] == "INVALID_OUTCOME"


async def test_an_outcome_redacted_while_the_completion_waits_is_no_evidence(agent, claimed, sql):
    outcome = await append(agent, claimed)
    async with row_locked(sql, "tasks", claimed):
        (request,) = await until_blocked(sql, agent.send("taskComplete", **holding(claimed), outcomeId=outcome["id"]))
        await agent.do("activityRedact", id=outcome["id"], reason="Wrong")
    assert (await request).get("code") == "INVALID_OUTCOME"


async def test_attempts_are_paged_newest_first(agent, task):
    for _ in range(5):
        task = await release(agent, await agent.claim(task))
    query = """query ($after: String, $offset: Int) {
        attempts(taskId: 1, first: 2, after: $after, offset: $offset) {
            totalCount nodes { number } pageInfo { endCursor }
        }
    }"""
    first = await agent.read(query)
    assert (first["totalCount"], first["nodes"]) == (5, [{"number": 5}, {"number": 4}])
    second = await agent.read(query, after=first["pageInfo"]["endCursor"])
    assert second["nodes"] == [{"number": 3}, {"number": 2}]
    assert await agent.read(query, offset=2) == second


async def test_a_claim_shows_its_latest_lease_and_a_replay_the_one_it_granted(agent, task):
    async def lease(mutation, **given):
        result = await agent.do(mutation, "task { id revision claim { id leaseSeconds } }", **given)
        return result["task"], result["task"]["claim"]["leaseSeconds"]

    claim = at(task) | {"idempotencyKey": "claim", "leaseSeconds": 600}
    claimed, granted = await lease("taskClaim", **claim)
    _, renewed = await lease("taskClaimRenew", **holding(claimed), leaseSeconds=90)
    _, replayed = await lease("taskClaim", **claim)
    assert (granted, renewed, replayed) == (600, 90, 600)
    assert await agent.task(task, "claim { leaseSeconds }") == {"claim": {"leaseSeconds": 90}}


async def test_the_workspace_tells_the_time_by_the_databases_clock(agent, sql):
    before = await sql.fetchval("SELECT clock_timestamp()")
    now = datetime.fromisoformat((await agent.read("{ workspace { now } }"))["now"])
    assert before <= now <= await sql.fetchval("SELECT clock_timestamp()")
