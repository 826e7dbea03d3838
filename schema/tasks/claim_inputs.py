"""Inputs for claims, approvals and usage."""

from collections.abc import Iterable

from strawberry import ID

from ...domain import limits
from ...domain.refusals import Problem
from ...domain.validation import (
    amount,
    between,
    dollars,
    each,
    identifier,
    json_value,
    one_line,
    output_tail,
    task_ref,
    text,
    uuid,
    without_repeats,
)
from ...domain.vocabulary import SettableStatus
from ..core.arguments import REASON, TASK_OR_ID, Keyed, RevisionInput
from ..core.inputs import Input, checked, given, input_type
from ..core.scalars import JSON, BigInt, DateTime, Decimal
from .filters import TaskFilter
from .inputs import OutcomeInput

CHECKPOINT = given("Progress so far, as JSON of up to 64 KiB, for whoever makes the next attempt.", json_value)
PROGRESS = given("One line of up to 500 characters. Null clears it.", one_line)
OUTPUT = given("The output so far, of which the last 64 KiB are kept. Null clears it.", output_tail)
OPTIONS = given(
    "Up to 20 suggested answers, of up to 500 characters. Any other answer is accepted too.",
    without_repeats(each(text(limits.TITLE), limits.QUESTION_OPTIONS)),
)
_READ_THROUGH = given("The id of the latest instruction that you have read. Those before it count as read too.", uuid)
_CLAIM_ID = given("The id of the claim, as returned when the task was claimed.", uuid)
_STATUS = given("The status to leave the task in. One that is under review goes on awaiting it, unless cancelled.")
_LEASE = given(
    "How long the claim lasts from now: 60 to 3,600 seconds.",
    between(limits.SHORTEST_LEASE, limits.LONGEST_LEASE),
    default=limits.DEFAULT_LEASE,
    default_is_hashed=True,
)


@input_type("A claim on a task of your choice.")
class TaskClaimInput(RevisionInput):
    lease_seconds: int = _LEASE


@input_type("A claim on the best task on offer.")
class TaskClaimNextInput(Keyed):
    filter: TaskFilter | None = given("Conditions that must all hold.", checked)
    lease_seconds: int = _LEASE
    wait_seconds: int = given(
        "If there is none, how long to wait for one: up to 60.",
        between(0, limits.LONGEST_WAIT),
        default=0,
        default_is_hashed=True,
    )


@input_type("Names a claim that you hold.")
class HeldClaimInput(RevisionInput):
    claim_id: ID = _CLAIM_ID


@input_type("More time for a claim that you hold.")
class TaskClaimRenewInput(HeldClaimInput):
    lease_seconds: int = _LEASE
    checkpoint: JSON | None = CHECKPOINT
    read_through: ID | None = _READ_THROUGH


@input_type("Ends a claim that you hold, with a reason.")
class HeldClaimReasonInput(HeldClaimInput):
    reason: str = REASON
    checkpoint: JSON | None = CHECKPOINT


@input_type("Gives up a claim that you hold.")
class TaskClaimReleaseInput(HeldClaimReasonInput):
    status: SettableStatus = _STATUS
    not_before: DateTime | None = given("Neither the task nor anything below it can be claimed before this time.")
    counts_as_attempt: bool = given(
        "False if the task is not to blame, as when splitting it or shutting down.",
        default=True,
        default_is_hashed=True,
    )


@input_type("Completes a task that you hold, with exactly one of `outcome` and `outcomeId`.")
class TaskCompleteInput(HeldClaimInput):
    outcome_id: ID | None = given("One of the task's own unredacted TASK_OUTCOME activities.", uuid)
    outcome: OutcomeInput | None = given("An outcome to append and complete with in one step.", checked)
    read_through: ID | None = _READ_THROUGH

    def problems(self) -> Iterable[Problem]:
        if (self.outcome_id is None) == (self.outcome is None):
            yield "outcome", "give exactly one of outcome and outcomeId"


@input_type("Names someone else's claim, and why it is to end.")
class OverrideInput(Keyed):
    id: ID = TASK_OR_ID
    claim_id: ID = given("The claim to end.", uuid)
    reason: str = REASON


@input_type("Ends someone else's claim.")
class TaskClaimRevokeInput(OverrideInput):
    status: SettableStatus = _STATUS


@input_type("Replaces someone else's claim with your own.")
class TaskClaimTakeOverInput(OverrideInput):
    lease_seconds: int = _LEASE


@input_type("An approval.")
class TaskApproveInput(RevisionInput):
    reason: str | None = given(REASON.description, text(limits.REASON, blank=True))
    read_through: ID | None = _READ_THROUGH


@input_type("A rejection.")
class TaskRejectInput(RevisionInput):
    reason: str = REASON


@input_type("Sends submitted work back to its author.")
class TaskRequestChangesInput(RevisionInput):
    reason: str = given("What is to be changed, in up to 2,000 characters. It leads the handoff.", REASON.check)


@input_type("Ends a claim that you hold, with a question.")
class TaskAskInput(HeldClaimInput):
    question: str = given("Up to 2,000 characters.", REASON.check)
    options: list[str] | None = OPTIONS
    checkpoint: JSON | None = CHECKPOINT


@input_type("The answer to a task's question.")
class TaskAnswerInput(RevisionInput):
    answer: str = given("Up to 2,000 characters. It need not be one of the options.", REASON.check)


@input_type("How an attempt is going. It needs no key or revision: the latest wins, and an omitted field stays.")
class AttemptReportInput(Input):
    id: ID = given("The task's id or number.", task_ref)
    claim_id: ID = _CLAIM_ID
    progress: str | None = PROGRESS
    output: str | None = OUTPUT


@input_type("The amounts of a usage entry, and what they were spent on.")
class UsageAmounts(Input):
    workflow_run_id: str | None = given("The workflow run, in another system.", identifier)
    session_id: str | None = given("The session, in another system.", identifier)
    model: str | None = given("The model used.", identifier)
    cost_usd: Decimal | None = given(
        "Dollars. Give 0 for work that was free: without a cost, the tokens count as unpriced.", dollars
    )
    elapsed_ms: BigInt | None = given("Milliseconds of effort.", amount)
    input_tokens: BigInt | None = given("Tokens read.", amount)
    output_tokens: BigInt | None = given("Tokens written.", amount)


@input_type("What some work cost. No amount may be negative.")
class UsageRecordInput(Keyed, UsageAmounts):
    task_id: ID = given("The task's id or number.", task_ref)
    claim_id: ID | None = given("Any claim ever made on the task.", uuid)
