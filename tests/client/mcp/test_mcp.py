import asyncio
import io
import json
import re

import pytest
import servers
from claimboard.cli.mcp_endpoint import create_app_with_mcp
from claimboard.client.mcp import arguments
from claimboard.domain import limits
from claimboard.domain.vocabulary import camel_case
from claimboard.schema.root import graphql_schema
from claimboard.server.api import API
from claimboard.server.settings import Settings
from clients import JSON_VALUES
from coordination import instruct
from mcp_clients import at, holding, over_http, over_stdio, tools_of

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture
async def http(aiohttp_client, serving_url):
    settings = Settings(background_jobs=False, cors_origins="https://app.example")
    return await aiohttp_client(create_app_with_mcp(settings, serving_url))


@pytest.fixture(scope="module")
def two_workers(database_url):
    with servers.serving(database_url=database_url, background_jobs=False, workers=2) as server:
        yield server


@pytest.mark.parametrize("mode", ["auto", "legacy", "2026-07-28"])
@pytest.mark.parametrize("transport", [over_http, over_stdio])
async def test_a_task_goes_from_creation_to_completion(two_workers, agent, transport, mode):
    async with transport(two_workers.url, agent.token, mode=mode) as tools:
        assert (await tools.call("workspace_context"))["agent_id"] == agent.id
        task = (await tools.write("tasks_create", title="Ship it", priority="high"))["task"]
        claimed = await tools.write("tasks_claim", **at(task), lease_seconds=60)
        assert (claimed["current_claim_valid"], claimed["task"]["claim_owner_id"]) == (True, agent.id)
        task = (await tools.write("tasks_claim_renew", **holding(claimed["task"]), checkpoint={"nextPage": 3}))["task"]
        await tools.write("tasks_claim_release", **holding(task), status="open", reason="Lunch")
        claimed = await tools.write("tasks_claim_next", priority="high")
        assert "Lunch" in claimed["handoff"]
        outcome = await tools.write("activity_append", type="task_outcome", body="Shipped", task_ids=[task["number"]])
        done = await tools.write("tasks_complete", **holding(claimed["task"]), outcome_id=outcome["activity"]["id"])
        attempts = (await tools.call("tasks_attempts", id=task["id"]))["attempts"]
    assert (done["task"]["status"], done["task"]["claim_id"]) == ("completed", None)
    assert [(each["state"], each["checkpoint"]) for each in attempts] == [
        ("completed", None),
        ("released", {"nextPage": 3}),
    ]


async def test_edits_links_and_archiving(admin, agent):
    link = {"type": "project", "id": (await admin.record())["id"]}
    for key in ("dueBy_x", "status"):
        await admin.do("customFieldRegister", key=key, type="TEXT")
    async with tools_of(agent) as tools:
        given = {"links": [link], "custom_fields": {"dueBy_x": "Soon"}, "due_at": "2030-01-01T00:00:00Z"}
        task = (await tools.write("tasks_create", title="Linked", **given))["task"]
        assert task["custom_fields"] == {"dueBy_x": "Soon"}
        changes = {"due_at": None, "assigned_agent_id": agent.id, "custom_fields": {"dueBy_x": None, "status": "Ok"}}
        task = (await tools.write("tasks_update", **at(task), changes=changes))["task"]
        assert task == task | changes | {"custom_fields": {"status": "Ok"}, "links": [link]}
        assert "Linked" in (await tools.call("brief_get", record_id=link["id"]))["markdown"]
        assert len((await tools.call("tasks_search", record_type="project", record_id=link["id"]))["tasks"]) == 1
        task = (await tools.write("tasks_archive", **at(task)))["task"]
        assert (await tools.call("tasks_get", id=task["id"], refused=True))["code"] == "not_found"
        read = await tools.call("tasks_get", id=task["id"], include_archived=True, include_handoff=True)
        assert (read["task"]["links"], "Linked" in read["handoff"]) == ([link], True)
        assert (await tools.write("tasks_restore", **at(task)))["task"]["archived_at"] is None


async def test_input_is_never_respelled_and_is_echoed_only_if_short(agent):
    async with tools_of(agent) as tools:
        created = (await tools.write("tasks_create", title="Long", input=["x" * 500]))["task"]
        assert (created["input_omitted"], "input" in created) == (True, False)
        task = (await tools.call("tasks_get", id=created["id"]))["task"]
        assert task["input"] == ["x" * 500]
        for value in (*JSON_VALUES, None):
            task = (await tools.write("tasks_update", **at(task), changes={"input": value}))["task"]
            read = [task, (await tools.call("tasks_get", id=task["id"]))["task"], await agent.task(task, "input")]
            assert [json.dumps(each["input"]) for each in read] == [json.dumps(value)] * 3


async def test_data_is_never_respelled(agent, task):
    async with tools_of(agent) as tools:
        for value in JSON_VALUES:
            await tools.write("activity_append", type="note", body="Seen", task_ids=[task["id"]], data=value)
        claimed = (await tools.write("tasks_claim_next"))["task"]
        await tools.write("tasks_complete", **holding(claimed), outcome={"body": "Done", "data": JSON_VALUES})
    stored = (await agent.task(task, "activities { nodes { data } }"))["activities"]["nodes"]
    assert json.dumps([each["data"] for each in reversed(stored)]) == json.dumps([*JSON_VALUES, JSON_VALUES])


async def test_a_claim_gives_whole_the_instructions_that_it_starts_with(admin, agent, task):
    body = "Long. " * 2500 + "Use Decimal"
    await instruct(admin, task, body)
    async with tools_of(agent) as tools:
        task = (await tools.write("tasks_claim_next"))["task"]
        (unread,) = task["claim_unread_instructions"]
        assert unread["body"] == body
        await tools.write("tasks_complete", **holding(task), outcome={"body": "Done"}, read_through=unread["id"])


async def test_work_is_submitted_for_review_once_its_instructions_are_read(admin, agent):
    async with tools_of(agent) as tools:
        await tools.write("tasks_create", title="Ship it", review="human", resources=["README.md"])
        task = (await tools.write("tasks_claim_next"))["task"]
        assert (task["review"], task["resources"], "claim_unread_instructions" in task) == (
            "human",
            ["README.md"],
            False,
        )
        first = await instruct(admin, task, "Rename dueAt")
        done = {"outcome": {"body": "Done"}}
        refusal = await tools.call("tasks_complete", **holding(task), **done, idempotency_key="k", refused=True)
        assert all(part in refusal["message"] for part in (f'read_through: "{first["id"]}"', "> Rename dueAt"))
        second = await instruct(admin, task, "Add a test")
        task = (await tools.write("tasks_claim_renew", **holding(task), read_through=first["id"]))["task"]
        for shown in (task, (await tools.call("tasks_get", id=task["id"]))["task"]):
            assert [(each["id"], each["body"]) for each in shown["claim_unread_instructions"]] == [
                (second["id"], "Add a test")
            ]
        result = await tools.write("tasks_complete", **holding(task), **done, read_through=second["id"])
        assert result["message"].startswith("Submitted for review")
        found = [(await tools.call("tasks_search", awaiting=kind))["tasks"] for kind in ("review", "question")]
    assert [[row["awaiting"] for row in rows] for rows in found] == [["review"], []]


async def test_pages(admin, agent):
    await admin.do("taskCreateMany", tasks=[{"title": title} for title in "abc"])
    async with tools_of(agent) as tools:
        search = {"per_page": 2, "sort": "title", "direction": "desc", "status": ["open"], "query": None}
        first, second = [await tools.call("tasks_search", **search, page=page) for page in (1, 2)]
    assert [task["title"] for page in (first, second) for task in page.pop("tasks")] == ["c", "b", "a"]
    assert first == {"page": 1, "per_page": 2, "has_more": True, "next_page": 2}
    assert second == {"page": 2, "per_page": 2, "has_more": False, "next_page": None}


async def test_refusals_and_replays(agent, task):
    async with tools_of(agent) as tools:
        stale = await tools.write("tasks_claim", id=task["id"], expected_revision=7, refused=True)
        assert (stale["code"], stale["current_revision"]) == ("revision_conflict", 1)
        short = await tools.write("tasks_claim", **at(task), lease_seconds=1, refused=True)
        assert (short["code"], short["problems"][0]["field"]) == ("invalid_input", "lease_seconds")
        for wrong in ({"per_page": 51}, {"staus": "open"}, {"record_type": "project"}):
            assert (await tools.call("tasks_search", **wrong, refused=True))["code"] == "invalid_input"
        claims = [await tools.write("tasks_claim", **at(task), idempotency_key="once") for _ in range(2)]
        assert claims[1] == claims[0] | {"replayed": True}
        assert await tools.call("graphql", query="{ viewer { id } }") == {"data": {"viewer": {"id": agent.id}}}
        assert (await tools.call("graphql", query="{ nonsense }", refused=True))["errors"]


async def test_a_requester_has_a_context_and_no_more_than_its_role(admin, task):
    async with tools_of(await admin.add_agent("REQUESTER")) as tools:
        assert (await tools.call("workspace_context"))["task_counts"]["open"] == 0
        assert (await tools.write("tasks_claim_next", refused=True))["code"] == "forbidden"


async def test_context_is_spared(admin, agent):
    wordy = {"title": "é" * 500, "description": "x" * 5000, "labels": ["y" * 255], "dueAt": "2030-01-01T00:00:00Z"}
    await admin.do("taskCreateMany", tasks=[wordy | {"assignedAgentId": agent.id}] * 21)
    async with tools_of(agent) as tools:
        listing = await tools.client.list_tools()
        page = await tools.client.call_tool("tasks_search", {})
        assert (await tools.write("tasks_claim_next"))["task"]["description_omitted"]
    assert len(listing.tools) == 16
    assert len(listing.model_dump_json(by_alias=True, exclude_none=True)) < 16_000
    assert len(page.content[0].text.encode()) < 6_000
    assert (len(page.structured_content["tasks"]), page.structured_content["abridged"]) == (20, True)


def test_the_tools_offer_every_filter_of_the_api():
    def fields(type_name):
        return set(graphql_schema.type_map[type_name].fields)

    assert {camel_case(re.sub("^record_.*", "record", name)) for name in arguments.FILTER} == fields("TaskFilter")


async def test_the_endpoint_checks_credential_origin_and_size(admin, agent, http):
    async def status(headers, **body):
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"} | headers
        return (await http.post("/mcp", headers=headers, **body or {"json": PING})).status

    assert await status({}) == 401
    assert await status(agent.headers) == 200
    assert await status(agent.headers | {"Origin": "https://app.example"}) == 200
    assert await status(agent.headers | {"Origin": "https://other.example"}) == 403
    assert await status(agent.headers, data="{") == 400
    assert await status(agent.headers, data=io.BytesIO(b" " * (limits.REQUEST_BYTES + 1))) == 413
    assert (await http.get("/mcp", headers=agent.headers)).status == 405
    preflight = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    assert (await http.options("/mcp", headers=preflight)).status == 200
    await admin.do("agentRevoke", id=agent.id)
    assert await status(agent.headers) == 401


async def test_the_endpoint_answers_503_while_the_database_is_away(agent, http, monkeypatch):
    async def refuse(*_, **__):
        raise ConnectionRefusedError

    await agent.read("{ viewer { id } }")
    monkeypatch.setattr("claimboard.persistence.engine.connections.connect", refuse)
    await http.app[API].database.checkouts.close_idle()
    assert (await http.post("/mcp", json=PING, headers=agent.headers)).status == 503


async def test_a_caller_that_hangs_up_stops_waiting(agent, http):
    groups = http.app[API].waiters._groups
    call = {"name": "tasks_claim_next", "arguments": {"idempotency_key": "wait", "wait_seconds": 60}}
    request = PING | {"method": "tools/call", "params": call}
    waiting = asyncio.ensure_future(http.post("/mcp", json=request, headers=agent.headers))
    while not groups:
        await asyncio.sleep(0.01)
    waiting.cancel()
    while groups:
        await asyncio.sleep(0.01)
    assert (await agent.task(await agent.create()))["claim"] is None
