"""Creating tasks. One task is a plan of one."""

from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from ...domain import limits, search
from ...domain.callers import Caller
from ...domain.cycles import Edge
from ...domain.refusals import Forbidden
from ...domain.rows import TaskRow, TaskSearchRow
from ...domain.rules import BUDGETS
from ...domain.validation import refuse_any
from ...domain.vocabulary import EventType, Review, TaskRef, TaskStatus, camel_case
from ...persistence import graph, numbering, parking, recall, tables, tasks
from ...persistence.engine import locks
from ...schema.core.inputs import Input, fields_of, initial_values
from ...schema.payloads import TaskPayload, TasksPayload
from ...schema.tasks.inputs import NewTask, TaskCreateInput, TaskCreateManyInput, TaskDraft
from ...schema.tasks.settable import TaskContent
from ..core.writes import AUTHORS, Write, new_id, transition
from . import edges, references, reviews
from .results import shown_task, task_payload

_BLANK = (
    tables.tasks.blank
    | {"revision": 1, "content_revision": 1, "attempt_count": 0, "counted_attempts": 0}
    | {"deferred": False, "connected": False, "holds": [], "ancestor_ids": []}
    | {"counted_reviews": 0, "author_ids": [], "unread_instruction_ids": []}
    | {"spent_usd": "0", "spent_tokens": 0, "unpriced_tokens": 0}
)


class Draft(NamedTuple):
    """A task that is about to be stored. Its `parent_id` and blockers are other drafts or stored tasks."""

    task: TaskRow
    blocker_ids: list[str]
    # None for the default.
    review: Review | None
    # For refusals: what to call it, and the path of the input field that named its parent.
    name: str
    parent_path: str


def may_set(caller: Caller, input: Input, names: Iterable[str]) -> None:
    AUTHORS(caller, input)
    fields = fields_of(type(input))
    if caller.sees_only_own_tasks and (others := [camel_case(name) for name in names if not fields[name].requesters]):
        raise Forbidden(f"A requester cannot set {', '.join(others)}. Leave that out, or ask a contributor.")


def _may_create(caller: Caller, input: NewTask) -> None:
    own = "requester_id" if str(input.requester_id).lower() == caller.id else None
    may_set(caller, input, (name for name, value in vars(input).items() if value is not None and name != own))


def _may_create_many(caller: Caller, input: TaskCreateManyInput) -> None:
    AUTHORS(caller, input)
    for draft in input.tasks if caller.sees_only_own_tasks else ():
        _may_create(caller, draft)


@transition("create_task", _may_create)
async def create_task(write: Write, input: TaskCreateInput) -> TaskPayload:
    (draft,), stored, default_review = await _drafts(write, {"": input})
    await add(write, [draft], stored, default_review)
    return task_payload(write.session, draft.task)


@transition("create_tasks", _may_create_many)
async def create_tasks(write: Write, input: TaskCreateManyInput) -> TasksPayload:
    drafts, stored, default_review = await _drafts(
        write, {f"tasks.{index}.": each for index, each in enumerate(input.tasks)}
    )
    ids = {sent.ref: draft.task["id"] for sent, draft in zip(input.tasks, drafts, strict=True)}
    drafts = [_within_plan(draft, sent, ids) for sent, draft in zip(input.tasks, drafts, strict=True)]
    await add(write, drafts, stored, default_review)
    return TasksPayload(tasks=[shown_task(write.session, draft.task) for draft in drafts])


def _within_plan(draft: Draft, sent: TaskDraft, ids: Mapping[str | None, str]) -> Draft:
    draft.blocker_ids.extend(ids[ref] for ref in sent.blocked_by_refs or ())
    if sent.parent_ref:
        draft.task["parent_id"] = ids[sent.parent_ref]
        draft = draft._replace(parent_path=f"{draft.name}.parentRef")
    return draft._replace(name=sent.ref or draft.name)


async def _drafts(write: Write, inputs: Mapping[str, NewTask]) -> tuple[list[Draft], dict[TaskRef, TaskRow], Review]:
    """`inputs` are keyed by their paths. Also returns the stored tasks that they name, and the workspace's review."""
    problems = await references.task_problems(write.session, inputs)
    numbers, default_review = (range(0), Review.NONE) if problems else await numbering.take(write.session, len(inputs))
    if named := [ref for input in inputs.values() for ref in edges.named_in(input)]:
        await locks.change_edges(write.session)
    stored = await tasks.find_many(write.session, named)
    refuse_any(problems + [p for path, input in inputs.items() for p in edges.unknown_in(input, stored, path)])

    drafts: list[Draft] = []
    for (path, input), number in zip(inputs.items(), numbers, strict=True):
        values: TaskRow = {
            "id": new_id(),
            "number": number,
            "status": TaskStatus(input.status or TaskStatus.OPEN),
            "requester_id": input.requester_id or write.agent_id,
            "assigned_agent_id": input.assigned_agent_id,
            "team_id": input.team_id,
            "parent_id": stored[input.parent_id]["id"] if input.parent_id is not None else None,
            "custom_fields": input.custom_fields or {},
            "record_ids": [link.id for link in input.links or ()],
        }
        blocker_ids = [stored[ref]["id"] for ref in input.blocked_by_ids or ()]
        drafts.append(
            Draft(
                new_task(write, input, values),
                blocker_ids,
                input.review,
                path.rstrip(".") or "input",
                f"{path}parentId",
            )
        )
    return drafts, stored, default_review


def new_task(write: Write, content: TaskContent, values: TaskRow) -> TaskRow:
    task = _BLANK | {"created_at": write.now, "updated_at": write.now} | values
    task.update(initial_values(TaskContent, content))
    task["stopped_by_requester"] = write.caller.sees_only_own_tasks and task["status"] != TaskStatus.OPEN
    for budget in BUDGETS:
        if task[budget] is not None:
            task[f"{budget}_setter_id"] = write.caller.id
            write.unsettled.tasks.append(task["id"])
    return task | tasks.restated(task) | parking.place(task, write.now)


async def add(write: Write, drafts: list[Draft], stored: Mapping[TaskRef, TaskRow], default_review: Review) -> None:
    """`stored` holds every other task that the drafts name."""
    await _join_up(write, drafts, stored)
    known = {**stored} | {draft.task["id"]: draft.task for draft in drafts}
    # Parents first.
    for draft in sorted(drafts, key=lambda draft: len(draft.task["ancestor_ids"])):
        inherited = reviews.inherited(write, known.get(draft.task["parent_id"] or ""), default_review)
        draft.task["review"] = draft.review or inherited
        reviews.require_no_laxer(write, draft.task["review"], than=inherited)
    for task, *_ in drafts:
        write.effects.insert(tables.tasks, task, recall.returned if len(drafts) == 1 else None)
        write.effects.insert(tables.task_search, searchable(task) | {"task_id": task["id"]})
        for record_id in task["record_ids"]:
            write.effects.insert(tables.task_links, tasks.link(task, record_id))
        write.task_event(EventType.TASK_CREATED, task, {"previous_status": None, "revision": task["revision"]})


def searchable(task: TaskRow) -> TaskSearchRow:
    terms = search.terms(task["labels"], task["custom_fields"], task["payload_ref"])
    return {"title_key": search.fold(task["title"]), "terms": terms}


async def _join_up(write: Write, drafts: list[Draft], stored: Mapping[TaskRef, TaskRow]) -> None:
    """Gives the new tasks their ancestry and blockers."""
    new = {draft.task["id"]: draft.task for draft in drafts}
    blockers = dict.fromkeys((draft.task["id"], blocker_id) for draft in drafts for blocker_id in draft.blocker_ids)
    parents = {task_id: task["parent_id"] for task_id, task in new.items() if task["parent_id"]}
    if not (blockers or parents):
        return

    stored_ids = list({task["id"] for task in stored.values()})
    stored_parents = [stored[parent_id] for parent_id in parents.values() if parent_id not in new]
    around = await _edges_of_possible_cycles(write, stored_ids, stored_parents if blockers else [])
    names = {draft.task["id"]: draft.name for draft in drafts}
    edges.refuse_cycle([*around[0], *blockers], [*around[1], *parents.items()], names)

    for task_id in TopologicalSorter({child: [parent] for child, parent in parents.items()}).static_order():
        if parent_id := parents.get(task_id):
            parent = new.get(parent_id) or stored[parent_id]
            new[task_id]["ancestor_ids"] = [*parent["ancestor_ids"], parent_id][: limits.SUBTASK_LEVELS + 1]
    refuse_any([(d.parent_path, edges.TOO_DEEP) for d in drafts if len(d.task["ancestor_ids"]) > limits.SUBTASK_LEVELS])
    for task_id, blocker_id in blockers:
        write.effects.insert(tables.dependencies, {"task_id": task_id, "blocker_id": blocker_id})
    for task_id in {end for edge in [*blockers, *parents.items()] for end in edge} & new.keys():
        new[task_id]["connected"] = True
        write.unsettled.tasks.append(task_id)
    if stored_ids:
        await graph.connect(write.session, stored_ids)


async def _edges_of_possible_cycles(
    write: Write, named: list[str], parents: list[TaskRow]
) -> tuple[list[Edge], list[Edge]]:
    """Stored tasks come to wait for new ones only by being their `parents`, or by waiting for those.

    While no task is blocked by them or their ancestors, there is no need to follow a long chain of blockers.
    """
    lines = {(*parent["ancestor_ids"], parent["id"]) for parent in parents}
    if lines and await graph.any_blocks(write.session, list({task_id for line in lines for task_id in line})):
        return await graph.edges_from(write.session, named)
    return [], [(child, parent) for line in lines for parent, child in pairwise(line)]
