"""Fields that are stored as they are given. Output, creation, edits, events, import and export follow from these."""

import strawberry

from ...domain import limits
from ...domain.validation import amount, dollars, each, identifier, json_value, positive, text, without_repeats
from ...domain.vocabulary import Priority
from ..core.inputs import settable
from ..core.scalars import JSON, BigInt, DateTime, Decimal


@strawberry.type
class TaskContent:
    title: str = settable(
        "What is to be done: up to 500 characters, not blank.", text(limits.TITLE), requesters=True, approved=True
    )
    description: str | None = settable(
        "The details: up to 100,000 characters.", text(limits.BODY, blank=True), requesters=True, approved=True
    )
    priority: Priority = settable("How urgent it is.", default=Priority.NORMAL, requesters=True)
    labels: list[str] = settable(
        "Free-form tags: up to 50, of up to 255 characters. Repeats are dropped.",
        without_repeats(each(identifier, limits.LABELS)),
        default=[],
        requesters=True,
        approved=True,
    )
    intent: str | None = settable(
        "A machine-readable category, such as `triage_incident`.", identifier, requesters=True, approved=True
    )
    payload_ref: str | None = settable(
        "An opaque pointer to something elsewhere. The server never follows it.",
        text(limits.REASON, blank=True),
        requesters=True,
        approved=True,
    )
    input: JSON | None = settable(
        "Structured input for whoever does it: any JSON value of up to 64 KiB.",
        json_value,
        requesters=True,
        approved=True,
    )
    due_at: DateTime | None = settable("When it is due.", requesters=True)
    not_before: DateTime | None = settable("The time before which neither it nor anything below it can be claimed.")
    max_attempts: int | None = settable(
        "After this many expired or released attempts, `taskClaimNext` passes it over. Without one, the workspace's "
        "cap applies.",
        positive,
    )
    budget_usd: Decimal | None = settable("The most that it and the tasks below it may cost, in dollars.", dollars)
    budget_tokens: BigInt | None = settable("The most tokens that it and the tasks below it may use.", amount)


@strawberry.type
class ActivityContent:
    """Apart from the body, which a new activity must have and a redacted one has not. Redaction erases all of it."""

    source_refs: list[str] = settable(
        "Up to 50 pointers to evidence, such as URLs or commit ids. Redaction erases them.",
        each(text(limits.REASON), limits.SOURCE_REFS),
        default=[],
    )
    data: JSON | None = settable("Structured results: any JSON value of up to 64 KiB. Redaction erases it.", json_value)


@strawberry.type
class RecordContent:
    name: str = settable("What it is called: up to 500 characters, not blank.", text(limits.TITLE))
    description: str | None = settable("The details: up to 100,000 characters.", text(limits.BODY, blank=True))
    external_ref: str | None = settable("Its id in another system.", identifier)
