from uuid import uuid4

import pytest
from clients import at, holding, problem_fields
from coordination import overlap, reasons, release


def draft(ref, parent=None, *blockers):
    return {"title": ref, "ref": ref, "parentRef": parent, "blockedByRefs": blockers}


async def plan(client, *drafts):
    return (await client.do("taskCreateMany", tasks=drafts))["tasks"]


def chain(name, length):
    return [draft(f"{name}{level}", f"{name}{level - 1}" if level else None) for level in range(length)]


async def related(client, task, relation):
    return [
        each["title"] for each in (await client.task(task, f"{relation} {{ nodes {{ title }} }}"))[relation]["nodes"]
    ]


async def test_a_plan_is_created_in_input_order_and_may_refer_forwards(agent, task):
    drafts = draft("ship", "all", "build"), draft("build", "all") | {"blockedByIds": [task["number"]]}, draft("all")
    ship, build, whole = await plan(agent, *drafts)
    assert [each["number"] - ship["number"] for each in (ship, build, whole)] == [0, 1, 2]
    assert await related(agent, whole, "subtasks") == ["ship", "build"]
    assert await related(agent, build, "blocks") == ["ship"]
    assert await related(agent, build, "blockedBy") == [task["title"]]
    assert await agent.titles(claimable=True) == [task["title"]]


async def test_a_replayed_plan_is_not_created_again(agent):
    request = {"idempotencyKey": "plan", "tasks": chain("a", 3)}
    first = await agent.do("taskCreateMany", **request)
    await agent.complete(first["tasks"][-1])
    assert await agent.do("taskCreateMany", **request) == first | {"replayed": True}
    assert await agent.titles() == ["a0", "a1", "a2"]


async def test_a_malformed_plan_lists_every_problem_and_creates_nothing(agent, task):
    drafts = [draft("a"), draft("a"), draft("b", "x", "a", "y"), {"title": " "}]
    drafts.append(draft("c", "a") | {"parentId": task["id"]})
    assert sorted(problem_fields(await agent.send("taskCreateMany", tasks=drafts))) == [
        "tasks.1.ref",
        "tasks.2.blockedByRefs.1",
        "tasks.2.parentRef",
        "tasks.3.title",
        "tasks.4.parentRef",
    ]
    assert await agent.titles() == [task["title"]]


async def test_edges_to_unknown_or_foreign_tasks_are_invalid(agent, new_workspace):
    foreign = await (await new_workspace()).create()
    bad = {"title": "b", "parentId": foreign["id"], "blockedByIds": [str(uuid4())], "teamId": str(uuid4())}
    refusal = await agent.send("taskCreateMany", tasks=[draft("a"), bad])
    assert sorted(problem_fields(refusal)) == ["tasks.1.blockedByIds.0", "tasks.1.parentId", "tasks.1.teamId"]
    assert await agent.titles() == []


async def test_a_plan_holds_up_to_a_thousand_tasks(agent):
    drafts = [draft("0"), *(draft(str(n), None, str(n - 1)) for n in range(1, 1001))]
    assert problem_fields(await agent.send("taskCreateMany", tasks=drafts)) == ["tasks"]
    assert len((await agent.do("taskCreateMany", "tasks { id }", tasks=drafts[:1000]))["tasks"]) == 1000
    assert await agent.titles(claimable=True) == ["0"]


async def test_a_task_has_at_most_500_blockers(agent, task):
    refusal = await agent.send("taskCreate", title="Late", blockedByIds=[task["id"]] * 501)
    assert problem_fields(refusal) == ["blockedByIds"]


CYCLES = {
    "a": [draft("a", None, "a")],
    "b": [draft("b", "b")],
    "cd": [draft("c", "d"), draft("d", "c")],
    "efg": [draft("e", None, "f"), draft("f", None, "g"), draft("g", None, "e")],
    "hi": [draft("h"), draft("i", "h", "h")],
    "jk": [draft("j", None, "k"), draft("k", "j")],
    "lmn": [draft("l"), draft("m", "l", "n"), draft("n", None, "l")],
    "opq": [draft("o", None, "q"), draft("p", "o"), draft("q", None, "p")],
}


async def test_a_plan_with_a_cycle_is_refused_with_its_path(agent):
    for members, drafts in CYCLES.items():
        refusal = await agent.send("taskCreateMany", tasks=drafts)
        assert set(refusal["path"]) == set(members)
        assert refusal["path"][0] == refusal["path"][-1]
    assert await agent.titles() == []


async def test_tasks_that_only_interleave_are_no_cycle(agent):
    await plan(agent, draft("x"), draft("y"), draft("x1", "x"), draft("y1", "y", "x1"), draft("x2", "x", "y1"))
    assert await agent.titles(claimable=True) == ["x1"]


async def test_an_edit_that_closes_a_cycle_changes_nothing(agent):
    top, middle, leaf, later = await plan(agent, *chain("a", 3), draft("later", None, "a0"))
    for task, changes in [
        (top, {"parentId": leaf["id"]}),
        (top, {"parentId": top["id"]}),
        (top, {"blockedByIds": [leaf["id"]]}),
        (leaf, {"blockedByIds": [later["id"]]}),
        (later, {"parentId": middle["id"]}),
    ]:
        refusal = await agent.send("taskUpdate", **at(task), changes=changes | {"title": "Changed"})
        assert task["id"] in refusal["path"]
        assert await agent.task(task) == task
    assert await agent.titles(claimable=True) == ["a2"]


async def test_a_new_task_cannot_close_a_cycle_through_stored_ones(agent):
    first, second = await plan(agent, draft("first"), draft("second", None, "first"))
    refusal = await agent.send("taskCreate", title="Loop", parentId=first["id"], blockedByIds=[second["id"]])
    assert {first["id"], second["id"]} < set(refusal["path"])


async def test_an_edit_is_judged_without_the_edges_that_it_removes(agent):
    first, second = await plan(agent, draft("first"), draft("second", None, "first"))
    await agent.update(second, parentId=first["id"], blockedByIds=None)
    assert await agent.titles(claimable=True) == ["second"]


@pytest.mark.parametrize("edges", [("blocker", "blocker"), ("parent", "parent"), ("parent", "blocker")], ids="-".join)
async def test_of_two_writes_racing_to_close_a_cycle_one_is_refused(sql, agent, edges):
    def join(task, other, edge):
        changes = {"parentId": other["id"]} if edge == "parent" else {"blockedByIds": [other["id"]]}
        return agent.send("taskUpdate", **at(task), changes=changes)

    # A task's first edge writes to its row, which alone would make the two take turns.
    a, b, _ = await plan(agent, draft("a"), draft("b"), draft("c", None, "a", "b"))
    results = await overlap(sql, join(a, b, edges[0]), join(b, a, edges[1]))
    assert [result["__typename"] for result in results] == ["TaskPayload", "DependencyCycle"]


async def test_a_moved_task_takes_its_subtasks_from_one_plan_to_another(agent):
    _, middle, leaf, _, gated = await plan(agent, *chain("a", 3), draft("gate"), draft("gated", None, "gate"))
    moved = await agent.update(middle, parentId=gated["id"])
    assert await agent.titles(claimable=True) == ["a0", "gate"]
    assert await agent.task(leaf, "parent { parent { title } }") == {"parent": {"parent": {"title": gated["title"]}}}
    await agent.update(moved, parentId=None)
    assert await agent.titles(claimable=True) == ["a0", "a2", "gate"]


async def test_subtasks_go_twenty_levels_deep(agent):
    assert problem_fields(await agent.send("taskCreateMany", tasks=chain("a", 22))) == ["tasks.21.parentRef"]
    deepest = (await plan(agent, *chain("a", 21)))[-1]
    assert problem_fields(await agent.send("taskCreate", title="Deeper", parentId=deepest["id"])) == ["parentId"]


async def test_a_move_counts_the_levels_below_the_task(agent):
    trunk, (branch, _) = await plan(agent, *chain("a", 20)), await plan(agent, *chain("b", 2))
    refusal = await agent.send("taskUpdate", **at(branch), changes={"parentId": trunk[-1]["id"]})
    assert problem_fields(refusal) == ["changes.parentId"]
    await agent.update(branch, parentId=trunk[-2]["id"])
    assert await agent.titles(claimable=True) == ["a19", "b1"]


async def test_an_owner_splits_its_task_and_completes_it_after_the_parts(agent, claimed):
    part = await agent.create(parentId=claimed["id"])
    assert await agent.task(claimed) == claimed
    refusal = await agent.send("taskComplete", **holding(claimed), outcome={"body": "Early"})
    assert refusal["code"] == "INVALID_STATE"
    await agent.complete(part)
    assert (await agent.complete(claimed))["status"] == "COMPLETED"


async def test_a_completion_that_loses_to_a_new_subtask_is_refused(sql, agent, claimed):
    completion = agent.send("taskComplete", **holding(claimed), outcome={"body": "Early"})
    _, refusal = await overlap(sql, agent.create(parentId=claimed["id"]), completion)
    assert refusal["code"] == "INVALID_STATE"
    assert await reasons(agent, await release(agent, claimed)) == {"SUBTASKS"}
