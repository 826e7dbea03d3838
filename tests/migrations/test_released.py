"""What released versions left with their users: backups, exports, and programs written against their schema."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from claimboard.persistence.engine import backups, setup
from claimboard.resolvers.core import keys
from claimboard.resolvers.core.writes import new_id
from claimboard.schema.root import graphql_schema
from claimboard.server.app import create_app
from claimboard.server.settings import Settings
from clients import Client, at, holding
from graphql import build_schema, find_breaking_changes
from terminals import Terminal
from transfers import created

FIRST_RELEASE = Path(__file__).parents[1] / "released" / "537131c"
ANSWERS = json.loads((FIRST_RELEASE / "answers.json").read_text())
TASKS = """{ tasks(first: 100) { nodes {
    id revision title claim { id } unclaimableReasons usage { unpricedTokens } approvals { nodes { superseded } }
} } }"""


@pytest.fixture
def serve(empty_database_url, aiohttp_client):
    """Serves a backup by today's code. No job runs, so nothing is pruned for its age."""

    async def serve(name):
        await backups.restore(empty_database_url, FIRST_RELEASE / name, new_id)
        url = await setup.prepare(empty_database_url)
        return await aiohttp_client(create_app(Settings(background_jobs=False), url))

    return serve


@pytest.fixture
async def restored(serve):
    http = await serve("board.backup")
    return SimpleNamespace(**{name: Client(http, token, None, None) for name, token in ANSWERS["tokens"].items()})


def timeless(answer):
    """Whether a replayed claim has expired is worked out by today's clock."""
    return json.loads(json.dumps(answer), object_hook=lambda fields: fields | {"expired": None})


async def by_title(client):
    return {task["title"]: task for task in (await client.read(TASKS))["nodes"]}


async def test_every_replay_page_and_cursor_gives_the_answer_that_it_gave(restored):
    assert len(ANSWERS["exchanges"]) > 40
    for exchange in ANSWERS["exchanges"]:
        answer = await getattr(restored, exchange["by"]).read(exchange["query"], **exchange["variables"])
        assert timeless(answer) == timeless(exchange["data"])


async def test_the_tasks_that_were_there_are_counted(restored):
    query = "query ($f: TaskFilter) { tasks(filter: $f, first: 100) { totalCount nodes { id } } }"
    for conditions in ({}, {"includeArchived": True}, {"outstanding": True}):
        tasks = await restored.admin.read(query, f=conditions)
        assert tasks["totalCount"] == len(tasks["nodes"]) > 0


async def test_every_mutation_hashes_its_input_as_it_did(admin, monkeypatch):
    hashes, fingerprint = [], keys.fingerprint
    monkeypatch.setattr(keys, "fingerprint", lambda value: hashes.append(fingerprint(value)) or hashes[-1])
    for mutation, requests in json.loads((FIRST_RELEASE / "keys.json").read_text()).items():
        assert requests, mutation
        for request in requests:
            hashes.clear()
            await admin.send(mutation, **request["input"])
            assert hashes[:1] == [request["fingerprint"]], mutation


async def test_a_live_claim_goes_on(restored):
    held = (await by_title(restored.admin))["Held"]
    assert (await restored.admin.send("taskClaim", **at(held)))["reasons"] == ["CLAIMED"]
    renewed = await restored.agent.change("taskClaimRenew", **holding(held))
    assert (await restored.agent.complete(renewed))["status"] == "COMPLETED"


async def test_stored_tasks_follow_todays_rules(restored):
    tasks = await by_title(restored.admin)
    assert {title: task["unclaimableReasons"] for title, task in tasks.items() if title.startswith("Under")} == {
        "Under the request": ["ANCESTOR_AWAITING_APPROVAL"],
        "Under later": ["NOT_BEFORE"],
        "Under the waiting": ["DEPENDENCIES", "DEPENDENCY_FAILED"],
    }
    assert tasks["Held"]["usage"] == {"unpricedTokens": 700}
    assert tasks["Pay"]["approvals"]["nodes"] == [{"superseded": True}]
    for title, answer in (("Withdrawn", "TaskPayload"), ("Turned down", "Forbidden")):
        reopened = await restored.requester.send("taskUpdate", **at(tasks[title]), changes={"status": "OPEN"})
        assert reopened["__typename"] == answer


async def test_an_export_imports(admin):
    await Terminal.of(admin).text("import", FIRST_RELEASE / "export.jsonl")
    board = next(each["data"] for each in ANSWERS["exchanges"] if "records" in each["data"])
    assert sorted(await admin.titles()) == sorted(task["title"] for task in board["tasks"]["nodes"])
    totals = await admin.read("{ workspace { usageTotals { usage { costUsd unpricedTokens } } } }")
    assert totals["usageTotals"] == [{"usage": {"costUsd": "0.25", "unpricedTokens": 700}}]


async def test_what_it_imported_is_recognised_after_the_trackers_have_saved_it(serve):
    recorded = json.loads((FIRST_RELEASE / "imports.json").read_text())
    admin, files = Client(await serve("imports.backup"), recorded["token"], None, None), recorded["files"]
    del files["tasks.json"]["master"]["metadata"]["created"]
    files["issues.jsonl"]["created_at"] = "2030-03-04T10:00:01Z"
    assert [await created(admin, json.dumps(content)) for content in files.values()] == [(0, 0), (0, 0)]
    assert await admin.titles(payloadRef="k-1") == ["Brush the cat"]


def test_the_schema_has_only_gained():
    released = build_schema((FIRST_RELEASE / "schema.graphql").read_text())
    assert [change.description for change in find_breaking_changes(released, graphql_schema)] == []
