"""Arguments and input fields that mean the same wherever they stand."""

from typing import Annotated

from strawberry import ID, argument

from ...domain import limits
from ...domain.validation import identifier, task_ref, text, uuid
from .inputs import Input, checked, given, input_type

TaskId = Annotated[ID, argument('The task\'s id, or its number: 42, "42" or "#42".')]
RecordId = Annotated[ID, argument("The record's id.")]
IncludeArchived = Annotated[bool, argument("Include what is archived, which is otherwise hidden.")]
MaxChars = Annotated[int, argument("The most characters to return, up to 100,000.")]

REASON = given("Why, in up to 2,000 characters. It is kept, for whoever comes next.", text(limits.REASON))
NAME = given("Up to 500 characters, not blank.", text(limits.TITLE))
NEW_NAME = given("Up to 500 characters, not blank. Cannot be null.", text(limits.TITLE), nullable=False)
TASK_OR_ID = given('The id. For a task, its number works too: 42, "42" or "#42".', task_ref)
CHANGES = given("An omitted field stays as it is, null clears it, and a list replaces the whole list.", checked)


@input_type("Makes a write safe to retry.")
class Keyed(Input):
    idempotency_key: str = given(
        "Any unique text of up to 255 characters. To retry, send the same key with the same input.",
        identifier,
        requesters=True,
    )


@input_type("Names the thing to act on.")
class Named(Keyed):
    id: ID = given("Its id.", uuid)


@input_type("Names a task or a record, at the revision that you last read.")
class RevisionInput(Keyed):
    id: ID = TASK_OR_ID
    expected_revision: int = given("The revision that you last read. If it has moved on, nothing is changed.")


@input_type("Names the thing whose text is to be erased.")
class RedactInput(Named): ...
