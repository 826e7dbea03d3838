"""Writes that share a statement get the answers that they would have got alone."""

import asyncio

from claimboard.domain.errors import Unauthenticated
from clients import at, holding, mutation_document
from storage import row_locked, until_blocked


async def test_writes_that_arrive_together_share_commits(admin, sql):
    await asyncio.gather(*(admin.create() for _ in range(60)))
    counts = "SELECT count(*), count(DISTINCT xmin::text) FROM tasks WHERE workspace_id = $1"
    tasks, commits = await sql.fetchrow(counts, admin.workspace_id)
    assert commits < tasks == 60


async def test_a_loser_among_them_spoils_nothing(admin, agent):
    claims = [await agent.claim(await admin.create()) for _ in range(20)]
    renewals = [agent.send("taskClaimRenew", **holding(task)) for task in claims]
    failures = [agent.send("taskFail", **holding(task), reason="No") for task in claims[:10]]
    results = await asyncio.gather(*renewals, *failures, *(admin.send("taskCreate", title="t") for _ in range(10)))
    won = [result["__typename"] == "TaskPayload" for result in results]
    assert all(renewed != failed for renewed, failed in zip(won[:10], won[20:30], strict=True))
    assert all(won[10:20] + won[30:])
    assert {(await admin.task(task))["revision"] for task in claims} == {3}


async def test_a_locked_row_holds_up_only_its_own_write(admin, task, sql):
    async with row_locked(sql, "tasks", task):
        (edit,) = await until_blocked(sql, admin.send("taskUpdate", **at(task), changes={"title": "Late"}))
        assert len(await asyncio.gather(*(admin.create() for _ in range(10)))) == 10
        assert not edit.done()
    assert (await edit)["task"]["title"] == "Late"


async def test_creations_that_share_the_counter_get_numbers_of_their_own(admin, agent, rival):
    await rival.read("{ viewer { id } }")
    await admin.do("agentRevoke", id=rival.id)
    await agent.read("{ viewer { id } }")
    document = mutation_document("taskCreateMany", "tasks { number }")
    sizes = {admin: 3, rival: 1, agent: 2}
    sent = (
        each.in_process(document, input={"idempotencyKey": "k", "tasks": [{"title": "t"}] * n})
        for each, n in sizes.items()
    )
    first, refused, second = await asyncio.gather(*sent, return_exceptions=True)
    assert isinstance(refused, Unauthenticated)
    assert [[task["number"] for task in each["data"]["result"]["tasks"]] for each in (first, second)] == [
        [1, 2, 3],
        [5, 6],
    ]
