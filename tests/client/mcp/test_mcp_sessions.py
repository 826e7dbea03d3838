"""MCP clients that share a credential: whose a claim is, and whose call a cancellation stops."""

import asyncio
from uuid import uuid4

import pytest
from claimboard.cli.mcp_endpoint import create_app_with_mcp
from claimboard.client.mcp.arguments import MAX_WAIT_SECONDS
from claimboard.server.api import API
from claimboard.server.settings import Settings
from mcp_clients import at, holding, over_http, over_stdio, tools_of
from storage import row_locked, until_blocked
from streams import until
from terminals import url_of

SESSION = "Mcp-Session-Id"
SESSIONLESS = "2026-07-28"
KEY = {"idempotency_key": "claim-next-001"}
OWN_KEY = (
    'mutation { taskClaimNext(input: {idempotencyKey: "own"}) { ... on TaskPayload { mine: currentClaimValid } } }'
)
CLAIM_NEXT = """mutation ($wait: Int! = 0) {
    claim: taskClaimNext(input: {idempotencyKey: "by-graphql", waitSeconds: $wait}) {
        ... on TaskPayload { replayed currentClaimValid task { id } } ... on MutationError { code }
    }
}"""
WAITS = {"tasks_claim_next": KEY | {"wait_seconds": 60}, "graphql": {"query": CLAIM_NEXT, "variables": {"wait": 60}}}


@pytest.fixture
async def http(aiohttp_client, serving_url):
    settings = Settings(background_jobs=False, cors_origins="https://app.example")
    return await aiohttp_client(create_app_with_mcp(settings, serving_url))


class Wire:
    """Single messages of the 2025 revisions. Like the TypeScript SDK, it cancels without hanging up."""

    def __init__(self, agent, session_id=None):
        self.agent, self.session_id = agent, session_id

    @classmethod
    async def opened(cls, agent):
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "wire", "version": "1"}}
        return cls(agent, (await cls(agent).post(id=0, method="initialize", params=hello)).headers[SESSION])

    async def post(self, url=None, headers=None, **message):
        headers = self.agent.headers | ({SESSION: self.session_id} if self.session_id else {}) | (headers or {})
        address = f"{url or url_of(self.agent.http)}/mcp"
        return await self.agent.http.session.post(address, json={"jsonrpc": "2.0"} | message, headers=headers)

    async def call(self, tool, arguments, id=1):
        response = await self.post(id=id, method="tools/call", params={"name": tool, "arguments": arguments})
        return (await response.json())["result"]["structuredContent"]

    async def wait(self, tool="tasks_claim_next"):
        """Gives the call's future once it is waiting."""
        call = asyncio.create_task(self.call(tool, WAITS[tool]))
        await until(lambda: is_anyone_waiting(self.agent))
        return call

    async def cancel(self, id=1, url=None):
        assert (await self.post(url, method="notifications/cancelled", params={"requestId": id})).status == 202


def is_anyone_waiting(agent):
    return bool(agent.http.app[API].waiters._groups)


async def attempts_at(agent, task):
    return (await agent.task(task, "attempts { totalCount }"))["attempts"]["totalCount"]


async def claim_by_graphql(tools):
    return (await tools.call("graphql", query=CLAIM_NEXT))["data"]["claim"]


@pytest.mark.parametrize(
    ("transport", "mode"),
    [(over_http, "auto"), (over_http, "legacy"), (over_stdio, "auto"), (over_stdio, "legacy")],
)
async def test_clients_that_choose_one_key_each_get_their_own_claim_and_its_replay(
    server_process, admin, agent, transport, mode
):
    tasks = [await admin.create() for _ in range(5)]
    async with (
        transport(server_process.url, agent.token, mode=mode) as one,
        transport(server_process.url, agent.token, mode=mode) as two,
    ):
        claims = [await tools.call("tasks_claim_next", **KEY) for tools in (one, two)]
        claims += [await claim_by_graphql(tools) for tools in (one, two)]
        assert [claim["task"]["id"] for claim in claims] == [task["id"] for task in tasks[:4]]

        retries = [await tools.call("tasks_claim_next", **KEY) for tools in (one, two)]
        retries += [await claim_by_graphql(tools) for tools in (one, two)]
        assert retries == [claim | {"replayed": True} for claim in claims]
        assert retries[0]["current_claim_valid"]
        assert "warning" not in retries[0]

        by_id = at(tasks[4]) | {"idempotency_key": "claim-001"}
        await one.call("tasks_claim", **by_id)
        assert (await two.call("tasks_claim", **by_id, refused=True))["code"] == "revision_conflict"


async def test_without_a_session_a_claim_is_made_once_and_reads_as_valid_once(admin, agent):
    tasks = [await admin.create() for _ in range(3)]
    async with over_http(url_of(agent.http), agent.token, mode=SESSIONLESS) as tools:
        replies = [await tools.call("tasks_claim_next", **KEY) for _ in range(2)]
        assert "warning" not in await tools.call("graphql", query="{ viewer { id } }")
        by_graphql = await tools.call("graphql", query=OWN_KEY), await tools.call("graphql", query=OWN_KEY)
    replies += [await wire.call("tasks_claim_next", KEY) for wire in (Wire(agent), Wire(agent, "from-a-shared-file"))]
    assert {reply["task"]["id"] for reply in replies} == {tasks[0]["id"]}
    assert [(reply["replayed"], reply["current_claim_valid"]) for reply in replies] == [
        (False, True),
        *[(True, False)] * 3,
    ]
    assert [reply["data"]["taskClaimNext"]["mine"] for reply in by_graphql] == [True, False]
    assert all("no MCP session" in reply["warning"] for reply in (*replies, *by_graphql))
    assert await admin.titles(claimable=True) == [tasks[2]["title"]]


async def test_a_client_that_may_speak_nothing_else_is_offered_the_sessionless_revision(agent):
    meta = {"io.modelcontextprotocol/protocolVersion": SESSIONLESS, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {"User-Agent": "node", "MCP-Protocol-Version": SESSIONLESS, "Mcp-Method": "server/discover"}
    response = await Wire(agent).post(headers=headers, id=1, method="server/discover", params={"_meta": meta})
    assert SESSIONLESS in (await response.json())["result"]["supportedVersions"]


async def test_a_page_on_an_allowed_origin_can_read_its_session_id(agent):
    response = await Wire(agent).post(headers={"Origin": "https://app.example"}, id=1, method="ping")
    assert SESSION in response.headers["Access-Control-Expose-Headers"]


async def test_a_claim_can_be_handed_from_session_to_session(agent, task):
    async def in_a_new_session(tool, **given):
        async with tools_of(agent) as tools:
            return await tools.write(tool, **given)

    claimed = await in_a_new_session("tasks_claim_next")
    renewed = await in_a_new_session("tasks_claim_renew", **holding(claimed["task"]))
    ending = holding(renewed["task"]) | {"outcome": {"body": "Done"}, "idempotency_key": "done"}
    done, retried = [await in_a_new_session("tasks_complete", **ending) for _ in range(2)]
    assert (done["task"]["status"], retried) == ("completed", done | {"replayed": True})


@pytest.mark.parametrize("tool", WAITS)
async def test_a_wait_cancelled_through_another_process_leaves_the_task_to_others(server_process, admin, agent, tool):
    wire = await Wire.opened(agent)
    call = await wire.wait(tool)
    await wire.cancel(url=server_process.url)
    task = await admin.create()
    assert "cancelled" in str(await call)
    assert await attempts_at(admin, task) == 0
    assert task["id"] in str(await wire.call(tool, WAITS[tool], id=2))


async def test_a_cancellation_may_overtake_its_call(agent, task):
    wire = await Wire.opened(agent)
    await wire.cancel("early")
    assert (await wire.call("tasks_claim", at(task) | KEY, id="early"))["code"] == "cancelled"
    assert await attempts_at(agent, task) == 0


async def test_a_claim_cancelled_while_it_waits_for_a_lock_is_not_made(agent, task, sql):
    wire = await Wire.opened(agent)
    async with row_locked(sql, "tasks", task):
        (call,) = await until_blocked(sql, wire.call("tasks_claim_next", KEY))
        await wire.cancel()
    assert (await call)["code"] == "cancelled"
    assert await attempts_at(agent, task) == 0


async def test_a_cancellation_stops_only_the_call_that_it_names(admin, agent, rival):
    wire = await Wire.opened(agent)
    call = await wire.wait()
    for other in (await Wire.opened(agent), Wire(agent), Wire(rival, wire.session_id)):
        await other.cancel()
    for other_id in (2, "1", None, [1]):
        await wire.cancel(other_id)
    task = await admin.create()
    assert (await call)["task"]["id"] == task["id"]


async def test_clients_without_sessions_cannot_cancel_each_other(admin, agent):
    call = await Wire(agent).wait()
    await Wire(agent).cancel()
    task = await admin.create()
    assert (await call)["task"]["id"] == task["id"]


async def test_a_claim_that_has_been_answered_is_not_taken_back(agent, task):
    """The TypeScript SDK cancels a call when its signal fires, even long after the answer."""
    wire = await Wire.opened(agent)
    await wire.call("tasks_claim_next", KEY)
    await wire.cancel()
    assert (await wire.call("tasks_claim_next", KEY, id=2))["current_claim_valid"]


async def test_cancellations_expire_and_are_cleared_away(agent, task, sql):
    wire = await Wire.opened(agent)
    await wire.cancel()
    await sql.execute("UPDATE cancellations SET expires_at = now() WHERE agent_id = $1", agent.id)
    assert (await wire.call("tasks_claim_next", KEY))["current_claim_valid"]
    await wire.cancel(2)
    assert await sql.fetchval("SELECT count(*) FROM cancellations WHERE agent_id = $1", agent.id) == 1


@pytest.mark.parametrize("tool", WAITS)
@pytest.mark.parametrize(
    ("transport", "mode"), [(over_stdio, "legacy"), (over_stdio, "auto"), (over_http, SESSIONLESS)]
)
async def test_over_stdio_and_without_a_session_cancelling_hangs_up(admin, agent, transport, mode, tool):
    async with transport(url_of(agent.http), agent.token, mode=mode) as tools:
        call = asyncio.create_task(tools.call(tool, **WAITS[tool]))
        await until(lambda: is_anyone_waiting(agent))
        call.cancel()
        await until(lambda: not is_anyone_waiting(agent))
        task = await admin.create()
        assert (await tools.write("tasks_claim_next"))["task"]["id"] == task["id"]


@pytest.mark.parametrize("tool", WAITS)
async def test_the_longest_wait_is_accepted_and_cut_short(agent, monkeypatch, tool):
    # The TypeScript SDK's timeout.
    assert MAX_WAIT_SECONDS < 60
    monkeypatch.setattr("claimboard.client.mcp.server.MAX_WAIT_SECONDS", 1)
    call = await Wire(agent, uuid4().hex).wait(tool)
    await until(call.done)
    assert "nothing_to_claim" in str(await call).lower()


@pytest.mark.parametrize("seconds", [0, 61, 1.5, True, "1"])
async def test_a_malformed_bound_on_waiting_is_refused(agent, seconds):
    agent.extensions = {"maxWaitSeconds": seconds}
    assert (await agent.post("{ viewer { id } }")).status == 400
