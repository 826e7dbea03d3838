from sqlalchemy import CheckConstraint, text

from ...domain import rows
from ...domain.vocabulary import OUTSTANDING, ApprovalKind, ApprovalState, AttemptState, Priority, Review, TaskStatus
from .columns import index, listed, named_index, one_of, owned_by, refers, tenant_table

_OUTSTANDING = f"status = {listed(OUTSTANDING)}"
# A walk that filters on only these need not visit the table.
_MOST_FILTERED = ["status", "urgency", "archived_at"]
_QUEUED = (
    "archived_at IS NULL"
    " AND (status = 'OPEN' AND holds = '{}' OR status = 'IN_PROGRESS' OR awaiting = 'REVIEW' AND review = 'ANYONE')"
)
_BEST_FIRST = (text("urgency DESC"), "due_at", "created_at", "id")

tasks = tenant_table(
    "tasks",
    rows.TaskRow,
    refers("requester_id", "agents"),
    refers("assigned_agent_id", "agents"),
    refers("team_id", "teams"),
    refers("parent_id", "tasks"),
    one_of("status", TaskStatus),
    one_of("priority", Priority),
    one_of("review", Review),
    CheckConstraint("(awaiting IS NOT NULL) = (status = 'AWAITING_APPROVAL')", "awaiting_a_kind"),
    CheckConstraint(
        "num_nonnulls(claim_id, claim_owner_id, claim_expires_at, claim_lease_seconds)"
        " = CASE WHEN status = 'IN_PROGRESS' OR awaiting = 'REVIEW' AND claim_id IS NOT NULL THEN 4 ELSE 0 END",
        "claimed_while_in_progress",
    ),
    CheckConstraint(
        "num_nonnulls(outcome_id, completed_at) = CASE status WHEN 'COMPLETED' THEN 2 ELSE 0 END",
        "completed_with_an_outcome",
    ),
    CheckConstraint("(failure_reason IS NOT NULL) = (status = ANY('{FAILED,REJECTED}'))", "failed_with_a_reason"),
    CheckConstraint("archived_at IS NULL OR claim_id IS NULL", "unclaimed_while_archived"),
    index("tasks_by_number", "number", unique=True),
    # The orders of `tasks`.
    named_index("tasks_by_title", "title_key", "id", postgresql_include=_MOST_FILTERED),
    named_index("tasks_by_creation", "created_at", "id", postgresql_include=_MOST_FILTERED),
    named_index("tasks_by_update", "updated_at", "id", postgresql_include=_MOST_FILTERED),
    index("tasks_by_completion", "completed_at", "id"),
    named_index("tasks_outstanding_by_due_time", "due_at", "id", where=_OUTSTANDING),
    named_index("tasks_outstanding_by_urgency", "urgency", "id", where=_OUTSTANDING),
    # For filtering by status or priority, and for the order by priority within one status.
    named_index("tasks_by_status", "status", "urgency", "archived_at", "id"),
    # The other filters, for values too rare to meet by walking an order. Most tasks are in few of these.
    index("tasks_by_requester", "requester_id"),
    index("tasks_by_assignee", "assigned_agent_id", "status"),
    index("tasks_by_team", "team_id"),
    index("tasks_by_intent", "intent"),
    index("tasks_by_parent", "parent_id", "status"),
    index("tasks_by_due_time", "due_at"),
    index("tasks_attempted", "claim_owner_id", where=f"{_OUTSTANDING} AND attempt_count > 0"),
    # taskClaimNext and the `claimable` filter. Live claims are in it too, since a lease lapses without a write.
    named_index("tasks_queue", "lane", "parked_until", "parked_on", *_BEST_FIRST, where=_QUEUED),
    named_index("tasks_needing_several", *_BEST_FIRST, where=f"cardinality(resources) > 1 AND {_QUEUED}"),
)

task_numbers = tenant_table("task_numbers", rows.TaskNumbersRow, key=[])

# Written only by the triggers on `tasks`, in the statement that changes them: see `count_tasks` in migration 0012.
task_counts = tenant_table("task_counts", rows.TaskCountRow, key=["status", "urgency", "archived", "slot"])

# Apart from `tasks` so that claiming and completing do not write to a GIN index.
task_search = tenant_table(
    "task_search",
    rows.TaskSearchRow,
    owned_by("task_id", "tasks"),
    index(
        "task_search_by_content",
        "title_key",
        "terms",
        where="title_key IS NOT NULL OR terms IS NOT NULL",
        postgresql_using="gin",
        postgresql_ops={"title_key": "gin_trgm_ops"},
        # Every search reads the whole pending list.
        postgresql_with={"gin_pending_list_limit": 256},
    ),
    key=["task_id"],
)

# `tasks.record_ids` from the record's side.
task_links = tenant_table(
    "task_links",
    rows.LinkRow,
    owned_by("task_id", "tasks"),
    refers("record_id", "records"),
    named_index("task_links_by_record", "record_id", "task_id"),
    named_index("task_links_in_brief", "record_id", "brief_rank", "task_id", where="brief_rank IS NOT NULL"),
    key=["task_id", "record_id"],
)

dependencies = tenant_table(
    "dependencies",
    rows.DependencyRow,
    owned_by("task_id", "tasks"),
    owned_by("blocker_id", "tasks"),
    index("dependencies_by_blocker", "blocker_id", "task_id"),
    key=["task_id", "blocker_id"],
)

attempts = tenant_table(
    "attempts",
    rows.AttemptRow,
    owned_by("task_id", "tasks"),
    refers("owner_id", "agents"),
    one_of("ended_as", [state for state in AttemptState if state != AttemptState.ACTIVE]),
    CheckConstraint("(ended_as IS NULL) = (ended_at IS NULL)", "ended_with_a_time"),
    CheckConstraint(
        "(outcome_id IS NOT NULL) = coalesce(ended_as = ANY('{COMPLETED,SUBMITTED}'), false)", "completed_with_outcome"
    ),
    index("attempts_by_task", "task_id", "number", unique=True),
    index("attempts_one_open", "task_id", unique=True, where="ended_at IS NULL"),
)

# Apart from `attempts`, since it is rewritten every few seconds.
reports = tenant_table(
    "reports",
    rows.ReportRow,
    owned_by("attempt_id", "attempts"),
    index("reports_by_time", "reported_at"),
    key=["attempt_id"],
)

resources = tenant_table(
    "resources", rows.ResourceRow, owned_by("task_id", "tasks"), index("resources_by_task", "task_id"), key=["name"]
)

approvals = tenant_table(
    "approvals",
    rows.ApprovalRow,
    owned_by("task_id", "tasks"),
    refers("requested_by_id", "agents"),
    refers("decided_by_id", "agents"),
    one_of("state", ApprovalState),
    one_of("kind", ApprovalKind),
    CheckConstraint("(outcome_id IS NOT NULL) = (kind = 'REVIEW')", "review_with_outcome"),
    index("approvals_by_task", "task_id", "task_revision", unique=True),
    index("approvals_one_pending", "task_id", unique=True, where="state = 'PENDING'"),
)
