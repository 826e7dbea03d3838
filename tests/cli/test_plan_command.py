"""`claimboard plan` as a contributor, and what `import --dry-run` shows."""

import json

import pytest
from claimboard.cli import transfer_commands
from clients import JSON_VALUES
from coordination import instruct
from terminals import Terminal

CHECKLIST = """\
# Adopt a cat

Before the winter.

- [x] Buy a bowl
- [ ] Visit the vet
  - [ ] Book a time
  - [ ] Find the basket
- [-] Buy a lead
"""
TASKS = """{ tasks(orderBy: {sort: CREATED_AT}) { nodes {
    title status parent { title }
} } }"""


@pytest.fixture
def plan(agent, tmp_path):
    async def run(text, *options, name="plan.md"):
        (tmp_path / name).write_text(text)
        return await Terminal.of(agent).json("plan", tmp_path / name, *options)

    return run


async def tree(client):
    nodes = (await client.read(TASKS))["nodes"]
    by_title = {task["title"]: (task["status"], task["parent"] and task["parent"]["title"]) for task in nodes}
    assert len(by_title) == len(nodes)
    return by_title


async def test_a_nested_checklist_is_created_once(plan, agent):
    first = await plan(CHECKLIST)
    assert (first["created"], first["remarks"]) == (6, [])
    assert await plan(CHECKLIST) == first | {"created": 0}
    assert await tree(agent) == {
        "Adopt a cat": ("OPEN", None),
        "Buy a bowl": ("COMPLETED", "Adopt a cat"),
        "Visit the vet": ("OPEN", "Adopt a cat"),
        "Book a time": ("OPEN", "Visit the vet"),
        "Find the basket": ("OPEN", "Visit the vet"),
        "Buy a lead": ("CANCELLED", "Adopt a cat"),
    }
    assert await agent.task(first["tasks"][0], "description payloadRef") == {
        "description": "Before the winter.",
        "payloadRef": "plan:Adopt a cat",
    }


async def test_an_edited_checklist_adds_what_is_new_and_completes_what_is_newly_ticked(plan, agent):
    await plan(CHECKLIST)
    before = await tree(agent)
    edited = await plan(CHECKLIST.replace("  - [ ] Book a time", "  - [ ] Pick a vet\n  - [x] Book a time"))
    assert (edited["created"], edited["remarks"]) == (1, [])
    assert await tree(agent) == before | {
        "Pick a vet": ("OPEN", "Visit the vet"),
        "Book a time": ("COMPLETED", "Visit the vet"),
    }


async def test_a_title_that_recurs_at_another_level_is_another_task(plan):
    first = await plan("- [ ] API\n  - [ ] Tests\n- [ ] Tests")
    again = await plan("- [ ] API\n  - [ ] Tests\n- [x] Tests")
    assert [task["id"] for task in again["tasks"]] == [task["id"] for task in first["tasks"]]
    assert [task["status"] for task in again["tasks"]] == ["OPEN", "OPEN", "COMPLETED"]


def test_progress_is_printed_where_there_is_no_terminal(monkeypatch, capsys):
    monkeypatch.setattr(transfer_commands, "_PROGRESS_SECONDS", 0)
    with transfer_commands._progress("Importing", 4) as advance:
        advance(1)
        advance(2)
    assert capsys.readouterr().err.splitlines() == ["Importing: 25%", "Importing: 75%"]


async def test_a_tick_leaves_a_task_that_another_has_claimed(plan, agent, rival):
    await rival.claim((await plan("- [ ] Feed"))["tasks"][0])
    assert [remark["where"] for remark in (await plan("- [x] Feed"))["remarks"]] == [["line 1"]]
    assert await tree(agent) == {"Feed": ("IN_PROGRESS", None)}


async def test_drafts_wait_for_each_other_also_across_runs(plan, agent):
    drafts = [{"ref": "buy", "title": "Buy"}, {"title": "Feed", "blockedByRefs": ["buy"]}]
    first = await plan(json.dumps(drafts), name="plan.json")
    drafts.append({"title": "Store", "blockedByRefs": ["buy"]})
    counts = [(await plan(json.dumps(drafts), name="plan.json"))["created"] for _ in range(2)]
    assert (first["created"], counts, await agent.titles(claimable=True)) == (2, [1, 0], ["Buy"])
    await agent.complete(await agent.task(first["tasks"][0]))
    assert await agent.titles(claimable=True) == ["Feed", "Store"]


@pytest.mark.parametrize("command", ["plan", "import"])
async def test_drafts_keep_their_input(admin, command):
    drafts = [{"title": str(place), "input": value} for place, value in enumerate(JSON_VALUES)]
    await Terminal.of(admin).text(command, "-", stdin=json.dumps(drafts))
    assert json.dumps((await admin.read("{ tasks { nodes { title input } } }"))["nodes"]) == json.dumps(drafts)


async def test_a_name_keeps_two_plans_apart_and_a_dry_run_creates_nothing(plan, agent):
    for options in (["--name", "cat"], ["--name", "dog"], ["--dry-run"]):
        await plan("- [ ] Feed", *options)
    assert (await agent.titles(), await agent.titles(payloadRef="plan:dog")) == (["Feed", "Feed"], ["Feed"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\nFeed", "use `claimboard import`"),
        ('[{"title": "a", "blockedByRefs": ["b"]}]', "item 1: 'b' is not the ref of any draft"),
        (json.dumps([{"title": "a"}, {"title": "b" * 501}]), "item 2: title"),
    ],
    ids=["CSV", "unknown ref", "long title"],
)
async def test_a_plan_that_cannot_be_read_creates_nothing(agent, text, message):
    ran = await Terminal.of(agent).run("plan", "-", stdin=text)
    assert (ran.status, await agent.titles()) == (2, [])
    assert message in " ".join(ran.err.split())


async def test_a_dry_run_of_an_import_shows_how_columns_and_statuses_are_read(admin):
    sheet = "Key,Aufgabe,Status,Room\nP-1,Feed,Erledigt,Hall\nP-2,Brush,Simmering,\nP-3,Walk,Erledigt,\n"
    options = ["--dry-run", "--column", "title=Aufgabe", "--status", "Erledigt=completed"]
    shown = await Terminal.of(admin).text("import", "-", *options, stdin=sheet)
    assert {" ".join(line.split()) for line in shown.splitlines()} >= {
        "id Key",
        "title Aufgabe",
        "(kept in custom fields) Room",
        "2 COMPLETED Erledigt",
        "1 BLOCKED Simmering",
        "P-1 COMPLETED NORMAL Feed",
        "Dry run: nothing was imported.",
    }
    assert await admin.titles() == []


async def test_a_tick_only_submits_work_that_needs_review_and_says_so(plan, admin, agent):
    await admin.do("workspaceUpdate", changes={"defaultReview": "ANYONE"})
    for _ in range(2):
        (remark,) = (await plan("- [x] Feed"))["remarks"]
        assert "awaits review" in str(remark)
    assert await tree(agent) == {"Feed": ("AWAITING_APPROVAL", None)}


async def test_a_tick_does_not_pass_an_instruction(plan, admin):
    await plan("- [ ] Feed")
    await instruct(admin, {"id": 1}, "Not the fish")
    (remark,) = (await plan("- [x] Feed"))["remarks"]
    assert "has instructions" in str(remark)
    assert await admin.task({"id": 1}, "status countedAttempts") == {"status": "OPEN", "countedAttempts": 0}
