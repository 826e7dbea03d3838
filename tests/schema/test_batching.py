"""The number of statements does not depend on the number of tasks."""

import pytest
from claimboard.persistence.engine.database import Session
from clients import at, holding

RELATED = """
    number claimable checkpoint requester { name } assignedAgent { name } claim { owner { name } }
    links { record { name } task { title } }
    attempts(first: 3) { totalCount nodes { state owner { name } outcome { body } task { title } } }
    activities(first: 3) { nodes { body author { name } records { name } } }
"""


@pytest.fixture
def statements(monkeypatch):
    """The SQL of every statement that the server runs for an agent."""
    arguments, seen = Session.arguments, []

    def recording(session, statement, params):
        if session.caller.id:
            seen.append(statement.sql)
        return arguments(session, statement, params)

    monkeypatch.setattr(Session, "arguments", recording)
    return seen


@pytest.fixture
async def drafts(admin, agent, rival):
    records = [await admin.record(str(number)) for number in range(5)]
    return [
        {
            "title": f"{number:03}",
            "assignedAgentId": (agent, rival)[number % 2].id,
            "links": [{"type": "PROJECT", "id": records[number % 5]["id"]}],
        }
        for number in range(200)
    ]


async def test_a_query_takes_as_many_statements_for_200_tasks_as_for_2(admin, agent, drafts, statements):
    tasks = (await admin.do("taskCreateMany", "tasks { id revision claim { id } }", tasks=drafts))["tasks"]
    for task in tasks[::25]:
        await agent.complete(task, body=task["id"])
    query = f"query ($first: Int!) {{ tasks(first: $first) {{ nodes {{ id {RELATED} }} }} }}"
    for first in (2, 200):
        statements.clear()
        nodes = (await admin.read(query, first=first))["nodes"]
        assert (len(nodes), len(statements)) == (first, 1)
    for number, task in enumerate(nodes):
        assert task["links"] == [{"record": {"name": str(number % 5)}, "task": {"title": f"{number:03}"}}]
        outcomes = [attempt["outcome"]["body"] for attempt in task["attempts"]["nodes"]]
        assert outcomes == [task["id"]] * (number % 25 == 0)


async def test_dataloaders_take_as_many_statements_for_200_tasks_as_for_2(admin, agent, drafts, statements):
    tasks = (await admin.do("taskCreateMany", "tasks { id revision claim { id } }", tasks=drafts))["tasks"]
    for task in tasks[::25]:
        await agent.complete(task)
    query = f"query ($first: Int!) {{ tasks(first: $first) {{ nodes {{ id {RELATED} }} }} }}"
    counts = []
    for first in (2, 200):
        statements.clear()
        result = await admin.strawberry(query, first=first)
        counts.append(len(statements))
        assert result.data == {"tasks": await admin.read(query, first=first)}
    assert 1 < counts[0] == counts[1]


async def test_an_answer_of_the_writes_own_values_takes_no_statement(agent, task, statements):
    # By its number, so that the task is read and not recalled.
    select = "task { title requester { id } team { name } claim { owner { id } } }"
    await agent.do("taskClaim", select, **at(task) | {"id": task["number"]})
    assert len([sql for sql in statements if "INSERT" not in sql]) == 1


async def test_a_mutation_and_its_replay_take_as_many_statements_for_200_tasks_as_for_2(admin, drafts, statements):
    select = "number requester { name } assignedAgent { name } links { record { name } } attempts { totalCount }"
    counts = {}
    for size in (2, 200, 2, 200):
        statements.clear()
        result = await admin.do(
            "taskCreateMany", f"replayed tasks {{ {select} }}", tasks=drafts[:size], idempotencyKey=str(size)
        )
        counts[size, result["replayed"]] = len(statements)
    assert counts[2, False] == counts[200, False]
    assert counts[2, True] == counts[200, True]
    query = f"{{ tasks(first: 200, offset: 2, orderBy: {{sort: CREATED_AT}}) {{ nodes {{ {select} }} }} }}"
    assert result["tasks"] == (await admin.read(query))["nodes"]


async def test_a_mutations_answer_is_what_a_query_reads(agent, drafts):
    task = await agent.claim(await agent.create(**drafts[0]))
    answer = await agent.do("taskComplete", f"task {{ {RELATED} }}", **holding(task), outcome={"body": "Done"})
    assert answer["task"] == await agent.task(task, RELATED)


async def test_each_mutation_of_a_request_is_answered_afresh(agent, task):
    select = "... on TaskPayload { task { claimable attempts { totalCount } } }"
    data = await agent.read(f"""mutation {{
        a: taskUpdate(input: {{id: 1, expectedRevision: 1, idempotencyKey: "a", changes: {{}}}}) {{ {select} }}
        b: taskClaim(input: {{id: 1, expectedRevision: 2, idempotencyKey: "b"}}) {{ {select} }}
    }}""")
    assert data["a"]["task"] == {"claimable": True, "attempts": {"totalCount": 0}}
    assert data["b"]["task"] == {"claimable": False, "attempts": {"totalCount": 1}}


async def test_counts_and_wide_columns_are_read_only_when_selected(admin, statements):
    await admin.read("{ tasks { nodes { id } } }")
    assert ("totalCount" in statements[-1], "description" in statements[-1]) == (False, False)
    await admin.read("{ tasks { totalCount nodes { description } } }")
    assert ("totalCount" in statements[-1], "description" in statements[-1]) == (True, True)
