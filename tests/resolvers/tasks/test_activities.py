import asyncio
from uuid import uuid4

from clients import at, holding, problem_fields
from storage import stored_rows


async def note(client, *tasks, body="A note", type="NOTE", **given):
    result = await client.do("activityAppend", type=type, body=body, taskIds=[task["id"] for task in tasks], **given)
    return result["activity"]


async def read(client, activity, select):
    query = f"query ($id: ID!) {{ node(id: $id) {{ ... on Activity {{ {select} }} }} }}"
    return await client.read(query, id=activity["id"])


async def test_an_activity_is_on_each_of_its_subjects_and_changes_none(agent, task):
    other, record = await agent.create(), await agent.record()
    activity = await note(agent, other, task, {"id": "#1"}, records=[{"type": "PROJECT", "id": record["id"]}])
    assert await read(agent, activity, "author { id } tasks { id } records { id revision }") == {
        "author": {"id": agent.id},
        "tasks": [{"id": other["id"]}, {"id": task["id"]}],
        "records": [{"id": record["id"], "revision": 1}],
    }
    for subject in (task, other):
        assert await agent.task(subject) == subject
        assert await agent.task(subject, "activities { totalCount }") == {"activities": {"totalCount": 1}}


async def test_an_activity_needs_a_subject(agent):
    for given in ({}, {"taskIds": [], "records": []}, {"taskIds": None}):
        assert problem_fields(await agent.send("activityAppend", type="NOTE", body="a", **given)) == ["taskIds"]


async def test_subjects_must_exist_and_records_be_active(agent, task):
    project, archived = await agent.record(), await agent.record()
    await agent.do("recordArchive", **at(archived))
    records = [{"type": "CONTACT", "id": project["id"]}, {"type": "PROJECT", "id": archived["id"]}]
    result = await agent.send("activityAppend", type="NOTE", body="a", taskIds=[task["id"], 99], records=records)
    assert problem_fields(result) == ["taskIds.1", "records.0.id", "records.1.id"]


async def test_activities_are_paged_newest_first_and_by_type(agent, task):
    for number in range(5):
        await note(agent, task, body=str(number), type="TASK_OUTCOME" if number % 2 else "NOTE")
    query = """query ($type: ActivityType, $after: String) { task(id: 1) {
        activities(type: $type, first: 2, after: $after) { totalCount nodes { body } pageInfo { endCursor } }
    } }"""
    for kind, expected in {None: "43210", "NOTE": "420", "TASK_OUTCOME": "31"}.items():
        bodies, after = "", None
        while (page := (await agent.read(query, type=kind, after=after))["activities"])["nodes"]:
            bodies, after = bodies + "".join(node["body"] for node in page["nodes"]), page["pageInfo"]["endCursor"]
        assert (bodies, page["totalCount"]) == (expected, len(expected))


async def test_the_attempt_is_the_one_that_the_author_validly_held(agent, rival, claimed, expire):
    unheld = await agent.create()
    assert (await note(agent, unheld, claimed))["attempt"] == {"id": claimed["claim"]["id"]}
    assert (await note(agent, unheld))["attempt"] is None
    assert (await note(rival, claimed))["attempt"] is None
    await expire(claimed)
    assert (await note(agent, claimed))["attempt"] is None


async def test_only_the_author_or_an_admin_may_redact(admin, agent, rival, task):
    for redactor in (agent, admin):
        activity = await note(agent, task)
        assert (await rival.send("activityRedact", id=activity["id"], reason="Why"))["code"] == "FORBIDDEN"
        await redactor.do("activityRedact", id=activity["id"], reason="Why")
        fact = await read(rival, activity, "redactedBy { id } redactionReason author { id }")
        assert fact == {"redactedBy": {"id": redactor.id}, "redactionReason": "Why", "author": {"id": agent.id}}
    assert (await admin.send("activityRedact", id=str(uuid4()), reason="Why"))["code"] == "NOT_FOUND"


async def test_redaction_erases_body_and_references_everywhere_even_in_replays(agent, claimed, sql):
    secret = {"body": "hunter2", "sourceRefs": ["vault/hunter2"]}
    appended = await note(agent, claimed, **secret, idempotencyKey="note")
    completion = holding(claimed) | {"outcome": secret, "idempotencyKey": "completion"}
    task = await agent.change("taskComplete", **completion)
    assert "hunter2" in await stored_rows(sql, agent)
    for activity in (appended, task["outcome"]):
        await agent.do("activityRedact", id=activity["id"], reason="A password")

    assert "hunter2" not in await stored_rows(sql, agent)
    erased = {"body": None, "sourceRefs": []}
    replayed = await note(agent, claimed, **secret, idempotencyKey="note")
    assert replayed["redactedAt"]
    assert replayed == replayed | erased
    replayed = await agent.do("taskComplete", "task { outcome { body sourceRefs } }", **completion)
    assert replayed["task"] == {"outcome": erased}
    assert await agent.task(task) == task


async def test_an_activity_on_an_archived_task_can_be_redacted(agent, task):
    activity = await note(agent, task)
    await agent.do("taskArchive", **at(task))
    assert (await agent.do("activityRedact", id=activity["id"], reason="Why"))["activity"]["body"] is None


async def test_of_racing_redactions_one_is_on_record(agent, task):
    activity = await note(agent, task)
    results = await asyncio.gather(*(agent.send("activityRedact", id=activity["id"], reason="Why") for _ in range(6)))
    assert sorted(result["__typename"] for result in results) == ["ActivityPayload", *["InvalidState"] * 5]
