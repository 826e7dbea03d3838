"""Files in and out of a real server."""

import csv
import json

import pytest
import servers
from claimboard.client.transfer import batches
from claimboard.client.transfer.backlog import Unreadable
from clients import at, holding, problem_fields
from coordination import archive, ask_approval, note, spend, team_of
from transfers import comparable, exported, imported
from transfers import target as target


@pytest.fixture
async def busy(admin, agent, rival, expire):
    """A workspace with something of every kind."""
    await admin.do("workspaceUpdate", changes={"name": "Busy", "defaultMaxAttempts": 2})
    await admin.do("customFieldRegister", key="size", type="SELECT", options=["S", "L"])
    await admin.do("customFieldRegister", key="old", type="NUMBER")
    await admin.add_agent("READER", "HUMAN", subject="ada")
    team, record = await team_of(admin, agent), await admin.record(description="About", externalRef="p-1")
    link = [{"type": "PROJECT", "id": record["id"]}]
    await admin.do("taskDelete", **at(await admin.create("Leaves a gap")))
    plan = await admin.create("Plan", budgetUsd="1", links=link, teamId=team, customFields={"size": "S", "old": 1})
    first, second = [await rival.create(title, parentId=plan["id"], labels=["x"]) for title in ("First", "Second")]
    await admin.create("Waits", blockedByIds=[second["id"]], assignedAgentId=rival.id, dueAt="2030-01-01T00:00:00Z")

    second, first = await agent.claim(second), await agent.claim(first)
    both = {"taskIds": [first["id"], second["id"]], "records": link, "sourceRefs": ["commit"]}
    outcome = (await agent.do("activityAppend", type="TASK_OUTCOME", body="Both done", **both))["activity"]
    await agent.do("usageRecord", taskId=first["id"], claimId=first["claim"]["id"], costUsd="1." + "1" * 30, model="m")
    for task in (first, second):
        await agent.change("taskComplete", **holding(task), outcomeId=outcome["id"])

    asked = await ask_approval(agent, await agent.claim(await admin.create("Asks")))
    changed = await admin.update(await admin.change("taskApprove", **at(asked), reason="Go"), title="Asks again")
    await ask_approval(agent, await agent.claim(changed))
    await agent.change("taskFail", **holding(await agent.claim(await admin.create("Fails"))), reason="Broken")
    tried = await agent.claim(await admin.create("Tried"))
    tried = await agent.change("taskClaimRenew", **holding(tried), checkpoint={"step": [1]})
    await expire(tried)
    await agent.change("taskClaimRelease", **holding(await agent.claim(tried)), status="OPEN", reason="Stuck")
    talked = await admin.create("Talked about")
    secret, *_ = [await note(agent, talked) for _ in range(10)]
    await admin.do("activityRedact", id=secret["id"], reason="Secret")
    await archive(admin, talked)
    await admin.do("activityAppend", type="NOTE", body="Only about the record", records=link)
    await admin.do("recordArchive", **at(record))
    await admin.do("customFieldRemove", key="old")
    await admin.do("agentRevoke", id=rival.id)
    return admin


@pytest.mark.parametrize("batch", [1, 500])
async def test_an_export_is_restored_whole_and_only_once(busy, target, monkeypatch, batch):
    monkeypatch.setattr(batches, "BATCH_ENTRIES", batch)
    original = await exported(busy)
    created, remarks = await imported(target, original)
    assert created == {"agents": 4, "teams": 1, "records": 1, "tasks": 8, "activities": 12, "usageEntries": 1}
    assert not remarks
    created, remarks = await imported(target, original)
    assert (created.total(), remarks) == (0, {})
    assert comparable(await exported(target)) == comparable(original)

    derived = """{ tasks(filter: {includeArchived: true}) { nodes {
        number unclaimableReasons attemptsExhausted checkpoint usage(includeSubtasks: true) { costUsd }
        approvals { nodes { state superseded } } attempts { nodes { number outcome { body } } }
    } } }"""
    assert await target.read(derived) == await busy.read(derived)
    assert (await target.create())["number"] == 10
    (asking,) = (await target.read("{ tasks(filter: {status: AWAITING_APPROVAL}) { nodes { id revision } } }"))["nodes"]
    assert (await target.change("taskApprove", **at(asking)))["status"] == "OPEN"


@pytest.mark.parametrize(
    "value", [False, 0, "", [], {}, [None, {"id": 1}], {"id": "x", "nodes": [], "taskRef": {"id": 1}, "a": None}]
)
async def test_json_is_restored_as_it_was(admin, agent, target, value):
    task = await agent.claim(await admin.create(input=value))
    await agent.do("taskClaimRelease", **holding(task), status="OPEN", reason="Later", checkpoint=value)
    await note(agent, task, data=value)
    await imported(target, await exported(admin))
    # As text, since 0 == False.
    restored = (await target.task({"id": 1}, "checkpoint"))["checkpoint"]
    assert json.dumps(restored, sort_keys=True) == json.dumps(value, sort_keys=True)
    in_order = await target.task({"id": 1}, "input activities { nodes { data } }")
    assert json.dumps(in_order) == json.dumps({"input": value, "activities": {"nodes": [{"data": value}]}})


async def test_attempts_are_exported_without_numbers(admin, agent):
    await agent.claim(await admin.create())
    (attempt,) = json.loads((await exported(admin)).split("\n")[1])["task"]["attempts"]
    assert attempt.keys() == {"externalId", "state", "claimedAt", "expiresAt", "ownerRef"}


async def test_every_nested_list_is_read_to_its_end(admin, agent, target):
    blockers = (await admin.do("taskCreateMany", tasks=[{"title": "Blocker"}] * 21))["tasks"]
    task, record = await admin.create(blockedByIds=[each["id"] for each in blockers]), await admin.record()
    for _ in range(21):
        await spend(agent, task, costUsd="1")
        await admin.do("activityAppend", type="NOTE", body="A note", records=[{"type": "PROJECT", "id": record["id"]}])
    members = [(await admin.add_agent()).id for _ in range(101)]
    await admin.do("teamCreate", name="Many", memberIds=members)
    created, _ = await imported(target, await exported(admin))
    assert (created["usageEntries"], created["activities"]) == (21, 21)
    assert await target.task({"id": 22}, "blockedBy { totalCount }") == {"blockedBy": {"totalCount": 21}}
    teams = await target.read("{ workspace { teams { nodes { members { totalCount } } } } }")
    assert teams == {"teams": {"nodes": [{"members": {"totalCount": 101}}]}}


async def test_the_spending_of_deleted_tasks_and_unpriced_tokens_are_restored(admin, agent, target):
    plan = await admin.create("Plan", budgetUsd="3")
    for task in (await admin.create(parentId=plan["id"]), await admin.create()):
        await spend(agent, task, costUsd="3", model="m")
        await admin.do("taskDelete", **at(task))
    await spend(agent, plan, inputTokens=9)
    await spend(agent, plan, inputTokens=2, costUsd="0")
    await imported(target, await exported(admin))
    totals = """{
        workspace { usageTotals { usage { costUsd unpricedTokens } } }
        task(id: 1) { unclaimableReasons usage(includeSubtasks: true) { costUsd } }
    }"""
    assert await target.read(totals) == {
        "workspace": {"usageTotals": [{"usage": {"costUsd": "6", "unpricedTokens": 9}}]},
        "task": {"unclaimableReasons": ["BUDGET"], "usage": {"costUsd": "3"}},
    }


@pytest.mark.parametrize(
    ("rounds", "checkpoint"), [(1_002, None), (140, "x" * 65_000), (20, [0] * 32_000)], ids=["many", "long", "dense"]
)
async def test_a_history_that_is_too_big_for_one_batch_is_restored_whole(admin, agent, target, rounds, checkpoint):
    task = await admin.create()
    for number in range(rounds):
        task = await agent.claim(task)
        if number == 3:
            evidence = await agent.do("activityAppend", type="TASK_OUTCOME", body="Early", taskIds=[task["id"]])
        if number == 5:
            await spend(agent, task, claimId=task["claim"]["id"], costUsd="1")
        task = await admin.change("taskApprove", **at(await ask_approval(agent, task, checkpoint=checkpoint)))
        if number == 7:
            task = await admin.update(task, title="Supersedes eight approvals")
    await agent.do("taskComplete", **holding(await agent.claim(task)), outcomeId=evidence["activity"]["id"])

    original = await exported(admin)
    for tasks_created in (1, 0):
        created, remarks = await imported(target, original)
        assert (created["tasks"], remarks) == (tasks_created, {})
    assert comparable(await exported(target)) == comparable(original)


async def test_history_that_follows_its_task_only_fills_gaps(admin):
    times = {"claimedAt": "2020-01-01T00:00:00Z", "expiresAt": "2020-01-01T01:00:00Z"}
    attempts = [{"externalId": str(n), "number": n, "state": "EXPIRED", "ownerRef": "a", **times} for n in (1, 2, 3)]
    owner = {"externalId": "a", "name": "Old", "kind": "AI", "role": "CONTRIBUTOR"}
    task = {"externalId": "t", "title": "Old", "attempts": [attempts[1]]}
    await admin.do("workspaceImport", source="s", agents=[owner], tasks=[task])

    later = [attempt | {"taskRef": "t"} for attempt in (attempts[0], attempts[0] | {"externalId": "twin"}, attempts[2])]
    result = await admin.do("workspaceImport", "created { attempts } remarks { field }", source="s", attempts=later)
    assert (result["created"], result["remarks"]) == (
        {"attempts": 1},
        [{"field": "attempts.1"}, {"field": "attempts.2"}],
    )
    assert (await admin.claim({"id": 1, "revision": 1}))["claim"]["attemptNumber"] == 3


async def test_an_attempt_is_refused_if_it_comes_both_within_its_task_and_after_it(admin):
    times = {"claimedAt": "2020-01-01T00:00:00Z", "expiresAt": "2020-01-01T01:00:00Z"}
    attempt = {"externalId": "x", "number": 2, "state": "EXPIRED", "ownerRef": "a", **times}
    owner = {"externalId": "a", "name": "Old", "kind": "AI", "role": "CONTRIBUTOR"}
    task, again = {"externalId": "t", "title": "Old", "attempts": [attempt]}, attempt | {"number": 1, "taskRef": "t"}
    refusal = await admin.send("workspaceImport", source="s", agents=[owner], tasks=[task], attempts=[again])
    assert problem_fields(refusal) == ["tasks.0.attempts"]


async def test_credentials_and_live_claims_stay_behind(admin, agent, claimed, target):
    text = await exported(admin)
    assert "cb_" not in text
    assert "token" not in text
    _, remarks = await imported(target, text)
    assert ["in progress" in message for message in remarks] == [True]
    assert await target.read('{ task(id: "1") { status claim { id } attempts { nodes { state } } } }') == {
        "status": "OPEN",
        "claim": None,
        "attempts": {"nodes": [{"state": "REVOKED"}]},
    }
    assert (await target.change("taskClaimNext"))["claim"]["attemptNumber"] == 2


async def test_a_workspace_in_use_keeps_its_settings_and_is_not_its_own_target(admin, task, target):
    await admin.do("workspaceUpdate", changes={"autoAssign": True})
    await target.create()
    text = await exported(admin)
    _, remarks = await imported(target, text)
    assert list(remarks.values()) == [["autoAssign"], ["line 2"]]
    assert await target.read("{ workspace { autoAssign } }") == {"autoAssign": False}
    with pytest.raises(Unreadable, match="Import it into another"):
        await imported(admin, text)


async def test_the_servers_refusal_names_the_line(admin, task, target):
    with pytest.raises(Unreadable, match="line 2: title must not be blank"):
        await imported(target, (await exported(admin)).replace("A task", " "))


async def test_an_interrupted_import_can_be_run_again(admin, monkeypatch):
    def interrupt(_count):
        raise InterruptedError

    monkeypatch.setattr(batches, "BATCH_ENTRIES", 2)
    text = "id,title,blocked by,comment\n1,a,2,Hello\n2,b,3,\n3,c,,"
    with pytest.raises(InterruptedError):
        await imported(admin, text, interrupt)
    created, _ = await imported(admin, text)
    assert (created["tasks"], created["activities"]) == (1, 1)
    assert (await admin.titles(), await admin.titles(claimable=True)) == (["a", "b", "c"], ["c"])


async def test_files_with_the_same_ids_do_not_collide_and_a_named_source_survives_a_new_title(admin):
    for title in ("a", "b"):
        await imported(admin, f"id,title\n1,{title}")
    await imported(admin, "title\ntwin\ntwin")
    await imported(admin, "id,title\n1,c", source="sheet")
    _, remarks = await imported(admin, "id,title\n1,renamed", source="sheet")
    assert await admin.titles() == ["a", "b", "c", "twin", "twin"]
    assert list(remarks.values()) == [["line 2"]]


def test_the_commands_take_csv_out_and_back_with_formulas_as_text(served, database_url, tmp_path):
    def run(*arguments, token=served.token):
        ran = servers.run(*map(str, arguments), url=served.url, token=token)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    sheet, out = tmp_path / "in.csv", tmp_path / "out.csv"
    sheet.write_text('id,title,labels,parent,blocked by,\x1b[2J\n1,=1+1,"[""a,b""]",,,x\n2,@b,-c,1,,\n3,c,,,"1,2",')
    assert "\x1b" not in run("import", sheet, "--dry-run")
    assert json.loads(run("import", sheet, "--json"))["created"] == 3
    run("export", out)
    with out.open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["title"], row["labels"], row["parent"], row["blocked_by"]) for row in csv.DictReader(file)]
    assert rows == [("'=1+1", '["a,b"]', "", ""), ("'@b", "'-c", "1", ""), ("c", "", "", "1, 2")]

    other = servers.create_workspace(database_url=database_url)["token"]
    run("import", out, token=other)
    assert run("export", "--format", "csv", token=other) == out.read_text("utf-8-sig")

    assert servers.run("export", str(out), url=served.url, token="wrong").returncode == 6
    assert "'=1+1" in out.read_text()
    assert sorted(tmp_path.iterdir()) == [sheet, out]
