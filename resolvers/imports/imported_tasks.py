"""Tasks that arrive with a past: dates, a final status, attempts and approvals, but never a live claim."""

from ...domain.imports import HISTORY, numbers_of
from ...domain.vocabulary import UNSUCCESSFUL, ActivityType, AttemptState, Input, Row, TaskStatus
from ...persistence import imports, tables, tasks
from ...persistence.engine import lookups
from ..core.writes import Write, new_id
from ..tasks import activities, create, edges
from ..workspace import agents
from .ledger import Ledger

_FINISHED_ELSEWHERE = "Imported: this task was finished elsewhere."
_CLAIM_LEFT_BEHIND = "Imported: the claim was left behind."
# Approvals are placed at revisions 1, 2 and so on.
_NUMBER_COLUMNS = {"attempts": "number", "approvals": "task_revision"}


async def take_numbers(write: Write, ledger: Ledger, last_number: int | None) -> dict[str, int]:
    """Each new task's number, by its id. A source keeps its own numbers if it was the first to use any."""
    drafts, reserved = ledger.new["tasks"], await _reserve(write, ledger.source, last_number) if last_number else 0
    wishes: dict[int, str] = {
        draft["number"]: draft["id"]
        for draft in drafts.values()
        if 0 < draft.get("number", 0) <= reserved and not ledger.was_deleted("tasks", draft)
    }
    taken = await tasks.find_many(write.session, list(wishes))
    numbers = {task_id: number for number, task_id in wishes.items() if number not in taken}
    rest = {path: draft for path, draft in drafts.items() if draft["id"] not in numbers}
    ledger.remarks += [(path, "has a new number, as its own was not free") for path in rest if "number" in rest[path]]
    fresh = await tasks.take_numbers(write.session, len(rest)) if rest else ()
    return numbers | {draft["id"]: number for draft, number in zip(rest.values(), fresh, strict=True)}


async def _reserve(write: Write, source: str, last_number: int) -> int:
    """Returns the number up to which the source's tasks may keep theirs."""
    await tasks.reserve_numbers(write.session, source, last_number)
    (counter,) = await lookups.rows(write.session, tables.task_numbers)
    return counter["reserved_through"] if counter["reserved_for"] == source else 0


async def add(write: Write, ledger: Ledger, numbers: dict[str, int]) -> None:
    drafts = {f"{path}.": draft | {"ref": draft["external_id"]} for path, draft in ledger.new["tasks"].items()}
    created = {draft["id"]: _task(write, draft, numbers[draft["id"]]) for draft in drafts.values()}
    named = {str(task_id) for draft in drafts.values() for task_id in edges.named_in(draft)}
    neighbours = await ledger.stored_tasks(named - created.keys()) | created
    await create.add(write, drafts, list(created.values()), {**neighbours})
    await agents.retire_if_unable(write, [task["assigned_agent_id"] for task in created.values()])
    for draft, task in zip(drafts.values(), created.values(), strict=True):
        if task["outcome_id"] and "outcome_id" not in draft:
            _add_outcome(write, task, draft.get("resolution"))
        for kind in HISTORY:
            parts: list[Input] = draft.get(kind, [])
            for number, part in zip(numbers_of(parts), parts, strict=True):
                _add_part(write, kind, part | {"number": number}, task)


async def add_history(write: Write, ledger: Ledger, kind: str) -> None:
    """Attempts or approvals that follow their task. Each fills a gap below the latest that came within it."""
    parts, table, column = ledger.new[kind], tables.metadata.tables[kind], _NUMBER_COLUMNS[kind]
    if not parts:
        return
    about = await ledger.stored_tasks(part["task_id"] for part in parts.values())
    gaps = await imports.gaps(write.session, table.c[column], [(p["task_id"], p["number"]) for p in parts.values()])
    for path, part in list(parts.items()):
        if (place := (part["task_id"], part["number"])) in gaps:
            gaps.remove(place)
            _add_part(write, kind, part, about[part["task_id"]])
        else:
            del parts[path]
            ledger.remarks.append((path, "is left out, as its task was imported with no room for it"))


def _add_part(write: Write, kind: str, part: Input, task: Row) -> None:
    if kind == "attempts":
        write.effects.insert(tables.attempts, _ended(write, part, task))
    else:
        placed = {"task_id": task["id"], "task_revision": part["number"]}
        write.effects.insert(tables.approvals, part | placed)


def _task(write: Write, draft: Input, number: int) -> Row:
    if draft.get("status") == TaskStatus.IN_PROGRESS:
        draft = draft | {"status": TaskStatus.OPEN}
    task = create.new_task(write, draft, number) | dates(write, draft)
    attempts, approvals = draft.get("attempts", []), draft.get("approvals", [])
    attempt_count, placed = max(numbers_of(attempts), default=0), numbers_of(approvals)
    superseded = [number for number, approval in zip(placed, approvals, strict=True) if approval.get("superseded")]
    task |= {
        "deferred": draft.get("deferred", False),
        "record_ids": draft.get("record_ids", []),
        "attempt_count": attempt_count,
        "counted_attempts": min(draft.get("counted_attempts", 0), attempt_count),
        "revision": max(draft.get("revision", 1), max(placed, default=0) + 1),
        # Those that are superseded are always the oldest.
        "content_revision": max(superseded, default=0) + 1,
    }
    if task["status"] == TaskStatus.COMPLETED:
        task["outcome_id"] = draft.get("outcome_id") or new_id()
        task["completed_at"] = draft.get("completed_at") or task["updated_at"]
    elif task["status"] in UNSUCCESSFUL:
        task["failure_reason"] = draft.get("failure_reason") or _FINISHED_ELSEWHERE
    return task


def dates(write: Write, entry: Input) -> Row:
    """A missing date is filled in from the others, so that nothing is finished before it was created."""
    known = [entry[name] for name in ("created_at", "updated_at", "completed_at", "archived_at") if name in entry]
    return {
        "created_at": entry.get("created_at") or min(known, default=write.now),
        "updated_at": entry.get("updated_at") or max(known, default=write.now),
        "archived_at": entry.get("archived_at"),
    }


def _add_outcome(write: Write, task: Row, resolution: str | None) -> None:
    body = f"{_FINISHED_ELSEWHERE}\n\n{resolution}" if resolution else _FINISHED_ELSEWHERE
    outcome = {"id": task["outcome_id"], "type": ActivityType.TASK_OUTCOME, "body": body}
    activities.store(write, outcome | {"created_at": task["completed_at"], "imported_at": write.now}, [task])


def _ended(write: Write, attempt: Input, task: Row) -> Row:
    ending: Row = {"ended_as": attempt["state"], "ended_at": attempt.get("ended_at") or attempt["expires_at"]}
    if attempt["state"] == AttemptState.ACTIVE:
        ending = {"ended_as": AttemptState.REVOKED, "ended_at": write.now, "ended_by_id": write.caller.id}
        ending["reason"] = _CLAIM_LEFT_BEHIND
    elif attempt["state"] == AttemptState.COMPLETED:
        ending["outcome_id"] = task["outcome_id"]
    return attempt | ending | {"task_id": task["id"]}
