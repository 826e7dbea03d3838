import pytest
from clients import at, holding, problem_fields
from coordination import archive, ask_approval, claim_next, code_of, collide, release


@pytest.fixture
async def waiting(agent, claimed):
    return await ask_approval(agent, claimed, checkpoint={"draft": 1})


async def approvals(client, task, select="state decision decidedBy { id }"):
    return (await client.task(task, f"approvals {{ nodes {{ {select} }} }}"))["approvals"]["nodes"]


async def test_asking_pauses_the_attempt_and_ends_the_claim(agent, claimed, waiting):
    assert (waiting["status"], waiting["claim"]) == ("AWAITING_APPROVAL", None)
    assert await agent.task(waiting, "checkpoint attempts { nodes { state reason } }") == {
        "checkpoint": {"draft": 1},
        "attempts": {"nodes": [{"state": "PAUSED", "reason": "May I?"}]},
    }
    assert await approvals(agent, waiting, "state reason requestedBy { id } decidedAt") == [
        {"state": "PENDING", "reason": "May I?", "requestedBy": {"id": agent.id}, "decidedAt": None}
    ]
    assert (await agent.send("taskClaimRenew", **holding(claimed) | at(waiting)))["code"] == "CLAIM_LOST"


async def test_only_a_valid_claim_can_ask(agent, rival, claimed, expire):
    assert (await rival.send("taskRequestApproval", **holding(claimed), reason="Mine?"))["code"] == "CLAIM_LOST"
    await expire(claimed)
    assert (await agent.send("taskRequestApproval", **holding(claimed), reason="Late"))["code"] == "CLAIM_LOST"
    assert await approvals(agent, claimed) == []


async def test_approval_reopens_the_task_for_the_asker(admin, agent, rival, waiting):
    approved = await admin.change("taskApprove", **at(waiting), reason="Go on")
    assert (approved["status"], approved["assignedAgent"], approved["failureReason"]) == (
        "OPEN",
        {"id": agent.id},
        None,
    )
    assert await approvals(agent, waiting) == [
        {"state": "APPROVED", "decision": "Go on", "decidedBy": {"id": admin.id}}
    ]
    assert await claim_next(rival) is None
    assert (await claim_next(agent))["id"] == waiting["id"]


async def test_work_approved_for_a_revoked_asker_goes_to_another(admin, agent, rival, waiting):
    await admin.do("agentRevoke", id=agent.id)
    await admin.do("taskApprove", **at(waiting))
    assert (await claim_next(rival))["id"] == waiting["id"]


async def test_rejection_needs_a_reason_and_is_final(admin, waiting):
    assert problem_fields(await admin.send("taskReject", **at(waiting), reason=" ")) == ["reason"]
    rejected = await admin.change("taskReject", **at(waiting), reason="Risky")
    assert (rejected["status"], rejected["failureReason"]) == ("REJECTED", "Risky")
    assert await approvals(admin, waiting) == [
        {"state": "REJECTED", "decision": "Risky", "decidedBy": {"id": admin.id}}
    ]
    assert (await admin.send("taskApprove", **at(rejected)))["code"] == "INVALID_STATE"
    assert (await admin.send("taskUpdate", **at(rejected), changes={"status": "OPEN"}))["code"] == "INVALID_STATE"


async def test_the_asker_cannot_decide(admin, task):
    waiting = await ask_approval(admin, await admin.claim(task))
    for decision in ("taskApprove", "taskReject"):
        assert (await admin.send(decision, **at(waiting), reason="Myself"))["code"] == "FORBIDDEN"
    assert await admin.task(task) == waiting


async def test_the_only_edit_is_cancelling_which_withdraws_the_request(agent, waiting):
    for changes in ({"title": "Other"}, {"status": "OPEN"}, {"status": "CANCELLED", "title": "Other"}):
        assert (await agent.send("taskUpdate", **at(waiting), changes=changes))["code"] == "INVALID_STATE"
    await agent.update(waiting, status="CANCELLED")
    assert await approvals(agent, waiting, "state") == [{"state": "WITHDRAWN"}]


async def test_an_archived_task_takes_no_decision(admin, waiting):
    assert (await admin.send("taskApprove", **at(await archive(admin, waiting))))["code"] == "INVALID_STATE"


@pytest.mark.parametrize("field", ["title", "description", "payloadRef", "intent"])
async def test_changing_what_was_approved_supersedes_the_approval(admin, agent, waiting, field):
    approved = await admin.change("taskApprove", **at(waiting))
    task = await agent.update(approved, priority="HIGH", **{field: approved[field]})
    assert await approvals(agent, task, "superseded") == [{"superseded": False}]
    await ask_approval(agent, await agent.claim(await agent.update(task, **{field: "Something else"})))
    assert await approvals(agent, task, "superseded") == [{"superseded": False}, {"superseded": True}]


async def test_changing_its_fields_labels_links_or_input_supersedes_the_approval_too(admin, agent):
    await admin.do("customFieldRegister", key="amount", type="NUMBER")
    links = [{"type": "PROJECT", "id": (await admin.record())["id"]}]
    for changes in (
        {"customFields": {"set": {"amount": 5000}}},
        {"labels": ["production"]},
        {"links": links},
        {"input": 0},
    ):
        asked = await ask_approval(agent, await agent.claim(await admin.create(customFields={"amount": 5})))
        task = await agent.update(await admin.change("taskApprove", **at(asked)), customFields={"set": {"amount": 5.0}})
        assert await approvals(agent, task, "superseded") == [{"superseded": False}]
        assert await approvals(agent, await agent.update(task, **changes), "superseded") == [{"superseded": True}]


async def test_of_two_racing_decisions_one_stands(sql, admin, waiting):
    person = await admin.add_agent(kind="HUMAN")
    decisions = person.send("taskApprove", **at(waiting)), admin.send("taskReject", **at(waiting), reason="No")
    results = await collide(sql, [waiting], *decisions)
    assert [result["__typename"] for result in results] == ["TaskPayload", "RevisionConflict"]
    assert await approvals(admin, waiting) == [{"state": "APPROVED", "decision": None, "decidedBy": {"id": person.id}}]


@pytest.mark.parametrize("status", ["OPEN", "BLOCKED"])
@pytest.mark.parametrize(
    ("role", "kind", "code"),
    [
        ("CONTRIBUTOR", "HUMAN", None),
        ("ADMIN", "HUMAN", None),
        ("CONTRIBUTOR", "AI", "FORBIDDEN"),
        ("ADMIN", "AI", "FORBIDDEN"),
        ("REQUESTER", "HUMAN", "FORBIDDEN"),
        ("READER", "HUMAN", "FORBIDDEN"),
    ],
)
async def test_who_may_reject_a_task_unasked(admin, status, role, kind, code):
    other = await admin.add_agent(role, kind)
    task = await admin.create(status=status, requesterId=other.id)
    assert await code_of(other, "taskReject", **at(task), reason="No") == code
    assert (await admin.task(task))["status"] == (status if code else "REJECTED")


async def test_a_person_rejects_a_task_that_no_one_has_worked_on(admin, agent, task):
    assert await code_of(agent, "taskReject", **at(task), reason="No") == "FORBIDDEN"
    rejected = await admin.change("taskReject", **at(task), reason="A secret")
    assert (rejected["status"], rejected["failureReason"]) == ("REJECTED", "A secret")
    (decision,) = await approvals(admin, task, "id state decidedBy { id }")
    assert (decision["state"], decision["decidedBy"]) == ("REJECTED", {"id": admin.id})
    await admin.do("approvalRedact", id=decision["id"])
    assert (await admin.task(task))["failureReason"] == "[redacted]"

    attempted = await release(agent, await agent.claim(await admin.create()))
    assert await code_of(admin, "taskReject", **at(attempted), reason="No") == "INVALID_STATE"
