"""Brings a database up to date, and provides the login that the server serves through."""

import secrets
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlsplit

import asyncpg
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, NullPool, func, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection

from . import connections, privileges

_SETUP_LOCK = 0x636C61696D

# Every statement is written for index scans and nested loops. With the alternatives off, one plan suits all values, so
# each statement is planned only once.
PLANNER_SETTINGS = {
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "random_page_cost": "1.1",
    "jit": "off",
}
_LOGIN_SETTINGS = PLANNER_SETTINGS | {
    "statement_timeout": "30s",
    "lock_timeout": "15s",
    # A server that hangs within a transaction gives up its locks.
    "idle_in_transaction_session_timeout": "10s",
}

_ESCAPES_POLICIES = """
    SELECT rolsuper OR rolbypassrls OR coalesce(
        (SELECT pg_has_role(relowner, 'MEMBER') FROM pg_class WHERE oid = to_regclass('workspaces')), true)
    FROM pg_roles WHERE rolname = current_user
"""
_IS_SUPPORTED = "SELECT getdatabaseencoding() = 'UTF8' AND current_setting('server_version_num')::integer >= 150000"
# The password is kept in the database, where the login cannot read it, so that every server uses the same one.
_LOGIN = """
    SELECT name, quote_ident(name), name IN (SELECT rolname FROM pg_roles), (SELECT password FROM server_login)
    FROM CAST(left(current_database(), 56) || '_server' AS text) AS name
"""


class SetupError(Exception):
    """Something that the operator has to put right. The message says how."""


class LoginMadeByHand(SetupError):
    """The database is ready, and can be served only through a login that the operator holds."""


@asynccontextmanager
async def transaction(url: str, **options: Any) -> AsyncGenerator[AsyncConnection]:
    """One transaction on a connection of its own. Database errors come out as messages for the operator."""

    async def connect() -> Any:
        try:
            return await connections.connect(url)
        except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise SetupError(f"Cannot connect to the database: {str(error) or 'no answer'}") from error

    engine = connections.create_engine(connect, poolclass=NullPool, execution_options=options)
    try:
        async with engine.begin() as connection:
            yield connection
    except (DBAPIError, asyncpg.InsufficientPrivilegeError) as error:
        problem = "This needs the URL of the database's owner" if _is_denial(error) else "PostgreSQL reported an error"
        raise SetupError(f"{problem}: {connections.driver_error(error)}") from error


def _is_denial(error: Exception) -> bool:
    return isinstance(connections.driver_error(error), asyncpg.InsufficientPrivilegeError)


@asynccontextmanager
async def locked(url: str) -> AsyncGenerator[AsyncConnection]:
    """A transaction during which no other process sets up or migrates this database."""
    async with transaction(url) as connection:
        await connection.execute(select(func.pg_advisory_xact_lock(_SETUP_LOCK)))
        if not await connection.scalar(text(_IS_SUPPORTED)):
            raise SetupError("Claimboard needs PostgreSQL 15 or later, and a database whose encoding is UTF8.")
        yield connection


async def prepare(url: str) -> str:
    """Migrates if this URL may, and returns the URL to serve through. Safe for several servers to run at once."""
    async with locked(url) as connection:
        up_to_date = await connection.run_sync(is_up_to_date)
        if await connection.scalar(text(_ESCAPES_POLICIES)):
            if not up_to_date:
                async with transaction(url) as owner:
                    await owner.run_sync(upgrade)
            async with transaction(url) as owner:
                login, parts = await owner.run_sync(_provide_login), urlsplit(url)
            url = parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()
        elif not up_to_date:
            raise SetupError("The database needs migrating. Run `claimboard migrate` with its owner's URL.")
        async with transaction(url) as serving:
            if await serving.scalar(text(_ESCAPES_POLICIES)):
                raise SetupError("The serving login must not be a superuser, own the tables or have BYPASSRLS.")
            await serving.run_sync(_apply_settings, "CURRENT_USER")
    return url


def _alembic_config(**attributes: Any) -> Config:
    config = Config(attributes=attributes)
    config.set_main_option("script_location", str(files("claimboard.migrations")).replace("%", "%%"))
    return config


def upgrade(connection: Connection, version: str = "head") -> None:
    command.upgrade(_alembic_config(connection=connection), version)


def version_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def is_up_to_date(connection: Connection) -> bool:
    if version := version_of(connection):
        require_known(version, "database")
    return version == ScriptDirectory.from_config(_alembic_config()).get_current_head()


def require_known(version: str, what: str) -> None:
    if version not in {script.revision for script in ScriptDirectory.from_config(_alembic_config()).walk_revisions()}:
        raise SetupError(f"The {what} is at version {version}, made by a newer Claimboard. Upgrade Claimboard.")


def _apply_settings(connection: Connection, role: str) -> None:
    for name, value in _LOGIN_SETTINGS.items():
        connection.exec_driver_sql(f"ALTER ROLE {role} SET {name} = '{value}'")


def _provide_login(owner: Connection) -> str:
    """Returns the login's `name:password`, for a URL."""
    name, role, exists, password = owner.execute(text(_LOGIN)).one()
    try:
        with owner.begin_nested():
            if not (password and exists):
                password = secrets.token_hex(24)
                owner.exec_driver_sql(f"{'ALTER' if exists else 'CREATE'} ROLE {role} LOGIN PASSWORD '{password}'")
                owner.exec_driver_sql("DELETE FROM server_login")
                owner.exec_driver_sql("INSERT INTO server_login VALUES ($1)", (password,))
                _apply_settings(owner, role)
            for grant in privileges.grants(owner, role):
                owner.exec_driver_sql(grant)
    except DBAPIError as error:
        if not _is_denial(error):
            raise
        if login := next(iter(privileges.serving_logins(owner)), None):
            raise LoginMadeByHand(f"The database is up to date. Serve it with the login {login} in the URL.") from error
        raise SetupError(
            "The database is migrated, but this user may not create the login that Claimboard serves through. "
            "Run this as a user who may, then start Claimboard with that login in the URL:\n\n"
            "CREATE ROLE claimboard_server LOGIN PASSWORD 'choose a password';\n"
            + "\n".join(f"{grant};" for grant in privileges.grants(owner, "claimboard_server"))
        ) from error
    return f"{quote(name, safe='')}:{password}"
