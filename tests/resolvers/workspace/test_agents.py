import asyncio
from uuid import uuid4

import pytest
from clients import Client, at, holding, problem_fields
from storage import row_locked, stored_rows, until_blocked

VIEWER = "{ viewer { id role } }"
# Each takes a different way to its answer: a read, no read, a write, a refusal by form, and an invalid document.
REQUESTS = [
    VIEWER,
    "{ __typename }",
    'mutation { taskCreate(input: {title: "a", idempotencyKey: "k"}) { __typename } }',
    'mutation { taskCreate(input: {title: "", idempotencyKey: "k"}) { __typename } }',
    "{ nonsense }",
]


@pytest.fixture
async def second_server(start_server):
    return await start_server()


async def test_a_token_signs_its_agent_in_and_only_its_hash_is_stored(admin, sql):
    created = await admin.do("agentCreate", name="Worker")
    assert created["agent"] == created["agent"] | {"name": "Worker", "kind": "AI", "role": "CONTRIBUTOR"}
    agent = Client(admin.http, created["token"], created["agent"]["id"], admin.workspace_id)
    assert await agent.read("{ viewer { id } workspace { id } }") == {
        "viewer": {"id": agent.id},
        "workspace": {"id": admin.workspace_id},
    }
    replacement = (await admin.do("agentTokenReplace", id=agent.id))["token"]
    rows = await stored_rows(sql, admin)
    assert [token for token in (admin.token, agent.token, replacement) if token[-30:] in rows] == []


async def test_a_token_that_is_nearly_right_is_refused(admin, new_workspace):
    other = await new_workspace()
    moved = admin.token.replace(admin.workspace_id.replace("-", ""), other.workspace_id.replace("-", ""))
    for token in (admin.token[:-1], admin.token + "a", admin.token.swapcase(), moved):
        assert await Client(admin.http, token, None, None).error_code(VIEWER) == "UNAUTHENTICATED"


@pytest.mark.parametrize("mutation", ["agentRevoke", "agentTokenReplace"])
async def test_a_withdrawn_token_fails_at_once_on_a_server_that_knew_it(admin, second_server, mutation):
    for request in REQUESTS:
        agent = (await admin.add_agent()).through(second_server)
        await agent.read(VIEWER)
        await admin.do(mutation, id=agent.id)
        response = await agent.post(request)
        assert response.status == 401
        assert (await response.json())["errors"][0]["extensions"]["code"] == "UNAUTHENTICATED"
    assert await admin.titles() == []


async def test_a_new_token_is_the_same_agent_with_its_claims_and_keys(admin, agent, task):
    claimed = await agent.claim(task, idempotencyKey="k")
    token = (await admin.do("agentTokenReplace", id=agent.id))["token"]
    renewed = Client(admin.http, token, agent.id, admin.workspace_id)
    assert await renewed.claim(task, idempotencyKey="k") == claimed
    assert (await renewed.complete(claimed))["status"] == "COMPLETED"


async def test_a_role_change_holds_at_once_on_another_server(admin, agent, second_server):
    agent = agent.through(second_server)
    await agent.read(VIEWER)
    for role, mutation, given, answer in [
        ("READER", "taskCreate", {"title": "a"}, "Forbidden"),
        ("CONTRIBUTOR", "taskCreate", {"title": "a"}, "TaskPayload"),
        ("ADMIN", "agentCreate", {"name": "a"}, "AgentPayload"),
        ("CONTRIBUTOR", "agentCreate", {"name": "a"}, "Forbidden"),
    ]:
        await admin.do("agentUpdate", id=agent.id, changes={"role": role})
        assert (await agent.send(mutation, **given))["__typename"] == answer
        assert (await agent.read(VIEWER))["role"] == role


async def test_an_owner_demoted_to_reader_cannot_use_its_claim(admin, agent, claimed):
    await admin.do("agentUpdate", id=agent.id, changes={"role": "READER"})
    assert (await agent.send("taskComplete", **holding(claimed), outcome={"body": "a"}))["code"] == "FORBIDDEN"


async def test_a_revoked_agents_claim_lapses_at_expiry(admin, agent, rival, claimed, expire):
    await admin.do("agentRevoke", id=agent.id)
    assert (await rival.send("taskClaim", **at(claimed)))["reasons"] == ["CLAIMED"]
    await expire(claimed)
    assert (await rival.claim(claimed))["claim"]["owner"] == {"id": rival.id}


async def test_revocation_is_final_and_hides_the_agent_from_the_list(admin, agent):
    assert (await admin.do("agentRevoke", id=agent.id))["agent"]["revokedAt"]
    for mutation, given in {"agentRevoke": {}, "agentTokenReplace": {}, "agentUpdate": {"changes": {}}}.items():
        assert (await admin.send(mutation, id=agent.id, **given))["code"] == "INVALID_STATE"
        assert (await admin.send(mutation, id=str(uuid4()), **given))["code"] == "NOT_FOUND"
    query = "{ workspace { agents { nodes { id } } all: agents(includeRevoked: true) { nodes { id } } } }"
    assert await admin.read(query) == {
        "agents": {"nodes": [{"id": admin.id}]},
        "all": {"nodes": [{"id": admin.id}, {"id": agent.id}]},
    }


async def test_an_agents_name_and_role_cannot_be_null(admin, agent):
    result = await admin.send("agentUpdate", id=agent.id, changes={"name": None, "role": None})
    assert problem_fields(result) == ["changes.name", "changes.role"]


async def test_the_last_admin_stays(admin):
    await admin.do("agentRevoke", id=(await admin.add_agent("ADMIN")).id)
    assert (await admin.send("agentRevoke", id=admin.id))["code"] == "INVALID_STATE"
    assert (await admin.send("agentUpdate", id=admin.id, changes={"role": "CONTRIBUTOR"}))["code"] == "INVALID_STATE"
    await admin.do("agentUpdate", id=admin.id, changes={"name": "Still here", "role": "ADMIN"})


async def test_of_two_admins_stepping_down_at_once_one_stays(admin, second_server, sql):
    other = (await admin.add_agent("ADMIN")).through(second_server)
    async with row_locked(sql, "agents", {"id": admin.id}), row_locked(sql, "agents", {"id": other.id}):
        requests = await until_blocked(
            sql,
            admin.send("agentRevoke", id=admin.id),
            other.send("agentUpdate", id=other.id, changes={"role": "READER"}),
        )
    kinds = sorted(result["__typename"] for result in await asyncio.gather(*requests))
    assert kinds == ["AgentPayload", "InvalidState"]
