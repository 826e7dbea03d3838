import asyncio

from clients import at, problem_fields
from coordination import FUTURE, PAST, ask_approval, claim_next, collide, locked, release, team_of


async def drain(agent, **conditions):
    titles = []
    while task := await claim_next(agent, **conditions):
        titles.append(task["title"])
    return titles


async def exhausted(client, task):
    shown = (await client.task(task, "attemptsExhausted"))["attemptsExhausted"]
    assert await client.titles(ids=[task["id"]], attemptsExhausted=shown) == [task["title"]]
    return shown


async def test_the_order_is_priority_then_due_time_then_age_across_lanes(admin, agent):
    team = await team_of(admin, agent)
    await admin.create("6", priority="LOW", dueAt=PAST, assignedAgentId=agent.id)
    await admin.create("4", teamId=team)
    await admin.create("5")
    await admin.create("3", dueAt=FUTURE, assignedAgentId=agent.id)
    await admin.create("2", dueAt=PAST)
    await admin.create("1", priority="CRITICAL", teamId=team)
    await admin.create("0", priority="EMERGENCY")
    assert await drain(agent) == list("0123456")


async def test_an_expired_task_keeps_its_place(rival, expired):
    await rival.create("Urgent", priority="HIGH")
    await rival.create("Newer")
    assert await drain(rival) == ["Urgent", expired["title"], "Newer"]


async def test_the_filter_narrows_the_offer(agent, task):
    record = await agent.record()
    link = {"type": "PROJECT", "id": record["id"]}
    await agent.create("Labelled", labels=["a", "b"])
    await agent.create("Meant", intent="triage")
    await agent.create("Part", parentId=task["id"])
    await agent.create("Linked", links=[link])
    await agent.create("100% named")
    assert await drain(agent, query="0% N") == ["100% named"]
    assert await drain(agent, record=link) == ["Linked"]
    assert await drain(agent, parentId=task["number"]) == ["Part"]
    assert await drain(agent, intent="triage") == ["Meant"]
    assert await drain(agent, labels=["a", "c"]) == []
    assert await drain(agent, labels=["a"]) == ["Labelled"]


async def test_bad_input_claims_nothing(agent, task):
    refusal = await agent.send(
        "taskClaimNext", leaseSeconds=59, filter={"unassigned": True, "assignedAgentId": agent.id}
    )
    assert sorted(problem_fields(refusal)) == ["filter.unassigned", "leaseSeconds"]
    assert problem_fields(await agent.send("taskClaimNext", filter={"customFields": {"size": 1}}))
    assert await agent.task(task) == task


async def test_a_task_assigned_to_another_is_passed_over_until_its_claim_expires(agent, rival, expire):
    task = await agent.create(assignedAgentId=agent.id)
    assert await claim_next(rival) is None
    released = await release(agent, await claim_next(agent))
    assert await claim_next(rival) is None
    await expire(await agent.claim(released))
    assert (await claim_next(rival))["id"] == task["id"]


async def test_a_revoked_agents_assignments_are_open_to_all(admin, agent, rival):
    await admin.create("Orphan", assignedAgentId=agent.id)
    await admin.create("Routed", assignedAgentId=agent.id, teamId=await team_of(admin, agent))
    await admin.do("agentRevoke", id=agent.id)
    assert await drain(rival) == ["Orphan"]


async def test_assignments_count_only_while_the_assignee_can_work(admin, agent, rival):
    for title in "ab":
        await admin.create(title, assignedAgentId=agent.id)
    await admin.do("agentUpdate", id=agent.id, changes={"role": "READER"})
    assert (await claim_next(rival))["title"] == "a"
    await admin.do("agentUpdate", id=agent.id, changes={"role": "CONTRIBUTOR"})
    assert await claim_next(rival) is None


async def test_the_default_cap_is_five_attempts_and_only_stops_the_offer(admin, agent, task):
    for _ in range(5):
        assert not await exhausted(agent, task)
        task = await release(agent, await claim_next(agent))
    assert await exhausted(agent, task)
    assert await claim_next(agent) is None
    await release(agent, await agent.claim(task))
    await admin.do("workspaceUpdate", changes={"defaultMaxAttempts": 7})
    assert await drain(agent) == [task["title"]]


async def test_expired_attempts_count_towards_the_cap_once_each(agent, expire):
    task = await agent.create(maxAttempts=3)
    for _ in range(3):
        assert not await exhausted(agent, task)
        await expire(await claim_next(agent))
    assert await exhausted(agent, task)
    assert await claim_next(agent) is None


async def test_splits_pauses_and_revocations_do_not_count_towards_the_cap(admin, agent):
    task = await agent.create(maxAttempts=1)
    await release(agent, await claim_next(agent), countsAsAttempt=False)
    await admin.do("taskApprove", **at(await ask_approval(agent, await claim_next(agent))))
    claim = (await claim_next(agent))["claim"]
    await admin.do("taskClaimRevoke", id=task["id"], claimId=claim["id"], status="OPEN", reason="Stop")
    assert (await claim_next(agent))["claim"]["attemptNumber"] == 4


async def test_a_release_can_back_the_task_off(agent, claimed):
    await release(agent, claimed, notBefore=FUTURE)
    assert await claim_next(agent) is None


async def test_a_briefly_locked_task_is_waited_for(sql, agent, task):
    (claimed,) = await collide(sql, [task], claim_next(agent))
    assert claimed["id"] == task["id"]


async def test_a_locked_task_does_not_hold_up_the_rest(sql, agent, task):
    await agent.create("Free")
    async with locked(sql, task):
        assert (await claim_next(agent))["title"] == "Free"


async def test_of_agents_waiting_for_one_task_one_gets_it(sql, agent, rival, task):
    offers = await collide(sql, [task], claim_next(agent), claim_next(rival))
    assert [offer["id"] for offer in offers if offer] == [task["id"]]


async def test_racing_retries_claim_one_task(agent):
    await agent.do("taskCreateMany", tasks=[{"title": "Work"}] * 6)
    results = await asyncio.gather(*(agent.do("taskClaimNext", idempotencyKey="next") for _ in range(6)))
    assert len({result["task"]["claim"]["id"] for result in results}) == 1
    assert len(await agent.titles(status=["IN_PROGRESS"])) == 1


async def test_many_agents_drain_a_queue_and_none_is_turned_away_early(admin, start_server):
    servers = [await start_server(), admin.http]
    agents = [(await admin.add_agent()).through(servers[number % 2]) for number in range(24)]
    await admin.do("taskCreateMany", "replayed", tasks=[{"title": str(number)} for number in range(24 * 5)])

    async def take_five(agent):
        return [await claim_next(agent) for _ in range(5)]

    # There are exactly as many calls as tasks, so any refusal would be a false one.
    offers = [offer for taken in await asyncio.gather(*map(take_five, agents)) for offer in taken]
    assert None not in offers
    assert len({offer["id"] for offer in offers}) == 24 * 5
    assert await claim_next(admin) is None


async def test_a_filter_finds_the_best_match_beyond_the_front_of_the_queue(admin, agent):
    for _ in range(6):
        await admin.do("taskCreateMany", select="replayed", tasks=[{"title": "In front", "priority": "HIGH"}] * 900)
    matches = [
        {"title": priority, "priority": priority, "labels": ["far"], "intent": "far"} for priority in ("LOW", "NORMAL")
    ]
    await admin.do("taskCreateMany", tasks=[*matches, matches[1] | {"assignedAgentId": admin.id}])
    assert (await agent.change("taskClaimNext", filter={"labels": ["far"]}))["title"] == "NORMAL"
    assert (await agent.change("taskClaimNext", filter={"intent": "far"}))["title"] == "LOW"
    assert (await agent.send("taskClaimNext", filter={"labels": ["far"]}))["code"] == "NOTHING_TO_CLAIM"


async def test_an_approved_task_goes_back_to_an_asker_from_outside_its_team(admin, agent, rival):
    task = await admin.create(teamId=await team_of(admin, rival))
    asked = await ask_approval(agent, await agent.claim(task))
    waiting = asyncio.create_task(agent.change("taskClaimNext", waitSeconds=60))
    await admin.do("taskApprove", **at(asked))
    assert (await waiting)["id"] == task["id"]


async def test_a_task_whose_team_cannot_work_says_so(admin, agent):
    task = await admin.create(
        teamId=await team_of(admin, agent, await admin.add_agent("READER")), assignedAgentId=agent.id
    )
    assert await admin.task(task, "unofferedReasons") == {"unofferedReasons": []}
    await admin.do("agentRevoke", id=agent.id)
    assert await admin.task(task, "claimable unofferedReasons") == {
        "claimable": True,
        "unofferedReasons": ["EMPTY_TEAM"],
    }
