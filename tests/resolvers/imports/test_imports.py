"""`workspaceImport`."""

import asyncio

import pytest
from clients import at, problem_fields
from storage import stored_rows

SELECT = "created { tasks activities } remarks { field message }"
LONG_AGO = "2020-01-01T00:00:00+00:00"


def entry(name, **fields):
    return {"externalId": name, "title": name} | fields


async def send(client, *tasks, source="old", **given):
    return await client.send("workspaceImport", SELECT, source=source, tasks=tasks, **given)


async def named(client, title, select="id revision"):
    (task,) = (await client.read(f'{{ tasks(filter: {{query: "{title}"}}) {{ nodes {{ {select} }} }} }}'))["nodes"]
    return task


async def test_a_finished_task_keeps_its_dates_and_its_outcome_says_that_it_was_imported(admin):
    await send(admin, entry("done", status="COMPLETED", completedAt=LONG_AGO, resolution="Shipped"))
    task = await named(admin, "done", "createdAt updatedAt completedAt outcome { body createdAt importedAt }")
    assert {task["createdAt"], task["updatedAt"], task["completedAt"], task["outcome"]["createdAt"]} == {LONG_AGO}
    assert task["outcome"]["body"] == "Imported: this task was finished elsewhere.\n\nShipped"
    assert task["outcome"]["importedAt"] > LONG_AGO


async def test_an_import_never_completes_a_task_that_is_there_and_says_that_it_differs(admin):
    await send(admin, entry("a"), entry("b"))
    again = await send(admin, entry("a"), entry("b", status="COMPLETED"))
    assert (again["created"]["tasks"], [remark["field"] for remark in again["remarks"]]) == (0, ["tasks.1"])
    assert await admin.titles(status=["OPEN"]) == ["a", "b"]


async def test_imports_that_race_make_each_task_once(admin):
    results = await asyncio.gather(*(send(admin, entry("a"), entry("b", parentRef="a")) for _ in range(4)))
    assert sorted(result["created"]["tasks"] for result in results) == [0, 0, 0, 2]
    assert await admin.titles() == ["a", "b"]


async def test_ids_are_local_to_their_source_and_workspace(admin, new_workspace):
    for client, source in ((admin, "one"), (admin, "two"), (await new_workspace(), "one")):
        assert (await send(client, entry("a"), source=source))["created"]["tasks"] == 1


async def test_a_deleted_task_can_be_imported_again_but_not_under_its_number(admin):
    await send(admin, entry("a", number=7), lastNumber=7)
    await admin.do("taskDelete", **at(await named(admin, "a")))
    assert [(await send(admin, entry("a", number=7), lastNumber=7))["created"]["tasks"] for _ in range(2)] == [1, 0]
    assert await named(admin, "a", "number") == {"number": 8}


async def test_numbers_are_kept_only_in_a_workspace_that_had_none(admin, task):
    result = await send(admin, entry("new", number=5), lastNumber=5)
    assert "new number" in result["remarks"][0]["message"]
    assert await named(admin, "new", "number") == {"number": 2}


async def test_edges_reach_earlier_batches_and_hold_tasks_back(admin):
    await send(admin, entry("plan"), entry("first"), entry("done", status="COMPLETED"))
    await send(admin, entry("part", parentRef="plan", blockedByRefs=["first"]), entry("free", blockedByRefs=["done"]))
    assert await admin.titles(claimable=True) == ["first", "free"]


@pytest.mark.parametrize("blocker", ["plan", "part", "after"])
async def test_a_cycle_through_earlier_batches_is_refused(admin, blocker):
    after = [entry("after", blockedByRefs=["plan"])] if blocker == "after" else []
    await send(admin, entry("plan"), entry("part", parentRef="plan"), *after)
    refused = await send(admin, entry("step", parentRef="part", blockedByRefs=[blocker]))
    assert refused["__typename"] == "DependencyCycle"


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (entry("a"), "tasks.1"),
        (entry("b", title=" "), "tasks.1.title"),
        (entry("b", parentRef="absent"), "tasks.1.parentRef"),
        (entry("b", completedAt=LONG_AGO), "tasks.1.completedAt"),
        (entry("b", status="AWAITING_APPROVAL"), "tasks.1.approvals"),
        (entry("b", status="COMPLETED", outcomeRef="absent"), "tasks.1.outcomeRef"),
    ],
)
async def test_a_bad_entry_refuses_the_whole_batch(admin, sql, bad, field):
    before = await stored_rows(sql, admin)
    agents = [{"externalId": "x", "name": "X", "kind": "AI", "role": "READER"}]
    assert problem_fields(await send(admin, entry("a"), bad, agents=agents)) == [field]
    assert await stored_rows(sql, admin) == before


async def test_work_assigned_to_a_revoked_agent_is_open_to_all(admin, agent):
    gone = {"externalId": "x", "name": "X", "kind": "AI", "role": "CONTRIBUTOR", "revokedAt": LONG_AGO}
    await send(admin, entry("a", assignedAgentRef="x", status="IN_PROGRESS"), agents=[gone])
    assert (await agent.change("taskClaimNext"))["title"] == "a"


async def test_a_subject_that_is_taken_is_left_out(admin):
    await admin.add_agent(subject="ada")
    twin = {"externalId": "x", "name": "X", "kind": "HUMAN", "role": "ADMIN", "subject": "ada"}
    assert [remark["field"] for remark in (await send(admin, agents=[twin]))["remarks"]] == ["agents.0.subject"]


async def test_an_imported_admin_does_not_count_until_it_has_a_token(admin):
    imported = {"externalId": "a", "name": "Elsewhere", "kind": "HUMAN", "role": "ADMIN"}
    await admin.do("workspaceImport", "replayed", source="test", agents=[imported])
    assert (await admin.send("agentRevoke", id=admin.id))["code"] == "INVALID_STATE"
    members = (await admin.read("{ workspace { agents { nodes { id } } } }"))["agents"]["nodes"]
    await admin.do("agentTokenReplace", id=next(member["id"] for member in members if member["id"] != admin.id))
    await admin.do("agentRevoke", id=admin.id)
