"""Opens connections, from the URLs that hosts hand out, directly or through a pooler."""

from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg

CONNECT_SECONDS = 5
# Meant for other clients. asyncpg would pass them to PostgreSQL, which would refuse them.
_FOREIGN_PARAMETERS = {"connect_timeout", "connection_limit", "pgbouncer", "pool_timeout", "supa"}


async def connect(url: str, *, prepares: bool = False, **options: Any) -> Any:
    parts = urlsplit(url)
    parameters = {name: value for name, value in parse_qsl(parts.query) if name not in _FOREIGN_PARAMETERS}
    if parameters.pop("channel_binding", None) == "require":
        raise ValueError("channel_binding=require is not supported; use sslmode=verify-full in its place")
    return await asyncpg.connect(
        f"{parts.scheme.partition('+')[0]}://{parts.netloc}{parts.path}?{urlencode(parameters)}",
        timeout=CONNECT_SECONDS,
        statement_cache_size=300 if prepares else 0,
        max_cacheable_statement_size=100_000,
        max_cached_statement_lifetime=0,
        server_settings={"TimeZone": "UTC", "application_name": "claimboard"},
        **options,
    )


async def is_pooled(connection: Any) -> bool:
    """A pooler makes up the process id that it announces."""
    return await connection.fetchval("SELECT pg_backend_pid()") != connection.get_server_pid()
