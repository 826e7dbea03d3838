"""Inputs for records, members, settings and events."""

from collections.abc import Iterable
from typing import Annotated

import strawberry
from strawberry import ID

from ...domain import custom_fields, limits
from ...domain.refusals import Problem
from ...domain.validation import as_sent, each, identifier, task_ref, uuid
from ...domain.vocabulary import AgentKind, CustomFieldType, EventType, RecordType, Review, Role
from ..core.arguments import CHANGES, NAME, NEW_NAME, Keyed, Named, RevisionInput
from ..core.inputs import Input, given, input_type, settable
from ..tasks.settable import POSITIVE, TITLE, RecordContent

SUBJECT = given("The `sub` claim of the JWTs that this agent signs in with.", identifier)
_MEMBERS = given("The agents in the team.", each(uuid, limits.TEAM_MEMBERS))
_KEY = given("The name under which tasks hold the field's value.", identifier)


@input_type("A new record.")
class RecordCreateInput(Keyed, RecordContent):
    type: RecordType = given("What it describes.")


@input_type("Changes to a record. Null clears a field.", of_changes=True)
class RecordChanges(Input, RecordContent): ...


@input_type("An edit of a record.")
class RecordUpdateInput(RevisionInput):
    changes: RecordChanges = CHANGES


@input_type("A new member.")
class AgentCreateInput(Keyed):
    name: str = NAME
    kind: AgentKind = given(
        "A program or a person. This cannot be changed later.", default=AgentKind.AI, default_is_hashed=True
    )
    role: Role = given("What the agent may do.", default=Role.CONTRIBUTOR, default_is_hashed=True)
    subject: str | None = SUBJECT


@input_type("Changes to an agent. Null clears a field.")
class AgentChanges(Input):
    name: str | None = NEW_NAME
    role: Role | None = given("What the agent may do. Cannot be null.", nullable=False)
    subject: str | None = SUBJECT


@input_type("An edit of an agent.")
class AgentUpdateInput(Named):
    changes: AgentChanges = CHANGES


@input_type("Names an agent to revoke.")
class AgentRevokeInput(Named): ...


@input_type("Names an agent to give a new token.")
class AgentTokenReplaceInput(Named): ...


@input_type("A new team.")
class TeamCreateInput(Keyed):
    name: str = NAME
    member_ids: list[ID] | None = _MEMBERS


@input_type("Changes to a team.")
class TeamChanges(Input):
    name: str | None = NEW_NAME
    member_ids: list[ID] | None = _MEMBERS


@input_type("An edit of a team.")
class TeamUpdateInput(Named):
    changes: TeamChanges = CHANGES


@input_type("A new custom field.")
class CustomFieldRegisterInput(Keyed):
    key: str = _KEY
    type: CustomFieldType = given("The values that it takes.")
    options: list[str] | None = given(
        "The choices of a SELECT or MULTI_SELECT field: up to 500.", each(identifier, limits.OPTIONS, distinct=as_sent)
    )

    def problems(self) -> Iterable[Problem]:
        if (self.type in custom_fields.CHOICES) != bool(self.options):
            yield "options", "must be given for SELECT and MULTI_SELECT fields, and for no others"


@input_type("Names a custom field to remove.")
class CustomFieldRemoveInput(Keyed):
    key: str = _KEY


@strawberry.type
class WorkspaceSettings:
    name: str = settable("What it is called.", TITLE)
    default_max_attempts: int = settable(
        "The cap on attempts for tasks that have none of their own. 5 at first.", POSITIVE, default=5
    )
    contributors_take_over: bool = settable(
        "Whether contributors, and not only admins, may take over a claim. False at first.", default=False
    )
    auto_assign: bool = settable(
        "Whether claimable tasks are assigned to the least busy active AI contributor. False at first.", default=False
    )
    default_review: Review = settable(
        "The review that new tasks with no parent get. NONE at first.", default=Review.NONE
    )
    exclusive_assignment: bool = settable(
        "Whether a task that is assigned can be claimed only by its assignee. False at first.", default=False
    )
    reminder_interval_seconds: int = settable(
        "How often reminders repeat, and how long an auto-assignment stands. 4 hours at first.",
        POSITIVE,
        default=4 * 60 * 60,
    )


@input_type("Changes to the workspace.", of_changes=True)
class WorkspaceChanges(Input, WorkspaceSettings): ...


@input_type("An edit of the workspace.")
class WorkspaceUpdateInput(Keyed):
    changes: WorkspaceChanges = CHANGES


@input_type("Conditions that must all hold.")
class EventFilter(Input):
    types: list[EventType] | None = given("Any of these types.")
    task_id: ID | None = given("About this task.", task_ref)


WhichEvents = Annotated[EventFilter | None, strawberry.argument("Conditions that must all hold.")]
