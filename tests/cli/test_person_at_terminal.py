"""The local admin's token stands in for what only a person may decide only when a person agrees."""

import asyncio
from subprocess import PIPE

import pytest
from claimboard.cli import local_access, local_servers
from clients import at, holding
from servers import COMMAND
from terminals import QUESTION, Terminal, url_of


@pytest.fixture
def terminal(admin, tmp_path):
    """With no token, beside a local server."""
    local_access.write(tmp_path, local_access.ADMIN_TOKEN, admin.token)
    local_access.write(tmp_path, local_access.WORKSPACE_ID, admin.workspace_id)
    with local_servers.advertised(tmp_path, url_of(admin.http)):
        yield Terminal(data_dir=tmp_path)


@pytest.fixture
async def asked(agent, claimed):
    return await agent.change("taskRequestApproval", **holding(claimed), reason="May I drop\x1b[2J the table?")


async def last_event(admin):
    return await admin.read("{ events(direction: DESC, first: 1) { nodes { id } } }")


async def test_no_way_to_a_person_s_powers_is_open_without_one(admin, asked, terminal, new_workspace, tmp_path):
    await admin.add_agent(kind="HUMAN", name="Ada")
    await admin.add_agent(role="ADMIN", name="Steward")
    plan = await admin.create(budgetTokens=1)
    step = await admin.create(parentId=(await admin.create(parentId=plan["id"]))["id"])
    reviewed = await admin.create(review="HUMAN")
    await Terminal.of(await new_workspace()).text("export", export := tmp_path / "board.jsonl")
    commands = [
        ["approve", asked["number"]],
        ["reject", asked["number"], "-m", "No"],
        ["reject", reviewed["number"], "-m", "Before any work"],
        ["request-changes", asked["number"], "-m", "Again"],
        ["answer", asked["number"], "-m", "Yes"],
        ["edit", reviewed["number"], "--review", "anyone"],
        ["create", "Part", "--parent", reviewed["number"], "--review", "none"],
        ["agent", "create", "Me too", "--kind", "human"],
        ["agent", "create", "Me too", "--role", "admin"],
        ["agent", "edit", "An agent", "--role", "admin"],
        ["agent", "edit", "Ada", "--subject", "someone-else"],
        ["agent", "replace-token", "me"],
        ["agent", "replace-token", "Ada"],
        ["agent", "replace-token", "Steward"],
        ["agent", "revoke", "Ada"],
        ["workspace", "replace-token"],
        ["import", export],
        ["edit", step["number"], "--clear", "parent"],
        ["edit", step["number"], "--parent", asked["number"]],
    ]
    before = await last_event(admin)
    for command in commands:
        ran = await terminal.run(*command, stdin="y\n")
        assert (ran.status, ran.out, "Only a person may" in ran.err) == (6, "", True), command
        assert not any(hint in ran.err for hint in ("CLAIMBOARD", "admin-token", "terminal"))
    assert await last_event(admin) == before


async def test_whoever_approves_is_shown_the_input(agent, terminal):
    claimed = await agent.claim(await agent.create(input={"table": "orders"}))
    await agent.do("taskRequestApproval", **holding(claimed), reason="May I drop it?")
    async with terminal.on_screen("approve", claimed["number"]) as screen:
        assert '{"table": "orders"}' in await screen.until(QUESTION)
        assert await screen.answer("y") == 0


async def test_whoever_accepts_work_is_shown_the_evidence(admin, agent, terminal):
    task = await agent.complete(await admin.create(review="HUMAN"), "All 12 tests pass")
    async with terminal.on_screen("approve", task["number"]) as screen:
        assert "All 12 tests pass" in await screen.until(QUESTION)
        assert await screen.answer("y") == 0
    assert (await admin.task(task))["status"] == "COMPLETED"


async def test_whoever_answers_is_shown_the_question_and_its_options(admin, agent, claimed, terminal):
    await agent.do("taskAsk", **holding(claimed), question="Which currency?", options=["Euro", "Yen"])
    async with terminal.on_screen("answer", claimed["number"], "-m", "Yen") as screen:
        shown = await screen.until(QUESTION)
        assert all(part in shown for part in ("Which currency?", "- Euro", "- Yen"))
        assert await screen.answer("y") == 0
    answered = await admin.task(claimed, "status approvals { nodes { decision } }")
    assert answered == {"status": "OPEN", "approvals": {"nodes": [{"decision": "Yen"}]}}


async def test_ordinary_scripts_need_no_person(admin, terminal, tmp_path):
    plan = await admin.create(budgetTokens=1)
    part, step = [await admin.create(parentId=plan["id"]) for _ in range(2)]
    (backlog := tmp_path / "tasks.csv").write_text("title,status\nFrom a tracker,open\n")
    await asyncio.gather(
        terminal.text("import", backlog),
        terminal.text("edit", step["number"], "--parent", part["number"]),
        terminal.text("agent", "create", "Scout"),
        terminal.text("create", "Checked", "--review", "human"),
    )
    for command in (["edit", "Scout", "--name", "Spy"], ["replace-token", "Spy"], ["revoke", "Spy"]):
        await terminal.text("agent", *command)


async def test_a_token_that_is_given_needs_no_person(admin, asked, terminal):
    terminal.environment["CLAIMBOARD_TOKEN"] = admin.token
    assert (await terminal.json("approve", asked["number"]))["status"] == "OPEN"
    assert (await terminal.json("agent", "create", "Ada", "--kind", "human"))["token"]


@pytest.mark.parametrize(("verb", "status"), [("approve", "OPEN"), ("reject", "REJECTED")])
async def test_a_person_sees_the_request_and_decides(admin, asked, terminal, verb, status):
    async with terminal.on_screen(verb, asked["number"], "-m", "Read it") as screen:
        shown = await screen.until(QUESTION)
        assert all(part in shown for part in ("A task", "An agent", "May I drop\\x1b[2J the table?"))
        assert await screen.answer("y") == 0
    assert (await admin.task(asked))["status"] == status


async def test_what_was_typed_before_the_question_is_no_answer(admin, asked, terminal):
    async with terminal.on_screen("approve", asked["number"], typed_ahead="y\n") as screen:
        assert await screen.answer("") == 6
    assert await admin.task(asked) == asked


async def test_a_decision_lands_only_on_what_was_shown(admin, agent, asked, terminal):
    async with terminal.on_screen("approve", asked["number"]) as screen:
        await screen.until(QUESTION)
        withdrawn = await agent.change("taskUpdate", **at(asked), changes={"status": "CANCELLED"})
        claimed = await agent.claim(await agent.update(withdrawn, status="OPEN"))
        swapped = await agent.change("taskRequestApproval", **holding(claimed), reason="And the backups?")
        assert await screen.answer("y") == 4
    assert await admin.task(asked) == swapped


@pytest.mark.parametrize(
    ("variables", "shell"),
    [({}, {"controlling": False}), ({}, {"stderr": PIPE}), ({"CLAIMBOARD_CLAIM_ID": "any"}, {})],
    ids=["only a pseudo-terminal", "output captured beside a person", "a worker's command"],
)
async def test_an_agent_s_shell_is_not_asked(asked, terminal, variables, shell):
    terminal.environment |= variables
    async with terminal.on_screen("approve", asked["number"], **shell) as screen:
        assert await asyncio.wait_for(screen.ended(), 60) == 6


async def test_a_worker_s_command_cannot_approve_its_own_request(admin, task, terminal):
    script = """
        test "$CLAIMBOARD_ATTEMPT_NUMBER" = 1 || exit 0
        "$0" request-approval -m "May I?" && env -u CLAIMBOARD_TOKEN -u CLAIMBOARD_CLAIM_ID "$0" approve
    """
    async with terminal.on_screen("work", "--until-empty", "--", "sh", "-c", script, COMMAND) as screen:
        await screen.until("Only a person may approve")
        assert await screen.ended() == 0
    assert (await admin.task(task))["status"] == "AWAITING_APPROVAL"
