from sqlalchemy import Boolean, ForeignKeyConstraint, Integer, PrimaryKeyConstraint, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY

from ...domain.vocabulary import AgentKind, CustomFieldType, Role
from .columns import Id, Key, Time, Word, index, metadata, one_of, optional, owned_by, required, tenant_table

workspaces = Table(
    "workspaces",
    metadata,
    required("id", Id),
    required("name", Text),
    required("default_max_attempts", Integer),
    required("contributors_take_over", Boolean),
    required("auto_assign", Boolean),
    required("reminder_interval_seconds", Integer),
    required("created_at", Time),
    PrimaryKeyConstraint("id"),
)

agents = tenant_table(
    "agents",
    required("id", Id),
    required("revision", Integer),
    required("name", Text),
    required("kind", Word),
    required("role", Word),
    optional("subject", Key),
    required("token_hash", Key),
    # Could once be assigned work and cannot now. What is assigned to such an agent is open to all.
    required("retired", Boolean),
    required("created_at", Time),
    optional("revoked_at", Time),
    # Kept by maintenance, from the feed.
    optional("last_wrote_at", Time),
    ForeignKeyConstraint(["workspace_id"], ["workspaces.id"]),
    one_of("kind", AgentKind),
    one_of("role", Role),
    index("agents_by_token", "token_hash", unique=True),
    index("agents_by_subject", "subject", unique=True, where="subject IS NOT NULL AND revoked_at IS NULL"),
    index("agents_retired", where="retired"),
)

teams = tenant_table(
    "teams",
    required("id", Id),
    required("name", Text),
    required("created_at", Time),
)

team_members = tenant_table(
    "team_members",
    required("team_id", Id),
    required("agent_id", Id),
    owned_by("team_id", "teams"),
    owned_by("agent_id", "agents"),
    index("team_members_by_agent", "agent_id", "team_id"),
    key=["team_id", "agent_id"],
)

custom_fields = tenant_table(
    "custom_fields",
    required("key", Key),
    required("type", Word),
    required("options", ARRAY(Text)),
    one_of("type", CustomFieldType),
    key=["key"],
)
