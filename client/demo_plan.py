"""The made-up work on the demo's board."""

import random
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from ..domain.vocabulary import Priority, RecordType
from .generated.inputs import LinkInput, RecordCreateInput, TaskDraft

# A task's intent tells a simulated agent how its attempt is to go.
NEEDS_APPROVAL, FAILS = "needs_approval", "fails"

PROJECT = RecordCreateInput(
    type=RecordType.PROJECT,
    name="Billing service",
    description="A made-up project. Its next release adds usage-based pricing.",
)
CUSTOMER = RecordCreateInput(type=RecordType.ORGANISATION, name="Example customer", externalRef="example.com")

_CHORES = (
    ("Fix the flaky test in {}", "tests"),
    ("Update the dependencies of {}", "upkeep"),
    ("Speed up a slow query in {}", "backend"),
    ("Document the errors of {}", "docs"),
    ("Triage new reports about {}", "support"),
)
_PARTS = ("checkout", "the invoice mailer", "the tax calculator", "the payments API", "the usage meter", "search")


def opening_plan(project: LinkInput, customer: LinkInput) -> list[TaskDraft]:
    """Drafts for `taskCreateMany`, given links to the two records."""
    now = datetime.now(UTC)

    def hours(count: float) -> str:
        return (now + timedelta(hours=count)).isoformat()

    def draft(ref: str, title: str, label: str, about: Sequence[LinkInput] = (project,), **more: Any) -> TaskDraft:
        return TaskDraft(ref=ref, title=title, labels=[label], links=list(about), **more)

    def step(ref: str, title: str, label: str, *after: str, **more: Any) -> TaskDraft:
        return draft(ref, title, label, parentRef="release", blockedByRefs=after, **more)

    release = "Bill customers for what they use. Nothing reaches production until a person approves the migration."
    return [
        draft("release", "Release usage-based pricing", "release", description=release, budgetUsd=12, dueAt=hours(48)),
        step("design", "Design the metering schema", "backend", priority="HIGH"),
        step("migrate", "Migrate the production database", "ops", "design", intent=NEEDS_APPROVAL, priority="HIGH"),
        step("meter", "Count API calls for each account", "backend", "design"),
        step("invoice", "Add usage lines to invoices", "backend", "meter", "migrate"),
        step("guide", "Write the pricing guide", "docs", "invoice"),
        draft("backfill", "Backfill last month's usage", "ops", budgetUsd=2, description="Replay the access logs."),
        draft("outage", "Checkout is timing out", "incident", [project, customer], priority="EMERGENCY"),
        draft("refund", "Refund a duplicate charge", "support", [customer], intent=NEEDS_APPROVAL),
        draft("sandbox", "Renew the bank's sandbox certificate", "ops", status="BLOCKED", dueAt=hours(-3)),
        draft("upgrade", "Upgrade the PDF library", "upkeep", intent=FAILS),
        draft("rotate", "Rotate the signing keys", "ops", notBefore=hours(6), priority="LOW"),
    ]


def chore(project: LinkInput) -> TaskDraft:
    title, label = random.choice(_CHORES)
    priority = random.choice((Priority.LOW, Priority.NORMAL, Priority.NORMAL, Priority.HIGH))
    return {"title": title.format(random.choice(_PARTS)), "labels": [label], "priority": priority, "links": [project]}
