"""An agent as the tests play it: a credential and real HTTP."""

from functools import cache
from uuid import uuid4

import orjson
from claimboard.resolvers.core.context import Context
from claimboard.resolvers.workspace.agents import caller_with_token
from claimboard.schema.root import graphql_schema, schema
from claimboard.server.api import API
from claimboard.server.execution.operations import Request
from graphql import get_named_type

TASK = """
    id number revision title description status priority labels customFields intent payloadRef dueAt notBefore
    maxAttempts failureReason budgetUsd budgetTokens createdAt updatedAt completedAt archivedAt
    requester { id } assignedAgent { id } team { id } outcome { id } links { record { id } }
    claim { id owner { id } expiresAt expired attemptNumber }
"""

# What careless code would drop, respell or reorder.
JSON_VALUES = [0, False, "", [], {}, "null", {"z_key": "HIGH", "aKey": [None, {"id": 2**63}], "status": "open"}]

_SELECTIONS = {
    "TaskPayload": f"replayed currentClaimValid task {{ {TASK} }}",
    "TasksPayload": f"replayed tasks {{ {TASK} }}",
    "TaskDeletedPayload": "replayed deletedId",
    "ActivityPayload": "replayed activity { id type body sourceRefs redactedAt attempt { id } }",
    "AttemptPayload": "attempt { progress output }",
    "UsagePayload": "replayed budgetExhausted task { id revision }",
    "RecordPayload": "replayed record { id revision type name description externalRef archivedAt }",
    "AgentPayload": "replayed token agent { id name kind role subject revokedAt }",
    "TeamPayload": "replayed team { id name }",
    "CustomFieldPayload": "replayed customField { key type options }",
    "WorkspacePayload": "replayed workspace { id name }",
    "InvalidInput": "problems { field message }",
    "RevisionConflict": "currentRevision current { id }",
    "InvalidState": "current { id }",
    "ClaimUnavailable": "reasons task { id claim { id owner { id } } }",
    "ClaimLost": "task { id }",
    "DependencyCycle": "path",
}


@cache
def mutation_document(name, select=None):
    field = graphql_schema.mutation_type.fields[name]
    payload, *refusals = [member.name for member in get_named_type(field.type).types]
    selections = {payload: select or _SELECTIONS.get(payload, "replayed")}
    selections |= {refusal: _SELECTIONS[refusal] for refusal in refusals if refusal in _SELECTIONS}
    fragments = " ".join(f"... on {member} {{ {selection} }}" for member, selection in selections.items())
    return f"""mutation ($input: {field.args["input"].type}) {{
        result: {name}(input: $input) {{ __typename ... on MutationError {{ code message }} {fragments} }}
    }}"""


def at(task):
    """Names a task or record at the revision in hand."""
    return {"id": task["id"], "expectedRevision": task["revision"]}


def holding(task):
    return at(task) | {"claimId": task["claim"]["id"]}


def problem_fields(result):
    assert result["__typename"] == "InvalidInput", result
    return [problem["field"] for problem in result["problems"]]


class Client:
    def __init__(self, http, token, agent_id, workspace_id):
        self.http, self.token, self.id, self.workspace_id = http, token, agent_id, workspace_id
        self.headers = {"Authorization": f"Bearer {token}"}
        self.extensions = {}

    async def post(self, query, **variables):
        request = {"query": query, "variables": variables, "extensions": self.extensions}
        return await self.http.post("/graphql", json=request, headers=self.headers)

    async def response(self, query, **variables):
        return await (await self.post(query, **variables)).json()

    async def in_process(self, query, **variables):
        """Without HTTP, so that calls which are made together reach the database together."""
        response = await self.http.app[API].execute(self.headers["Authorization"], Request(query, variables, None))
        return orjson.loads(orjson.dumps(response))

    async def context(self):
        api = self.http.app[API]
        return Context(api, await caller_with_token(api.database, self.token))

    async def strawberry(self, query, **variables):
        """The result from Strawberry by itself, with nothing read ahead."""
        return await schema.execute(query, variables, await self.context())

    async def read(self, query, **variables):
        """The data of a request that has no errors; with one root field, that field's value."""
        response = await self.response(query, **variables)
        assert "errors" not in response, response["errors"]
        data = response["data"]
        return next(iter(data.values())) if len(data) == 1 else data

    async def error_code(self, query, **variables):
        return (await self.response(query, **variables))["errors"][0]["extensions"]["code"]

    async def send(self, mutation, /, select=None, **given):
        """Any member of the result union. `select` replaces the payload's usual selection; the key is optional."""
        key = {} if mutation == "attemptReport" else {"idempotencyKey": str(uuid4())}
        return await self.read(mutation_document(mutation, select), input=key | given)

    async def do(self, mutation, /, select=None, **given):
        result = await self.send(mutation, select, **given)
        assert result["__typename"].endswith("Payload"), result
        return result

    async def change(self, mutation, /, **given):
        return (await self.do(mutation, **given))["task"]

    async def create(self, title="A task", **given):
        return await self.change("taskCreate", title=title, **given)

    async def update(self, task, **changes):
        return await self.change("taskUpdate", **at(task), changes=changes)

    async def claim(self, task, **given):
        return await self.change("taskClaim", **at(task), **given)

    async def complete(self, task, body="Done"):
        """Claims the task first if it has no claim."""
        claimed = task if task["claim"] else await self.claim(task)
        return await self.change("taskComplete", **holding(claimed), outcome={"body": body})

    async def task(self, task, select=TASK):
        query = f"query ($id: ID!) {{ task(id: $id, includeArchived: true) {{ {select} }} }}"
        return await self.read(query, id=task["id"])

    async def titles(self, order=None, **conditions):
        query = (
            "query ($f: TaskFilter, $o: TaskOrder) { tasks(filter: $f, orderBy: $o, first: 2000) { nodes { title } } }"
        )
        return [task["title"] for task in (await self.read(query, f=conditions, o=order))["nodes"]]

    async def record(self, name="A project", type="PROJECT", **given):
        return (await self.do("recordCreate", name=name, type=type, **given))["record"]

    async def add_agent(self, role="CONTRIBUTOR", kind="AI", name="An agent", **given):
        result = await self.do("agentCreate", name=name, role=role, kind=kind, **given)
        return Client(self.http, result["token"], result["agent"]["id"], self.workspace_id)

    def through(self, http):
        """The same agent, calling another server."""
        return Client(http, self.token, self.id, self.workspace_id)
