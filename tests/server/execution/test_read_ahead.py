"""The server, which reads ahead, answers as `schema.execute` does with only resolvers and dataloaders."""

import asyncio
import json
from contextlib import aclosing
from random import Random

import pytest
from claimboard.schema.root import graphql_schema, schema
from claimboard.server.execution import fallback
from clients import at, holding
from graphql import get_named_type, is_abstract_type, is_leaf_type
from streams import cursor_now, over_sse

_FILTERS = ["{}", "{claimable: true}", '{labels: ["later"]}', "{status: [OPEN, COMPLETED]}", '{query: "o"}']


class RandomDocument:
    def __init__(self, random, ids, leave_out=()):
        self.random, self.ids, self.fragments, self.aliases = random, ids, [], 0
        # The clock moves between any two answers.
        self.leave_out = {"now", *leave_out}

    def query(self):
        body = self.selections(graphql_schema.query_type, depth=4)
        return f"query ($on: Boolean!) {{ t: __typename @include(if: $on) {body} }} {' '.join(self.fragments)}"

    def mutation(self, name):
        field = graphql_schema.mutation_type.fields[name]
        body = f"t: __typename @include(if: $on) __typename {self.selections(get_named_type(field.type), depth=3)}"
        declared = f"$on: Boolean!, $input: {field.args['input'].type}"
        return f"mutation ({declared}) {{ result: {name}(input: $input) {{ {body} }} }} {' '.join(self.fragments)}"

    def selections(self, type_, depth):
        if is_abstract_type(type_):
            members = graphql_schema.get_possible_types(type_)
            return " ".join(f"... on {member.name} {{ {self.selections(member, depth)} }}" for member in members)
        names = [name for name, field in type_.fields.items() if depth or is_leaf_type(get_named_type(field.type))]
        names = [name for name in names if name not in self.leave_out]
        chosen = self.random.choices([*names, "__typename"], k=self.random.randint(1, 4))
        return " ".join(self.wrapped(type_, self.field(type_, name, depth)) for name in chosen)

    def field(self, parent, name, depth):
        directive = self.random.choice(["", "", "", "@include(if: $on)", "@skip(if: $on)", "@skip(if: true)"])
        self.aliases += 1
        if name == "__typename":
            return f"{name} {directive}"
        field = parent.fields[name]
        type_ = get_named_type(field.type)
        # Fields that share a name are merged, which is valid only if their arguments and types agree.
        plain = not field.args and parent.name == "Task" and self.random.random() < 0.7
        alias = "" if plain else f"a{self.aliases}:"
        below = (
            "" if is_leaf_type(type_) else self.selections(type_, min(depth - 1, 1 if is_abstract_type(type_) else 9))
        )
        return f"{alias} {name} {self.arguments(name, field)} {directive} {below and f'{{ {below} }}'}"

    def arguments(self, name, field):
        choose = self.random.choice
        task, record = (f'"{choose(self.ids[kind])}"' for kind in ("tasks", "records"))
        values = {"id": {"record": record, "task": task}.get(name, f'"{choose(self.ids["all"])}"')}
        values |= {"taskId": task, "recordId": record, "first": self.random.randint(0, 3)}
        values |= {"includeSubtasks": choose(["true", "false"]), "groupBy": choose(["AGENT", "TEAM", "null"])}
        values |= {"orderBy": choose(["null", "{sort: PRIORITY}", "{sort: DUE_AT, direction: DESC}"])}
        values |= {} if name == "events" else {"filter": choose(_FILTERS)}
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


@pytest.fixture
async def requester(admin):
    return await admin.add_agent("REQUESTER", "HUMAN", subject="requester")


@pytest.fixture
async def ids(admin, agent, requester):
    record = await admin.record()
    links = [{"type": "PROJECT", "id": record["id"]}]
    team = (await admin.do("teamCreate", name="Team", memberIds=[agent.id]))["team"]
    hook = (await admin.do("webhookCreate", "webhook { id }", url="https://example.com/hook"))["webhook"]
    own = {"requesterId": requester.id}
    drafts = [
        {"title": "Part", "ref": "part", "parentRef": "whole", "links": links, "teamId": team["id"]} | own,
        {"title": "Whole", "ref": "whole", "description": "All of it", "assignedAgentId": agent.id},
        {"title": "Next", "blockedByRefs": ["part"], "links": links, "labels": ["later"], "priority": "HIGH"} | own,
        {"title": "Spare", "parentRef": "other", "links": links, "dueAt": "2020-01-01T00:00:00Z"} | own,
        {"title": "Other", "ref": "other"},
    ]
    tasks = (await admin.do("taskCreateMany", tasks=drafts))["tasks"]
    done = await agent.complete(tasks[0])
    await agent.do("usageRecord", taskId=done["id"], costUsd="0.5")
    await agent.claim(tasks[1])
    await agent.do("taskRequestApproval", **holding(await agent.claim(tasks[2])), reason="May I?", checkpoint=[1])
    task_ids = [task["id"] for task in tasks]
    others = [record["id"], team["id"], hook["id"], agent.id, admin.workspace_id, done["outcome"]["id"]]
    return {"tasks": task_ids, "records": [record["id"]], "all": task_ids + others}


# Asking for these gets a requester an error, which the server gives for the whole request and before it reads.
_REFUSED = ["links", "brief", "record", "records", "agents", "members", "webhooks"]


@pytest.mark.parametrize("role", ["ADMIN", "REQUESTER"])
async def test_a_query_has_the_same_answer(admin, requester, ids, role):
    caller, leave_out = (admin, ()) if role == "ADMIN" else (requester, _REFUSED)
    fallback.counts.clear()
    for seed in range(120):
        random = Random(seed)
        text, on = RandomDocument(random, ids, leave_out).query(), random.random() < 0.5
        expected = await caller.strawberry(text, on=on)
        assert expected.errors is None, text
        assert json.dumps(await caller.response(text, on=on)) == json.dumps({"data": expected.data}), text
    assert not fallback.counts


async def test_lookups_that_share_a_statement_have_the_same_answers(admin, ids, rows_fetched):
    for seed in range(40):
        document = RandomDocument(Random(seed), ids)
        body = f"t: __typename @include(if: $on) {document.selections(graphql_schema.type_map['Task'], depth=3)}"
        text = f"query ($on: Boolean!, $id: ID!) {{ task(id: $id) {{ {body} }} }} {' '.join(document.fragments)}"
        expected = [{"data": (await admin.strawberry(text, on=True, id=each)).data} for each in ids["tasks"]]
        # Parsing a new document can cost its sender a pause, which would part the lookups.
        await admin.response(text, on=True, id=1)
        rows_fetched.clear()
        assert await asyncio.gather(*(admin.in_process(text, on=True, id=each) for each in ids["tasks"])) == expected
        assert rows_fetched == [len(expected)], text


async def test_a_mutation_has_the_same_answer(admin, agent, requester, ids):
    """Whichever goes second is answered with a replay, so each way of answering is also held to the other."""
    (task_id, *_, spare_id, _), (record_id,) = ids["tasks"], ids["records"]
    links = [{"type": "PROJECT", "id": record_id}]

    async def spare():
        return await admin.task({"id": spare_id})

    async def writes():
        yield admin, "taskCreateMany", {"tasks": [{"title": "A", "links": links}, {"title": "B", "parentId": task_id}]}
        yield requester, "taskUpdate", at(await spare()) | {"changes": {"labels": ["mine"]}}
        yield agent, "taskClaim", at(await spare())
        yield admin, "taskClaim", at(await spare())
        yield requester, "taskUpdate", at(await spare()) | {"changes": {}, "expectedRevision": 1}
        yield agent, "activityAppend", {"type": "NOTE", "body": "Seen", "taskIds": [spare_id], "records": links}
        yield requester, "activityAppend", {"type": "NOTE", "body": "Thanks", "taskIds": [spare_id]}
        yield agent, "usageRecord", {"taskId": spare_id, "inputTokens": 5}
        yield agent, "taskClaimRelease", holding(await spare()) | {"reason": "Later", "status": "OPEN"}
        yield admin, "recordCreate", {"name": "More", "type": "CONTACT"}
        yield admin, "teamCreate", {"name": "More", "memberIds": [agent.id]}
        yield admin, "agentUpdate", {"id": agent.id, "changes": {"name": "Renamed"}}
        yield admin, "workspaceUpdate", {"changes": {"defaultMaxAttempts": 100}}
        yield admin, "taskCreate", {"title": " "}

    kinds = set()
    for seed in range(8):
        random = Random(seed)
        async for caller, name, given in writes():
            leave_out = ["replayed", "eventCursor", "webhooks", *(_REFUSED if caller is requester else ())]
            text = RandomDocument(random, ids, leave_out).mutation(name)
            variables = {"on": True, "input": given | {"idempotencyKey": str(random.random())}}
            served = await caller.response(text, **variables) if seed % 2 else None
            expected = await caller.strawberry(text, **variables)
            assert expected.errors is None, text
            assert (served or await caller.response(text, **variables)) == {"data": expected.data}, text
            kinds.add(expected.data["result"]["__typename"])
    assert {"TaskPayload", "ActivityPayload", "ClaimUnavailable", "RevisionConflict", "InvalidInput"} <= kinds


async def test_a_subscription_has_the_same_events(admin, agent):
    after, select = await cursor_now(admin), "type cursor actor { name } task { title attempts { nodes { state } } }"
    await agent.complete(await admin.create())
    query = f'subscription {{ events(after: "{after}") {{ {select} }} }}'
    async with aclosing(await schema.subscribe(query, context_value=await admin.context())) as results:
        expected = [(await anext(results)).data["events"] for _ in range(4)]
        await admin.create("Later")
        assert (await anext(results)).data["events"]["task"]["title"] == "Later"
    async with over_sse(admin, query) as stream:
        assert await stream.events(4) == expected


async def test_a_null_where_none_may_be_is_counted_and_nulls_what_holds_it(admin, task, sql):
    await sql.execute("SET session_replication_role = replica")
    await sql.execute("UPDATE tasks SET requester_id = gen_random_uuid() WHERE id = $1", task["id"])
    fallback.counts.clear()
    query = "{ viewer { name } task(id: 1) { title requester { name } } }"
    response, expected = await admin.response(query), await admin.strawberry(query)
    # Other tests back up this database, and could not restore a broken reference.
    await sql.execute("UPDATE tasks SET requester_id = $2 WHERE id = $1", task["id"], admin.id)
    assert response["data"] == expected.data == {"viewer": {"name": "Admin"}, "task": None}
    assert [error["path"] for error in response["errors"]] == [error.path for error in expected.errors]
    assert fallback.counts == {"null": 1}
