from sqlalchemy import JSON, BigInteger, Boolean, CheckConstraint, Integer, Text
from sqlalchemy.dialects.postgresql import ARRAY

from ...domain.vocabulary import DeliveryState
from .columns import Id, Time, Word, index, one_of, optional, required, tenant_table

webhooks = tenant_table(
    "webhooks",
    required("id", Id),
    required("url", Text),
    optional("types", ARRAY(Word)),
    required("enabled", Boolean),
    # Signing needs the secret itself, so it cannot be kept as a hash.
    required("secret", Text),
    # The feed's head when the webhook was created.
    required("starts_after", BigInteger),
    # Until then a server is calling the endpoint, or it is resting after a failure.
    required("busy_until", Time),
    optional("failing_since", Time),
    required("created_at", Time),
)

webhook_deliveries = tenant_table(
    "webhook_deliveries",
    required("id", Id),
    # No foreign key: a deleted webhook's log may be too long for one statement, so it is left to be pruned.
    required("webhook_id", Id),
    required("event_id", Id),
    required("event_type", Word),
    # A copy, since the event may be pruned first.
    required("payload", JSON),
    required("state", Word),
    required("attempt_count", Integer),
    optional("next_attempt_at", Time),
    optional("last_attempt_at", Time),
    optional("response_status", Integer),
    optional("error", Text),
    required("created_at", Time),
    one_of("state", DeliveryState),
    CheckConstraint("(state = 'PENDING') = (next_attempt_at IS NOT NULL)", "scheduled_while_pending"),
    index("webhook_deliveries_log", "webhook_id", "id"),
    index("webhook_deliveries_unsuccessful", "webhook_id", "state", "id", where="state <> 'SUCCEEDED'"),
    index("webhook_deliveries_due", "webhook_id", "next_attempt_at", "id", where="next_attempt_at IS NOT NULL"),
    index("webhook_deliveries_by_age", "created_at"),
)
