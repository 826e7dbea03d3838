"""Commands that create and change tasks."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import time
from typing import Annotated, Any, Literal, cast

import typer

from ..client import lookups
from ..client.connection import Connection
from ..client.generated import cli as api
from ..client.generated.inputs import TaskChanges, TaskCreateInput
from ..client.operations import JsonObject
from ..client.patches import custom_field_patch
from ..domain.vocabulary import STRICTNESS, CustomFieldType, Priority, Review, SettableStatus
from . import access, display, options, person
from .options import AsJson, Key, Revision, Task, without_nulls

app = typer.Typer()


@dataclass
class Values:
    """The options that `create` and `edit` share."""

    description: Annotated[str | None, options.text("--description", "-d", help="What is to be done.")] = None
    status: Annotated[SettableStatus | None, options.choice("--status", "-s", help="The status.")] = None
    priority: Annotated[Priority | None, options.choice("--priority", "-p", help="The priority.")] = None
    labels: Annotated[list[str] | None, typer.Option("--label", "-l", help="A label to add. Repeatable.")] = None
    due: Annotated[str | None, options.timestamp("When it is due. A bare day means its end.", time(23, 59, 59))] = None
    not_before: Annotated[str | None, options.timestamp("It cannot be claimed until then.")] = None
    intent: Annotated[str | None, typer.Option(help="A category for programs, such as triage_incident.")] = None
    input: Annotated[Any, options.json_value("Structured input for whoever does it.")] = None
    review: Annotated[Review | None, options.choice(help="Who has to accept its outcome.")] = None
    resources: Annotated[
        list[str] | None, typer.Option("--resource", help="Each thing that it needs to itself, such as a file.")
    ] = None
    assignee: Annotated[str | None, typer.Option(help="An agent's name or id, or `me`.")] = None
    team: Annotated[str | None, typer.Option(help="A team's name or id.")] = None
    parent: Annotated[str | None, typer.Option(help="The task that this is a part of.")] = None
    blocked_by: Annotated[list[str] | None, typer.Option(help="Each task that it waits for.")] = None
    links: Annotated[
        list[str] | None, typer.Option("--link", help="Each record that it is about: a name or an id.")
    ] = None
    fields: Annotated[
        list[str] | None, typer.Option("--field", metavar="KEY=VALUE", help="A custom field. Repeatable.")
    ] = None

    async def as_changes(self, connection: Connection) -> TaskChanges:
        """All but the labels and custom fields, which an edit merges with those that are there."""
        return TaskChanges(
            description=self.description,
            status=self.status,
            priority=self.priority,
            dueAt=self.due,
            notBefore=self.not_before,
            intent=self.intent,
            input=self.input,
            review=self.review,
            resources=self.resources or None,
            assignedAgentId=self.assignee and await lookups.agent_id(connection, self.assignee),
            teamId=self.team and await lookups.team_id(connection, self.team),
            parentId=self.parent and await lookups.task_ref(connection, self.parent),
            blockedByIds=[await lookups.task_ref(connection, name) for name in self.blocked_by or ()] or None,
            links=[await lookups.link(connection, name) for name in self.links or ()] or None,
        )


Clearable = Literal[
    "description",
    "labels",
    "due",
    "not-before",
    "intent",
    "input",
    "assignee",
    "team",
    "parent",
    "blocked-by",
    "links",
    "resources",
]
_CLEARED: dict[Clearable, TaskChanges] = {
    "description": {"description": None},
    "labels": {"labels": []},
    "due": {"dueAt": None},
    "not-before": {"notBefore": None},
    "intent": {"intent": None},
    "input": {"input": None},
    "assignee": {"assignedAgentId": None},
    "team": {"teamId": None},
    "parent": {"parentId": None},
    "blocked-by": {"blockedByIds": []},
    "links": {"links": []},
    "resources": {"resources": []},
}


@app.command()
@options.grouped
def create(title: str, values: Values, key: Key = None, as_json: AsJson = False) -> None:
    """Create a task."""
    found = access.find()
    _confirm_laxer_review(found, values.review, values.parent)

    async def write(connection: Connection) -> api.Written:
        fields = await _custom_fields(connection, values.fields)
        given = TaskCreateInput(title=title, labels=values.labels, customFields=fields, idempotencyKey=key)
        given |= cast(TaskCreateInput, await values.as_changes(connection))
        return await connection.write(api.create(without_nulls(given)))

    display.show(access.run(write, found)["task"], as_json, display.summary)


@app.command()
@options.grouped
def edit(
    task: Task,
    *,
    title: Annotated[str | None, typer.Option("--title", "-t", help="A new title.")] = None,
    values: Values,
    remove_label: Annotated[list[str] | None, typer.Option(help="A label to take off. Repeatable.")] = None,
    clear: Annotated[
        list[Clearable] | None, typer.Option(metavar="WHAT", help=f"Empty one of: {', '.join(_CLEARED)}.")
    ] = None,
    revision: Revision = None,
    as_json: AsJson = False,
) -> None:
    """Change a task. What is not named stays as it is."""
    _refuse_contradictions(clear or [], values)
    found = access.find()
    _confirm_laxer_review(found, values.review, task)
    if found.is_fallback and (values.parent or "parent" in (clear or ())):
        for plan in access.run(lambda connection: _budgets_left(connection, task, values.parent), found):
            person.confirm(f"move work out from under the budget of task #{plan}")

    async def write(connection: Connection) -> api.Written:
        current, changes = await lookups.task(connection, api.current, task), TaskChanges()
        for name in clear or ():
            changes |= _CLEARED[name]
        changes |= without_nulls(await values.as_changes(connection) | {"title": title})
        if values.labels or remove_label:
            wanted = dict.fromkeys([*(() if "labels" in changes else current["labels"]), *(values.labels or ())])
            changes["labels"] = [label for label in wanted if label not in (remove_label or ())]
        if fields := await _custom_fields(connection, values.fields):
            changes["customFields"] = custom_field_patch(fields)
        if not changes:
            access.fail("Name something to change, such as --priority high.", access.Exit.BAD_INPUT)
        return await connection.write(api.update({**options.at(current, revision), "changes": changes}))

    display.show(access.run(write, found)["task"], as_json, display.summary)


def _refuse_contradictions(clear: list[Clearable], values: Values) -> None:
    # `--label` adds, so with `--clear labels` it replaces them all.
    for name in clear:
        if name != "labels" and getattr(values, name.replace("-", "_")) is not None:
            access.fail(f"--clear {name} contradicts the value given for it. Give only one.", access.Exit.BAD_INPUT)


def _confirm_laxer_review(found: access.Access, review: Review | None, than_task: str | None) -> None:
    """An AI contributor may not ask for less review than that task has, or with no task, than the workspace."""

    async def read(connection: Connection) -> Review:
        if than_task:
            return (await lookups.task(connection, api.current, than_task))["review"]
        return (await connection.read(api.default_review()))["workspace"]["defaultReview"]

    if review and found.is_fallback and STRICTNESS[review] < STRICTNESS[usual := access.run(read, found)]:
        person.confirm(f"lower a review from {usual.lower()} to {review.lower()}")


async def _budgets_left(connection: Connection, task: str, new_parent: str | None) -> set[int]:
    """The numbers of the tasks whose budgets would no longer count this one."""
    old_parent = (await lookups.task(connection, api.budget, task))["parent"]
    before = await _with_budgets(connection, old_parent and old_parent["id"])
    return before and before - await _with_budgets(connection, new_parent)


async def _with_budgets(connection: Connection, name: str | None) -> set[int]:
    """The numbers of the tasks that have a budget, among this one and its ancestors."""
    numbers: set[int] = set()
    while name:
        task = await lookups.task(connection, api.budget, name)
        if task["budgetUsd"] is not None or task["budgetTokens"] is not None:
            numbers.add(task["number"])
        name = task["parent"] and task["parent"]["id"]
    return numbers


async def _custom_fields(connection: Connection, settings: list[str] | None) -> JsonObject | None:
    if not settings:
        return None
    if not all("=" in setting for setting in settings):
        raise typer.BadParameter("write it as KEY=VALUE", param_hint="--field")
    registered = (await connection.read(api.custom_fields()))["workspace"]["customFields"]
    types = {field["key"]: field["type"] for field in registered}
    return {key: _typed(text, types.get(key)) for key, text in (setting.split("=", 1) for setting in settings)}


def _typed(text: str, field_type: str | None) -> Any:
    """Text that does not fit its type is sent as it is, for the server to say what is wrong."""
    if text and field_type == CustomFieldType.MULTI_SELECT:
        return [option.strip() for option in text.split(",")]
    if field_type in (CustomFieldType.NUMBER, CustomFieldType.BOOLEAN):
        with suppress(ValueError):
            return json.loads(text.lower())
    return text or None
