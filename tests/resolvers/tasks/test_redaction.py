"""Whatever text an agent can store can be erased again, with every copy of it."""

from uuid import uuid4

import pytest
from clients import at, holding
from coordination import ask_approval, event_types, note, release, spend
from storage import tables_holding


@pytest.fixture
def secret():
    return f"secret-{uuid4().hex}"


async def only(client, task, relation, select="id"):
    (node,) = (await client.task(task, f"{relation} {{ nodes {{ {select} }} }}"))[relation]["nodes"]
    return node


@pytest.mark.parametrize(
    ("ending", "more"), [("taskClaimRelease", {"status": "OPEN"}), ("taskFail", {}), ("taskRequestApproval", {})]
)
async def test_an_attempts_reason_and_checkpoint(sql, agent, claimed, secret, ending, more):
    end = {"idempotencyKey": "end", **holding(claimed), "reason": secret, "checkpoint": {"env": secret}, **more}
    await agent.do(ending, **end)
    await agent.do("attemptRedact", id=claimed["claim"]["id"])
    assert await tables_holding(sql, secret) == []
    assert await only(agent, claimed, "attempts", "reason checkpoint") == {"reason": "[redacted]", "checkpoint": None}
    assert secret not in str(await agent.do(ending, **end))
    assert (await event_types(agent, claimed))[-1] == "TEXT_REDACTED"


async def test_a_live_attempts_checkpoint(sql, agent, claimed, secret):
    renewed = await agent.change("taskClaimRenew", **holding(claimed), checkpoint=secret)
    await agent.do("attemptRedact", id=claimed["claim"]["id"])
    assert await tables_holding(sql, secret) == []
    await agent.complete(renewed)


async def test_each_side_of_an_approval_erases_only_its_own_words(sql, admin, agent, claimed, secret):
    person = await admin.add_agent(kind="HUMAN")
    asked = await ask_approval(agent, claimed, f"{secret} asked")
    await person.do("taskReject", **at(asked), reason=f"{secret} decided")
    approval = await only(admin, claimed, "approvals")

    await agent.do("approvalRedact", **approval)
    assert await tables_holding(sql, f"{secret} asked") == []
    assert sorted(await tables_holding(sql, f"{secret} decided")) == ["approvals", "tasks"]
    await person.do("approvalRedact", **approval)
    assert await tables_holding(sql, secret) == []


async def test_an_owner_cannot_erase_why_its_claim_was_revoked(sql, admin, agent, claimed, secret):
    attempt = {"id": claimed["claim"]["id"]}
    await admin.do("taskClaimRevoke", id=claimed["id"], claimId=attempt["id"], status="OPEN", reason=secret)
    await agent.do("attemptRedact", **attempt)
    assert await tables_holding(sql, secret) == ["attempts"]
    await admin.do("attemptRedact", **attempt)
    assert await tables_holding(sql, secret) == []


async def test_no_one_else_may(agent, rival, claimed):
    await spend(agent, claimed, model="m")
    await release(agent, claimed)
    for mutation, relation in (("attemptRedact", "attempts"), ("usageRedact", "usageEntries")):
        assert (await rival.send(mutation, **await only(agent, claimed, relation)))["code"] == "FORBIDDEN"
        assert (await rival.send(mutation, id=str(uuid4())))["code"] == "NOT_FOUND"


async def test_a_usage_entrys_names(sql, agent, task, secret):
    await spend(agent, task, costUsd="2", model=secret, sessionId=secret, workflowRunId=secret)
    await agent.do("usageRedact", **await only(agent, task, "usageEntries"))
    assert await tables_holding(sql, secret) == []
    assert await agent.task(task, "usage { costUsd }") == {"usage": {"costUsd": "2"}}


async def test_what_edits_of_a_task_replaced(sql, admin, agent, secret):
    await admin.do("customFieldRegister", key="note", type="TEXT")
    texts = dict.fromkeys(("title", "description", "intent", "payloadRef", "input"), secret)
    creation = {"idempotencyKey": "k", **texts, "labels": [secret], "customFields": {"note": secret}}
    task = await agent.change("taskCreate", **creation)
    await agent.update(task, **dict.fromkeys(texts, "Clean"), labels=[], customFields=None, priority="HIGH")
    assert await tables_holding(sql, secret) == ["task_versions"]
    await agent.do("taskRedact", id=task["number"])
    assert await tables_holding(sql, secret) == []
    replayed = await agent.change("taskCreate", **creation)
    assert (replayed["title"], replayed["priority"], replayed["revision"]) == ("Clean", "NORMAL", 1)


async def test_what_edits_of_a_record_replaced(sql, agent, secret):
    other = {"idempotencyKey": "other", "name": "Another"}
    creation = {"idempotencyKey": "k", "name": secret, "description": secret, "externalRef": secret}
    record, another = await agent.record(**creation), await agent.record(**other)
    await agent.do("recordUpdate", **at(record), changes={"name": "Clean", "description": None, "externalRef": None})
    await agent.do("recordRedact", id=record["id"])
    assert await tables_holding(sql, secret) == []
    assert await agent.record(**creation) == record | {"name": "Clean", "description": None, "externalRef": None}
    assert await agent.record(**other) == another


async def test_an_activitys_data(sql, agent, task, secret):
    activity = await note(agent, task, data={"env": secret})
    assert await tables_holding(sql, secret) == ["activities"]
    await agent.do("activityRedact", id=activity["id"], reason="A password")
    assert await tables_holding(sql, secret) == []
    assert await only(agent, task, "activities", "data") == {"data": None}


async def test_the_reason_for_a_redaction(sql, admin, agent, task, secret):
    activity = await note(agent, task)
    await agent.do("activityRedact", id=activity["id"], reason=f"It held {secret}")
    assert (await agent.send("activityRedact", id=activity["id"], reason="Oops"))["code"] == "INVALID_STATE"
    await admin.do("activityRedact", id=activity["id"], reason="It held a password")
    assert await tables_holding(sql, secret) == []


async def test_an_imported_failure_is_redacted_on_a_task_that_went_on(admin):
    times = {"claimedAt": "2020-01-01T00:00:00Z", "expiresAt": "2020-01-01T01:00:00Z"}
    attempt = {"externalId": "x", "state": "FAILED", "reason": "Hush", "ownerRef": "a", **times}
    owner = {"externalId": "a", "name": "Old", "kind": "AI", "role": "CONTRIBUTOR"}
    task = {"externalId": "t", "title": "Old", "attempts": [attempt]}
    await admin.do("workspaceImport", source="s", agents=[owner], tasks=[task])
    (stored,) = (await admin.task({"id": 1}, "attempts { nodes { id } }"))["attempts"]["nodes"]
    await admin.do("attemptRedact", "redactedId", id=stored["id"])
    assert await admin.task({"id": 1}, "failureReason attempts { nodes { reason } }") == {
        "failureReason": None,
        "attempts": {"nodes": [{"reason": "[redacted]"}]},
    }


async def test_the_model_of_a_deleted_tasks_usage_can_be_redacted(admin, agent, task):
    await spend(agent, task, model="Hush", costUsd="1")
    await admin.do("taskDelete", **at(task))
    entries = "{ workspace { deletedUsageEntries { nodes { id model } } } }"
    (entry,) = (await admin.read(entries))["deletedUsageEntries"]["nodes"]
    await admin.do("usageRedact", "redactedId", id=entry["id"])
    assert (await admin.read(entries))["deletedUsageEntries"]["nodes"] == [entry | {"model": "[redacted]"}]
