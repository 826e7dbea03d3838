"""What a worker is told to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .generated.inputs import TaskFilter

# In the command's environment.
TASK_ID, CLAIM_ID = "CLAIMBOARD_TASK_ID", "CLAIMBOARD_CLAIM_ID"


@dataclass(frozen=True)
class Orders:
    command: Sequence[str]
    # Added to the command's environment.
    variables: dict[str, str]
    filter: TaskFilter
    concurrency: int
    lease_seconds: int
    backoff_seconds: int
    handoff_chars: int
    until_empty: bool
    # For output that the board does not take.
    output_dir: Path
