"""The life of a claim: taken, renewed, and ended by its owner or over its owner's head."""

from collections.abc import Iterable

from ...domain import limits, timestamps
from ...domain.callers import Caller
from ...domain.forms import TASK_FILTER, form
from ...domain.refusals import (
    BudgetExhausted,
    ClaimLost,
    ClaimUnavailable,
    Forbidden,
    InvalidOutcome,
    NothingToClaim,
    Problem,
)
from ...domain.vocabulary import (
    ActivityType,
    AgentKind,
    AttemptState,
    EventType,
    Input,
    Role,
    Row,
    TaskStatus,
    UnclaimableReason,
)
from ...persistence import queue, tables
from ...persistence.engine import effects, lookups
from ..core.results import Result, of_task, shown_task
from ..core.writes import WORKERS, Write, mutation, new_id
from . import activities, filters
from .revisions import find_task, invalid_state, require_task_revision, revise, task_at_revision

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
_NO_CLAIM = dict.fromkeys(("claim_id", "claim_owner_id", "claim_expires_at", "claim_lease_seconds"))


@mutation(WORKERS, form(), starts_claim=True)
async def claim_task(write: Write, given: Input) -> Result:
    task = await task_at_revision(write, given)
    if reasons := task["_unclaimable_reasons"]:
        why = "; ".join(_WHY_NOT[reason] for reason in reasons)
        message = f"Task #{task['number']} cannot be claimed: {why}. Take another task until that changes."
        raise ClaimUnavailable(message, reasons=reasons, task=shown_task(task, write.session))
    return _take(write, task, given["lease_seconds"])


@mutation(WORKERS, form(filter=TASK_FILTER), starts_claim=True)
async def claim_next_task(write: Write, given: Input) -> Result:
    wanted: Input = given.get("filter") or {}
    await filters.require_registered_fields(write.session, wanted.get("custom_fields"))
    task = await queue.lock_next(write.session, filters.for_reading(wanted))
    if task is None:
        raise NothingToClaim("No task is there for you now. Ask again later, or ask to wait for one.")
    return _take(write, task, given["lease_seconds"])


@mutation(WORKERS, form())
async def renew_claim(write: Write, given: Input) -> Result:
    task = await held_task(write, given)
    if UnclaimableReason.BUDGET in task["holds"]:
        message = "The budget is spent. Before the lease ends, complete, fail or release the task, or ask for approval."
        raise BudgetExhausted(message, task=shown_task(task, write.session))
    expires_at = timestamps.later(write.now, given["lease_seconds"])
    checkpoint = _checkpoint(given)
    lease = {"claim_expires_at": expires_at, "claim_lease_seconds": given["lease_seconds"]}
    renewed = revise(write, task, lease, EventType.CLAIM_RENEWED, also_changed=checkpoint)
    write.effects.update(tables.attempts, {"expires_at": expires_at} | checkpoint, id=task["claim_id"])
    return of_task(write.session, renewed)


@mutation(WORKERS, form())
async def release_claim(write: Write, given: Input) -> Result:
    task = await held_task(write, given)
    values = {"status": given["status"], "counted_attempts": task["counted_attempts"] + given["counts_as_attempt"]}
    if given.get("not_before"):
        values["not_before"] = given["not_before"]
    return give_up(write, task, given, values, AttemptState.RELEASED, EventType.CLAIM_RELEASED)


@mutation(WORKERS, form())
async def fail_task(write: Write, given: Input) -> Result:
    task = await held_task(write, given)
    values = {"status": TaskStatus.FAILED, "failure_reason": given["reason"]}
    return give_up(write, task, given, values, AttemptState.FAILED, EventType.TASK_FAILED)


def _one_outcome(given: Input) -> Iterable[Problem]:
    if (given.get("outcome_id") is None) == (given.get("outcome") is None):
        yield "outcome", "give exactly one of outcome and outcomeId"


@mutation(WORKERS, form(_one_outcome, outcome=form()))
async def complete_task(write: Write, given: Input) -> Result:
    task = await held_task(write, given)
    if UnclaimableReason.SUBTASKS in task["holds"]:
        message = "The task has outstanding subtasks. Release it until they are finished, or cancel them."
        raise invalid_state(write, task, message)
    earlier = await _own_outcome(write, task, given["outcome_id"]) if given.get("outcome_id") else None
    outcome_id = (
        earlier["id"] if earlier else activities.add(write, ActivityType.TASK_OUTCOME, given["outcome"], [task], [])
    )
    values = {"status": TaskStatus.COMPLETED, "outcome_id": outcome_id, "completed_at": write.now}
    result = give_up(write, task, given, values, AttemptState.COMPLETED, EventType.TASK_COMPLETED)
    if earlier:
        # After the task's own update, so that a redaction during the wait for the task's lock is seen.
        activities.require_still_unredacted(write, earlier)
    return result


async def _own_outcome(write: Write, task: Row, activity_id: str) -> Row:
    found = await lookups.row(write.session, tables.activities, id=activity_id, type=ActivityType.TASK_OUTCOME)
    if found is None or found["redacted_at"] or task["id"] not in found["task_ids"]:
        raise InvalidOutcome("outcomeId must be an unredacted TASK_OUTCOME of this task. Or send `outcome` instead.")
    return found


def _may_revoke(caller: Caller, given: Input) -> None:
    cancels_own = caller.role == Role.REQUESTER and given["status"] == TaskStatus.CANCELLED
    if not (caller.oversees or (cancels_own and caller.kind == AgentKind.HUMAN)):
        raise Forbidden(
            "Admins and human contributors may revoke a claim, and a human requester may cancel their own task. "
            "Ask one of them, or wait for the lease to run out."
        )


@mutation(_may_revoke, form())
async def revoke_claim(write: Write, given: Input) -> Result:
    task = await _overridden_task(write, given)
    state, counted = _override(write, task)
    revoked = revise(write, task, {"status": given["status"]} | counted | _NO_CLAIM, EventType.CLAIM_REVOKED)
    _end_attempt(write, task, state, ended_by_id=write.caller.id, reason=given["reason"])
    return of_task(write.session, revoked)


@mutation(WORKERS, form(), starts_claim=True)
async def take_over_claim(write: Write, given: Input) -> Result:
    if write.caller.role != Role.ADMIN:
        (workspace,) = await lookups.rows(write.session, tables.workspaces)
        if not workspace["contributors_take_over"]:
            raise Forbidden("In this workspace only admins may take over a claim. Ask one, or wait for it to lapse.")
    task = await _overridden_task(write, given)
    return _take(write, task, given["lease_seconds"], override_reason=given["reason"])


async def held_task(write: Write, given: Input) -> Row:
    """The task, if the caller holds the named claim on it. The write commits only while that is still so."""
    task = await find_task(write, given["id"])
    if task["claim_id"] != given["claim_id"]:
        lost = "This claim has ended, or was never the task's"
    elif task["claim_owner_id"] != write.caller.id:
        lost = "This claim belongs to another agent"
    elif task["claim_expires_at"] <= write.now:
        # A write that beat the expiry, such as this one's first try, may not have committed yet.
        await effects.require_settled(write.session, tables.tasks, task)
        lost = f"This claim expired at {task['claim_expires_at']}"
    else:
        require_task_revision(write, task, given)
        write.depends_on_clock()
        write.effects.valid_until(task["claim_expires_at"])
        return task
    message = f"{lost}. Stop work on the task; to go on, read its history and claim it again."
    raise ClaimLost(message, task=shown_task(task, write.session))


def give_up(write: Write, task: Row, given: Input, values: Row, state: AttemptState, event: EventType) -> Result:
    """Ends the caller's own claim."""
    checkpoint = _checkpoint(given)
    revised = revise(write, task, values | _NO_CLAIM, event, also_changed=checkpoint)
    evidence = {"reason": given.get("reason"), "outcome_id": values.get("outcome_id")}
    _end_attempt(write, task, state, ended_by_id=write.caller.id, **evidence, **checkpoint)
    return of_task(write.session, revised)


def _take(write: Write, task: Row, lease_seconds: int, override_reason: str | None = None) -> Result:
    """Starts the caller's attempt, ending the open one if there is one."""
    write.depends_on_clock()
    if UnclaimableReason.BUDGET in task["holds"]:
        lease_seconds = limits.SHORTEST_LEASE
    attempt = {
        "id": new_id(),
        "task_id": task["id"],
        "number": task["attempt_count"] + 1,
        "owner_id": write.caller.id,
        "claimed_at": write.now,
        "expires_at": timestamps.later(write.now, lease_seconds),
    }
    values = {
        "status": TaskStatus.IN_PROGRESS,
        "claim_id": attempt["id"],
        "claim_owner_id": attempt["owner_id"],
        "claim_expires_at": attempt["expires_at"],
        "claim_lease_seconds": lease_seconds,
        "attempt_count": attempt["number"],
    }
    events = [EventType.CLAIM_REVOKED, EventType.TASK_CLAIMED] if override_reason else [EventType.TASK_CLAIMED]
    if task["claim_id"]:
        state, counted = _override(write, task)
        claimed = revise(write, task, values | counted, *events)
        _end_attempt(write, task, state, ended_by_id=override_reason and write.caller.id, reason=override_reason)
    else:
        claimed = revise(write, task, values, *events)
    write.effects.insert(tables.attempts, attempt)
    return of_task(write.session, claimed)


async def _overridden_task(write: Write, given: Input) -> Row:
    task = await find_task(write, given["id"])
    if task["claim_id"] != given["claim_id"]:
        raise invalid_state(write, task, "That claim is no longer the task's. Read the task again before overriding.")
    return task


def _override(write: Write, task: Row) -> tuple[AttemptState, Row]:
    """How an attempt ends that its owner did not end, and what that does to the task's count."""
    write.depends_on_clock()
    if task["claim_expires_at"] <= write.now:
        return AttemptState.EXPIRED, {"counted_attempts": task["counted_attempts"] + 1}
    write.effects.valid_until(task["claim_expires_at"])
    return AttemptState.REVOKED, {}


def _end_attempt(write: Write, task: Row, state: AttemptState, **details: object) -> None:
    write.effects.update(tables.attempts, {"ended_as": state, "ended_at": write.now, **details}, id=task["claim_id"])


def _checkpoint(given: Input) -> Row:
    return {} if given.get("checkpoint") is None else {"checkpoint": given["checkpoint"]}
