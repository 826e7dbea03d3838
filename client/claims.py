"""Writes by a claim's owner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict, TypeVar

from ..domain.vocabulary import ErrorCode
from .connection import Connection, Refused
from .generated.worker import Task_revision
from .operations import WithTask, WriteOperation

Task = TypeVar("Task", bound=Task_revision)


class Held(TypedDict):
    """What every write by a claim's owner has to say."""

    id: str
    claimId: str
    expectedRevision: int


@dataclass
class HeldClaim:
    connection: Connection
    task_id: str
    id: str
    revision: int

    async def write(self, operation: Callable[[Held], WriteOperation[WithTask[Task]]]) -> Task:
        while True:
            held = Held(id=self.task_id, claimId=self.id, expectedRevision=self.revision)
            try:
                task = (await self.connection.write(operation(held)))["task"]
            except Refused as refusal:
                if refusal.code != ErrorCode.REVISION_CONFLICT:
                    raise
                # The claim is checked before the revision, and a claimed task cannot be edited.
                # So the claim stands, and all that happened is that its owner renewed it from elsewhere.
                self.revision = refusal.details["currentRevision"]
            else:
                self.revision = task["revision"]
                return task
