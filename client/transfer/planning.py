"""Creates a plan through `taskCreateMany`, as any contributor may, passing over the tasks that it already has."""

import hashlib
import json
from collections import defaultdict
from typing import NamedTuple, cast
from unicodedata import normalize

from ...domain import limits
from ...domain.vocabulary import OUTSTANDING, ErrorCode, SettableStatus, TaskStatus
from .. import lookups
from ..claims import HeldClaim
from ..connection import Connection, Refused
from ..generated import imports as api
from ..generated.inputs import TaskCreateManyInput, TaskDraft
from ..operations import JsonObject
from . import plans
from .backlog import Draft, Remarks
from .upload import located

_TICKED = "It was ticked off in the plan."
_INSTRUCTED = "It has instructions, which a tick cannot have read. Claim it and complete it instead."


class Planned(NamedTuple):
    # In the order of the drafts.
    tasks: list[api.PlannedTask]
    created: int


async def create(connection: Connection, drafts: list[Draft], name: str | None, remarks: Remarks) -> Planned:
    plan = plans.reference(drafts, name)
    drafts = [Draft(where, {"payloadRef": plan} | draft) for where, draft in drafts]
    path_of = plans.paths(drafts)
    from_the_top = sorted(drafts, key=lambda entry: len(path_of[entry.fields["ref"]]))
    tasks = await _existing(connection, from_the_top)
    new = [entry for entry in drafts if entry.fields["ref"] not in tasks]
    created = 0
    if new:
        me = await lookups.agent_id(connection, "me")
        payload = await _create(connection, [Draft(where, _to_send(draft, tasks, me)) for where, draft in new])
        tasks |= {draft["ref"]: task for (_, draft), task in zip(new, payload["tasks"], strict=True)}
        created = 0 if payload["replayed"] else len(new)
    for where, draft in sorted(drafts, key=lambda entry: -len(path_of[entry.fields["ref"]])):
        if draft.get("status") == TaskStatus.COMPLETED and tasks[draft["ref"]]["status"] in OUTSTANDING:
            try:
                task = tasks[draft["ref"]] = await _tick_off(connection, tasks[draft["ref"]])
            except Refused as refusal:
                remarks.add(where, f"is ticked, but is left as it is. {refusal}")
                continue
            if task["status"] == TaskStatus.AWAITING_APPROVAL:
                remarks.add(where, "is ticked, but is not completed, since it awaits review or another decision.")
            elif task["status"] == TaskStatus.OPEN:
                remarks.add(where, f"is ticked, but is left open. {_INSTRUCTED}")
        elif draft.get("status") == TaskStatus.CANCELLED and tasks[draft["ref"]]["status"] in OUTSTANDING:
            remarks.add(where, "is cancelled in the file, but is left as it is. Cancel it with `claimboard edit`.")
    return Planned([tasks[draft["ref"]] for _, draft in drafts], created)


async def _existing(connection: Connection, drafts: list[Draft]) -> dict[str, api.PlannedTask]:
    """By ref, the tasks that have a draft's payload reference, title and parent.

    Parents have to come first. Drafts that are alike in all three are matched in order.
    """
    alike: dict[tuple[str | None, ...], list[api.PlannedTask]] = defaultdict(list)
    for reference in {draft["payloadRef"] for _, draft in drafts}:
        found = await connection.read_all(api.planned_tasks(reference, limits.PLAN_TASKS))
        for task in sorted(found, key=lambda task: task["number"]):
            alike[reference, _words(task["title"])].append(task)
    existing: dict[str, api.PlannedTask] = {}
    own_ids = {task["id"] for tasks in alike.values() for task in tasks}

    def is_in_place(task: api.PlannedTask, draft: JsonObject) -> bool:
        parent = task["parent"] and task["parent"]["id"]
        if "parentRef" in draft:
            return draft["parentRef"] in existing and parent == existing[draft["parentRef"]]["id"]
        # A top-level draft matches a task with any parent, except another of the plan's tasks.
        return "parentId" in draft or parent not in own_ids

    for _, draft in drafts:
        candidates = alike[draft["payloadRef"], _words(draft["title"])]
        if task := next((task for task in candidates if is_in_place(task, draft)), None):
            candidates.remove(task)
            existing[draft["ref"]] = task
    return existing


def _words(title: str) -> str:
    return " ".join(normalize("NFKC", title).split())


def _to_send(draft: JsonObject, existing: dict[str, api.PlannedTask], me: str) -> JsonObject:
    """Names by id the drafts that are already tasks."""
    sent, blockers = dict(draft), draft.get("blockedByRefs", ())
    if draft.get("parentRef") in existing:
        sent["parentId"] = existing[sent.pop("parentRef")]["id"]
    if stored := [existing[ref]["id"] for ref in blockers if ref in existing]:
        sent["blockedByIds"] = [*draft.get("blockedByIds", ()), *stored]
        sent["blockedByRefs"] = [ref for ref in blockers if ref not in existing]
    if draft.get("status") == TaskStatus.COMPLETED:
        # So that it is offered to no one else before it is ticked off.
        sent |= {"status": TaskStatus.OPEN, "assignedAgentId": me}
    return sent


async def _create(connection: Connection, drafts: list[Draft]) -> api.CreatedPlan:
    given = TaskCreateManyInput(tasks=[cast(TaskDraft, draft) for _, draft in drafts])
    # Two runs at once would both find no tasks. With the same key, the second is only a replay.
    key = hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()
    with located({"tasks": drafts}):
        try:
            return await connection.write(api.create_plan({**given, "idempotencyKey": f"plan {key}"}))
        except Refused as refusal:
            if refusal.code != ErrorCode.NOT_FOUND:
                raise
        # This key has been used, but its tasks were deleted since, so a new key is needed.
        return await connection.write(api.create_plan(given))


async def _tick_off(connection: Connection, task: api.PlannedTask) -> api.PlannedTask:
    """Completes or submits the task, or leaves it open if it has instructions, which its claim might count as read."""
    # Claiming submitted work would take its review.
    if task["status"] == TaskStatus.AWAITING_APPROVAL:
        return task
    claimed = (await connection.write(api.claim({"id": task["id"], "expectedRevision": task["revision"]})))["task"]
    assert claimed["claim"]
    claim = HeldClaim(connection, task["id"], claimed["claim"]["id"], claimed["revision"])
    # Judged by the claim's own answer, since writing an instruction raises no revision.
    if claimed["instructions"]["totalCount"]:
        return await claim.write(
            lambda held: api.release(
                {**held, "status": SettableStatus.OPEN, "reason": _INSTRUCTED, "countsAsAttempt": False}
            )
        )
    return await claim.write(lambda held: api.complete({**held, "outcome": {"body": _TICKED}}))
