from ...domain import rows
from .columns import index, owned_by, tenant_table

# Whoever holds a workspace's row here does its maintenance. The name is the one in backups.
maintenance = tenant_table("chores", rows.MaintenanceRow, key=[])

# What time will do to a task, kept up to date from the feed so that no sweep has to search the tasks.
timers = tenant_table(
    "timers",
    rows.TimerRow,
    owned_by("task_id", "tasks"),
    index("timers_to_fire", "fires_at"),
    index("timers_to_repeat", "fired_at"),
    key=["task_id", "kind"],
)
