"""The expected ways in which a write is refused. Each is a member of the API's result unions, by the same name."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, ClassVar

from . import limits
from .vocabulary import ErrorCode

# The path of an input field, and what is wrong with its value.
Problem = tuple[str, str]


class Refusal(Exception):
    code: ClassVar[ErrorCode]

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class InvalidInput(Refusal):
    code = ErrorCode.INVALID_INPUT

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(islice(problems, limits.PROBLEMS))
        listed = "; ".join(f"{field}: {message}" for field, message in self.problems[:5])
        more = f"; and {len(self.problems) - 5} more" if len(self.problems) > 5 else ""
        super().__init__(
            f"Correct the input and send it again. {listed}{more}.",
            problems=[{"field": field, "message": message} for field, message in self.problems],
        )


class Forbidden(Refusal):
    code = ErrorCode.FORBIDDEN


class NotFound(Refusal):
    code = ErrorCode.NOT_FOUND

    def __init__(self, noun: str) -> None:
        super().__init__(f"There is no such {noun} in this workspace. Check the id, or search for it.")


class IdempotencyConflict(Refusal):
    code = ErrorCode.IDEMPOTENCY_CONFLICT

    def __init__(self) -> None:
        super().__init__(
            "This idempotency key was used for a different request. "
            "To retry, send the original input unchanged; for a new request, use a new key."
        )


class RevisionConflict(Refusal):
    code = ErrorCode.REVISION_CONFLICT


class InvalidState(Refusal):
    code = ErrorCode.INVALID_STATE


class ClaimUnavailable(Refusal):
    code = ErrorCode.CLAIM_UNAVAILABLE


class NothingToClaim(Refusal):
    code = ErrorCode.NOTHING_TO_CLAIM


class ClaimLost(Refusal):
    code = ErrorCode.CLAIM_LOST


class InvalidOutcome(Refusal):
    code = ErrorCode.INVALID_OUTCOME


class DependencyCycle(Refusal):
    code = ErrorCode.DEPENDENCY_CYCLE


class BudgetExhausted(Refusal):
    code = ErrorCode.BUDGET_EXHAUSTED
