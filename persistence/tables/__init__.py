"""Every table. Each key starts with `workspace_id`, and so does each foreign key, whose check ignores policies."""

from .activities import activities, activity_records, activity_tasks, records, usage_entries
from .cancellations import cancellations
from .columns import metadata
from .events import events, feeds, pending_events
from .imports import imports
from .retries import idempotency_keys, task_versions
from .sweeps import maintenance, timers
from .tasks import (
    approvals,
    attempts,
    dependencies,
    reports,
    resources,
    task_counts,
    task_links,
    task_numbers,
    task_search,
    tasks,
)
from .webhooks import webhook_deliveries, webhooks
from .workspaces import agents, custom_fields, team_members, teams, workspaces

__all__ = [
    "activities",
    "activity_records",
    "activity_tasks",
    "agents",
    "approvals",
    "attempts",
    "cancellations",
    "custom_fields",
    "dependencies",
    "events",
    "feeds",
    "idempotency_keys",
    "imports",
    "maintenance",
    "metadata",
    "pending_events",
    "records",
    "reports",
    "resources",
    "task_counts",
    "task_links",
    "task_numbers",
    "task_search",
    "task_versions",
    "tasks",
    "team_members",
    "teams",
    "timers",
    "usage_entries",
    "webhook_deliveries",
    "webhooks",
    "workspaces",
]
