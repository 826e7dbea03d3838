import asyncio
from urllib.parse import urlsplit
from uuid import uuid4

import asyncpg
import pytest
from claimboard.persistence.engine import setup
from claimboard.persistence.tables import metadata
from sqlalchemy import create_mock_engine

DEFINITIONS = """
    WITH ours AS (SELECT oid, relname FROM pg_class WHERE relnamespace = $1::text::regnamespace AND relname = ANY($2))
    SELECT concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attnotnull, attcollation, attidentity)
        FROM ours JOIN pg_attribute ON attrelid = oid WHERE attnum > 0 AND NOT attisdropped
    UNION ALL SELECT concat_ws(' ', relname, conname, pg_get_constraintdef(c.oid))
        FROM ours JOIN pg_constraint c ON conrelid = ours.oid
    UNION ALL SELECT pg_get_indexdef(indexrelid, 0, true) FROM ours JOIN pg_index ON indrelid = oid
"""


async def definitions(connection, schema):
    await connection.execute(f"SET search_path = {schema}, public")
    return {row[0] for row in await connection.fetch(DEFINITIONS, schema, list(metadata.tables))}


@pytest.fixture
async def empty(empty_database_url):
    connection = await asyncpg.connect(empty_database_url)
    yield connection
    await connection.close()


@pytest.fixture
async def owner_url(sql, empty_database_url):
    async def create(powers):
        name, parts = f"owner_{uuid4().hex}", urlsplit(empty_database_url)
        await sql.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'secret' {powers}")
        await sql.execute(f"ALTER DATABASE {parts.path[1:]} OWNER TO {name}")
        return parts._replace(netloc=f"{name}:secret@").geturl()

    return create


async def test_migrations_make_the_tables_that_the_code_declares(empty_database_url, empty):
    await setup.prepare(empty_database_url)
    statements = ["CREATE SCHEMA declared", "SET search_path = declared, public"]
    engine = create_mock_engine("postgresql://", lambda ddl, *_, **__: statements.append(str(ddl.compile(engine))))
    metadata.create_all(engine, checkfirst=False)
    await empty.execute(";".join(statements))
    declared = await definitions(empty, "declared")
    assert len(declared) > 200
    assert await definitions(empty, "public") == declared


async def test_servers_that_start_at_once_or_again_agree(empty_database_url):
    urls = await asyncio.gather(*(setup.prepare(empty_database_url) for _ in range(4)))
    assert set(urls) == {await setup.prepare(empty_database_url)}


async def test_a_newer_database_is_refused(empty_database_url, empty):
    await setup.prepare(empty_database_url)
    await empty.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(setup.SetupError, match="newer Claimboard"):
        await setup.prepare(empty_database_url)


async def test_the_serving_login_can_be_given_directly(empty_database_url):
    serving_url = await setup.prepare(empty_database_url)
    assert await setup.prepare(serving_url) == serving_url


async def test_a_login_that_escapes_the_policies_is_refused(empty_database_url, empty):
    login = urlsplit(await setup.prepare(empty_database_url)).username
    await empty.execute(f"ALTER ROLE {login} BYPASSRLS")
    with pytest.raises(setup.SetupError, match="BYPASSRLS"):
        await setup.prepare(empty_database_url)


async def test_an_owner_who_may_create_roles_needs_no_superuser(owner_url):
    url = await owner_url("CREATEROLE")
    assert urlsplit(await setup.prepare(url)).username.endswith("_server")


async def test_an_owner_who_may_not_is_given_the_sql_to_run(owner_url, empty):
    url = await owner_url("")
    with pytest.raises(setup.SetupError) as stopped:
        await setup.prepare(url)
    await empty.execute(str(stopped.value).split("\n\n")[1].replace("claimboard_server", "by_hand"))
    by_hand = urlsplit(url)._replace(netloc="by_hand:choose%20a%20password@").geturl()
    assert await setup.prepare(by_hand) == by_hand


async def test_default_privileges_give_other_roles_nothing(empty_database_url, empty):
    outsider, reader = (f"role_{uuid4().hex}" for _ in range(2))
    await empty.execute(f"CREATE ROLE {outsider} BYPASSRLS; CREATE ROLE {reader} IN ROLE pg_read_all_data")
    for kind in ("TABLES", "SEQUENCES", "FUNCTIONS"):
        await empty.execute(f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {kind} TO {outsider}, PUBLIC")
    async with setup.transaction(empty_database_url) as owner:
        await owner.run_sync(setup.upgrade, "0003")
    await empty.execute("INSERT INTO server_login VALUES ('exposed')")

    assert "exposed" not in await setup.prepare(empty_database_url)
    reachable = """
        SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
            AND has_table_privilege($1, oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')
        UNION ALL SELECT proname FROM pg_proc WHERE prosecdef AND has_function_privilege($1, oid, 'EXECUTE')
    """
    assert await empty.fetch(reachable, outsider) == []
    await empty.execute(f"SET ROLE {reader}")
    assert await empty.fetch("SELECT * FROM server_login") == []
