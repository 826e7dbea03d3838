"""Limits on a request as a whole."""

import pytest
from graphql import get_introspection_query


async def refusal(client, query, **variables):
    (error,) = (await client.response(query, **variables))["errors"]
    assert error["extensions"]["code"] == "LIMIT_EXCEEDED", error
    return error["message"]


def nested(levels):
    return "{ task(id: 1) { " + "parent { " * (levels - 2) + "id" + " }" * levels


def creations(count):
    create = 'taskCreate(input: {{idempotencyKey: "{0}", title: "t"}}) {{ __typename }}'
    return "mutation {" + " ".join(f"m{n}: {create.format(n)}" for n in range(count)) + "}"


@pytest.mark.parametrize("chunked", [None, True])
async def test_body(admin, chunked):
    headers = admin.headers | {"Content-Type": "application/json"}

    async def parts():
        yield b" " * (8 * 2**20 + 1)

    body = parts() if chunked else await anext(parts())
    response = await admin.http.post("/graphql", data=body, headers=headers)
    assert response.status == 413
    assert "8 MiB" in (await response.json())["errors"][0]["message"]


async def test_document(admin):
    assert await admin.read("{ __typename }".ljust(100_000)) == "Query"
    assert "100 KB" in await refusal(admin, "{ __typename }".ljust(100_001))


async def test_nesting(admin):
    assert await admin.read(nested(20)) is None
    assert "20 levels" in await refusal(admin, nested(21))
    assert "20 levels" in await refusal(admin, nested(5_000))


async def test_nesting_through_fragments(admin):
    chain = "".join(f"fragment F{n} on Task {{ parent {{ ...F{n + 1} }} }}" for n in range(30))
    assert "20 levels" in await refusal(admin, f"{{ task(id: 1) {{ ...F0 }} }} {chain} fragment F30 on Task {{ id }}")


async def test_fragments_that_multiply(admin):
    chain = "".join(f"fragment F{n} on Query {{ ...F{n + 1} ...F{n + 1} }}" for n in range(100))
    assert "fields" in await refusal(admin, f"{{ ...F0 }} {chain} fragment F100 on Query {{ __typename }}")


async def test_relations(admin):
    aliases = " ".join(
        f"a{n}: attempts(first: 0, after: null) {{ totalCount }} u{n}: usage {{ tokens }}" for n in range(9)
    )
    assert await admin.read(f"{{ task(id: 1) {{ {aliases} }} }}") is None
    distinct = " ".join(f'a{n}: subtasks(first: 0, filter: {{intent: "{n}"}}) {{ totalCount }}' for n in range(301))
    assert "300" in await refusal(admin, f"{{ task(id: 1) {{ {distinct} }} }}")
    handoffs = " ".join(f"h{n}: handoff(maxChars: {n})" for n in range(1, 30))
    assert "300" in await refusal(admin, f"{{ task(id: 1) {{ {handoffs} }} }}")
    assert "the limit here is 2,000" in await refusal(admin, "{ tasks(first: 1000000) { nodes { id } } }")


async def test_mutations(admin):
    assert "50 mutations" in await refusal(admin, creations(51))
    assert await admin.titles() == []
    assert len(await admin.read(creations(50))) == 50


@pytest.mark.parametrize(
    ("query", "most"),
    [
        ("query ($n: Int!) { tasks(first: $n) { nodes { id } } }", 2_000),
        ("query ($n: Int!) { events(first: $n) { nodes { id } } }", 2_000),
        ("query ($n: Int!) { attempts(taskId: 1, first: $n) { nodes { id } } }", 50),
        ("query ($n: Int!) { task(id: 1) { attempts(first: $n) { nodes { id } } } }", 50),
        ("query ($n: Int!) { records(first: $n) { nodes { id } } }", 100),
        ("query ($n: Int!) { task(id: 1) { handoff(maxChars: $n) } }", 100_000),
    ],
)
async def test_page_sizes(admin, query, most):
    await admin.read(query, n=most)
    assert f"{most:,}" in await refusal(admin, query, n=most + 1)


async def test_objects_are_counted_from_page_sizes(admin):
    query = "query ($n: Int!) { tasks(first: 2000) { nodes { subtasks(first: $n) { nodes { requester { id } } } } } }"
    await admin.read(query, n=60)
    assert "250,000" in await refusal(admin, query, n=70)


async def test_counts_and_handoffs_weigh_more(admin):
    assert "250,000" in await refusal(admin, "{ tasks(first: 2000) { nodes { a: handoff b: handoff(maxChars: 9) } } }")
    assert "250,000" in await refusal(admin, "{" + " ".join(f"c{n}: taskCounts {{ count }}" for n in range(60)) + "}")


async def test_ordinary_large_requests_pass(admin):
    await admin.read(
        "{ tasks(first: 2000) { nodes { links { record { name } } attempts { nodes { owner { name } } } } } }"
    )
    assert (await admin.read(get_introspection_query(input_value_deprecation=True)))["types"]


async def test_a_refused_selection_stops_the_write_too(admin):
    selection = "... on TaskPayload { task { attempts(first: 51) { totalCount } } }"
    await refusal(admin, f'mutation {{ taskCreate(input: {{idempotencyKey: "k", title: "t"}}) {{ {selection} }} }}')
    assert await admin.titles() == []


async def test_response(admin, sql):
    await admin.do("taskCreateMany", select="replayed", tasks=[{"title": "t"}] * 700)
    await sql.execute("UPDATE tasks SET description = repeat('x', 100000) WHERE workspace_id = $1", admin.workspace_id)
    assert "64 MiB" in await refusal(admin, "{ tasks(first: 700) { nodes { description } } }")
    copies = " ".join(f"d{n}: description" for n in range(700))
    assert "64 MiB" in await refusal(admin, f"{{ task(id: 1) {{ {copies} }} }}")
    assert len((await admin.read("{ tasks(first: 700) { nodes { title } } }"))["nodes"]) == 700


async def test_values_in_variables(admin):
    query = "query ($ids: [ID!]) { tasks(filter: {ids: $ids}) { totalCount } }"
    assert "550,000" in await refusal(admin, query, ids=[1] * 550_000)


async def test_a_refusal_lists_a_bounded_number_of_problems(admin):
    refused = await admin.send("taskCreateMany", tasks=[{"title": "t", "blockedByRefs": ["absent"] * 500}] * 10)
    assert len(refused["problems"]) == 1_000
