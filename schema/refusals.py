"""The refusals that a mutation can be expected to answer with. Each has an exception of its name in domain/."""

import strawberry

from ..domain.refusals import Refusal
from ..domain.vocabulary import ErrorCode, UnclaimableReason
from .core.fields import field
from .core.objects import shown
from .core.relay import Node
from .tasks.types import Task


@strawberry.interface(description="A refusal. Nothing was changed, and the key was not used up.")
class MutationError:
    code: ErrorCode = field("The kind of refusal.")
    message: str = field("What went wrong, and what to do next.")


@strawberry.type(description="What is wrong with one input field.")
class Problem:
    message: str = field("What is wrong with it.")
    field: str = field("Its path, such as `changes.links.2.id`.")


@strawberry.type(description="Some of the input is not acceptable.")
class InvalidInput(MutationError):
    problems: list[Problem] = field("Every problem found.")


@strawberry.type(description="The caller may not do this.")
class Forbidden(MutationError): ...


@strawberry.type(description="The thing to act on does not exist.")
class NotFound(MutationError): ...


@strawberry.type(description="The key was already used for a different request.")
class IdempotencyConflict(MutationError): ...


@strawberry.type(description="The thing has changed since the caller read it.")
class RevisionConflict(MutationError):
    current_revision: int = field("Its revision now.")
    current: Node = field("The thing as it is now.")


@strawberry.type(description="The thing is in a state that does not allow this.")
class InvalidState(MutationError):
    current: Node = field("The thing as it is now.")


@strawberry.type(description="The task cannot be claimed now.")
class ClaimUnavailable(MutationError):
    reasons: list[UnclaimableReason] = field("Why not.")
    task: Task = field("The task, from which any holder can be read.")


@strawberry.type(description="No task is on offer to the caller.")
class NothingToClaim(MutationError): ...


@strawberry.type(description="The caller does not hold this claim, or no longer does. Stop working on the task.")
class ClaimLost(MutationError):
    task: Task = field("The task as it is now.")


@strawberry.type(description="The id is not that of one of the task's own unredacted outcomes.")
class InvalidOutcome(MutationError): ...


@strawberry.type(description="The change would leave tasks waiting on each other.")
class DependencyCycle(MutationError):
    path: list[str] = field("Tasks that each wait for the next, by id; a new one by its ref or input path.")


@strawberry.type(description="The claim cannot be renewed, because a budget is spent.")
class BudgetExhausted(MutationError):
    task: Task = field("The task as it is now.")


_BY_NAME = {cls.__name__: cls for cls in MutationError.__subclasses__()}


def answer(refusal: Refusal) -> MutationError:
    return shown(_BY_NAME[type(refusal).__name__], {"code": refusal.code, "message": str(refusal), **refusal.details})
