import asyncio

import pytest
from clients import at, holding
from coordination import FUTURE, claim_next, code_of, collide, reasons, release
from storage import BLOCKED
from streams import until, waiting


async def needing(client, *resources, **given):
    return await client.create(" ".join(resources) or "Nothing", resources=list(resources), **given)


async def next_title(client, **conditions):
    return (await claim_next(client, **conditions) or {}).get("title")


async def test_a_taken_resource_is_passed_over_and_its_holder_named(admin, agent, rival):
    first, second, _ = await needing(admin, "calc.py"), await needing(admin, "calc.py"), await needing(admin, "b.py")
    held = await agent.claim(first)
    refusal = await rival.send("taskClaim", **at(second))
    assert refusal["reasons"] == ["RESOURCE"]
    assert "An agent has the resource calc.py for task #1" in refusal["message"]
    assert (await reasons(admin, second), await admin.titles(claimable=True)) == ({"RESOURCE"}, ["b.py"])
    assert [await next_title(rival), await next_title(rival)] == ["b.py", None]
    await agent.complete(await agent.change("taskClaimRenew", **holding(held)))
    assert (await claim_next(rival))["id"] == second["id"]


async def test_workspaces_do_not_share_resources(admin, new_workspace):
    for client in (admin, await new_workspace()):
        await client.claim(await needing(client, "calc.py"))


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize("used_before", [True, False])
async def test_of_racing_claims_one_gets_it(admin, by_id, used_before):
    if used_before:
        await admin.complete(await needing(admin, "shared"))
    tasks = [await needing(admin, f"own {number}", "shared") for number in range(8)]
    agents = [await admin.add_agent() for _ in tasks]
    claims = [
        a.send("taskClaim", **at(t)) if by_id else a.send("taskClaimNext") for a, t in zip(agents, tasks, strict=True)
    ]
    assert [result["__typename"] for result in await asyncio.gather(*claims)].count("TaskPayload") == 1


async def test_a_lapse_frees_it_and_the_lapsed_task_waits_its_turn(admin, agent, rival, expire):
    lapsed, second = await agent.claim(await needing(admin, "a")), await needing(admin, "a")
    await expire(lapsed)
    held = await rival.claim(second)
    assert (await agent.send("taskClaim", **at(lapsed)))["reasons"] == ["RESOURCE"]
    override = {"id": lapsed["id"], "claimId": lapsed["claim"]["id"], "reason": "Mine"}
    assert await code_of(admin, "taskClaimTakeOver", **override) == "INVALID_STATE"
    assert await claim_next(agent) is None
    await rival.complete(held)
    assert (await claim_next(agent))["id"] == lapsed["id"]


async def test_a_takeover_keeps_it(admin, agent, rival):
    held, second = await agent.claim(await needing(admin, "a")), await needing(admin, "a")
    await admin.change("taskClaimTakeOver", id=held["id"], claimId=held["claim"]["id"], reason="Mine")
    assert await code_of(rival, "taskClaim", **at(second)) == "CLAIM_UNAVAILABLE"


async def test_a_renewal_that_beat_the_expiry_keeps_it(admin, agent, rival, expire, sql):
    held, second = await agent.claim(await needing(admin, "a")), await needing(admin, "a")
    await expire(held)
    async with sql.transaction():
        await sql.execute("UPDATE tasks SET claim_expires_at = '2999-01-01Z', revision = 3 WHERE id = $1", held["id"])
        claim = asyncio.ensure_future(code_of(rival, "taskClaim", **at(second)))
        while not (claim.done() or await sql.fetchval(BLOCKED)):
            await asyncio.sleep(0.01)
    assert await claim == "CLAIM_UNAVAILABLE"


async def test_a_reclaim_and_a_rival_that_race_do_not_both_get_it(admin, agent, rival, expire, sql):
    lapsed, second = await agent.claim(await needing(admin, "a")), await needing(admin, "a")
    await expire(lapsed)
    claims = code_of(agent, "taskClaim", **at(lapsed)), code_of(rival, "taskClaim", **at(second))
    assert set(await collide(sql, [lapsed, second], *claims)) == {None, "CLAIM_UNAVAILABLE"}


@pytest.mark.parametrize("lapses", [False, True])
async def test_a_waiter_wakes_when_it_is_freed_or_lapses(admin, agent, rival, expire, lapses):
    held = await agent.claim(await needing(admin, "a"))
    await needing(admin, "a", labels=["next"])
    wait = asyncio.ensure_future(rival.change("taskClaimNext", filter={"labels": ["next"]}, waitSeconds=30))
    await until(lambda: waiting(rival))
    await (expire(held) if lapses else agent.complete(held))
    assert (await wait)["number"] == 2


async def test_a_task_that_needs_several_is_not_starved(admin, agent):
    held = [await agent.claim(await needing(admin, name)) for name in "ab"]
    await needing(admin, "a", "b")
    later = [await needing(admin, name) for name in "abc"]
    await agent.complete(held[0])
    assert await admin.task(later[0], "claimable unofferedReasons") == {
        "claimable": True,
        "unofferedReasons": ["RESOURCE"],
    }
    assert [await next_title(agent), await next_title(agent)] == ["c", None]
    await agent.complete(held[1])
    claims = await asyncio.gather(*(next_title(agent) for _ in range(6)))
    assert list(filter(None, claims)) == ["a b"]


async def test_only_a_task_that_is_ahead_and_waiting_for_a_resource_reserves(admin, agent, rival):
    await agent.claim(await needing(admin, "taken"))
    await needing(admin, "a", "taken", priority="LOW")
    await needing(admin, "b", "taken", notBefore=FUTURE)
    await needing(admin, "c", "free", assignedAgentId=rival.id)
    for name in "abc":
        await needing(admin, name)
    assert [await next_title(agent) for _ in range(4)] == ["a", "b", "c", None]


async def test_a_review_takes_them_too(admin, agent, rival):
    await agent.complete(await needing(admin, "a", review="ANYONE"))
    held = await agent.claim(await needing(admin, "a"))
    assert await claim_next(rival, awaiting="REVIEW") is None
    await release(agent, held)
    assert await next_title(rival, awaiting="REVIEW") == "a"
    assert await claim_next(agent) is None


async def test_a_requester_learns_nothing_of_who_has_one(admin, agent):
    requester = await admin.add_agent("REQUESTER", "HUMAN")
    own = await needing(admin, "a", requesterId=requester.id)
    await agent.claim(await needing(admin, "a"))
    assert await requester.task(own, "claimable unofferedReasons") == {"claimable": True, "unofferedReasons": []}


async def test_redacting_a_task_erases_the_names_that_it_no_longer_has(admin, sql):
    done = await admin.complete(await needing(admin, "kept", "secret"))
    await admin.do("taskRedact", id=(await admin.update(done, resources=["kept"]))["id"])
    assert await sql.fetchval("SELECT array_agg(name) FROM resources WHERE task_id = $1", done["id"]) == ["kept"]


async def test_a_reservation_outlasts_the_wait_by_ten_seconds(admin, agent, rival, sql):
    held = await agent.claim(await needing(admin, "a"))
    await needing(admin, "a", "b", assignedAgentId=rival.id)
    await needing(admin, "b")
    await agent.complete(held)
    assert await next_title(agent) is None
    await sql.execute("UPDATE attempts SET ended_at = ended_at - interval '10 s' WHERE task_id = $1", held["id"])
    assert await next_title(agent) == "b"
