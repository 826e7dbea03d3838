"""The demo's simulated agents. They call the public API as real ones would, but only pretend to work."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress

from ..domain.errors import Unauthenticated
from ..domain.vocabulary import ActivityType, ApprovalState, TaskStatus
from . import demo_plan
from .agents import issue_token
from .claims import Held
from .connection import Connection, Refused, RequestFailed, connect
from .generated import agents, imports
from .generated import demo as api
from .generated.inputs import LinkInput, OutcomeInput, TaskClaimNextInput, UsageRecordInput

_WORKERS = 4
# The shortest lease allowed, so that a visitor sees one expire.
_LEASE_SECONDS = 60
_LEFT_INTERRUPTED_SECONDS = 30
_STEP_SECONDS = (2, 4)
_READY_TASKS = 3


async def simulate(url: str, admin_token: str, ready: Callable[[], None]) -> None:
    """Fills the admin's workspace, calls `ready`, and keeps the agents busy until cancelled."""
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(connect(url, admin_token))

        async def join(name: str) -> Connection:
            token = (await issue_token(admin, agents.create({"name": f"Simulated {name}"})))["token"]
            return await stack.enter_async_context(connect(url, token))

        await admin.write(imports.update_workspace({"changes": {"name": "Demo with simulated agents"}}))
        planner, crasher = await join("planner"), await join("flaky agent")
        workers = [await join(f"agent {number + 1}") for number in range(_WORKERS)]
        project = LinkInput(**(await planner.write(api.add_record(demo_plan.PROJECT)))["record"])
        customer = LinkInput(**(await planner.write(api.add_record(demo_plan.CUSTOMER)))["record"])
        drafts = demo_plan.opening_plan(project, customer)
        created = (await planner.write(api.create({"tasks": drafts})))["tasks"]
        tasks = {draft.get("ref"): task for draft, task in zip(drafts, created, strict=True)}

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


async def _keep_supplied(planner: Connection, project: LinkInput) -> None:
    while True:
        if (await planner.read(api.ready()))["tasks"]["totalCount"] < _READY_TASKS:
            # The visitor may have archived the project.
            with suppress(Refused):
                await planner.write(api.create({"tasks": [demo_plan.chore(project)]}))
        await asyncio.sleep(1)


async def _work_for_ever(agent: Connection) -> None:
    # Open tasks only, or the interrupted one would be taken over before anyone saw it.
    wanted = TaskClaimNextInput(filter={"status": [TaskStatus.OPEN]}, leaseSeconds=_LEASE_SECONDS, waitSeconds=30)
    while True:
        # There was nothing to claim, or the visitor revoked the claim.
        with suppress(Refused):
            await _work(agent, (await agent.write(api.claim_next(wanted)))["task"])


async def _take_over(agent: Connection, abandoned: api.Task) -> None:
    await asyncio.sleep(_LEASE_SECONDS + _LEFT_INTERRUPTED_SECONDS)
    with suppress(Refused):
        task = await _claim(agent, abandoned)
        await _note(agent, task, "The last attempt was interrupted. Carrying on from its checkpoint.")
        await _work(agent, task)


async def _work(agent: Connection, task: api.Task) -> None:
    await asyncio.sleep(random.uniform(*_STEP_SECONDS))
    task = await _report(agent, task)
    await asyncio.sleep(random.uniform(*_STEP_SECONDS))
    await _finish(agent, task)


async def _claim(agent: Connection, task: api.Task) -> api.Task:
    claim = api.claim({"id": task["id"], "expectedRevision": task["revision"], "leaseSeconds": _LEASE_SECONDS})
    return (await agent.write(claim))["task"]


async def _report(agent: Connection, task: api.Task) -> api.Task:
    await _bill(agent, task)
    progress = {"percentDone": random.randint(30, 70)}
    renewal = api.renew({**_held(task), "leaseSeconds": _LEASE_SECONDS, "checkpoint": progress})
    return (await agent.write(renewal))["task"]


async def _finish(agent: Connection, task: api.Task) -> None:
    await _bill(agent, task)
    held, approved = _held(task), task["approvals"]["nodes"] == [{"state": ApprovalState.APPROVED}]
    if task["intent"] == demo_plan.NEEDS_APPROVAL and not approved:
        await agent.write(api.ask({**held, "reason": "The dry run passed, but this cannot be undone. Go ahead?"}))
    elif task["intent"] == demo_plan.FAILS:
        await agent.write(api.fail({**held, "reason": "The new version drops a feature that invoices need."}))
    else:
        body = "Done, and the checks pass. (Simulated: no real work was done.)"
        outcome = OutcomeInput(body=body, sourceRefs=[f"https://example.com/pull/{task['number']}"])
        await agent.write(api.complete({**held, "outcome": outcome}))


async def _bill(agent: Connection, task: api.Task) -> None:
    tokens = random.randint(8_000, 40_000)
    usage = UsageRecordInput(taskId=task["id"], claimId=_held(task)["claimId"], model="simulated")
    await agent.write(api.bill({**usage, "inputTokens": tokens, "costUsd": f"{tokens / 60_000:.2f}"}))


async def _note(agent: Connection, task: api.Task, body: str) -> None:
    await agent.write(api.note({"type": ActivityType.NOTE, "body": body, "taskIds": [task["id"]]}))


def _held(task: api.Task) -> Held:
    assert task["claim"]
    return {"id": task["id"], "expectedRevision": task["revision"], "claimId": task["claim"]["id"]}
