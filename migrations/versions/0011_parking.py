"""Tasks that cannot be offered yet are parked out of the queue's way."""

# Alembic loads this file by its path, so the import cannot be relative.
from claimboard.migrations import scripts  # pyright: ignore[reportMissingImports]

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    scripts.run("0011_parking.sql")
