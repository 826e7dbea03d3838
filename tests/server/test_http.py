import asyncio
import json
import subprocess
from pathlib import Path

import pytest
from claimboard.server.api import API
from clients import at, mutation_document
from storage import BLOCKED

VIEWER = "{ viewer { id } }"


def code(body):
    return body["errors"][0]["extensions"]["code"]


def test_passes_every_graphql_http_audit(served):
    script = Path(__file__).parents[1] / "js" / "audit.mjs"
    ran = subprocess.run(["node", script, f"{served.url}/graphql", served.token], capture_output=True, check=True)
    results = json.loads(ran.stdout)
    assert len(results) == 61
    assert [result for result in results if result["status"] != "ok"] == []


@pytest.mark.parametrize(
    "header", [None, "", "Bearer", "Basic abc", "Bearer nonsense", f"Bearer cb_{'0' * 32}_{'a' * 43}"]
)
async def test_needs_a_credential_even_to_introspect(http, header):
    headers = {} if header is None else {"Authorization": header}
    response = await http.post("/graphql", json={"query": "{ __schema { types { name } } }"}, headers=headers)
    assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert code(await response.json()) == "UNAUTHENTICATED"


async def test_queries_work_by_get(admin, task):
    params = {"query": "query ($id: ID!) { task(id: $id) { title } }", "variables": json.dumps({"id": task["number"]})}
    response = await admin.http.get("/graphql", params=params, headers=admin.headers)
    assert await response.json() == {"data": {"task": {"title": task["title"]}}}
    assert response.headers["Cache-Control"] == "no-store"


async def test_mutations_by_get_are_refused_and_do_nothing(admin):
    query = 'mutation { taskCreate(input: {idempotencyKey: "k", title: "t"}) { __typename } }'
    response = await admin.http.get("/graphql", params={"query": query}, headers=admin.headers)
    assert (response.status, response.headers["Allow"]) == (405, "POST")
    assert await admin.titles() == []


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"null", b"\xff\xfe\xfd", b'{"query": 1}', b'{"query": "{a}", "variables": []}', b"[" * 100_000],
    ids=lambda body: repr(body[:20]),
)
async def test_a_malformed_body_gets_400(admin, body):
    response = await admin.http.post(
        "/graphql", data=body, headers=admin.headers | {"Content-Type": "application/json"}
    )
    assert (response.status, code(await response.json())) == (400, "BAD_USER_INPUT")


async def test_a_form_post_is_refused(admin):
    response = await admin.http.post("/graphql", data={"query": VIEWER}, headers=admin.headers)
    assert response.status == 415


@pytest.mark.parametrize(
    ("query", "variables"),
    [
        ("{ viewer {", {}),
        ("{ nothing }", {}),
        ("{ \ud800 }", {}),
        ("type T { a: Int }", {}),
        ("{ ...A } fragment A on Query { ...A }", {}),
        ("query A { __typename } query B { __typename }", {}),
        ('{ task(id: "not an id") { id } }', {}),
        ("{ task(id: 99999999999999999999) { id } }", {}),
        ('{ tasks(after: "not a cursor") { totalCount } }', {}),
        ('{ tasks(filter: {query: "\\u0000"}) { totalCount } }', {}),
        ("query ($n: Int = 1) { tasks(first: $n) { totalCount } }", {"n": None}),
        ("query ($b: Boolean = true) { viewer @skip(if: $b) { id } }", {"b": None}),
        ("query ($n: Int!) { tasks(first: $n) { totalCount } }", {"n": "\ud800"}),
        ("query ($d: Date) { tasks(filter: {dueTo: $d}) { totalCount } }", {"d": "2030-02-30"}),
    ],
    ids=ascii,
)
async def test_a_bad_request_gets_a_clear_error(admin, query, variables):
    assert await admin.error_code(query, **variables) == "BAD_USER_INPUT"


async def test_a_fault_tells_the_client_nothing_of_its_cause(admin, monkeypatch):
    def fail(*_):
        raise RuntimeError("SELECT secret")

    monkeypatch.setattr("claimboard.persistence.selection.reader._statement", fail)
    response = await admin.post(VIEWER)
    assert (response.status, code(await response.json())) == (500, "INTERNAL")
    assert "secret" not in await response.text()


async def test_no_origin_is_allowed_by_default(admin):
    headers = admin.headers | {"Origin": "https://app.example"}
    response = await admin.http.post("/graphql", json={"query": VIEWER}, headers=headers)
    assert "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize(("origin", "status"), [("https://app.example", 200), ("https://other.example", 403)])
async def test_only_configured_origins_pass_a_preflight(start_server, origin, status):
    http = await start_server(cors_origins="https://app.example")
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    assert (await http.options("/graphql", headers=asked | {"Origin": origin})).status == status


async def test_mutations_of_one_request_run_in_order_and_each_sees_its_own_result(admin, task):
    update = """{alias}: taskUpdate(input: {{id: {number}, expectedRevision: {revision}, idempotencyKey: "{alias}",
        changes: {{status: {status}}}}}) {{ ... on TaskPayload {{ task {{ claimable }} }} }}"""
    first = update.format(alias="a", number=task["number"], revision=1, status="BLOCKED")
    second = update.format(alias="b", number=task["number"], revision=2, status="OPEN")
    data = await admin.read(f"mutation {{ {first} {second} }}")
    assert data == {"a": {"task": {"claimable": False}}, "b": {"task": {"claimable": True}}}


async def test_clients_that_hang_up_leave_the_pool_whole(admin, task, sql):
    pool = admin.http.app[API].database.fair_queue
    given = at(task) | {"idempotencyKey": "k", "changes": {"budgetUsd": 1}}
    async with sql.transaction():
        await sql.execute("SELECT FROM tasks WHERE id = $1 FOR UPDATE", task["id"])
        calls = [asyncio.create_task(admin.post(mutation_document("taskUpdate"), input=given)) for _ in range(15)]
        async with asyncio.timeout(20):
            while await sql.fetchval(BLOCKED) < pool.share:
                await asyncio.sleep(0.01)
            for call in calls:
                call.cancel()
            while pool.in_use:
                await asyncio.sleep(0.01)
    assert (await admin.update(task, budgetUsd=2))["revision"] == 2


async def test_a_dropped_database_connection_goes_unnoticed(admin, task, sql):
    await sql.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
        " WHERE application_name = 'claimboard' AND datname = current_database()"
    )
    assert (await admin.update(task, title="Still here"))["title"] == "Still here"
