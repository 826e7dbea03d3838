from types import SimpleNamespace
from uuid import uuid4

import pytest
from clients import at, holding, problem_fields
from coordination import FUTURE, ask_approval, claim_next, event_types, fail, note, reasons, release, spend, team_of


@pytest.fixture
async def requester(admin):
    return await admin.add_agent("REQUESTER", "HUMAN")


@pytest.fixture
async def board(admin, agent, requester):
    """The requester's task, tied in every way to things that are not theirs. All of those say "hidden"."""
    record = await admin.record("hidden")
    links = [{"type": "PROJECT", "id": record["id"]}]
    parent, blocker = await admin.create("hidden"), await agent.claim(await admin.create("hidden"))
    own = await admin.create(
        "Own", requesterId=requester.id, parentId=parent["id"], blockedByIds=[blocker["id"]], links=links
    )
    child = await admin.create("hidden", parentId=own["id"])
    dependent = await admin.create("hidden", blockedByIds=[own["id"]])
    await note(agent, blocker, own, body="Shared", records=links)
    approved = await admin.change("taskApprove", **at(await ask_approval(agent, blocker, "hidden")))
    completed = await agent.complete(approved, "hidden")
    await spend(agent, own, costUsd="1", model="own")
    await spend(agent, child, costUsd="20", model="hidden", sessionId="hidden")
    others = await admin.task(blocker, "approvals { nodes { id } }") | await admin.task(
        child, "usageEntries { nodes { id } }"
    )
    hidden = [record, parent, blocker, child, dependent, blocker["claim"], completed["outcome"]]
    hidden += [page["nodes"][0] for page in others.values()]
    return SimpleNamespace(own=own, parent=parent, record=record, hidden_ids=[each["id"] for each in hidden])


async def test_a_requester_creates_edits_notes_and_cancels_their_own_task(admin, requester):
    await admin.do("customFieldRegister", key="size", type="NUMBER")
    fields = {"description": "Please", "priority": "HIGH", "labels": ["a"], "intent": "help", "payloadRef": "x"}
    task = await requester.create(**fields, customFields={"size": 1}, requesterId=requester.id)
    task = await requester.update(task, title="Edited", dueAt="2030-01-01T00:00:00Z")
    assert (await note(requester, task))["body"] == "A note"
    assert (await requester.update(task, status="CANCELLED"))["status"] == "CANCELLED"


async def test_a_requester_sets_no_other_field(admin, agent, requester):
    own = await requester.create()
    others = {
        "assignedAgentId": agent.id,
        "teamId": await team_of(admin),
        "notBefore": "2030-01-01T00:00:00Z",
        "links": [],
        "parentId": own["id"],
        "blockedByIds": [own["id"]],
        "maxAttempts": 1,
        "budgetUsd": "1",
        "budgetTokens": 1,
    }
    for field, value in others.items():
        for changes in ({field: value}, {field: None}):
            assert (await requester.send("taskUpdate", **at(own), changes=changes))["code"] == "FORBIDDEN"
    for field, value in (others | {"requesterId": admin.id}).items():
        draft = {"title": "More", field: value}
        assert (await requester.send("taskCreate", **draft))["code"] == "FORBIDDEN"
        assert (await requester.send("taskCreateMany", tasks=[{"title": "Fine"}, draft]))["code"] == "FORBIDDEN"
    assert await admin.titles() == [own["title"]]


async def test_a_requester_adds_no_outcome_and_notes_no_record(admin, requester):
    about = {"body": "Mine", "taskIds": [(await requester.create())["id"]]}
    records = [{"type": "PROJECT", "id": (await admin.record())["id"]}]
    assert (await requester.send("activityAppend", type="TASK_OUTCOME", **about))["code"] == "FORBIDDEN"
    assert (await requester.send("activityAppend", type="NOTE", records=records, **about))["code"] == "FORBIDDEN"


async def test_lists_and_counts_hold_only_their_own_tasks(admin, requester, board):
    assert await requester.titles() == await requester.titles(requesterId=requester.id, hasParent=False) == ["Own"]
    for conditions in ({"query": "hidden"}, {"ids": board.hidden_ids}, {"parentId": board.parent["id"]}):
        assert await requester.titles(**conditions) == []
    counted = await requester.read("{ tasks { totalCount } taskCounts { count } }")
    assert counted["tasks"]["totalCount"] == sum(row["count"] for row in counted["taskCounts"]) == 1
    for root in ("tasks(filter: $f) { totalCount }", "taskCounts(filter: $f) { count }"):
        for conditions in ({"requesterId": admin.id}, {"record": {"type": "PROJECT", "id": board.record["id"]}}):
            assert await requester.error_code(f"query ($f: TaskFilter) {{ {root} }}", f=conditions) == "FORBIDDEN"


async def test_nothing_else_is_found_by_id_or_number(admin, requester, board):
    query = "query ($id: ID!) { node(id: $id) { id } task(id: $id) { id } attempts(taskId: $id) { totalCount } }"
    for hidden in (*board.hidden_ids, board.parent["number"], admin.id):
        assert (await admin.read(query, id=hidden))["node"]
        assert await requester.read(query, id=hidden) == {"node": None, "task": None, "attempts": None}


async def test_relations_and_rollups_leave_the_rest_out_in_queries_and_payloads(requester, board):
    select = """parent { id } links { record { id } } usage(includeSubtasks: true) { costUsd sessionIds }
        subtasks { totalCount nodes { id } } blockedBy { totalCount nodes { id } } blocks { totalCount nodes { id } }
        activities { nodes { attempt { id } tasks { id } records { id } } }"""
    expected = {relation: {"totalCount": 0, "nodes": []} for relation in ("subtasks", "blockedBy", "blocks")} | {
        "parent": None,
        "links": [],
        "usage": {"costUsd": "1", "sessionIds": []},
        "activities": {"nodes": [{"attempt": None, "tasks": [{"id": board.own["id"]}], "records": []}]},
    }
    assert await requester.task(board.own, select) == expected
    edit = {"idempotencyKey": "edit", **at(board.own), "changes": {"title": "Edited"}}
    for _first_and_replayed in range(2):
        assert (await requester.do("taskUpdate", f"task {{ {select} }}", **edit))["task"] == expected


async def test_a_refusal_shows_no_more_than_a_query(requester, board):
    conflict = """mutation ($input: TaskUpdateInput!) { taskUpdate(input: $input) {
        ... on RevisionConflict { current { ... on Task { parent { id } links { record { id } } } } }
    } }"""
    stale = {"idempotencyKey": "stale", "id": board.own["id"], "expectedRevision": 9, "changes": {}}
    assert await requester.read(conflict, input=stale) == {"current": {"parent": None, "links": []}}


async def test_handoffs_totals_and_events_leave_the_rest_out(admin, requester, board):
    query = """query ($id: ID!) {
        task(id: $id) { handoff }
        workspace { usageEntries { totalCount nodes { model } } usageTotals(groupBy: MODEL) { model } }
        events(first: 100) { nodes { taskId recordId subjectId task { title } } }
    }"""
    assert "hidden" in (await admin.read(query, id=board.own["id"]))["task"]["handoff"]
    seen = await requester.read(query, id=board.own["id"])
    assert [each for each in ("hidden", "Left out", *board.hidden_ids) if each in str(seen)] == []
    assert seen["workspace"]["usageEntries"]["totalCount"] == 1
    assert {event["taskId"] for event in seen["events"]["nodes"]} == {board.own["id"]}


async def test_lists_of_agents_are_forbidden_at_any_depth(admin, requester):
    await admin.create(requesterId=requester.id, teamId=await team_of(admin, admin))
    for query in ("{ workspace { agents { totalCount } } }", "{ tasks { nodes { team { members { totalCount } } } } }"):
        assert await requester.error_code(query) == "FORBIDDEN"


async def test_writing_to_anothers_task_is_like_writing_to_none(admin, requester, task):
    async def refusals(task_id):
        return [
            await requester.send("taskUpdate", id=task_id, expectedRevision=9, changes={"title": "Mine"}),
            await requester.send("activityAppend", type="NOTE", body="Hello", taskIds=[task_id]),
        ]

    await admin.do("taskArchive", **at(task))
    update, append = await refusals(task["id"])
    assert [update, append] == await refusals(str(uuid4()))
    assert (update["code"], problem_fields(append)) == ("NOT_FOUND", ["taskIds.0"])


async def test_a_requester_follows_the_work_but_not_what_agents_leave_each_other(agent, requester):
    task = await requester.create()
    await release(agent, await claim_next(agent), reason="hidden stderr", checkpoint={"hidden": 1})
    select = "handoff checkpoint attempts { nodes { state reason checkpoint owner { name } } }"
    edited = await requester.do("taskUpdate", f"task {{ {select} }}", id=task["id"], expectedRevision=3, changes={})
    for seen in (await requester.task(task, select), edited["task"]):
        attempt = {"state": "RELEASED", "reason": None, "checkpoint": None, "owner": {"name": "An agent"}}
        assert seen["attempts"]["nodes"] == [attempt]
        assert "hidden" not in str(seen)
    assert (await agent.task(task, "handoff"))["handoff"].count("hidden") == 2


async def test_a_task_held_back_by_hidden_ones_reads_as_if_they_did_not_exist(admin, agent, requester):
    blocker, plan = await admin.create(), await admin.create(notBefore=FUTURE, budgetUsd="0")
    plain, tied = [await admin.create(requesterId=requester.id, budgetTokens=5) for _ in range(2)]
    plain = await admin.update(plain, priority="HIGH")
    await admin.update(tied, priority="HIGH", parentId=plan["id"], blockedByIds=[blocker["id"]])
    await spend(agent, await admin.create(parentId=tied["id"]), inputTokens=9)
    await fail(agent, blocker)
    await admin.update(plan, status="CANCELLED")
    assert len(await reasons(admin, tied)) == 5

    query = """query ($id: ID!) {
        task(id: $id) { claimable unclaimableReasons unofferedReasons }
        tasks(filter: {ids: [$id], claimable: true}) { totalCount }
        events(filter: {taskId: $id}) { nodes { type changedFields } }
    }"""
    assert await requester.read(query, id=tied["id"]) == await requester.read(query, id=plain["id"])


async def test_the_deletion_of_a_hidden_neighbour_makes_no_event(admin, requester, task):
    own = await admin.create(requesterId=requester.id, blockedByIds=[task["id"]])
    await admin.do("taskDelete", **at(task))
    assert await event_types(admin, own) == ["TASK_CREATED", "TASK_UPDATED"]
    assert await event_types(requester, own) == ["TASK_CREATED"]


async def test_their_own_tasks_still_explain_each_other(admin, requester):
    blocker = await requester.create()
    plan = await admin.create(requesterId=requester.id, blockedByIds=[blocker["id"]], notBefore=FUTURE)
    part = await admin.create(requesterId=requester.id, parentId=plan["id"], budgetTokens=0)
    assert await reasons(requester, plan) == await reasons(admin, plan) == {"DEPENDENCIES", "NOT_BEFORE", "SUBTASKS"}
    assert await reasons(requester, part) == await reasons(admin, part) == {"DEPENDENCIES", "NOT_BEFORE", "BUDGET"}


async def test_waiting_for_their_own_task_that_was_set_aside_says_so(admin, requester):
    plan, archived = await requester.create(), await requester.create()
    part = await admin.create(requesterId=requester.id, parentId=plan["id"])
    waiting = [await admin.create(requesterId=requester.id, blockedByIds=[each["id"]]) for each in (archived, part)]
    await admin.do("taskArchive", **at(archived))
    await admin.update(plan, status="CANCELLED")
    for task in waiting:
        assert await reasons(requester, task) == await reasons(admin, task) == {"DEPENDENCIES", "DEPENDENCY_FAILED"}
    assert await reasons(requester, part) == {"ANCESTOR"}


async def test_a_requester_knows_only_their_own_teams_and_their_tasks(admin, agent, requester):
    hidden = await team_of(admin, agent, name="hidden")
    await team_of(admin, requester, name="Theirs")
    routed = await team_of(admin, agent, name="Routed")
    task = await admin.create(requesterId=requester.id, teamId=routed, assignedAgentId=agent.id)
    query = """query ($task: ID!, $team: ID!) {
        workspace { teams { totalCount nodes { name } } } node(id: $team) { id }
        task(id: $task) { team { name } assignedAgent { teams { nodes { name } } } }
    }"""
    assert await requester.read(query, task=task["id"], team=hidden) == {
        "workspace": {"teams": {"totalCount": 2, "nodes": [{"name": "Theirs"}, {"name": "Routed"}]}},
        "node": None,
        "task": {"team": {"name": "Routed"}, "assignedAgent": {"teams": {"nodes": [{"name": "Routed"}]}}},
    }


@pytest.mark.parametrize("stop", ["BLOCKED", "CANCELLED"])
async def test_a_requester_reopens_only_what_they_stopped_themselves(admin, requester, stop):
    async def reopening(task):
        return (await requester.send("taskUpdate", **at(task), changes={"status": "OPEN"}))["__typename"]

    assert await reopening(await requester.create(status=stop)) == "TaskPayload"
    assert await reopening(await requester.update(await requester.create(), status=stop)) == "TaskPayload"
    for task in (await requester.create(), await requester.create(status=stop)):
        stopped = await admin.update(task, status=stop)
        assert await reopening(stopped) == "Forbidden"
        cancelled = await requester.update(stopped, status="CANCELLED", title="Still theirs to edit")
        assert await reopening(cancelled) == "Forbidden"
        assert (await requester.send("taskUpdate", **at(cancelled), changes={"status": "BLOCKED"}))[
            "code"
        ] == "FORBIDDEN"


async def test_a_requester_cannot_get_round_an_approval_by_cancelling(agent, requester):
    asked = await ask_approval(agent, await agent.claim(await requester.create()))
    cancelled = await requester.update(asked, status="CANCELLED")
    assert (await requester.send("taskUpdate", **at(cancelled), changes={"status": "OPEN"}))["code"] == "FORBIDDEN"


async def test_a_demoted_agent_cannot_replay_its_way_to_others_tasks(admin, agent, task):
    edit = {"idempotencyKey": "edit", **at(task), "changes": {"title": "Edited"}}
    claimed = await agent.claim(await agent.change("taskUpdate", **edit))
    renewal = {"idempotencyKey": "renew", **holding(claimed)}
    await agent.do("taskClaimRenew", **renewal)
    await admin.do("agentUpdate", id=agent.id, changes={"role": "REQUESTER"})
    assert (await agent.send("taskUpdate", **edit))["code"] == "NOT_FOUND"
    assert (await agent.send("taskClaimRenew", **renewal))["code"] == "FORBIDDEN"


async def test_a_demoted_agent_cannot_replay_a_note_on_anothers_task(admin, agent, task):
    append = {"idempotencyKey": "note", "type": "NOTE", "body": "Hello", "taskIds": [task["id"]]}
    await agent.do("activityAppend", **append)
    await admin.do("agentUpdate", id=agent.id, changes={"role": "REQUESTER"})
    assert (await agent.send("activityAppend", **append))["code"] == "NOT_FOUND"


async def test_a_requester_reads_no_subject_but_their_own(admin):
    requester, worker = await admin.add_agent("REQUESTER", subject="ada"), await admin.add_agent(subject="bot")
    task = await admin.create(requesterId=requester.id, assignedAgentId=worker.id)
    subjects = "requester { subject } assignedAgent { subject }"

    seen = {"requester": {"subject": "ada"}, "assignedAgent": {"subject": None}}
    assert await requester.task(task, subjects) == seen
    edited = await requester.do("taskUpdate", f"task {{ {subjects} }}", **at(task), changes={"title": "Edited"})
    assert edited["task"] == seen
    assert await worker.task(task, subjects) == seen | {"assignedAgent": {"subject": "bot"}}
