"""The life of a claim: taken, renewed, and ended by its owner or over its owner's head."""

import asyncio
from functools import partial

from ...domain import limits, timestamps
from ...domain.callers import Caller
from ...domain.refusals import BudgetExhausted, ClaimLost, ClaimUnavailable, Forbidden, InvalidOutcome, NothingToClaim
from ...domain.rows import ActivityRow, AttemptRow, TaskRow
from ...domain.rules import has_lapsed
from ...domain.validation import refuse_any
from ...domain.vocabulary import (
    ActivityType,
    AgentKind,
    AttemptState,
    EventType,
    Role,
    SettableStatus,
    TaskStatus,
    UnclaimableReason,
)
from ...persistence import queue, tables
from ...persistence.engine import effects, lookups
from ...schema.core.inputs import checked
from ...schema.payloads import TaskPayload
from ...schema.tasks import claim_inputs as inputs
from ..core import keys
from ..core.context import Context
from ..core.writes import WORKERS, Write, new_id, transition
from . import activities, filters, references
from .results import shown_task, task_payload
from .revisions import find_task, invalid_state, require_revision, revise, task_at_revision

_WHY_NOT = {
    UnclaimableReason.ARCHIVED: "it is archived",
    UnclaimableReason.STATUS: "it is not open",
    UnclaimableReason.CLAIMED: "it is claimed, and the lease has not run out",
    UnclaimableReason.DEPENDENCIES: "it waits for other tasks",
    UnclaimableReason.DEPENDENCY_FAILED: "a task that it waits for failed, or was rejected or set aside",
    UnclaimableReason.ANCESTOR: "the plan that it belongs to was stopped",
    UnclaimableReason.ANCESTOR_AWAITING_APPROVAL: "the plan that it belongs to awaits approval",
    UnclaimableReason.SUBTASKS: "it has outstanding subtasks",
    UnclaimableReason.NOT_BEFORE: "its notBefore time, or its plan's, has not come",
    UnclaimableReason.BUDGET: "its budget is spent",
}
_NO_CLAIM: TaskRow = {"claim_id": None, "claim_owner_id": None, "claim_expires_at": None, "claim_lease_seconds": None}


@transition("claim_task", WORKERS, starts_claim=True)
async def claim_task(write: Write, input: inputs.TaskClaimInput) -> TaskPayload:
    task = await task_at_revision(write, input)
    if reasons := task["_unclaimable_reasons"]:
        why = "; ".join(_WHY_NOT[reason] for reason in reasons)
        message = f"Task #{task['number']} cannot be claimed: {why}. Take another task until that changes."
        raise ClaimUnavailable(message, reasons=reasons, task=shown_task(write.session, task))
    return _take(write, task, input.lease_seconds)


@transition("claim_next_task", WORKERS, starts_claim=True)
async def _claim_next(write: Write, input: inputs.TaskClaimNextInput) -> TaskPayload:
    if input.filter and input.filter.custom_fields:
        refuse_any(filters.problems(input.filter, await references.registered_fields(write.session)))
    task = await queue.lock_next(write.session, filters.for_reading(input.filter))
    if task is None:
        raise NothingToClaim("No task is there for you now. Ask again later, or ask to wait for one.")
    return _take(write, task, input.lease_seconds)


async def claim_next_or_wait(context: Context, input: inputs.TaskClaimNextInput) -> TaskPayload:
    attempt, began = partial(_claim_next, context, input), asyncio.get_running_loop().time()
    try:
        return await attempt()
    except NothingToClaim:
        if not input.wait_seconds:
            raise
    wanted, key = filters.for_reading(checked(input).filter), keys.claim_key(context.caller, input.idempotency_key)
    deadline = min(began + input.wait_seconds, context.wait_until)
    return await context.backend.waiters.wait(context.session, wanted, key, attempt, deadline)


@transition("renew_claim", WORKERS)
async def renew_claim(write: Write, input: inputs.TaskClaimRenewInput) -> TaskPayload:
    task = await held_task(write, input)
    if UnclaimableReason.BUDGET in task["holds"]:
        message = "The budget is spent. Before the lease ends, complete, fail or release the task, or ask for approval."
        raise BudgetExhausted(message, task=shown_task(write.session, task))
    expires_at, checkpoint = timestamps.later(write.now, input.lease_seconds), _checkpoint(input)
    lease: TaskRow = {"claim_expires_at": expires_at, "claim_lease_seconds": input.lease_seconds}
    renewed = revise(write, task, lease, EventType.CLAIM_RENEWED, also_changed=checkpoint)
    write.effects.update(tables.attempts, checkpoint | {"expires_at": expires_at}, {"id": input.claim_id})
    return task_payload(write.session, renewed)


@transition("release_claim", WORKERS)
async def release_claim(write: Write, input: inputs.TaskClaimReleaseInput) -> TaskPayload:
    task = await held_task(write, input)
    values: TaskRow = {"status": TaskStatus(input.status)}
    values["counted_attempts"] = task["counted_attempts"] + input.counts_as_attempt
    if input.not_before:
        values["not_before"] = input.not_before
    return give_up(write, task, values, ending(AttemptState.RELEASED, input), EventType.CLAIM_RELEASED)


@transition("fail_task", WORKERS)
async def fail_task(write: Write, input: inputs.HeldClaimReasonInput) -> TaskPayload:
    task = await held_task(write, input)
    values: TaskRow = {"status": TaskStatus.FAILED, "failure_reason": input.reason}
    return give_up(write, task, values, ending(AttemptState.FAILED, input), EventType.TASK_FAILED)


@transition("complete_task", WORKERS)
async def complete_task(write: Write, input: inputs.TaskCompleteInput) -> TaskPayload:
    task = await held_task(write, input)
    if UnclaimableReason.SUBTASKS in task["holds"]:
        message = "The task has outstanding subtasks. Release it until they are finished, or cancel them."
        raise invalid_state(write, task, message)
    if input.outcome:
        outcome = activities.add(write, ActivityType.TASK_OUTCOME, input.outcome, [task], [])
    else:
        outcome = await _own_outcome(write, task, str(input.outcome_id))
    values: TaskRow = {"status": TaskStatus.COMPLETED, "outcome_id": outcome["id"], "completed_at": write.now}
    ended: AttemptRow = {"ended_as": AttemptState.COMPLETED, "outcome_id": outcome["id"]}
    payload = give_up(write, task, values, ended, EventType.TASK_COMPLETED)
    if input.outcome_id:
        # After the task's own update, so that a redaction during the wait for the task's lock is seen.
        activities.require_still_unredacted(write, outcome)
    return payload


async def _own_outcome(write: Write, task: TaskRow, activity_id: str) -> ActivityRow:
    found = await lookups.row(write.session, tables.activities, {"id": activity_id, "type": ActivityType.TASK_OUTCOME})
    if found is None or found["redacted_at"] or task["id"] not in found["task_ids"]:
        raise InvalidOutcome("outcomeId must be an unredacted TASK_OUTCOME of this task. Or send `outcome` instead.")
    return found


def _may_revoke(caller: Caller, input: inputs.TaskClaimRevokeInput) -> None:
    cancels_own = caller.role == Role.REQUESTER and input.status == SettableStatus.CANCELLED
    if not (caller.oversees or (cancels_own and caller.kind == AgentKind.HUMAN)):
        raise Forbidden(
            "Admins and human contributors may revoke a claim, and a human requester may cancel their own task. "
            "Ask one of them, or wait for the lease to run out."
        )


@transition("revoke_claim", _may_revoke)
async def revoke_claim(write: Write, input: inputs.TaskClaimRevokeInput) -> TaskPayload:
    task = await _overridden_task(write, input)
    values = _override(write, task, input.reason) | {"status": TaskStatus(input.status)} | _NO_CLAIM
    return task_payload(write.session, revise(write, task, values, EventType.CLAIM_REVOKED))


@transition("take_over_claim", WORKERS, starts_claim=True)
async def take_over_claim(write: Write, input: inputs.TaskClaimTakeOverInput) -> TaskPayload:
    if write.caller.role != Role.ADMIN:
        (workspace,) = await lookups.rows(write.session, tables.workspaces)
        if not workspace["contributors_take_over"]:
            raise Forbidden("In this workspace only admins may take over a claim. Ask one, or wait for it to lapse.")
    task = await _overridden_task(write, input)
    return _take(write, task, input.lease_seconds, override_reason=input.reason)


async def held_task(write: Write, input: inputs.HeldClaimInput) -> TaskRow:
    """The task, if the caller holds the named claim on it. The write commits only while that is still so."""
    task = await find_task(write, input.id)
    expires_at = task["claim_expires_at"]
    if expires_at is None or task["claim_id"] != input.claim_id:
        lost = "This claim has ended, or was never the task's"
    elif task["claim_owner_id"] != write.caller.id:
        lost = "This claim belongs to another agent"
    elif has_lapsed(expires_at, write.now):
        # A write that beat the expiry, such as this one's first try, may not have committed yet.
        await effects.require_settled(write.session, tables.tasks, task["id"], task["revision"])
        lost = f"This claim expired at {expires_at}"
    else:
        require_revision(write, task, input)
        write.depends_on_clock()
        write.effects.valid_until(expires_at)
        return task
    message = f"{lost}. Stop work on the task; to go on, read its history and claim it again."
    raise ClaimLost(message, task=shown_task(write.session, task))


def ending(state: AttemptState, input: inputs.HeldClaimReasonInput) -> AttemptRow:
    return _checkpoint(input) | {"ended_as": state, "reason": input.reason}


def give_up(write: Write, task: TaskRow, values: TaskRow, ended: AttemptRow, event: EventType) -> TaskPayload:
    """Ends the caller's own claim, given the new values of the task and of its attempt."""
    revised = revise(write, task, values | _NO_CLAIM, event, also_changed=ended.keys() & {"checkpoint"})
    _end_attempt(write, task, ended | {"ended_by_id": write.agent_id})
    return task_payload(write.session, revised)


def _take(write: Write, task: TaskRow, lease_seconds: int, override_reason: str | None = None) -> TaskPayload:
    """Starts the caller's attempt, ending the open one if there is one."""
    write.depends_on_clock()
    if UnclaimableReason.BUDGET in task["holds"]:
        lease_seconds = limits.SHORTEST_LEASE
    attempt: AttemptRow = {
        "id": new_id(),
        "task_id": task["id"],
        "number": task["attempt_count"] + 1,
        "owner_id": write.agent_id,
        "claimed_at": write.now,
        "expires_at": timestamps.later(write.now, lease_seconds),
    }
    values: TaskRow = {
        "status": TaskStatus.IN_PROGRESS,
        "claim_id": attempt["id"],
        "claim_owner_id": attempt["owner_id"],
        "claim_expires_at": attempt["expires_at"],
        "claim_lease_seconds": lease_seconds,
        "attempt_count": attempt["number"],
    }
    if task["claim_id"]:
        values |= _override(write, task, override_reason)
    write.effects.insert(tables.attempts, attempt)
    events = [EventType.CLAIM_REVOKED, EventType.TASK_CLAIMED] if override_reason else [EventType.TASK_CLAIMED]
    return task_payload(write.session, revise(write, task, values, *events))


async def _overridden_task(write: Write, input: inputs.OverrideInput) -> TaskRow:
    task = await find_task(write, input.id)
    if task["claim_id"] != input.claim_id:
        raise invalid_state(write, task, "That claim is no longer the task's. Read the task again before overriding.")
    return task


def _override(write: Write, task: TaskRow, reason: str | None) -> TaskRow:
    """Ends an attempt that its owner did not end. Returns what that does to the task's count of attempts."""
    write.depends_on_clock()
    ended: AttemptRow = {"ended_by_id": reason and write.agent_id, "reason": reason}
    if has_lapsed(task["claim_expires_at"], write.now):
        _end_attempt(write, task, ended | {"ended_as": AttemptState.EXPIRED})
        return {"counted_attempts": task["counted_attempts"] + 1}
    write.effects.valid_until(str(task["claim_expires_at"]))
    _end_attempt(write, task, ended | {"ended_as": AttemptState.REVOKED})
    return {}


def _end_attempt(write: Write, task: TaskRow, ended: AttemptRow) -> None:
    write.effects.update(tables.attempts, ended | {"ended_at": write.now}, {"id": str(task["claim_id"])})


def _checkpoint(input: inputs.TaskClaimRenewInput | inputs.HeldClaimReasonInput) -> AttemptRow:
    return {} if input.checkpoint is None else {"checkpoint": input.checkpoint}
