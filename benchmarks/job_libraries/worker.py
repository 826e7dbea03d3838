"""Fills a job library's queue with jobs that do nothing, and prints how many seconds one worker took to empty it."""

import logging
import sys
import time

import asyncpg
import procrastinate
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager
from pgqueuer.domain.types import QueueExecutionMode

CONCURRENCY = 16


async def with_procrastinate(url, jobs, done):
    connector = procrastinate.PsycopgConnector(conninfo=url, min_size=CONCURRENCY, max_size=CONCURRENCY)
    app = procrastinate.App(connector=connector)

    @app.task(name="nothing")
    async def nothing():
        done.append(None)

    async with app.open_async():
        if not await app.check_connection_async():
            await app.schema_manager.apply_schema_async()
        await nothing.batch_defer_async(*[{}] * jobs)
        started = time.perf_counter()
        await app.run_worker_async(wait=False, concurrency=CONCURRENCY)
        return time.perf_counter() - started


async def with_pgqueuer(url, jobs, done, batch_size):
    connection = await asyncpg.connect(url)
    queries = Queries(AsyncpgDriver(connection))
    if not await connection.fetchval("SELECT to_regclass('pgqueuer')"):
        await queries.install()
    manager = QueueManager(queries)

    @manager.entrypoint("nothing")
    async def nothing(_job):
        done.append(None)

    await queries.enqueue(["nothing"] * jobs, [None] * jobs, [0] * jobs)
    started = time.perf_counter()
    await manager.run(batch_size=batch_size, mode=QueueExecutionMode.drain)
    return time.perf_counter() - started


def main(url, jobs, library, *options):
    done, drain = [], {"procrastinate": with_procrastinate, "pgqueuer": with_pgqueuer}[library]
    seconds = uvloop.run(drain(url, int(jobs), done, *map(int, options)))
    assert len(done) == int(jobs), f"{library} ran {len(done)} of {jobs} jobs"
    print(seconds)


if __name__ == "__main__":
    # Procrastinate warns of an app that is made in a script, which matters only if other modules import it.
    logging.disable(logging.WARNING)
    main(*sys.argv[1:])
