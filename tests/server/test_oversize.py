"""Each limit, at ten times its size, is refused by name by a server that has little memory, and the server goes on."""

import resource
from json import dumps
from uuid import uuid4

import aiohttp
import pytest
import servers
from claimboard.persistence.engine.database import Database
from claimboard.resolvers.workspace.workspaces import create_workspace
from clients import Client, holding

# Less than the oversize response, so a server that fetched it before refusing would fail.
MEMORY_BYTES = 512 * 2**20
# Four bytes each.
WIDE = "\U0001f600"


@pytest.fixture(scope="module")
def capped_server(database_url):
    with servers.serving(database_url=database_url, background_jobs=False) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        yield server


@pytest.fixture
async def admin(capped_server, serving_url):
    async with Database.connect(serving_url, pool_size=1) as database:
        access = await create_workspace(database, "Tests")
    async with aiohttp.ClientSession(capped_server.url) as http:
        admin = Client(http, access["token"], access["agentId"], access["workspaceId"])
        yield admin
        assert (await admin.complete(await admin.create()))["status"] == "COMPLETED"


def ids(count):
    return [str(uuid4()) for _ in range(count)]


def links(count):
    return [{"type": "PROJECT", "id": each} for each in ids(count)]


def mutations(count, name, fields):
    """`fields` may use the variable that holds the call's key, as `{key}`."""
    keys = [f"$k{n}" for n in range(count)]
    calls = [f"{key[1:]}: {name}(input: {{idempotencyKey: {key}, {fields.format(key=key)}}})" for key in keys]
    selected = " ".join(f"{call} {{ ... on MutationError {{ message }} }}" for call in calls)
    return f"mutation ({', '.join(f'{key}: String = {dumps(key)}' for key in keys)}) {{ {selected} }}"


async def refusal(client, query):
    (error,) = (await client.response(query))["errors"]
    assert error["extensions"]["code"] == "LIMIT_EXCEEDED", error
    return error["message"]


TASK, NOTE = {"title": "a"}, {"type": "NOTE", "body": "a", "taskIds": [1]}
CHAIN = [TASK | {"ref": str(n), "parentRef": str(n - 1) if n else None} for n in range(201)]
INPUTS = {
    "title": ("taskCreate", {"title": "a" * 5_000}, "500 characters"),
    "name": ("recordCreate", {"type": "PROJECT", "name": "a" * 5_000}, "500 characters"),
    "description": ("taskCreate", TASK | {"description": "a" * 1_000_000}, "100,000 characters"),
    "activity body": ("activityAppend", NOTE | {"body": "a" * 1_000_000}, "100,000 characters"),
    "reason": ("activityRedact", {"id": ids(1)[0], "reason": "a" * 20_000}, "2,000 characters"),
    "source reference": ("activityAppend", NOTE | {"sourceRefs": ["a" * 20_000]}, "2,000 characters"),
    "payload reference": ("taskCreate", TASK | {"payloadRef": "a" * 20_000}, "2,000 characters"),
    "key": ("taskCreate", TASK | {"idempotencyKey": "a" * 2_550}, "255 characters"),
    "intent": ("taskCreate", TASK | {"intent": "a" * 2_550}, "255 characters"),
    "label": ("taskCreate", TASK | {"labels": ["a" * 2_550]}, "255 characters"),
    "external id": ("usageRecord", {"taskId": 1, "sessionId": "a" * 2_550}, "255 characters"),
    "links": ("taskCreate", TASK | {"links": links(200)}, "20 entries"),
    "labels": ("taskCreate", TASK | {"labels": ids(500)}, "50 entries"),
    "blockers": ("taskCreate", TASK | {"blockedByIds": ids(5_000)}, "500 entries"),
    "levels": ("taskCreateMany", {"tasks": CHAIN}, "20 levels"),
    "activity tasks": ("activityAppend", NOTE | {"taskIds": ids(200)}, "20 entries"),
    "activity records": ("activityAppend", NOTE | {"records": links(200)}, "20 entries"),
    "source references": ("activityAppend", NOTE | {"sourceRefs": ids(500)}, "50 entries"),
    "custom fields": ("taskCreate", TASK | {"customFields": {"a": "a" * 640 * 1024}}, "64 KiB"),
    "plan": ("taskCreateMany", {"tasks": [TASK] * 10_000}, "1,000 entries"),
}
DOCUMENTS = {
    "page of tasks": ("{ tasks(first: 20000) { nodes { id } } }", "2,000"),
    "page of events": ("{ events(first: 20000) { nodes { id } } }", "2,000"),
    "page of attempts": ("{ attempts(taskId: 1, first: 500) { nodes { id } } }", "is 50."),
    "other pages": ("{ records(first: 1000) { nodes { id } } }", "is 100."),
    "document": ("{" + " __typename" * 91_000 + "}", "100 KB"),
    "nesting": ("{ task(id: 1) { " + "parent { " * 198 + "id" + " }" * 200, "20 levels"),
    "mutations": (mutations(500, "taskCreate", 'title: "a"'), "50 mutations"),
    "maxChars": ("{ task(id: 1) { handoff(maxChars: 1000000) } }", "100,000"),
    "objects": (
        "{ tasks(first: 2000) { nodes { subtasks(first: 100) { nodes { blocks(first: 12) { nodes { id } } } } } } }",
        "250,000 objects",
    ),
}


@pytest.mark.parametrize("limit", INPUTS)
async def test_input(admin, limit):
    mutation, given, named = INPUTS[limit]
    result = await admin.send(mutation, **given)
    assert (result["code"], named in result["message"]) == ("INVALID_INPUT", True), result


@pytest.mark.parametrize("limit", DOCUMENTS)
async def test_document(admin, limit):
    query, named = DOCUMENTS[limit]
    assert named in await refusal(admin, query)


async def test_checkpoint(admin):
    claimed = await admin.claim(await admin.create())
    for checkpoint in ("a" * 640 * 1024, [0] * 320 * 1024):
        assert "64 KiB" in (await admin.send("taskClaimRenew", **holding(claimed), checkpoint=checkpoint))["message"]


@pytest.mark.parametrize(
    ("name", "fields", "most"),
    [("customFieldRegister", "key: {key}, type: TEXT", 100), ("teamCreate", "name: {key}", 500)],
)
async def test_things_in_a_workspace(admin, name, fields, most):
    results = []
    for _ in range(10 * most // 50):
        keys = {f"k{n}": key for n, key in enumerate(ids(50))}
        results += (await admin.read(mutations(50, name, fields), **keys)).values()
    assert not any(results[:most])
    assert all(str(most) in result["message"] for result in results[most:])


@pytest.mark.parametrize("declared", [{"Content-Length": str(80 * 2**20)}, {}])
async def test_body(admin, declared):
    async def mebibytes():
        for _ in range(80):
            yield b" " * 2**20

    headers = admin.headers | {"Content-Type": "application/json"} | declared
    async with admin.http.post("/graphql", data=mebibytes(), headers=headers) as response:
        assert (response.status, "8 MiB" in await response.text()) == (413, True)


async def test_response(admin):
    """400 KB, 1,700 times over: by rows, and by aliases."""
    parent = await admin.create(description=WIDE * 100_000)
    for _ in range(2):
        await admin.do("taskCreateMany", "replayed", tasks=[TASK | {"parentId": parent["id"]}] * 850)
    assert "64 MiB" in await refusal(admin, "{ tasks(first: 2000) { nodes { parent { description } } } }")
    copies = " ".join(f"d{n}: description" for n in range(1_700))
    assert "64 MiB" in await refusal(admin, f"{{ task(id: 1) {{ {copies} }} }}")
