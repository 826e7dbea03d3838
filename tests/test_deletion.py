from clients import at, holding
from coordination import archive, ask_approval, collide, event_types, note, reasons, release, spend


async def tables_holding(sql, text):
    names = [row[0] for row in await sql.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    assert "tasks" in names
    search = "SELECT count(*) FROM {} AS whole WHERE whole::text ILIKE $1"
    return [name for name in names if await sql.fetchval(search.format(name), f"%{text}%")]


async def test_a_deleted_task_is_gone_and_its_number_is_not_reused(admin, task):
    assert (await admin.do("taskDelete", **at(await archive(admin, task))))["deletedId"] == task["id"]
    assert await admin.task(task) is None
    assert (await admin.send("taskRestore", **at(task)))["code"] == "NOT_FOUND"
    assert await event_types(admin, task) == ["TASK_CREATED", "TASK_ARCHIVED", "TASK_DELETED"]
    assert (await admin.create())["number"] > task["number"]


async def test_deletion_needs_the_revision_and_no_claim_even_a_lapsed_one(admin, task, expired):
    assert (await admin.send("taskDelete", **at(task)))["code"] == "REVISION_CONFLICT"
    assert (await admin.send("taskDelete", **at(expired)))["code"] == "INVALID_STATE"


async def test_deletion_detaches_and_frees_subtasks_dependents_and_the_parent(admin):
    top = await admin.create("Top")
    doomed = await admin.create(parentId=top["id"], budgetUsd="0")
    child = await admin.create("Child", parentId=doomed["id"])
    leaf = await admin.create("Leaf", parentId=child["id"])
    dependent = await admin.create("Dependent", blockedByIds=[doomed["id"]])
    await admin.do("taskDelete", **at(doomed))
    assert await admin.titles(claimable=True) == ["Dependent", "Leaf", "Top"]
    assert await admin.task(child, "parent { id } revision") == {"parent": None, "revision": 1}
    assert await admin.task(dependent, "blockedBy { totalCount }") == {"blockedBy": {"totalCount": 0}}
    await admin.update(top, status="CANCELLED")
    assert await reasons(admin, leaf) == set()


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
    await spend(agent, task, model=secret, sessionId=secret)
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
