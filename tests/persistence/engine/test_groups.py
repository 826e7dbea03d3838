"""Sharing a statement neither outlasts those who want it nor keeps others waiting for long."""

import asyncio

import pytest
from claimboard.persistence.engine.groups import Groups
from claimboard.server.api import API
from clients import mutation_document
from storage import BLOCKED, until_blocked
from streams import until

ATTEMPTS = "query ($id: ID!) { task(id: $id) { attempts { totalCount } } }"


class Doubling:
    """Serves groups once `gate` is set, and records them."""

    def __init__(self):
        self.groups, self.served, self.gate = Groups(self._serve, largest=8), [], asyncio.Event()

    async def _serve(self, _key, members):
        self.served.append(members)
        await self.gate.wait()
        return [2 * member for member in members]

    async def join(self, *members):
        """Returns once they have joined, and their group is being served if none was."""

        async def joining(member):
            return await self.groups.join("key", member)

        calls = [asyncio.create_task(joining(member)) for member in members]
        for _ in range(2):
            await asyncio.sleep(0)
        return calls


@pytest.mark.parametrize(
    ("table", "document", "variables"),
    [
        ("attempts", ATTEMPTS, {"id": 1}),
        ("task_numbers", mutation_document("taskCreate"), {"input": {"idempotencyKey": "k", "title": "t"}}),
        ("team_members", mutation_document("taskClaimNext"), {"input": {"idempotencyKey": "k"}}),
    ],
    ids=["lookup", "numbers", "pick"],
)
async def test_a_statement_stops_when_its_caller_hangs_up(agent, task, sql, table, document, variables):
    pool = agent.http.app[API].database.fair_queue
    async with sql.transaction():
        await sql.execute(f"LOCK TABLE {table}")
        (call,) = await until_blocked(sql, agent.post(document, **variables))
        assert call.cancel()
        async with asyncio.timeout(5):
            await until(lambda: not pool.in_use)
        assert not await sql.fetchval(BLOCKED)


async def test_a_group_is_served_for_as_long_as_one_member_stays():
    doubling = Doubling()
    leaving, staying = await doubling.join(1, 2)
    leaving.cancel()
    await asyncio.wait([leaving])
    doubling.gate.set()
    assert await staying == 4


async def test_those_behind_an_abandoned_group_go_on_by_themselves():
    doubling = Doubling()
    leaving, (behind,) = await doubling.join(1, 2), await doubling.join(3)
    for call in leaving:
        call.cancel()
    assert await asyncio.wait_for(behind, 5) is None
    doubling.gate.set()
    assert await doubling.groups.join("key", 4) == 8


async def test_no_one_waits_long_behind_a_slow_group():
    doubling = Doubling()
    (slow,), (behind,) = await doubling.join(1), await doubling.join(2)
    assert await asyncio.wait_for(behind, 5) is None
    doubling.gate.set()
    assert (await slow, doubling.served) == (2, [[1]])
