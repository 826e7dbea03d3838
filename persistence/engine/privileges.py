"""Which database roles may touch Claimboard's tables: their owner and the serving logins, and no others by accident."""

from sqlalchemy import Connection, inspect, text

from ..tables import metadata

# They run as the owner, and so see every workspace.
_OWNERS_FUNCTIONS = "analyze_outgrown_tables, search_tasks, webhooks_due, workspaces_with_chores"

_SERVING_LOGINS = """
    SELECT grantee::regrole::text FROM pg_class, aclexplode(relacl)
    WHERE oid = 'idempotency_keys'::regclass AND privilege_type = 'INSERT' AND grantee NOT IN (relowner, 0)
"""
# Roles that get new tables by default, except serving logins, which are recognised by their settings.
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


def grants(owner: Connection, role: str) -> list[str]:
    return [
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON {_tables(owner)} TO {role}",
        f"GRANT SELECT ON alembic_version TO {role}",
        f"GRANT EXECUTE ON FUNCTION {_OWNERS_FUNCTIONS} TO {role}",
    ]


def serving_logins(owner: Connection) -> list[str]:
    return list(owner.scalars(text(_SERVING_LOGINS)))


def renew(owner: Connection) -> None:
    """After a migration, gives the serving logins any new tables, and takes them from roles that got them by default.

    Row-level security would not stop those roles, since any role can name a workspace.
    """
    sequence = owner.scalar(text("SELECT pg_get_serial_sequence('pending_events', 'arrival')"))
    for role in owner.scalars(text(_GRANTED_BY_DEFAULT)):
        owner.exec_driver_sql(f"REVOKE ALL ON {_tables(owner)}, server_login, alembic_version, {sequence} FROM {role}")
        owner.exec_driver_sql(f"REVOKE ALL ON FUNCTION {_OWNERS_FUNCTIONS} FROM {role}")
    for role in serving_logins(owner):
        for grant in grants(owner, role):
            owner.exec_driver_sql(grant)


def _tables(owner: Connection) -> str:
    """Leaves out a table that is declared but whose migration is still to be written."""
    return ", ".join(sorted(metadata.tables.keys() & inspect(owner).get_table_names()))
