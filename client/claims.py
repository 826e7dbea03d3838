"""Writes by a claim's owner."""

from dataclasses import dataclass

from ..domain.vocabulary import ErrorCode, Input, Row
from .connection import Connection, Mutation, Refused


@dataclass
class HeldClaim:
    connection: Connection
    task_id: str
    id: str
    revision: int

    async def write(self, mutation: Mutation, given: Input) -> Row:
        """Gives the task, of which `mutation` must select `revision`."""
        while True:
            held = {"id": self.task_id, "claimId": self.id, "expectedRevision": self.revision}
            try:
                task = (await self.connection.write(mutation, held | given))["task"]
            except Refused as refusal:
                if refusal.code != ErrorCode.REVISION_CONFLICT:
                    raise
                # The claim is checked before the revision, and a claimed task cannot be edited.
                # So the claim stands, and all that happened is that its owner renewed it from elsewhere.
                self.revision = refusal.details["currentRevision"]
            else:
                self.revision = task["revision"]
                return task
