"""Brings a database up to date, and provides the login that the server serves through."""

import secrets
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import asyncpg
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, NullPool
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from . import connections, privileges

_SETUP_LOCK = 0x636C61696D

_LOGIN_SETTINGS = {
    # Every statement is written to be served by indexes, one row leading to the next. With the alternatives off, a
    # plan made for a typical value is good for any, and so is made only once.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "random_page_cost": "1.1",
    "jit": "off",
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


class SetupError(Exception):
    """Something that the operator has to put right. The message says how."""


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("claimboard.migrations")).replace("%", "%%"))
    return config


class LoginMadeByHand(SetupError):
    """The database is ready, and can be served only through a login that the operator holds."""


async def _connect(url: str) -> Any:
    try:
        return await connections.connect(url)
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise SetupError(f"Cannot connect to the database: {str(error) or 'no answer'}") from error


@asynccontextmanager
async def connected(url: str) -> AsyncGenerator[Any]:
    connection = await _connect(url)
    try:
        yield connection
    except asyncpg.InsufficientPrivilegeError as error:
        raise SetupError(f"This needs the URL of the database's owner: {error}") from error
    finally:
        await connection.close()


async def prepare(url: str) -> str:
    """Migrates if this URL may, and returns the URL to serve through. Safe for several servers to run at once."""
    async with connected(url) as connection, connection.transaction():
        await connection.execute("SELECT pg_advisory_xact_lock($1)", _SETUP_LOCK)
        if await connection.fetchval("SHOW server_encoding") != "UTF8" or connection.get_server_version().major < 15:
            raise SetupError("Claimboard needs PostgreSQL 15 or later, and a database whose encoding is UTF8.")
        up_to_date = await is_up_to_date(connection)
        if await connection.fetchval(_ESCAPES_POLICIES):
            if not up_to_date:
                async with migrating(url) as migration:
                    await migration.upgrade()
            url = await _provide_login(url)
        elif not up_to_date:
            raise SetupError("The database needs migrating. Run `claimboard migrate` with its owner's URL.")
        await _tune_login(url)
    return url


async def is_up_to_date(connection: Any) -> bool:
    if not await connection.fetchval("SELECT to_regclass('alembic_version') IS NOT NULL"):
        return False
    version = await connection.fetchval("SELECT version_num FROM alembic_version")
    require_known(version, "database")
    return version == ScriptDirectory.from_config(alembic_config()).get_current_head()


def require_known(version: str, what: str) -> None:
    if version not in {script.revision for script in ScriptDirectory.from_config(alembic_config()).walk_revisions()}:
        raise SetupError(f"The {what} is at version {version}, made by a newer Claimboard. Upgrade Claimboard.")


class Migration(NamedTuple):
    connection: AsyncConnection
    # The same connection, as asyncpg has it.
    driver: Any

    async def upgrade(self, version: str = "head") -> None:
        def run(connection: Connection) -> None:
            config = alembic_config()
            config.attributes["connection"] = connection
            command.upgrade(config, version)

        await self.connection.run_sync(run)
        if version == "head":
            await privileges.withdraw_defaults(self.driver)
            # Logins that could serve the last version can serve this one.
            for role in await privileges.serving_logins(self.driver):
                await self.driver.execute(privileges.grants(role))


@asynccontextmanager
async def migrating(url: str) -> AsyncGenerator[Migration]:
    """One transaction, as the owner."""
    async with connected(url) as driver:

        async def given() -> Any:
            return driver

        engine = create_async_engine("postgresql+asyncpg://", async_creator=given, poolclass=NullPool)
        try:
            async with engine.begin() as connection:
                yield Migration(connection, driver)
        except DBAPIError as error:
            raise SetupError(f"The database could not be migrated: {error.orig}") from error


def _settings(role: str) -> str:
    return ";".join(f"ALTER ROLE {role} SET {name} = '{value}'" for name, value in _LOGIN_SETTINGS.items())


async def _provide_login(url: str) -> str:
    owner = await _connect(url)
    try:
        name, role = await owner.fetchrow(
            "SELECT name, quote_ident(name) FROM CAST(left(current_database(), 56) || '_server' AS text) AS name"
        )
        # Kept in the database, out of the login's own reach, so that every server arrives at the same password.
        password = await owner.fetchval("SELECT password FROM server_login")
        exists = await owner.fetchval("SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = $1)", name)
        async with owner.transaction():
            if fresh := not (password and exists):
                password = secrets.token_hex(24)
                await owner.execute(f"{'ALTER' if exists else 'CREATE'} ROLE {role} LOGIN PASSWORD '{password}'")
                await owner.execute(f"DELETE FROM server_login; INSERT INTO server_login VALUES ('{password}')")
            await owner.execute(f"{privileges.grants(role)}{_settings(role)}" if fresh else privileges.grants(role))
    except asyncpg.InsufficientPrivilegeError as error:
        if login := next(iter(await privileges.serving_logins(owner)), None):
            raise LoginMadeByHand(f"The database is up to date. Serve it with the login {login} in the URL.") from error
        raise SetupError(
            "The database is migrated, but this user may not create the login that Claimboard serves through. "
            "Run this as a user who may, then start Claimboard with that login in the URL:\n\n"
            "CREATE ROLE claimboard_server LOGIN PASSWORD 'choose a password';\n"
            + privileges.grants("claimboard_server")
        ) from error
    finally:
        await owner.close()
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=f"{quote(name, safe='')}:{password}@{host}").geturl()


async def _tune_login(url: str) -> None:
    login = await _connect(url)
    try:
        if await login.fetchval(_ESCAPES_POLICIES):
            raise SetupError("The serving login must not be a superuser, own the tables or have BYPASSRLS.")
        await login.execute(_settings("CURRENT_USER"))
    finally:
        await login.close()
