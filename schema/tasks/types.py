"""A task, and everything that hangs from one."""

from __future__ import annotations

from typing import Annotated

import strawberry

from ...domain import limits
from ...domain.vocabulary import (
    ActivityType,
    ApprovalKind,
    ApprovalState,
    AttemptState,
    RecordType,
    Review,
    TaskStatus,
    UnclaimableReason,
    UnofferedReason,
)
from ...persistence import computed, entities, relations, task_lists, usage
from ...persistence.selection.builder import SAME_ROW, to_many, to_one
from ...resolvers.core.context import Info
from ...resolvers.tasks import filters, handoffs
from ..core.arguments import MaxChars
from ..core.fields import field, loaded, loading
from ..core.objects import Stored
from ..core.relay import After, Connection, First, Node
from ..core.scalars import JSON, BigInt, DateTime, Decimal
from ..workspace.members import Agent, Team
from .filters import Filter
from .settable import ActivityContent, RecordContent, TaskContent

_OfType = Annotated[ActivityType | None, strawberry.argument("Only those of this type.")]
_WithSubtasks = Annotated[
    bool, strawberry.argument("Add the usage of every task below this one, deleted ones included.")
]


@strawberry.type(description="A piece of work. Storing, assigning or claiming it starts nothing by itself.")
class Task(TaskContent, Node):
    entity = entities.TASK

    number: int = field("A short name for the task, unique in the workspace and never reused.")
    revision: int = field("Starts at 1 and rises by 1 with each change to the task, renewals included.")
    status: TaskStatus = field("Where it stands. A task whose lease has lapsed is still IN_PROGRESS.")
    review: Review = field("Who has to accept its outcome before it is completed.")
    awaiting: ApprovalKind | None = field("What it awaits; null unless it is AWAITING_APPROVAL.")
    deferred: bool = field("Whether it was imported as BLOCKED, and holds back all below it until its status changes.")
    custom_fields: JSON = field("An object of the values of its custom fields.")
    claim: Claim | None = field(
        "Its claim, expired or not; null unless it is IN_PROGRESS or a reviewer has taken it.", computed.claim
    )
    counted_attempts: int = field("How many of its ended attempts count towards its cap.")
    failure_reason: str | None = field("Why it failed or was rejected; otherwise null.")
    created_at: DateTime = field("When it was created.")
    updated_at: DateTime = field("When it last changed, renewals aside.")
    completed_at: DateTime | None = field("When it was completed.")
    archived_at: DateTime | None = field("When it was archived; null if it is not.")

    requester: Agent = loaded("Whom it is for.", to_one("requester_id"))
    assigned_agent: Agent | None = loaded("Who is meant to do it. This is not a claim.", to_one("assigned_agent_id"))
    team: Team | None = loaded("The team that it is routed to.", to_one("team_id"))
    parent: Task | None = loaded("The task that it is part of.", to_one("parent_id"))
    outcome: Activity | None = loaded("The evidence that it was completed with.", to_one("outcome_id"))
    links: list[Link] = loaded("The records that it is about.", relations.links_of_task, length=limits.LINKS)

    overdue: bool = loaded("Whether it is outstanding and was due before now.", computed.overdue)
    unoffered_reasons: list[UnofferedReason] = loaded(
        "Why `taskClaimNext` gives it to no one; empty if it would.", computed.unoffered_reasons
    )
    attempts_exhausted: bool = loaded(
        "Whether it is outstanding and `taskClaimNext` has given up on it.", computed.attempts_exhausted
    )
    checkpoint: JSON | None = loaded(
        "The latest checkpoint that any attempt left. Null for a requester.", computed.latest_checkpoint
    )

    @loading(
        "Whether you could claim it now to work on, if your role allows that. Even so, an AI contributor cannot claim "
        "an open task that needs review once `attemptsExhausted`."
    )
    async def claimable(self, info: Info) -> bool:
        return await info.context.load(bool, computed.claimable, self, **filters.as_claimant(info.context))

    @loading("Why it is not `claimable` by you; empty if it is.")
    async def unclaimable_reasons(self, info: Info) -> list[UnclaimableReason]:
        claimant = filters.as_claimant(info.context)
        return await info.context.load(list[UnclaimableReason], computed.unclaimable_reasons, self, **claimant)

    @loading("Every claim ever made on it, newest first.")
    async def attempts(self, info: Info, first: First = 20, after: After = None) -> Connection[Attempt]:
        return await info.context.page(Attempt, relations.attempts, self, first, after)

    @loading("Its notes and outcomes, newest first.")
    async def activities(
        self, info: Info, type: _OfType = None, first: First = 20, after: After = None
    ) -> Connection[Activity]:
        return await info.context.page(Activity, relations.activities_of_task, self, first, after, type=type)

    @loading("Its requests for permission, questions and submissions, newest first.")
    async def approvals(self, info: Info, first: First = 20, after: After = None) -> Connection[Approval]:
        return await info.context.page(Approval, relations.approvals, self, first, after)

    @loading(
        "All that an agent needs to take it on, as Markdown. Read this before working: an earlier attempt may have "
        "had effects elsewhere.",
        weight=100,
        reads=(handoffs.IN_HANDOFF,),
    )
    async def handoff(self, info: Info, max_chars: MaxChars = limits.DEFAULT_PROMPT) -> str:
        return await info.context.load(str, handoffs.HANDOFF, self, max_chars=handoffs.checked_length(max_chars))

    @loading("Its parts, oldest first.")
    async def subtasks(
        self, info: Info, filter: Filter = None, first: First = 20, after: After = None
    ) -> Connection[Task]:
        wanted = await filters.of_query(info.context, filter)
        return await info.context.page(Task, task_lists.subtasks, self, first, after, **wanted)

    @loading("The tasks that it waits for, archived or not.")
    async def blocked_by(self, info: Info, first: First = 20, after: After = None) -> Connection[Task]:
        return await info.context.page(Task, task_lists.blocked_by, self, first, after)

    @loading("Its outstanding blockers, and those of its ancestors.")
    async def waiting_for(self, info: Info, first: First = 20, after: After = None) -> Connection[Task]:
        return await info.context.page(Task, task_lists.outstanding_blockers, self, first, after)

    @loading("The unarchived tasks that wait for it.")
    async def blocks(self, info: Info, first: First = 20, after: After = None) -> Connection[Task]:
        return await info.context.page(Task, task_lists.blocks, self, first, after)

    @loading("Its usage entries, newest first.")
    async def usage_entries(self, info: Info, first: First = 20, after: After = None) -> Connection[UsageEntry]:
        return await info.context.page(UsageEntry, usage.entries_of_task, self, first, after)

    @loading("The exact sum of its usage entries.", weight=10)
    async def usage(self, info: Info, include_subtasks: _WithSubtasks = False) -> Usage:
        return await info.context.load(Usage, usage.of_task, self, include_subtasks=include_subtasks)


@strawberry.type(description="How many tasks have a status.")
class StatusCount:
    status: TaskStatus = field("The status.")
    count: int = field("How many.")


@strawberry.type(description="One agent's exclusive hold on a task, until its lease runs out.")
class Claim:
    id: strawberry.ID = field("Needed to renew or end the claim. Also the id of its attempt.")
    owner: Agent = loaded("Who holds it.", to_one("owner_id"))
    expires_at: DateTime = field("When the lease runs out, by the database's clock.")
    lease_seconds: int = field("The length of the lease, as granted by the claim or its latest renewal.")
    expired: bool = field("Whether it has run out. An expired claim can never be used again.")
    attempt_number: int = field("Rises with each claim on the task, so outside systems can fence on it.")
    progress: str | None = loaded("The last line of progress that its owner reported.", computed.progress)
    unread_instructions: list[Activity] = loaded(
        "The oldest 100 instructions that `readThrough` has not named: those since it began, or since the submission. "
        "A claim to work starts with all earlier ones, if they are too many or too long for a default handoff.",
        relations.unread_instructions,
        length=limits.UNREAD_INSTRUCTIONS,
    )


@strawberry.type(description="The lasting record of one claim.")
class Attempt(Node):
    entity = entities.ATTEMPT

    task: Task = loaded("The task that was claimed.", to_one("task_id"))
    number: int = field("1 for the task's first claim, and so on.")
    owner: Agent = loaded("Who claimed it.", to_one("owner_id"))
    is_review: bool = field("Whether the task was claimed to review it, not to work on it.")
    state: AttemptState = field("How it stands, or how it ended.", computed.attempt_state)
    claimed_at: DateTime = field("When it began.")
    expires_at: DateTime = field("The end of its last lease.")
    ended_at: DateTime | None = field("When it ended. An expired attempt ends when the task is next claimed.")
    ended_by: Agent | None = loaded("Who ended it; null if it is open or simply expired.", to_one("ended_by_id"))
    reason: str | None = loaded(
        "Why it was released, failed, paused or revoked. Null for a requester.",
        computed.attempt_reason,
    )
    outcome: Activity | None = loaded("The evidence that it was completed or submitted with.", to_one("outcome_id"))
    progress: str | None = loaded("The last line of progress that its owner reported.", computed.progress)
    output: str | None = loaded("The end of the output that its owner reported. Null for a requester.", computed.output)
    reported_at: DateTime | None = loaded("When its owner last reported.", computed.reported_at)
    checkpoint: JSON | None = loaded(
        "The last checkpoint that it left. Null for a requester.", computed.attempt_checkpoint
    )
    usage: Usage = loaded("The sum of the usage entries that name it.", usage.of_attempt, weight=10)


@strawberry.type(description="An owner's request for permission, an answer or a review.")
class Approval(Node):
    entity = entities.APPROVAL

    task: Task = loaded("The task that it is about.", to_one("task_id"))
    kind: ApprovalKind = field("What it asks for.")
    state: ApprovalState = field("How it stands.")
    superseded: bool = loaded(
        "Whether what the task is to do has changed since it was asked for: its title, description, payload reference, "
        "input, intent, labels, custom fields or links.",
        computed.superseded,
    )
    reason: str = field("What was asked.")
    options: list[str] = field("The answers that a question suggests.")
    outcome: Activity | None = loaded("The evidence that is to be reviewed.", to_one("outcome_id"))
    requested_by: Agent = loaded("Who asked.", to_one("requested_by_id"))
    requested_at: DateTime = field("When they asked.")
    decided_by: Agent | None = loaded("Who decided on it, answered it or withdrew it.", to_one("decided_by_id"))
    decided_at: DateTime | None = field("When they did.")
    decision: str | None = field("The decider's words, or the answer.")


@strawberry.type(description="A contact, organisation or project that tasks and activities can be about.")
class Record(RecordContent, Node):
    entity = entities.RECORD

    revision: int = field("Starts at 1 and rises by 1 with each change.")
    type: RecordType = field("What it describes.")
    created_at: DateTime = field("When it was created.")
    updated_at: DateTime = field("When it last changed.")
    archived_at: DateTime | None = field("When it was archived; null if it is not.")

    @loading("Its notes and outcomes, newest first.")
    async def activities(self, info: Info, first: First = 20, after: After = None) -> Connection[Activity]:
        return await info.context.page(Activity, relations.activities_of_record, self, first, after)


@strawberry.type(description="Says that a task is about a record.")
class Link(Stored):
    entity = entities.LINK

    task: Task = loaded("The task.", to_one("task_id"))
    record: Record = loaded("The record.", to_one("record_id"))


@strawberry.type(description="What is going on around a record.")
class Brief(Stored):
    entity = entities.BRIEF

    record: Record = field("The record.", SAME_ROW)

    @loading("Its directly linked outstanding tasks: most urgent first, then by due time.")
    async def outstanding_tasks(self, info: Info, first: First = 20, after: After = None) -> Connection[Task]:
        return await info.context.page(Task, task_lists.outstanding_for_record, self, first, after)

    @loading("Its notes and outcomes, newest first.")
    async def activities(self, info: Info, first: First = 20, after: After = None) -> Connection[Activity]:
        return await info.context.page(Activity, relations.activities_of_record, self, first, after)

    @loading("The same, as text for a prompt.", weight=1_000, reads=(handoffs.IN_BRIEF,))
    async def markdown(self, info: Info, max_chars: MaxChars = limits.DEFAULT_PROMPT) -> str:
        return await info.context.load(str, handoffs.BRIEF, self, max_chars=handoffs.checked_length(max_chars))


@strawberry.type(description="A note, an outcome or an instruction. It cannot be edited, only redacted.")
class Activity(ActivityContent, Node):
    entity = entities.ACTIVITY

    type: ActivityType = field("Which of those it is.")
    author: Agent = loaded("Who wrote it.", to_one("author_id"))
    attempt: Attempt | None = loaded(
        "The attempt that its author validly held on one of its tasks when writing it.", to_one("attempt_id")
    )
    body: str | None = field("The text; null once redacted.")
    tasks: list[Task] = loaded("The tasks that it is about.", to_many("task_ids"), length=limits.ACTIVITY_SUBJECTS)
    records: list[Record] = loaded(
        "The records that it is about.", to_many("record_ids"), length=limits.ACTIVITY_SUBJECTS
    )
    created_at: DateTime = field("When it was written.")
    imported_at: DateTime | None = field("When it was imported; null if it was written here.")
    redacted_at: DateTime | None = field("When it was redacted.")
    redacted_by: Agent | None = loaded("Who redacted it.", to_one("redacted_by_id"))
    redaction_reason: str | None = field("Why they did.")


@strawberry.type(description="A sum of usage entries.")
class Usage:
    cost_usd: Decimal = field("Dollars.", usage.sum_of("cost_usd"))
    elapsed_ms: BigInt = field("Milliseconds of effort, summed even where they overlap.", usage.sum_of("elapsed_ms"))
    input_tokens: BigInt = field("Tokens read.", usage.sum_of("input_tokens"))
    output_tokens: BigInt = field("Tokens written.", usage.sum_of("output_tokens"))
    tokens: BigInt = field("Input and output tokens together.", usage.sum_of("input_tokens", "output_tokens"))
    unpriced_tokens: BigInt = field(
        "How many of those were recorded with no cost, and so are missing from `costUsd`.",
        usage.sum_of("unpriced_tokens"),
    )
    workflow_run_ids: list[str] = field("The distinct workflow runs named.", usage.distinct_of("workflow_run_id"))
    session_ids: list[str] = field("The distinct sessions named.", usage.distinct_of("session_id"))


@strawberry.type
class _Spending:
    agent: Agent = loaded("Whose work it was: the attempt's owner, or else whoever recorded it.", to_one("agent_id"))
    team: Team | None = loaded("The task's team when it was recorded.", to_one("team_id"))
    recorded_by: Agent = loaded("Who recorded it.", to_one("recorded_by_id"))
    recorded_at: DateTime = field("When it was recorded.")
    model: str | None = field("The model used.")
    cost_usd: Decimal = field("Dollars; 0 if none were given.")
    elapsed_ms: BigInt = field("Milliseconds of effort.")
    input_tokens: BigInt = field("Tokens read.")
    output_tokens: BigInt = field("Tokens written.")
    unpriced_tokens: BigInt = field("All of its tokens if it was recorded with no cost, and otherwise 0.")


@strawberry.type(description="One report of what work on a task cost.")
class UsageEntry(_Spending, Node):
    entity = entities.USAGE_ENTRY

    task: Task = loaded("The task that was worked on.", to_one("task_id"))
    attempt: Attempt | None = loaded("The attempt that it names.", to_one("attempt_id"))
    workflow_run_id: str | None = field("The workflow run, in another system.")
    session_id: str | None = field("The session, in another system.")


@strawberry.type(description="A usage entry whose task has been deleted. It still counts in totals and budgets.")
class DeletedUsageEntry(_Spending, Stored):
    entity = entities.DELETED_USAGE_ENTRY

    id: strawberry.ID = field("The id that it had as a `UsageEntry`.")
    plan: Task | None = loaded(
        "The nearest remaining ancestor of its task, whose budget it counts against.", to_one("plan_id")
    )
