"""Webhooks have a format and mentions."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("webhooks", sa.Column("format", sa.Text(), nullable=False, server_default="STANDARD"))
    op.add_column("webhooks", sa.Column("mentions", postgresql.ARRAY(sa.Text()), nullable=False, server_default="{}"))
    op.create_check_constraint(op.f("webhooks_known_format"), "webhooks", "format = ANY('{STANDARD,SLACK}')")
