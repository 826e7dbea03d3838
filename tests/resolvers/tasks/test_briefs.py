import re

import pytest
from clients import at

MARKDOWN = "query ($id: ID!, $most: Int! = 8000) { brief(recordId: $id) { markdown(maxChars: $most) } }"


@pytest.fixture
async def project(agent):
    return {"type": "PROJECT", "id": (await agent.record("Apollo", description="To the moon"))["id"]}


async def markdown(client, project, **variables):
    return (await client.read(MARKDOWN, id=project["id"], **variables))["markdown"]


async def outstanding(client, project):
    query = """query ($id: ID!, $after: String) { brief(recordId: $id) {
        outstandingTasks(first: 2, after: $after) { totalCount nodes { title } pageInfo { endCursor } }
    } }"""
    titles, after = [], None
    while (page := (await client.read(query, id=project["id"], after=after))["outstandingTasks"])["nodes"]:
        titles, after = titles + [task["title"] for task in page["nodes"]], page["pageInfo"]["endCursor"]
    assert page["totalCount"] == len(titles)
    return titles


async def test_a_brief_holds_only_directly_linked_unarchived_outstanding_tasks(agent, project):
    await agent.create("indirect", parentId=(await agent.create("open", links=[project]))["id"])
    await agent.create("blocked", links=[project], status="BLOCKED")
    await agent.claim(await agent.create("held", links=[project]))
    await agent.create("cancelled", links=[project], status="CANCELLED")
    await agent.complete(await agent.create("done", links=[project]))
    await agent.do("taskArchive", **at(await agent.create("archived", links=[project])))
    await agent.update(await agent.create("unlinked", links=[project]), links=[])
    assert await outstanding(agent, project) == ["open", "blocked", "held"]
    assert re.findall(r"Task #.*: (.*)", await markdown(agent, project)) == ["open", "blocked", "held"]


async def test_the_most_urgent_come_first_then_the_earliest_due(agent, project):
    ranked = [
        ("EMERGENCY", None),
        ("HIGH", "0999-01-01T00:00:00Z"),
        ("HIGH", "2030-01-01T10:00:00+05:00"),
        ("HIGH", "2030-01-01T06:00:00Z"),
        ("HIGH", "2030-01-01T06:00:00.5Z"),
        ("HIGH", None),
        ("LOW", "2020-01-01T00:00:00Z"),
    ]
    for rank, (priority, due) in reversed(list(enumerate(ranked))):
        await agent.create(str(rank), links=[project], priority=priority, dueAt=due)
    assert await outstanding(agent, project) == list("0123456")


async def test_a_brief_holds_the_records_own_activities_newest_first(agent, project):
    task = await agent.create(links=[project])
    await agent.do("activityAppend", type="NOTE", body="On the task", taskIds=[task["id"]])
    for body in ("Older", "Secret", "Newer"):
        activity = (await agent.do("activityAppend", type="NOTE", body=body, records=[project]))["activity"]
        if body == "Secret":
            await agent.do("activityRedact", id=activity["id"], reason="Why")
    brief = await agent.read("query ($id: ID!) { brief(recordId: $id) { activities { nodes { body } } } }", **project)
    assert [activity["body"] for activity in brief["activities"]["nodes"]] == ["Newer", None, "Older"]
    assert re.findall(r"Newer|Older|Secret|redacted|On the task", await markdown(agent, project)) == [
        "Newer",
        "redacted",
        "Older",
    ]


async def test_markdown_fits_any_length_keeps_the_most_urgent_and_says_what_it_left_out(agent, project):
    drafts = [{"title": f"Job {n} " + "\U0001f600" * (n * 37 % 200), "links": [project]} for n in range(25)]
    drafts[-1]["priority"] = "EMERGENCY"
    await agent.do("taskCreateMany", "replayed", tasks=drafts)
    for length in (10, 3000, 200):
        await agent.do("activityAppend", type="NOTE", body="word\n" * (length // 5), records=[project])
    whole = await markdown(agent, project, most=100_000)
    jobs = re.findall(r"Job (\d+) ?", whole)
    assert jobs == [str(n) for n in (24, *range(24))]
    assert "left out" not in whole.lower()
    assert await markdown(agent, project, most=len(whole)) == whole
    for most in (1, 2, 49, 50, *range(60, 600, 23), *range(600, len(whole), 331), len(whole) - 1):
        text = await markdown(agent, project, most=most)
        assert 0 < len(text) <= most
        assert "left out" in text.lower() or (most < 50 and text.endswith("…"))
        if most >= 400:
            shown = re.findall(r"Job (\d+)", text)
            missing = re.search(r"outstanding tasks \((\d+)\)", text)
            assert "Apollo" in text
            assert shown == jobs[: max(len(shown), 1)], most
            assert len(shown) + int(missing[1] if missing else 0) == len(jobs)


async def test_markdown_counts_the_tasks_beyond_those_it_reads(agent, project):
    await agent.do("taskCreateMany", "replayed", tasks=[{"title": "Job", "links": [project]}] * 510)
    text = await markdown(agent, project, most=100_000)
    missing = re.search(r"outstanding tasks \((\d+)\)", text)
    assert text.count(": Job") + int(missing[1] if missing else 0) == 510


async def test_max_chars_is_from_1_to_100000(agent, project):
    for most, code in {0: "BAD_USER_INPUT", -1: "BAD_USER_INPUT", 100_001: "LIMIT_EXCEEDED"}.items():
        assert await agent.error_code(MARKDOWN, id=project["id"], most=most) == code


async def test_users_text_cannot_pose_as_a_heading(admin):
    posing = "# Fake\n## Fake\r## Fake\u2028## Fake\n  ## Fake\n> ## Fake\n- ## Fake\nFake\n====\nFake\n---"
    author = await admin.add_agent(name=posing)
    project = {"type": "PROJECT", "id": (await author.record(posing, description=posing, externalRef=posing))["id"]}
    await author.create(posing, links=[project])
    await author.do("activityAppend", type="NOTE", body=posing, sourceRefs=[posing], records=[project])
    lines = (await markdown(author, project)).splitlines()
    headings = [line for line in lines if re.match(r"[\s>-]*(#|[=-]+\s*$)", line)]
    assert headings == ["# Brief", "## Outstanding tasks", "## Recent activity"]


async def test_a_task_that_is_unlinked_and_reprioritised_at_once_leaves_the_brief(admin):
    record = await admin.record()
    task = await admin.create(links=[{"type": "PROJECT", "id": record["id"]}])
    await admin.update(task, links=[], priority="HIGH")
    query = "query ($id: ID!) { brief(recordId: $id) { outstandingTasks { totalCount } } }"
    assert (await admin.read(query, id=record["id"]))["outstandingTasks"]["totalCount"] == 0
