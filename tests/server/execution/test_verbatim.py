"""What PostgreSQL writes into a response is what Strawberry would have."""

import json

import orjson
import pytest
from claimboard.server.api import API
from claimboard.server.execution.operations import Request
from clients import JSON_VALUES

ATTEMPTS = "attempts { __typename nodes { state owner { __typename name } } totalCount }"


@pytest.mark.parametrize(
    ("field", "is_unparsed"),
    [
        (f"task(id: 1) {{ __typename title dueAt claim {{ expired }} {ATTEMPTS} }}", True),
        ("task(id: 9) { title }", True),
        ("task(id: 1) { anon_1: title, select: number, Title: status, usage { costUsd } }", True),
        ("tasks(first: 2) { nodes: totalCount, totalCount: nodes { title } }", True),
        ("task(id: 1) { input customFields checkpoint }", False),
        ("tasks(first: 0) { nodes { id } }", True),
        ("tasks(first: 2, offset: 1, filter: {status: [OPEN]}) { nodes { title } }", True),
        (f"tasks(first: 2) {{ nodes {{ {ATTEMPTS} }} pageInfo {{ hasNextPage endCursor }} }}", False),
        (f"tasks {{ edges {{ node {{ handoff {ATTEMPTS} }} }} }}", False),
        ("task(id: 1) { requester { a: name } requester { b: id } again: requester { kind } }", False),
    ],
)
async def test_the_answer_is_the_same_down_to_its_order(admin, agent, field, is_unparsed):
    await agent.claim(await admin.create('"Quoted"\n\N{PILE OF POO}\\', input=JSON_VALUES))
    for value in JSON_VALUES[:3]:
        await admin.create(input=value)
    query = f"{{ it: {field} }}"
    assert json.dumps(await admin.read(query)) == json.dumps((await admin.strawberry(query)).data["it"])
    response = await admin.http.app[API].execute(admin.headers["Authorization"], Request(query, {}, None))
    assert isinstance(response["data"]["it"], orjson.Fragment) == is_unparsed
