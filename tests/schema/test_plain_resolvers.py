"""Ordinary Strawberry methods work, in a copy of the source to which the manual's example and others are added."""

import re
import shutil
from pathlib import Path

import aiohttp
import pytest
import servers
from clients import Client, at
from streams import cursor_now, over_sse

ROOT = Path(__file__).parents[2]
(EXAMPLE,) = re.findall(r"```python\n(@strawberry.field.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)

TASK = """
@strawberry.field
async def greeting(self, info: Info, word: str = "Hello") -> str:
    return f"{word}, {(await self.requester(info)).name}, from {info.context.caller.role}: {self.priority.name}"

@strawberry.field
async def root(self, info: Info) -> Task:
    return await self.parent(info) or self

@strawberry.field
async def parts(self, info: Info) -> int:
    return await (await self.subtasks(info)).total_count()

@strawberry.field
def broken(self) -> str | None:
    raise ValueError("A secret")
"""
QUERY = """
@strawberry.field
def answer(self) -> int:
    return 42
"""
MUTATION = """
@strawberry.mutation
async def create_untitled(self, info: Info) -> results.TaskCreateResult:
    return await create.create_task(info.context, inputs.TaskCreateInput(title="Untitled", idempotency_key="untitled"))

@strawberry.mutation
def fail(self) -> int:
    raise ValueError
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, database_url):
    package = tmp_path_factory.mktemp("source") / "claimboard"
    for folder in ("cli", "client", "domain", "migrations", "persistence", "resolvers", "schema", "server"):
        shutil.copytree(ROOT / folder, package / folder, ignore=shutil.ignore_patterns("static"))
    (package / "server/static").symlink_to(ROOT / "server/static")
    shutil.copy(ROOT / "__init__.py", package)
    additions = {
        "tasks/types": ("Task", EXAMPLE + TASK),
        "queries": ("Query", QUERY),
        "tasks/mutations": ("TaskMutations", MUTATION),
    }
    for module, (name, methods) in additions.items():
        path, indented = package / f"schema/{module}.py", methods.replace("\n", "\n    ")
        source, count = re.subn(rf"class {name}\b.*:\n", lambda line: f"{line[0]}    {indented}\n", path.read_text())  # noqa: B023
        assert count == 1
        path.write_text(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(package.parent))
        with servers.serving(database_url=database_url, background_jobs=False) as running:
            yield running


@pytest.fixture
async def admin(server, database_url):
    access = servers.create_workspace(database_url=database_url)
    async with aiohttp.ClientSession(server.url) as http:
        yield Client(http, access["token"], access["agentId"], access["workspaceId"])


async def test_in_queries_mutations_and_subscriptions(admin):
    after, plan = await cursor_now(admin), await admin.create("Plan")
    part = await admin.create("Part", parentId=plan["id"], priority="HIGH")
    select = """
        heading greeting(word: "Hi") requester { kind } root { heading subtasks { totalCount } } attempts { totalCount }
    """
    expected = {
        "heading": "#2 Part",
        "greeting": "Hi, Admin, from ADMIN: HIGH",
        "requester": {"kind": "HUMAN"},
        "root": {"heading": "#1 Plan", "subtasks": {"totalCount": 1}},
        "attempts": {"totalCount": 0},
    }
    query = "{ answer tasks(first: 1) { edges { node { ...T } } } node(id: 2) { ...T } }"
    query += f"fragment T on Task {{ {select} }}"
    assert await admin.read(query) == {"answer": 42, "tasks": {"edges": [{"node": expected}]}, "node": expected}
    assert (await admin.do("taskUpdate", f"task {{ {select} }}", **at(part), changes={}))["task"] == expected
    async with over_sse(admin, f'subscription {{ events(after: "{after}") {{ task {{ {select} }} }} }}') as stream:
        assert (await stream.events(2))[1] == {"task": expected}


async def test_each_mutation_is_answered_before_the_next_runs(admin):
    select = "... on TaskPayload { task { heading parts } }"
    data = await admin.read(f"""mutation {{
        a: createUntitled {{ {select} }}
        b: taskUpdate(input: {{id: 1, expectedRevision: 1, changes: {{}}, idempotencyKey: "b"}}) {{ {select} }}
        c: taskCreate(input: {{title: "Part", parentId: 1, idempotencyKey: "c"}}) {{ {select} }}
    }}""")
    plan = {"task": {"heading": "#1 Untitled", "parts": 0}}
    assert data == {"a": plan, "b": plan, "c": {"task": {"heading": "#2 Part", "parts": 0}}}


async def test_a_failing_mutation_loses_no_earlier_token(admin):
    create = 'agentCreate(input: {name: "New", idempotencyKey: "a"}) { ... on AgentPayload { token } }'
    (error,) = (await admin.response(f"mutation {{ a: {create} fail }}"))["errors"]
    assert error["extensions"]["writes"]["a"]["result"]["token"].startswith("cb_")


async def test_a_failure_nulls_its_field_and_reveals_nothing(admin):
    await admin.create()
    response = await admin.response("{ task(id: 1) { number broken } }")
    assert response["data"] == {"task": {"number": 1, "broken": None}}
    assert [(error["path"], error["extensions"]["code"]) for error in response["errors"]] == [
        (["task", "broken"], "INTERNAL")
    ]
    assert "secret" not in str(response)
