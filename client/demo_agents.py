"""The demo's simulated agents. They call the public API as real ones would, but only pretend to work."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress

from ..domain.errors import Unauthenticated
from ..domain.vocabulary import Input, Row
from . import demo_plan, mutations
from .connection import Connection, Mutation, Refused, RequestFailed, connect

_WORKERS = 4
# The shortest there is, so that a newcomer sees one run out.
_LEASE_SECONDS = 60
_LEFT_INTERRUPTED_SECONDS = 30
_STEP_SECONDS = (2, 4)
_READY_TASKS = 3

_TASK = "id number revision intent claim { id } approvals(first: 1) { nodes { state } }"
_RENAME = Mutation("workspaceUpdate", "WorkspacePayload", "replayed")
_ADD_AGENT = Mutation("agentCreate", "AgentPayload", "token")
_ADD_RECORD = Mutation("recordCreate", "RecordPayload", "record { type id }")
_CREATE = Mutation("taskCreateMany", "TasksPayload", "tasks { id revision }")
_CLAIM, _CLAIM_NEXT, _RENEW = mutations.claim(_TASK), mutations.claim_next(_TASK), mutations.renew(_TASK)
_COMPLETE, _FAIL, _ASK = mutations.complete("id"), mutations.fail("id"), mutations.request_approval("id")
_NOTE = Mutation("activityAppend", "ActivityPayload", "replayed")
_BILL = Mutation("usageRecord", "UsagePayload", "replayed")
_READY = "{ tasks(filter: {claimable: true}) { totalCount } }"


async def simulate(url: str, admin_token: str, ready: Callable[[], None]) -> None:
    """Fills the admin's workspace, calls `ready`, and keeps the agents busy until cancelled."""
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(connect(url, admin_token))

        async def join(name: str) -> Connection:
            token = (await admin.write(_ADD_AGENT, {"name": f"Simulated {name}"}))["token"]
            return await stack.enter_async_context(connect(url, token))

        await admin.write(_RENAME, {"changes": {"name": "Demo with simulated agents"}})
        planner, crasher = await join("planner"), await join("flaky agent")
        workers = [await join(f"agent {number + 1}") for number in range(_WORKERS)]
        project = (await planner.write(_ADD_RECORD, demo_plan.PROJECT))["record"]
        customer = (await planner.write(_ADD_RECORD, demo_plan.CUSTOMER))["record"]
        drafts = demo_plan.opening_plan(project, customer)
        created = (await planner.write(_CREATE, {"tasks": drafts}))["tasks"]
        tasks = {draft["ref"]: task for draft, task in zip(drafts, created, strict=True)}

        # So that the first view already has finished work and a question for a person.
        for worker, ref in zip(workers, ("design", "migrate", "upgrade"), strict=False):
            await _finish(worker, await _claim(worker, tasks[ref]))
        abandoned = await _report(crasher, await _claim(crasher, tasks["backfill"]))
        await _note(crasher, abandoned, "I am about to crash. Watch my lease run out, and another agent take over.")
        ready()

        routines = [_keep_supplied(planner, project), _take_over(workers[0], abandoned), *map(_work_for_ever, workers)]
        async with asyncio.TaskGroup() as group:
            for routine in routines:
                group.create_task(_until_revoked(routine))


async def _until_revoked(routine: Awaitable[None]) -> None:
    """The visitor may revoke one agent, and the others carry on."""
    try:
        await routine
    except RequestFailed as error:
        if error.code != Unauthenticated.code:
            raise


async def _keep_supplied(planner: Connection, project: Input) -> None:
    while True:
        if (await planner.read(_READY))["tasks"]["totalCount"] < _READY_TASKS:
            # The visitor may have archived the project.
            with suppress(Refused):
                await planner.write(_CREATE, {"tasks": [demo_plan.chore(project)]})
        await asyncio.sleep(1)


async def _work_for_ever(agent: Connection) -> None:
    # Open tasks only, or the interrupted one would be taken over before anyone saw it.
    wanted = {"filter": {"status": ["OPEN"]}, "leaseSeconds": _LEASE_SECONDS, "waitSeconds": 30}
    while True:
        # There was nothing to claim, or the visitor revoked the claim.
        with suppress(Refused):
            await _work(agent, (await agent.write(_CLAIM_NEXT, wanted))["task"])


async def _take_over(agent: Connection, abandoned: Row) -> None:
    await asyncio.sleep(_LEASE_SECONDS + _LEFT_INTERRUPTED_SECONDS)
    with suppress(Refused):
        task = await _claim(agent, abandoned)
        await _note(agent, task, "The last attempt was interrupted. Carrying on from its checkpoint.")
        await _work(agent, task)


async def _work(agent: Connection, task: Row) -> None:
    await asyncio.sleep(random.uniform(*_STEP_SECONDS))
    task = await _report(agent, task)
    await asyncio.sleep(random.uniform(*_STEP_SECONDS))
    await _finish(agent, task)


async def _claim(agent: Connection, task: Row) -> Row:
    given = {"id": task["id"], "expectedRevision": task["revision"], "leaseSeconds": _LEASE_SECONDS}
    return (await agent.write(_CLAIM, given))["task"]


async def _report(agent: Connection, task: Row) -> Row:
    await _bill(agent, task)
    progress = {"leaseSeconds": _LEASE_SECONDS, "checkpoint": {"percentDone": random.randint(30, 70)}}
    return (await agent.write(_RENEW, _held(task) | progress))["task"]


async def _finish(agent: Connection, task: Row) -> None:
    await _bill(agent, task)
    approved = task["approvals"]["nodes"] == [{"state": "APPROVED"}]
    if task["intent"] == demo_plan.NEEDS_APPROVAL and not approved:
        await agent.write(_ASK, _held(task) | {"reason": "The dry run passed, but this cannot be undone. Go ahead?"})
    elif task["intent"] == demo_plan.FAILS:
        await agent.write(_FAIL, _held(task) | {"reason": "The new version drops a feature that invoices need."})
    else:
        evidence = [f"https://example.com/pull/{task['number']}"]
        outcome = {"body": "Done, and the checks pass. (Simulated: no real work was done.)", "sourceRefs": evidence}
        await agent.write(_COMPLETE, _held(task) | {"outcome": outcome})


async def _bill(agent: Connection, task: Row) -> None:
    tokens = random.randint(8_000, 40_000)
    usage = {"model": "simulated", "inputTokens": tokens, "costUsd": f"{tokens / 60_000:.2f}"}
    await agent.write(_BILL, {"taskId": task["id"], "claimId": task["claim"]["id"]} | usage)


async def _note(agent: Connection, task: Row, body: str) -> None:
    await agent.write(_NOTE, {"type": "NOTE", "body": body, "taskIds": [task["id"]]})


def _held(task: Row) -> Input:
    return {"id": task["id"], "expectedRevision": task["revision"], "claimId": task["claim"]["id"]}
