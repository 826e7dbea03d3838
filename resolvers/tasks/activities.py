"""Notes and outcomes: appended, never edited, and redacted when they must be."""

from collections.abc import Iterable

from ...domain import limits
from ...domain.callers import Caller
from ...domain.forms import form
from ...domain.refusals import Forbidden, InvalidState, NotFound, Problem
from ...domain.validation import refuse_any, uuid
from ...domain.vocabulary import ActivityType, EventType, Input, Role, Row
from ...persistence import tables, tasks
from ...persistence.engine import lookups
from ..core import results
from ..core.results import Result
from ..core.writes import WORKERS, Write, mutation, new_id
from . import references
from .revisions import invalid_state


def _may_append(caller: Caller, given: Input) -> None:
    if not caller.sees_only_own_tasks:
        WORKERS(caller, given)
    elif given["type"] != ActivityType.NOTE or given.get("records"):
        raise Forbidden("A requester may add only notes, and only to their own tasks.")


def _has_subjects(given: Input) -> Iterable[Problem]:
    if not 0 < len(given.get("task_ids") or ()) + len(given.get("records") or ()) <= limits.ACTIVITY_SUBJECTS:
        yield "taskIds", f"together with records, must have from 1 to {limits.ACTIVITY_SUBJECTS} entries"


@mutation(_may_append, form(_has_subjects))
async def append_activity(write: Write, given: Input) -> Result:
    refs, links = given.get("task_ids") or [], given.get("records") or []
    found = await tasks.find_many(write.session, refs)
    records = await lookups.by_id(write.session, tables.records, [link["id"] for link in links])
    for task in found.values():
        if task["archived_at"] and (whole := await tasks.find(write.session, task["id"])):
            raise invalid_state(write, whole, f"Task #{task['number']} is archived. Restore it first.")
    unknown = [(f"taskIds.{index}", references.NO_SUCH_TASK) for index, ref in enumerate(refs) if ref not in found]
    refuse_any([*unknown, *references.link_problems(links, records, "records")])
    about = list({found[ref]["id"]: found[ref] for ref in refs}.values())
    return results.of_activity(add(write, given["type"], given, about, [link["id"] for link in links]))


def add(write: Write, type_: ActivityType, content: Input, about: list[Row], record_ids: list[str]) -> str:
    held = next((task for task in about if results.holds_claim(write.caller, task, write.now)), None)
    written = {"type": type_, "body": content["body"], "source_refs": content.get("source_refs") or []}
    context = {"id": new_id(), "attempt_id": held and held["claim_id"], "record_ids": record_ids}
    return store(write, written | context, about)


def store(write: Write, given: Row, about: list[Row]) -> str:
    activity: Row = {"author_id": write.caller.id, "created_at": write.now, "source_refs": [], "record_ids": []}
    activity |= given | {"task_ids": [task["id"] for task in about]}
    write.effects.insert(tables.activities, activity)
    _put_on_timelines(write, activity, about)
    return activity["id"]


async def extend(write: Write, activity: Row, about: list[Row], attempt_id: str | None) -> None:
    """For an imported activity, some of whose tasks arrive after it."""
    task_ids = [*activity["task_ids"], *(task["id"] for task in about)]
    values = {"task_ids": task_ids, "attempt_id": activity["attempt_id"] or attempt_id}
    write.effects.update(tables.activities, values, id=activity["id"])
    _put_on_timelines(write, activity | {"record_ids": []}, about)
    # At once, since gathered updates would each add a clause to one statement.
    await write.effects.apply()


def _put_on_timelines(write: Write, activity: Row, about: list[Row]) -> None:
    entry = {"activity_id": activity["id"], "created_at": activity["created_at"]}
    for task in about:
        write.effects.insert(tables.activity_tasks, entry | {"subject_id": task["id"]})
    for record_id in activity["record_ids"]:
        write.effects.insert(tables.activity_records, entry | {"subject_id": record_id})
    _announce(write, EventType.ACTIVITY_APPENDED, activity, about)


@mutation(WORKERS, form(id=uuid))
async def redact_activity(write: Write, given: Input) -> Result:
    activity = await lookups.row(write.session, tables.activities, id=given["id"])
    if activity is None:
        raise NotFound("activity")
    if write.caller.role != Role.ADMIN and activity["author_id"] != write.caller.id:
        raise Forbidden("Only its author or an admin may redact an activity. Ask one of them.")
    # A reason can itself say too much, so an admin may replace it.
    rewords = write.caller.role == Role.ADMIN and given["reason"] != activity["redaction_reason"]
    if activity["redacted_at"] and not rewords:
        current = results.shown("Activity", {"id": activity["id"]})
        raise InvalidState("The activity is already redacted. There is nothing to do.", current=current)
    fact = {"redacted_at": write.now, "redacted_by_id": write.caller.id, "redaction_reason": given["reason"]}
    erased: Row = {"body": None, "source_refs": []}
    write.effects.update_unchanged(
        tables.activities, erased | fact, id=activity["id"], redacted_at=activity["redacted_at"]
    )
    found = await tasks.find_many(write.session, activity["task_ids"])
    _announce(write, EventType.ACTIVITY_REDACTED, activity, [found[i] for i in activity["task_ids"] if i in found])
    return results.of_activity(activity["id"])


def require_still_unredacted(write: Write, activity: Row) -> None:
    """Changes nothing, but makes the write commit only while the activity has its body."""
    write.effects.update_unchanged(tables.activities, {"redacted_at": None}, id=activity["id"], redacted_at=None)


def _announce(write: Write, event: EventType, activity: Row, about: list[Row]) -> None:
    """One event for each subject, so that each task's history and each record's is whole."""
    for task in about:
        write.task_event(event, task, subject_id=activity["id"])
    for record_id in activity["record_ids"]:
        write.event(event, record_id=record_id, subject_id=activity["id"])
