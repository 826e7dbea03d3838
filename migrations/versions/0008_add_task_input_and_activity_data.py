"""Tasks have input, and activities have data."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("activities", sa.Column("data", sa.JSON(), nullable=True))
    op.add_column("tasks", sa.Column("input", sa.JSON(), nullable=True))
