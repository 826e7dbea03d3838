"""What has been imported."""

# Alembic loads this file by its path, so the import cannot be relative.
from claimboard.migrations import scripts  # pyright: ignore[reportMissingImports]

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    scripts.run("0003_imports.sql")
