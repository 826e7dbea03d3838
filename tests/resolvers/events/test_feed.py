"""Every reader gets every event once, in one order."""

import asyncio
from contextlib import AsyncExitStack

import aiohttp
import servers
from clients import Client
from storage import until_blocked
from streams import cursor_now, over_socket, over_sse

PAGE = """query ($after: String) {
    events(after: $after, first: 7) { nodes { id cursor type taskId revision task { title } } pageInfo { endCursor } }
}"""
WRITERS, ROUNDS = 16, 6
# Created, claimed, outcome appended, completed.
EVENTS_EACH = 4
LATE = 4


async def poll(client, cursor, count):
    events = []
    while len(events) < count:
        page = await client.read(PAGE, after=cursor)
        events += page["nodes"]
        cursor = page["pageInfo"]["endCursor"]
    return events


async def work(writer, rounds):
    for _ in range(rounds):
        await writer.complete(await writer.create())


async def test_two_servers_late_commits_and_a_cut_listener(database_url, server_process, sql):
    access = servers.create_workspace(database_url=database_url)
    total = WRITERS * ROUNDS * EVENTS_EACH + LATE
    async with AsyncExitStack() as stack:
        second = stack.enter_context(servers.serving(database_url=database_url, background_jobs=False))
        https = [await stack.enter_async_context(aiohttp.ClientSession(s.url)) for s in (server_process, second)]
        admins = [Client(http, access["token"], access["agentId"], access["workspaceId"]) for http in https]
        writers = [await admins[number % 2].add_agent() for number in range(WRITERS)]
        cursor = await cursor_now(admins[0])
        readers = [asyncio.create_task(poll(admin, cursor, total)) for admin in admins]
        for admin in admins:
            for subscribe in (over_socket, over_sse):
                stream = await stack.enter_async_context(subscribe(admin, after=cursor))
                readers.append(asyncio.create_task(stream.events(total)))

        # These writes have written their events, and wait to commit until the keys that they want are given up.
        holding_keys = sql.transaction()
        await holding_keys.start()
        await sql.executemany(
            "INSERT INTO idempotency_keys VALUES ($1, $2, 'late', '', 'null', now())",
            [(access["workspaceId"], writer.id) for writer in writers[:LATE]],
        )
        late = await until_blocked(sql, *(writer.create("Late", idempotencyKey="late") for writer in writers[:LATE]))
        await asyncio.gather(*(work(writer, ROUNDS // 2) for writer in writers))
        listeners = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query ~ '^(LISTEN|SELECT$)'"
        assert len(await sql.fetch(listeners)) >= 2
        assert not any(write.done() for write in late)
        await holding_keys.rollback()
        await asyncio.gather(*late, *(work(writer, ROUNDS // 2) for writer in writers))

        first, *others = await asyncio.wait_for(asyncio.gather(*readers), 60)
        assert all(events == first for events in others)
        assert len({event["id"] for event in first}) == total
        assert (await admins[0].read(PAGE, after=first[-1]["cursor"]))["nodes"] == []
    assert [event["task"]["title"] for event in first].index("Late") >= (total - LATE) // 2
    revisions = {}
    for event in first:
        revisions.setdefault(event["taskId"], []).append(event["revision"])
    assert all([r for r in each if r] in ([1], [1, 2, 3]) for each in revisions.values())


async def test_a_task_s_history_says_who_changed_what(admin, agent, task):
    await agent.complete(await admin.update(task, title="Renamed"))
    query = """query ($id: ID) { events(filter: {taskId: $id}, direction: DESC, first: 4) {
        nodes { type actor { id } changedFields }
    } }"""
    history = [(e["type"], e["actor"]["id"]) for e in (await admin.read(query, id=task["number"]))["nodes"]]
    by_agent = [(type_, agent.id) for type_ in ("TASK_COMPLETED", "ACTIVITY_APPENDED", "TASK_CLAIMED")]
    assert history == [*by_agent, ("TASK_UPDATED", admin.id)]
