"""What each table's rows hold. persistence/tables makes the columns from these.

Values are as JSON spells them: ids, times and decimals are strings, and an enum's value equals its member.
No key is required, so that one type also serves for the columns that a statement reads, sets or matches.
"""

from typing import Annotated, Any, TypedDict, TypeVar, cast

from .vocabulary import (
    ActivityType,
    AgentKind,
    ApprovalKind,
    ApprovalState,
    AttemptState,
    CustomFieldType,
    DeliveryState,
    EventType,
    Priority,
    RecordType,
    Review,
    Role,
    TaskStatus,
    UnclaimableReason,
    WebhookFormat,
)

Id = Annotated[str, "uuid"]
Timestamp = Annotated[str, "timestamp"]
Dollars = Annotated[str, "decimal"]
# Text that is compared byte by byte: quickly, and in the same way under every locale.
Key = Annotated[str, "key"]
SmallInt = Annotated[int, "16 bits"]
BigInt = Annotated[int, "64 bits"]
# Any JSON value: kept as it was written, or parsed so that SQL can look inside it.
Json = Annotated[Any, "json"]
ParsedJson = Annotated[Any, "jsonb"]

Row = TypeVar("Row")


def changed_columns(row: Row, values: Row) -> Row:
    """Those of the values that the row does not already have."""
    old, new = cast(dict[str, object], row), cast(dict[str, object], values)
    return cast(Row, {name: value for name, value in new.items() if not _same(old[name], value)})


def _same(one: Any, other: Any) -> bool:
    """Equal as JSON values. To Python, 1 also equals true."""
    if one != other or isinstance(one, bool) != isinstance(other, bool):
        return False
    places = one if isinstance(one, dict) else range(len(one)) if isinstance(one, list) else ()
    return not places or all(_same(one[place], other[place]) for place in places)


class TenantRow(TypedDict, total=False):
    workspace_id: Id


class TaskRow(TenantRow, total=False):
    id: Id
    number: int
    revision: int
    status: TaskStatus
    priority: Priority
    title: str
    description: str | None
    labels: list[str]
    intent: Key | None
    payload_ref: str | None
    input: Json | None
    custom_fields: ParsedJson
    review: Review
    resources: list[str]
    record_ids: list[Id]
    requester_id: Id
    assigned_agent_id: Id | None
    team_id: Id | None
    parent_id: Id | None
    due_at: Timestamp | None
    not_before: Timestamp | None
    max_attempts: int | None
    budget_usd: Dollars | None
    budget_usd_setter_id: Id | None
    budget_tokens: BigInt | None
    budget_tokens_setter_id: Id | None
    created_at: Timestamp
    updated_at: Timestamp
    completed_at: Timestamp | None
    archived_at: Timestamp | None
    claim_id: Id | None
    claim_owner_id: Id | None
    # These two are in no index, so that a renewal rewrites none.
    claim_expires_at: Timestamp | None
    claim_lease_seconds: int | None
    outcome_id: Id | None
    failure_reason: str | None
    attempt_count: int
    # Ended attempts that count towards max_attempts.
    counted_attempts: int
    # The same for attempts to review its latest submission.
    counted_reviews: int
    # The kind of its pending approval.
    awaiting: ApprovalKind | None
    # Those who may not review it: its submitters, the writers of their outcomes, and each AI that has worked on it.
    author_ids: list[Id]
    # Oldest first, or a mark that all are read. This changes without a new revision: see
    # resolvers/tasks/instructions.py.
    unread_instruction_ids: list[Id]
    # The last revision to change what an approval is given for.
    content_revision: int
    # Whether its requester is the one who blocked or cancelled it, and so may reopen it.
    stopped_by_requester: bool
    # Whether it is BLOCKED in a way that holds back everything below it. Only an import sets this.
    deferred: bool
    # These three restate other columns in the form that indexes need.
    urgency: SmallInt
    lane: Id
    title_key: Key
    # Its section of that lane. These change without a new revision: see persistence/parking.py.
    parked_until: Timestamp
    parked_on: Key
    # The rest follow from other tasks, and change without a new revision: see persistence/graph.py and holds.py.
    connected: bool
    holds: list[UnclaimableReason]
    ancestor_ids: list[Id]
    ancestors_not_before: Timestamp | None
    spent_usd: Dollars
    spent_tokens: BigInt
    unpriced_tokens: BigInt


class TaskNumbersRow(TenantRow, total=False):
    last_number: int
    # The source of an import that found the workspace empty, and the numbers that its tasks may keep.
    reserved_for: str | None
    reserved_through: int | None


class TaskCountRow(TenantRow, total=False):
    status: TaskStatus
    urgency: SmallInt
    archived: bool
    # Transactions that write at the same time use different slots. Only the sum over all slots is a count.
    slot: int
    tasks: BigInt


class TaskSearchRow(TenantRow, total=False):
    task_id: Id
    title_key: str
    terms: list[str]


class LinkRow(TenantRow, total=False):
    task_id: Id
    record_id: Id
    # The task's place in the record's brief, or null if it has none: see persistence/tasks.py.
    brief_rank: BigInt | None


class DependencyRow(TenantRow, total=False):
    task_id: Id
    blocker_id: Id


class AttemptRow(TenantRow, total=False):
    id: Id
    task_id: Id
    number: int
    owner_id: Id
    is_review: bool
    claimed_at: Timestamp
    expires_at: Timestamp
    # Null while open: whether it then reads ACTIVE or EXPIRED is up to the clock.
    ended_as: AttemptState | None
    ended_at: Timestamp | None
    ended_by_id: Id | None
    outcome_id: Id | None
    reason: str | None
    checkpoint: ParsedJson | None


class ReportRow(TenantRow, total=False):
    attempt_id: Id
    # New with each report.
    id: Id
    progress: str | None
    output: str | None
    reported_at: Timestamp


class ResourceRow(TenantRow, total=False):
    name: Key
    # The last claim to have taken it, which has it for as long as that claim is valid.
    task_id: Id
    claim_id: Id


class ApprovalRow(TenantRow, total=False):
    id: Id
    task_id: Id
    task_revision: int
    kind: ApprovalKind
    state: ApprovalState
    reason: str
    options: list[str]
    outcome_id: Id | None
    requested_by_id: Id
    requested_at: Timestamp
    decided_by_id: Id | None
    decided_at: Timestamp | None
    decision: str | None


class ActivityRow(TenantRow, total=False):
    id: Id
    type: ActivityType
    body: str | None
    source_refs: list[str]
    data: Json | None
    author_id: Id
    attempt_id: Id | None
    task_ids: list[Id]
    record_ids: list[Id]
    created_at: Timestamp
    imported_at: Timestamp | None
    redacted_at: Timestamp | None
    redacted_by_id: Id | None
    redaction_reason: str | None


class TimelineRow(TenantRow, total=False):
    subject_id: Id
    created_at: Timestamp
    activity_id: Id


class UsageEntryRow(TenantRow, total=False):
    id: Id
    # Null once the task is deleted. The spending then counts towards its nearest remaining ancestor, the plan.
    task_id: Id | None
    plan_id: Id | None
    attempt_id: Id | None
    # Whose work it was, and for which team, at the time.
    agent_id: Id
    team_id: Id | None
    recorded_by_id: Id
    recorded_at: Timestamp
    cost_usd: Dollars
    elapsed_ms: BigInt
    input_tokens: BigInt
    output_tokens: BigInt
    # All of its tokens, if it was recorded with no cost.
    unpriced_tokens: BigInt
    model: str | None
    workflow_run_id: str | None
    session_id: str | None


class RecordRow(TenantRow, total=False):
    id: Id
    revision: int
    type: RecordType
    name: str
    name_key: Key
    description: str | None
    external_ref: str | None
    created_at: Timestamp
    updated_at: Timestamp
    archived_at: Timestamp | None


class WorkspaceRow(TypedDict, total=False):
    id: Id
    name: str
    default_max_attempts: int
    contributors_take_over: bool
    auto_assign: bool
    default_review: Review
    exclusive_assignment: bool
    reminder_interval_seconds: int
    created_at: Timestamp


class AgentRow(TenantRow, total=False):
    id: Id
    revision: int
    name: str
    kind: AgentKind
    role: Role
    subject: Key | None
    token_hash: Key
    # Could once be assigned work and cannot now. What is assigned to such an agent is open to all.
    retired: bool
    created_at: Timestamp
    revoked_at: Timestamp | None
    # Kept by maintenance, from the feed.
    last_wrote_at: Timestamp | None


class TeamRow(TenantRow, total=False):
    id: Id
    name: str
    created_at: Timestamp


class TeamMemberRow(TenantRow, total=False):
    team_id: Id
    agent_id: Id


class CustomFieldRow(TenantRow, total=False):
    key: Key
    type: CustomFieldType
    options: list[str]


class PendingEventRow(TenantRow, total=False):
    id: Id
    type: EventType
    occurred_at: Timestamp
    actor_id: Id | None
    task_id: Id | None
    # The task's requester, who sees the event even once the task is deleted.
    requester_id: Id | None
    record_id: Id | None
    subject_id: Id | None
    revision: int | None
    previous_status: TaskStatus | None
    status: TaskStatus | None
    changed_fields: list[str]


class EventRow(PendingEventRow, total=False):
    position: BigInt


class FeedRow(TenantRow, total=False):
    head: BigInt
    pruned_through: BigInt


class WebhookRow(TenantRow, total=False):
    id: Id
    url: str
    format: WebhookFormat
    types: list[EventType] | None
    mentions: list[str]
    enabled: bool
    # Signing needs the secret itself, so it cannot be kept as a hash.
    secret: str
    # The feed's head when the webhook was created.
    starts_after: BigInt
    # Until then a server is calling the endpoint, or it is resting after a failure.
    busy_until: Timestamp
    failing_since: Timestamp | None
    created_at: Timestamp


class DeliveryRow(TenantRow, total=False):
    id: Id
    webhook_id: Id
    event_id: Id
    event_type: EventType
    # A copy, since the event may be pruned first.
    payload: Json
    state: DeliveryState
    attempt_count: int
    next_attempt_at: Timestamp | None
    last_attempt_at: Timestamp | None
    response_status: int | None
    error: str | None
    created_at: Timestamp


class ImportRow(TenantRow, total=False):
    source: Key
    kind: str
    external_id: Key
    subject_id: Id
    # Of the entry as it was sent, to tell whether a later one differs.
    fingerprint: str


class IdempotencyKeyRow(TenantRow, total=False):
    agent_id: Id
    key: Key
    fingerprint: str
    receipt: Json
    created_at: Timestamp


class TaskVersionRow(TenantRow, total=False):
    task_id: Id
    revision: int
    overwritten: Json
    # Its keys, so that a replay can pick out the few versions that it needs without reading the rest.
    names: list[str]
    created_at: Timestamp


class CancellationRow(TenantRow, total=False):
    agent_id: Id
    call_id: Key
    expires_at: Timestamp


class MaintenanceRow(TenantRow, total=False):
    swept_through: BigInt
    # When to look for tasks to park. Null until the first look.
    parking_due_at: Timestamp | None
    due_at: Timestamp


class TimerRow(TenantRow, total=False):
    task_id: Id
    kind: str
    # What the timer is about, such as a claim or a due time. A new occasion starts the timer afresh.
    occasion: str
    fires_at: Timestamp | None
    # For a reminder that is to repeat.
    fired_at: Timestamp | None
