"""Inputs for finding tasks."""

from collections.abc import Iterable
from typing import Annotated

from strawberry import ID, argument

from ...domain import limits
from ...domain.refusals import Problem
from ...domain.validation import each, identifier, json_object, task_ref, text, uuid, without_repeats
from ...domain.vocabulary import ApprovalKind, Direction, Priority, RecordType, TaskSort, TaskStatus
from ..core.inputs import Input, checked, given, input_type
from ..core.scalars import JSON, Date


@input_type("Names a record.")
class LinkInput(Input):
    type: RecordType = given("The record's type, which must match.")
    id: ID = given("The record's id.", uuid)


@input_type("Conditions that must all hold. Null or absent is no condition, and false is the opposite of true.")
class TaskFilter(Input):
    ids: list[ID] | None = given("Any of these ids or numbers.", each(task_ref, limits.LONG_PAGE))
    query: str | None = given(
        "A literal piece of the title, ignoring case; or a task's id, number or whole payload reference.",
        text(limits.TITLE, blank=True),
    )
    status: list[TaskStatus] | None = given("Any of these statuses.")
    awaiting: ApprovalKind | None = given(
        "Awaiting approval of this kind. With REVIEW, `taskClaimNext` gives a submission to review."
    )
    priority: list[Priority] | None = given("Any of these priorities.")
    labels: list[str] | None = given("All of these labels.", without_repeats(each(identifier, limits.LABELS)))
    intent: str | None = given("Exactly this intent.", identifier)
    payload_ref: str | None = given(
        "Exactly this payload reference, such as an imported task's key.", text(limits.REASON, blank=True)
    )
    assigned_agent_id: ID | None = given("Assigned to this agent.", uuid)
    unassigned: bool | None = given("Assigned to no one.")
    claim_owner_id: ID | None = given("Claimed by this agent, whether or not the lease has lapsed.", uuid)
    requester_id: ID | None = given("Requested by this agent.", uuid)
    team_id: ID | None = given("Routed to this team.", uuid)
    routed: bool | None = given("Routed to some team.")
    parent_id: ID | None = given("A direct subtask of this task.", task_ref)
    has_parent: bool | None = given("A subtask of some task.")
    claimable: bool | None = given("Can be claimed by you now, to work on: see `Task.claimable`.")
    claim_expired: bool | None = given("Claimed under a lease that has lapsed: interrupted work or review.")
    attempts_exhausted: bool | None = given("Outstanding, and at its cap on attempts.")
    outstanding: bool | None = given("OPEN, IN_PROGRESS, BLOCKED or AWAITING_APPROVAL.")
    overdue: bool | None = given("Outstanding, and due before now.")
    due_from: Date | None = given("Due on this UTC day or later.")
    due_to: Date | None = given("Due on this UTC day or earlier.")
    record: LinkInput | None = given("Directly linked to this record.", checked)
    custom_fields: JSON | None = given(
        "An object of values that these single-valued custom fields must equal.", json_object
    )
    include_archived: bool | None = given("Include archived tasks, which are otherwise hidden.")

    def problems(self) -> Iterable[Problem]:
        if self.unassigned and self.assigned_agent_id is not None:
            yield "unassigned", "cannot be true together with assignedAgentId"


@input_type("An order of tasks.")
class TaskOrder(Input):
    sort: TaskSort = given("What to order by.", default=TaskSort.TITLE)
    direction: Direction = given("Ascending or descending.", default=Direction.ASC)
    emergency_first: bool = given("Put emergencies ahead of all others.", default=False)


Filter = Annotated[TaskFilter | None, argument("Conditions that must all hold.")]
