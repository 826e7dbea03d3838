"""Keeps plans fit for tables that grow faster than autovacuum notices.

A plan made while a table is tiny may read all of it, and lasts until the table is analysed. Autovacuum takes up to a
minute to do that, in which a bulk load can make such a plan take minutes.
"""

from sqlalchemy import func

from .database import Session
from .statements import Statement

_ANALYZE_OUTGROWN = Statement(func.analyze_outgrown_tables())


async def keep_up(session: Session) -> None:
    await session.run(_ANALYZE_OUTGROWN)
