from sqlalchemy import BigInteger, Text

from .columns import Id, Time, Word, index, optional, owned_by, required, tenant_table

# Whoever holds a workspace's row here does its maintenance.
chores = tenant_table("chores", required("swept_through", BigInteger), required("due_at", Time), key=[])

# What time will do to a task, kept up to date from the feed so that no sweep has to search the tasks.
timers = tenant_table(
    "timers",
    required("task_id", Id),
    required("kind", Word),
    # What the timer is about, such as a claim or a due time. A new occasion starts the timer afresh.
    required("occasion", Text),
    optional("fires_at", Time),
    # For a reminder that is to repeat.
    optional("fired_at", Time),
    owned_by("task_id", "tasks"),
    index("timers_to_fire", "fires_at"),
    index("timers_to_repeat", "fired_at"),
    key=["task_id", "kind"],
)
