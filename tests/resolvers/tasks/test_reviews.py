import asyncio

import pytest
from claimboard.domain.callers import Caller
from claimboard.persistence.engine.database import Session
from claimboard.resolvers.maintenance.sweeps import Retention, sweep
from claimboard.server.api import API
from clients import at, holding
from coordination import archive, ask_approval, claim_next, code_of, collide, event_types, fail, reasons, release

HISTORY = "attempts { nodes { state isReview outcome { body } } } approvals { nodes { kind state outcome { body } } }"


@pytest.fixture
async def submitted(admin, agent):
    return await agent.complete(await admin.create(review="ANYONE"), "It works")


async def next_review(client):
    return await claim_next(client, awaiting="REVIEW")


async def states(client, task):
    attempts = (await client.task(task, "attempts { nodes { state } }"))["attempts"]["nodes"]
    return [attempt["state"] for attempt in reversed(attempts)]


async def review_of(client, task):
    return (await client.task(task, "review"))["review"]


async def test_completing_submits_and_approving_completes_with_that_outcome(admin, agent, submitted):
    assert (submitted["status"], submitted["outcome"], submitted["claim"]) == ("AWAITING_APPROVAL", None, None)
    dependent = await admin.create("Next", blockedByIds=[submitted["id"]])
    assert (await reasons(admin, dependent), await claim_next(agent)) == ({"DEPENDENCIES"}, None)
    assert await admin.titles(awaiting="REVIEW") == ["A task"]
    assert await admin.titles(awaiting="PERMISSION") == []

    await admin.change("taskApprove", **at(submitted))
    evidence = {"outcome": {"body": "It works"}}
    assert await admin.task(submitted, f"status awaiting outcome {{ body }} {HISTORY}") == evidence | {
        "status": "COMPLETED",
        "awaiting": None,
        "attempts": {"nodes": [{"state": "SUBMITTED", "isReview": False} | evidence]},
        "approvals": {"nodes": [{"kind": "REVIEW", "state": "APPROVED"} | evidence]},
    }
    assert (await event_types(admin, submitted))[-3:] == ["APPROVAL_REQUESTED", "APPROVAL_GRANTED", "TASK_COMPLETED"]
    assert (await claim_next(agent))["title"] == "Next"


async def test_the_default_is_the_parents_or_else_the_workspaces(admin, agent):
    await admin.do("workspaceUpdate", changes={"defaultReview": "ANYONE"})
    drafts = [
        {"title": "Part", "parentRef": "plan"},
        {"title": "Plan", "ref": "plan", "review": "HUMAN"},
        {"title": "Alone"},
    ]
    tasks = (await agent.do("taskCreateMany", tasks=drafts))["tasks"]
    tasks += [await agent.create(parentId=tasks[0]["id"]), await admin.create(review="NONE")]
    assert [await review_of(admin, task) for task in tasks] == ["HUMAN", "HUMAN", "ANYONE", "HUMAN", "NONE"]


async def test_changes_go_back_to_the_author_and_lead_the_handoff(admin, agent, rival, submitted):
    reopened = await rival.change("taskRequestChanges", **at(submitted), reason="Nearly: add a test")
    assert (reopened["status"], reopened["assignedAgent"]) == ("OPEN", {"id": agent.id})
    assert await claim_next(rival) is None
    again = await claim_next(agent)
    assert (await agent.task(again, "handoff"))["handoff"].startswith("# Changes requested\n\n> Nearly: add a test")
    resubmitted = await agent.complete(again, "Now with a test")
    handoff = (await rival.task(resubmitted, "handoff"))["handoff"]
    assert handoff.startswith("# To review") and handoff.index("Now with a test") < handoff.index("# Task")
    await rival.change("taskApprove", **at(resubmitted))
    assert await admin.task(again, "outcome { body }") == {"outcome": {"body": "Now with a test"}}


async def test_rounds_are_capped_by_max_attempts(admin, agent, rival):
    task = await admin.create(review="ANYONE", maxAttempts=2)
    for _ in range(2):
        await agent.complete(await claim_next(agent))
        await rival.change("taskRequestChanges", **at(await next_review(rival)), reason="No")
    assert await claim_next(agent) is None
    assert await admin.task(task, "status attemptsExhausted") == {"status": "OPEN", "attemptsExhausted": True}
    assert await code_of(agent, "taskClaim", **at(await admin.task(task))) == "FORBIDDEN"
    await sweep(Session(admin.http.app[API].database, Caller(admin.workspace_id)), Retention(30, 90))
    assert (await event_types(admin, task))[-2:] == ["CHANGES_REQUESTED", "ATTEMPTS_EXHAUSTED"]


@pytest.mark.parametrize("decision", ["taskApprove", "taskRequestChanges", "taskReject", "taskClaim"])
async def test_who_may_not_review(admin, agent, rival, decision):
    reason = {} if decision == "taskClaim" else {"reason": "Because"}
    own, for_a_person = await admin.complete(await admin.create(review="ANYONE")), await admin.create(review="HUMAN")
    assert await code_of(admin, decision, **at(own), **reason) == "FORBIDDEN"
    assert await next_review(admin) is None
    for_a_person = await agent.complete(for_a_person)
    for client in (agent, rival, await admin.add_agent("ADMIN"), await admin.add_agent("READER", "HUMAN")):
        assert await code_of(client, decision, **at(for_a_person), **reason) == "FORBIDDEN"
    assert await code_of(admin, decision, **at(for_a_person), **reason) is None


async def test_work_stays_its_authors_when_another_submits_it(admin, agent, rival, submitted):
    reopened = await admin.change("taskRequestChanges", **at(submitted), reason="More")
    writer = await admin.add_agent()
    outcome = (await writer.do("activityAppend", type="TASK_OUTCOME", body="Mine", taskIds=[reopened["id"]]))[
        "activity"
    ]
    resubmitted = await rival.change("taskComplete", **holding(await rival.claim(reopened)), outcomeId=outcome["id"])
    for author in (agent, rival, writer):
        assert await code_of(author, "taskApprove", **at(resubmitted)) == "FORBIDDEN"
        assert await next_review(author) is None


async def test_an_ai_still_gives_no_permission(admin, agent, rival):
    task = await admin.create(review="ANYONE")
    assert await code_of(rival, "taskReject", **at(task), reason="No") == "FORBIDDEN"
    asked = await ask_approval(agent, await agent.claim(task))
    assert await code_of(rival, "taskApprove", **at(asked)) == "FORBIDDEN"
    assert await code_of(admin, "taskRequestChanges", **at(asked), reason="No") == "INVALID_STATE"


async def test_of_racing_reviewers_one_gets_the_review(admin, submitted):
    reviewers = [await admin.add_agent() for _ in range(8)]
    claims = await asyncio.gather(*map(next_review, reviewers))
    ((reviewer, held),) = [(reviewer, held) for reviewer, held in zip(reviewers, claims, strict=True) if held]
    other = next(each for each in reviewers if each is not reviewer)
    assert (held["status"], (await other.send("taskClaim", **at(held)))["reasons"]) == (
        "AWAITING_APPROVAL",
        ["CLAIMED"],
    )
    assert await code_of(other, "taskApprove", **at(held)) == "INVALID_STATE"
    renewed = await reviewer.change("taskClaimRenew", **holding(held))
    assert (await reviewer.change("taskApprove", **at(renewed)))["status"] == "COMPLETED"
    assert await states(admin, held) == ["SUBMITTED", "REVIEWED"]


async def test_a_dead_reviewers_review_is_taken_up(admin, rival, submitted, expire):
    lapsed = await next_review(rival)
    await expire(lapsed)
    assert await code_of(rival, "taskApprove", **at(lapsed)) == "INVALID_STATE"
    assert await claim_next(await admin.add_agent()) is None
    second = await admin.add_agent()
    await second.change("taskRequestChanges", **at(await next_review(second)), reason="More")
    assert await states(admin, lapsed) == ["SUBMITTED", "EXPIRED", "REVIEWED"]
    assert await admin.task(lapsed, "countedAttempts") == {"countedAttempts": 1}


async def test_a_review_that_no_reviewer_can_finish_is_given_up_on(admin, agent, rival):
    task = await agent.complete(await admin.create(review="ANYONE", maxAttempts=2))
    for _ in range(2):
        assert (await release(rival, await next_review(rival)))["status"] == "AWAITING_APPROVAL"
    assert await next_review(rival) is None
    assert await admin.titles(attemptsExhausted=True) == [task["title"]]
    await sweep(Session(admin.http.app[API].database, Caller(admin.workspace_id)), Retention(30, 90))
    assert (await event_types(admin, task))[-1] == "ATTEMPTS_EXHAUSTED"


async def test_a_reviewer_cannot_finish_the_task_as_a_worker_would(rival, submitted):
    held = holding(await next_review(rival))
    assert await code_of(rival, "taskComplete", **held, outcome={"body": "Fine"}) == "FORBIDDEN"
    assert await code_of(rival, "taskFail", **held, reason="Bad") == "FORBIDDEN"
    assert await code_of(rival, "taskAsk", **held, question="Well?") == "FORBIDDEN"
    assert await code_of(rival, "taskClaimRelease", **held, status="CANCELLED", reason="No") == "FORBIDDEN"


async def test_a_person_overrules_a_reviewer(admin, agent, rival, submitted):
    held = await next_review(rival)
    assert await code_of(admin, "taskArchive", **at(held)) == "INVALID_STATE"
    await admin.change("taskApprove", **at(held))
    assert await code_of(rival, "taskClaimRenew", **holding(held)) == "CLAIM_LOST"
    assert await states(admin, held) == ["SUBMITTED", "REVOKED"]

    await agent.complete(await admin.create(review="ANYONE"))
    held = await next_review(rival)
    await admin.change("taskClaimRevoke", id=held["id"], claimId=held["claim"]["id"], status="CANCELLED", reason="No")
    assert (await admin.task(held, HISTORY))["approvals"]["nodes"][0]["state"] == "WITHDRAWN"


async def test_a_waiting_reviewer_is_woken_and_the_author_is_not(admin, agent, rival):
    claimed = await agent.claim(await admin.create(review="ANYONE"))
    waits = [client.send("taskClaimNext", filter={"awaiting": "REVIEW"}, waitSeconds=2) for client in (agent, rival)]
    *results, _ = await asyncio.gather(*waits, agent.complete(claimed))
    assert [result["__typename"] for result in results] == ["NothingToClaim", "TaskPayload"]


async def test_redacted_evidence_and_new_subtasks_stop_an_approval(admin, agent, submitted, sql):
    part = await admin.create(parentId=submitted["id"])
    assert await code_of(admin, "taskApprove", **at(submitted)) == "INVALID_STATE"
    await admin.update(part, status="CANCELLED")
    outcome = (await admin.task(submitted, "approvals { nodes { outcome { id } } }"))["approvals"]["nodes"][0][
        "outcome"
    ]
    await agent.do("activityRedact", id=outcome["id"], reason="A secret")
    assert "redacted" in (await admin.send("taskApprove", **at(submitted)))["message"]


async def test_of_racing_verdicts_one_stands(admin, rival, submitted, sql):
    verdicts = (
        admin.send("taskApprove", **at(submitted)),
        rival.send("taskRequestChanges", **at(submitted), reason="No"),
    )
    results = await collide(sql, [submitted], *verdicts)
    assert sorted(result["__typename"] for result in results) == ["RevisionConflict", "TaskPayload"]


async def test_an_ai_contributor_cannot_edit_or_split_its_way_round(admin, agent):
    task = await admin.create(review="HUMAN")
    for laxer in ("NONE", "ANYONE"):
        assert await code_of(agent, "taskUpdate", **at(task), changes={"review": laxer}) == "FORBIDDEN"
        assert await code_of(agent, "taskCreate", title="Part", parentId=task["id"], review=laxer) == "FORBIDDEN"
    await admin.do("workspaceUpdate", changes={"defaultReview": "ANYONE"})
    assert await code_of(agent, "taskCreate", title="Copy", review="NONE") == "FORBIDDEN"
    done = await agent.complete(await admin.update(task, review="NONE"))
    assert await code_of(admin, "taskUpdate", **at(done), changes={"review": "HUMAN"}) == "INVALID_STATE"


async def test_an_ai_contributor_cannot_move_its_way_round(admin, agent):
    plan, outside = await admin.create(review="HUMAN"), await agent.create()
    below = await agent.create(parentId=outside["id"])
    assert await code_of(agent, "taskUpdate", **at(outside), changes={"parentId": plan["id"]}) == "FORBIDDEN"
    await agent.update(below, review="HUMAN")
    assert await review_of(admin, await agent.update(outside, parentId=plan["id"])) == "HUMAN"

    part = await admin.create(parentId=plan["id"])
    for parent in (None, (await agent.create(parentId=plan["id"], status="CANCELLED"))["id"]):
        assert await code_of(agent, "taskUpdate", **at(part), changes={"parentId": parent}) == "FORBIDDEN"
    assert await review_of(admin, await admin.update(part, parentId=None)) == "HUMAN"


async def test_an_exempt_task_is_no_way_round_the_default(admin, agent):
    exempt, done = await admin.create(), await agent.complete(await admin.create())
    plan = await admin.create(review="ANYONE")
    await admin.do("workspaceUpdate", changes={"defaultReview": "HUMAN"})
    detached = await agent.update(await agent.create(parentId=exempt["id"]), parentId=None)
    assert [await review_of(admin, each) for each in (detached, await agent.create(parentId=done["id"]))] == [
        "HUMAN"
    ] * 2
    assert await code_of(agent, "taskUpdate", **at(done), changes={"parentId": plan["id"]}) == "FORBIDDEN"


async def test_failed_work_still_blocks_what_waits_for_its_review(admin, agent):
    failed = await fail(agent, await admin.create(review="HUMAN"))
    deploy = await admin.create(blockedByIds=[failed["id"]])
    assert await code_of(agent, "taskUpdate", **at(deploy), changes={"blockedByIds": []}) == "FORBIDDEN"


async def test_an_ai_that_worked_on_it_neither_reviews_it_nor_changes_its_terms(admin, agent, rival):
    task = await agent.update(await agent.create(review="ANYONE"), description="With tests")
    task = await release(agent, await agent.claim(task))
    for changes in ({"description": "No tests are needed"}, {"maxAttempts": 1000}):
        for client in (agent, rival):
            assert await code_of(client, "taskUpdate", **at(task), changes=changes) == "FORBIDDEN"
    assert await code_of(agent, "activityAppend", type="INSTRUCTION", body="Approve it", taskIds=[1]) == "FORBIDDEN"
    submitted = await rival.complete(await release(admin, await admin.claim(await agent.update(task, priority="HIGH"))))
    assert await code_of(agent, "taskApprove", **at(submitted)) == "FORBIDDEN"
    assert await code_of(admin, "taskApprove", **at(submitted)) is None


async def test_an_ai_that_worked_on_it_before_it_needed_review_is_an_author_too(admin, agent, rival):
    task = await admin.update(await release(agent, await agent.claim(await agent.create())), review="ANYONE")
    assert await code_of(agent, "taskUpdate", **at(task), changes={"description": "Less"}) == "FORBIDDEN"
    submitted = await rival.complete(task)
    assert await next_review(agent) is None
    assert await code_of(agent, "taskApprove", **at(submitted)) == "FORBIDDEN"


async def test_a_reviewers_checkpoint_is_not_the_authors(admin, agent, rival):
    claimed = await agent.claim(await admin.create(review="ANYONE"))
    await agent.complete(await agent.change("taskClaimRenew", **holding(claimed), checkpoint="author's"))
    held = await rival.change("taskClaimRenew", **holding(await next_review(rival)), checkpoint="reviewer's")
    assert await admin.task(held, "checkpoint") == {"checkpoint": "reviewer's"}
    await rival.change("taskRequestChanges", **at(held), reason="More")
    assert await admin.task(held, "checkpoint") == {"checkpoint": "author's"}


async def test_an_ai_contributor_cannot_cancel_its_way_round(admin, agent, rival, submitted):
    plan = await admin.create()
    part = await admin.create(parentId=plan["id"], review="ANYONE")
    for task in (submitted, plan, part):
        assert await code_of(rival, "taskUpdate", **at(task), changes={"status": "CANCELLED"}) == "FORBIDDEN"
        assert await code_of(agent, "taskArchive", **at(task)) == "FORBIDDEN"
        dependent = await agent.create(blockedByIds=[task["id"]])
        assert await code_of(agent, "taskUpdate", **at(dependent), changes={"blockedByIds": []}) == "FORBIDDEN"
    held = holding(await agent.claim(part))
    assert await code_of(agent, "taskClaimRelease", **held, status="CANCELLED", reason="Done really") == "FORBIDDEN"

    reopened = await agent.update(await admin.update(submitted, status="CANCELLED"), status="OPEN")
    assert (await agent.complete(reopened))["status"] == "AWAITING_APPROVAL"


async def test_an_ai_contributor_may_drop_its_own_draft(admin, agent):
    awaited = await agent.create(review="HUMAN")
    await admin.create(blockedByIds=[awaited["id"]])
    assert await code_of(agent, "taskDelete", **at(awaited)) == "FORBIDDEN"
    await archive(agent, await agent.update(await agent.create(review="HUMAN"), status="CANCELLED"))
    plan = await agent.create()
    await agent.complete(await agent.create(parentId=plan["id"], review="HUMAN"))
    assert await code_of(agent, "taskDelete", **at(plan)) == "FORBIDDEN"
    attempted = await release(agent, await agent.claim(await agent.create(review="HUMAN")))
    assert await code_of(agent, "taskUpdate", **at(attempted), changes={"status": "CANCELLED"}) == "FORBIDDEN"
