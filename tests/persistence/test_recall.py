"""A write that is decided on a recalled task gets the answer that a fresh read would have given."""

import pytest
from claimboard.persistence.engine import clock, recent_rows
from claimboard.server.api import API
from clients import at, holding
from coordination import instruct, note


@pytest.fixture(autouse=True)
def however_slow_the_machine(monkeypatch):
    monkeypatch.setattr(recent_rows, "_SECONDS", 600)
    monkeypatch.setattr(clock, "_MOST_LAG_SECONDS", 600)


@pytest.fixture
async def elsewhere(admin, start_server):
    """The admin, on another server."""
    return admin.through(await start_server())


async def test_a_quick_lifecycle_reads_nothing(agent, task, rows_fetched):
    async def change(mutation, **given):
        return (await agent.do(mutation, "task { id revision status claim { id } }", **given))["task"]

    await agent.read("{ viewer { id } }")
    rows_fetched.clear()
    claimed = await change("taskClaimRenew", **holding(await change("taskClaim", **at(task))))
    given = {"type": "TASK_OUTCOME", "body": "Done", "taskIds": [task["id"]]}
    outcome = (await agent.do("activityAppend", "activity { id }", **given))["activity"]
    assert (await change("taskComplete", **holding(claimed), outcomeId=outcome["id"]))["status"] == "COMPLETED"
    assert rows_fetched == []


async def test_a_change_without_a_revision_is_seen(admin, agent, elsewhere):
    parent = await admin.create()
    claimed = await agent.claim(await admin.create(parentId=parent["id"]))
    renewed = await agent.change("taskClaimRenew", **holding(claimed))
    await elsewhere.do("taskDelete", **at(parent))
    assert (await agent.do("taskClaimRenew", "task { parent { id } }", **holding(renewed)))["task"]["parent"] is None


async def test_a_column_that_no_guard_names_is_seen(agent, claimed, sql):
    await sql.execute("UPDATE tasks SET title = 'Changed' WHERE id = $1", claimed["id"])
    assert (await agent.change("taskClaimRenew", **holding(claimed)))["title"] == "Changed"


async def test_an_instruction_from_another_server_stops_completion(agent, claimed, elsewhere):
    await instruct(elsewhere, claimed, "Use Decimal")
    assert "Use Decimal" in (await agent.send("taskComplete", **holding(claimed), outcome={"body": "Done"}))["message"]


async def test_a_note_is_refused_once_another_server_has_archived_its_task(agent, task, elsewhere):
    await elsewhere.do("taskArchive", **at(task))
    result = await agent.send("activityAppend", type="NOTE", body="Late", taskIds=[task["id"]])
    assert result["__typename"] == "InvalidState"


async def test_an_outcome_that_another_server_redacted_is_no_evidence(agent, claimed, elsewhere):
    outcome = (await agent.do("activityAppend", type="TASK_OUTCOME", body="Done", taskIds=[claimed["id"]]))["activity"]
    await elsewhere.do("activityRedact", id=outcome["id"], reason="Secret")
    result = await agent.send("taskComplete", **holding(claimed), outcomeId=outcome["id"])
    assert result["__typename"] == "InvalidOutcome"


async def test_a_note_is_no_outcome(agent, claimed):
    result = await agent.send("taskComplete", **holding(claimed), outcomeId=(await note(agent, claimed))["id"])
    assert result["__typename"] == "InvalidOutcome"


async def test_a_revoked_agent_writes_nothing(admin, agent, claimed, elsewhere):
    await elsewhere.do("agentRevoke", id=agent.id)
    before = await admin.task(claimed)
    renewal = """mutation ($input: TaskClaimRenewInput!) { taskClaimRenew(input: $input) { __typename } }"""
    assert await agent.error_code(renewal, input=holding(claimed) | {"idempotencyKey": "k"}) == "UNAUTHENTICATED"
    assert await admin.task(claimed) == before


async def test_a_refusal_rests_on_a_fresh_read(admin, agent, sql):
    task = await admin.create(notBefore="2999-01-01T00:00:00Z")
    await sql.execute("UPDATE tasks SET not_before = NULL WHERE id = $1", task["id"])
    assert (await agent.claim(task))["status"] == "IN_PROGRESS"


async def test_a_requester_recalls_no_one_elses_task(admin, task):
    requester = await admin.add_agent("REQUESTER")
    result = await requester.send("activityAppend", type="NOTE", body="Mine?", taskIds=[task["id"]])
    assert result["__typename"] == "InvalidInput"


@pytest.mark.parametrize("estimate", ["2000-01-01T00:00:00+00:00", "2999-01-01T00:00:00+00:00"])
async def test_a_wrong_estimate_is_never_stored(agent, claimed, sql, monkeypatch, estimate):
    monkeypatch.setattr(agent.http.app[API].database.clock, "estimate", lambda: estimate)
    before = await sql.fetchval("SELECT clock_timestamp()")
    stored = "SELECT created_at BETWEEN $2 AND clock_timestamp() FROM activities WHERE id = $1"
    assert await sql.fetchval(stored, (await note(agent, claimed))["id"], before)


async def test_a_lagging_estimate_does_not_reorder_activities(agent, claimed, elsewhere, monkeypatch):
    database_clock = agent.http.app[API].database.clock
    earlier = database_clock.estimate()
    await note(elsewhere, claimed, body="First")
    monkeypatch.setattr(database_clock, "estimate", lambda: earlier)
    await note(agent, claimed, body="Second")
    newest_first = (await agent.task(claimed, "activities { nodes { body } }"))["activities"]["nodes"]
    assert [each["body"] for each in newest_first] == ["Second", "First"]
