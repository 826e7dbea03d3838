from sqlalchemy import ForeignKeyConstraint

from ...domain import rows
from ...domain.vocabulary import AgentKind, CustomFieldType, Role
from .columns import index, one_of, owned_by, table, tenant_table

workspaces = table("workspaces", rows.WorkspaceRow, key=["id"])

agents = tenant_table(
    "agents",
    rows.AgentRow,
    ForeignKeyConstraint(["workspace_id"], ["workspaces.id"]),
    one_of("kind", AgentKind),
    one_of("role", Role),
    index("agents_by_token", "token_hash", unique=True),
    index("agents_by_subject", "subject", unique=True, where="subject IS NOT NULL AND revoked_at IS NULL"),
    index("agents_retired", "id", where="retired"),
)

teams = tenant_table("teams", rows.TeamRow)

team_members = tenant_table(
    "team_members",
    rows.TeamMemberRow,
    owned_by("team_id", "teams"),
    owned_by("agent_id", "agents"),
    index("team_members_by_agent", "agent_id", "team_id"),
    key=["team_id", "agent_id"],
)

custom_fields = tenant_table("custom_fields", rows.CustomFieldRow, one_of("type", CustomFieldType), key=["key"])
