import pytest
from clients import at, holding
from coordination import (
    FUTURE,
    archive,
    ask_approval,
    code_of,
    collide,
    event_types,
    fail,
    note,
    reasons,
    release,
    spend,
)
from storage import tables_holding


async def test_a_deleted_task_is_gone_and_its_number_is_not_reused(admin, task):
    assert (await admin.do("taskDelete", **at(await archive(admin, task))))["deletedId"] == task["id"]
    assert await admin.task(task) is None
    assert (await admin.send("taskRestore", **at(task)))["code"] == "NOT_FOUND"
    assert await event_types(admin, task) == ["TASK_CREATED", "TASK_ARCHIVED", "TASK_DELETED"]
    assert (await admin.create())["number"] > task["number"]


async def test_deletion_needs_the_revision_and_no_claim_even_a_lapsed_one(admin, task, expired):
    assert (await admin.send("taskDelete", **at(task)))["code"] == "REVISION_CONFLICT"
    assert (await admin.send("taskDelete", **at(expired)))["code"] == "INVALID_STATE"


async def test_deletion_frees_dependents_and_hands_subtasks_to_the_parent(admin):
    top = await admin.create("Top")
    doomed = await admin.create(parentId=top["id"])
    child = await admin.create("Child", parentId=doomed["id"])
    leaf = await admin.create("Leaf", parentId=child["id"])
    dependent = await admin.create("Dependent", blockedByIds=[doomed["id"]])
    await admin.do("taskDelete", **at(doomed))
    assert await admin.titles(claimable=True) == ["Dependent", "Leaf"]
    assert await admin.task(child, "parent { id } revision") == {"parent": {"id": top["id"]}, "revision": 1}
    assert await admin.task(dependent, "blockedBy { totalCount }") == {"blockedBy": {"totalCount": 0}}
    await admin.update(top, status="CANCELLED")
    assert await reasons(admin, leaf) == {"ANCESTOR"}


@pytest.mark.parametrize(
    "hold",
    [{"status": "CANCELLED"}, {"notBefore": FUTURE}, {"budgetUsd": "0"}, {"blockedByIds": [1]}, "archive", "ask"],
)
async def test_a_plan_that_holds_back_its_subtasks_is_not_deleted(admin, agent, task, hold):
    plan = await admin.create()
    plan = await agent.claim(plan) if hold == "ask" else plan
    part = await admin.create(parentId=plan["id"])
    await admin.create(parentId=part["id"])
    if isinstance(hold, dict):
        plan = await admin.update(plan, **hold)
    else:
        plan = await (ask_approval(agent, plan) if hold == "ask" else archive(admin, plan))
    refusal = await admin.send("taskDelete", **at(plan))
    assert (refusal["code"], refusal["message"][:25]) == ("INVALID_STATE", "Task #2 holds back #3, #4")

    await admin.update(part, status="CANCELLED")
    await admin.do("taskDelete", **at(plan))
    assert await admin.titles(claimable=True) == [task["title"]]


async def test_a_failed_blocker_is_not_deleted_from_under_its_dependents(admin, agent, task):
    dependent = await admin.create(blockedByIds=[task["id"]])
    failed = await fail(agent, task)
    assert (await admin.send("taskDelete", **at(failed)))["code"] == "INVALID_STATE"
    await admin.update(dependent, blockedByIds=[])
    await admin.do("taskDelete", **at(failed))


async def test_spending_outlives_its_task(admin, agent):
    plan = await admin.create(budgetUsd="5")
    middle = await admin.create(parentId=plan["id"])
    costly, rest = [await admin.create(parentId=parent["id"]) for parent in (middle, plan)]
    await spend(agent, costly, costUsd="4", inputTokens=40, model="large")
    await spend(agent, rest, costUsd="1")
    ledger = """{ workspace {
        usageTotals(groupBy: MODEL) { model usage { costUsd tokens } }
        usageEntries { nodes { costUsd task { id } } } deletedUsageEntries { nodes { id costUsd plan { id } } }
    } }"""
    totals = (await admin.read(ledger))["usageTotals"]

    for doomed in (costly, middle):
        await admin.do("taskDelete", **at(doomed))
    assert await reasons(admin, rest) == {"BUDGET"}
    rollups = await admin.task(plan, "all: usage(includeSubtasks: true) { costUsd } own: usage { costUsd }")
    assert rollups == {"all": {"costUsd": "5"}, "own": {"costUsd": "0"}}
    after = await admin.read(ledger)
    assert after["usageEntries"]["nodes"] == [{"costUsd": "1", "task": {"id": rest["id"]}}]
    (entry,) = after["deletedUsageEntries"]["nodes"]
    assert (entry["costUsd"], entry["plan"]) == ("4", {"id": plan["id"]})
    assert await admin.read("query ($id: ID!) { node(id: $id) { id } }", id=entry["id"]) is None

    for doomed in (rest, plan):
        await admin.do("taskDelete", **at(doomed))
    assert (await admin.read(ledger))["usageTotals"] == after["usageTotals"] == totals


async def test_only_the_deletion_itself_can_be_replayed(admin):
    creation = {"idempotencyKey": "create", "title": "Doomed"}
    task = await admin.change("taskCreate", **creation)
    writes = {
        "usageRecord": {"idempotencyKey": "spend", "taskId": task["id"], "costUsd": "1"},
        "activityAppend": {"idempotencyKey": "note", "type": "NOTE", "body": "Hm", "taskIds": [task["id"]]},
        "taskUpdate": {"idempotencyKey": "edit", **at(task), "changes": {"title": "Edited"}},
    }
    for mutation, given in writes.items():
        await admin.do(mutation, **given)
    deletion = {"idempotencyKey": "delete", **at(await admin.task(task))}
    deleted = await admin.do("taskDelete", **deletion)
    for mutation, given in (writes | {"taskCreate": creation}).items():
        assert (await admin.send(mutation, **given))["code"] == "NOT_FOUND"
    assert await admin.do("taskDelete", **deletion) == deleted | {"replayed": True}
    assert await admin.titles() == []


async def test_deletion_erases_all_of_the_tasks_text(sql, admin, agent):
    secret = "xyzzy-to-erase"
    task = await admin.create(secret, description=secret, labels=[secret], intent=secret, payloadRef=secret)
    claimed = await agent.claim(await admin.update(task, title=f"{secret} again", description=None))
    await note(agent, task, body=secret, sourceRefs=[secret])
    await spend(agent, task, workflowRunId=secret, sessionId=secret)
    claimed = await agent.claim(await release(agent, claimed, reason=secret, checkpoint=secret))
    approved = await admin.change("taskApprove", **at(await ask_approval(agent, claimed, secret)), reason=secret)
    completed = await agent.complete(approved, secret)
    assert "attempts" in await tables_holding(sql, secret)
    await admin.do("taskDelete", **at(completed))
    assert await tables_holding(sql, secret) == []


async def test_a_note_about_something_else_too_survives(admin, agent, claimed):
    other = await admin.create()
    await note(agent, claimed, other, body="Shared")
    await admin.do("taskDelete", **at(await release(agent, claimed)))
    notes = await admin.task(other, "activities { nodes { body attempt { id } tasks { id } } }")
    assert notes["activities"]["nodes"] == [{"body": "Shared", "attempt": None, "tasks": [{"id": other["id"]}]}]


async def test_a_deletion_that_loses_to_a_claim_is_refused(sql, admin, agent, task):
    claimed, refusal = await collide(sql, [task], agent.claim(task), admin.send("taskDelete", **at(task)))
    assert refusal["code"] == "REVISION_CONFLICT"
    assert (await agent.do("taskClaimRenew", **holding(claimed)))["currentClaimValid"]


async def test_writes_that_lose_to_a_deletion_find_nothing(sql, admin, agent, task):
    _, *refusals = await collide(
        sql,
        [task],
        admin.do("taskDelete", **at(task)),
        agent.send("taskClaim", **at(task)),
        agent.send("usageRecord", taskId=task["id"], costUsd="1"),
        agent.send("taskCreate", title="Part", parentId=task["id"]),
    )
    assert [refusal["code"] for refusal in refusals] == ["NOT_FOUND", "NOT_FOUND", "INVALID_INPUT"]


async def test_a_contributor_is_told_that_their_rejected_task_is_finished(admin, agent):
    rejected = await admin.change("taskReject", **at(await agent.create()), reason="No")
    refusal = await agent.send("taskDelete", **at(rejected))
    assert (refusal["code"], "is finished (REJECTED)" in refusal["message"]) == ("FORBIDDEN", True)


async def test_a_contributor_deletes_only_a_task_of_their_own_that_was_never_attempted(admin, agent, task):
    attempted = await release(agent, await agent.claim(await agent.create()))
    budgeted = await admin.update(await agent.create(), budgetUsd="5")
    await agent.create(parentId=budgeted["id"])
    for kept in (task, attempted, budgeted):
        assert await code_of(agent, "taskDelete", **at(kept)) == "FORBIDDEN"
    own = await agent.create()
    await agent.do("taskDelete", **at(own))
    assert await admin.task(own) is None
