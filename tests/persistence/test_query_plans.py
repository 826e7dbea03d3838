"""A statement is planned once, for every value, and its plan outlives the state of the tables that it was made for.

So each hot statement has to get the same indexes whatever the tables held when they were last analysed.
"""

import json

import asyncpg
import pytest
from claimboard.domain.callers import Caller
from claimboard.persistence.engine import setup
from claimboard.persistence.engine.database import Session
from claimboard.resolvers.maintenance.sweeps import Retention, sweep
from claimboard.server.api import API
from clients import at, holding
from coordination import FUTURE, ask_approval, claim_next, instruct, note, park_all, release, spend, team_of
from streams import cursor_now, over_sse

READS = """query ($id: ID!, $number: ID!, $record: ID!, $after: String) {
    task(id: $id) { handoff links { record { name } } attempts { nodes { owner { name } usage { tokens } } } }
    numbered: task(id: $number) { usage(includeSubtasks: true) { tokens } unofferedReasons }
    page: tasks(filter: {status: OPEN, priority: HIGH}) { nodes { title links { record { name } } } }
    labelled: tasks(filter: {labels: "a"}, orderBy: {sort: UPDATED_AT}) { nodes { title } }
    urgent: tasks(filter: {outstanding: true}, orderBy: {sort: PRIORITY}) { nodes { title } }
    due: tasks(filter: {outstanding: true}, orderBy: {sort: DUE_AT}) { nodes { title } }
    working: tasks(filter: {status: IN_PROGRESS}, orderBy: {sort: PRIORITY}) { totalCount nodes { title } }
    byPriority: tasks(orderBy: {sort: PRIORITY}) { totalCount nodes { title } }
    taskCounts { count }
    urgentCounts: taskCounts(filter: {priority: HIGH, outstanding: true}) { count }
    brief(recordId: $record) { markdown }
    events(after: $after) { nodes { task { title } } }
}"""
# Copies of one task and its history. Every fifth is the parent and the blocker of those after it.
FILL = """
    CREATE FUNCTION pg_temp.id(kind int, n int) RETURNS uuid RETURN (to_hex(kind) || lpad(to_hex(n), 31, '0'))::uuid;
    CREATE PROCEDURE pg_temp.fill(first int, last int, status text) LANGUAGE plpgsql AS $$
    DECLARE
        model record;
    BEGIN
        SET LOCAL session_replication_role = replica;
        FOR model IN SELECT * FROM models LOOP
            EXECUTE format($sql$
                INSERT INTO %1$I SELECT copy.* FROM generate_series($1, $2) n, jsonb_populate_record(NULL::%1$I, $3 ||
                    jsonb_build_object(
                        'id', pg_temp.id(1, n), 'task_id', pg_temp.id(1, n), 'subject_id', pg_temp.id(1, n),
                        'parent_id', CASE WHEN n %% 5 > 0 THEN pg_temp.id(1, n - n %% 5) END,
                        'blocker_id', pg_temp.id(1, n - n %% 5), 'activity_id', pg_temp.id(1, n), 'number', n,
                        'agent_id', pg_temp.id(1, n), 'token_hash', n::text, 'position', n,
                        'name', n::text, 'attempt_id', pg_temp.id(1, n), 'reported_at', now() + n * interval '1 s',
                        'key', n::text, 'title_key', md5(n::text), 'status', $4,
                        'created_at', now() + n * interval '1 s', 'updated_at', now() + n * interval '1 s'
                    )) copy
            $sql$, model.name) USING first, last, model.row, status;
        END LOOP;
    END $$
"""
FILLED = """tasks task_search task_links task_versions dependencies attempts approvals activities activity_tasks
    usage_entries events idempotency_keys timers team_members agents records reports resources"""
# Each follows from the one before.
STATES = {
    "empty": [],
    "empty and analysed": ["VACUUM ANALYZE"],
    "one task": ["CALL pg_temp.fill(0, 0, 'OPEN')", "VACUUM ANALYZE"],
    "a few": ["CALL pg_temp.fill(1, 9, 'OPEN')", "VACUUM ANALYZE"],
    "drained": ["CALL pg_temp.fill(10, 1999, 'OPEN')", "UPDATE tasks SET status = 'CANCELLED'", "VACUUM ANALYZE"],
    "stale": ["CALL pg_temp.fill(2000, 7999, 'OPEN')"],
    "full": ["VACUUM ANALYZE"],
}


async def work(admin, agent):
    """What agents and their boards do all day."""
    record, team = await admin.record(), await team_of(admin, agent)
    about = {"links": [{"type": "PROJECT", "id": record["id"]}], "labels": ["a"], "dueAt": "2001-01-01T00:00:00Z"}
    await admin.create(status="BLOCKED", dueAt=FUTURE)
    first, plan = await admin.create(**about, teamId=team), await admin.create(budgetTokens=100)
    await admin.create(parentId=plan["id"], blockedByIds=[first["id"]])
    cursor = await cursor_now(admin)
    claimed = await agent.change("taskClaimRenew", **holding(await claim_next(agent, labels=["a"])), checkpoint=1)
    await note(agent, claimed)
    await spend(agent, claimed, claimId=claimed["claim"]["id"], inputTokens=1)
    approved = await admin.change("taskApprove", **at(await ask_approval(agent, claimed)))
    await agent.complete(await release(agent, await agent.claim(approved)))
    for _first_and_replayed in range(2):
        part = await agent.change("taskClaimNext", idempotencyKey="next")
    await admin.update(plan, title="Edited")
    await agent.send("taskClaimNext", waitSeconds=1)
    await admin.read(READS, id=part["id"], number=part["number"], record=record["id"], after=cursor)
    await admin.create(resources=["a", "b"], review="ANYONE")
    claimed = await claim_next(agent)
    async with over_sse(admin) as stream:
        await agent.do("attemptReport", id=claimed["id"], claimId=claimed["claim"]["id"], progress="Halfway")
        await stream.events(1)
    read = {"readThrough": (await instruct(admin, claimed))["id"]}
    await agent.complete(await agent.change("taskClaimRenew", **holding(claimed), **read))
    await admin.change("taskApprove", **at(await claim_next(admin, awaiting="REVIEW")))
    await park_all(admin, [plan["id"]])
    await sweep(Session(admin.http.app[API].database, Caller(admin.workspace_id)), Retention(30, 90))


@pytest.fixture
async def hot_statements(admin, agent, monkeypatch):
    run_raw, statements = Session.run_raw, {}

    async def recording(session, statement, params):
        statements[statement.sql] = len(statement.names)
        return await run_raw(session, statement, params)

    monkeypatch.setattr(Session, "run_raw", recording)
    await work(admin, agent)
    return statements


def scans(node):
    if "Index Name" in node or node["Node Type"] == "Seq Scan":
        yield node.get("Index Name") or f"all of {node['Relation Name']}"
    if node.get("Parent Relationship") == "Inner" and node["Plan Rows"] > 1000:
        yield "all of a table, for each row of a join"
    for below in node.get("Plans", ()):
        yield from scans(below)


async def indexes_chosen(serving_url, statements):
    """As the serving login plans them, under its own settings and the policies."""
    connection, chosen = await asyncpg.connect(serving_url, statement_cache_size=0), {}
    for text, parameters in statements.items():
        await connection.execute(f"DEALLOCATE ALL; PREPARE hot AS {text}")
        explain = f"EXPLAIN (FORMAT JSON) EXECUTE hot({', '.join(['NULL'] * parameters)})"
        chosen[text] = sorted(scans(json.loads(await connection.fetchval(explain))[0]["Plan"]))
    await connection.close()
    return chosen


async def test_no_hot_plan_depends_on_when_the_tables_were_analysed(hot_statements, admin, sql, empty_database_url):
    serving_url, owner = await setup.prepare(empty_database_url), await asyncpg.connect(empty_database_url)
    await owner.execute(f"CREATE TEMP TABLE models (name text, row jsonb); {FILL}")
    for table in FILLED.split():
        row = await sql.fetchval(f"SELECT to_jsonb(t) FROM {table} t WHERE workspace_id = $1", admin.workspace_id)
        blank = {"outcome_id": None, "completed_at": None, "ended_as": "RELEASED", "claim_id": None}
        blank |= dict.fromkeys(("claim_owner_id", "claim_expires_at", "claim_lease_seconds"))
        row = json.loads(row) | ({} if table == "resources" else blank)
        await owner.execute("INSERT INTO models VALUES ($1, $2)", table, json.dumps(row | {"ended_at": "2001-01-01Z"}))
        await owner.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")

    plans = {}
    for state, steps in STATES.items():
        for step in steps:
            await owner.execute(step)
        plans[state] = await indexes_chosen(serving_url, hot_statements)
    await owner.close()

    assert len(hot_statements) > 40
    for state, chosen in plans.items():
        assert {text: indexes for text, indexes in chosen.items() if indexes != plans["full"][text]} == {}, state
    assert not any(index.startswith("all of") for indexes in plans["full"].values() for index in indexes)
    queue = [indexes for text, indexes in plans["drained"].items() if "SKIP LOCKED" in text and "lane" in text]
    assert {index for indexes in queue for index in indexes if index.startswith("tasks")} == {
        "tasks_queue",
        "tasks_key",
        "tasks_needing_several",
        "tasks_by_assignee",
        # For a review that is far along its lane.
        "tasks_by_status",
    }
