"""Sending events to webhooks."""

import asyncio
from datetime import datetime

import asyncpg
import pytest
from claimboard.domain.webhooks import RETRY_SECONDS
from claimboard.persistence import maintenance
from claimboard.persistence.engine import setup
from claimboard.resolvers.webhooks.deliveries import CALLS_AT_ONCE, Outcome, attempt_due
from claimboard.resolvers.workspace.workspaces import create_workspace
from claimboard.server import deliveries
from claimboard.server.api import API
from claimboard.server.app import create_app
from claimboard.server.settings import Settings
from claimboard.server.webhook_sender import webhook_sender
from clients import Client
from receivers import LOOPBACK, StubResolver, add_webhook, deliveries_of, queue, receiving, session_of


@pytest.fixture
async def receiver():
    async with receiving() as receiver:
        yield receiver


@pytest.fixture
async def webhook(admin, receiver):
    """Gets the creation of tasks."""
    webhook = await add_webhook(admin, url=receiver.url, types=["TASK_CREATED"])
    yield webhook
    await admin.send("webhookDelete", id=webhook["id"])


@pytest.fixture
async def deliver(admin, webhook):
    """Queues what is new, and takes one turn at the webhook."""
    async with webhook_sender(LOOPBACK, StubResolver()) as post:

        async def turn(send=post):
            await queue(admin)
            await attempt_due(session_of(admin), webhook["id"], send, "https://board.invalid")

        yield turn


@pytest.fixture
def pass_time(sql, webhook):
    """Ends the webhook's turn or rest, and unless told not to, its deliveries' waits."""

    async def back_date(retries=True):
        await sql.execute("UPDATE webhooks SET busy_until = now() WHERE id = $1", webhook["id"])
        if retries:
            pending = "webhook_id = $1 AND state = 'PENDING'"
            await sql.execute(f"UPDATE webhook_deliveries SET next_attempt_at = now() WHERE {pending}", webhook["id"])

    return back_date


async def create_tasks(admin, count):
    return (await admin.do("taskCreateMany", "tasks { id }", tasks=[{"title": "A task"}] * count))["tasks"]


async def test_a_wanted_event_arrives_signed_as_the_feed_has_it(admin, webhook, receiver, deliver):
    await admin.claim(await admin.create("Private words"))
    await deliver()
    await deliver()
    facts = "id cursor type occurredAt taskId recordId subjectId revision previousStatus status changedFields"
    (event,) = (await admin.read(f"{{ events(filter: {{types: [TASK_CREATED]}}) {{ nodes {{ {facts} }} }} }}"))["nodes"]
    data = event | {"actorId": admin.id, "workspaceId": admin.workspace_id}
    (payload,) = receiver.payloads(webhook["secret"])
    assert payload == {"type": "TASK_CREATED", "timestamp": event["occurredAt"], "data": data}
    (logged,) = await deliveries_of(admin, webhook, "SUCCEEDED")
    assert logged["eventId"] == receiver.calls[0].headers["webhook-id"] == event["id"]
    assert (logged["payload"], logged["attemptCount"], logged["responseStatus"]) == (payload, 1, 204)


async def test_a_webhook_starts_at_its_creation_and_keeps_to_its_workspace(admin, new_workspace, receiver):
    await admin.create()
    webhook, other = await add_webhook(admin, url=receiver.url, enabled=False), await new_workspace()
    await other.create()
    await admin.record()
    await asyncio.gather(queue(admin), queue(admin), queue(other))
    assert [each["eventType"] for each in await deliveries_of(admin, webhook)] == ["RECORD_CREATED", "WEBHOOK_CREATED"]


async def test_failures_back_off_until_the_retries_run_out(admin, webhook, receiver, deliver, pass_time):
    receiver.status = 500
    await admin.create()
    for wait in RETRY_SECONDS:
        await deliver()
        (logged,) = await deliveries_of(admin, webhook, "PENDING")
        gap = datetime.fromisoformat(logged["nextAttemptAt"]) - datetime.fromisoformat(logged["lastAttemptAt"])
        assert wait <= gap.total_seconds() <= wait * 1.1
        if wait == RETRY_SECONDS[-1]:
            await pass_time(retries=False)
            await deliver()
            assert len(receiver.calls) == len(RETRY_SECONDS)
        await pass_time()
    await deliver()
    (logged,) = await deliveries_of(admin, webhook, "FAILED")
    assert (logged["attemptCount"], logged["responseStatus"], logged["nextAttemptAt"]) == (11, 500, None)
    assert {call.headers["webhook-id"] for call in receiver.calls} == {logged["eventId"]}


async def test_a_failing_endpoint_gets_one_call_at_a_time_until_it_recovers(admin, receiver, deliver, pass_time):
    await create_tasks(admin, 2 * CALLS_AT_ONCE)
    for status, calls in [(503, CALLS_AT_ONCE), (503, 1), (200, 1), (200, CALLS_AT_ONCE)]:
        receiver.status, receiver.calls = status, []
        await deliver()
        (shown,) = (await admin.read("{ workspace { webhooks { nodes { failingSince } } } }"))["webhooks"]["nodes"]
        assert (len(receiver.calls), bool(shown["failingSince"])) == (calls, status == 503)
        await pass_time()


async def test_a_redelivery_goes_to_the_present_url_with_the_present_secret(admin, webhook, receiver, deliver):
    await admin.create()
    await deliver()
    (first,) = await deliveries_of(admin, webhook)
    secret = (await admin.do("webhookSecretReplace", "secret", id=webhook["id"]))["secret"]
    async with receiving() as moved:
        await admin.do("webhookUpdate", id=webhook["id"], changes={"url": moved.url})
        for _ in ("first", "replayed"):
            again = await admin.do("webhookRedeliver", "delivery { id }", deliveryId=first["id"], idempotencyKey="k")
        await deliver()
    assert moved.payloads(secret) == receiver.payloads(webhook["secret"])
    logged = await deliveries_of(admin, webhook, "SUCCEEDED")
    assert [each["id"] for each in logged] == [again["delivery"]["id"], first["id"]]


async def test_deliveries_wait_while_a_webhook_is_disabled(admin, webhook, receiver, deliver):
    await admin.create()
    for enabled, calls in [(False, 0), (True, 1)]:
        await admin.do("webhookUpdate", id=webhook["id"], changes={"enabled": enabled})
        await deliver()
        assert len(receiver.calls) == calls


async def test_a_call_holds_no_connection_and_keeps_other_servers_away(admin, webhook, receiver, deliver):
    await admin.create()
    receiver.answering.clear()
    turn = asyncio.create_task(deliver())
    await receiver.until_called()
    await deliver()
    async with asyncio.timeout(5):
        while admin.http.app[API].database.fair_queue.in_use:
            await asyncio.sleep(0)
    await admin.do("webhookDelete", id=webhook["id"])
    assert not turn.done()
    receiver.answering.set()
    await turn
    assert len(receiver.calls) == 1


async def test_a_stalled_servers_turn_is_taken_over_and_its_late_result_ignored(admin, webhook, deliver, pass_time):
    async def stall(*_):
        await pass_time()
        await deliver()
        return Outcome(500, "Too late")

    await admin.create()
    await deliver(stall)
    assert [(each["state"], each["error"]) for each in await deliveries_of(admin, webhook)] == [("SUCCEEDED", None)]


async def test_an_event_is_queued_before_it_is_pruned(admin, webhook, receiver, deliver, sql):
    task = await admin.create()
    await admin.read("{ workspace { eventCursor } }")
    aged = "UPDATE events SET occurred_at = now() - interval '91 days' WHERE workspace_id = $1"
    await sql.execute(aged, admin.workspace_id)
    await deliver()
    assert await admin.read("{ events { totalCount } }") == {"totalCount": 0}
    assert [payload["data"]["taskId"] for payload in receiver.payloads(webhook["secret"])] == [task["id"]]


async def test_old_deliveries_are_pruned_a_batch_at_a_time(admin, webhook, sql):
    await create_tasks(admin, maintenance.BATCH + 1)
    await queue(admin)
    aged = "UPDATE webhook_deliveries SET created_at = now() - interval '31 days' WHERE webhook_id = $1"
    await sql.execute(aged, webhook["id"])
    recent = await admin.create()
    assert await queue(admin)
    assert len(await deliveries_of(admin, webhook)) == 2
    await queue(admin)
    assert [each["payload"]["data"]["taskId"] for each in await deliveries_of(admin, webhook)] == [recent["id"]]


@pytest.fixture
async def start_worker(aiohttp_client, empty_database_url, receiver):
    """Starts a server with background jobs, on a database of the test's own. Gives the one admin, calling it."""
    url, started, access = await setup.prepare(empty_database_url), [], {}

    async def start():
        http = await aiohttp_client(create_app(Settings(webhook_allowed_networks=LOOPBACK), url))
        started.append(http)
        access.update(access or await create_workspace(http.app[API].database, "Tests"))
        return Client(http, access["token"], access["agentId"], access["workspaceId"])

    yield start
    for http in started:
        await http.close()


async def until_logged(admin, webhook, condition):
    async with asyncio.timeout(30):
        while not condition(await deliveries_of(admin, webhook)):
            await asyncio.sleep(0.02)


async def test_two_servers_send_each_event_once_while_another_endpoint_hangs(start_worker, receiver):
    admin, _ = await start_worker(), await start_worker()
    async with receiving() as hanging:
        hanging.answering.clear()
        stuck = await add_webhook(admin, url=hanging.url)
        await hanging.until_called()
        webhook = await add_webhook(admin, url=receiver.url, types=["TASK_CREATED"])
        tasks = await create_tasks(admin, 50)
        await until_logged(admin, webhook, lambda log: [each["state"] for each in log] == ["SUCCEEDED"] * 50)
        assert {each["state"] for each in await deliveries_of(admin, stuck)} == {"PENDING"}
        await admin.do("webhookDelete", id=stuck["id"])
    sent = [payload["data"]["taskId"] for payload in receiver.payloads(webhook["secret"])]
    assert sorted(sent) == sorted(task["id"] for task in tasks)


async def test_failing_endpoints_cannot_take_every_turn(start_worker, receiver, monkeypatch):
    monkeypatch.setattr(deliveries, "_TURNS", 2)
    monkeypatch.setattr(deliveries, "_FAILING_TURNS", 1)
    admin = await start_worker()
    async with receiving() as broken:
        broken.status = 500
        failing = [await add_webhook(admin, url=broken.url, types=["TASK_CREATED"]) for _ in range(3)]
        await admin.create()
        for webhook in failing:
            await until_logged(admin, webhook, lambda log: log and log[0]["error"])
        broken.answering.clear()
        broken.calls.clear()
        await admin.create()
        await broken.until_called()
        await add_webhook(admin, url=receiver.url)
        await receiver.until_called()
        assert len(broken.calls) == 1
        await admin.http.close()


async def test_a_retry_survives_a_restart(start_worker, receiver, empty_database_url, monkeypatch):
    monkeypatch.setattr("claimboard.resolvers.webhooks.endpoints.deliveries.RETRY_SECONDS", [0] * 100)
    admin, receiver.status = await start_worker(), 500
    webhook = await add_webhook(admin, url=receiver.url)
    await until_logged(admin, webhook, lambda log: log and log[0]["error"])
    await admin.http.close()
    # Stopping may have cut a turn short.
    connection = await asyncpg.connect(empty_database_url)
    await connection.execute("UPDATE webhooks SET busy_until = now()")
    await connection.close()
    receiver.status = 200
    await until_logged(await start_worker(), webhook, lambda log: log[0]["state"] == "SUCCEEDED")
    first, *_, last = receiver.payloads(webhook["secret"])
    assert first == last
