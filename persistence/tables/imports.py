from sqlalchemy import Text

from .columns import Id, Key, Word, required, tenant_table

# What each imported thing was called where it came from. Apart from `tasks`, so that claims pay nothing for it.
imports = tenant_table(
    "imports",
    required("source", Key),
    required("kind", Word),
    required("external_id", Key),
    # No foreign key, since it may be in any of several tables. If it has been deleted, it counts as never imported.
    required("subject_id", Id),
    # Of the entry as it was sent, to tell whether a later one differs.
    required("fingerprint", Text),
    key=["source", "kind", "external_id"],
)
