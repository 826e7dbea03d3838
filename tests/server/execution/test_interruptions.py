"""A response always says which writes stand."""

import asyncio

from claimboard.domain import limits
from clients import Client
from storage import row_locked, until_blocked
from streams import until, waiting

AGENT = 'agentCreate(input: {idempotencyKey: "a", name: "New"}) { ... on AgentPayload { token agent { name } } }'
LAST = 'taskCreate(input: {idempotencyKey: "z", title: "Last"}) { __typename }'


def edit(task, select):
    given = f'idempotencyKey: "e", id: "{task["id"]}", expectedRevision: 1, changes: {{title: "Edited"}}'
    return f"taskUpdate(input: {{{given}}}) {{ ... on TaskPayload {{ replayed task {{ {select} }} }} }}"


async def fates(admin, *fields):
    response = await admin.response(f"mutation {{ {' '.join(fields)} }}")
    (error,) = response["errors"]
    assert response["data"] is None
    writes = error["extensions"]["writes"]
    newcomer = Client(admin.http, writes["agentCreate"]["result"]["token"], None, None)
    assert await newcomer.read("{ viewer { name } }") == writes["agentCreate"]["result"]["agent"] == {"name": "New"}
    return error, {alias: write["state"] for alias, write in writes.items()}


async def test_an_answer_that_is_too_large_once_written_out(admin):
    task = await admin.create(description="x" * 100_000)
    copies = " ".join(f"d{n}: description" for n in range(700))
    error, states = await fates(admin, AGENT, edit(task, copies), LAST)
    assert error["extensions"]["code"] == "LIMIT_EXCEEDED"
    assert states == dict.fromkeys(("agentCreate", "taskUpdate", "taskCreate"), "COMMITTED")
    assert error["extensions"]["writes"]["taskUpdate"]["result"] == {"replayed": False}
    assert error["message"].endswith("stand: agentCreate, taskUpdate, taskCreate.")
    assert await admin.titles() == ["Edited", "Last"]


async def test_an_answer_that_is_too_large_to_read(admin, task, monkeypatch):
    await admin.create("Part", parentId=task["id"], description="x" * 10_000)
    monkeypatch.setattr(limits, "RESPONSE_BYTES", 5_000)
    refused = 'blank: taskCreate(input: {idempotencyKey: "b", title: ""}) { ... on MutationError { code } }'
    error, states = await fates(admin, AGENT, refused, edit(task, "subtasks { nodes { description } }"), LAST)
    assert (error["extensions"]["code"], error["path"]) == ("LIMIT_EXCEEDED", ["taskUpdate"])
    assert states == {
        "agentCreate": "COMMITTED",
        "blank": "REFUSED",
        "taskUpdate": "COMMITTED",
        "taskCreate": "NOT_RUN",
    }
    assert await admin.titles() == ["Edited", "Part"]


async def test_a_database_that_gives_up_on_a_later_write(admin, task, sql):
    async with row_locked(sql, "tasks", task):
        (call,) = await until_blocked(sql, fates(admin, AGENT, edit(task, "id"), LAST))
        await sql.execute("SELECT pg_cancel_backend(pid) FROM pg_locks WHERE NOT granted")
        error, states = await call
    assert error["extensions"]["code"] == "UNAVAILABLE"
    assert states == {"agentCreate": "COMMITTED", "taskUpdate": "UNKNOWN", "taskCreate": "NOT_RUN"}


async def test_a_caller_that_is_revoked_between_its_writes(admin):
    second = await admin.add_agent("ADMIN")
    wait = 'taskClaimNext(input: {idempotencyKey: "w", waitSeconds: 60}) { __typename }'
    call = asyncio.create_task(fates(second, AGENT, wait))
    await until(lambda: waiting(admin))
    await admin.do("agentRevoke", id=second.id)
    task = await admin.create()
    assert (await call)[1]["agentCreate"] == "COMMITTED"
    assert (await admin.task(task))["status"] == "OPEN"
