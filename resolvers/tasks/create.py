"""Creating tasks. One task is a plan of one."""

from collections.abc import Iterable
from graphlib import TopologicalSorter
from itertools import pairwise

from ...domain import limits, search
from ...domain.callers import Caller
from ...domain.cycles import Edge
from ...domain.forms import form
from ...domain.refusals import Forbidden, Problem
from ...domain.validation import each, refuse_any
from ...domain.vocabulary import EventType, Input, Priority, Role, Row, TaskRef, TaskStatus, camel_case
from ...persistence import graph, tables, tasks
from ...persistence.engine import locks
from ..core import results
from ..core.results import Result
from ..core.writes import Write, mutation, new_id, roles
from . import edges, references

_AUTHORS = roles(Role.REQUESTER, Role.CONTRIBUTOR, Role.ADMIN)
_REQUESTERS_SET = {
    *("title", "description", "status", "priority", "labels", "custom_fields", "intent", "payload_ref", "due_at"),
    *("idempotency_key", "ref"),
}
_AS_GIVEN = (
    *("title", "description", "intent", "payload_ref", "assigned_agent_id", "team_id"),
    *("due_at", "not_before", "max_attempts", "budget_usd", "budget_tokens"),
)
_BLANK: Row = (
    dict.fromkeys(str(column.name) for column in tables.tasks.c)
    | {"revision": 1, "content_revision": 1, "attempt_count": 0, "counted_attempts": 0}
    | {"deferred": False, "connected": False, "holds": (), "ancestor_ids": ()}
    | {"spent_usd": "0", "spent_tokens": 0, "unpriced_tokens": 0}
)


def may_set(caller: Caller, fields: Iterable[str]) -> None:
    _AUTHORS(caller, {})
    if caller.sees_only_own_tasks and (others := [camel_case(name) for name in fields if name not in _REQUESTERS_SET]):
        raise Forbidden(f"A requester cannot set {', '.join(others)}. Leave that out, or ask a contributor.")


def _may_create(caller: Caller, given: Input) -> None:
    named = {name for name, value in given.items() if value is not None}
    may_set(caller, named - {"requester_id"} if str(given.get("requester_id")).lower() == caller.id else named)


def _may_create_many(caller: Caller, given: Input) -> None:
    _AUTHORS(caller, given)
    for draft in given["tasks"] if caller.sees_only_own_tasks else ():
        _may_create(caller, draft)


def _draft_rules(draft: Input) -> Iterable[Problem]:
    if draft.get("parent_ref") is not None and draft.get("parent_id") is not None:
        yield "parentRef", "cannot be given together with parentId"
    if len(draft.get("blocked_by_ids") or ()) + len(draft.get("blocked_by_refs") or ()) > limits.BLOCKERS:
        yield "blockedByRefs", f"together with blockedByIds, must have at most {limits.BLOCKERS} entries"


def _plan_rules(given: Input) -> Iterable[Problem]:
    drafts: list[Input] = given["tasks"][: limits.PLAN_TASKS]
    if not drafts:
        yield "tasks", "must have at least one entry"
    refs: set[str] = set()
    for index, draft in enumerate(drafts):
        if draft.get("ref") in refs:
            yield f"tasks.{index}.ref", "is already the ref of an earlier draft"
        elif draft.get("ref") is not None:
            refs.add(draft["ref"])
    for index, draft in enumerate(drafts):
        if draft.get("parent_ref") is not None and draft["parent_ref"] not in refs:
            yield f"tasks.{index}.parentRef", "is not the ref of any draft"
        for place, ref in enumerate(draft.get("blocked_by_refs") or ()):
            if ref not in refs:
                yield f"tasks.{index}.blockedByRefs.{place}", "is not the ref of any draft"


@mutation(_may_create, form())
async def create_task(write: Write, given: Input) -> Result:
    (task,) = await create(write, {"": given})
    return results.of_task(write.session, task)


@mutation(_may_create_many, form(_plan_rules, tasks=each(form(_draft_rules), limits.PLAN_TASKS)))
async def create_tasks(write: Write, given: Input) -> Result:
    created = await create(write, {f"tasks.{index}.": draft for index, draft in enumerate(given["tasks"])})
    return results.of_tasks(write.session, "TasksPayload", created)


async def create(write: Write, drafts: dict[str, Input]) -> list[Row]:
    """`drafts` are keyed by their path in the input."""
    problems = await references.task_problems(write.session, drafts)
    numbers = range(0) if problems else await tasks.take_numbers(write.session, len(drafts))
    if named := [ref for draft in drafts.values() for ref in edges.named_in(draft)]:
        await locks.change_edges(write.session)
    existing = await tasks.find_many(write.session, named)
    refuse_any(problems + [p for path, draft in drafts.items() for p in edges.unknown_in(draft, existing, path)])

    created = [new_task(write, draft, number) for draft, number in zip(drafts.values(), numbers, strict=True)]
    await add(write, drafts, created, existing)
    return created


async def add(write: Write, drafts: dict[str, Input], created: list[Row], existing: dict[TaskRef, Row]) -> None:
    """Stores the tasks made from these drafts. `existing` holds every task that a draft names by id or number."""
    await _join_up(write, drafts, created, existing)
    for task in created:
        write.effects.insert(tables.tasks, task)
        write.effects.insert(tables.task_search, {"task_id": task["id"]} | searchable(task))
        for record_id in task["record_ids"]:
            write.effects.insert(tables.task_links, tasks.link(task, record_id))
        write.task_event(EventType.TASK_CREATED, task, previous_status=None, revision=task["revision"])


def searchable(task: Row) -> Row:
    terms = search.terms(task["labels"], task["custom_fields"], task["payload_ref"])
    return {"title_key": search.fold(task["title"]), "terms": terms}


def new_task(write: Write, draft: Input, number: int) -> Row:
    task: Row = _BLANK | {name: draft.get(name) for name in _AS_GIVEN}
    task |= {
        "id": draft.get("id") or new_id(),
        "number": number,
        "status": draft.get("status") or TaskStatus.OPEN,
        "priority": draft.get("priority") or Priority.NORMAL,
        "requester_id": draft.get("requester_id") or write.caller.id,
        "labels": draft.get("labels") or [],
        "custom_fields": draft.get("custom_fields") or {},
        "record_ids": [link["id"] for link in draft.get("links") or ()],
        "created_at": write.now,
        "updated_at": write.now,
    }
    task["stopped_by_requester"] = write.caller.sees_only_own_tasks and task["status"] != TaskStatus.OPEN
    for budget in ("budget_usd", "budget_tokens"):
        if task[budget] is not None:
            task[f"{budget}_setter_id"] = write.caller.id
            write.unsettled.tasks.append(task["id"])
    return task | tasks.restated(task)


async def _join_up(write: Write, drafts: dict[str, Input], created: list[Row], existing: dict[TaskRef, Row]) -> None:
    """Gives the new tasks their parents and blockers."""
    pairs = list(zip(drafts.values(), created, strict=True))
    by_ref = {draft["ref"]: task for draft, task in pairs if draft.get("ref") is not None}
    blockers: dict[tuple[str, str], None] = {}
    parents: dict[str, Row] = {}
    for draft, task in pairs:
        if parent := by_ref.get(draft.get("parent_ref")) or existing.get(draft.get("parent_id", "")):
            parents[task["id"]] = parent
        named = [existing[ref] for ref in draft.get("blocked_by_ids") or ()]
        for blocker in named + [by_ref[ref] for ref in draft.get("blocked_by_refs") or ()]:
            blockers[task["id"], blocker["id"]] = None
    if not (blockers or parents):
        return

    new = {task["id"]: task for task in created}
    parent_edges = [(child, parent["id"]) for child, parent in parents.items()]
    stored_ids = list({task["id"] for task in existing.values()} - new.keys())
    stored_parents = [parent for parent in parents.values() if parent["id"] not in new]
    stored = await _edges_of_possible_cycles(write, stored_ids, stored_parents if blockers else [])
    names = {t["id"]: d.get("ref") or path.rstrip(".") or "input" for path, (d, t) in zip(drafts, pairs, strict=True)}
    edges.refuse_cycle([*stored[0], *blockers], [*stored[1], *parent_edges], names)

    for task_id in TopologicalSorter({child: [parent] for child, parent in parent_edges}).static_order():
        if parent := parents.get(task_id):
            ancestry = [*parent["ancestor_ids"], parent["id"]][: limits.SUBTASK_LEVELS + 1]
            new[task_id] |= {"parent_id": parent["id"], "ancestor_ids": ancestry}
    refuse_any(
        [
            (path + ("parentRef" if draft.get("parent_ref") else "parentId"), edges.TOO_DEEP)
            for path, (draft, task) in zip(drafts, pairs, strict=True)
            if len(task["ancestor_ids"]) > limits.SUBTASK_LEVELS
        ]
    )
    for task_id, blocker_id in blockers:
        write.effects.insert(tables.dependencies, {"task_id": task_id, "blocker_id": blocker_id})
    for task_id in {end for edge in [*blockers, *parent_edges] for end in edge} & new.keys():
        new[task_id]["connected"] = True
        write.unsettled.tasks.append(task_id)
    if stored_ids:
        await graph.connect(write.session, stored_ids)


async def _edges_of_possible_cycles(
    write: Write, named: list[str], parents: list[Row]
) -> tuple[list[Edge], list[Edge]]:
    """Stored tasks come to wait for new ones only by being their `parents`, or by waiting for those.

    While no task is blocked by them or their ancestors, there is no need to follow a long chain of blockers.
    """
    lines = {(*parent["ancestor_ids"], parent["id"]) for parent in parents}
    if lines and await graph.any_blocks(write.session, list({task_id for line in lines for task_id in line})):
        return await graph.edges_from(write.session, named)
    return [], [(child, parent) for line in lines for parent, child in pairwise(line)]
