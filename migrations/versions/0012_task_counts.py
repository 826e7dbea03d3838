"""Tasks are counted as they are written, and each status is indexed in order of priority."""

# Alembic loads this file by its path, so the import cannot be relative.
from claimboard.migrations import scripts  # pyright: ignore[reportMissingImports]

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    scripts.run("0012_task_counts.sql")
