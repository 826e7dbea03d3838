from ...domain import rows
from .columns import tenant_table

# Stored, because the process that hears of a cancellation may not be the one that runs the call.
cancellations = tenant_table("cancellations", rows.CancellationRow, key=["agent_id", "call_id", "expires_at"])
