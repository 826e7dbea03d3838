from datetime import UTC, datetime, timedelta

import pytest
from clients import at, holding
from coordination import (
    FUTURE,
    PAST,
    archive,
    ask_approval,
    claim_next,
    event_types,
    fail,
    locked,
    overlap,
    reasons,
    release,
    spend,
)


async def assert_held(agent, task, *expected):
    """The fields, the filter and both ways of claiming agree."""
    now = await agent.task(task, "id revision claimable unclaimableReasons")
    assert (now["claimable"], set(now["unclaimableReasons"])) == (False, set(expected))
    only = {"ids": [task["id"]], "includeArchived": True}
    assert await agent.titles(**only, claimable=True) == []
    assert await agent.titles(**only, claimable=False) == [task["title"]]
    refusal = await agent.send("taskClaim", **at(now))
    assert (refusal["__typename"], set(refusal["reasons"])) == ("ClaimUnavailable", set(expected))
    assert await claim_next(agent, **only) is None


async def assert_ready(agent, task):
    assert await agent.task(task, "claimable unclaimableReasons") == {"claimable": True, "unclaimableReasons": []}
    assert await agent.titles(ids=[task["id"]], claimable=True) == [task["title"]]
    assert await agent.titles(ids=[task["id"]], claimable=False) == []
    released = await release(agent, await claim_next(agent, ids=[task["id"]]))
    assert (await agent.claim(released))["status"] == "IN_PROGRESS"


async def grandchild_of(admin, task):
    return await admin.create(parentId=(await admin.create(parentId=task["id"]))["id"])


async def test_an_archived_task_is_held_until_restored(agent, task):
    archived = await archive(agent, task)
    await assert_held(agent, task, "ARCHIVED")
    await agent.do("taskRestore", **at(archived))
    await assert_ready(agent, task)


async def test_only_open_tasks_are_claimable(agent, task):
    held = [await agent.create(status=status) for status in ("BLOCKED", "CANCELLED")]
    held += [await agent.complete(task), await fail(agent, await agent.create())]
    held.append(await ask_approval(agent, await agent.claim(await agent.create())))
    for each in held:
        await assert_held(agent, each, "STATUS")


async def test_a_claim_holds_until_it_expires(rival, claimed, expire):
    await assert_held(rival, claimed, "CLAIMED")
    await expire(claimed)
    await assert_ready(rival, claimed)


async def test_not_before_holds_until_its_time(agent):
    task = await agent.create(notBefore=FUTURE)
    await assert_held(agent, task, "NOT_BEFORE")
    await assert_ready(agent, await agent.update(task, notBefore=PAST))


async def test_a_task_waits_until_every_blocker_is_completed_or_cancelled(agent, task):
    other = await agent.create()
    dependent = await agent.create(blockedByIds=[task["id"], f"#{other['number']}"])
    await agent.complete(task)
    await assert_held(agent, dependent, "DEPENDENCIES")
    await agent.update(other, status="CANCELLED")
    assert await agent.task(dependent) == dependent
    await assert_ready(agent, dependent)


async def test_reopening_a_cancelled_blocker_holds_again(agent):
    blocker = await agent.create(status="CANCELLED")
    dependent = await agent.create(blockedByIds=[blocker["id"]])
    await agent.update(blocker, status="OPEN")
    await assert_held(agent, dependent, "DEPENDENCIES")


async def test_an_archived_blocker_still_blocks_and_is_listed(agent, task):
    dependent = await agent.create(blockedByIds=[task["id"]])
    await archive(agent, task)
    await assert_held(agent, dependent, "DEPENDENCIES", "DEPENDENCY_FAILED")
    assert await event_types(agent, dependent) == ["TASK_CREATED", "DEPENDENCY_FAILED"]
    assert await agent.task(dependent, "blockedBy { nodes { id } }") == {"blockedBy": {"nodes": [{"id": task["id"]}]}}


async def test_subtasks_inherit_their_ancestors_blockers(agent, task):
    leaf = await grandchild_of(agent, await agent.create(blockedByIds=[task["id"]]))
    await assert_held(agent, leaf, "DEPENDENCIES")
    await agent.complete(task)
    await assert_ready(agent, leaf)


async def test_a_failed_blocker_holds_and_raises_one_alert(agent, task):
    dependent = await agent.create(blockedByIds=[task["id"]])
    await archive(agent, await fail(agent, task))
    await assert_held(agent, dependent, "DEPENDENCY_FAILED")
    assert await event_types(agent, dependent) == ["TASK_CREATED", "DEPENDENCY_FAILED"]
    await assert_ready(agent, await agent.update(dependent, blockedByIds=[]))


async def test_a_rejected_blocker_counts_as_failed(admin, agent, claimed):
    dependent = await agent.create(blockedByIds=[claimed["id"]])
    await admin.do("taskReject", **at(await ask_approval(agent, claimed)), reason="No")
    await assert_held(agent, dependent, "DEPENDENCY_FAILED")


async def test_stopping_a_plan_stops_its_parts_until_it_resumes(agent, task):
    leaf = await grandchild_of(agent, task)
    archived = await archive(agent, task)
    await assert_held(agent, leaf, "ANCESTOR")
    cancelled = await agent.update(await agent.change("taskRestore", **at(archived)), status="CANCELLED")
    await assert_held(agent, leaf, "ANCESTOR")
    await agent.update(cancelled, status="BLOCKED")
    await assert_ready(agent, leaf)


async def test_a_failed_ancestor_stops_its_parts(agent, claimed):
    leaf = await grandchild_of(agent, claimed)
    await agent.do("taskFail", **holding(claimed), reason="Impossible")
    await assert_held(agent, leaf, "ANCESTOR")


async def test_a_parent_waits_for_unarchived_outstanding_subtasks(agent, task):
    first, second = [await agent.create(parentId=task["id"]) for _ in range(2)]
    await fail(agent, first)
    await assert_held(agent, task, "SUBTASKS")
    await archive(agent, second)
    await assert_ready(agent, task)


async def test_an_ancestors_spent_budget_holds_until_raised(agent):
    plan = await agent.create(budgetTokens=10)
    leaf = await grandchild_of(agent, plan)
    await spend(agent, plan, inputTokens=10)
    await assert_held(agent, leaf, "BUDGET")
    await agent.update(plan, budgetTokens=11)
    await assert_ready(agent, leaf)


async def test_every_reason_is_given_at_once(agent, task):
    failed, stopped = await fail(agent, await agent.create()), await agent.create(status="CANCELLED")
    held = await agent.create(
        parentId=stopped["id"], blockedByIds=[task["id"], failed["id"]], notBefore=FUTURE, budgetUsd="0"
    )
    await agent.create(parentId=held["id"])
    await assert_held(agent, held, "DEPENDENCIES", "DEPENDENCY_FAILED", "ANCESTOR", "SUBTASKS", "NOT_BEFORE", "BUDGET")


async def test_an_expired_claim_that_is_held_back_can_be_reclaimed_but_is_not_offered(rival, expired):
    await rival.create(parentId=expired["id"])
    assert await rival.task(expired, "claimable unclaimableReasons") == {"claimable": True, "unclaimableReasons": []}
    assert await claim_next(rival, ids=[expired["id"]]) is None
    await assert_held(rival, await release(rival, await rival.claim(expired)), "SUBTASKS")


@pytest.mark.parametrize("has_dependents", [False, True])
@pytest.mark.parametrize("order", [1, -1], ids=["completion first", "blocker first"])
async def test_a_blocker_added_while_it_completes_does_not_block(sql, agent, claimed, has_dependents, order):
    dependent = await agent.create()
    if has_dependents:
        await agent.create(blockedByIds=[claimed["id"]])
    writes = [agent.complete(claimed), agent.update(dependent, blockedByIds=[claimed["id"]])]
    await overlap(sql, *writes[::order])
    await assert_ready(agent, dependent)


async def test_two_blockers_completing_at_once_free_their_dependent(sql, agent):
    blockers = [await agent.claim(await agent.create()) for _ in range(2)]
    dependent = await agent.create(blockedByIds=[blocker["id"] for blocker in blockers])
    await overlap(sql, *map(agent.complete, blockers))
    await assert_ready(agent, dependent)


async def test_subtasks_completing_at_once_free_their_parent(sql, agent, task):
    subtasks = [await agent.claim(await agent.create(parentId=task["id"])) for _ in range(8)]
    await overlap(sql, *map(agent.complete, subtasks))
    assert await reasons(agent, task) == set()


async def test_a_claim_that_loses_to_a_reopened_blocker_is_refused(sql, agent):
    blocker = await agent.create(status="CANCELLED")
    dependent = await agent.create(blockedByIds=[blocker["id"]])
    writes = agent.update(blocker, status="OPEN"), agent.send("taskClaim", **at(dependent))
    _, refusal = await overlap(sql, *writes)
    assert refusal["reasons"] == ["DEPENDENCIES"]


async def test_waiting_for_lists_outstanding_blockers_once_with_the_inherited_ones(agent):
    done, inherited, shared, own = [await agent.create(title) for title in ("Done", "Inherited", "Shared", "Own")]
    plan = await agent.create(blockedByIds=[inherited["id"], shared["id"]])
    step = await agent.create(parentId=plan["id"], blockedByIds=[done["id"], shared["id"], own["id"]])
    await agent.complete(done)

    waiting_for = (await agent.task(step, "waitingFor { totalCount nodes { title } }"))["waitingFor"]
    assert waiting_for == {"totalCount": 3, "nodes": [{"title": title} for title in ("Inherited", "Shared", "Own")]}


async def test_a_request_for_approval_holds_back_everything_below(admin, agent, claimed):
    part = await agent.create(parentId=claimed["id"])
    leaf = await agent.create(parentId=part["id"])
    asked = await ask_approval(agent, claimed)
    later = await admin.create(parentId=part["id"])
    for task in (leaf, later):
        assert await reasons(admin, task) == {"ANCESTOR_AWAITING_APPROVAL"}
    assert await claim_next(agent) is None
    await admin.do("taskApprove", **at(asked))
    assert (await claim_next(agent))["id"] == leaf["id"]


async def test_not_before_holds_back_everything_below_until_it_comes(admin, agent):
    soon = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    drafts = [{"title": "Plan", "ref": "0", "notBefore": FUTURE}]
    drafts += [{"title": "Part", "ref": str(n + 1), "parentRef": str(n), "notBefore": PAST} for n in range(2)]
    plan, _, leaf = (await admin.do("taskCreateMany", tasks=drafts))["tasks"]
    assert (await agent.send("taskClaim", **at(leaf)))["reasons"] == ["NOT_BEFORE"]
    assert await claim_next(agent) is None
    await admin.update(plan, notBefore=soon)
    taken = await agent.change("taskClaimNext", waitSeconds=60)
    assert taken["id"] == leaf["id"]
    assert datetime.fromisoformat(taken["updatedAt"]) >= datetime.fromisoformat(soon)


async def test_a_claim_that_loses_to_its_plans_postponement_is_refused(sql, admin, agent, task):
    part = await admin.create(parentId=task["id"])
    _, refusal = await overlap(sql, admin.update(task, notBefore=FUTURE), agent.send("taskClaim", **at(part)))
    assert refusal["reasons"] == ["NOT_BEFORE"]


async def test_waiting_for_part_of_a_stopped_plan_says_so_and_alerts(admin):
    plan = await admin.create()
    part = await admin.create(parentId=(await admin.create(parentId=plan["id"]))["id"])
    waiting = await admin.create(blockedByIds=[part["id"]])
    below = await admin.create(parentId=waiting["id"])
    cancelled = await admin.update(plan, status="CANCELLED")
    assert await reasons(admin, below) == {"DEPENDENCIES", "DEPENDENCY_FAILED"}
    assert await event_types(admin, waiting) == ["TASK_CREATED", "DEPENDENCY_FAILED"]
    await admin.update(cancelled, status="OPEN")
    assert await reasons(admin, below) == {"DEPENDENCIES"}


async def test_a_blocker_that_frees_nothing_leaves_the_subtasks_of_its_dependent_alone(sql, admin, agent):
    blockers = [await admin.create() for _ in range(2)]
    plan = await admin.create(blockedByIds=[blocker["id"] for blocker in blockers])
    part = await admin.create(parentId=plan["id"])
    # If it so much as locked the subtask, this would never end.
    async with locked(sql, part):
        await agent.complete(blockers[0])
    assert await reasons(admin, part) == {"DEPENDENCIES"}
    await agent.complete(blockers[1])
    assert await reasons(admin, part) == set()
