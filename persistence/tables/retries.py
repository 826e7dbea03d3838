from ...domain import rows
from .columns import index, tenant_table

idempotency_keys = tenant_table(
    "idempotency_keys", rows.IdempotencyKeyRow, index("idempotency_keys_by_age", "created_at"), key=["agent_id", "key"]
)

# What each change to a task overwrote. A replay undoes these to show the task as it was.
task_versions = tenant_table(
    "task_versions", rows.TaskVersionRow, index("task_versions_by_age", "created_at"), key=["task_id", "revision"]
)
