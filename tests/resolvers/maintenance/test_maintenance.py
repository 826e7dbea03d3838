"""Alerts, reminders, automatic assignment and pruning."""

import asyncio

import aiohttp
import pytest
import servers
from claimboard.domain.callers import Caller
from claimboard.persistence.engine.database import Session
from claimboard.resolvers.maintenance import sweeps
from claimboard.server.api import API
from clients import Client, at, holding
from streams import EVENTS, cursor_now, over_sse

PAST = "2020-01-01T00:00:00Z"
ALERTS = """query ($after: String) { events(after: $after, first: 2000, filter: {
    types: [EMERGENCY_UNCLAIMED, TASK_OVERDUE, CLAIM_EXPIRED, ATTEMPTS_EXHAUSTED]
}) { nodes { type } pageInfo { endCursor } } }"""


@pytest.fixture
def sweep(admin):
    """Maintains the workspace as four servers at once would, and gives the alerts raised since last time."""
    cursor = None

    async def one_server():
        session = Session(admin.http.app[API].database, Caller(admin.workspace_id))
        while await sweeps.sweep(session, sweeps.Retention(30, 90)):
            pass

    async def run():
        nonlocal cursor
        await asyncio.gather(*(one_server() for _ in range(4)))
        page = await admin.read(ALERTS, after=cursor)
        cursor = page["pageInfo"]["endCursor"]
        return [event["type"] for event in page["nodes"]]

    return run


@pytest.fixture
def age(sql, admin):
    """Moves columns of the workspace's rows into the past."""

    async def move(table, *columns, by="4 hours 1 minute"):
        changes = ", ".join(f"{column} = {column} - interval '{by}'" for column in columns)
        await sql.execute(f"UPDATE {table} SET {changes} WHERE workspace_id = $1", admin.workspace_id)

    return move


async def test_an_unclaimed_emergency_is_announced_once_for_each_task(admin, agent, sweep, age):
    task = await admin.create(priority="EMERGENCY")
    assert await sweep() == ["EMERGENCY_UNCLAIMED"]
    claimed = await agent.claim(task)
    assert await sweep() == []
    await agent.do("taskClaimRelease", **holding(claimed), status="OPEN", reason="Not for me")
    await age("timers", "fires_at", "fired_at")
    assert await sweep() == []


async def test_overdue_repeats_at_the_interval_and_touches_nothing(admin, agent, sweep, age):
    task = await admin.create(dueAt=PAST)
    await admin.create(dueAt="2999-01-01T00:00:00Z")
    assert [await sweep(), await sweep()] == [["TASK_OVERDUE"], []]
    await age("timers", "fired_at", by="3 hours")
    assert await sweep() == []
    await admin.do("workspaceUpdate", changes={"reminderIntervalSeconds": 3600})
    assert await sweep() == ["TASK_OVERDUE"]
    assert await admin.task(task) == task

    await agent.complete(task)
    await age("timers", "fired_at")
    assert await sweep() == []


async def test_more_alerts_than_one_batch(admin, sweep, age):
    for _ in range(2):
        await admin.do("taskCreateMany", select="replayed", tasks=[{"title": "Late", "dueAt": PAST}] * 600)
    assert len(await sweep()) == 1_200
    await age("timers", "fired_at")
    assert len(await sweep()) == 1_200


async def test_a_lapsed_lease_is_announced_until_it_is_dealt_with(admin, rival, claimed, expire, sweep, age):
    assert await sweep() == []
    await expire(claimed)
    await age("timers", "fires_at")
    assert [await sweep(), await sweep()] == [["CLAIM_EXPIRED"], []]
    await age("timers", "fired_at")
    assert await sweep() == ["CLAIM_EXPIRED"]
    assert (await admin.task(claimed))["revision"] == claimed["revision"]
    await rival.claim(claimed)
    await age("timers", "fired_at")
    assert await sweep() == []


async def test_a_lapsed_lease_is_announced_even_if_reclaimed_at_once(rival, claimed, expire, sweep):
    await sweep()
    await expire(claimed)
    await rival.claim(claimed)
    assert [await sweep(), await sweep()] == [["CLAIM_EXPIRED"], []]


async def test_running_out_of_attempts(admin, agent, expire, sweep):
    released, lapsed = [await agent.claim(await admin.create(maxAttempts=1)) for _ in range(2)]
    await agent.do("taskClaimRelease", **holding(released), status="OPEN", reason="Stuck")
    await expire(lapsed)
    assert sorted(await sweep()) == ["ATTEMPTS_EXHAUSTED", "ATTEMPTS_EXHAUSTED", "CLAIM_EXPIRED"]
    assert await sweep() == []


async def assignee(admin, task):
    return ((await admin.task(task))["assignedAgent"] or {}).get("id")


@pytest.fixture
async def assigning(admin, agent, rival):
    """Automatic assignment is on, and both AI contributors have just written something."""
    await admin.do("workspaceUpdate", changes={"autoAssign": True})
    for writer in (agent, rival):
        await writer.record()


async def test_assignment_is_off_by_default(admin, agent, task, sweep):
    await agent.record()
    await sweep()
    assert await assignee(admin, task) is None


async def test_tasks_go_to_the_least_busy_active_ai_contributor(admin, agent, rival, assigning, sweep):
    await admin.add_agent(name="Has written nothing")
    await (await admin.add_agent(kind="HUMAN")).record()
    for _ in range(2):
        await admin.create(assignedAgentId=agent.id)
    tasks = [await admin.create() for _ in range(4)]
    unclaimable = await admin.create(blockedByIds=[tasks[0]["id"]])
    await sweep()
    assert sorted([await assignee(admin, task) for task in tasks]) == sorted([rival.id] * 3 + [agent.id])
    assert await assignee(admin, unclaimable) is None
    assert (await admin.task(tasks[0]))["revision"] == 2


async def test_a_routed_task_stays_in_its_team(admin, rival, assigning, sweep):
    teams = [(await admin.do("teamCreate", name="T", memberIds=members))["team"] for members in ([rival.id], [])]
    tasks = [await admin.create(teamId=team["id"]) for team in (teams[0], teams[0], teams[1])]
    await sweep()
    assert [await assignee(admin, task) for task in tasks] == [rival.id, rival.id, None]


async def test_an_unclaimed_assignment_is_taken_back_but_a_person_s_is_not(admin, agent, assigning, sweep, age):
    automatic, by_hand = await admin.create(), await admin.create(assignedAgentId=agent.id)
    await sweep()
    assert await assignee(admin, automatic)
    await age("timers", "fires_at")
    await age("agents", "last_wrote_at")
    await sweep()
    assert [await assignee(admin, task) for task in (automatic, by_hand)] == [None, agent.id]


async def test_a_released_task_is_left_alone_for_an_interval(admin, agent, claimed, assigning, sweep, age):
    await agent.do("taskClaimRelease", **holding(claimed), status="OPEN", reason="Not now")
    await sweep()
    assert await assignee(admin, claimed) is None
    await age("attempts", "ended_at")
    await sweep()
    assert await assignee(admin, claimed)


async def test_old_events_are_pruned_and_their_cursors_expire(admin, sweep, age):
    old = await cursor_now(admin)
    await admin.do("taskCreateMany", select="replayed", tasks=[{"title": "Old"}] * 700)
    last_of_old = await cursor_now(admin)
    await age("events", "occurred_at", by="91 days")
    task = await admin.create()
    await sweep()
    query = "query ($after: String) { events(after: $after) { nodes { taskId } } }"
    for after in (None, last_of_old):
        assert (await admin.read(query, after=after))["nodes"] == [{"taskId": task["id"]}]
    assert await admin.error_code(query, after=old) == "CURSOR_EXPIRED"
    async with over_sse(admin, after=old) as stream:
        assert await stream.error_code() == "CURSOR_EXPIRED"


async def test_keys_last_thirty_days_and_their_versions_a_day_longer(admin, sweep, age, sql):
    create = {"idempotencyKey": "k", "title": "First"}
    task = await admin.change("taskCreate", **create)
    await admin.do("taskUpdate", **at(task), changes={"title": "Second"})
    versions = "SELECT count(*) FROM task_versions WHERE task_id = $1"

    async def pass_time(length):
        for table in ("idempotency_keys", "task_versions"):
            await age(table, "created_at", by=length)
        await sweep()

    await pass_time("29 days 23 hours")
    assert await admin.change("taskCreate", **create) == task
    await pass_time("2 hours")
    assert not (await admin.do("taskCreate", **create))["replayed"]
    assert await sql.fetchval(versions, task["id"]) == 1
    await pass_time("1 day")
    assert await sql.fetchval(versions, task["id"]) == 0


async def test_a_running_server_does_its_maintenance_unasked(empty_database_url):
    access = servers.create_workspace(database_url=empty_database_url)
    with servers.serving(database_url=empty_database_url) as server:
        async with aiohttp.ClientSession(server.url) as http:
            admin = Client(http, access["token"], access["agentId"], access["workspaceId"])
            await admin.do("workspaceUpdate", changes={"reminderIntervalSeconds": 1})
            async with over_sse(admin, EVENTS, filter={"types": ["TASK_OVERDUE"]}) as stream:
                task = await admin.create(dueAt=PAST)
                assert [event["taskId"] for event in await stream.events(2)] == [task["id"]] * 2
