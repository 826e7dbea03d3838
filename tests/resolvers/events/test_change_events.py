"""The event that each change writes."""

import pytest
from clients import at, holding

FEED = """query ($after: String) { events(after: $after, first: 100) {
    nodes { type actor { id } taskId recordId subjectId revision previousStatus status changedFields }
    pageInfo { endCursor }
} }"""


@pytest.fixture
async def news(admin):
    """Gives the events since it was last called, without their null fields."""
    after = (await admin.read("{ workspace { eventCursor } }"))["eventCursor"]

    async def read():
        nonlocal after
        page = await admin.read(FEED, after=after)
        after = page["pageInfo"]["endCursor"]
        assert all(event.pop("actor") == {"id": admin.id} for event in page["nodes"])
        events = [event | {"changedFields": " ".join(sorted(event["changedFields"]))} for event in page["nodes"]]
        return [{name: value for name, value in event.items() if value} for event in events]

    return read


async def test_each_change_to_a_task_names_its_fields_and_statuses(admin, news):
    task = await admin.create()
    assert await news() == [{"type": "TASK_CREATED", "taskId": task["id"], "revision": 1, "status": "OPEN"}]
    edit = {"changes": {"title": "b", "priority": "NORMAL", "dueAt": "2030-01-01T00:00:00Z", "labels": []}}
    for mutation, given, kind, changed in [
        ("taskUpdate", edit, "TASK_UPDATED", "dueAt title"),
        ("taskArchive", {}, "TASK_ARCHIVED", "archivedAt"),
        ("taskRestore", {}, "TASK_RESTORED", "archivedAt"),
        ("taskClaim", {}, "TASK_CLAIMED", "claim status"),
        ("taskClaimRenew", {"checkpoint": 1}, "CLAIM_RENEWED", "checkpoint claim"),
        ("taskClaimRelease", {"status": "BLOCKED", "reason": "r"}, "CLAIM_RELEASED", "claim status"),
        ("taskUpdate", {"changes": {"status": "OPEN"}}, "TASK_UPDATED", "status"),
    ]:
        before, task = task, await admin.change(mutation, **(holding if task["claim"] else at)(task), **given)
        assert await news() == [
            {"type": kind, "taskId": task["id"], "revision": task["revision"], "changedFields": changed}
            | {"previousStatus": before["status"], "status": task["status"]}
        ]


async def test_completing_tells_of_the_outcome_and_then_the_completion(admin, news):
    task = await admin.claim(await admin.create())
    await news()
    task = await admin.complete(task)
    appended, completed = await news()
    assert (appended["type"], appended["subjectId"]) == ("ACTIVITY_APPENDED", task["outcome"]["id"])
    assert completed == {"type": "TASK_COMPLETED", "taskId": task["id"], "revision": 3} | {
        "previousStatus": "IN_PROGRESS",
        "status": "COMPLETED",
        "changedFields": "claim completedAt outcome status",
    }


async def test_an_activity_has_an_event_for_each_subject(admin, news):
    task, record = await admin.create(), await admin.record()
    await news()
    subjects = {"taskIds": [task["id"]], "records": [{"type": "PROJECT", "id": record["id"]}]}
    activity = (await admin.do("activityAppend", type="NOTE", body="a", **subjects))["activity"]
    await admin.do("activityRedact", id=activity["id"], reason="r")
    assert await news() == [
        {"type": kind, "subjectId": activity["id"]} | subject
        for kind in ("ACTIVITY_APPENDED", "ACTIVITY_REDACTED")
        for subject in ({"taskId": task["id"], "previousStatus": "OPEN", "status": "OPEN"}, {"recordId": record["id"]})
    ]


async def test_each_change_to_a_record_has_its_event(admin, news):
    record = await admin.record("a")
    assert await news() == [{"type": "RECORD_CREATED", "recordId": record["id"], "revision": 1}]
    for mutation, given, kind, changed in [
        ("recordUpdate", {"changes": {"name": "a", "externalRef": "b"}}, "RECORD_UPDATED", "externalRef"),
        ("recordArchive", {}, "RECORD_ARCHIVED", "archivedAt"),
        ("recordRestore", {}, "RECORD_RESTORED", "archivedAt"),
    ]:
        record = (await admin.do(mutation, **at(record), **given))["record"]
        about = {"recordId": record["id"], "revision": record["revision"]}
        assert await news() == [{"type": kind, "changedFields": changed} | about]


async def test_each_change_to_agents_and_custom_fields_has_its_event(admin, news):
    agent = await admin.add_agent()
    await admin.do("agentUpdate", id=agent.id, changes={"role": "READER"})
    await admin.do("agentTokenReplace", id=agent.id)
    await admin.do("agentRevoke", id=agent.id)
    await admin.do("customFieldRegister", key="size", type="NUMBER")
    await admin.do("customFieldRemove", key="size")
    assert await news() == [
        {"type": "AGENT_CREATED", "subjectId": agent.id},
        {"type": "AGENT_UPDATED", "subjectId": agent.id, "changedFields": "role"},
        {"type": "AGENT_TOKEN_REPLACED", "subjectId": agent.id},
        {"type": "AGENT_REVOKED", "subjectId": agent.id, "changedFields": "revokedAt"},
        {"type": "CUSTOM_FIELD_REGISTERED"},
        {"type": "CUSTOM_FIELD_REMOVED"},
    ]
