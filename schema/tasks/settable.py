"""Fields that are stored as they are given. Output, creation, edits, events, import and export follow from these."""

import strawberry

from ...domain import limits
from ...domain.validation import amount, dollars, each, identifier, json_value, positive, text, without_repeats
from ...domain.vocabulary import Priority
from ..core.inputs import Accepts, settable
from ..core.scalars import JSON, BigInt, DateTime, Decimal

TITLE = Accepts("Up to 500 characters, not blank.", text(limits.TITLE))
POSITIVE = Accepts("At least 1.", positive)
_TEXT = Accepts("Up to 100,000 characters.", text(limits.BODY, blank=True))
_NAME = Accepts("Up to 255 characters, not blank.", identifier)
_LABELS = Accepts(
    "Up to 50, of up to 255 characters; repeats are dropped.", without_repeats(each(identifier, limits.LABELS))
)
_RESOURCES = Accepts(
    "Up to 50 names, of up to 500 characters, compared exactly.", without_repeats(each(TITLE.check, limits.RESOURCES))
)
_POINTER = Accepts("Up to 2,000 characters.", text(limits.REASON, blank=True))
_POINTERS = Accepts("Up to 50, of up to 2,000 characters.", each(text(limits.REASON), limits.SOURCE_REFS))
_JSON = Accepts("Any JSON value of up to 64 KiB.", json_value)
_DOLLARS, _AMOUNT = Accepts("Not negative.", dollars), Accepts("Not negative.", amount)


@strawberry.type
class TaskContent:
    title: str = settable("What is to be done.", TITLE, requesters=True, supersedes=True)
    description: str | None = settable("The details.", _TEXT, requesters=True, supersedes=True)
    priority: Priority = settable("How urgent it is.", default=Priority.NORMAL, requesters=True)
    labels: list[str] = settable("Free-form tags.", _LABELS, default=[], requesters=True, supersedes=True)
    intent: str | None = settable(
        "A machine-readable category, such as `triage_incident`.", _NAME, requesters=True, supersedes=True
    )
    payload_ref: str | None = settable(
        "An opaque pointer to something elsewhere. The server never follows it.",
        _POINTER,
        requesters=True,
        supersedes=True,
    )
    input: JSON | None = settable("Structured input for whoever does it.", _JSON, requesters=True, supersedes=True)
    resources: list[str] = settable(
        "What it needs to itself, such as a file or a customer. No two valid claims share one.", _RESOURCES, default=[]
    )
    due_at: DateTime | None = settable("When it is due.", requesters=True)
    not_before: DateTime | None = settable("The time before which neither it nor anything below it can be claimed.")
    max_attempts: int | None = settable(
        "After this many attempts that expired, were released or were sent back by a reviewer, `taskClaimNext` passes "
        "it over. If null, the workspace's cap applies.",
        POSITIVE,
    )
    budget_usd: Decimal | None = settable("The most that it and the tasks below it may cost, in dollars.", _DOLLARS)
    budget_tokens: BigInt | None = settable("The most tokens that it and the tasks below it may use.", _AMOUNT)


@strawberry.type
class ActivityContent:
    """Apart from the body, which a new activity must have and a redacted one has not. Redaction erases all of it."""

    source_refs: list[str] = settable("Pointers to evidence, such as URLs or commit ids.", _POINTERS, default=[])
    data: JSON | None = settable("Structured results.", _JSON)


@strawberry.type
class RecordContent:
    name: str = settable("What it is called.", TITLE)
    description: str | None = settable("The details.", _TEXT)
    external_ref: str | None = settable("Its id in another system.", _NAME)
