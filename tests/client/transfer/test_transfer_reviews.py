"""Reviews, questions, instructions, reports and resources, through an export and through a backup."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from claimboard.client.transfer import batches
from claimboard.persistence.engine import backups, setup
from claimboard.resolvers.core.writes import new_id
from claimboard.server.app import create_app
from claimboard.server.settings import Settings
from clients import Client, at, holding
from coordination import ask_approval, code_of, instruct, release
from terminals import Terminal
from transfers import comparable, exported, imported, read
from transfers import target as target

FIRST_RELEASE = Path(__file__).parents[2] / "released" / "537131c"
EVERYTHING = """{
    workspace { defaultReview exclusiveAssignment }
    tasks(filter: {query: "Task"}, orderBy: {sort: CREATED_AT}) { nodes {
        number status review awaiting resources attemptsExhausted outcome { body }
        approvals { nodes { kind state reason options decision outcome { body data attempt { number } } } }
        attempts { nodes { number state isReview progress output reportedAt outcome { body } } }
        activities { nodes { type body author { name } attempt { number } } }
    } }
}"""


async def ask(agent, task):
    return await agent.change("taskAsk", **holding(await agent.claim(task)), question="Which?", options=["A", "B"])


async def send_back(reviewer, task):
    return await reviewer.change("taskRequestChanges", **at(task), reason="Add a test")


async def twin(target, name):
    """The imported agent of that name, with a new token."""
    agents = (await target.read("{ workspace { agents { nodes { id name } } } }"))["agents"]["nodes"]
    (id_,) = [agent["id"] for agent in agents if agent["name"] == name]
    return Client(target.http, (await target.do("agentTokenReplace", id=id_))["token"], id_, target.workspace_id)


@pytest.fixture
def serve_backup(empty_database_url, aiohttp_client):
    async def serve(file):
        await backups.restore(empty_database_url, file, new_id)
        url = await setup.prepare(empty_database_url)
        return await aiohttp_client(create_app(Settings(background_jobs=False), url))

    return serve


@pytest.fixture
async def board(admin, agent, rival):
    await admin.do("workspaceUpdate", changes={"defaultReview": "ANYONE", "exclusiveAssignment": True})
    plan = await admin.create("Task with a strict review", review="HUMAN")
    await admin.create("Task with less than its parent", parentId=plan["id"], review="NONE")
    await agent.complete(await admin.create("Task with no review", review="NONE"))

    rounds = await agent.claim(await admin.create("Task of several rounds", resources=["a.py", "b.py"], maxAttempts=2))
    await agent.do("attemptReport", id=rounds["id"], claimId=rounds["claim"]["id"], progress="Half", output="1\n2\n")
    rounds = await send_back(rival, await rival.claim(await agent.complete(rounds, "First")))
    await instruct(admin, rounds)
    await rival.change("taskApprove", **at(await rival.claim(await agent.complete(rounds, "Second"))))

    rejected = await agent.complete(await admin.create("Task that is rejected"))
    await admin.do("taskReject", **at(rejected), reason="No")
    await admin.do("taskReject", **at(await admin.create("Task that is never begun")), reason="No")
    await admin.update(await agent.complete(await admin.create("Task that is withdrawn")), status="CANCELLED")
    asking = await ask_approval(agent, await agent.claim(await admin.create("Task that asks")))
    asking = await ask(agent, await admin.change("taskApprove", **at(asking)))
    asking = await ask(agent, await admin.change("taskAnswer", **at(asking), answer="A"))

    waiting = await agent.claim(await admin.create("Task that awaits review"))
    waiting = await agent.change("taskComplete", **holding(waiting), outcome={"body": "It works", "data": {"tests": 3}})
    return SimpleNamespace(asking={"id": asking["number"], "revision": asking["revision"]}, waiting=waiting)


@pytest.mark.parametrize(("entries", "size"), [(500, 1_000_000), (1, 1)], ids=["together", "every history apart"])
async def test_a_board_with_all_of_them_is_restored(admin, board, target, monkeypatch, entries, size):
    monkeypatch.setattr(batches, "BATCH_ENTRIES", entries)
    monkeypatch.setattr(batches, "_BATCH_BYTES", size)
    original = await exported(admin)
    for tasks_created in (9, 0):
        created, remarks = await imported(target, original)
        assert (created["tasks"], remarks) == (tasks_created, {})
    assert await target.read(EVERYTHING) == await admin.read(EVERYTHING)
    assert comparable(await exported(target)) == comparable(original)

    author, reviewer = await twin(target, "An agent"), await twin(target, "A rival")
    waiting = await target.task({"id": board.waiting["number"]})
    assert await code_of(author, "taskClaim", **at(waiting)) == "FORBIDDEN"
    await reviewer.do("taskApprove", **at(waiting))
    assert await target.task(waiting, "status outcome { body data }") == {
        "status": "COMPLETED",
        "outcome": {"body": "It works", "data": {"tests": 3}},
    }
    assert (await target.change("taskAnswer", **at(board.asking), answer="B"))["assignedAgent"] == {"id": author.id}


async def test_large_rounds_are_split_and_an_early_author_still_cannot_review(admin, agent, rival, target):
    task = await admin.create("Task", review="ANYONE", maxAttempts=50)
    task = await send_back(admin, await rival.complete(task, "Early"))
    for number in range(30):
        task = await send_back(admin, await agent.complete(task, f"{number} " + "🙂" * 99_000))
    await agent.complete(task, "Last")

    original = await exported(admin)
    await imported(target, original)
    assert comparable(await exported(target)) == comparable(original)
    task = await target.task({"id": 1})
    assert await code_of(await twin(target, "A rival"), "taskApprove", **at(task)) == "FORBIDDEN"
    await target.do("taskApprove", **at(task))
    assert await target.task(task, "outcome { body }") == {"outcome": {"body": "Last"}}


@pytest.mark.parametrize("size", [1_000_000, 1], ids=["together", "its history apart"])
async def test_an_ai_that_only_worked_on_it_still_cannot_review(admin, agent, rival, target, monkeypatch, size):
    monkeypatch.setattr(batches, "_BATCH_BYTES", size)
    await agent.complete(await release(rival, await rival.claim(await admin.create(review="ANYONE"))))
    await imported(target, await exported(admin))
    worker = await twin(target, "A rival")
    assert await code_of(worker, "taskApprove", **at(await target.task({"id": 1}))) == "FORBIDDEN"


async def test_each_submitter_of_one_outcome_still_cannot_review(admin, agent, rival, target):
    person, task = await admin.add_agent(kind="HUMAN", name="A person"), await admin.create(review="ANYONE")
    outcome = (await rival.do("activityAppend", type="TASK_OUTCOME", body="Done", taskIds=[1]))["activity"]
    task = await person.change("taskComplete", **holding(await person.claim(task)), outcomeId=outcome["id"])
    await agent.do("taskComplete", **holding(await agent.claim(await send_back(admin, task))), outcomeId=outcome["id"])
    await imported(target, await exported(admin))
    submitter = await twin(target, "A person")
    assert await code_of(submitter, "taskApprove", **at(await target.task({"id": 1}))) == "FORBIDDEN"


async def test_a_batch_has_room_for_all_of_its_tasks_outcomes(admin, agent, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ENTRIES", 3)
    for _ in range(3):
        await agent.complete(await send_back(admin, await agent.complete(await admin.create(review="HUMAN"))))
    cut = batches.batches(read(await exported(admin)))
    assert [len(batch["activities"]) for batch in cut if "tasks" in batch] == [2, 2, 2]


async def test_tasks_that_the_first_release_exported_are_recognised_in_todays_export(target, serve_backup):
    token = json.loads((FIRST_RELEASE / "answers.json").read_text())["tokens"]["admin"]
    upgraded = Client(await serve_backup(FIRST_RELEASE / "board.backup"), token, None, None)
    await imported(target, (FIRST_RELEASE / "export.jsonl").read_text())
    created, remarks = await imported(target, await exported(upgraded))
    changed = [where for message, found in remarks.items() if "differently" in message for where in found]
    # That one really has changed: upgrading found its approval to be superseded.
    assert (created.total(), changed) == (0, ["line 9"])


async def test_a_backup_keeps_a_review_claim_a_resource_and_an_instruction_in_force(
    admin, agent, rival, board, database_url, serve_backup, tmp_path
):
    reviewing = await rival.claim(board.waiting)
    held = await agent.claim(await admin.create("Task that holds", resources=["c.py"]))
    instruction, wanting = await instruct(admin, held), await admin.create("Task that wants", resources=["c.py"])
    before = await admin.read(EVERYTHING)
    await Terminal(database_url=database_url).text("backup", file := tmp_path / "board.backup")
    http = await serve_backup(file)
    admin, agent, rival = (client.through(http) for client in (admin, agent, rival))

    assert await admin.read(EVERYTHING) == before
    assert (await (await admin.add_agent()).send("taskClaim", **at(reviewing)))["reasons"] == ["CLAIMED"]
    assert (await rival.change("taskApprove", **at(reviewing)))["status"] == "COMPLETED"
    assert (await rival.send("taskClaim", **at(wanting)))["reasons"] == ["RESOURCE"]
    done = holding(held) | {"outcome": {"body": "Done"}}
    assert await code_of(agent, "taskComplete", **done) == "INVALID_STATE"
    await agent.do("taskComplete", **done, readThrough=instruction["id"])
    await rival.claim(wanting)
