"""Imported tasks on a real server: what is held back, what finds them, and what is recognised again."""

import json

import pytest
from terminals import Terminal
from transfers import bead, created, exported, imported, lines

DEFERRED = lines(bead("epic", status="deferred"), bead("story", parents=["epic"]), bead("step", parents=["story"]))


async def keyed(client, key):
    query = """query ($key: String) {
        tasks(filter: {payloadRef: $key}) { nodes { id revision status deferred claim { id } } }
    }"""
    (task,) = (await client.read(query, key=key))["nodes"]
    return task


async def test_a_deferred_parent_holds_all_below_it_until_its_status_changes(admin, agent):
    await imported(admin, DEFERRED)
    epic = await admin.update(await keyed(admin, "epic"), title="Renamed")
    await admin.create("added", parentId=epic["id"])
    assert await agent.titles(claimable=True) == []
    step = await keyed(agent, "step")
    assert (await agent.send("taskClaim", id=step["id"], expectedRevision=step["revision"]))["reasons"]

    await admin.update(await keyed(admin, "epic"), status="OPEN")
    assert await agent.titles(claimable=True) == ["added", "step"]
    await admin.update(await keyed(admin, "epic"), status="BLOCKED")
    assert (await keyed(admin, "epic"))["deferred"] is False
    assert await agent.titles(claimable=True) == ["added", "step"]


async def test_a_deferred_parent_survives_export_and_import(admin, new_workspace):
    await imported(admin, DEFERRED)
    target = await new_workspace()
    await imported(target, await exported(admin))
    epic = await keyed(target, "epic")
    assert (epic["status"], epic["deferred"], await target.titles(claimable=True)) == ("BLOCKED", True, [])
    await target.update(epic, status="OPEN")
    assert await target.titles(claimable=True) == ["step"]


@pytest.mark.parametrize("status", ["deferred", "done", "cancelled"])
async def test_a_task_master_subtask_is_not_offered_under_a_parent_that_is_not_open(admin, status):
    parent = {"id": 1, "title": "a", "status": status, "subtasks": [{"id": 1, "title": "b", "status": "pending"}]}
    await imported(admin, json.dumps({"tasks": [parent]}))
    assert (await admin.titles(), await admin.titles(claimable=True)) == (["a", "b"], [])


async def test_an_archived_row_and_what_is_under_it_are_not_offered(admin):
    await imported(admin, "ID,Title,Archived,Parent issue\nP-1,a,2025-06-05,\nP-2,b,,P-1\nP-3,c,,")
    assert await admin.titles(includeArchived=True) == ["a", "b", "c"]
    assert await admin.titles(claimable=True) == ["c"]


@pytest.mark.parametrize(
    "text",
    [
        lines(bead("a"), bead("b", "a", status="blocked")),
        lines(bead("a"), bead("b", dependencies=[{"depends_on_id": "a", "type": "waits-for"}])),
        "Issue key,Summary,Status,Inward issue link (Blocks)\na,a,To Do,\nb,b,Blocked,a",
    ],
    ids=["blocked", "waits-for", "Jira"],
)
async def test_a_waiting_task_is_freed_when_its_blocker_completes(admin, agent, text):
    await imported(admin, text)
    assert await agent.titles(claimable=True) == ["a"]
    await agent.complete(await keyed(agent, "a"))
    assert await agent.titles(claimable=True) == ["b"]


async def test_a_task_is_found_by_its_assignee_and_by_its_key(admin):
    await imported(admin, lines(bead("PET-4", title="Feed", assignee="home/ada"), bead("PET-41", title="Brush")))
    assert await admin.titles(labels=["assignee:home/ada"]) == ["Feed"]
    assert await admin.titles(payloadRef="PET-4") == await admin.titles(query="PET-4") == ["Feed"]
    assert await admin.titles(payloadRef="PET") == []
    assert (await Terminal.of(admin).json("show", "PET-41"))["title"] == "Brush"


async def test_a_task_master_file_is_recognised_after_it_loses_its_creation_time(admin):
    def saved(status, **metadata):
        task = {"id": 1, "title": "a", "status": status, "subtasks": [{"id": 1, "title": "b"}]}
        return json.dumps({"master": {"tasks": [task], "metadata": metadata}})

    assert await created(admin, saved("pending", created="2025-06-05T08:00:00Z")) == (2, 0)
    assert await created(admin, saved("done", lastModified="2025-06-06T08:00:00Z")) == (0, 0)


def project(*titles, description="Set it up", **metadata):
    subtasks = [{"id": 1, "title": "Write tests"}]
    tasks = [
        {"id": number, "title": title, "description": description, "subtasks": subtasks}
        for number, title in enumerate(titles, 1)
    ]
    return json.dumps({"master": {"tasks": tasks, "metadata": metadata}})


async def test_a_task_master_file_is_recognised_when_one_save_also_rewrites_descriptions(admin):
    assert await created(admin, project("a", "b", created="2025-06-05T08:00:00Z")) == (4, 0)
    assert await created(admin, project("a", "b", description="Rewritten")) == (0, 0)


async def test_task_master_projects_that_share_some_titles_stay_apart(admin):
    assert await created(admin, project("Begin", "a")) == (4, 0)
    assert await created(admin, project("Begin", "b", description="Another")) == (4, 0)
    assert await created(admin, project("c")) == (2, 0)


@pytest.mark.parametrize(
    "text",
    [
        "ID,Title,Created,Comment\nP-1,Feed,2025-06-05T08:00:00Z,Hello",
        lines(bead("P-1", title="Feed", created_at="2025-06-05T08:00:00Z", comments=[{"text": "Hello"}])),
    ],
    ids=["CSV", "Beads"],
)
async def test_an_id_is_recognised_with_either_its_title_or_its_creation_time(admin, text):
    assert await created(admin, text) == (1, 1)
    assert await created(admin, text.replace("Feed", "Renamed")) == (0, 0)
    assert await created(admin, text.replace("08:00:00", "08:00:01")) == (0, 0)
    assert await created(admin, text.replace("Feed", "Renamed again").replace("Hello", "New")) == (0, 1)
    assert await created(admin, text.replace("Feed", "Other").replace("2025", "2024")) == (1, 1)
    assert await admin.titles() == ["Feed", "Other"]
