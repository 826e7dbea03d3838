from ...domain import rows
from .columns import tenant_table

# What each imported thing was called where it came from. Apart from `tasks`, so that claims pay nothing for it.
# `subject_id` has no foreign key, since it may be in any table. A deleted subject counts as never imported.
imports = tenant_table("imports", rows.ImportRow, key=["source", "kind", "external_id"])
