"""Each mutation's result: a payload, or one of the refusals that it can meet."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import strawberry

from ..domain.refusals import Refusal
from . import payloads, refusals
from .core.fields import Hints, Method
from .refusals import (
    BudgetExhausted,
    ClaimLost,
    ClaimUnavailable,
    DependencyCycle,
    Forbidden,
    IdempotencyConflict,
    InvalidInput,
    InvalidOutcome,
    InvalidState,
    NotFound,
    NothingToClaim,
    RevisionConflict,
)


def mutation(description: str) -> Callable[[Method], Method]:
    """For a method that uses nothing of `info` but its context. A `Refusal` that it raises becomes its result."""

    def declare(method: Any) -> Any:
        @wraps(method)
        async def resolve(self: object, info: object, input: object) -> object:
            try:
                return await method(self, info, input)
            except Refusal as refusal:
                return refusals.answer(refusal)

        declared: Any = strawberry.mutation(resolve, description=description, metadata={Hints: Hints()})
        declared.arguments[0].description = "What to do, and the key that makes it safe to retry."
        return declared

    return declare


_Refused = InvalidInput | Forbidden | IdempotencyConflict
_Absent = _Refused | NotFound
_Stale = _Absent | RevisionConflict

TaskCreateResult = Annotated[payloads.TaskPayload | _Absent | DependencyCycle, strawberry.union("TaskCreateResult")]
TaskCreateManyResult = Annotated[
    payloads.TasksPayload | _Absent | DependencyCycle, strawberry.union("TaskCreateManyResult")
]
TaskChangeResult = Annotated[payloads.TaskPayload | _Stale | InvalidState, strawberry.union("TaskChangeResult")]
TaskUpdateResult = Annotated[
    payloads.TaskPayload | _Stale | InvalidState | DependencyCycle, strawberry.union("TaskUpdateResult")
]
TaskDeleteResult = Annotated[payloads.TaskDeletedPayload | _Stale | InvalidState, strawberry.union("TaskDeleteResult")]
TaskClaimResult = Annotated[payloads.TaskPayload | _Stale | ClaimUnavailable, strawberry.union("TaskClaimResult")]
TaskClaimNextResult = Annotated[
    payloads.TaskPayload | _Absent | NothingToClaim, strawberry.union("TaskClaimNextResult")
]
HeldClaimResult = Annotated[
    payloads.TaskPayload | _Stale | ClaimLost | BudgetExhausted, strawberry.union("HeldClaimResult")
]
TaskCompleteResult = Annotated[
    payloads.TaskPayload | _Stale | ClaimLost | InvalidOutcome | InvalidState, strawberry.union("TaskCompleteResult")
]
AttemptReportResult = Annotated[
    payloads.AttemptPayload | InvalidInput | Forbidden | NotFound | ClaimLost, strawberry.union("AttemptReportResult")
]
ActivityResult = Annotated[payloads.ActivityPayload | _Absent | InvalidState, strawberry.union("ActivityResult")]
RedactionResult = Annotated[payloads.RedactionPayload | _Absent, strawberry.union("RedactionResult")]
UsageResult = Annotated[payloads.UsagePayload | _Absent, strawberry.union("UsageResult")]
RecordCreateResult = Annotated[payloads.RecordPayload | _Refused, strawberry.union("RecordCreateResult")]
RecordChangeResult = Annotated[payloads.RecordPayload | _Stale | InvalidState, strawberry.union("RecordChangeResult")]
AgentResult = Annotated[payloads.AgentPayload | _Absent | InvalidState, strawberry.union("AgentResult")]
TeamResult = Annotated[payloads.TeamPayload | _Absent, strawberry.union("TeamResult")]
CustomFieldResult = Annotated[payloads.CustomFieldPayload | _Refused, strawberry.union("CustomFieldResult")]
CustomFieldRemoveResult = Annotated[payloads.CustomFieldPayload | _Absent, strawberry.union("CustomFieldRemoveResult")]
WorkspaceResult = Annotated[payloads.WorkspacePayload | _Refused, strawberry.union("WorkspaceResult")]
WorkspaceImportResult = Annotated[
    payloads.ImportPayload | _Refused | DependencyCycle, strawberry.union("WorkspaceImportResult")
]
WebhookResult = Annotated[payloads.WebhookPayload | _Absent, strawberry.union("WebhookResult")]
WebhookDeleteResult = Annotated[payloads.WebhookDeletedPayload | _Absent, strawberry.union("WebhookDeleteResult")]
WebhookRedeliverResult = Annotated[
    payloads.WebhookDeliveryPayload | _Absent, strawberry.union("WebhookRedeliverResult")
]
