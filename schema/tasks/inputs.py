"""Inputs for creating and changing tasks, and for their activities."""

from collections.abc import Iterable
from operator import attrgetter
from typing import cast

from strawberry import ID

from ...domain import limits
from ...domain.refusals import Problem
from ...domain.validation import each, identifier, json_object, task_ref, text, uuid
from ...domain.vocabulary import ActivityType, Review, SettableStatus
from ..core.arguments import CHANGES, REASON, Keyed, Named, RevisionInput
from ..core.inputs import Input, checked, given, input_type
from ..core.scalars import JSON
from .filters import LinkInput
from .settable import ActivityContent, TaskContent

BODY = given("Up to 100,000 characters, not blank.", text(limits.BODY))
_links = each(checked, limits.LINKS, distinct=attrgetter("id"))


@input_type("What a task refers to.")
class TaskReferences(Input):
    assigned_agent_id: ID | None = given(
        "The contributor or admin who is meant to do it. Others can claim it by id, unless assignment is exclusive.",
        uuid,
    )
    team_id: ID | None = given("The team that is meant to do it. Others can still claim it by id.", uuid)
    links: list[LinkInput] | None = given("Up to 20 records that the task is about.", _links)
    parent_id: ID | None = given("The task that this one is part of.", task_ref)
    blocked_by_ids: list[ID] | None = given(
        "Up to 500 tasks that must be completed or cancelled first.", each(task_ref, limits.BLOCKERS)
    )


@input_type("The fields of a new task.")
class NewTask(TaskReferences, TaskContent):
    status: SettableStatus | None = given("The status to begin in. OPEN by default.", requesters=True)
    custom_fields: JSON | None = given(
        "An object of values for registered custom fields, up to 64 KiB.", json_object, requesters=True
    )
    review: Review | None = given(
        "Who has to accept its outcome. By default its parent's, or else the workspace's; an AI contributor cannot "
        "choose less."
    )
    requester_id: ID | None = given("Whom the task is for. By default, the caller.", uuid)


@input_type("A new task. Only the title and the key are needed.")
class TaskCreateInput(Keyed, NewTask): ...


@input_type("One task of a plan.")
class TaskDraft(NewTask):
    ref: str | None = given(
        "A name by which the plan's other drafts can point at this one.", identifier, requesters=True
    )
    parent_ref: str | None = given("The ref of the draft that this one is part of.", identifier)
    blocked_by_refs: list[str] | None = given(
        "The refs of the drafts that this one waits for.", each(identifier, limits.BLOCKERS)
    )

    def problems(self) -> Iterable[Problem]:
        if self.parent_ref is not None and self.parent_id is not None:
            yield "parentRef", "cannot be given together with parentId"
        if len(self.blocked_by_ids or ()) + len(self.blocked_by_refs or ()) > limits.BLOCKERS:
            yield "blockedByRefs", f"together with blockedByIds, must have at most {limits.BLOCKERS} entries"


@input_type("A plan.")
class TaskCreateManyInput(Keyed):
    tasks: list[TaskDraft] = given("From 1 to 1,000 drafts.", each(checked, limits.PLAN_TASKS))

    def problems(self) -> Iterable[Problem]:
        drafts = self.tasks[: limits.PLAN_TASKS]
        if not drafts:
            yield "tasks", "must have at least one entry"
        refs: set[str] = set()
        for index, draft in enumerate(drafts):
            if draft.ref in refs:
                yield f"tasks.{index}.ref", "is already the ref of an earlier draft"
            elif draft.ref is not None:
                refs.add(draft.ref)
        for index, draft in enumerate(drafts):
            if draft.parent_ref is not None and draft.parent_ref not in refs:
                yield f"tasks.{index}.parentRef", "is not the ref of any draft"
            for place, ref in enumerate(draft.blocked_by_refs or ()):
                if ref not in refs:
                    yield f"tasks.{index}.blockedByRefs.{place}", "is not the ref of any draft"


@input_type("Changes only the keys that it names.")
class CustomFieldPatch(Input):
    set: JSON | None = given("An object of values to set.", json_object)
    remove: list[str] | None = given("Keys to remove.", each(identifier, limits.CUSTOM_FIELDS))

    def problems(self) -> Iterable[Problem]:
        values = cast(object, self.set)
        for index, key in enumerate(self.remove or ()):
            if isinstance(values, dict) and key in values:
                yield f"remove.{index}", "is also in set; name each key once"


@input_type("Changes to a task. Null clears a field.", of_changes=True)
class TaskChanges(TaskReferences, TaskContent):
    status: SettableStatus | None = given("The status to give it. Cannot be null.", nullable=False, requesters=True)
    review: Review | None = given(
        "Who has to accept its outcome. An AI contributor cannot lower it. Cannot be null.", nullable=False
    )
    custom_fields: CustomFieldPatch | None = given("Null removes them all.", checked, requesters=True)


@input_type("An edit of a task.")
class TaskUpdateInput(RevisionInput):
    changes: TaskChanges = CHANGES


@input_type("Evidence of what was done.")
class OutcomeInput(Input, ActivityContent):
    body: str = BODY


@input_type("A note, outcome or instruction, about 1 to 20 tasks and records.")
class ActivityAppendInput(Keyed, OutcomeInput):
    type: ActivityType = given("A note, an outcome, or an instruction that whoever holds its tasks must read.")
    task_ids: list[ID] | None = given("The tasks that it is about.", each(task_ref, limits.ACTIVITY_SUBJECTS))
    records: list[LinkInput] | None = given("The records that it is about.", _links)

    def problems(self) -> Iterable[Problem]:
        if not 0 < len(self.task_ids or ()) + len(self.records or ()) <= limits.ACTIVITY_SUBJECTS:
            yield "taskIds", f"together with records, must have from 1 to {limits.ACTIVITY_SUBJECTS} entries"
        elif self.type == ActivityType.INSTRUCTION and not self.task_ids:
            yield "taskIds", "must name the tasks that an instruction is for"


@input_type("Names an activity to erase.")
class ActivityRedactInput(Named):
    reason: str = REASON
