"""Which database roles may touch Claimboard's tables: their owner and the serving logins, and no others by accident."""

from typing import Any

from ..tables import metadata

_TABLES = sorted(metadata.tables)
# They run as the owner, and so see every workspace.
_OWNERS_FUNCTIONS = "analyze_outgrown_tables, search_tasks, webhooks_due, workspaces_with_chores"

_SERVING_LOGINS = """
    SELECT grantee::regrole::text FROM pg_class, aclexplode(relacl)
    WHERE oid = 'idempotency_keys'::regclass AND privilege_type = 'INSERT' AND grantee NOT IN (relowner, 0)
"""
# A login that has served is known by the settings that Claimboard gave it.
_GRANTED_BY_DEFAULT = """
    SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM pg_class, pg_default_acl, aclexplode(defaclacl)
    WHERE pg_class.oid = 'workspaces'::regclass AND defaclrole = relowner AND defaclnamespace IN (0, relnamespace)
        AND grantee <> relowner
        AND NOT EXISTS (
            SELECT FROM pg_db_role_setting
            WHERE setrole = grantee AND setconfig @> '{plan_cache_mode=force_generic_plan, enable_seqscan=off}'
        )
"""


def grants(role: str) -> str:
    return (
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON {', '.join(_TABLES)} TO {role};\n"
        f"GRANT SELECT ON alembic_version TO {role};\n"
        f"GRANT EXECUTE ON FUNCTION {_OWNERS_FUNCTIONS} TO {role};"
    )


async def serving_logins(owner: Any) -> list[str]:
    return [role for (role,) in await owner.fetch(_SERVING_LOGINS)]


async def withdraw_defaults(owner: Any) -> None:
    """Some hosts give other roles every new table. Row-level security is no bar to them: any role can name a tenant."""
    sequence = await owner.fetchval("SELECT pg_get_serial_sequence('pending_events', 'arrival')")
    for (role,) in await owner.fetch(_GRANTED_BY_DEFAULT):
        await owner.execute(
            f"REVOKE ALL ON {', '.join(_TABLES)}, server_login, alembic_version, {sequence} FROM {role};"
            f"REVOKE ALL ON FUNCTION {_OWNERS_FUNCTIONS} FROM {role}"
        )
