"""Contacts, organisations and projects."""

from ...domain.refusals import InvalidState
from ...domain.rows import RecordRow, changed_columns
from ...domain.search import fold
from ...domain.validation import uuid
from ...domain.vocabulary import EventType
from ...persistence import tables
from ...persistence.engine import lookups
from ...schema.core.arguments import RevisionInput
from ...schema.core.inputs import changed_values, initial_values
from ...schema.core.objects import shown
from ...schema.payloads import RecordPayload
from ...schema.tasks.settable import RecordContent
from ...schema.tasks.types import Record
from ...schema.workspace.inputs import RecordCreateInput, RecordUpdateInput
from ..core.writes import WORKERS, Write, new_id, transition
from ..tasks.revisions import revision_conflict


@transition("create_record", WORKERS)
async def create_record(write: Write, input: RecordCreateInput) -> RecordPayload:
    await lookups.touch(write.session)
    values: RecordRow = {
        "id": new_id(),
        "type": input.type,
        "revision": 1,
        "created_at": write.now,
        "updated_at": write.now,
    }
    return RecordPayload(record=shown(Record, add(write, input, values)))


def add(write: Write, content: RecordContent, values: RecordRow) -> RecordRow:
    record = tables.records.blank | values | {"name_key": fold(content.name)}
    record.update(initial_values(RecordContent, content))
    write.effects.insert(tables.records, record)
    write.event(EventType.RECORD_CREATED, {"record_id": record["id"], "revision": record["revision"]})
    return record


@transition("update_record", WORKERS, id=uuid)
async def update_record(write: Write, input: RecordUpdateInput) -> RecordPayload:
    record = await _at_revision(write, input, archived=False, otherwise="is archived. Restore it first")
    return _revise(write, record, changed_values(RecordContent, input.changes), EventType.RECORD_UPDATED)


@transition("archive_record", WORKERS, id=uuid)
async def archive_record(write: Write, input: RevisionInput) -> RecordPayload:
    record = await _at_revision(write, input, archived=False, otherwise="is already archived. There is nothing to do")
    return _revise(write, record, {"archived_at": write.now}, EventType.RECORD_ARCHIVED)


@transition("restore_record", WORKERS, id=uuid)
async def restore_record(write: Write, input: RevisionInput) -> RecordPayload:
    record = await _at_revision(write, input, archived=True, otherwise="is not archived. There is nothing to do")
    return _revise(write, record, {"archived_at": None}, EventType.RECORD_RESTORED)


async def _at_revision(write: Write, input: RevisionInput, *, archived: bool, otherwise: str) -> RecordRow:
    record = await write.existing(tables.records, {"id": input.id}, "record")
    if record["revision"] != input.expected_revision:
        raise revision_conflict(shown(Record, record), input)
    if bool(record["archived_at"]) != archived:
        raise InvalidState(f"The record {otherwise}.", current=shown(Record, record))
    return record


def _revise(write: Write, record: RecordRow, changes: RecordRow, event: EventType) -> RecordPayload:
    values = changes | {"revision": record["revision"] + 1, "updated_at": write.now}
    values["name_key"] = fold(changes.get("name", record["name"]))
    write.effects.update_unchanged(tables.records, values, {"id": record["id"], "revision": record["revision"]})
    write.event(event, {"record_id": record["id"], "revision": values["revision"]}, changed_columns(record, changes))
    return RecordPayload(record=shown(Record, record | values))
