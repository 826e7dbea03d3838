"""Inputs for importing. A field that ends in `Ref` or `Refs` holds external ids of the same source."""

from ..domain.imports import KINDS
from ..domain.vocabulary import ActivityType, AgentKind, ApprovalState, AttemptState, RecordType, Role, TaskStatus
from .claim_inputs import UsageAmounts
from .fields import input_type
from .scalars import JSON, DateTime
from .task_inputs import TaskContent


@input_type("Something made elsewhere.", external_id="Its id there. Unique among things of its kind in the source.")
class _Entry:
    external_id: str


@input_type(
    "Something that has no one lasting id.",
    aliases="Up to 10 more external ids for it. If any of them was imported before, it is that thing.",
    former_ids="Like aliases, but only looked for, and never stored.",
)
class _Aliased:
    aliases: list[str] | None
    former_ids: list[str] | None


@input_type("Something with a beginning.", created_at="When it was created. By default, its earliest date, or now.")
class _Dated(_Entry):
    created_at: DateTime | None


@input_type(
    "Something that can be edited and archived.",
    revision="Its revision. 1 by default.",
    updated_at="When it last changed. By default, its latest date, or now.",
    archived_at="When it was archived, if it is.",
)
class _Revised(_Dated):
    revision: int | None
    updated_at: DateTime | None
    archived_at: DateTime | None


@input_type(
    "A member. It has no usable token until an admin replaces it.",
    kind="A program or a person.",
    revoked_at="When it lost its access, if it has.",
)
class ImportedAgent(_Dated):
    name: str
    kind: AgentKind
    role: Role
    subject: str | None
    revoked_at: DateTime | None


@input_type("A team.", member_refs="The agents in it.")
class ImportedTeam(_Entry):
    name: str
    member_refs: list[str] | None


@input_type("A record.")
class ImportedRecord(_Revised):
    type: RecordType
    name: str
    description: str | None
    external_ref: str | None


@input_type(
    "Part of a task's history. It comes within its task, or else in a later batch to fill a gap in the numbers there.",
    task_ref="Its task, if it does not come within it.",
    number="1 for the task's first, and so on. Within a task, by default its place in the list.",
)
class _History(_Entry):
    task_ref: str | None
    number: int | None


@input_type(
    "A claim that was made elsewhere.",
    state="How it ended. One that was still ACTIVE arrives as REVOKED.",
    owner_ref="Who claimed the task.",
    claimed_at="When it began.",
    expires_at="The end of its last lease.",
    ended_at="When it ended. By default, when its lease did.",
    ended_by_ref="Who ended it.",
)
class ImportedAttempt(_History):
    state: AttemptState
    owner_ref: str
    claimed_at: DateTime
    expires_at: DateTime
    ended_at: DateTime | None
    ended_by_ref: str | None
    reason: str | None
    checkpoint: JSON | None


@input_type(
    "A request for approval that was made elsewhere.",
    state="How it stands.",
    superseded="Whether the task has changed since it was asked for.",
    requested_by_ref="Who asked.",
    requested_at="When they asked.",
    decided_by_ref="Who decided.",
    decided_at="When they did.",
    decision="The decider's words.",
)
class ImportedApproval(_History):
    state: ApprovalState
    superseded: bool | None
    reason: str
    requested_by_ref: str
    requested_at: DateTime
    decided_by_ref: str | None
    decided_at: DateTime | None
    decision: str | None


@input_type(
    "A task. What it refers to may be revoked or archived, as it may be for a task that was created here.",
    number="The number to keep, if the batch's `lastNumber` reserved it.",
    status="OPEN by default. IN_PROGRESS arrives as OPEN.",
    deferred="For a BLOCKED task: whether it holds back everything below it, until its status changes.",
    custom_fields="An object of up to 64 KiB. Stored as given, since tasks keep the values of removed fields.",
    requester_ref="Whom it is for. By default, the caller.",
    assigned_agent_ref="Who is meant to do it.",
    team_ref="The team that it is routed to.",
    record_refs="Up to 20 records that it is about.",
    parent_ref="The task that it is part of.",
    blocked_by_refs="Up to 500 tasks that it waits for.",
    completed_at="When it was completed. By default, when it last changed.",
    resolution="How it was finished. This follows the words that say it was imported, in the outcome that it is given.",
    outcome_ref="Instead of that outcome, a TASK_OUTCOME in this batch. Its `importedAt` says that it was imported.",
    failure_reason="Why it failed or was rejected.",
    counted_attempts="How many of its attempts count towards its cap.",
    attempts="Up to 1,000 attempts, oldest first, ending with its latest.",
    approvals="Up to 1,000 requests for approval, oldest first, with its latest and its latest superseded one.",
)
class ImportedTask(TaskContent, _Aliased, _Revised):
    title: str
    number: int | None
    status: TaskStatus | None
    deferred: bool | None
    custom_fields: JSON | None
    requester_ref: str | None
    assigned_agent_ref: str | None
    team_ref: str | None
    record_refs: list[str] | None
    parent_ref: str | None
    blocked_by_refs: list[str] | None
    completed_at: DateTime | None
    resolution: str | None
    outcome_ref: str | None
    failure_reason: str | None
    counted_attempts: int | None
    attempts: list[ImportedAttempt] | None
    approvals: list[ImportedApproval] | None


@input_type(
    "A note or an outcome, with either a body or the facts of its redaction.",
    author_ref="Who wrote it. By default, the caller.",
    attempt_ref="The attempt during which it was written.",
    task_refs="The tasks that it is about. If it was imported before, it gains any that it lacks.",
    record_refs="The records that it is about.",
    redacted_at="When it was redacted.",
    redacted_by_ref="Who redacted it.",
    redaction_reason="Why they did.",
)
class ImportedActivity(_Aliased, _Dated):
    type: ActivityType
    body: str | None
    source_refs: list[str] | None
    author_ref: str | None
    attempt_ref: str | None
    task_refs: list[str] | None
    record_refs: list[str] | None
    redacted_at: DateTime | None
    redacted_by_ref: str | None
    redaction_reason: str | None


@input_type(
    "What some work cost. It counts against budgets.",
    task_ref="The task that was worked on. Omitted if that was deleted.",
    plan_ref="For a deleted task, the remaining task whose budget it counts against.",
    attempt_ref="The attempt that it names.",
    agent_ref="Whose work it was. By default, the caller's.",
    team_ref="The task's team at the time.",
    recorded_by_ref="Who recorded it. By default, the caller.",
    recorded_at="When. By default, now.",
)
class ImportedUsageEntry(UsageAmounts, _Entry):
    task_ref: str | None
    plan_ref: str | None
    attempt_ref: str | None
    agent_ref: str | None
    team_ref: str | None
    recorded_by_ref: str | None
    recorded_at: DateTime | None


@input_type(
    "One batch of an import. Its entries refer to each other, and to those of earlier batches, by external id.",
    source="Where it all comes from, in up to 255 characters. External ids of different sources never collide.",
    last_number="If the workspace has never had a task, reserves the numbers up to this one for the source's tasks.",
    **{name: f"Up to 1,000 {name.replace('_', ' ')}." for name in KINDS},
)
class WorkspaceImportInput:
    idempotency_key: str
    source: str
    last_number: int | None
    agents: list[ImportedAgent] | None
    teams: list[ImportedTeam] | None
    records: list[ImportedRecord] | None
    tasks: list[ImportedTask] | None
    attempts: list[ImportedAttempt] | None
    approvals: list[ImportedApproval] | None
    activities: list[ImportedActivity] | None
    usage_entries: list[ImportedUsageEntry] | None
