"""Events have no foreign keys, because an event outlives what it tells of."""

from sqlalchemy import BigInteger, Column, Identity

from ...domain import rows
from .columns import index, tenant_table

# Written with each change; persistence/events.py moves them to `events` once committed.
pending_events = tenant_table(
    "pending_events", rows.PendingEventRow, Column("arrival", BigInteger, Identity()), key=["arrival"]
)
events = tenant_table("events", rows.EventRow, index("events_by_task", "task_id", "position"), key=["position"])
feeds = tenant_table("feeds", rows.FeedRow, key=[])
