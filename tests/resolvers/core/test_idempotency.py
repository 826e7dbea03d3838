import asyncio

import pytest
from claimboard.persistence.engine.database import Session
from clients import at, holding
from storage import row_locked, stored_rows, until_blocked

KEY = {"idempotencyKey": "the key"}


async def test_every_write_replays_its_result_and_changes_nothing(admin, sql):
    sent = []

    async def write(mutation, **given):
        given["idempotencyKey"] = str(len(sent))
        sent.append((mutation, given, await admin.do(mutation, **given)))
        return sent[-1][2]

    await write("customFieldRegister", key="size", type="NUMBER")
    record = (await write("recordCreate", type="PROJECT", name="First"))["record"]
    links = [{"type": "PROJECT", "id": record["id"]}]
    before = {"title": "First", "description": "Old", "labels": ["a"], "links": links, "customFields": {"size": 1}}
    task = (await write("taskCreate", **before, dueAt="2030-01-01T00:00:00Z", assignedAgentId=admin.id))["task"]
    after = dict.fromkeys([*before, "dueAt", "assignedAgentId"]) | {"title": "Second", "priority": "HIGH"}
    for mutation, given in [("taskUpdate", {"changes": after}), ("taskArchive", {}), ("taskRestore", {})]:
        task = (await write(mutation, **at(task), **given))["task"]
    for ending, given in [
        ("taskClaimRelease", {"status": "OPEN", "reason": "r"}),
        ("taskComplete", {"outcome": {"body": "b"}}),
    ]:
        task = (await write("taskClaim", **at(task)))["task"]
        task = (await write("taskClaimRenew", **holding(task)))["task"]
        task = (await write(ending, **holding(task), **given))["task"]
    await write("activityAppend", type="NOTE", body="b", taskIds=[task["id"]])
    await write("activityRedact", id=task["outcome"]["id"], reason="r")
    for mutation, given in [("recordUpdate", {"changes": {"name": "b"}}), ("recordArchive", {}), ("recordRestore", {})]:
        record = (await write(mutation, **at(record), **given))["record"]
    member = (await write("agentCreate", name="First"))["agent"]
    await write("agentUpdate", id=member["id"], changes={"name": "Second"})
    await write("agentTokenReplace", id=member["id"])
    await write("agentRevoke", id=member["id"])
    await write("customFieldRemove", key="size")

    rows = await stored_rows(sql, admin)
    afresh = {"replayed": True, "currentClaimValid": False, "token": None}
    for mutation, given, original in sent:
        assert original["replayed"] is False
        expected = {name: afresh.get(name, value) for name, value in original.items()}
        assert await admin.send(mutation, **given) == expected
    assert await stored_rows(sql, admin) == rows


async def test_a_replay_answers_whatever_is_now_selected(agent):
    record = await agent.record("Old name")
    given = KEY | {"title": "Old", "description": "Old text", "links": [{"type": "PROJECT", "id": record["id"]}]}
    await agent.do("taskCreate", "replayed", **given)
    await agent.claim(await agent.update({"id": 1, "revision": 1}, title="New", description="New text", links=[]))
    await agent.do("recordUpdate", **at(record), changes={"name": "New name"})
    select = "task { title description status links { record { name } } claimable attempts { totalCount } }"
    assert (await agent.do("taskCreate", select, **given))["task"] == {
        "title": "Old",
        "description": "Old text",
        "status": "OPEN",
        "links": [{"record": {"name": "New name"}}],
        "claimable": False,
        "attempts": {"totalCount": 1},
    }


async def test_a_replayed_claim_is_valid_only_while_it_is_current_and_unexpired(agent, task, expire):
    async def replay():
        result = await agent.do("taskClaim", **at(task), **KEY)
        assert result["task"]["claim"]["id"] == claimed["claim"]["id"]
        return result["currentClaimValid"]

    claimed = await agent.claim(task, **KEY)
    assert await replay() is True
    renewed = await agent.change("taskClaimRenew", **holding(claimed))
    assert await replay() is True
    await expire(task)
    assert await replay() is False
    await agent.claim(renewed)
    assert await replay() is False


async def test_a_replayed_claim_that_was_renewed_in_time_does_not_read_expired(agent, task, sql):
    await agent.change("taskClaimRenew", **holding(await agent.claim(task, **KEY)))
    first_lease = "2020-01-01T00:00:00+00:00"
    await sql.execute(
        """UPDATE task_versions SET overwritten = overwritten::jsonb || jsonb_build_object('claim_expires_at', $2::text)
        WHERE task_id = $1 AND revision = 2""",
        task["id"],
        first_lease,
    )
    result = await agent.do("taskClaim", **at(task), **KEY)
    claim = result["task"]["claim"]
    assert (claim["expiresAt"], claim["expired"], result["currentClaimValid"]) == (first_lease, False, True)


async def test_a_replay_with_no_claim_has_no_valid_claim(agent):
    await agent.claim(await agent.create(**KEY))
    assert (await agent.do("taskCreate", title="A task", **KEY))["currentClaimValid"] is False


async def test_the_same_key_with_anything_else_is_a_conflict(agent):
    task = await agent.create(labels=["a", "b"], **KEY)
    original = KEY | {"title": "A task", "labels": ["a", "b"]}
    for difference in ({"title": "a task"}, {"labels": ["b", "a"]}, {"description": None}, {"priority": "NORMAL"}):
        assert (await agent.send("taskCreate", **original | difference))["code"] == "IDEMPOTENCY_CONFLICT"
    await agent.do("taskArchive", **at(task), idempotencyKey="same input")
    assert (await agent.send("taskRestore", **at(task), idempotencyKey="same input"))["code"] == "IDEMPOTENCY_CONFLICT"


async def test_omitted_and_null_differ_within_changes(agent, task):
    await agent.do("taskUpdate", **at(task), changes={"title": "b"}, **KEY)
    result = await agent.send("taskUpdate", **at(task), changes={"title": "b", "dueAt": None}, **KEY)
    assert result["code"] == "IDEMPOTENCY_CONFLICT"


async def test_the_order_of_json_keys_does_not_matter(agent, claimed):
    await agent.do("taskClaimRenew", checkpoint={"a": 1, "b": {"c": 2, "d": 3}}, **holding(claimed), **KEY)
    result = await agent.do("taskClaimRenew", **KEY, **holding(claimed), checkpoint={"b": {"d": 3, "c": 2}, "a": 1})
    assert result["replayed"]


async def test_a_key_belongs_to_one_agent(agent, rival):
    assert (await agent.create(**KEY))["id"] != (await rival.create(**KEY))["id"]


async def test_a_refusal_does_not_use_up_the_key(agent, task):
    assert (await agent.send("taskClaim", **at(task), leaseSeconds=1, **KEY))["code"] == "INVALID_INPUT"
    assert (await agent.send("taskClaim", id=task["id"], expectedRevision=9, **KEY))["code"] == "REVISION_CONFLICT"
    assert (await agent.do("taskClaim", **at(task), **KEY))["replayed"] is False


@pytest.mark.parametrize("mutation", ["taskCreate", "taskClaim", "activityAppend", "agentCreate"])
async def test_16_callers_on_one_key_across_two_servers_act_once(admin, task, start_server, mutation):
    given = {
        "taskCreate": {"title": "Once"},
        "taskClaim": at(task),
        "activityAppend": {"type": "NOTE", "body": "Once", "taskIds": [task["id"]]},
        "agentCreate": {"name": "Once"},
    }[mutation]
    start = (await admin.read("{ workspace { eventCursor } }"))["eventCursor"]
    callers = [admin, admin.through(await start_server())] * 8
    results = await asyncio.gather(*(caller.do(mutation, **given, **KEY) for caller in callers))
    assert sorted(result.pop("replayed") for result in results) == [False, *[True] * 15]
    assert len([result for result in results if result.pop("token", None)]) == (mutation == "agentCreate")
    assert results == results[:1] * 16
    assert len((await admin.read("query ($c: String) { events(after: $c) { nodes { id } } }", c=start))["nodes"]) == 1


async def test_retries_that_all_decided_to_act_act_once(agent, claimed, sql):
    given = holding(claimed) | KEY | {"outcome": {"body": "Done"}}
    async with row_locked(sql, "tasks", claimed):
        retries = await until_blocked(sql, *(agent.do("taskComplete", **given) for _ in range(6)))
    assert sorted(result["replayed"] for result in await asyncio.gather(*retries)) == [False, *[True] * 5]
    assert await agent.task(claimed, "activities { totalCount }") == {"activities": {"totalCount": 1}}


async def test_of_different_inputs_racing_on_one_key_one_acts(agent):
    results = await asyncio.gather(*(agent.send("taskCreate", title=str(n), **KEY) for n in range(16)))
    assert sorted(result["__typename"] for result in results) == [*["IdempotencyConflict"] * 15, "TaskPayload"]
    assert len(await agent.titles()) == 1


async def test_a_key_outlives_the_server(agent, task, http, start_server):
    original = await agent.do("taskClaim", **at(task), **KEY)
    await http.close()
    restarted = agent.through(await start_server())
    assert await restarted.do("taskClaim", **at(task), **KEY) == original | {"replayed": True}


async def test_renewals_do_not_copy_the_description(agent, sql):
    task = await agent.claim(await agent.create(description="Long text. " * 9_000))
    for _ in range(5):
        task = await agent.change("taskClaimRenew", **holding(task))
    assert (await stored_rows(sql, agent)).count("Long text.") == 9_000


def as_client(agent, client_id):
    named = agent.through(agent.http)
    named.extensions = {"clientId": client_id}
    return named


async def test_a_claim_is_replayed_only_to_the_client_that_took_it(admin, agent):
    tasks = [await admin.create() for _ in range(2)]
    clients = [as_client(agent, name) for name in ("one", "two")]
    claims = [await client.do("taskClaimNext", idempotencyKey="claim-001") for client in clients]
    assert [claim["task"]["id"] for claim in claims] == [task["id"] for task in tasks]
    for client, claim in zip(clients, claims, strict=True):
        assert await client.do("taskClaimNext", idempotencyKey="claim-001") == claim | {"replayed": True}

    by_id = {"idempotencyKey": "claim-002", **at(await admin.create())}
    await clients[0].do("taskClaim", **by_id)
    assert (await clients[1].send("taskClaim", **by_id))["code"] == "REVISION_CONFLICT"


async def test_other_writes_are_replayed_to_a_client_that_has_restarted(agent):
    created = await as_client(agent, "before").do("taskCreate", idempotencyKey="k", title="Once")
    retried = await as_client(agent, "after").do("taskCreate", idempotencyKey="k", title="Once")
    assert retried == created | {"replayed": True}


@pytest.mark.parametrize("client_id", ["", "two words", "x" * 129, 7])
async def test_a_malformed_client_id_is_refused(agent, client_id):
    assert (await as_client(agent, client_id).post("{ viewer { id } }")).status == 400


async def test_a_replay_reads_only_the_first_change_to_each_field(admin, monkeypatch):
    creation = {"idempotencyKey": "k", "title": "Long", "description": "0" * 99_000}
    created = task = await admin.change("taskCreate", **creation)
    for number in range(1, 40):
        task = await admin.update(task, description=str(number) * 49_000, **({"title": "Late"} if number == 30 else {}))
    run_raw, read = Session.run_raw, []

    async def measured(*arguments):
        read.append(await run_raw(*arguments))
        return read[-1]

    monkeypatch.setattr(Session, "run_raw", measured)
    assert await admin.change("taskCreate", **creation) == created
    assert sum(map(len, read)) < 4 * 99_000
