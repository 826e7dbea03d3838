"""A task, and everything that hangs from one."""

from __future__ import annotations

import strawberry

from ..domain import limits
from ..domain.vocabulary import (
    ActivityType,
    ApprovalState,
    AttemptState,
    Priority,
    RecordType,
    TaskStatus,
    UnclaimableReason,
    UnofferedReason,
)
from ..resolvers import reads
from ..resolvers.reads import Read
from ..resolvers.tasks import handoffs
from .fields import PAGE, field
from .members import Agent, Team
from .relay import Connection, Node
from .scalars import JSON, BigInt, DateTime, Decimal
from .task_inputs import TaskFilter

_SUBJECTS = Read(length=limits.ACTIVITY_SUBJECTS)


@strawberry.type(description="A piece of work. Storing, assigning or claiming it starts nothing by itself.")
class Task(Node):
    number: int = field("A short name for the task, unique in the workspace and never reused.")
    revision: int = field("Starts at 1 and rises by 1 with each change to the task, renewals included.")
    title: str = field("What is to be done.")
    description: str | None = field("The details.")
    status: TaskStatus = field("Where it stands. A task whose lease has lapsed is still IN_PROGRESS.")
    deferred: bool = field("Whether it was imported as BLOCKED, and holds back all below it until its status changes.")
    priority: Priority = field("How urgent it is.")
    labels: list[str] = field("Free-form tags.")
    custom_fields: JSON = field("An object of the values of its custom fields.")
    intent: str | None = field("A machine-readable category, such as `triage_incident`.")
    payload_ref: str | None = field("An opaque pointer to something elsewhere.")
    requester: Agent = field("Whom it is for.")
    assigned_agent: Agent | None = field("Who is meant to do it. This is not a claim.")
    team: Team | None = field("The team that it is routed to.")
    due_at: DateTime | None = field("When it is due.")
    overdue: bool = field("Whether it is outstanding and was due before now.")
    not_before: DateTime | None = field("The time before which neither it nor anything below it can be claimed.")
    links: list[Link] = field("The records that it is about.", Read(length=limits.LINKS))

    claim: Claim | None = field("Its claim, expired or not; null unless it is IN_PROGRESS.")
    claimable: bool = field("Whether `taskClaim` would take it now.")
    unclaimable_reasons: list[UnclaimableReason] = field("Why it cannot be claimed; empty if it can.")
    unoffered_reasons: list[UnofferedReason] = field("Why `taskClaimNext` gives it to no one; empty if it would.")
    max_attempts: int | None = field("Its own cap on attempts; null if the workspace's applies.")
    counted_attempts: int = field("How many of its ended attempts count towards that cap.")
    attempts_exhausted: bool = field("Whether it is outstanding and `taskClaimNext` has given up on it.")
    checkpoint: JSON | None = field("The latest checkpoint that any attempt left. Null for a requester.")
    attempts: Connection[Attempt] = field("Every claim ever made on it, newest first.", reads.ATTEMPTS, **PAGE)
    activities: Connection[Activity] = field(
        "Its notes and outcomes, newest first.", reads.ACTIVITIES, type=ActivityType | None, **PAGE
    )
    approvals: Connection[Approval] = field("Requests for approval, newest first.", reads.APPROVALS, **PAGE)
    outcome: Activity | None = field("The evidence that it was completed with.")
    failure_reason: str | None = field("Why it failed or was rejected; otherwise null.")
    handoff: str = field(
        "All that an agent needs to take it on, as Markdown. Read this before working: an earlier attempt may have "
        "had effects elsewhere.",
        handoffs.HANDOFF,
        max_chars=(int, 8000),
    )

    parent: Task | None = field("The task that it is part of.")
    subtasks: Connection[Task] = field("Its parts, oldest first.", reads.SUBTASKS, filter=TaskFilter | None, **PAGE)
    blocked_by: Connection[Task] = field("The tasks that it waits for, archived or not.", reads.DEPENDENCIES, **PAGE)
    waiting_for: Connection[Task] = field(
        "Its outstanding blockers, and those of its ancestors.", reads.DEPENDENCIES, **PAGE
    )
    blocks: Connection[Task] = field("The unarchived tasks that wait for it.", reads.DEPENDENCIES, **PAGE)

    usage: Usage = field("The exact sum of its usage entries.", reads.USAGE, include_subtasks=(bool, False))
    usage_entries: Connection[UsageEntry] = field("Its usage entries, newest first.", reads.USAGE_ENTRIES, **PAGE)
    budget_usd: Decimal | None = field("The most that it and the tasks below it may cost, in dollars.")
    budget_tokens: BigInt | None = field("The most tokens that it and the tasks below it may use.")

    created_at: DateTime = field("When it was created.")
    updated_at: DateTime = field("When it last changed, renewals aside.")
    completed_at: DateTime | None = field("When it was completed.")
    archived_at: DateTime | None = field("When it was archived; null if it is not.")


@strawberry.type(description="How many tasks have a status.")
class StatusCount:
    status: TaskStatus = field("The status.")
    count: int = field("How many.")


@strawberry.type(description="One agent's exclusive hold on a task, until its lease runs out.")
class Claim:
    id: strawberry.ID = field("Needed to renew or end the claim. Also the id of its attempt.")
    owner: Agent = field("Who holds it.")
    expires_at: DateTime = field("When the lease runs out, by the database's clock.")
    lease_seconds: int = field("The length of the lease, as granted by the claim or its latest renewal.")
    expired: bool = field("Whether it has run out. An expired claim can never be used again.")
    attempt_number: int = field("Rises with each claim on the task, so outside systems can fence on it.")


@strawberry.type(description="The lasting record of one claim.")
class Attempt(Node):
    task: Task = field("The task that was claimed.")
    number: int = field("1 for the task's first claim, and so on.")
    owner: Agent = field("Who claimed it.")
    state: AttemptState = field("How it stands, or how it ended.")
    claimed_at: DateTime = field("When it began.")
    expires_at: DateTime = field("The end of its last lease.")
    ended_at: DateTime | None = field("When it ended. An expired attempt ends when the task is next claimed.")
    ended_by: Agent | None = field("Who ended it; null if it is open or simply expired.")
    reason: str | None = field("Why it was released, failed, paused or revoked. Null for a requester.")
    outcome: Activity | None = field("The evidence that it was completed with.")
    checkpoint: JSON | None = field("The last checkpoint that it left. Null for a requester.")
    usage: Usage = field("The sum of the usage entries that name it.", Read(weight=reads.USAGE.weight))


@strawberry.type(description="An owner's request for a person's decision.")
class Approval(Node):
    task: Task = field("The task that it is about.")
    state: ApprovalState = field("How it stands.")
    superseded: bool = field(
        "Whether the task's title, description, payload reference, intent, labels, custom fields or links have "
        "changed since it was asked for."
    )
    reason: str = field("What was asked.")
    requested_by: Agent = field("Who asked.")
    requested_at: DateTime = field("When they asked.")
    decided_by: Agent | None = field("Who approved, rejected or withdrew it.")
    decided_at: DateTime | None = field("When they did.")
    decision: str | None = field("The decider's words.")


@strawberry.type(description="A contact, organisation or project that tasks and activities can be about.")
class Record(Node):
    revision: int = field("Starts at 1 and rises by 1 with each change.")
    type: RecordType = field("What it describes.")
    name: str = field("What it is called.")
    description: str | None = field("The details.")
    external_ref: str | None = field("Its id in another system.")
    activities: Connection[Activity] = field("Its notes and outcomes, newest first.", reads.ACTIVITIES, **PAGE)
    created_at: DateTime = field("When it was created.")
    updated_at: DateTime = field("When it last changed.")
    archived_at: DateTime | None = field("When it was archived; null if it is not.")


@strawberry.type(description="Says that a task is about a record.")
class Link:
    task: Task = field("The task.")
    record: Record = field("The record.")


@strawberry.type(description="What is going on around a record.")
class Brief:
    record: Record = field("The record.")
    outstanding_tasks: Connection[Task] = field(
        "Its directly linked outstanding tasks: most urgent first, then by due time.", reads.OUTSTANDING_TASKS, **PAGE
    )
    activities: Connection[Activity] = field("Its notes and outcomes, newest first.", reads.ACTIVITIES, **PAGE)
    markdown: str = field("The same, as text for a prompt.", handoffs.BRIEF_MARKDOWN, max_chars=(int, 8000))


@strawberry.type(description="A note or an outcome. It cannot be edited, only redacted.")
class Activity(Node):
    type: ActivityType = field("A note or an outcome.")
    author: Agent = field("Who wrote it.")
    attempt: Attempt | None = field("The attempt that its author validly held on one of its tasks when writing it.")
    body: str | None = field("The text; null once redacted.")
    source_refs: list[str] = field("Pointers to evidence; empty once redacted.")
    tasks: list[Task] = field("The tasks that it is about.", _SUBJECTS)
    records: list[Record] = field("The records that it is about.", _SUBJECTS)
    created_at: DateTime = field("When it was written.")
    imported_at: DateTime | None = field("When it was imported; null if it was written here.")
    redacted_at: DateTime | None = field("When it was redacted.")
    redacted_by: Agent | None = field("Who redacted it.")
    redaction_reason: str | None = field("Why they did.")


@strawberry.type(description="A sum of usage entries.")
class Usage:
    cost_usd: Decimal = field("Dollars.")
    elapsed_ms: BigInt = field("Milliseconds of effort, summed even where they overlap.")
    input_tokens: BigInt = field("Tokens read.")
    output_tokens: BigInt = field("Tokens written.")
    tokens: BigInt = field("Input and output tokens together.")
    unpriced_tokens: BigInt = field("How many of those were recorded with no cost, and so are missing from `costUsd`.")
    workflow_run_ids: list[str] = field("The distinct workflow runs named.")
    session_ids: list[str] = field("The distinct sessions named.")


@strawberry.type
class _Spending:
    agent: Agent = field("Whose work it was: the attempt's owner, or else whoever recorded it.")
    team: Team | None = field("The task's team when it was recorded.")
    recorded_by: Agent = field("Who recorded it.")
    recorded_at: DateTime = field("When it was recorded.")
    model: str | None = field("The model used.")
    cost_usd: Decimal = field("Dollars; 0 if none were given.")
    elapsed_ms: BigInt = field("Milliseconds of effort.")
    input_tokens: BigInt = field("Tokens read.")
    output_tokens: BigInt = field("Tokens written.")
    unpriced_tokens: BigInt = field("All of its tokens if it was recorded with no cost, and otherwise 0.")


@strawberry.type(description="One report of what work on a task cost.")
class UsageEntry(_Spending, Node):
    task: Task = field("The task that was worked on.")
    attempt: Attempt | None = field("The attempt that it names.")
    workflow_run_id: str | None = field("The workflow run, in another system.")
    session_id: str | None = field("The session, in another system.")


@strawberry.type(description="A usage entry whose task has been deleted. It still counts in totals and budgets.")
class DeletedUsageEntry(_Spending):
    id: strawberry.ID = field("The id that it had as a `UsageEntry`.")
    plan: Task | None = field("The nearest remaining ancestor of its task, whose budget it counts against.")
