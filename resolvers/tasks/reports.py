"""Progress and output. Unlike other writes, a report has no key, revision or stored event."""

from contextlib import suppress

from ...domain.rows import ReportRow
from ...domain.vocabulary import AttemptState
from ...persistence import reports
from ...persistence.engine.database import Contention
from ...schema.core.inputs import checked
from ...schema.core.objects import shown
from ...schema.payloads import AttemptPayload
from ...schema.tasks.claim_inputs import AttemptReportInput
from ...schema.tasks.types import Attempt
from ..core.context import Context
from ..core.writes import WORKERS, Write, new_id
from . import attempts
from .revisions import find_task


async def report(context: Context, sent: AttemptReportInput) -> AttemptPayload:
    WORKERS(context.caller, sent)
    input = checked(sent)
    values: ReportRow = {"id": new_id()}
    if input.has("progress"):
        values["progress"] = input.progress or None
    if input.has("output"):
        values["output"] = input.output
    while True:
        with suppress(Contention):
            if attempt := await reports.store(context.session, input.id, input.claim_id, values):
                return AttemptPayload(attempt=shown(Attempt, {**attempt, "state": AttemptState.ACTIVE}))
            # This refuses, unless a renewal has just committed.
            write = Write(context.session)
            await attempts.require_held(write, await find_task(write, input.id), input.claim_id)
