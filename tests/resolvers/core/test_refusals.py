"""The order of checks, and what a refusal leaves behind."""

from uuid import uuid4

from clients import at, holding, mutation_document, problem_fields
from storage import stored_rows


async def test_an_edit_is_checked_in_order_and_no_refusal_changes_anything(admin, agent, sql):
    reader = await admin.add_agent("READER")
    task = await agent.change("taskArchive", **at(await agent.create(idempotencyKey="used")))
    dangling = {"assignedAgentId": str(uuid4())}
    given = {"idempotencyKey": "used", "id": 99, "expectedRevision": 99, "changes": dangling | {"title": " "}}
    before = await stored_rows(sql, admin)

    anonymous = await agent.http.post(
        "/graphql", json={"query": mutation_document("taskUpdate"), "variables": {"input": given}}
    )
    assert anonymous.status == 401
    assert (await reader.send("taskUpdate", **given))["code"] == "FORBIDDEN"
    for code, correction in [
        ("INVALID_INPUT", {"changes": dangling}),
        ("IDEMPOTENCY_CONFLICT", {"idempotencyKey": "new"}),
        ("NOT_FOUND", {"id": task["id"]}),
        ("REVISION_CONFLICT", at(task)),
        ("INVALID_STATE", {}),
    ]:
        assert (await agent.send("taskUpdate", **given))["code"] == code
        given |= correction
    assert await stored_rows(sql, admin) == before

    given |= at(await agent.change("taskRestore", **at(task)))
    before = await stored_rows(sql, admin)
    assert problem_fields(await agent.send("taskUpdate", **given)) == ["changes.assignedAgentId"]
    assert await stored_rows(sql, admin) == before


async def test_a_completion_is_checked_for_its_claim_then_revision_then_outcome(agent, claimed, sql):
    given = {"id": 99, "claimId": str(uuid4()), "expectedRevision": 99, "outcomeId": str(uuid4())}
    before = await stored_rows(sql, agent)
    for code, correction in [
        ("NOT_FOUND", {"id": claimed["id"]}),
        ("CLAIM_LOST", {"claimId": claimed["claim"]["id"]}),
        ("REVISION_CONFLICT", holding(claimed)),
        ("INVALID_OUTCOME", {}),
    ]:
        assert (await agent.send("taskComplete", **given))["code"] == code
        given |= correction
    assert await stored_rows(sql, agent) == before


async def test_a_claim_is_checked_for_revision_before_state(rival, task, claimed):
    assert (await rival.send("taskClaim", **at(task)))["currentRevision"] == claimed["revision"]


async def test_a_replay_needs_the_role_that_the_write_did(admin, agent):
    await agent.create(idempotencyKey="k")
    await admin.do("agentUpdate", id=agent.id, changes={"role": "READER"})
    assert (await agent.send("taskCreate", title="A task", idempotencyKey="k"))["code"] == "FORBIDDEN"


async def test_every_problem_of_form_is_listed_at_once(agent, task):
    links = [{"type": "PROJECT", "id": name} for name in (str(uuid4()), str(uuid4()), "no id")]
    changes = {"title": "", "priority": None, "labels": ["", "fine", "\0"], "links": links}
    result = await agent.send("taskUpdate", **at(task), changes=changes, idempotencyKey="")
    assert sorted(problem_fields(result)) == [
        *("changes.labels.0", "changes.labels.2", "changes.links.2.id", "changes.priority", "changes.title"),
        "idempotencyKey",
    ]


async def test_every_bad_reference_is_listed_at_once_and_nothing_is_created(agent, sql):
    absent = str(uuid4())
    given = {"links": [{"type": "PROJECT", "id": absent}], "assignedAgentId": absent, "requesterId": absent}
    before = await stored_rows(sql, agent)
    result = await agent.send("taskCreate", title="a", customFields={"size": 1}, **given)
    assert sorted(problem_fields(result)) == ["assignedAgentId", "customFields.size", "links.0.id", "requesterId"]
    assert await stored_rows(sql, agent) == before


async def test_a_refusal_does_not_stop_the_other_mutations_of_a_request(agent):
    query = """mutation {
        a: taskCreate(input: {title: "a", idempotencyKey: "a"}) { __typename }
        b: taskCreate(input: {title: "", idempotencyKey: "b"}) { __typename }
        c: taskClaim(input: {id: 1, expectedRevision: 1, idempotencyKey: "c"}) { __typename }
    }"""
    kinds = [result["__typename"] for result in (await agent.read(query)).values()]
    assert kinds == ["TaskPayload", "InvalidInput", "TaskPayload"]
