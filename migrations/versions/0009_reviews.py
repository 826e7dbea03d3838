"""Reviews, questions, instructions, reports and resources."""

# Alembic loads this file by its path, so the import cannot be relative.
from claimboard.migrations import scripts  # pyright: ignore[reportMissingImports]

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    scripts.run("0009_reviews.sql")
