"""However a statement or a transaction ends, the next one gets a sound connection."""

import asyncio
from uuid import uuid4

import pytest
from claimboard.domain.callers import Caller
from claimboard.persistence.engine.database import Contention, Database, Disconnected, Session
from claimboard.persistence.engine.statements import Statement, constant
from sqlalchemy import func
from streams import until

BACKEND = Statement(func.pg_backend_pid())
TRANSACTION = Statement(func.txid_current())
LOSE = Statement(func.require_current(constant(0) == constant(1)))
SLEEP = Statement(func.pg_sleep(constant(20)))
STATE = "SELECT coalesce(wait_event, state) FROM pg_stat_activity WHERE pid = $1"


@pytest.fixture
async def session(serving_url):
    async with Database.connect(serving_url, pool_size=1) as database:
        yield Session(database, Caller(str(uuid4())))


async def in_transaction(session, *statements):
    async with session.atomic():
        await session.begin()
        return [await session.run(statement) for statement in statements]


async def test_statements_share_a_transaction_only_after_begin(session):
    first, second = await in_transaction(session, TRANSACTION, TRANSACTION)
    assert first == second < await session.run(TRANSACTION) < await session.run(TRANSACTION)


async def test_a_lone_statement_is_all_that_is_sent(session, sql):
    backend = await session.run(BACKEND)
    await until(lambda: session.database.checkouts._engine.pool.checkedin())
    last = await sql.fetchrow("SELECT state, query FROM pg_stat_activity WHERE pid = $1", backend)
    assert tuple(last) == ("idle", BACKEND.sql)
    assert await session.run(BACKEND) == backend


async def test_a_failed_transaction_is_rolled_back_and_its_connection_kept(session):
    backend = await session.run(BACKEND)
    with pytest.raises(Contention):
        await in_transaction(session, LOSE)
    assert await in_transaction(session, BACKEND) == [backend]


@pytest.mark.parametrize("rest", [[], [BACKEND]], ids=["at the commit", "at a statement"])
async def test_a_connection_lost_within_a_transaction_is_replaced(session, sql, rest):
    with pytest.raises(Disconnected):
        async with session.atomic():
            await session.begin()
            await sql.execute("SELECT pg_terminate_backend($1, 5000)", await session.run(BACKEND))
            for statement in rest:
                await session.run(statement)
    assert await in_transaction(session, BACKEND)


@pytest.mark.parametrize("run", [Session.run, in_transaction])
async def test_hanging_up_stops_the_statement(session, sql, run):
    backend = await session.run(BACKEND)
    call = asyncio.create_task(run(session, SLEEP))
    while await sql.fetchval(STATE, backend) != "PgSleep":
        await asyncio.sleep(0.01)
    call.cancel()
    await asyncio.wait([call])
    assert await sql.fetchval(STATE, backend) != "PgSleep"
    assert await in_transaction(session, BACKEND) != [backend]


@pytest.mark.parametrize("run", [Session.run, in_transaction])
async def test_a_silent_database_counts_as_gone(session, monkeypatch, run):
    monkeypatch.setattr("claimboard.persistence.engine.database._SILENCE_SECONDS", 0.5)
    with pytest.raises(Disconnected):
        await run(session, Statement(func.pg_sleep(constant(2))))
    assert await in_transaction(session, BACKEND)
