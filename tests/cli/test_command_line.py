import asyncio
import json
import re
import signal
import subprocess
import sys
from typing import get_args

import pytest
import servers
from claimboard.cli import local_access, local_servers
from claimboard.cli.editing_commands import Clearable
from clients import JSON_VALUES, at, holding
from coordination import instruct, note, team_of
from terminals import Terminal, line_with, url_of


@pytest.fixture
def terminal(admin):
    return Terminal.of(admin)


@pytest.fixture
def local(admin, tmp_path):
    """A data directory as a local server keeps it."""
    local_access.write(tmp_path, local_access.ADMIN_TOKEN, admin.token)
    with local_servers.advertised(tmp_path, url_of(admin.http)):
        yield tmp_path


async def test_a_task_goes_from_creation_to_completion(terminal):
    number = (await terminal.json("create", "Ship it", "-d", "-", stdin="From a pipe"))["number"]
    await terminal.text("claim", number)
    await terminal.text("renew", number, "--checkpoint", '{"page": 3}')
    await terminal.text("release", f"#{number}", "-m", "Lunch")
    assert "Lunch" in await terminal.text("next")
    await terminal.text("complete", number, "-m", "Shipped", "--ref", "commit 4f2a")
    page = await terminal.text("show", number)
    assert all(part in page for part in ("completed", "From a pipe", "Shipped", "commit 4f2a", '"page": 3', "Lunch"))


async def test_input_is_set_shown_and_cleared(admin, terminal):
    task = await terminal.json("create", "Ship it", "--input", "-", stdin="false")
    assert "Input\n  false" in await terminal.text("show", task["number"])
    for text in map(json.dumps, JSON_VALUES):
        assert json.dumps((await terminal.json("edit", task["number"], "--input", text))["input"]) == text
    for clearing in (["--clear", "input"], ["--input", "null"]):
        assert (await terminal.json("edit", (await admin.create(input=1))["number"], *clearing))["input"] is None


@pytest.mark.parametrize("name", [name for name in get_args(Clearable) if name != "labels"])
async def test_a_field_cannot_be_both_cleared_and_set(admin, task, terminal, name):
    option = {"links": "link", "resources": "resource"}.get(name, name)
    value = {"due": "2030-01-31", "not-before": "2030-01-31", "description": ""}.get(name, "0")
    ran = await terminal.run("edit", task["number"], "--clear", name, f"--{option}", value)
    assert (ran.status, f"--clear {name} contradicts" in ran.err) == (2, True)
    assert (await admin.task(task))["revision"] == task["revision"]


async def test_clearing_labels_while_adding_one_replaces_them(admin, terminal):
    number = (await admin.create(labels=["old"]))["number"]
    assert (await terminal.json("edit", number, "--clear", "labels", "--label", "new"))["labels"] == ["new"]


async def test_every_field_can_be_cleared_while_another_is_set(task, terminal):
    clearing = [f"--clear={name}" for name in get_args(Clearable)]
    assert (await terminal.json("edit", task["number"], *clearing, "--priority", "high"))["priority"] == "HIGH"


async def test_data_is_given_and_shown(admin, task, terminal):
    await note(admin, await admin.claim(task), data=[])
    assert (await terminal.json("complete", task["number"], "-m", "Done", "--data", "0"))["outcome"]["data"] == 0
    page = await terminal.text("show", task["number"])
    assert all(part in page for part in ("Outcome data\n  0", "A note  []"))


@pytest.mark.parametrize("text", ["{a: 1}", "", "NaN", "1e999"])
async def test_bad_json_is_refused(admin, terminal, text):
    ran = await terminal.run("create", "Ship it", "--input", text)
    assert (ran.status, "this is not JSON" in ran.err, await admin.titles()) == (2, True, [])


async def test_a_task_that_is_offered_to_no_one_says_why(admin, terminal):
    task = await admin.create(teamId=await team_of(admin))
    assert re.search(r"Held back +empty_team", await terminal.text("show", task["number"]))


async def test_things_are_named_as_people_name_them(admin, agent, terminal):
    record = await admin.record("Apollo")
    await admin.do("customFieldRegister", key="points", type="NUMBER")
    named = ["--link", "apollo", "--assignee", "an agent", "--field", "points=3", "--due", "2030-01-31"]
    task = await terminal.json("create", "Launch", "-l", "a", "-l", "b", *named)
    assert (task["links"][0]["record"]["id"], task["assignedAgent"]["id"]) == (record["id"], agent.id)
    assert (task["customFields"], task["dueAt"]) == ({"points": 3}, "2030-01-31T23:59:59+00:00")
    changes = ["-l", "c", "--remove-label", "a", "--clear", "due", "--field", "points="]
    edited = await terminal.json("edit", task["number"], *changes)
    assert edited == edited | {"labels": ["b", "c"], "dueAt": None, "customFields": {}, "links": task["links"]}
    assert "Launch" in await terminal.text("brief", "Apollo")


async def test_a_list_is_most_urgent_first_and_says_when_there_is_more(admin, terminal):
    await admin.complete(await admin.create("Finished", priority="EMERGENCY"))
    await admin.do("taskCreateMany", tasks=[{"title": "Calm", "labels": ["x"]}, {"title": "Hot", "priority": "HIGH"}])
    cut = await terminal.run("list", "-n", 1)
    assert [line.split()[-1] for line in cut.out.splitlines()] == ["TITLE", "Hot"]
    assert "--limit 0" in cut.err
    assert [task["title"] for task in await terminal.json("list", "--all", "-n", 0)] == ["Finished", "Hot", "Calm"]
    assert [task["title"] for task in await terminal.json("list", "-l", "x")] == ["Calm"]


async def test_control_characters_are_spelled_out(admin, terminal):
    hostile = "a\x1b]0;title\x07\x9b2J\u202e\rb"
    task = await admin.create(hostile, description=hostile, labels=[hostile])
    commands = (["list"], ["show", task["number"]], ["show", task["number"], "--handoff"], ["list", "--json"])
    for printed in await asyncio.gather(*(terminal.text(*command) for command in commands)):
        assert "0;title" in printed
        assert printed.replace("\n", "").isprintable()


async def test_exit_codes_say_what_went_wrong(admin, claimed, terminal):
    stranger = Terminal(url=f"{url_of(admin.http)}/graphql", token="unknown")
    runs = {
        2: terminal.run("create", " "),
        3: terminal.run("show", 999),
        4: terminal.run("complete", claimed["number"], "-m", "Not mine"),
        5: terminal.run("next"),
        6: stranger.run("list"),
    }
    for status, ran in zip(runs, await asyncio.gather(*runs.values()), strict=True):
        assert (ran.status, ran.out, ran.err[:12]) == (status, "", "claimboard: ")


async def test_a_person_approves(agent, claimed, terminal):
    await agent.do("taskRequestApproval", **holding(claimed), reason="May I?")
    assert (await terminal.run("approve", claimed["number"], "--revision", claimed["revision"])).status == 4
    assert (await terminal.json("approve", claimed["number"]))["status"] == "OPEN"


async def test_watch_prints_events_until_interrupted(admin, terminal):
    async with terminal.start("watch", "--json", "--type", "task_claimed") as watcher:
        await line_with(watcher.stderr, "Watching")
        await admin.claim(await admin.create("Seen"))
        event = json.loads(await watcher.stdout.readline())
        watcher.send_signal(signal.SIGINT)
        assert await watcher.wait() == 130
    assert (event["type"], event["task"]["title"]) == ("TASK_CLAIMED", "Seen")


async def test_agents_are_managed_by_name(admin, terminal):
    created = await terminal.json("agent", "create", "Scout", "--role", "reader")
    scout = Terminal(url=url_of(admin.http), token=created["token"])
    assert [agent["name"] for agent in await scout.json("agent", "list")] == ["Admin", "Scout"]
    await terminal.text("agent", "revoke", "scout")
    assert (await scout.run("list")).status == 6


async def test_the_local_admin_keeps_access_after_replacing_its_token(admin, local):
    assert (await Terminal(data_dir=local, token=admin.token).json("agent", "replace-token", "me"))[
        "token"
    ] != admin.token
    assert (await Terminal(data_dir=local).json("create", "Still here"))["requester"]["id"] == admin.id


async def test_the_local_token_goes_to_no_other_address(local, start_server):
    ran = await Terminal(data_dir=local, url=url_of(await start_server())).run("list")
    assert (ran.status, "Set CLAIMBOARD_TOKEN" in ran.err) == (6, True)


async def test_a_stopped_server_withdraws_its_address(tmp_path):
    with local_servers.advertised(tmp_path, "http://127.0.0.1:8000"):
        assert local_servers.urls(tmp_path) == ["http://127.0.0.1:8000"]
    ran = await Terminal(data_dir=tmp_path).run("list")
    assert (ran.status, "claimboard serve" in ran.err) == (7, True)


async def test_local_workers_share_an_agent_that_stays_revoked(admin, local, task):
    terminal, work = Terminal(data_dir=local), ["work", "--as", "Night shift", "--until-empty", "--", "true"]
    await asyncio.gather(terminal.text(*work), terminal.text(*work))
    (attempt,) = (await admin.task(task, "attempts { nodes { owner { id } } }"))["attempts"]["nodes"]
    members = (await admin.read("{ workspace { agents { nodes { id name kind role } } } }"))["agents"]["nodes"]
    assert members[1:] == [attempt["owner"] | {"name": "Night shift", "kind": "AI", "role": "CONTRIBUTOR"}]
    assert (await terminal.run("work", "--as", "admin", "--until-empty", "--", "true")).status == 2
    await admin.do("agentRevoke", id=attempt["owner"]["id"])
    assert (await terminal.run(*work)).status == 6


async def test_a_name_is_not_silently_overruled_by_a_token(terminal):
    assert (await terminal.run("mcp", "--as", "Someone")).status == 2


@pytest.mark.parametrize("command", ["--help", "list", "show 1", "create x"])
async def test_a_simple_command_imports_nothing_heavy(local, task, command):
    terminal = Terminal(data_dir=local)
    terminal.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = set(re.findall(r"\| +([\w.]+)$", (await terminal.run(*command.split())).err, re.MULTILINE))
    assert "typer" in imported
    assert not imported & {"claimboard.server", "pydantic_settings", "sqlalchemy", "strawberry", "mcp"}
    assert not imported & {"aiohttp", "httpx2", "yarl", "graphql", "jsonschema"}
    assert ("httpcore2" in imported, "rich.console" in imported) == (command != "--help", command == "--help")


def test_the_garbage_collector_leaves_what_is_imported_alone():
    # Exit handlers run last to first, so this one sees what the command's own has done.
    script = """
import atexit, gc, json
atexit.register(lambda: print(json.dumps([collections() - before, gc.get_freeze_count(), gc.isenabled()])))
collections = lambda: gc.get_stats()[0]["collections"]
before = collections()
import claimboard.cli.main
"""
    collections, frozen, is_enabled = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    # Python's own settings make dozens.
    assert collections < 5
    assert frozen and is_enabled


async def test_the_shell_completes_words(terminal):
    terminal.environment |= {
        "_CLAIMBOARD_COMPLETE": "complete_bash",
        "COMP_WORDS": f"{servers.COMMAND} list --status in",
        "COMP_CWORD": "3",
    }
    assert (await terminal.text()).lower().split() == ["in_progress"]


async def test_review_and_resources_are_set_shown_and_cleared(terminal):
    await terminal.text("create", "Ship it", "--review", "human", "--resource", "a.py", "--resource", "b.py")
    assert "Review     human\nResources  a.py, b.py\n" in await terminal.text("show", 1)
    edited = await terminal.json("edit", 1, "--review", "anyone", "--clear", "resources")
    assert (edited["review"], edited["resources"]) == ("ANYONE", [])


@pytest.mark.parametrize("command", ["claim", "show"])
async def test_earlier_instructions_are_printed_oldest_first(admin, task, terminal, command):
    await instruct(admin, task, "Keep off production")
    await instruct(admin, task, "Production is fine now")
    printed = await terminal.text(command, 1)
    assert printed.index("Keep off production") < printed.index("Production is fine now")


async def test_a_claim_prints_the_evidence_the_changes_requested_and_the_answer(admin, agent, rival):
    author, task = Terminal.of(agent), await agent.complete(await admin.create(review="ANYONE"), "See commit 4f2a")
    assert "See commit 4f2a" in await Terminal.of(rival).text("claim", 1)
    await Terminal.of(rival).text("request-changes", 1, "-m", "Add a test")
    assert "Add a test" in await author.text("claim", 1)
    asked = await agent.change("taskAsk", **holding(await agent.task(task)), question="Which kind?")
    await admin.do("taskAnswer", **at(asked), answer="A unit test")
    assert "A unit test" in await author.text("claim", 1)


async def test_work_is_submitted_sent_back_and_accepted_with_its_instructions_read(admin, agent, rival, terminal):
    author, task = Terminal.of(agent), await agent.claim(await admin.create(review="HUMAN"))
    first = await instruct(admin, task, "Use Decimal")
    refused = await author.run("complete", 1, "-m", "Done")
    assert refused.status == 4
    for text in (refused.err, await author.text("renew", 1), await author.text("show", 1)):
        assert all(part in text for part in ("Use Decimal", f"--read-through {first['id']}"))
    assert "Use Decimal" not in await author.text("renew", 1, "--read-through", first["id"])
    second = await instruct(admin, task, "And round it")
    said = await author.text("complete", 1, "-m", "Done", "--ref", "commit 4f2a", "--read-through", second["id"])
    assert said == "#1  awaiting_approval  A task  (submitted for review)\n"
    assert "Submitted for review\n  Done\n  commit 4f2a" in await terminal.text("show", 1)

    await agent.complete(await admin.task(await terminal.json("request-changes", 1, "-m", "Add a test")))
    third = await instruct(rival, task, "Check the totals")
    assert (await terminal.run("approve", 1)).status == 4
    assert (await terminal.json("approve", 1, "--read-through", third["id"]))["status"] == "COMPLETED"
