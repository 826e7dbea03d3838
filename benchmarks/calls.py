"""A client that times its calls and fails on any error or refusal."""

import time
from collections import defaultdict
from statistics import median
from uuid import uuid4

import orjson
from claimboard.schema.root import graphql_schema
from graphql import get_named_type

_TASK = "task { id revision claim { id } }"
_SELECTED = {
    "TaskPayload": _TASK,
    "TasksPayload": "tasks { id }",
    "ActivityPayload": "activity { id }",
    "RecordPayload": "record { id revision }",
    "AgentPayload": "agent { id } token",
    "TeamPayload": "team { id }",
}


class RefusedError(Exception):
    pass


def at(thing):
    return {"id": thing["id"], "expectedRevision": thing["revision"]}


def holding(task):
    return at(task) | {"claimId": task["claim"]["id"]}


class Caller:
    def __init__(self, http, url, token, timings=None):
        self.http, self.url = http, url
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.timings = defaultdict(list) if timings is None else timings

    def milliseconds(self, name, skip=0):
        return median(self.timings[name][skip:]) * 1000

    async def call(self, name, query, **variables):
        body = orjson.dumps({"query": query, "variables": variables})
        started = time.perf_counter()
        async with self.http.post(self.url, data=body, headers=self.headers) as response:
            text = await response.read()
        self.timings[name].append(time.perf_counter() - started)
        answer = orjson.loads(text)
        assert "errors" not in answer, f"{name}: {answer['errors']}"
        return next(iter(answer["data"].values()))

    async def do(self, mutation, /, **given):
        """Gives the payload's one object, or the payload if it has several."""
        field = graphql_schema.mutation_type.fields[mutation]
        payload = get_named_type(field.type).types[0].name
        selection = f"... on {payload} {{ {_SELECTED.get(payload, 'replayed')} }} ... on MutationError {{ code }}"
        query = f"mutation ($input: {field.args['input'].type}) {{ {mutation}(input: $input) {{ {selection} }} }}"
        result = await self.call(mutation, query, input=given | {"idempotencyKey": str(uuid4())})
        if "code" in result:
            raise RefusedError(mutation, result["code"])
        return next(iter(result.values())) if len(result) == 1 else result

    async def report(self, **given):
        query = "mutation ($input: AttemptReportInput!) { attemptReport(input: $input) { __typename } }"
        assert await self.call("attemptReport", query, input=given) == {"__typename": "AttemptPayload"}

    async def add_agent(self, **given):
        token = (await self.do("agentCreate", name="Benchmark", **given))["token"]
        return Caller(self.http, self.url, token, self.timings)
