"""Contacts, organisations and projects."""

from ...domain.forms import form
from ...domain.refusals import InvalidState, NotFound
from ...domain.search import fold
from ...domain.validation import never_null, uuid
from ...domain.vocabulary import EventType, Input, Row
from ...persistence import tables
from ...persistence.engine import lookups
from ..core import results
from ..core.results import Result
from ..core.writes import WORKERS, Write, mutation, new_id
from ..tasks.revisions import require_revision

_AS_GIVEN = ("id", "type", "name", "description", "external_ref", "created_at", "updated_at", "archived_at")


@mutation(WORKERS, form())
async def create_record(write: Write, given: Input) -> Result:
    await lookups.touch(write.session)
    record = add(write, given | {"id": new_id(), "created_at": write.now, "updated_at": write.now})
    return results.stored("RecordPayload", record=results.shown("Record", record))


def add(write: Write, given: Input) -> Row:
    record: Row = {name: given.get(name) for name in _AS_GIVEN}
    record |= {"revision": given.get("revision", 1), "name_key": fold(given["name"])}
    write.effects.insert(tables.records, record)
    write.event(EventType.RECORD_CREATED, record_id=record["id"], revision=record["revision"])
    return record


@mutation(WORKERS, form(id=uuid, changes=form(never_null("name"))))
async def update_record(write: Write, given: Input) -> Result:
    record = await _at_revision(write, given, archived=False, otherwise="is archived. Restore it first")
    return _revise(write, record, given["changes"], EventType.RECORD_UPDATED)


@mutation(WORKERS, form(id=uuid))
async def archive_record(write: Write, given: Input) -> Result:
    record = await _at_revision(write, given, archived=False, otherwise="is already archived. There is nothing to do")
    return _revise(write, record, {"archived_at": write.now}, EventType.RECORD_ARCHIVED)


@mutation(WORKERS, form(id=uuid))
async def restore_record(write: Write, given: Input) -> Result:
    record = await _at_revision(write, given, archived=True, otherwise="is not archived. There is nothing to do")
    return _revise(write, record, {"archived_at": None}, EventType.RECORD_RESTORED)


async def _at_revision(write: Write, given: Input, *, archived: bool, otherwise: str) -> Row:
    row = await lookups.row(write.session, tables.records, id=given["id"])
    if row is None:
        raise NotFound("record")
    record = results.shown("Record", row)
    require_revision(record, given)
    if bool(record["archived_at"]) != archived:
        raise InvalidState(f"The record {otherwise}.", current=record)
    return record


def _revise(write: Write, record: Row, changes: Input, event: EventType) -> Result:
    values = changes | {"revision": record["revision"] + 1, "updated_at": write.now}
    values["name_key"] = fold(changes.get("name", record["name"]))
    write.effects.update_unchanged(tables.records, values, id=record["id"], revision=record["revision"])
    changed = [name for name, value in changes.items() if value != record[name]]
    write.event(event, changed, record_id=record["id"], revision=values["revision"])
    return results.stored("RecordPayload", record=record | values)
