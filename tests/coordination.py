"""Steps that the tests of plans, queues and budgets share."""

import asyncio
from contextlib import asynccontextmanager

from claimboard.domain.callers import Caller
from claimboard.persistence import parking
from claimboard.persistence.engine.database import Session
from claimboard.server.api import API
from clients import at, holding
from storage import BLOCKED

FUTURE, PAST = "2999-01-01T00:00:00Z", "2001-01-01T00:00:00Z"


async def reasons(client, task):
    return set((await client.task(task, "unclaimableReasons"))["unclaimableReasons"])


async def claim_next(client, **conditions):
    """The task that was claimed, or None."""
    result = await client.send("taskClaimNext", filter=conditions)
    assert result["__typename"] in ("TaskPayload", "NothingToClaim"), result
    return result.get("task")


def maintenance_session(client):
    return Session(client.http.app[API].database, Caller(client.workspace_id))


async def park_all(client, task_ids):
    """Parks each of the tasks that can be, however few they are."""
    await parking.move(maintenance_session(client), task_ids)


async def release(client, task, status="OPEN", reason="Not now", **given):
    return await client.change("taskClaimRelease", **holding(task), status=status, reason=reason, **given)


async def fail(client, task, reason="Impossible"):
    return await client.change("taskFail", **holding(await client.claim(task)), reason=reason)


async def ask_approval(client, claimed, reason="May I?", **given):
    return await client.change("taskRequestApproval", **holding(claimed), reason=reason, **given)


async def archive(client, task):
    return await client.change("taskArchive", **at(task))


async def spend(client, task, **amounts):
    """Whether a budget is now exhausted."""
    return (await client.do("usageRecord", taskId=task["id"], **amounts))["budgetExhausted"]


async def note(client, *tasks, body="A note", **given):
    ids = [task["id"] for task in tasks]
    return (await client.do("activityAppend", type="NOTE", body=body, taskIds=ids, **given))["activity"]


async def team_of(admin, *members, name="A team"):
    return (await admin.do("teamCreate", name=name, memberIds=[member.id for member in members]))["team"]["id"]


async def event_types(client, task):
    query = "query ($id: ID) { events(filter: {taskId: $id}, first: 100) { nodes { type } } }"
    return [event["type"] for event in (await client.read(query, id=task["id"]))["nodes"]]


@asynccontextmanager
async def locked(sql, *tasks):
    """Holds the tasks' rows as a slow write would."""
    async with sql.transaction():
        await sql.execute("SELECT FROM tasks WHERE id = ANY($1) FOR NO KEY UPDATE", [task["id"] for task in tasks])
        yield


async def _start_in_turn(sql, requests):
    """Starts each request once all before it are waiting for a lock."""
    running = []
    async with asyncio.timeout(20):
        for request in requests:
            running.append(asyncio.ensure_future(request))
            while await sql.fetchval(BLOCKED) < len(running):
                assert not running[-1].done(), f"it did not wait: {running[-1].result()}"
    return running


async def collide(sql, tasks, *requests):
    """The results of requests that queue, in this order, behind a lock on the tasks' rows."""
    async with locked(sql, *tasks):
        running = await _start_in_turn(sql, requests)
    return await asyncio.gather(*running)


async def overlap(sql, *requests):
    """The results of writes of which none commits until each has gone as far as the others' locks let it."""
    await sql.execute("""
        CREATE FUNCTION wait_to_commit() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER wait_to_commit AFTER INSERT ON idempotency_keys INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION wait_to_commit()
    """)
    try:
        async with sql.transaction():
            await sql.execute("SELECT pg_advisory_xact_lock(7)")
            running = await _start_in_turn(sql, requests)
        return await asyncio.gather(*running)
    finally:
        await sql.execute("DROP FUNCTION wait_to_commit CASCADE")


async def instruct(client, task, body="Use Decimal"):
    return (await client.do("activityAppend", type="INSTRUCTION", body=body, taskIds=[task["id"]]))["activity"]


async def code_of(client, mutation, /, **given):
    """The code of the refusal, or None if there was none."""
    return (await client.send(mutation, **given)).get("code")
