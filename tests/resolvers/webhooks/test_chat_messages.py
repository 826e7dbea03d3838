"""Webhooks in the SLACK format."""

import asyncio

import pytest
from claimboard.domain.chat_messages import message
from claimboard.domain.vocabulary import ALERTS, EventType
from claimboard.persistence.engine import setup
from claimboard.resolvers.webhooks.deliveries import attempt_due
from claimboard.resolvers.workspace.workspaces import create_workspace
from claimboard.server.api import API
from claimboard.server.app import create_app
from claimboard.server.settings import Settings
from claimboard.server.webhook_sender import webhook_sender
from clients import Client, at, holding, problem_fields
from pydantic import ValidationError
from receivers import LOOPBACK, PAUSED, StubResolver, add_webhook, deliveries_of, queue, receiving, session_of

BOARD = "https://board.invalid"
FIRST = f"<{BOARD}/tasks/1|#1>"
SHOWN = "replayed webhook { id format mentions }"


@pytest.fixture
async def receiver():
    async with receiving() as receiver:
        yield receiver


@pytest.fixture
async def chat(admin, receiver):
    webhook = await add_webhook(admin, url=receiver.url, format="SLACK", mentions=["<!here>", "@ana"])
    yield webhook
    await admin.send("webhookDelete", id=webhook["id"])


@pytest.fixture
async def posted(admin, chat, receiver):
    """Takes a turn at the webhook, and gives the lines that arrived, sorted."""
    async with webhook_sender(LOOPBACK, StubResolver()) as send:

        async def turn():
            receiver.calls.clear()
            # The first sweep raises alerts, and the second queues them.
            await queue(admin)
            await queue(admin)
            await attempt_due(session_of(admin), chat["id"], send, BOARD)
            return sorted(body["text"] for body in receiver.payloads(chat["secret"]))

        yield turn


def line(type_, priority="NORMAL", title="A task", actor=None):
    task = {"number": 1, "title": title, "priority": priority, "revision": 1, "awaiting": None}
    payload = {"type": type_, "data": {"taskId": "an-id", "revision": 1}}
    return message(payload, task, actor and {"name": actor}, ["<!here>"], BOARD)["text"]


async def test_a_server_posts_an_emergency_signed_with_its_own_address(aiohttp_client, empty_database_url, receiver):
    settings = Settings(webhook_allowed_networks=LOOPBACK, public_url=f"{BOARD}/")
    http = await aiohttp_client(create_app(settings, await setup.prepare(empty_database_url)))
    access = await create_workspace(http.app[API].database, "Tests")
    admin = Client(http, access["token"], access["agentId"], access["workspaceId"])
    webhook = await add_webhook(admin, url=receiver.url, format="SLACK", mentions=["<!here>"])
    await admin.create("Checkout is down", priority="EMERGENCY")
    await receiver.until_called()
    await asyncio.wait_for(http.close(), 30)
    text = f"<!here> Emergency unclaimed: {FIRST} `Checkout is down`"
    assert receiver.payloads(webhook["secret"]) == [
        {"text": text, "parse": "none", "link_names": False, "unfurl_links": False, "unfurl_media": False}
    ]


async def test_by_default_a_chat_gets_alerts_and_requests_and_only_emergencies_ping(admin, agent, posted):
    await admin.create("Late", dueAt="2020-01-01T00:00:00Z")
    assert await posted() == [f"Task overdue: {FIRST} `Late`"]
    fire = await admin.create("Fire", dueAt="2020-01-01T00:00:00Z", priority="EMERGENCY")
    named = f"<{BOARD}/tasks/2|#2> `Fire`"
    assert await posted() == [f"<!here> @ana {what}: {named}" for what in ("Emergency unclaimed", "Task overdue")]
    await agent.change("taskAsk", **holding(await agent.claim(fire)), question="Which hose?")
    assert await posted() == [f"Question asked by `An agent`: {named}"]


async def test_a_request_is_called_a_review_even_once_the_task_has_moved_on(admin, agent, chat, posted):
    submitted = await agent.complete(await admin.create(review="HUMAN"))
    assert await posted() == [f"Review requested by `An agent`: {FIRST} `A task`"]
    await admin.do("taskApprove", **at(submitted))
    await admin.do("webhookRedeliver", deliveryId=(await deliveries_of(admin, chat))[0]["id"])
    assert await posted() == [f"Review requested by `An agent`: {FIRST} `A task`"]


async def test_each_of_a_tasks_requests_is_called_what_it_was(admin, agent, task, chat, posted):
    asked = await agent.change("taskAsk", **holding(await agent.claim(task)), question="Which?")
    answered = await admin.change("taskAnswer", **at(asked), answer="That")
    await agent.do("taskRequestApproval", **holding(await agent.claim(answered)), reason="May I?")
    assert sorted(line.split(" by ")[0] for line in await posted()) == ["Approval requested", "Question asked"]


async def test_listed_types_replace_the_usual_ones(admin, agent, chat, posted):
    await admin.do("webhookUpdate", id=chat["id"], changes={"types": ["RECORD_CREATED", "TASK_COMPLETED"]})
    await agent.record()
    await admin.create("Late", dueAt="2020-01-01T00:00:00Z")
    await agent.complete(await admin.create())
    completed = f"Task completed by `An agent`: <{BOARD}/tasks/2|#2> `A task`"
    assert await posted() == ["Record created by `An agent`", completed]


async def test_a_retry_has_the_task_as_it_is_then_and_no_text_is_stored(admin, agent, chat, receiver, posted, sql):
    async def retried():
        await sql.execute("UPDATE webhooks SET busy_until = now() WHERE id = $1", chat["id"])
        await sql.execute("UPDATE webhook_deliveries SET next_attempt_at = now() WHERE webhook_id = $1", chat["id"])
        return await posted()

    await admin.do("webhookUpdate", id=chat["id"], changes={"types": ["TASK_CREATED"]})
    task, receiver.status = await agent.create("Private words"), 429
    assert await posted() == [f"Task created by `An agent`: {FIRST} `Private words`"]
    task = await admin.update(task, title="Other words")
    assert await retried() == [f"Task created by `An agent`: {FIRST} `Other words`"]
    await admin.do("taskDelete", "__typename", **at(task))
    receiver.status = 200
    assert await retried() == ["Task created by `An agent`: a task that has since been deleted"]
    (logged,) = await deliveries_of(admin, chat, "SUCCEEDED")
    assert (logged["attemptCount"], logged["payload"]["data"]["taskId"]) == (3, task["id"])
    assert "words" not in str(logged)


async def test_a_title_and_a_name_arrive_unable_to_ping(admin, chat, posted):
    await admin.do("webhookUpdate", id=chat["id"], changes={"types": ["TASK_CREATED"]})
    await (await admin.add_agent(name="`@all")).create("<!channel>")
    name, title = "'\uff20all", "\uff1c!channel\uff1e"
    assert await posted() == [f"Task created by `{name}`: {FIRST} `{title}`"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("@here @everyone", "\uff20here \uff20everyone"),
        ("<@U1> <!subteam^S1>", "\uff1c\uff20U1\uff1e \uff1c!subteam^S1\uff1e"),
        ("&lt;!here&gt; &#64;all", "\uff06lt;!here\uff06gt; \uff06#64;all"),
        ("<https://a.invalid|#1>", "\uff1chttps\uff1a//a.invalid|#1\uff1e"),
        ("` [#1](https://a.invalid) ```", "' [#1](https\uff1a//a.invalid) '''"),
        ("a\r\nTask completed\u2028b\x85c\u202ed", "a Task completed b c d"),
        ("\u200b", "?"),
        ("Café *now* 👩\u200d🚒 C:\\", "Café *now* 👩\u200d🚒 C:\\"),
    ],
)
def test_users_text_stays_inside_its_code_span(text, shown):
    assert line("TASK_CREATED", title=text, actor=text) == f"Task created by `{shown}`: {FIRST} `{shown}`"


def test_every_type_has_a_line_and_only_alerts_on_emergencies_ping():
    def pinging(priority):
        return [type_ for type_ in EventType if line(type_, priority).startswith("<!here> ")]

    types = list(EventType)
    alerts = types[types.index("EMERGENCY_UNCLAIMED") : types.index("BUDGET_EXHAUSTED") + 1]
    assert pinging("EMERGENCY") == alerts == list(ALERTS)
    assert pinging("CRITICAL") == ["EMERGENCY_UNCLAIMED"]
    assert len({line(type_) for type_ in EventType}) == len(EventType)


async def test_format_and_mentions_are_set_kept_and_cleared(admin):
    webhook = (await admin.do("webhookCreate", SHOWN, **PAUSED, idempotencyKey="k"))["webhook"]
    assert (webhook["format"], webhook["mentions"]) == ("STANDARD", [])
    assert (await admin.do("webhookCreate", SHOWN, **PAUSED, format="STANDARD", idempotencyKey="k"))["replayed"]

    async def update(**changes):
        await admin.do("webhookUpdate", id=webhook["id"], changes=changes)
        listed = await admin.read("{ workspace { webhooks { nodes { format mentions } } } }")
        return tuple(listed["webhooks"]["nodes"][0].values())

    mentions = ["<!here>", "<!channel>", "<@U123>", "<!subteam^S123>", "<@&123>", "@ana.b-c"]
    assert await update(format="SLACK", mentions=mentions + mentions[:1]) == await update() == ("SLACK", mentions)
    assert await update(mentions=[]) == ("SLACK", [])
    refused = await admin.send("webhookUpdate", id=webhook["id"], changes={"format": None, "mentions": None})
    assert sorted(problem_fields(refused)) == ["changes.format", "changes.mentions"]


async def test_only_a_few_real_mentions_are_accepted(admin):
    for mention in [
        "",
        "ana",
        "@",
        "@ana @bo",
        "@ana\n",
        "<!nobody>",
        "<@U1|`>",
        "<https://a.invalid>",
        "@" + "a" * 65,
    ]:
        assert problem_fields(await admin.send("webhookCreate", **PAUSED, mentions=[mention])) == ["mentions.0"]
    many = [f"@user{number}" for number in range(11)]
    assert problem_fields(await admin.send("webhookCreate", **PAUSED, mentions=many)) == ["mentions"]


async def test_reports_cannot_be_asked_for(admin, chat):
    types = ["TASK_CREATED", "ATTEMPT_REPORTED"]
    refused = await admin.send("webhookCreate", **PAUSED, types=types)
    assert problem_fields(refused) == ["types"]
    assert "ATTEMPT_REPORTED, which is never stored" in refused["message"]
    refused = await admin.send("webhookUpdate", id=chat["id"], changes={"types": types})
    assert problem_fields(refused) == ["changes.types"]


def test_the_boards_address_is_the_public_one_or_else_the_host_and_port(monkeypatch):
    for host, named in [("0.0.0.0", "127.0.0.1"), ("::", "[::1]"), ("board.invalid", "board.invalid")]:
        assert Settings(host=host, port=81).board_url == f"http://{named}:81"
    monkeypatch.setenv("CLAIMBOARD_PUBLIC_URL", f"{BOARD}:8443/")
    assert Settings().board_url == f"{BOARD}:8443"
    for url in ["board.invalid", "https://", f"{BOARD}/#token=a", f"{BOARD}/a|b>", "https://me:pw@board.invalid"]:
        with pytest.raises(ValidationError, match="must look like"):
            Settings(public_url=url)
