"""Notes and outcomes: appended, never edited, and redacted when they must be."""

from ...domain.callers import Caller
from ...domain.refusals import Forbidden, InvalidState
from ...domain.rows import ActivityRow, TaskRow, TimelineRow
from ...domain.validation import refuse_any
from ...domain.vocabulary import ActivityType, EventType, Role, TaskRef
from ...persistence import recall, tables, tasks
from ...persistence.engine import lookups
from ...schema.core.inputs import initial_values
from ...schema.core.objects import shown
from ...schema.payloads import ActivityPayload
from ...schema.tasks.inputs import ActivityAppendInput, ActivityRedactInput, OutcomeInput
from ...schema.tasks.settable import ActivityContent
from ...schema.tasks.types import Activity
from ..core.writes import WORKERS, Write, new_id, transition
from . import instructions, references, reviews
from .results import holds_claim
from .revisions import require_unarchived

_ERASED: ActivityRow = initial_values(ActivityContent) | {"body": None}
_EMPTY = tables.activities.blank | _ERASED | {"record_ids": []}


def _may_append(caller: Caller, input: ActivityAppendInput) -> None:
    if not caller.sees_only_own_tasks:
        WORKERS(caller, input)
    elif input.type == ActivityType.TASK_OUTCOME or input.records:
        raise Forbidden("A requester may add only notes and instructions, and only to their own tasks.")


@transition("append_activity", _may_append)
async def append_activity(write: Write, input: ActivityAppendInput) -> ActivityPayload:
    refs, links = input.task_ids or [], input.records or []
    record_ids: list[str] = [link.id for link in links]
    recalled = write.recalled(refs[0]) if len(refs) == 1 else None
    found: dict[TaskRef, TaskRow] = {refs[0]: recalled} if recalled else await tasks.find_many(write.session, refs)
    records = await lookups.by_id(write.session, tables.records, record_ids)
    for task in found.values():
        if task["archived_at"] and (whole := await tasks.find(write.session, task["id"])):
            require_unarchived(write, whole)
    unknown = [(f"taskIds.{index}", references.NO_SUCH_TASK) for index, ref in enumerate(refs) if ref not in found]
    refuse_any([*unknown, *references.link_problems(links, records, "records")])
    about = list({found[ref]["id"]: found[ref] for ref in refs}.values())
    activity = add(write, input.type, input, about, record_ids)
    for task in about if input.type == ActivityType.INSTRUCTION else ():
        reviews.require_may_instruct(write, task)
        await instructions.deliver(write, task, activity["id"])
    if recalled and input.type != ActivityType.INSTRUCTION:
        recall.put_back(write.session, recalled, activity)
    return ActivityPayload(activity=shown(Activity, activity))


def add(
    write: Write, type_: ActivityType, input: OutcomeInput, about: list[TaskRow], record_ids: list[str]
) -> ActivityRow:
    held = next((task["claim_id"] for task in about if holds_claim(write.caller, task, write.now)), None)
    activity: ActivityRow = initial_values(ActivityContent, input)
    activity |= {"id": new_id(), "type": type_, "body": input.body, "attempt_id": held, "record_ids": record_ids}
    return store(write, activity, about)


def store(write: Write, values: ActivityRow, about: list[TaskRow]) -> ActivityRow:
    activity = _EMPTY | {"author_id": write.agent_id, "created_at": write.now} | values
    activity["task_ids"] = [task["id"] for task in about]
    write.effects.insert(tables.activities, activity)
    _put_on_timelines(write, activity, about)
    return activity


async def extend(write: Write, activity: ActivityRow, about: list[TaskRow], attempt_id: str | None) -> None:
    """For an imported activity, some of whose tasks arrive after it."""
    task_ids = [*activity["task_ids"], *(task["id"] for task in about)]
    values: ActivityRow = {"task_ids": task_ids, "attempt_id": activity["attempt_id"] or attempt_id}
    write.effects.update(tables.activities, values, {"id": activity["id"]})
    _put_on_timelines(write, activity | {"record_ids": []}, about)
    # At once, since gathered updates would each add a clause to one statement.
    await write.effects.apply()


def _put_on_timelines(write: Write, activity: ActivityRow, about: list[TaskRow]) -> None:
    entry: TimelineRow = {"activity_id": activity["id"], "created_at": activity["created_at"]}
    for task in about:
        write.effects.insert(tables.activity_tasks, entry | {"subject_id": task["id"]})
    for record_id in activity["record_ids"]:
        write.effects.insert(tables.activity_records, entry | {"subject_id": record_id})
    _announce(write, EventType.ACTIVITY_APPENDED, activity, about)


@transition("redact_activity", WORKERS)
async def redact_activity(write: Write, input: ActivityRedactInput) -> ActivityPayload:
    activity = await write.existing(tables.activities, {"id": input.id}, "activity")
    if write.caller.role != Role.ADMIN and activity["author_id"] != write.caller.id:
        raise Forbidden("Only its author or an admin may redact an activity. Ask one of them.")
    # A reason can itself say too much, so an admin may replace it.
    rewords = write.caller.role == Role.ADMIN and input.reason != activity["redaction_reason"]
    if activity["redacted_at"] and not rewords:
        raise InvalidState(
            "The activity is already redacted. There is nothing to do.", current=shown(Activity, activity)
        )
    values = _ERASED | {"redacted_at": write.now, "redacted_by_id": write.agent_id, "redaction_reason": input.reason}
    write.effects.update_unchanged(tables.activities, values, {"id": input.id, "redacted_at": activity["redacted_at"]})
    found = await tasks.find_many(write.session, activity["task_ids"])
    _announce(write, EventType.ACTIVITY_REDACTED, activity, [found[i] for i in activity["task_ids"] if i in found])
    return ActivityPayload(activity=shown(Activity, activity | values))


def require_still_unredacted(write: Write, activity: ActivityRow) -> None:
    """Changes nothing, but makes the write commit only while the activity has its body."""
    unredacted: ActivityRow = {"redacted_at": None}
    write.effects.update_unchanged(tables.activities, unredacted, unredacted | {"id": activity["id"]})


def _announce(write: Write, event: EventType, activity: ActivityRow, about: list[TaskRow]) -> None:
    """One event for each subject, so that each task's history and each record's is whole."""
    for task in about:
        write.task_event(event, task, {"subject_id": activity["id"]})
    for record_id in activity["record_ids"]:
        write.event(event, {"record_id": record_id, "subject_id": activity["id"]})
