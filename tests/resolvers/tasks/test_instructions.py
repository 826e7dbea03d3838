import pytest
from clients import at, holding, problem_fields
from coordination import PAST, claim_next, code_of, collide, instruct, note, release

DONE = {"outcome": {"body": "Done"}}


async def unread(client, task):
    claim = (await client.task(task, "claim { unreadInstructions { body } }"))["claim"]
    return [instruction["body"] for instruction in claim["unreadInstructions"]]


async def test_an_instruction_stops_completion_until_it_is_read(admin, agent, claimed):
    await note(admin, claimed)
    first, second = await instruct(admin, claimed, "Use Decimal"), await instruct(admin, claimed, "And round up")
    assert await unread(agent, claimed) == ["Use Decimal", "And round up"]
    refusal = await agent.send("taskComplete", **holding(claimed), **DONE)
    assert refusal["code"] == "INVALID_STATE"
    assert refusal["message"].endswith(f'readThrough: "{second["id"]}".\n\n> Use Decimal\n\n> And round up')

    select = "task { id revision claim { id unreadInstructions { body } } }"
    renewed = (await agent.do("taskClaimRenew", select, **holding(claimed), readThrough=first["id"]))["task"]
    assert renewed["claim"]["unreadInstructions"] == [{"body": "And round up"}]
    assert await code_of(agent, "taskComplete", **holding(renewed), **DONE, readThrough=first["id"]) == "INVALID_STATE"
    assert await code_of(agent, "taskComplete", **holding(renewed), **DONE, readThrough=second["id"]) is None


async def test_sharing_a_credential_with_the_holder_does_not_get_it_read(admin, task):
    claimed = await admin.claim(task)
    await instruct(admin, claimed)
    assert await code_of(admin, "taskComplete", **holding(claimed), **DONE) == "INVALID_STATE"


async def test_read_through_must_name_one_of_the_tasks_instructions(admin, agent, claimed):
    for wrong in (await note(admin, claimed), await instruct(admin, await admin.create())):
        assert problem_fields(await agent.send("taskClaimRenew", **holding(claimed), readThrough=wrong["id"])) == [
            "readThrough"
        ]


async def test_an_earlier_instruction_leads_the_handoff_and_stops_nothing(admin, agent, rival, task):
    await instruct(admin, task, "First")
    claimed = await agent.claim(task)
    await instruct(admin, task, "Second")
    again = await rival.claim(await release(agent, claimed))
    handoff = (await rival.task(again, "handoff"))["handoff"]
    assert handoff.startswith("# Instructions") and handoff.index("First") < handoff.index("# Task")
    assert (await unread(rival, again), (await rival.complete(again))["status"]) == ([], "COMPLETED")


@pytest.mark.parametrize(
    "bodies",
    [["Use Decimal", *map(str, range(21))], ["Long. " * 2500 + "Use Decimal"], ["a\n" * 1200 + "Use Decimal"]],
    ids=["many", "long", "long once quoted"],
)
async def test_earlier_ones_that_a_handoff_might_cut_start_each_claim_unread(admin, agent, rival, claimed, bodies):
    *_, last = [await instruct(admin, claimed, body) for body in bodies]
    for holder, successor in ((agent, agent), (agent, rival)):
        claimed = await successor.claim(await release(holder, claimed))
        assert await unread(successor, claimed) == bodies
        assert await code_of(successor, "taskComplete", **holding(claimed), **DONE) == "INVALID_STATE"
        claimed = await successor.change("taskClaimRenew", **holding(claimed), readThrough=last["id"])
        assert await unread(successor, claimed) == []
    assert await code_of(rival, "taskComplete", **holding(claimed), **DONE) is None


async def test_so_they_do_after_a_request_for_changes_and_an_import(admin, agent):
    task = {"externalId": "t", "title": "Old", "review": "ANYONE"}
    long = {"externalId": "i", "type": "INSTRUCTION", "body": "Long. " * 2500, "taskRefs": ["t"]}
    await admin.do("workspaceImport", source="old", tasks=[task], activities=[long])
    for _ in range(2):
        claimed = await claim_next(agent)
        claim = (await agent.task(claimed, "claim { unreadInstructions { id } }"))["claim"]
        (instruction,) = claim["unreadInstructions"]
        submitted = await agent.change("taskComplete", **holding(claimed), **DONE, readThrough=instruction["id"])
        await admin.do("taskRequestChanges", **at(submitted), reason="Again")


async def test_those_that_count_as_read_are_whole_in_the_fullest_handoff(admin, agent):
    filler = "Filler. " * 250
    task = await admin.create(description=filler * 5, input=filler * 5, review="ANYONE")
    task = await release(agent, await agent.claim(task), reason=filler, checkpoint=filler * 5)
    task = await admin.change("taskRequestChanges", **at(await agent.complete(task, filler)), reason=filler)
    bodies = [*(f"Short {number}." for number in range(9)), "Long. " * 350 + "Use Decimal"]
    for body in bodies:
        await instruct(admin, task, body)
        await note(admin, task, body=filler)
    claimed = await agent.claim(task)
    handoff = (await agent.task(claimed, "handoff"))["handoff"]
    assert (await unread(agent, claimed), [body for body in bodies if body not in handoff]) == ([], [])


async def test_more_than_can_be_listed_are_read_in_turns(admin, agent, task):
    written = [await instruct(admin, task, str(number)) for number in range(102)]
    claimed = await agent.claim(task)
    assert await unread(agent, claimed) == [str(number) for number in range(100)]
    await agent.do("taskClaimRenew", **holding(claimed), readThrough=written[99]["id"])
    assert await unread(agent, claimed) == ["100", "101"]


async def test_claims_on_a_task_with_none_do_not_look_for_them(agent, task, monkeypatch):
    monkeypatch.setattr("claimboard.resolvers.tasks.handoffs.instructions_it_may_cut", None)
    await note(agent, task)
    await agent.complete(await release(agent, await agent.claim(task)))


async def test_a_handoff_has_the_newest_instructions_once_each_and_oldest_first(admin, task):
    for number in range(25):
        await instruct(admin, task, f"Rule {number}")
    await note(admin, task)
    handoff = (await admin.task(task, "handoff"))["handoff"]
    assert [line for line in handoff.splitlines() if line.startswith("> ")] == [
        *(f"> Rule {number}" for number in range(5, 25)),
        "> A note",
    ]
    assert handoff.endswith("Left out: instructions (5).")


async def test_long_instructions_leave_room_for_each_other_and_the_task(admin, task):
    await instruct(admin, task, "Never touch production")
    for _ in range(8):
        await instruct(admin, task, "Long. " * 2000)
    handoff = (await admin.task(task, "handoff"))["handoff"]
    assert handoff.index("Never touch production") < handoff.index("Task #1")


@pytest.mark.parametrize("instruction_first", [True, False])
async def test_of_an_instruction_and_a_completion_that_race_one_is_refused(
    admin, agent, claimed, sql, instruction_first
):
    requests = [
        code_of(admin, "activityAppend", type="INSTRUCTION", body="Stop", taskIds=[claimed["id"]]),
        code_of(agent, "taskComplete", **holding(claimed), **DONE),
    ]
    assert set(await collide(sql, [claimed], *requests[:: 1 if instruction_first else -1])) == {None, "INVALID_STATE"}


async def test_racing_instructions_and_a_renewal_lose_none(admin, agent, rival, claimed, sql):
    renewal = agent.change("taskClaimRenew", **holding(claimed))
    await collide(sql, [claimed], instruct(admin, claimed, "A"), renewal, instruct(rival, claimed, "B"))
    assert sorted(await unread(agent, claimed)) == ["A", "B"]


async def test_one_that_follows_a_submission_stops_its_approval(admin, agent, rival):
    submitted = await agent.complete(await admin.create(review="ANYONE"))
    await instruct(admin, submitted)
    assert await code_of(rival, "taskApprove", **at(submitted)) == "INVALID_STATE"
    held = await claim_next(rival, awaiting="REVIEW")
    assert await unread(rival, held) == ["Use Decimal"]
    later = await instruct(admin, held, "Check the tests too")
    assert await code_of(rival, "taskApprove", **at(held)) == "INVALID_STATE"
    assert await code_of(rival, "taskApprove", **at(held), readThrough=later["id"]) is None

    submitted = await agent.complete(await admin.create(review="HUMAN"))
    await instruct(admin, submitted)
    assert await code_of(admin, "taskApprove", **at(submitted)) is None


async def test_a_requester_instructs_on_their_own_task(admin, agent):
    requester = await admin.add_agent("REQUESTER", "HUMAN")
    claimed = await agent.claim(await requester.create())
    await instruct(requester, claimed)
    assert await unread(requester, claimed) == ["Use Decimal"]


async def test_there_is_a_limit_on_unread_instructions(admin, claimed, monkeypatch):
    monkeypatch.setattr("claimboard.domain.limits.UNREAD_INSTRUCTIONS", 1)
    await instruct(admin, claimed)
    assert await code_of(admin, "activityAppend", type="INSTRUCTION", body="More", taskIds=[1]) == "INVALID_STATE"


async def test_an_imported_one_stops_only_the_submission_that_it_came_after(admin, rival):
    def on(day):
        return f"2020-01-0{day}T00:00:00Z"

    review = {"externalId": "r", "kind": "REVIEW", "state": "PENDING", "reason": "Review", "outcomeRef": "2"}
    task = {"externalId": "t", "title": "Old", "status": "AWAITING_APPROVAL", "review": "ANYONE"}
    kinds = {1: "INSTRUCTION", 2: "TASK_OUTCOME", 3: "INSTRUCTION", 4: "INSTRUCTION"}
    await admin.do(
        "workspaceImport",
        source="old",
        agents=[{"externalId": "a", "name": "Author", "kind": "AI", "role": "CONTRIBUTOR"}],
        tasks=[task | {"approvals": [review | {"requestedByRef": "a", "requestedAt": on(2)}]}],
        activities=[
            {"externalId": str(day), "type": kind, "body": f"Day {day}", "taskRefs": ["t"], "createdAt": on(day)}
            for day, kind in kinds.items()
        ],
    )
    assert await unread(rival, await claim_next(rival, awaiting="REVIEW")) == ["Day 3", "Day 4"]


async def test_an_imported_one_reaches_a_task_that_it_gains_later(admin, agent):
    submitted = {"externalId": "r", "kind": "REVIEW", "state": "PENDING", "reason": "Review", "outcomeRef": "o"}
    submitted |= {"requestedByRef": "a", "requestedAt": PAST}
    instruction = {"externalId": "i", "type": "INSTRUCTION", "body": "Use Decimal", "taskRefs": ["early"]}
    await admin.do(
        "workspaceImport", source="old", tasks=[{"externalId": "early", "title": "Early"}], activities=[instruction]
    )
    late = {"externalId": "late", "title": "Late", "status": "AWAITING_APPROVAL", "review": "ANYONE"}
    await admin.do(
        "workspaceImport",
        source="old",
        agents=[{"externalId": "a", "name": "Author", "kind": "AI", "role": "CONTRIBUTOR"}],
        tasks=[late | {"approvals": [submitted]}],
        activities=[
            {"externalId": "o", "type": "TASK_OUTCOME", "body": "Done", "taskRefs": ["late"]},
            instruction | {"taskRefs": ["early", "late"]},
        ],
    )
    assert await unread(agent, await claim_next(agent, awaiting="REVIEW")) == ["Use Decimal"]
