"""${message}"""

import sqlalchemy as sa
from alembic import op
${imports if imports else ""}

revision = "${up_revision}"
down_revision = "${down_revision}"


# Review what was generated, then delete this comment. There is no downgrade: to go back, restore a backup.
# - Write by hand: changes to a CHECK's condition, an index's WHERE, a collation or a primary key; functions; changes
#   to rows; and renames, which are generated as a drop and an add. tests/migrations compares the tables in full.
# - A new table needs `CALL isolate_by_workspace('name')` for row-level security, which autogenerate adds.
# - The serving login is granted new tables automatically. A function that runs as the owner must be revoked from
#   PUBLIC here, and listed in persistence/engine/privileges.py.
def upgrade() -> None:
    ${upgrades if upgrades else "pass"}
