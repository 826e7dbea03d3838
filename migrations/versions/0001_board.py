"""Workspaces, tasks, claims, records, activities, usage and events."""

# Alembic loads this file by its path, so the import cannot be relative.
from claimboard.migrations import scripts  # pyright: ignore[reportMissingImports]

revision = "0001"
down_revision = None


def upgrade() -> None:
    scripts.run("0001_tables.sql", "0001_functions.sql")
