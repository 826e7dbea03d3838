"""The entries of an import. A field that ends in `Ref` or `Refs` holds external ids of the same source."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any

from ...domain import limits
from ...domain.imports import Kind
from ...domain.refusals import Problem
from ...domain.validation import Check, between, each, identifier, json_object, text, without_repeats
from ...domain.vocabulary import (
    UNSUCCESSFUL,
    ActivityType,
    AgentKind,
    ApprovalKind,
    ApprovalState,
    AttemptState,
    RecordType,
    Review,
    Role,
    TaskStatus,
    camel_case,
)
from ..core.arguments import NAME, REASON
from ..core.inputs import Input, checked, given, initial_values, input_type
from ..core.scalars import JSON, DateTime
from ..tasks.claim_inputs import CHECKPOINT, OPTIONS, OUTPUT, PROGRESS, UsageAmounts
from ..tasks.inputs import BODY
from ..tasks.settable import ActivityContent, RecordContent, TaskContent
from ..workspace.inputs import SUBJECT

entries = each(checked, limits.IMPORT_ENTRIES, distinct=attrgetter("external_id"))
counter = between(1, limits.IMPORTED_COUNTER)
_words = text(limits.REASON, blank=True)


def _external_ids(most: int) -> Check:
    return without_repeats(each(identifier, most))


def _ref(description: str, kind: Kind, most: int | None = None) -> Any:
    """Names one thing of a kind, or up to `most` of them."""
    return given(description, _external_ids(most) if most else identifier, refers_to=kind)


@input_type("Something made elsewhere.")
class Entry(Input):
    external_id: str = given("Its id there. Unique among things of its kind in the source.", identifier)

    @property
    def names(self) -> list[str]:
        """The external ids under which it is stored."""
        return [self.external_id]

    @property
    def former_names(self) -> list[str]:
        return []


@input_type("An entry with a time of creation.")
class _Dated(Entry):
    created_at: DateTime | None = given("When it was created. By default, its earliest date, or now.")


@input_type("Something that has no one lasting id.")
class _Aliased(_Dated):
    aliases: list[str] | None = given(
        "Up to 10 more external ids for it. If any of them was imported before, it is that thing.",
        _external_ids(limits.ALIASES),
    )
    former_ids: list[str] | None = given(
        "Like aliases, but only looked for, and never stored.", _external_ids(limits.ALIASES)
    )

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([self.external_id, *(self.aliases or ())]))

    @property
    def former_names(self) -> list[str]:
        return self.former_ids or []


@input_type("Something that can be edited and archived.")
class Revised(_Dated):
    revision: int | None = given("Its revision. 1 by default.", counter)
    updated_at: DateTime | None = given("When it last changed. By default, its latest date, or now.")
    archived_at: DateTime | None = given("When it was archived, if it is.")

    def span(self, now: str, *other_dates: str | None) -> tuple[str, str]:
        """When it was created and last changed. Each defaults so that nothing is finished before it was created."""
        known = [date for date in (self.created_at, self.updated_at, self.archived_at, *other_dates) if date]
        return self.created_at or min(known, default=now), self.updated_at or max(known, default=now)


@input_type("A member. It has no usable token until an admin replaces it.")
class ImportedAgent(_Dated):
    name: str = NAME
    kind: AgentKind = given("A program or a person.")
    role: Role = given("What the agent may do.")
    subject: str | None = SUBJECT
    revoked_at: DateTime | None = given("When it lost its access, if it has.")


@input_type("A team.")
class ImportedTeam(Entry):
    name: str = NAME
    member_refs: list[str] | None = _ref("The agents in it.", "agents", limits.TEAM_MEMBERS)


@input_type("A record.")
class ImportedRecord(Revised, RecordContent):
    type: RecordType = given("What it describes.")


@input_type(
    "Part of a task's history. It comes within its task, or else in a later batch to fill a gap in the numbers there."
)
class History(Entry):
    task_ref: str | None = _ref("Its task, if it does not come within it.", "tasks")
    number: int | None = given(
        "1 for the task's first, and so on. Within a task, by default its place in the list.", counter
    )
    outcome_ref: str | None = _ref(
        "For work that was submitted for review, its TASK_OUTCOME in this batch.", "activities"
    )


def numbers_of(parts: Sequence[History] | None) -> list[int]:
    return [part.number or place for place, part in enumerate(parts or (), 1)]


@input_type("A claim that was made elsewhere.")
class ImportedAttempt(History):
    state: AttemptState = given("How it ended. One that was still ACTIVE arrives as REVOKED.")
    owner_ref: str = _ref("Who claimed the task.", "agents")
    claimed_at: DateTime = given("When it began.")
    expires_at: DateTime = given("The end of its last lease.")
    ended_at: DateTime | None = given("When it ended. By default, when its lease did.")
    ended_by_ref: str | None = _ref("Who ended it.", "agents")
    reason: str | None = REASON
    checkpoint: JSON | None = CHECKPOINT
    is_review: bool | None = given("Whether the task was claimed to review it.")
    progress: str | None = PROGRESS
    output: str | None = OUTPUT
    reported_at: DateTime | None = given("When its owner last reported. By default, when it ended.")

    def problems(self) -> Iterable[Problem]:
        if (self.state == AttemptState.SUBMITTED) != bool(self.outcome_ref):
            yield "outcomeRef", "must be given for a SUBMITTED attempt, and for no other"


@input_type("A request for approval that was made elsewhere.")
class ImportedApproval(History):
    kind: ApprovalKind | None = given("What it asks for. PERMISSION by default.")
    state: ApprovalState = given("How it stands.")
    options: list[str] | None = OPTIONS
    superseded: bool | None = given("Whether the task has changed since it was asked for.")
    reason: str = REASON
    requested_by_ref: str = _ref("Who asked.", "agents")
    requested_at: DateTime = given("When they asked.")
    decided_by_ref: str | None = _ref("Who decided.", "agents")
    decided_at: DateTime | None = given("When they did.")
    decision: str | None = given("The decider's words.", _words)

    def problems(self) -> Iterable[Problem]:
        if (self.kind == ApprovalKind.REVIEW) != bool(self.outcome_ref):
            yield "outcomeRef", "must be given for a REVIEW, and for no other kind"


@input_type("A task. What it refers to may be revoked or archived, as it may be for a task that was created here.")
class ImportedTask(_Aliased, Revised, TaskContent):
    number: int | None = given("The number to keep, if the batch's `lastNumber` reserved it.", counter)
    status: TaskStatus | None = given("OPEN by default. IN_PROGRESS arrives as OPEN.")
    review: Review | None = given("By default NONE if it is finished, and otherwise as for a new task.")
    deferred: bool | None = given(
        "For a BLOCKED task: whether it holds back everything below it, until its status changes."
    )
    custom_fields: JSON | None = given(
        "An object of up to 64 KiB. Stored as given, since tasks keep the values of removed fields.", json_object
    )
    requester_ref: str | None = _ref("Whom it is for. By default, the caller.", "agents")
    assigned_agent_ref: str | None = _ref("Who is meant to do it.", "agents")
    team_ref: str | None = _ref("The team that it is routed to.", "teams")
    record_refs: list[str] | None = _ref("Up to 20 records that it is about.", "records", limits.LINKS)
    parent_ref: str | None = _ref("The task that it is part of.", "tasks")
    blocked_by_refs: list[str] | None = _ref("Up to 500 tasks that it waits for.", "tasks", limits.BLOCKERS)
    completed_at: DateTime | None = given("When it was completed. By default, when it last changed.")
    resolution: str | None = given(
        "How it was finished. This follows the words that say it was imported, in the outcome that it is given.",
        text(limits.RESOLUTION),
    )
    outcome_ref: str | None = _ref(
        "Instead of that outcome, a TASK_OUTCOME in this batch. Its `importedAt` says that it was imported.",
        "activities",
    )
    failure_reason: str | None = given("Why it failed or was rejected.", _words)
    counted_attempts: int | None = given(
        "How many of its attempts count towards its cap.", between(0, limits.IMPORTED_COUNTER)
    )
    attempts: list[ImportedAttempt] | None = given(
        "Up to 1,000 attempts, oldest first, ending with its latest.", entries
    )
    approvals: list[ImportedApproval] | None = given(
        "Up to 1,000 requests for approval, oldest first, with its latest and its latest superseded one.", entries
    )

    def problems(self) -> Iterable[Problem]:
        completed = self.status == TaskStatus.COMPLETED
        for name in ("completed_at", "outcome_ref", "resolution"):
            if getattr(self, name) is not None and not completed:
                yield camel_case(name), "is only for a COMPLETED task"
        if self.deferred and self.status != TaskStatus.BLOCKED:
            yield "deferred", "is only for a BLOCKED task"
        if self.outcome_ref and self.resolution:
            yield "resolution", "cannot be given together with outcomeRef"
        if self.failure_reason is not None and self.status not in UNSUCCESSFUL:
            yield "failureReason", "is only for a FAILED or REJECTED task"
        if not completed and any(attempt.state == AttemptState.COMPLETED for attempt in self.attempts or ()):
            yield "attempts", "can hold a COMPLETED attempt only if the task is COMPLETED"
        pending = [approval for approval in self.approvals or () if approval.state == ApprovalState.PENDING]
        if len(pending) != (self.status == TaskStatus.AWAITING_APPROVAL):
            yield "approvals", "must hold one PENDING approval if the task is AWAITING_APPROVAL, and otherwise none"
        if self.review in (None, Review.NONE) and any(approval.kind == ApprovalKind.REVIEW for approval in pending):
            yield "review", "must be ANYONE or HUMAN while the task awaits review"
        for kind, parts in (("attempts", self.attempts), ("approvals", self.approvals)):
            if any(part.task_ref for part in parts or ()):
                yield kind, "must not have a taskRef within their task"
            if any(earlier >= later for earlier, later in pairwise(numbers_of(parts))):
                yield kind, "must be in rising order of number"


@input_type("A note or an outcome, with either a body or the facts of its redaction.")
class ImportedActivity(_Aliased, ActivityContent):
    type: ActivityType = given("A note, an outcome or an instruction.")
    body: str | None = BODY
    author_ref: str | None = _ref("Who wrote it. By default, the caller.", "agents")
    attempt_ref: str | None = _ref("The attempt during which it was written.", "attempts")
    task_refs: list[str] | None = _ref(
        "The tasks that it is about. If it was imported before, it gains any that it lacks.",
        "tasks",
        limits.ACTIVITY_SUBJECTS,
    )
    record_refs: list[str] | None = _ref("The records that it is about.", "records", limits.LINKS)
    redacted_at: DateTime | None = given("When it was redacted.")
    redacted_by_ref: str | None = _ref("Who redacted it.", "agents")
    redaction_reason: str | None = given("Why they did.", _words)

    def problems(self) -> Iterable[Problem]:
        if (self.body is None) == (self.redacted_at is None):
            yield "body", "give exactly one of body and redactedAt"
        erased = initial_values(ActivityContent)
        for name, value in initial_values(ActivityContent, self).items() if self.redacted_at else ():
            if value != erased[name]:
                yield camel_case(name), "must be empty in a redacted activity"
        if not 0 < len(self.task_refs or ()) + len(self.record_refs or ()) <= limits.ACTIVITY_SUBJECTS:
            yield "taskRefs", f"together with recordRefs, must have from 1 to {limits.ACTIVITY_SUBJECTS} entries"


@input_type("What some work cost. It counts against budgets.")
class ImportedUsageEntry(Entry, UsageAmounts):
    task_ref: str | None = _ref("The task that was worked on. Omitted if that was deleted.", "tasks")
    plan_ref: str | None = _ref("For a deleted task, the remaining task whose budget it counts against.", "tasks")
    attempt_ref: str | None = _ref("The attempt that it names.", "attempts")
    agent_ref: str | None = _ref("Whose work it was. By default, the caller's.", "agents")
    team_ref: str | None = _ref("The task's team at the time.", "teams")
    recorded_by_ref: str | None = _ref("Who recorded it. By default, the caller.", "agents")
    recorded_at: DateTime | None = given("When. By default, now.")

    def problems(self) -> Iterable[Problem]:
        if self.plan_ref and self.task_ref:
            yield "planRef", "is only for the usage of a deleted task, which has no taskRef"
