"""The stored counts agree with the tasks, whoever writes and whenever they are read."""

import asyncio
import random
from collections import Counter
from contextlib import AsyncExitStack
from itertools import product

import asyncpg
import pytest
from claimboard.domain.vocabulary import OUTSTANDING, TaskStatus
from claimboard.persistence.engine import backups
from claimboard.resolvers.core.writes import new_id
from clients import at, holding

COUNTS = """query ($filter: TaskFilter) {
    taskCounts(filter: $filter) { status count }
    byTitle: tasks(filter: $filter) { totalCount }
    byPriority: tasks(filter: $filter, orderBy: {sort: PRIORITY}) { totalCount }
}"""
# One statement, so both tables are seen at one moment.
DISCREPANCIES = """
    SELECT workspace_id, status, urgency, archived, sum(tasks) FROM (
        SELECT workspace_id, status, urgency, archived, tasks FROM task_counts
        UNION ALL SELECT workspace_id, status, urgency, archived_at IS NOT NULL, -1 FROM tasks
    ) both_tables
    WHERE workspace_id = $1 GROUP BY 1, 2, 3, 4 HAVING sum(tasks) <> 0
"""
SET_STATUS = "UPDATE tasks SET status = $2 WHERE id = $1"


async def counts(client, **conditions):
    """By status, without the zeros."""
    answer = await client.read(COUNTS, filter=conditions)
    found = {row["status"]: row["count"] for row in answer["taskCounts"] if row["count"]}
    assert answer["byTitle"] == answer["byPriority"] == {"totalCount": sum(found.values())}
    return found


async def work_at_random(admin, agent, pick):
    """Races other workers for the same tasks, so many of these are refused."""
    await admin.do("taskCreateMany", tasks=[{"title": "a", "status": s} for s in ("OPEN", "OPEN", "BLOCKED")])
    listed = "{ tasks(filter: {includeArchived: true}, first: 2000) { nodes { id revision } } }"
    for _ in range(20):
        task = at(pick.choice((await admin.read(listed))["nodes"]))
        change = {"changes": {"status": pick.choice(["OPEN", "BLOCKED", "CANCELLED"])}}
        edits = [("taskUpdate", change), ("taskUpdate", {"changes": {"priority": pick.choice(["LOW", "HIGH"])}})]
        edits += [("taskArchive", {}), ("taskRestore", {}), ("taskDelete", {})]
        mutation, given = pick.choice(edits)
        await admin.send(mutation, **task, **given)
        await admin.create()
        if claimed := (await agent.send("taskClaimNext")).get("task"):
            endings = [
                ("taskClaimRenew", {}),
                ("taskComplete", {"outcome": {"body": "Done"}}),
                ("taskFail", {"reason": "r"}),
                ("taskRequestApproval", {"reason": "r"}),
                ("taskClaimRelease", {"status": "OPEN", "reason": "r"}),
            ]
            mutation, given = pick.choice(endings)
            await agent.send(mutation, **holding(claimed), **given)


@pytest.mark.parametrize("seed", range(2))
async def test_counts_are_exact_during_and_after_concurrent_work(admin, sql, seed):
    agents = [await admin.add_agent() for _ in range(6)]
    work = asyncio.gather(*(work_at_random(admin, a, random.Random(f"{seed} {n}")) for n, a in enumerate(agents)))
    while not work.done():
        assert await sql.fetch(DISCREPANCIES, admin.workspace_id) == []
        await asyncio.wait([work], timeout=0.01)
    await work

    tasks = await sql.fetch(
        "SELECT status, priority, archived_at FROM tasks WHERE workspace_id = $1", admin.workspace_id
    )
    some_statuses = [None, [], ["OPEN"], ["BLOCKED", "COMPLETED", "FAILED"]]
    for statuses, outstanding, archived_too in product(some_statuses, [None, True, False], [True, False]):
        expected = Counter(
            status
            for status, _, archived_at in tasks
            if status in (list(TaskStatus) if statuses is None else statuses)
            and outstanding in (None, status in OUTSTANDING)
            and (archived_too or not archived_at)
        )
        assert await counts(admin, status=statuses, outstanding=outstanding, includeArchived=archived_too) == expected
    expected = Counter(status for status, priority, _ in tasks if priority != "NORMAL")
    assert await counts(admin, priority=["LOW", "HIGH"], includeArchived=True) == expected != {}


async def test_requesters_and_other_workspaces_count_only_their_own(admin, task, new_workspace):
    requester, stranger = await admin.add_agent(role="REQUESTER"), await new_workspace()
    assert await counts(requester) == await counts(stranger) == {}
    await requester.create()
    assert await counts(requester) == {"OPEN": 1}
    assert await counts(admin) == {"OPEN": 2}


async def test_open_transactions_hold_up_no_writer_and_count_only_once_committed(admin, database_url):
    tasks = [await admin.create() for _ in range(4)]
    async with AsyncExitStack() as stack:
        kept, undone = [await asyncpg.connect(database_url) for _ in range(2)]
        for connection, task in zip((kept, undone), tasks, strict=False):
            stack.push_async_callback(connection.close)
            await connection.execute("BEGIN; SET lock_timeout = '1s'")
            await connection.execute(SET_STATUS, task["id"], "BLOCKED")
        await admin.update(tasks[2], status="BLOCKED")
        assert await counts(admin) == {"OPEN": 3, "BLOCKED": 1}
        await kept.execute("COMMIT")
        await undone.execute("ROLLBACK")
    assert await counts(admin) == {"OPEN": 2, "BLOCKED": 2}


async def test_more_changes_take_no_more_rows(admin, task, sql):
    await sql.executemany(SET_STATUS, [(task["id"], status) for status in ["BLOCKED", "OPEN"] * 100])
    assert await sql.fetchval("SELECT count(*) FROM task_counts WHERE workspace_id = $1", admin.workspace_id) == 2


async def test_a_restore_counts_each_task_once(admin, claimed, database_url, empty_database_url, tmp_path):
    await admin.do("taskArchive", **at(await admin.create()))
    await backups.back_up(database_url, tmp_path / "backup")
    await backups.restore(empty_database_url, tmp_path / "backup", new_id)
    restored = await asyncpg.connect(empty_database_url)
    assert (
        await restored.fetchval("SELECT sum(tasks) FROM task_counts WHERE workspace_id = $1", admin.workspace_id) == 2
    )
    assert await restored.fetch(DISCREPANCIES, admin.workspace_id) == []
    await restored.close()
