from sqlalchemy import CheckConstraint

from ...domain import rows
from ...domain.vocabulary import DeliveryState, WebhookFormat
from .columns import index, one_of, tenant_table

webhooks = tenant_table("webhooks", rows.WebhookRow, one_of("format", WebhookFormat))

# No foreign key: a deleted webhook's log may be too long for one statement, so it is left to be pruned.
webhook_deliveries = tenant_table(
    "webhook_deliveries",
    rows.DeliveryRow,
    one_of("state", DeliveryState),
    CheckConstraint("(state = 'PENDING') = (next_attempt_at IS NOT NULL)", "scheduled_while_pending"),
    index("webhook_deliveries_log", "webhook_id", "id"),
    index("webhook_deliveries_unsuccessful", "webhook_id", "state", "id", where="state <> 'SUCCEEDED'"),
    index("webhook_deliveries_due", "webhook_id", "next_attempt_at", "id", where="next_attempt_at IS NOT NULL"),
    index("webhook_deliveries_by_age", "created_at"),
)
