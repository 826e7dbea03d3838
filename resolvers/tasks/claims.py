"""The life of a claim: taken, renewed, and ended by its owner or over its owner's head."""

import asyncio
from functools import partial

from ...domain import timestamps
from ...domain.callers import Caller
from ...domain.refusals import BudgetExhausted, ClaimUnavailable, Forbidden, InvalidOutcome, NothingToClaim
from ...domain.rows import ActivityRow, AttemptRow, TaskRow
from ...domain.validation import refuse_any
from ...domain.vocabulary import (
    ActivityType,
    AgentKind,
    AttemptState,
    EventType,
    Review,
    Role,
    SettableStatus,
    TaskStatus,
    UnclaimableReason,
)
from ...persistence import group_pick, recall, tables
from ...persistence.engine import lookups
from ...persistence.engine.database import Contention
from ...schema.core.inputs import checked
from ...schema.payloads import TaskPayload
from ...schema.tasks import claim_inputs as inputs
from ..core import keys
from ..core.context import Context
from ..core.writes import WORKERS, Write, transition
from . import activities, approvals, assignees, attempts, filters, instructions, references, reviews
from .results import shown_task, task_payload
from .revisions import expected_task, find_task, invalid_state, require_revision, revise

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


@transition("claim_task", WORKERS, starts_claim=True)
async def claim_task(write: Write, input: inputs.TaskClaimInput) -> TaskPayload:
    task = await expected_task(write, input)
    require_revision(write, task, input)
    await _require_meant_for_caller(write, task)
    waived = UnclaimableReason.STATUS if reviews.awaits_review(task) else None
    if reasons := [reason for reason in task["_unclaimable_reasons"] if reason != waived]:
        why = "; ".join(_WHY_NOT[reason] for reason in reasons)
        message = f"Task #{task['number']} cannot be claimed: {why}. Take another task until that changes."
        raise ClaimUnavailable(message, reasons=reasons, task=shown_task(write.session, task))
    return await attempts.start(write, task, input.lease_seconds)


@transition("claim_next_task", WORKERS, starts_claim=True)
async def _claim_next(write: Write, input: inputs.TaskClaimNextInput) -> TaskPayload:
    if input.filter and input.filter.custom_fields:
        refuse_any(filters.problems(input.filter, await references.registered_fields(write.session)))
    task = await group_pick.next_task(write.session, filters.for_reading(input.filter))
    if task is None:
        raise NothingToClaim("No task is there for you now. Ask again later, or ask to wait for one.")
    try:
        return await attempts.start(write, task, input.lease_seconds)
    except ClaimUnavailable:
        # Another claim has just taken one of its resources.
        raise Contention from None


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
    task = await attempts.held_task(write, input)
    if UnclaimableReason.BUDGET in task["holds"]:
        message = "The budget is spent. Before the lease ends, complete, fail or release the task, or ask for approval."
        raise BudgetExhausted(message, task=shown_task(write.session, task))
    expires_at, checkpoint = timestamps.later(write.now, input.lease_seconds), attempts.leaving(input.checkpoint)
    values: TaskRow = {"claim_expires_at": expires_at, "claim_lease_seconds": input.lease_seconds}
    if input.read_through:
        values["unread_instruction_ids"] = await instructions.unread_after(write, task, input.read_through)
    renewed = revise(write, task, values, EventType.CLAIM_RENEWED, also_changed=checkpoint)
    write.effects.update(tables.attempts, checkpoint | {"expires_at": expires_at}, {"id": input.claim_id})
    return task_payload(write.session, renewed)


@transition("release_claim", WORKERS)
async def release_claim(write: Write, input: inputs.TaskClaimReleaseInput) -> TaskPayload:
    task = await attempts.held_task(write, input)
    values = await _left_as(write, task, input.status)
    if input.counts_as_attempt:
        values |= attempts.counted(task)
    if input.not_before:
        values["not_before"] = input.not_before
    ended = attempts.ending(AttemptState.RELEASED, input.reason, input.checkpoint)
    return attempts.give_up(write, task, values, ended, EventType.CLAIM_RELEASED)


@transition("fail_task", WORKERS)
async def fail_task(write: Write, input: inputs.HeldClaimReasonInput) -> TaskPayload:
    task = await attempts.held_for_work(write, input)
    values: TaskRow = {"status": TaskStatus.FAILED, "failure_reason": input.reason}
    ended = attempts.ending(AttemptState.FAILED, input.reason, input.checkpoint)
    return attempts.give_up(write, task, values, ended, EventType.TASK_FAILED)


@transition("complete_task", WORKERS)
async def complete_task(write: Write, input: inputs.TaskCompleteInput) -> TaskPayload:
    task = await attempts.held_for_work(write, input)
    await approvals.require_finished(write, task, input.read_through)
    if input.outcome:
        outcome = activities.add(write, ActivityType.TASK_OUTCOME, input.outcome, [task], [])
    else:
        outcome = await _own_outcome(write, task, str(input.outcome_id))
        activities.require_still_unredacted(write, outcome)
    if task["review"] != Review.NONE:
        return approvals.submit(write, task, outcome)
    values: TaskRow = {"status": TaskStatus.COMPLETED, "outcome_id": outcome["id"], "completed_at": write.now}
    ended: AttemptRow = {"ended_as": AttemptState.COMPLETED, "outcome_id": outcome["id"]}
    return attempts.give_up(write, task, values, ended, EventType.TASK_COMPLETED)


async def _own_outcome(write: Write, task: TaskRow, activity_id: str) -> ActivityRow:
    found = recall.activity_of(task, activity_id) or await lookups.row(
        write.session, tables.activities, {"id": activity_id}
    )
    is_own = found and found["type"] == ActivityType.TASK_OUTCOME and task["id"] in found["task_ids"]
    if not (found and is_own) or found["redacted_at"]:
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
    values = (
        await _left_as(write, task, input.status) | attempts.override(write, task, input.reason) | attempts.NO_CLAIM
    )
    return task_payload(write.session, revise(write, task, values, EventType.CLAIM_REVOKED))


@transition("take_over_claim", WORKERS, starts_claim=True)
async def take_over_claim(write: Write, input: inputs.TaskClaimTakeOverInput) -> TaskPayload:
    if write.caller.role != Role.ADMIN:
        (workspace,) = await lookups.rows(write.session, tables.workspaces)
        if not workspace["contributors_take_over"]:
            raise Forbidden("In this workspace only admins may take over a claim. Ask one, or wait for it to lapse.")
    task = await _overridden_task(write, input)
    await _require_meant_for_caller(write, task)
    try:
        return await attempts.start(write, task, input.lease_seconds, override_reason=input.reason)
    except ClaimUnavailable as taken:
        raise invalid_state(write, task, str(taken)) from None


async def _overridden_task(write: Write, input: inputs.OverrideInput) -> TaskRow:
    task = await find_task(write, input.id)
    if task["claim_id"] != input.claim_id:
        raise invalid_state(write, task, "That claim is no longer the task's. Read the task again before overriding.")
    return task


async def _require_meant_for_caller(write: Write, task: TaskRow) -> None:
    if reviews.awaits_review(task):
        reviews.require_reviewer(write, task)
    elif await assignees.is_kept_from_caller(write, task):
        raise Forbidden(
            f"Task #{task['number']} is assigned to someone else, and in this workspace only they may claim it."
        )
    await reviews.require_round_left(write, task)


async def _left_as(write: Write, task: TaskRow, status: SettableStatus) -> TaskRow:
    """The status of a task whose claim is ending unfinished. A submission outlasts its reviewer."""
    if status != SettableStatus.CANCELLED:
        return {} if reviews.awaits_review(task) else {"status": TaskStatus(status)}
    await approvals.withdraw(write, task)
    return {"status": TaskStatus.CANCELLED}
