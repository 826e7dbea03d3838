"""Loads a Beads backlog as open tasks of one project, then has eight agent processes search, claim and complete them.

CLAIMBOARD_URL=http://127.0.0.1:8000 CLAIMBOARD_TOKEN=<an admin's> python work_through_backlog.py issues.jsonl
"""

import asyncio
import json
import os
import random
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from uuid import uuid4

from gql import Client, GraphQLRequest, gql
from gql.transport.aiohttp import AIOHTTPTransport

AGENTS = 8
PRIORITIES = ["EMERGENCY", "CRITICAL", "HIGH", "NORMAL", "LOW"]

SEARCH = gql("""query ($project: LinkInput) {
  tasks(filter: {record: $project, claimable: true}, first: 50) { nodes { id revision title } }
}""")
REVIEW = gql("""query ($project: LinkInput, $id: ID!, $after: String) {
  brief(recordId: $id) { outstandingTasks { totalCount } }
  tasks(filter: {record: $project}, first: 1000, after: $after) {
    nodes { status attempts { nodes { state } } }
    pageInfo { hasNextPage endCursor }
  }
}""")
PAYLOADS = {
    "recordCreate": ("RecordCreateInput", "RecordPayload { record { id } }"),
    "agentCreate": ("AgentCreateInput", "AgentPayload { token }"),
    "taskCreate": ("TaskCreateInput", "TaskPayload { task { id } }"),
    "taskClaim": ("TaskClaimInput", "TaskPayload { task { revision claim { id } } }"),
    "activityAppend": ("ActivityAppendInput", "ActivityPayload { activity { id } }"),
    "taskComplete": ("TaskCompleteInput", "TaskPayload { task { id } }"),
}


class RefusedError(Exception):
    pass


def connect(token):
    headers = {"Authorization": f"Bearer {token}"}
    return Client(transport=AIOHTTPTransport(f"{os.environ['CLAIMBOARD_URL']}/graphql", headers=headers))


@cache
def document(mutation):
    input_type, payload = PAYLOADS[mutation]
    selection = f"... on {payload} ... on MutationError {{ code message }}"
    return gql(f"mutation ($input: {input_type}!) {{ result: {mutation}(input: $input) {{ {selection} }} }}")


async def send(session, mutation, **given):
    variables = {"input": {"idempotencyKey": str(uuid4()), **given}}
    result = (await session.execute(GraphQLRequest(document(mutation), variable_values=variables)))["result"]
    if "code" in result:
        raise RefusedError(result["code"], result["message"])
    return result


async def load(path):
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
    async with connect(os.environ["CLAIMBOARD_TOKEN"]) as admin:
        record = (await send(admin, "recordCreate", type="PROJECT", name=path.stem))["record"]
        project = {"type": "PROJECT", "id": record["id"]}
        for row in rows:
            if row.get("status") != "tombstone" and row.get("_type") != "memory":
                fields = {name: row.get(name) for name in ("title", "description", "labels")}
                await send(admin, "taskCreate", **fields, priority=PRIORITIES[row.get("priority", 3)], links=[project])
        return project, [(await send(admin, "agentCreate", name=f"Agent {n + 1}"))["token"] for n in range(AGENTS)]


async def work(project, token):
    """Returns how many races for a claim this agent lost."""
    lost = 0
    async with connect(token) as agent:
        search = GraphQLRequest(SEARCH, variable_values={"project": project})
        while found := (await agent.execute(search))["tasks"]["nodes"]:
            task = random.choice(found)
            try:
                claimed = (await send(agent, "taskClaim", id=task["id"], expectedRevision=task["revision"]))["task"]
            except RefusedError as refusal:
                if refusal.args[0] not in ("REVISION_CONFLICT", "CLAIM_UNAVAILABLE"):
                    raise
                lost += 1
                continue
            body = f"Simulated work on: {task['title']}"
            outcome = await send(agent, "activityAppend", type="TASK_OUTCOME", body=body, taskIds=[task["id"]])
            held = {"id": task["id"], "claimId": claimed["claim"]["id"], "expectedRevision": claimed["revision"]}
            await send(agent, "taskComplete", **held, outcomeId=outcome["activity"]["id"])
    return lost


def run_agent(project, token):
    return asyncio.run(work(project, token))


async def review(project):
    """Counts tasks by their status and their attempts' states, and what is left in the project's brief."""
    endings, variables = Counter(), {"project": project, "id": project["id"]}
    async with connect(os.environ["CLAIMBOARD_TOKEN"]) as admin:
        while True:
            data = await admin.execute(GraphQLRequest(REVIEW, variable_values=variables))
            for task in data["tasks"]["nodes"]:
                endings[task["status"], *(attempt["state"] for attempt in task["attempts"]["nodes"])] += 1
            variables["after"] = data["tasks"]["pageInfo"]["endCursor"]
            if not data["tasks"]["pageInfo"]["hasNextPage"]:
                return endings, data["brief"]["outstandingTasks"]["totalCount"]


def main():
    started = time.monotonic()
    project, tokens = asyncio.run(load(Path(sys.argv[1])))
    loaded = time.monotonic()
    with ProcessPoolExecutor(AGENTS) as processes:
        lost = sum(processes.map(run_agent, [project] * AGENTS, tokens))
    print(
        f"Loaded in {loaded - started:.1f} s, worked through in {time.monotonic() - loaded:.1f} s; {lost} races lost."
    )
    endings, outstanding = asyncio.run(review(project))
    done = endings["COMPLETED", "COMPLETED"]
    print(f"{done} of {endings.total()} tasks have exactly one completed attempt; {outstanding} are left in the brief.")
    sys.exit(done != endings.total() or outstanding > 0)


if __name__ == "__main__":
    main()
