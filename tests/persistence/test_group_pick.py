import asyncio

import pytest
from claimboard.persistence import group_pick, queue
from claimboard.persistence.engine import group_commit, groups
from coordination import claim_next, team_of
from streams import until


@pytest.fixture
def together(monkeypatch):
    """Claims for some agents, all of whom but the first are in one group. Gives the titles, and the groups' sizes."""
    pick_for_all, sizes, gate = queue.pick_for_all, [], asyncio.Event()
    monkeypatch.setattr(groups, "_PATIENCE_SECONDS", 600)

    async def held_up(session, given, agent_ids, picked):
        sizes.append(len(agent_ids))
        await gate.wait()
        return await pick_for_all(session, given, agent_ids, picked)

    async def claim(*agents, meanwhile=None):
        monkeypatch.setattr(queue, "pick_for_all", held_up)
        calls = []
        for agent in agents:
            calls.append(asyncio.ensure_future(agent.response(CLAIM, key=str(len(calls)))))
            await until(lambda: sum(len(each._members) for each in group_pick._workspaces.values()) == len(calls))
        await (meanwhile or asyncio.sleep(0))
        gate.set()
        responses = await asyncio.gather(*calls)
        return [
            response.get("data") and response["data"]["next"].get("task", {}).get("title") for response in responses
        ], sizes

    return claim


CLAIM = """mutation ($key: String!) {
    next: taskClaimNext(input: {idempotencyKey: $key}) { ... on TaskPayload { task { title } } }
}"""


async def test_each_of_a_group_gets_the_best_task_that_is_meant_for_it(admin, agent, rival, together):
    member = await admin.add_agent()
    await admin.create("Team's", priority="CRITICAL", teamId=await team_of(admin, member))
    await admin.create("Rival's", priority="HIGH", assignedAgentId=rival.id)
    for title in ("First", "Second", "Third"):
        await admin.create(title)
    assert await together(admin, agent, rival, member) == (["First", "Second", "Rival's", "Team's"], [1, 3])


async def test_one_that_was_revoked_gets_nothing(admin, agent, rival, together):
    for title in ("First", "Second", "Third"):
        await admin.create(title)
    titles, _ = await together(admin, agent, rival, meanwhile=admin.do("agentRevoke", id=rival.id))
    assert (titles, await admin.titles(claimable=True)) == (["First", "Second", None], ["Third"])


async def test_a_task_that_another_server_takes_first_is_replaced(admin, agent, rival, start_server, monkeypatch):
    elsewhere, pick_for_all = rival.through(await start_server()), queue.pick_for_all
    first, _ = await admin.create("First"), await admin.create("Second")

    async def overtaken(*arguments):
        picks = await pick_for_all(*arguments)
        await elsewhere.claim(first)
        return picks

    monkeypatch.setattr(queue, "pick_for_all", overtaken)
    assert (await claim_next(agent))["title"] == "Second"


async def test_one_that_locks_leaves_a_task_that_a_group_has_given_out(admin, agent, rival, monkeypatch):
    """The rival gets nothing from its group, and the agent is given the best task before the rival can lock it."""
    for title in ("First", "Second"):
        await admin.create(title)
    pick_for_all, lock_next, commit = queue.pick_for_all, queue.lock_next, group_commit.commit
    locked, claims = asyncio.Event(), []

    async def none_for_the_rival(session, given, agent_ids, picked):
        picks = await pick_for_all(session, given, agent_ids, picked)
        return picks._replace(tasks={}) if agent_ids == [rival.id] else picks

    async def after_the_agents_pick(session, given):
        if not claims:
            claims.append(asyncio.ensure_future(claim_next(agent)))
            await until(lambda: any(each.picked() for each in group_pick._workspaces.values()))
        task = await lock_next(session, given)
        locked.set()
        return task

    async def once_locked(*arguments):
        await locked.wait()
        return await commit(*arguments)

    monkeypatch.setattr(queue, "pick_for_all", none_for_the_rival)
    monkeypatch.setattr(queue, "lock_next", after_the_agents_pick)
    monkeypatch.setattr(group_commit, "commit", once_locked)
    assert [(await claim_next(rival))["title"], (await claims[0])["title"]] == ["Second", "First"]
