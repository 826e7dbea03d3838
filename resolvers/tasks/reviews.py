"""Reviewed work is never completed on its author's word: who may review, and what cannot be done instead."""

from ...domain.refusals import Forbidden
from ...domain.rows import TaskRow, changed_columns
from ...domain.vocabulary import FINAL, STRICTNESS, UNSUCCESSFUL, AgentKind, ApprovalKind, Review, TaskStatus
from ...persistence import graph, tables
from ...persistence.engine import lookups
from ..core.writes import Write

_TERMS = {"title", "description", "input", "payload_ref", "max_attempts"}
_ASK = "Ask a human contributor or an admin."


def awaits_review(task: TaskRow) -> bool:
    return task["awaiting"] == ApprovalKind.REVIEW


def require_reviewer(write: Write, task: TaskRow) -> None:
    if task["review"] == Review.HUMAN and write.caller.kind != AgentKind.HUMAN:
        raise Forbidden(f"Only a person may review task #{task['number']}.")
    if write.caller.id in task["author_ids"]:
        raise Forbidden(f"Task #{task['number']} is your own work, so someone else has to review it.")


def require_no_laxer(write: Write, review: Review, than: Review) -> None:
    if STRICTNESS[review] < STRICTNESS[than] and not write.caller.oversees:
        raise Forbidden(f"An AI contributor cannot lower a review from {than} to {review}. {_ASK}")


async def require_may_set_aside(write: Write, task: TaskRow, verb: str) -> None:
    """For cancelling, archiving or moving it, after which nothing would wait for its review or its parts'."""
    if task["connected"] or task["review"] != Review.NONE:
        await require_may_pass(write, [task["id"]], verb)


async def require_may_pass(write: Write, task_ids: list[str], verb: str) -> None:
    if write.caller.is_ai_contributor and (number := await graph.first_bound_to_review(write.session, task_ids)):
        raise Forbidden(f"Task #{number} needs review, so an AI contributor cannot {verb} it or its plan. {_ASK}")


def inherited(write: Write, parent: TaskRow | None, default: Review) -> Review:
    """A finished task's exemption from review does not extend to new work that an AI contributor puts below it."""
    if parent and parent["status"] in FINAL and write.caller.is_ai_contributor:
        return max(parent["review"], default, key=STRICTNESS.__getitem__)
    return parent["review"] if parent else default


async def after_move(write: Write, task: TaskRow, parent: TaskRow | None) -> TaskRow:
    """Work that an AI contributor moves gets at least the review that it would have if it were created there."""
    if not write.caller.is_ai_contributor:
        return {}
    (workspace,) = await lookups.rows(write.session, tables.workspaces)
    least = inherited(write, parent, workspace["default_review"])
    laxer = [review for review in Review if STRICTNESS[review] < STRICTNESS[least]]
    is_laxer = task["review"] in laxer and task["status"] not in UNSUCCESSFUL
    if is_laxer and task["status"] == TaskStatus.COMPLETED:
        raise Forbidden(
            f"Work there has the review {least}, and task #{task['number']} was completed with less. {_ASK}"
        )
    if laxer and (number := await graph.first_below_with(write.session, task["id"], laxer)):
        raise Forbidden(f"Work there has the review {least}, and task #{number} has less. Raise that first.")
    return {"review": least} if is_laxer else {}


def require_terms_kept(write: Write, task: TaskRow, values: TaskRow) -> None:
    """A review cannot be met by changing what was asked for. An AI may word its own request, until it works on it."""
    is_free = task["requester_id"] == write.caller.id and write.caller.id not in task["author_ids"]
    if _binds(write, task) and not is_free and changed_columns(task, values).keys() & _TERMS:
        raise Forbidden(f"An AI contributor cannot change what task #{task['number']} is reviewed against. {_ASK}")


def require_may_instruct(write: Write, task: TaskRow) -> None:
    if _binds(write, task) and write.caller.id in task["author_ids"]:
        raise Forbidden(f"You worked on task #{task['number']}, so you cannot instruct its reviewer. Add a note.")


async def require_round_left(write: Write, task: TaskRow) -> None:
    """Without a review, the cap only keeps a task from being offered."""
    if _binds(write, task) and task["status"] == TaskStatus.OPEN and task["counted_attempts"]:
        (workspace,) = await lookups.rows(write.session, tables.workspaces)
        if task["counted_attempts"] >= (task["max_attempts"] or workspace["default_max_attempts"]):
            raise Forbidden(f"Task #{task['number']} has had all its rounds. Ask a person to raise its maxAttempts.")


def _binds(write: Write, task: TaskRow) -> bool:
    return write.caller.is_ai_contributor and task["review"] != Review.NONE and task["status"] not in FINAL
