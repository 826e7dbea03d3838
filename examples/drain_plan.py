"""Eight agents drain a Task Master plan with no dispatcher, and one is killed on the way.

    CLAIMBOARD_URL=http://127.0.0.1:8000 CLAIMBOARD_TOKEN=... python examples/drain_plan.py tasks.json

Needs `gql[aiohttp]` and an admin's token. Takes over a minute, because the killed agent's lease has to run out.
"""

import asyncio
import json
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from multiprocessing.queues import Queue
from pathlib import Path
from typing import Any
from uuid import uuid4

from gql import Client, GraphQLRequest
from gql.client import AsyncClientSession
from gql.transport.aiohttp import AIOHTTPTransport

Json = dict[str, Any]

AGENTS = 8
STEPS = 3
LEASE_SECONDS = 60
PATIENCE_SECONDS = 5 * LEASE_SECONDS
PRIORITIES = {"low": "LOW", "medium": "NORMAL", "high": "HIGH", "critical": "CRITICAL"}

HELD = "... on TaskPayload { task { id number revision handoff claim { id attemptNumber } } }"
OUTSTANDING = "query ($plan: String!) { tasks(filter: {labels: [$plan], outstanding: true}) { totalCount } }"
HISTORY = """query ($plan: String!) { tasks(filter: {labels: [$plan]}, first: 1000) { nodes {
    id number status completedAt outcome { body } attempts { nodes { state claimedAt owner { name } } }
} } }"""


def connect(token: str) -> Client:
    url = os.environ["CLAIMBOARD_URL"].rstrip("/") + "/graphql"
    return Client(transport=AIOHTTPTransport(url, headers={"Authorization": f"Bearer {token}"}), execute_timeout=60)


async def ask(board: AsyncClientSession, document: str, **variables: Any) -> Json:
    (value,) = (await board.execute(GraphQLRequest(document, variable_values=variables))).values()
    return value


async def write(board: AsyncClientSession, mutation: str, selection: str = "", **given: Any) -> Json:
    document = f"""mutation ($input: {mutation[0].upper()}{mutation[1:]}Input!) {{
        {mutation}(input: $input) {{ __typename {selection} ... on MutationError {{ code message }} }}
    }}"""
    result = await ask(board, document, input={"idempotencyKey": str(uuid4()), **given})
    if result.get("code") not in (None, "NOTHING_TO_CLAIM"):
        sys.exit(f"{mutation} was refused: {result['message']}")
    return result


def read_drafts(path: Path) -> Iterator[Json]:
    """Every task and subtask of the file's first tag, as open work."""
    content = json.loads(path.read_text(encoding="utf-8"))
    for task in (content if "tasks" in content else next(iter(content.values())))["tasks"]:
        ref, priority = str(task["id"]), PRIORITIES.get(task.get("priority"), "NORMAL")
        yield draft(task, ref, priority, [str(blocker) for blocker in task.get("dependencies") or ()])
        for subtask in task.get("subtasks") or ():
            # In a subtask, 4 means its sibling and "12.3" means subtask 3 of task 12.
            blockers = [b if "." in b else f"{ref}.{b}" for b in map(str, subtask.get("dependencies") or ())]
            yield draft(subtask, f"{ref}.{subtask['id']}", priority, blockers) | {"parentRef": ref}


def draft(task: Json, ref: str, priority: str, blockers: list[str]) -> Json:
    text = {"title": task["title"], "description": task.get("description")}
    return text | {"ref": ref, "priority": priority, "blockedByRefs": blockers}


def waits(drafts: list[Json]) -> set[tuple[str, str]]:
    """Each task with each one that must finish before it starts: its blockers, its parent's, and its subtasks."""
    blockers = {each["ref"]: each["blockedByRefs"] for each in drafts}
    parents = {each["ref"]: each["parentRef"] for each in drafts if "parentRef" in each}
    return {
        *((ref, blocker) for ref in blockers for blocker in blockers[ref]),
        *((ref, blocker) for ref, parent in parents.items() for blocker in blockers[parent]),
        *((parent, ref) for ref, parent in parents.items()),
    }


def holding(task: Json) -> Json:
    return {"id": task["id"], "claimId": task["claim"]["id"], "expectedRevision": task["revision"]}


def steps_done(handoff: str) -> int:
    checkpoint = re.search(r"^## Last checkpoint\n\n> (.+)$", handoff, re.MULTILINE)
    return json.loads(checkpoint[1])["stepsDone"] if checkpoint else 0


async def work(name: str, token: str, plan: str, fatal_id: str, stuck: "Queue[str]") -> None:
    """One agent. On the first attempt at the fatal task, it gets stuck after one step."""
    async with connect(token) as board:
        while True:
            wanted = {"filter": {"labels": [plan]}, "leaseSeconds": LEASE_SECONDS, "waitSeconds": 5}
            offer = await write(board, "taskClaimNext", HELD, **wanted)
            if not (task := offer.get("task")):
                continue
            first = steps_done(task["handoff"]) + 1
            for step in range(first, STEPS + 1):
                await asyncio.sleep(0.02)  # The real work would go here.
                progress = {"checkpoint": {"stepsDone": step}, "leaseSeconds": LEASE_SECONDS}
                task = (await write(board, "taskClaimRenew", HELD, **holding(task), **progress))["task"]
                if task["id"] == fatal_id and task["claim"]["attemptNumber"] == 1:
                    stuck.put(name)
                    await asyncio.Event().wait()
            await write(board, "taskComplete", **holding(task), outcome={"body": f"Did steps {first} to {STEPS}."})


def run_agent(*arguments: Any) -> None:
    asyncio.run(work(*arguments))


async def drain(board: AsyncClientSession, plan: str, fatal: Json) -> None:
    context = multiprocessing.get_context("spawn")
    stuck: Queue[str] = context.Queue()
    agent_ids: list[str] = []
    processes: dict[str, Any] = {}
    try:
        for name in (f"Agent {number + 1}" for number in range(AGENTS)):
            member = await write(board, "agentCreate", "... on AgentPayload { token agent { id } }", name=name)
            agent_ids.append(member["agent"]["id"])
            process = context.Process(target=run_agent, args=(name, member["token"], plan, fatal["id"], stuck))
            process.start()
            processes[name] = process

        left, moved_at = None, time.monotonic()
        while left != 0:
            await asyncio.sleep(1)
            if not stuck.empty():
                processes[victim := stuck.get()].kill()
                print(f"Killed {victim} in the middle of task #{fatal['number']}.")
            if (count := (await ask(board, OUTSTANDING, plan=plan))["totalCount"]) != left:
                left, moved_at = count, time.monotonic()
                print(f"{left} left")
            elif time.monotonic() - moved_at > PATIENCE_SECONDS:
                sys.exit(f"No task has finished for {PATIENCE_SECONDS} seconds.")
    finally:
        for process in processes.values():
            process.kill()
            process.join()
        for agent_id in agent_ids:
            await write(board, "agentRevoke", id=agent_id)


def faults(drafts: list[Json], history: dict[str, Json], fatal_ref: str) -> Iterator[str]:
    """Judges the board's history against the file, not against the board's own idea of the plan."""
    for ref, task in history.items():
        states = [attempt["state"] for attempt in task["attempts"]["nodes"]]
        if states != (["COMPLETED", "EXPIRED"] if ref == fatal_ref else ["COMPLETED"]):
            yield f"{ref} has the attempts {states}."
    for ref, awaited in waits(drafts):
        started = datetime.fromisoformat(history[ref]["attempts"]["nodes"][-1]["claimedAt"])
        if started < datetime.fromisoformat(history[awaited]["completedAt"]):
            yield f"{ref} started before {awaited} was finished."
    if history[fatal_ref]["outcome"]["body"] != f"Did steps 2 to {STEPS}.":
        yield f"{fatal_ref} was not resumed from its handoff."


async def main(path: Path) -> None:
    plan, drafts = f"plan-{uuid4().hex[:8]}", list(read_drafts(path))
    async with connect(os.environ["CLAIMBOARD_TOKEN"]) as board:
        labelled = [each | {"labels": [plan]} for each in drafts]
        created = await write(board, "taskCreateMany", "... on TasksPayload { tasks { id number } }", tasks=labelled)
        tasks = {each["ref"]: task for each, task in zip(drafts, created["tasks"], strict=True)}
        print(f"Created {len(tasks)} tasks, labelled {plan}.")

        # The task that most others wait for, so that the death holds up as much as it can.
        awaited = [ref for _, ref in waits(drafts)]
        fatal_ref = max(tasks, key=awaited.count)
        await drain(board, plan, tasks[fatal_ref])
        by_id = {task["id"]: task for task in (await ask(board, HISTORY, plan=plan))["nodes"]}

    history = {ref: by_id[task["id"]] for ref, task in tasks.items()}
    if found := list(faults(drafts, history, fatal_ref)):
        sys.exit("\n".join(found))
    fatal = history[fatal_ref]
    heir, victim = fatal["attempts"]["nodes"]
    gap = datetime.fromisoformat(heir["claimedAt"]) - datetime.fromisoformat(victim["claimedAt"])
    finishers = {task["attempts"]["nodes"][0]["owner"]["name"] for task in history.values()}
    print(f"{len(finishers)} agents completed {len(history)} tasks, and kept all {len(awaited)} waits.")
    print(
        f"{heir['owner']['name']} claimed #{fatal['number']} {gap.total_seconds():.1f} s after "
        f"{victim['owner']['name']}, and went on from its handoff: {fatal['outcome']['body']}"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2 or not {"CLAIMBOARD_URL", "CLAIMBOARD_TOKEN"} <= os.environ.keys():
        sys.exit(__doc__)
    asyncio.run(main(Path(sys.argv[1])))
