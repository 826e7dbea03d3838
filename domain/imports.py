"""The lists of an import's batch, each named after its table."""

from typing import Literal, get_args

# Entries refer only to their own list and earlier ones, a task's outcome aside.
Kind = Literal["agents", "teams", "records", "tasks", "attempts", "approvals", "activities", "usage_entries"]
KINDS: tuple[Kind, ...] = get_args(Kind)
# These come within their task, or on their own if there are too many for one batch.
HISTORY: tuple[Kind, ...] = ("attempts", "approvals")
