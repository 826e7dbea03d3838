"""Fields that hold any JSON value."""

import json

import pytest
from clients import JSON_VALUES, at, holding, problem_fields
from coordination import note

CHANGES = "{ events(filter: {types: [TASK_UPDATED]}) { nodes { changedFields } } }"


@pytest.mark.parametrize("value", JSON_VALUES, ids=json.dumps)
async def test_input_is_kept_as_sent_until_it_is_cleared(admin, value):
    requester = await admin.add_agent("REQUESTER")
    creation = {"idempotencyKey": "k", "title": "A task", "input": value}
    created = (await requester.do("taskCreate", "task { id revision input }", **creation))["task"]
    task = await requester.update(created, title="Renamed")
    stored = await requester.task(task, "input")
    assert (await requester.task(await requester.update(task, input=None), "input"))["input"] is None
    replayed = (await requester.do("taskCreate", "task { input }", **creation))["task"]
    assert [json.dumps(each["input"]) for each in (created, stored, replayed)] == [json.dumps(value)] * 3


async def test_an_edit_reports_input_only_if_its_value_changed(admin, task):
    for value in (0, False, False, None):
        task = await admin.update(task, input=value)
    events = (await admin.read(CHANGES))["nodes"]
    assert [event["changedFields"] for event in events] == [["input"], ["input"], [], ["input"]]


async def test_input_is_at_most_64_kib(admin):
    task = await admin.create(input="a" * (64 * 1024 - 2))
    refused = await admin.send("taskUpdate", **at(task), changes={"input": "a" * (64 * 1024 - 1)})
    assert problem_fields(refused) == ["changes.input"]


async def test_a_handoff_quotes_input_as_one_line_of_json(admin, task):
    assert "## Input" not in (await admin.task(task, "handoff"))["handoff"]
    for value in (*JSON_VALUES, "a\n# b\u2028# c\x85"):
        handoff = (await admin.task(await admin.create(input=value), "handoff"))["handoff"]
        assert handoff.endswith("## Input\n\n> " + json.dumps(value, separators=(",", ":")))


@pytest.mark.parametrize("value", JSON_VALUES, ids=json.dumps)
async def test_data_reaches_whoever_waited_and_the_brief(agent, claimed, value):
    dependent, record = await agent.create(blockedByIds=[claimed["id"]]), await agent.record()
    await agent.do("taskComplete", **holding(claimed), outcome={"body": "Done", "data": value})
    await note(agent, body="Done", data=value, records=[{"type": "PROJECT", "id": record["id"]}])
    assert json.dumps((await agent.task(claimed, "outcome { data }"))["outcome"]["data"]) == json.dumps(value)
    brief = await agent.read("query ($id: ID!) { brief(recordId: $id) { markdown } }", id=record["id"])
    for text in (brief["markdown"], (await agent.task(dependent, "handoff"))["handoff"]):
        assert text.endswith("> Done\n\nData:\n> " + json.dumps(value, separators=(",", ":")))


async def test_data_is_at_most_64_kib(agent, claimed):
    refused = await agent.send("taskComplete", **holding(claimed), outcome={"body": "Done", "data": "a" * 64 * 1024})
    assert problem_fields(refused) == ["outcome.data"]
