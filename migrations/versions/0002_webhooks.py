"""Webhooks and their deliveries."""

# Alembic loads this file by its path, so the import cannot be relative.
from claimboard.migrations import scripts  # pyright: ignore[reportMissingImports]

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    scripts.run("0002_webhooks.sql")
