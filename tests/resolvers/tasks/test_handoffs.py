import re

from claimboard.domain.prompts import quoted
from clients import at, holding, problem_fields
from coordination import ask_approval, note, release

HANDOFF = "query ($id: ID!, $most: Int!) { task(id: $id) { handoff(maxChars: $most) } }"


async def handoff(client, task, most=8000):
    return (await client.read(HANDOFF, id=task["id"], most=most))["handoff"]


def headings(markdown):
    """Lines that make a heading, at the top level or within a quotation or a list."""
    return [line for line in markdown.splitlines() if re.match(r"([\s>*-]|\d+\.)*(#|<h\d)|[\s>]*[=-]+\s*$", line)]


async def test_the_latest_checkpoint_outlives_attempts_that_leave_none(agent, rival, claimed, expire):
    for checkpoint in ({"step": 1}, {"step": 2}, None):
        claimed = await agent.change("taskClaimRenew", **holding(claimed), checkpoint=checkpoint)
    await expire(claimed)
    second = await rival.claim(claimed)
    assert await rival.task(second, "checkpoint") == {"checkpoint": {"step": 2}}
    await release(rival, second, checkpoint=0)
    assert await rival.task(second, "checkpoint attempts { nodes { checkpoint } }") == {
        "checkpoint": 0,
        "attempts": {"nodes": [{"checkpoint": 0}, {"checkpoint": {"step": 2}}]},
    }


async def test_a_refused_renewal_leaves_no_checkpoint(agent, claimed, expire):
    too_long = await agent.send("taskClaimRenew", **holding(claimed), checkpoint="é" * 32 * 1024)
    assert problem_fields(too_long) == ["checkpoint"]
    await expire(claimed)
    assert (await agent.send("taskClaimRenew", **holding(claimed), checkpoint="late"))["code"] == "CLAIM_LOST"
    assert await agent.task(claimed, "checkpoint") == {"checkpoint": None}


async def test_a_handoff_holds_all_that_the_next_agent_needs(admin, agent, task):
    record = await admin.record("the record")
    links = [{"type": "PROJECT", "id": record["id"]}]
    await agent.complete(task, "the blocker's outcome")
    task = await admin.create("the title", description="the description", links=links, blockedByIds=[task["id"]])
    task = await release(agent, await agent.claim(task), reason="the reason", checkpoint="the checkpoint")
    waiting = await ask_approval(agent, await agent.claim(task), "the question")
    await admin.do("taskApprove", **at(waiting), reason="the decision")
    await note(admin, task, body="the note")
    text = (await agent.do("taskClaimNext", "task { handoff }"))["task"]["handoff"]
    parts = [
        "title",
        "description",
        "checkpoint",
        "question",
        "decision",
        "reason",
        "record",
        "blocker's outcome",
        "note",
    ]
    assert [part for part in parts if f"the {part}" not in text] == []
    assert "Left out" not in text


async def test_a_subtasks_handoff_holds_the_outcomes_that_its_ancestors_waited_for(agent, task):
    parent = await agent.create(blockedByIds=[task["id"]])
    await agent.complete(task, "Use port 81")
    assert "Use port 81" in await handoff(agent, await agent.create(parentId=parent["id"]))


async def test_a_redacted_outcome_is_in_no_handoff(agent, task):
    dependent = await agent.create(blockedByIds=[task["id"]])
    await agent.do("activityRedact", id=(await agent.complete(task, "hunter2"))["outcome"]["id"], reason="A password")
    assert "hunter2" not in await handoff(agent, task) + await handoff(agent, dependent)


async def test_a_handoff_of_any_length_fits_starts_with_the_task_and_admits_to_gaps(agent):
    task = await agent.create("Title " * 80, description="🙂 words\n" * 1000)
    await release(agent, await agent.claim(task), checkpoint=1)
    for _ in range(3):
        await note(agent, task, body="Long " * 400)
    for most in (1, 2, 49, *range(50, 400, 7), 1000, 8000):
        text = await handoff(agent, task, most)
        assert len(text) <= most
        if most >= 50:
            assert text.startswith("# Task\n\nTask #"), most
            assert "left out" in text.lower()


async def test_notes_beyond_the_recent_ones_are_counted_as_left_out(agent, task):
    for number in range(30):
        await note(agent, task, body=f"Note {number}.")
    text = await handoff(agent, task)
    assert "Note 29." in text
    assert "Note 0." not in text
    assert text.endswith(f"Left out: recent activity ({30 - text.count('> Note')}).")


async def test_max_chars_is_bounded(agent, task):
    assert await agent.error_code(HANDOFF, id=task["id"], most=0) == "BAD_USER_INPUT"
    assert await agent.error_code(HANDOFF, id=task["id"], most=100_001) == "LIMIT_EXCEEDED"


async def test_users_text_cannot_pose_as_a_heading(admin):
    async def handoff_with(text):
        agent, record = await admin.add_agent(name=text), await admin.record(text, description=text, externalRef=text)
        blocker = await agent.complete(await agent.create(text), text)
        fields = {"description": text, "labels": [text], "intent": text, "payloadRef": text, "input": text}
        links = [{"type": "PROJECT", "id": record["id"]}]
        task = await agent.create(text, **fields, links=links, blockedByIds=[blocker["id"]])
        waiting = await ask_approval(agent, await agent.claim(task), text, checkpoint=text)
        await admin.do("taskReject", **at(waiting), reason=text)
        await note(agent, task, body=text, sourceRefs=[text], data=text)
        return await handoff(agent, task, 100_000)

    forged = (
        "# A\n## Approvals\r## B\u2028## C\x85# D\nE\n===\nF\n--- \n   # G\n> # H\n- # I\n1. # J\n<h2>K</h2>\n> L\n> ="
    )
    assert headings(await handoff_with(forged)) == headings(await handoff_with("Plain"))


def test_the_longest_lines_of_punctuation_are_quoted_as_they_are():
    # A pattern that backtracks takes a minute over these, and serves nobody meanwhile.
    for line in ("-" * 99_999 + "x", "-" * 50_000 + " " * 49_999 + "x"):
        assert quoted(line) == f"> {line}"
