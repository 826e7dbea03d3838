"""The steps that a claim's transitions share: starting an attempt, checking that it is held, and ending it."""

from ...domain import limits, timestamps
from ...domain.refusals import ClaimLost, Forbidden
from ...domain.rows import AttemptRow, TaskRow
from ...domain.rules import has_lapsed
from ...domain.vocabulary import AgentKind, AttemptState, EventType, TaskStatus, UnclaimableReason
from ...persistence import tables
from ...persistence.engine import effects
from ...schema.payloads import TaskPayload
from ...schema.tasks.claim_inputs import HeldClaimInput
from ..core.writes import Write, new_id
from . import instructions, resources
from .results import shown_task, task_payload
from .reviews import awaits_review
from .revisions import expected_task, require_revision, revise

NO_CLAIM: TaskRow = {"claim_id": None, "claim_owner_id": None, "claim_expires_at": None, "claim_lease_seconds": None}


async def start(write: Write, task: TaskRow, lease_seconds: int, override_reason: str | None = None) -> TaskPayload:
    """Starts the caller's attempt, ending the open one if there is one."""
    claim_id = new_id()
    # Before the clock is read, so that this attempt begins after the last one to have had them ended.
    await resources.take(write, task, claim_id)
    write.depends_on_clock()
    if UnclaimableReason.BUDGET in task["holds"]:
        lease_seconds = limits.SHORTEST_LEASE
    attempt: AttemptRow = {
        "id": claim_id,
        "task_id": task["id"],
        "number": task["attempt_count"] + 1,
        "owner_id": write.agent_id,
        "is_review": awaits_review(task),
        "claimed_at": write.now,
        "expires_at": timestamps.later(write.now, lease_seconds),
    }
    values: TaskRow = {
        "status": TaskStatus.AWAITING_APPROVAL if attempt["is_review"] else TaskStatus.IN_PROGRESS,
        "claim_id": claim_id,
        "claim_owner_id": attempt["owner_id"],
        "claim_expires_at": attempt["expires_at"],
        "claim_lease_seconds": lease_seconds,
        "attempt_count": attempt["number"],
    }
    if not attempt["is_review"]:
        values["unread_instruction_ids"] = await instructions.unread_at_claim(write, task)
        # Whatever its review, since that can be raised later.
        if write.caller.kind == AgentKind.AI:
            values["author_ids"] = list(dict.fromkeys([*task["author_ids"], write.agent_id]))
    if task["claim_id"]:
        values |= override(write, task, override_reason)
    write.effects.insert(tables.attempts, attempt)
    events = [EventType.CLAIM_REVOKED, EventType.TASK_CLAIMED] if override_reason else [EventType.TASK_CLAIMED]
    return task_payload(write.session, revise(write, task, values, *events))


async def why_lost(write: Write, task: TaskRow, claim_id: str) -> str | None:
    """None if the caller holds that claim on the task. The write then commits only while that is still so."""
    expires_at = task["claim_expires_at"]
    if expires_at is None or task["claim_id"] != claim_id:
        return "This claim has ended, or was never the task's"
    if task["claim_owner_id"] != write.caller.id:
        return "This claim belongs to another agent"
    if has_lapsed(expires_at, write.now):
        # A write that beat the expiry, such as this one's first try, may not have committed yet.
        await effects.require_settled(write.session, tables.tasks, task["id"], task["revision"])
        return f"This claim expired at {expires_at}"
    write.depends_on_clock()
    write.effects.valid_until(expires_at)
    return None


async def require_held(write: Write, task: TaskRow, claim_id: str) -> None:
    if lost := await why_lost(write, task, claim_id):
        message = f"{lost}. Stop work on the task; to go on, read its history and claim it again."
        raise ClaimLost(message, task=shown_task(write.session, task))


async def held_task(write: Write, input: HeldClaimInput) -> TaskRow:
    task = await expected_task(write, input)
    await require_held(write, task, input.claim_id)
    require_revision(write, task, input)
    return task


async def held_for_work(write: Write, input: HeldClaimInput) -> TaskRow:
    task = await held_task(write, input)
    if awaits_review(task):
        raise Forbidden("You hold this task to review it. Approve it, request changes, reject it or release it.")
    return task


def give_up(write: Write, task: TaskRow, values: TaskRow, ended: AttemptRow, event: EventType) -> TaskPayload:
    """Ends the caller's own claim, given the new values of the task and of its attempt."""
    revised = revise(write, task, values | NO_CLAIM, event, also_changed=ended.keys() & {"checkpoint"})
    end(write, task, ended | {"ended_by_id": write.agent_id})
    return task_payload(write.session, revised)


def override(write: Write, task: TaskRow, reason: str | None) -> TaskRow:
    """Ends an attempt that its owner did not end. Returns what that does to the task's counts."""
    write.depends_on_clock()
    ended: AttemptRow = {"ended_by_id": reason and write.agent_id, "reason": reason}
    if has_lapsed(task["claim_expires_at"], write.now):
        end(write, task, ended | {"ended_as": AttemptState.EXPIRED})
        return counted(task)
    write.effects.valid_until(str(task["claim_expires_at"]))
    end(write, task, ended | {"ended_as": AttemptState.REVOKED})
    return {}


def counted(task: TaskRow) -> TaskRow:
    """Counts the open attempt towards the cap. A reviewer's does not use up the author's."""
    if awaits_review(task):
        return {"counted_reviews": task["counted_reviews"] + 1}
    return {"counted_attempts": task["counted_attempts"] + 1}


def end(write: Write, task: TaskRow, ended: AttemptRow) -> None:
    write.effects.update(tables.attempts, ended | {"ended_at": write.now}, {"id": str(task["claim_id"])})


def ending(state: AttemptState, reason: str, checkpoint: object) -> AttemptRow:
    return leaving(checkpoint) | {"ended_as": state, "reason": reason}


def leaving(checkpoint: object) -> AttemptRow:
    """With none, the attempt keeps the checkpoint that it has."""
    return {} if checkpoint is None else {"checkpoint": checkpoint}
