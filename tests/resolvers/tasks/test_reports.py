from contextlib import aclosing

from claimboard.schema.root import schema
from clients import holding
from coordination import event_types, release
from receivers import add_webhook, deliveries_of, queue, receiving
from streams import cursor_now, over_sse

REPORT = "attempts { nodes { progress output } }"


async def report(client, task, **given):
    """The attempt's progress and output, or the code of the refusal."""
    result = await client.send("attemptReport", id=task["id"], claimId=task["claim"]["id"], **given)
    return result.get("attempt") or result["code"]


async def test_the_latest_report_wins_and_changes_nothing_else(admin, agent, claimed):
    before = await event_types(admin, claimed)
    await report(agent, claimed, progress="Reading", output="one")
    assert await report(agent, claimed, progress=" Running\nthe tests ") == {
        "progress": "Running the tests",
        "output": "one",
    }
    assert await admin.task(claimed, "revision claim { progress }") == {
        "revision": 2,
        "claim": {"progress": "Running the tests"},
    }
    assert await event_types(admin, claimed) == before
    await report(agent, claimed, progress=None)
    await agent.complete(claimed)
    assert (await admin.task(claimed, REPORT))["attempts"]["nodes"] == [{"progress": None, "output": "one"}]


async def test_a_webhook_for_every_type_is_sent_no_report(admin, agent, task):
    async with receiving() as receiver:
        webhook = await add_webhook(admin, url=receiver.url)
        await report(agent, await agent.claim(task), progress="Reading")
        await queue(admin)
        types = {delivery["payload"]["type"] for delivery in await deliveries_of(admin, webhook)}
        await admin.send("webhookDelete", id=webhook["id"])
    assert "TASK_CLAIMED" in types and "ATTEMPT_REPORTED" not in types


async def test_output_is_cut_to_its_last_64_kib_of_whole_characters(agent, claimed):
    output = (await report(agent, claimed, output="é" * 100_000 + "\0!!"))["output"]
    assert output == "é" * 32_765 + "\N{REPLACEMENT CHARACTER}!!"
    assert await report(agent, claimed, progress="x" * 501) == "INVALID_INPUT"


async def test_it_needs_the_valid_claim(admin, agent, rival, claimed, expire):
    assert await report(rival, claimed, progress="Mine") == "CLAIM_LOST"
    assert await report(await admin.add_agent("READER"), claimed) == "FORBIDDEN"
    assert await report(agent, claimed | {"id": 99}) == "NOT_FOUND"
    await expire(claimed)
    assert await report(agent, claimed, progress="Late") == "CLAIM_LOST"
    assert (await admin.task(claimed, REPORT))["attempts"]["nodes"] == [{"progress": None, "output": None}]


async def test_a_requester_sees_progress_and_never_output(admin, agent):
    requester = await admin.add_agent("REQUESTER", "HUMAN")
    own, other = await agent.claim(await requester.create()), await agent.claim(await admin.create())
    async with over_sse(requester, f"subscription {{ events {{ task {{ {REPORT} handoff }} }} }}") as stream:
        await report(agent, other, progress="Not theirs")
        await report(agent, own, progress="Halfway", output="A secret")
        (event,) = await stream.events(1)
    assert event["task"]["attempts"]["nodes"] == [{"progress": "Halfway", "output": None}]
    assert "Halfway" in event["task"]["handoff"] and "secret" not in str(event)


async def test_subscribers_hear_of_it_and_keep_their_place(admin, agent, claimed):
    cursor, select = await cursor_now(admin), "type cursor subjectId task { claim { progress } }"
    query = f'subscription {{ events(after: "{cursor}") {{ {select} }} }}'
    expected = {"type": "ATTEMPT_REPORTED", "cursor": cursor, "subjectId": claimed["claim"]["id"]}
    async with (
        over_sse(admin, query) as stream,
        over_sse(admin, "subscription { events(filter: {types: [CLAIM_RENEWED]}) { type } }") as filtered,
    ):
        for progress in ("One", "Two"):
            await report(agent, claimed, progress=progress)
            assert await stream.events(1) == [expected | {"task": {"claim": {"progress": progress}}}]
        await agent.change("taskClaimRenew", **holding(claimed))
        assert [event["type"] for event in await stream.events(1) + await filtered.events(1)] == ["CLAIM_RENEWED"] * 2

        async with aclosing(await schema.subscribe(query, context_value=await admin.context())) as results:
            await anext(results)
            await report(agent, claimed, progress="Three")
            assert [(await anext(results)).data["events"]] == await stream.events(1)


async def test_redacting_the_attempt_erases_its_report(admin, agent, claimed):
    await report(agent, claimed, progress="A secret", output="A secret")
    await release(agent, claimed)
    await agent.do("attemptRedact", id=claimed["claim"]["id"])
    assert "secret" not in str(await admin.task(claimed, f"{REPORT} handoff"))
