import asyncio
from uuid import UUID, uuid4

import pytest
from clients import TASK, at, holding, problem_fields


def link(record):
    return {"type": record["type"], "id": record["id"]}


def linked_ids(task):
    return [entry["record"]["id"] for entry in task["links"]]


async def test_a_title_is_enough(agent):
    task = await agent.create("Write it")
    assert UUID(task["id"]).version == 7
    assert {name: value for name, value in task.items() if value} == {
        "id": task["id"],
        "number": 1,
        "revision": 1,
        "title": "Write it",
        "status": "OPEN",
        "priority": "NORMAL",
        "requester": {"id": agent.id},
        "createdAt": task["createdAt"],
        "updatedAt": task["createdAt"],
    }
    assert await agent.task(task) == task


async def test_null_at_creation_means_the_default(agent):
    nulls = dict.fromkeys(["status", "priority", "labels", "customFields", "links", "requesterId"])
    task = await agent.create(**nulls)
    assert [task[name] for name in ("status", "priority", "labels", "customFields")] == ["OPEN", "NORMAL", [], {}]


async def test_every_field_is_stored_as_given(admin, agent):
    plain = {"description": "How", "status": "BLOCKED", "priority": "HIGH", "labels": ["b", "a"], "intent": "triage"}
    plain |= {"payloadRef": "s3://bucket/key", "dueAt": "2030-01-31T09:00:00.25+00:00"}
    task = await agent.create(**plain, requesterId=admin.id, assignedAgentId=agent.id)
    assert task == task | plain | {"requester": {"id": admin.id}, "assignedAgent": {"id": agent.id}}
    assert await agent.task(task) == task


async def test_racing_creations_get_distinct_numbers(agent):
    tasks = await asyncio.gather(*(agent.create() for _ in range(16)))
    assert len({task["number"] for task in tasks}) == 16


async def test_a_number_names_a_task_wherever_an_id_does(admin):
    await admin.create("Another")
    task = await admin.create(links=[link(await admin.record())])
    query = """query ($id: ID!) {
        task(id: $id) { id } node(id: $id) { id } tasks(filter: {ids: [$id]}) { nodes { id } }
        links(taskId: $id) { nodes { task { id } } } attempts(taskId: $id) { totalCount }
    }"""
    by_id = await admin.read(query, id=task["id"])
    assert by_id["task"] == by_id["node"] == by_id["links"]["nodes"][0]["task"] == {"id": task["id"]}
    for name in (2, "2", "#2", task["id"].upper()):
        assert await admin.read(query, id=name) == by_id
        task = await admin.update(task | {"id": name}, title="Renamed")
        assert task["number"] == 2


async def test_a_malformed_id_is_refused_and_an_unknown_one_is_absent(admin):
    query = "query ($id: ID!) { task(id: $id) { id } }"
    for name in ("", "forty-two", "-1", "#", "\uff14\uff12", "9" * 20, "1\n"):
        assert await admin.error_code(query, id=name) == "BAD_USER_INPUT"
        assert problem_fields(await admin.send("taskArchive", id=name, expectedRevision=1)) == ["id"]
    for name in ("0", "42", str(uuid4())):
        assert await admin.read(query, id=name) is None
        assert (await admin.send("taskArchive", id=name, expectedRevision=1))["code"] == "NOT_FOUND"


async def test_times_come_back_in_utc(admin):
    for sent, returned in {
        "2030-01-01T00:30:00+05:30": "2029-12-31T19:00:00+00:00",
        "2030-01-01T10:00:00.120Z": "2030-01-01T10:00:00.12+00:00",
        "2030-01-01t10:00:00.123456789z": "2030-01-01T10:00:00.123456+00:00",
        "0001-01-01T00:00:00Z": "0001-01-01T00:00:00+00:00",
        "9999-12-31T23:59:59.999999Z": "9999-12-31T23:59:59.999999+00:00",
    }.items():
        task = await admin.create(dueAt=sent)
        assert task["dueAt"] == (await admin.task(task))["dueAt"] == returned


async def test_what_is_not_a_time_with_an_offset_is_refused(admin):
    query = 'mutation ($t: DateTime) { taskCreate(input: {title: "a", idempotencyKey: "k", dueAt: $t}) { __typename } }'
    assert "no UTC offset" in (await admin.response(query, t="2030-01-01T10:00:00"))["errors"][0]["message"]
    for sent in ("2030-01-01T10:00:00", "2030-01-01", "2030-02-30T00:00:00Z", "0001-01-01T00:00:00+01:00", 5, "soon"):
        assert await admin.error_code(query, t=sent) == "BAD_USER_INPUT"


async def test_an_omitted_field_stays_and_null_clears(admin, agent):
    optional = {"description": "d", "intent": "i", "payloadRef": "p", "dueAt": "2030-01-01T00:00:00Z", "labels": ["a"]}
    optional |= {"assignedAgentId": agent.id, "links": [link(await admin.record())]}
    task = await admin.create(**optional)
    for name in optional:
        cleared = await admin.update(task, **{name: None})
        emptied = {name.removesuffix("Id"): [] if name in ("labels", "links") else None}
        assert cleared == task | emptied | {"revision": task["revision"] + 1, "updatedAt": cleared["updatedAt"]}
        assert cleared["updatedAt"] > task["updatedAt"]
        assert await admin.task(task) == cleared
        task = cleared


async def test_an_unset_variable_is_an_omitted_field(admin):
    task = await admin.create(description="Kept")
    query = """mutation ($text: String) {
        taskUpdate(input: {id: 1, expectedRevision: 1, idempotencyKey: "k", changes: {description: $text}}) {
            __typename
        }
    }"""
    await admin.read(query)
    assert await admin.task(task, "revision description") == {"revision": 2, "description": "Kept"}


async def test_title_status_and_priority_cannot_be_null(admin, task):
    result = await admin.send("taskUpdate", **at(task), changes={"title": None, "status": None, "priority": None})
    assert sorted(problem_fields(result)) == ["changes.priority", "changes.status", "changes.title"]


async def test_a_list_replaces_the_whole_list(admin):
    one, two, three = [await admin.record(name) for name in "abc"]
    task = await admin.create(labels=["a", "b"], links=[link(one), link(two)])
    task = await admin.update(task, labels=["c", "a"], links=[link(three), link(two)])
    assert (task["labels"], linked_ids(task)) == (["c", "a"], [three["id"], two["id"]])
    assert await admin.task(task) == task
    assert [await admin.titles(record=link(record)) for record in (one, two, three)] == [[], ["A task"], ["A task"]]
    task = await admin.update(task, labels=[], links=[])
    assert (task["labels"], task["links"], await admin.titles(record=link(two))) == ([], [], [])


async def test_each_link_is_an_active_record_of_the_stated_type(admin, task):
    project, archived = await admin.record(), await admin.record()
    await admin.do("recordArchive", **at(archived))
    links = [link(project) | {"type": "CONTACT"}, link(archived), {"type": "PROJECT", "id": str(uuid4())}]
    assert problem_fields(await admin.send("taskCreate", title="a", links=links)) == [f"links.{n}.id" for n in range(3)]
    result = await admin.send("taskUpdate", **at(task), changes={"links": links})
    assert problem_fields(result) == [f"changes.links.{n}.id" for n in range(3)]


async def test_a_link_cannot_be_repeated_in_any_spelling(admin):
    project = link(await admin.record())
    result = await admin.send("taskCreate", title="a", links=[project, project | {"id": project["id"].upper()}])
    assert problem_fields(result) == ["links.1"]


async def test_a_link_to_a_record_archived_later_stays_and_can_be_sent_again(admin):
    old, new = await admin.record(), await admin.record()
    task = await admin.create(links=[link(old)])
    await admin.do("recordArchive", **at(old))
    task = await admin.update(task, links=[link(old), link(new)])
    assert linked_ids(await admin.task(task)) == [old["id"], new["id"]]
    task = await admin.update(task, links=[])
    assert problem_fields(await admin.send("taskUpdate", **at(task), changes={"links": [link(old)]}))


async def test_the_assignee_is_an_unrevoked_contributor_or_admin(admin, agent, rival, task):
    reader = await admin.add_agent("READER")
    await admin.do("agentRevoke", id=rival.id)
    for unfit in (reader.id, rival.id, str(uuid4())):
        assert problem_fields(await admin.send("taskCreate", title="a", assignedAgentId=unfit)) == ["assignedAgentId"]
        result = await admin.send("taskUpdate", **at(task), changes={"assignedAgentId": unfit})
        assert problem_fields(result) == ["changes.assignedAgentId"]
    for fit in (agent.id, admin.id):
        assert (await admin.create(assignedAgentId=fit))["assignedAgent"] == {"id": fit}


async def test_settable_statuses_follow_each_other_freely(admin, task):
    for status in ("BLOCKED", "CANCELLED", "OPEN", "CANCELLED", "BLOCKED", "OPEN"):
        task = await admin.update(task, status=status, title=status)
        assert (task["status"], task["title"]) == (status, status)


async def test_no_other_status_can_be_set(admin):
    query = """mutation ($s: SettableStatus) {
        taskCreate(input: {title: "a", idempotencyKey: "k", status: $s}) { __typename }
    }"""
    for status in ("IN_PROGRESS", "AWAITING_APPROVAL", "COMPLETED", "FAILED", "REJECTED"):
        assert await admin.error_code(query, s=status) == "BAD_USER_INPUT"


@pytest.mark.parametrize("seconds_left", [900, -1])
async def test_a_task_in_progress_takes_no_edit_or_archiving(admin, agent, claimed, expire, seconds_left):
    await expire(claimed, seconds_left)
    for caller in (admin, agent):
        assert (await caller.send("taskUpdate", **at(claimed), changes={"title": "b"}))["code"] == "INVALID_STATE"
        assert (await caller.send("taskArchive", **at(claimed)))["code"] == "INVALID_STATE"


async def test_a_completed_task_takes_every_edit_but_status(agent, task):
    completed = await agent.complete(task)
    assert (await agent.send("taskUpdate", **at(completed), changes={"status": "OPEN"}))["code"] == "INVALID_STATE"
    edited = await agent.update(completed, title="Better")
    assert edited == completed | {"title": "Better", "revision": 4, "updatedAt": edited["updatedAt"]}


async def test_archiving_hides_a_task_and_keeps_its_history(agent, task):
    archived = await agent.change("taskArchive", **at(await agent.complete(task)))
    query = """query ($id: ID!, $all: Boolean!) {
        task(id: $id, includeArchived: $all) { activities { totalCount } }
        attempts(taskId: $id, includeArchived: $all) { totalCount }
        tasks(filter: {includeArchived: $all}) { totalCount }
    }"""
    none, one = {"totalCount": 0}, {"totalCount": 1}
    assert archived["archivedAt"] == archived["updatedAt"]
    assert await agent.read(query, id=task["id"], all=False) == {"task": None, "attempts": None, "tasks": none}
    whole = {"task": {"activities": one}, "attempts": one, "tasks": one}
    assert await agent.read(query, id=task["id"], all=True) == whole
    await agent.change("taskRestore", **at(archived))
    assert await agent.read(query, id=task["id"], all=False) == whole


async def test_an_archived_task_takes_no_edit_claim_or_activity_until_restored(agent, task):
    assert (await agent.send("taskRestore", **at(task)))["code"] == "INVALID_STATE"
    task = await agent.change("taskArchive", **at(task))
    assert (await agent.send("taskArchive", **at(task)))["code"] == "INVALID_STATE"
    assert (await agent.send("taskUpdate", **at(task), changes={"title": "b"}))["code"] == "INVALID_STATE"
    assert (await agent.send("activityAppend", type="NOTE", body="b", taskIds=[task["id"]]))["code"] == "INVALID_STATE"
    assert (await agent.send("taskClaim", **at(task)))["reasons"] == ["ARCHIVED"]
    restored = await agent.change("taskRestore", **at(task))
    assert (await agent.claim(restored))["archivedAt"] is None


async def test_each_change_raises_the_revision_and_all_but_renewals_move_updated_at(agent, task):
    steps = [task, await agent.update(task, title="b")]
    steps.append(await agent.change("taskArchive", **at(steps[-1])))
    steps.append(await agent.change("taskRestore", **at(steps[-1])))
    steps.append(await agent.claim(steps[-1]))
    renewed = await agent.change("taskClaimRenew", **holding(steps[-1]))
    assert renewed["updatedAt"] == steps[-1]["updatedAt"]
    steps.append(await agent.change("taskClaimRelease", **holding(renewed), status="OPEN", reason="r"))
    assert [step["revision"] for step in steps] == [1, 2, 3, 4, 5, 7]
    assert [step["updatedAt"] for step in steps] == sorted({step["updatedAt"] for step in steps})


async def test_of_racing_edits_at_one_revision_one_wins(agent, task):
    edits = [agent.send("taskUpdate", **at(task), changes={"title": str(n)}) for n in range(16)]
    results = await asyncio.gather(*edits)
    (winner,) = [result["task"] for result in results if "task" in result]
    assert [result["currentRevision"] for result in results if "task" not in result] == [2] * 15
    assert await agent.task(task) == winner


async def test_a_conflict_shows_the_task_as_it_is(agent, task):
    edited = await agent.update(task, title="Newer")
    query = f"""mutation {{
        taskArchive(input: {{id: 1, expectedRevision: 1, idempotencyKey: "k"}}) {{
            ... on RevisionConflict {{ current {{ ... on Task {{ {TASK} claimable }} }} }}
        }}
    }}"""
    assert await agent.read(query) == {"current": edited | {"claimable": True}}
