"""Reviewed work is never completed on its author's word: who may review, and what cannot be done instead."""

from ...domain.refusals import Forbidden
from ...domain.rows import TaskRow
from ...domain.vocabulary import FINAL, STRICTNESS, AgentKind, ApprovalKind, Review
from ...persistence import graph
from ..core.writes import Write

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
    """For cancelling, archiving or detaching, after which nothing would wait for its review or its parts'."""
    if task["connected"] or task["review"] != Review.NONE:
        await require_may_pass(write, [task["id"]], verb)


async def require_may_pass(write: Write, task_ids: list[str], verb: str) -> None:
    if write.caller.is_ai_contributor and (number := await graph.first_bound_to_review(write.session, task_ids)):
        raise Forbidden(f"Task #{number} needs review, so an AI contributor cannot {verb} it or its plan. {_ASK}")


async def move_under(write: Write, task: TaskRow, parent: TaskRow) -> TaskRow:
    """Work that an AI contributor moves into a plan gets the plan's review, as if it had been created there."""
    laxer = [review for review in Review if STRICTNESS[review] < STRICTNESS[parent["review"]]]
    if not (laxer and write.caller.is_ai_contributor):
        return {}
    if number := await graph.first_below_with(write.session, task["id"], laxer):
        raise Forbidden(f"Task #{parent['number']} has the review {parent['review']}. Give that to #{number} first.")
    return {"review": parent["review"]} if task["review"] in laxer and task["status"] not in FINAL else {}
