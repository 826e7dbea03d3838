"""What lies behind the API: a workspace's rows, and locks on them."""

import asyncio
from contextlib import asynccontextmanager

from claimboard.persistence.tables import metadata

# A number is taken before the write is decided, and gaps are allowed. Events move into the feed by themselves.
# A restore spreads the same counts over other rows.
_NOT_COMPARED = ("task_numbers", "pending_events", "events", "feeds", "task_counts")
_COMPARED = [name for name in metadata.tables if name not in _NOT_COMPARED]
_EVENTS = [f"SELECT 'event ' || id FROM {name} WHERE workspace_id = $1" for name in ("pending_events", "events")]

# Sessions that wait for a lock. A group's commit gives up sooner, and its writes then queue again one by one.
BLOCKED = "SELECT count(DISTINCT pid) FROM pg_locks WHERE waitstart < clock_timestamp() - interval '60 ms'"


def tenant_column(table):
    return "id" if table == "workspaces" else "workspace_id"


async def stored_rows(sql, client):
    """Every row of the client's workspace, as one text."""
    each = [f"SELECT '{name} ' || t::text FROM {name} t WHERE {tenant_column(name)} = $1" for name in _COMPARED]
    rows = await sql.fetch(" UNION ALL ".join(each + _EVENTS) + " ORDER BY 1", client.workspace_id)
    return "\n".join(row[0] for row in rows)


@asynccontextmanager
async def row_locked(sql, table, row):
    async with sql.transaction():
        await sql.execute(f"SELECT FROM {table} WHERE id = $1 FOR NO KEY UPDATE", row["id"])
        yield


async def until_blocked(sql, *requests):
    """Starts the requests, and returns their futures once each is waiting for a lock or has been answered."""
    futures = [asyncio.ensure_future(request) for request in requests]
    async with asyncio.timeout(30):
        while await sql.fetchval(BLOCKED) < sum(not future.done() for future in futures):
            pass
    return futures


async def tables_holding(sql, text):
    names = [row[0] for row in await sql.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    assert "tasks" in names
    search = "SELECT count(*) FROM {} AS whole WHERE whole::text ILIKE $1"
    return [name for name in names if await sql.fetchval(search.format(name), f"%{text}%")]
