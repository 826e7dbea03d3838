"""Tasks that arrive with a past: dates, a final status, attempts and approvals, but never a live claim."""

from typing import TypeVar

from sqlalchemy import Column

from ...domain.imports import Kind
from ...domain.rows import ActivityRow, ApprovalRow, AttemptRow, ReportRow, TaskRow
from ...domain.vocabulary import (
    FINAL,
    UNSUCCESSFUL,
    ActivityType,
    AgentKind,
    ApprovalKind,
    ApprovalState,
    AttemptState,
    Review,
    TaskStatus,
)
from ...persistence import imports, numbering, tables, tasks
from ...persistence.engine import lookups
from ...schema.imports.entries import ImportedApproval, ImportedAttempt, ImportedTask, numbers_of
from ..core.writes import Write, new_id
from ..tasks import activities, create
from ..workspace import agents
from .ledger import Ledger

Part = TypeVar("Part", ImportedAttempt, ImportedApproval)

_FINISHED_ELSEWHERE = "Imported: this task was finished elsewhere."
_CLAIM_LEFT_BEHIND = "Imported: the claim was left behind."


async def take_numbers(write: Write, ledger: Ledger) -> dict[str, int]:
    """Each new task's number, by its path. A source keeps its own numbers if it was the first to use any."""
    batch, entries = ledger.batch, ledger.new("tasks", ledger.batch.tasks)
    reserved = await _reserve(write, batch.source, batch.last_number) if batch.last_number else 0
    wishes = {
        entry.number: path
        for path, entry in entries.items()
        if entry.number and entry.number <= reserved and not ledger.was_deleted(entry)
    }
    taken = await tasks.find_many(write.session, wishes)
    numbers = {path: number for number, path in wishes.items() if number not in taken}
    rest = [path for path in entries if path not in numbers]
    ledger.remarks += [(path, "has a new number, as its own was not free") for path in rest if entries[path].number]
    fresh = (await numbering.take(write.session, len(rest))).numbers if rest else ()
    return numbers | dict(zip(rest, fresh, strict=True))


async def _reserve(write: Write, source: str, last_number: int) -> int:
    """Returns the number up to which the source's tasks may keep theirs."""
    await numbering.reserve(write.session, source, last_number)
    (counter,) = await lookups.rows(write.session, tables.task_numbers)
    return (counter["reserved_through"] or 0) if counter["reserved_for"] == source else 0


async def add(write: Write, ledger: Ledger, numbers: dict[str, int]) -> None:
    entries, drafts = ledger.new("tasks", ledger.batch.tasks), list[create.Draft]()
    for path, entry in entries.items():
        task, blocker_ids = _task(write, ledger, entry, numbers[path]), ledger.ids_of("tasks", entry.blocked_by_refs)
        review = entry.review or (Review.NONE if entry.status in FINAL else None)
        drafts.append(create.Draft(task, blocker_ids, review, entry.external_id, f"{path}.parentRef"))
    by_task = zip(entries.values(), drafts, strict=True)
    await _add_ai_authors(
        write, ledger, [(each, task) for entry, (task, *_) in by_task for each in entry.attempts or ()]
    )
    named = {task_id for draft in drafts for task_id in (draft.task["parent_id"], *draft.blocker_ids) if task_id}
    stored = await ledger.stored_tasks(named - {draft.task["id"] for draft in drafts})
    (workspace,) = await lookups.rows(write.session, tables.workspaces)
    await create.add(write, drafts, stored, workspace["default_review"])
    await agents.retire_if_unable(write, [draft.task["assigned_agent_id"] for draft in drafts])
    for entry, (task, *_) in zip(entries.values(), drafts, strict=True):
        if task["outcome_id"] and not entry.outcome_ref:
            _add_outcome(write, task, entry.resolution)
        for number, attempt in zip(numbers_of(entry.attempts), entry.attempts or (), strict=True):
            _add_attempt(write, ledger, attempt, task, number)
        for number, approval in zip(numbers_of(entry.approvals), entry.approvals or (), strict=True):
            _add_approval(write, ledger, approval, task, number)


async def add_history(write: Write, ledger: Ledger) -> None:
    """Attempts and approvals that follow their task. Each fills a gap below the latest that came within it."""
    batch = ledger.batch
    attempts = await _in_gaps(write, ledger, "attempts", batch.attempts, tables.attempts.c.number)
    for task in await _add_ai_authors(write, ledger, [(attempt, task) for attempt, task, _ in attempts]):
        seen: TaskRow = {"id": task["id"], "revision": task["revision"]}
        write.effects.update_unchanged(tables.tasks, {"author_ids": task["author_ids"]}, seen)
        # At once, since gathered updates would each add a clause to one statement.
        await write.effects.apply()
    for attempt, task, number in attempts:
        _add_attempt(write, ledger, attempt, task, number)
    revision = tables.approvals.c.task_revision
    for approval, task, number in await _in_gaps(write, ledger, "approvals", batch.approvals, revision):
        _add_approval(write, ledger, approval, task, number)


async def _in_gaps(
    write: Write, ledger: Ledger, kind: Kind, listed: list[Part] | None, numbered_by: Column[int]
) -> list[tuple[Part, TaskRow, int]]:
    parts, fitting = ledger.new(kind, listed), list[tuple[Part, TaskRow, int]]()
    places = {path: (ledger.ids["tasks"][part.task_ref], part.number or 0) for path, part in parts.items()}
    about = await ledger.stored_tasks(task_id for task_id, _ in places.values())
    gaps = await imports.gaps(write.session, numbered_by, list(places.values())) if places else set()
    for path, (task_id, number) in places.items():
        if (task_id, number) in gaps:
            gaps.remove((task_id, number))
            fitting.append((parts[path], about[task_id], number))
        else:
            ledger.new_paths[kind].remove(path)
            ledger.remarks.append((path, "is left out, as its task was imported with no room for it"))
    return fitting


def _task(write: Write, ledger: Ledger, entry: ImportedTask, number: int) -> TaskRow:
    approvals = entry.approvals or []
    attempt_count, placed = max(numbers_of(entry.attempts), default=0), numbers_of(approvals)
    superseded = [place for place, approval in zip(placed, approvals, strict=True) if approval.superseded]
    created_at, updated_at = entry.span(write.now, entry.completed_at)
    values: TaskRow = {
        "id": ledger.ids["tasks"][entry.external_id],
        "number": number,
        "status": entry.status if entry.status not in (None, TaskStatus.IN_PROGRESS) else TaskStatus.OPEN,
        "deferred": entry.deferred or False,
        "custom_fields": entry.custom_fields or {},
        "requester_id": ledger.agent_or_caller(entry.requester_ref),
        "assigned_agent_id": ledger.ids["agents"].get(entry.assigned_agent_ref),
        "team_id": ledger.ids["teams"].get(entry.team_ref),
        "parent_id": ledger.ids["tasks"].get(entry.parent_ref),
        "record_ids": ledger.ids_of("records", entry.record_refs),
        "created_at": created_at,
        "updated_at": updated_at,
        "archived_at": entry.archived_at,
        "awaiting": next(
            (a.kind or ApprovalKind.PERMISSION for a in approvals if a.state == ApprovalState.PENDING), None
        ),
        "author_ids": list({ledger.agent_or_caller(ref) for ref in _author_refs(ledger, approvals)}),
        "attempt_count": attempt_count,
        "counted_attempts": min(entry.counted_attempts or 0, attempt_count),
        # Approvals are placed at revisions 1, 2 and so on, and those that are superseded are always the oldest.
        "revision": max(entry.revision or 1, max(placed, default=0) + 1),
        "content_revision": max(superseded, default=0) + 1,
    }
    if entry.status == TaskStatus.COMPLETED:
        values["outcome_id"] = ledger.ids["activities"].get(entry.outcome_ref) or new_id()
        values["completed_at"] = entry.completed_at or updated_at
    elif entry.status in UNSUCCESSFUL:
        values["failure_reason"] = entry.failure_reason or _FINISHED_ELSEWHERE
    return create.new_task(write, entry, values)


async def _add_ai_authors(
    write: Write, ledger: Ledger, attempts: list[tuple[ImportedAttempt, TaskRow]]
) -> list[TaskRow]:
    """An AI that has worked on a task may not review it. Returns the tasks whose rows gained an author."""
    worked = [(task, ledger.ids["agents"][attempt.owner_ref]) for attempt, task in attempts if not attempt.is_review]
    workers = await lookups.by_id(write.session, tables.agents, (agent_id for _, agent_id in worked))
    changed: dict[str, TaskRow] = {}
    for task, agent_id in worked:
        if workers[agent_id]["kind"] == AgentKind.AI and agent_id not in task["author_ids"]:
            task["author_ids"].append(agent_id)
            changed[task["id"]] = task
    return list(changed.values())


def _author_refs(ledger: Ledger, approvals: list[ImportedApproval]) -> list[str | None]:
    submitters = [approval.requested_by_ref for approval in approvals if approval.outcome_ref]
    outcome_refs = {approval.outcome_ref for approval in approvals}
    activities = ledger.batch.activities if submitters else None
    return [*submitters, *(each.author_ref for each in activities or () if each.external_id in outcome_refs)]


def _add_outcome(write: Write, task: TaskRow, resolution: str | None) -> None:
    body = f"{_FINISHED_ELSEWHERE}\n\n{resolution}" if resolution else _FINISHED_ELSEWHERE
    outcome: ActivityRow = {"id": str(task["outcome_id"]), "type": ActivityType.TASK_OUTCOME, "body": body}
    activities.store(write, outcome | {"created_at": str(task["completed_at"]), "imported_at": write.now}, [task])


def _add_attempt(write: Write, ledger: Ledger, entry: ImportedAttempt, task: TaskRow, number: int) -> None:
    attempt: AttemptRow = {
        "id": ledger.ids["attempts"][entry.external_id],
        "task_id": task["id"],
        "number": number,
        "owner_id": ledger.ids["agents"][entry.owner_ref],
        "is_review": entry.is_review or False,
        "claimed_at": entry.claimed_at,
        "expires_at": entry.expires_at,
        "ended_as": entry.state,
        "ended_at": entry.ended_at or entry.expires_at,
        "ended_by_id": ledger.ids["agents"].get(entry.ended_by_ref),
        "outcome_id": ledger.ids["activities"].get(entry.outcome_ref),
        "reason": entry.reason,
        "checkpoint": entry.checkpoint,
    }
    if entry.state == AttemptState.COMPLETED:
        attempt["outcome_id"] = task["outcome_id"]
    elif entry.state == AttemptState.ACTIVE:
        attempt |= {"ended_as": AttemptState.REVOKED, "ended_at": write.now, "ended_by_id": write.agent_id}
        attempt["reason"] = _CLAIM_LEFT_BEHIND
    write.effects.insert(tables.attempts, attempt)
    if entry.reported_at or entry.progress or entry.output:
        report: ReportRow = {
            "id": new_id(),
            "attempt_id": attempt["id"],
            "progress": entry.progress,
            "output": entry.output,
        }
        write.effects.insert(tables.reports, report | {"reported_at": entry.reported_at or str(attempt["ended_at"])})


def _add_approval(write: Write, ledger: Ledger, entry: ImportedApproval, task: TaskRow, number: int) -> None:
    approval: ApprovalRow = {
        "id": ledger.ids["approvals"][entry.external_id] if entry.task_ref else new_id(),
        "task_id": task["id"],
        "task_revision": number,
        "kind": entry.kind or ApprovalKind.PERMISSION,
        "state": entry.state,
        "options": entry.options or [],
        "outcome_id": ledger.ids["activities"].get(entry.outcome_ref),
        "reason": entry.reason,
        "requested_by_id": ledger.ids["agents"][entry.requested_by_ref],
        "requested_at": entry.requested_at,
        "decided_by_id": ledger.ids["agents"].get(entry.decided_by_ref),
        "decided_at": entry.decided_at,
        "decision": entry.decision,
    }
    write.effects.insert(tables.approvals, approval)
