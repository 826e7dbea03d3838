"""The level-at-a-time completion answers as graphql-core's own executor does."""

import json
from random import Random

import pytest
from claimboard.persistence.engine.database import Session
from claimboard.persistence.selection.reader import Reader
from claimboard.schema.root import graphql_schema
from claimboard.server.api import API
from claimboard.server.execution.completion import complete
from claimboard.server.execution.documents import Document
from claimboard.server.execution.operations import Operation, Request
from clients import holding
from graphql import get_named_type, is_abstract_type, is_leaf_type


class RandomQuery:
    def __init__(self, random, ids):
        self.random, self.ids, self.fragments, self.aliases = random, ids, [], 0
        body = self.selections(graphql_schema.query_type, depth=4)
        self.text = f"query ($on: Boolean!) {{ t: __typename @include(if: $on) {body} }} {' '.join(self.fragments)}"

    def selections(self, type_, depth):
        if is_abstract_type(type_):
            members = self.random.sample(graphql_schema.get_possible_types(type_), 4)
            return "id " + " ".join(f"... on {m.name} {{ {self.selections(m, depth)} }}" for m in members)
        names = [name for name, field in type_.fields.items() if depth or is_leaf_type(get_named_type(field.type))]
        chosen = self.random.choices([*names, "__typename"], k=self.random.randint(1, 4))
        return " ".join(self.wrapped(type_, self.field(type_, name, depth)) for name in chosen)

    def field(self, parent, name, depth):
        directive = self.random.choice(["", "", "", "@include(if: $on)", "@skip(if: $on)", "@skip(if: true)"])
        self.aliases += 1
        if name == "__typename":
            return f"{name} {directive}"
        field = parent.fields[name]
        # Fields that share a name are merged, which is valid only if their arguments and types agree.
        plain = not field.args and parent.name == "Task" and self.random.random() < 0.7
        alias = "" if plain else f"a{self.aliases}:"
        type_ = get_named_type(field.type)
        below = "" if is_leaf_type(type_) else f"{{ {self.selections(type_, depth - 1)} }}"
        return f"{alias} {name} {self.arguments(name, field)} {directive} {below}"

    def arguments(self, name, field):
        task, record = (f'"{self.random.choice(self.ids[kind])}"' for kind in ("tasks", "records"))
        anything = self.random.choice([task, record])
        values = {"id": record if name == "record" else anything, "taskId": task, "recordId": record}
        values["first"] = self.random.randint(0, 3)
        given = [f"{argument}: {values[argument]}" for argument in field.args if argument in values]
        return f"({', '.join(given)})" if given else ""

    def wrapped(self, type_, selection):
        match self.random.randrange(6):
            case 0:
                return f"... on {type_.name} {{ {selection} }}"
            case 1:
                self.fragments.append(f"fragment F{len(self.fragments)} on {type_.name} {{ {selection} }}")
                return f"...F{len(self.fragments) - 1}"
        return selection


def spoil(random, value):
    """Nulls values at random, which fails the fields that cannot be null or cannot be worked out."""
    places = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for place in places:
        if random.random() < 0.04:
            value[place] = None
        else:
            spoil(random, value[place])


@pytest.fixture
async def ids(admin, agent):
    record = await admin.record()
    links = [{"type": "PROJECT", "id": record["id"]}]
    team = (await admin.do("teamCreate", name="Team", memberIds=[agent.id]))["team"]
    drafts = [
        {"title": "Part", "ref": "part", "parentRef": "whole", "links": links, "teamId": team["id"]},
        {"title": "Whole", "ref": "whole", "description": "All of it", "assignedAgentId": agent.id},
        {"title": "Next", "blockedByRefs": ["part"], "links": links, "labels": ["later"]},
    ]
    tasks = (await admin.do("taskCreateMany", tasks=drafts))["tasks"]
    await agent.complete(tasks[0])
    await agent.do("usageRecord", taskId=tasks[0]["id"], costUsd="0.5")
    await agent.claim(tasks[1])
    await agent.do("taskRequestApproval", **holding(await agent.claim(tasks[2])), reason="May I?", checkpoint=[1])
    return {"tasks": [task["id"] for task in tasks], "records": [record["id"]]}


async def test_both_give_the_same_data_and_errors(admin, ids):
    api = admin.http.app[API]
    caller = (await api.credentials.check(admin.headers["Authorization"])).caller
    failures = 0
    for seed in range(200):
        random = Random(seed)
        text = RandomQuery(random, ids).text
        operation = Operation(Document(text), Request(text, {"on": random.random() < 0.5}, None))
        arguments = operation.plan.arguments(caller, operation.variables)
        root = await operation.fetch(Reader(Session(api.database, caller), arguments), api.waiters.claim)

        (data,) = complete(operation.plan.root, [root], arguments)
        assert json.dumps({"data": data}) == json.dumps(operation.respond_through_library(root, arguments)), text

        spoil(random, root)
        expected = operation.respond_through_library(root, arguments)
        assert operation.respond(root, arguments) == expected, text
        failures += "errors" in expected
    assert failures > 20
