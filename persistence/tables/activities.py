from sqlalchemy import CheckConstraint

from ...domain import rows
from ...domain.vocabulary import ActivityType, RecordType
from .columns import TableOf, index, named_index, one_of, owned_by, refers, tenant_table

records = tenant_table(
    "records", rows.RecordRow, one_of("type", RecordType), named_index("records_by_name", "name_key", "id")
)

activities = tenant_table(
    "activities",
    rows.ActivityRow,
    refers("author_id", "agents"),
    one_of("type", ActivityType),
    CheckConstraint("(body IS NULL) = (redacted_at IS NOT NULL)", "erased_when_redacted"),
)


def _timeline(name: str, subjects: str) -> TableOf[rows.TimelineRow]:
    """An activity's subjects from their side, in the order in which activities are listed."""
    return tenant_table(
        name, rows.TimelineRow, owned_by("subject_id", subjects), key=["subject_id", "created_at", "activity_id"]
    )


activity_tasks = _timeline("activity_tasks", "tasks")
activity_records = _timeline("activity_records", "records")

usage_entries = tenant_table(
    "usage_entries",
    rows.UsageEntryRow,
    refers("task_id", "tasks"),
    refers("plan_id", "tasks"),
    CheckConstraint("least(cost_usd, elapsed_ms, input_tokens, output_tokens) >= 0", "not_negative"),
    index("usage_entries_by_task", "task_id", "recorded_at", "id"),
    index("usage_entries_by_plan", "plan_id"),
    named_index("usage_entries_by_time", "recorded_at", "id"),
)
