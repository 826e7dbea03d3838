"""Parking changes how much a pick reads, and never what it finds."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest
from claimboard.persistence.engine.database import Session
from claimboard.persistence.engine.statements import Ids, Statement, constant
from claimboard.persistence.parking import after_any_move
from claimboard.resolvers.maintenance import parking
from claimboard.resolvers.maintenance.sweeps import Retention, sweep
from clients import holding
from coordination import FUTURE, PAST, claim_next, locked, maintenance_session, park_all, release, team_of
from sqlalchemy import cast, func, select
from storage import until_blocked

BACKLOG = 1_000
# Several times what a pick reads in a clear queue, and far fewer than the backlog.
FEW_ROWS = 300
PARKING_LOCK = "4, hashtext($1::uuid::text)"
CLAIM_ALL = """
    UPDATE tasks SET status = 'IN_PROGRESS', claim_id = id, claim_owner_id = requester_id, claim_lease_seconds = 900,
        claim_expires_at = now() + number * interval '1 s' + interval '1 min', updated_at = now() - interval '1 min'
    WHERE workspace_id = $1
"""
ADD_REVOKED = """
    INSERT INTO agents (workspace_id, id, revision, name, kind, role, token_hash, retired, created_at, revoked_at)
    SELECT $1, gen_random_uuid(), 2, 'Gone', 'AI', 'CONTRIBUTOR', n::text, true, now(), now()
    FROM generate_series(1, $2) n
"""
ASSIGN_TO_REVOKED = """
    UPDATE tasks SET assigned_agent_id = agents.id, lane = agents.id FROM agents
    WHERE tasks.workspace_id = $1 AND agents.workspace_id = $1 AND token_hash = number::text AND status = 'OPEN'
"""


def ids(*tasks):
    return [task["id"] for task in tasks]


async def backlog(admin, count=BACKLOG, **given):
    drafts = [{"title": "In the way", "priority": "HIGH"} | given] * count
    return (await admin.do("taskCreateMany", tasks=drafts))["tasks"]


async def drain(agent, **conditions):
    taken = []
    while task := await claim_next(agent, **conditions):
        taken.append(task["id"])
        await agent.complete(task)
    return taken


def literal(value):
    if isinstance(value, list):
        return "'{" + ",".join(value) + "}'"
    return "NULL" if value is None else f"'{value}'"


def rows_in(node):
    own = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
    return (own if "Relation Name" in node else 0) + sum(map(rows_in, node.get("Plans", ())))


@pytest.fixture
def rows_read(agent, serving_url, monkeypatch):
    """Claims the next task, and gives the most rows that one of the picks for it read."""
    run_raw, reads = Session.run_raw, []

    async def explaining(session, statement, params):
        if "tasks_queue" in statement.sql:
            values = statement.constants | params
            values |= {"_workspace": agent.workspace_id, "_caller": agent.id, "_revision": None}
            connection = await asyncpg.connect(serving_url)
            # Prepared, so that it gets the server's plan, which is for all values.
            await connection.execute(f"PREPARE pick AS {statement.sql}")
            arguments = ", ".join(literal(values[name]) for name in statement.names)
            plan = await connection.fetchval(f"EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE pick({arguments})")
            await connection.close()
            reads.append(rows_in(json.loads(plan)[0]["Plan"]))
        return await run_raw(session, statement, params)

    async def claim(**conditions):
        reads.clear()
        with monkeypatch.context() as patch:
            patch.setattr(Session, "run_raw", explaining)
            await claim_next(agent, **conditions)
        return max(reads)

    return claim


@pytest.fixture
def maintain(admin, sql):
    """As maintenance would within a few seconds."""

    async def run():
        await sql.execute("UPDATE chores SET parking_due_at = now() WHERE workspace_id = $1", admin.workspace_id)
        while await sweep(maintenance_session(admin), Retention(30, 90)):
            pass

    return run


@pytest.fixture
def parked(admin, sql):
    async def count():
        is_parked = "(parked_until, parked_on) <> ('-infinity', '')"
        return await sql.fetchval(
            f"SELECT count(*) FROM tasks WHERE workspace_id = $1 AND {is_parked}", admin.workspace_id
        )

    return count


async def test_postponed_tasks_are_not_read_even_without_maintenance(admin, rows_read):
    await backlog(admin, notBefore=FUTURE)
    await backlog(admin, parentId=(await admin.create(notBefore=FUTURE))["id"])
    assert await rows_read() < FEW_ROWS


async def test_live_claims_are_not_read_once_parked(admin, sql, rows_read, maintain):
    await backlog(admin)
    await sql.execute(CLAIM_ALL, admin.workspace_id)
    assert await rows_read() >= BACKLOG
    await maintain()
    assert await rows_read() < FEW_ROWS


@pytest.mark.parametrize(("spread", "needs_maintenance"), [("0 s", False), ("1 s", True)])
async def test_few_are_read_after_many_come_free(admin, sql, rows_read, maintain, spread, needs_maintenance):
    await backlog(admin, notBefore=FUTURE)
    moment = f"date_trunc('second', now()) - number * interval '{spread}'"
    await sql.execute(
        f"UPDATE tasks SET not_before = {moment}, parked_until = {moment} WHERE workspace_id = $1", admin.workspace_id
    )
    if needs_maintenance:
        await maintain()
    assert await rows_read() < FEW_ROWS


async def test_tasks_behind_a_resource_are_not_read_and_not_moved_as_it_changes_hands(
    admin, agent, rival, rows_read, maintain, parked
):
    held = await rival.claim(await admin.create(resources=["repository"]))
    waiting = await backlog(admin, resources=["repository"])
    await maintain()
    assert await rows_read() < FEW_ROWS
    await rival.complete(held)
    await maintain()
    assert await parked() == BACKLOG
    assert (await claim_next(agent))["id"] in ids(*waiting)
    assert await claim_next(rival) is None


async def test_tasks_behind_a_resource_stay_put_among_others_that_are_ready(admin, rival, maintain, parked):
    await rival.claim(await admin.create(resources=["0"]))
    await admin.do("taskCreateMany", tasks=[{"title": "Work", "resources": [str(n % 10)]} for n in range(500)])
    await maintain()
    assert await parked() == 0


async def test_revoked_agents_are_not_read(admin, sql, rows_read, maintain):
    await sql.execute(ADD_REVOKED, admin.workspace_id, BACKLOG)
    await backlog(admin)
    assert await rows_read() < FEW_ROWS
    await sql.execute(ASSIGN_TO_REVOKED, admin.workspace_id)
    await maintain()
    assert await rows_read() < FEW_ROWS


async def test_a_rare_label_is_found_without_a_long_walk(admin, agent, rows_read):
    await backlog(admin, labels=["common"])
    _, second = await admin.create(labels=["rare"]), await admin.create(labels=["rare"])
    assert await rows_read(labels=["rare"]) < FEW_ROWS
    assert await rows_read(labels=["common"]) < FEW_ROWS
    assert await drain(agent, labels=["rare"]) == ids(second)


@pytest.mark.parametrize("conditions", [{}, {"labels": ["a"]}])
@pytest.mark.parametrize("parks", [False, True])
async def test_the_order_is_the_same_across_sections(admin, agent, rival, expire, parked, parks, conditions):
    async def create(priority, **given):
        return await admin.create(priority=priority, labels=["a"], **given)

    soon = datetime.now(UTC) + timedelta(seconds=2)
    postponed, plain = await create("HIGH", notBefore=soon.isoformat()), await create("NORMAL")
    lapsing = await rival.claim(await create("LOW", resources=["r"]))
    shut_out, first = await create("CRITICAL", resources=["r"]), await create("EMERGENCY")
    if parks:
        await park_all(admin, ids(postponed, plain, lapsing, shut_out, first))
        assert await parked() >= 2
    await expire(lapsing)
    await asyncio.sleep((soon - datetime.now(UTC)).total_seconds())
    assert await drain(agent, **conditions) == ids(first, shut_out, postponed, plain, lapsing)


async def test_a_task_is_not_offered_between_its_sections_time_and_its_own(admin, agent, sql):
    task = await admin.create(notBefore=FUTURE)
    await sql.execute("UPDATE tasks SET parked_until = now() WHERE id = $1", task["id"])
    assert await claim_next(agent) is None


async def test_each_write_that_frees_a_parked_task_brings_it_back(admin, agent, rival):
    await rival.claim(await admin.create(resources=["r"]))
    postponed, shut_out = await admin.create(notBefore=FUTURE), await admin.create(resources=["r"])
    held, plan = await rival.claim(await admin.create()), await admin.create(notBefore=FUTURE)
    part = await admin.create(parentId=plan["id"])
    await park_all(admin, ids(postponed, shut_out, held, plan, part))
    assert await claim_next(agent) is None

    await admin.update(postponed, notBefore=PAST)
    await admin.update(shut_out, resources=["other"])
    await release(rival, held)
    await admin.update(plan, notBefore=None)
    assert await drain(agent) == ids(postponed, shut_out, held, part, plan)


async def test_a_release_brings_back_a_task_that_was_parked_after_it_was_read(agent, rival, claimed, sql):
    async with locked(sql, claimed):
        (released,) = await until_blocked(sql, release(agent, claimed))
        await sql.execute("UPDATE tasks SET parked_until = claim_expires_at WHERE id = $1", claimed["id"])
    await released
    assert (await claim_next(rival))["id"] == claimed["id"]


async def test_only_a_renewal_that_shortens_the_lease_moves_its_task(admin, agent, claimed, parked):
    await park_all(admin, ids(claimed))
    renewed = await agent.change("taskClaimRenew", **holding(claimed), leaseSeconds=3_600)
    assert await parked() == 1
    await agent.change("taskClaimRenew", **holding(renewed), leaseSeconds=60)
    assert await parked() == 0


@pytest.mark.parametrize("parks", [False, True])
async def test_retired_agents_tasks_go_to_those_they_are_routed_to(admin, agent, rival, parks):
    idle, working, revoked, also_idle, demoted, also_revoked = [await admin.add_agent() for _ in range(6)]
    tasks = [await admin.create(assignedAgentId=each.id) for each in (working, revoked, demoted)]
    routed = await admin.create(assignedAgentId=also_revoked.id, teamId=await team_of(admin, rival))
    for gone in (idle, revoked, also_idle, also_revoked):
        await admin.do("agentRevoke", id=gone.id)
    await admin.do("agentUpdate", id=demoted.id, changes={"role": "READER"})
    if parks:
        await park_all(admin, ids(*tasks, routed))
    await release(agent, await claim_next(agent, ids=ids(tasks[2])))
    if parks:
        await park_all(admin, ids(*tasks, routed))
    await admin.do("agentUpdate", id=demoted.id, changes={"role": "CONTRIBUTOR"})
    assert await drain(agent) == ids(tasks[1])
    assert await drain(rival) == ids(routed)


async def test_a_pick_waits_for_a_move_and_does_not_pass_over_its_rows(admin, agent, sql):
    first, _ = await admin.create(priority="HIGH"), await admin.create()
    async with locked(sql, first):
        await sql.execute(f"SELECT pg_advisory_xact_lock({PARKING_LOCK})", admin.workspace_id)
        (claiming,) = await until_blocked(sql, claim_next(agent))
    assert (await claiming)["id"] == first["id"]


async def test_a_pick_that_is_still_searching_does_not_keep_a_move_waiting(admin, sql, parked):
    await backlog(admin, 20)
    await sql.execute(CLAIM_ALL, admin.workspace_id)
    slow_search = select(cast(constant("{}"), Ids)).where(func.pg_sleep(constant(1)).is_not(None))
    pick = Statement(func.to_json(after_any_move(slow_search.scalar_subquery())))
    picking = asyncio.create_task(maintenance_session(admin).run(pick))
    await asyncio.sleep(0.2)
    await parking.tidy(maintenance_session(admin))
    await picking
    assert await parked() == 20


async def test_a_move_gives_way_to_a_slow_claim(admin, sql, parked):
    await backlog(admin, 20)
    await sql.execute(CLAIM_ALL, admin.workspace_id)
    async with sql.transaction():
        await sql.execute(f"SELECT pg_advisory_xact_lock_shared({PARKING_LOCK})", admin.workspace_id)
        await parking.tidy(maintenance_session(admin))
    assert await parked() == 0
    await parking.tidy(maintenance_session(admin))
    assert await parked() == 20


async def test_new_claims_are_left_alone_and_looked_at_again_with_no_further_write(admin, agent, sql, maintain, parked):
    is_soon = "SELECT due_at < now() + interval '6 s' FROM chores WHERE workspace_id = $1"
    for task in await backlog(admin, 20):
        await agent.claim(task)
    for _with_news_and_without in range(2):
        await maintain()
    assert await parked() == 0 and await sql.fetchval(is_soon, admin.workspace_id)
    await sql.execute(
        "UPDATE tasks SET updated_at = now() - interval '5 s' WHERE workspace_id = $1", admin.workspace_id
    )
    for _moving_and_idle in range(2):
        await maintain()
    assert await parked() == 20 and not await sql.fetchval(is_soon, admin.workspace_id)
