"""A plan made for an empty table must not outlive a bulk load."""

import asyncpg
from claimboard.persistence.engine import setup
from claimboard.resolvers.workspace.workspaces import create_workspace
from claimboard.server.api import API
from claimboard.server.app import create_app
from claimboard.server.settings import Settings
from clients import Client


async def test_a_bulk_write_leaves_its_tables_analysed(empty_database_url, aiohttp_client):
    http = await aiohttp_client(create_app(Settings(background_jobs=False), await setup.prepare(empty_database_url)))
    admin = Client(http, (await create_workspace(http.app[API].database, "Tests"))["token"], None, None)
    drafts = [{"title": "Step", "ref": str(n), "blockedByRefs": [str(n - 1)] if n else []} for n in range(1_000)]
    await admin.do("taskCreateMany", select="replayed", tasks=drafts)

    owner = await asyncpg.connect(empty_database_url)
    known = await owner.fetch("SELECT reltuples FROM pg_class WHERE relname IN ('tasks', 'dependencies') ORDER BY 1")
    await owner.close()
    assert [row[0] for row in known] == [999, 1_000]
