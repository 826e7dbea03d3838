"""An owner ends its claim to ask for permission, an answer or a review, and someone else gives it."""

from ...domain.refusals import Forbidden
from ...domain.rows import ActivityRow, ApprovalRow, AttemptRow, TaskRow
from ...domain.rules import has_lapsed
from ...domain.vocabulary import (
    AgentKind,
    ApprovalKind,
    ApprovalState,
    AttemptState,
    EventType,
    Review,
    Role,
    TaskStatus,
    UnclaimableReason,
)
from ...persistence import tables
from ...persistence.engine import lookups
from ...schema.core.arguments import RevisionInput
from ...schema.payloads import TaskPayload
from ...schema.tasks import claim_inputs as inputs
from ..core.writes import AUTHORS, WORKERS, Write, new_id, transition
from . import activities, attempts, instructions, reviews
from .results import task_payload
from .revisions import find_task, invalid_state, require_revision, require_unarchived, revise, task_at_revision

_AWAITS = {
    None: "is not awaiting approval. Read it again",
    ApprovalKind.PERMISSION: "awaits permission. Approve or reject it",
    ApprovalKind.QUESTION: "awaits the answer to a question. Answer it",
    ApprovalKind.REVIEW: "awaits review. Approve it, request changes or reject it",
}


@transition("request_approval", WORKERS)
async def request_approval(write: Write, input: inputs.HeldClaimReasonInput) -> TaskPayload:
    task = await attempts.held_for_work(write, input)
    paused = attempts.ending(AttemptState.PAUSED, input.reason, input.checkpoint)
    return _request(write, task, {}, paused, {"kind": ApprovalKind.PERMISSION, "reason": input.reason})


@transition("ask", WORKERS)
async def ask(write: Write, input: inputs.TaskAskInput) -> TaskPayload:
    task = await attempts.held_for_work(write, input)
    question: ApprovalRow = {"kind": ApprovalKind.QUESTION, "reason": input.question, "options": input.options or []}
    return _request(write, task, {}, attempts.ending(AttemptState.PAUSED, input.question, input.checkpoint), question)


def submit(write: Write, task: TaskRow, outcome: ActivityRow) -> TaskPayload:
    authors = list(dict.fromkeys([*task["author_ids"], write.agent_id, outcome["author_id"]]))
    values: TaskRow = {
        "author_ids": authors,
        "counted_reviews": 0,
        "unread_instruction_ids": instructions.all_read(task),
    }
    submitted: AttemptRow = {"ended_as": AttemptState.SUBMITTED, "outcome_id": outcome["id"]}
    review: ApprovalRow = {"kind": ApprovalKind.REVIEW, "reason": "Review this work.", "outcome_id": outcome["id"]}
    return _request(write, task, values, submitted, review)


def _request(write: Write, task: TaskRow, values: TaskRow, ended: AttemptRow, asked: ApprovalRow) -> TaskPayload:
    write.effects.insert(tables.approvals, _new_approval(write, task) | asked)
    values = values | {"status": TaskStatus.AWAITING_APPROVAL, "awaiting": asked["kind"]}
    return attempts.give_up(write, task, values, ended, EventType.APPROVAL_REQUESTED)


@transition("approve_task", WORKERS)
async def approve_task(write: Write, input: inputs.TaskApproveInput) -> TaskPayload:
    task = await _task_to_decide(write, input)
    approval = await _pending(write, task, ApprovalKind.PERMISSION, ApprovalKind.REVIEW)
    _close(write, task, ApprovalState.APPROVED, input.reason)
    if approval["outcome_id"] is None:
        return await _decide(write, task, _back_to_asker(approval), EventType.APPROVAL_GRANTED)
    await require_finished(write, task, input.read_through)
    outcome = await write.existing(tables.activities, {"id": approval["outcome_id"]}, "activity")
    if outcome["redacted_at"]:
        raise invalid_state(write, task, "The outcome has been redacted. Request changes, to have a new one submitted.")
    activities.require_still_unredacted(write, outcome)
    values: TaskRow = {"status": TaskStatus.COMPLETED, "outcome_id": outcome["id"], "completed_at": write.now}
    return await _decide(write, task, values, EventType.APPROVAL_GRANTED, EventType.TASK_COMPLETED)


@transition("request_changes", WORKERS)
async def request_changes(write: Write, input: inputs.TaskRequestChangesInput) -> TaskPayload:
    task = await _task_to_decide(write, input)
    approval = await _pending(write, task, ApprovalKind.REVIEW)
    _close(write, task, ApprovalState.CHANGES_REQUESTED, input.reason)
    values = _back_to_asker(approval) | {"counted_attempts": task["counted_attempts"] + 1}
    return await _decide(write, task, values, EventType.CHANGES_REQUESTED)


@transition("reject_task", WORKERS)
async def reject_task(write: Write, input: inputs.TaskRejectInput) -> TaskPayload:
    task = await _task_to_decide(write, input)
    if task["status"] in (TaskStatus.OPEN, TaskStatus.BLOCKED):
        if task["attempt_count"]:
            raise invalid_state(
                write, task, f"Task #{task['number']} has been attempted, and awaits nothing. Cancel it instead."
            )
        _require_person(write)
        # Nobody asked, but this is where decisions are kept, and redacted.
        unasked = _new_approval(write, task) | {"kind": ApprovalKind.PERMISSION, "reason": "Should this task be done?"}
        write.effects.insert(tables.approvals, unasked | _decision(write, ApprovalState.REJECTED, input.reason))
    else:
        await _pending(write, task, *ApprovalKind)
        _close(write, task, ApprovalState.REJECTED, input.reason)
    values: TaskRow = {"status": TaskStatus.REJECTED, "failure_reason": input.reason}
    return await _decide(write, task, values, EventType.APPROVAL_REJECTED)


@transition("answer", AUTHORS)
async def answer(write: Write, input: inputs.TaskAnswerInput) -> TaskPayload:
    task = await task_at_revision(write, input)
    is_person = write.caller.kind == AgentKind.HUMAN and write.caller.role != Role.REQUESTER
    if not (is_person or task["requester_id"] == write.caller.id):
        raise Forbidden("Only a human contributor or admin, or the task's requester, may answer its question.")
    require_unarchived(write, task)
    approval = await _others_request(write, task, ApprovalKind.QUESTION)
    _close(write, task, ApprovalState.ANSWERED, input.answer)
    return await _decide(write, task, _back_to_asker(approval), EventType.QUESTION_ANSWERED)


async def withdraw(write: Write, task: TaskRow) -> None:
    """For a task that is being cancelled."""
    await reviews.require_may_set_aside(write, task, "cancel")
    if task["awaiting"]:
        _close(write, task, ApprovalState.WITHDRAWN, None)


async def require_finished(write: Write, task: TaskRow, read_through: str | None) -> None:
    if UnclaimableReason.SUBTASKS in task["holds"]:
        remedy = (
            "Request changes so that they can be done" if task["awaiting"] else "Release it until they are finished"
        )
        raise invalid_state(write, task, f"The task has outstanding subtasks. {remedy}, or cancel them.")
    await instructions.require_read(write, task, read_through)


def _require_person(write: Write) -> None:
    if write.caller.kind != AgentKind.HUMAN:
        raise Forbidden("Only a person may decide on this. Ask a human contributor or admin.")


async def _task_to_decide(write: Write, input: RevisionInput) -> TaskRow:
    task = await find_task(write, input.id)
    if task["review"] != Review.ANYONE:
        _require_person(write)
    require_revision(write, task, input)
    require_unarchived(write, task)
    return task


async def _pending(write: Write, task: TaskRow, *kinds: ApprovalKind) -> ApprovalRow:
    """The task's request, if it is of one of these kinds and the caller may decide on it."""
    approval = await _others_request(write, task, *kinds)
    if reviews.awaits_review(task):
        reviews.require_reviewer(write, task)
    else:
        _require_person(write)
    return approval


async def _others_request(write: Write, task: TaskRow, *kinds: ApprovalKind) -> ApprovalRow:
    approval = await lookups.row(write.session, tables.approvals, _pending_of(task))
    if approval is None or task["awaiting"] not in kinds:
        # With none, it has been decided since the task was read.
        raise invalid_state(write, task, f"Task #{task['number']} {_AWAITS[task['awaiting'] if approval else None]}.")
    if approval["requested_by_id"] == write.caller.id:
        raise Forbidden("This is your own request, so someone else has to decide on it.")
    return approval


async def _decide(write: Write, task: TaskRow, values: TaskRow, *events: EventType) -> TaskPayload:
    if task["claim_id"]:
        await _end_review(write, task, task["claim_id"])
        values = values | attempts.NO_CLAIM
    return task_payload(write.session, revise(write, task, values, *events))


async def _end_review(write: Write, task: TaskRow, claim_id: str) -> None:
    """A person may decide over a reviewer's head. An AI decides only within its own lease, or when no one has one."""
    lost = await attempts.why_lost(write, task, claim_id)
    is_anothers_lapsed = task["claim_owner_id"] != write.caller.id and has_lapsed(task["claim_expires_at"], write.now)
    if not lost:
        attempts.end(write, task, {"ended_as": AttemptState.REVIEWED, "ended_by_id": write.agent_id})
    elif write.caller.kind == AgentKind.HUMAN or is_anothers_lapsed:
        attempts.override(write, task, "The review was decided without this claim.")
    else:
        advice = (
            "Claim the review again to decide on it"
            if task["claim_owner_id"] == write.caller.id
            else "Leave it to them"
        )
        raise invalid_state(write, task, f"{lost}. {advice}.")


def _new_approval(write: Write, task: TaskRow) -> ApprovalRow:
    approval: ApprovalRow = {"id": new_id(), "task_id": task["id"], "task_revision": task["revision"], "options": []}
    return approval | {"state": ApprovalState.PENDING, "requested_by_id": write.agent_id, "requested_at": write.now}


def _back_to_asker(approval: ApprovalRow) -> TaskRow:
    return {"status": TaskStatus.OPEN, "assigned_agent_id": approval["requested_by_id"]}


def _close(write: Write, task: TaskRow, state: ApprovalState, words: str | None) -> None:
    write.effects.update(tables.approvals, _decision(write, state, words), _pending_of(task))


def _decision(write: Write, state: ApprovalState, words: str | None) -> ApprovalRow:
    return {"state": state, "decided_by_id": write.agent_id, "decided_at": write.now, "decision": words}


def _pending_of(task: TaskRow) -> ApprovalRow:
    return {"task_id": task["id"], "state": ApprovalState.PENDING}
