"""When the schema gains a field, these name each place in the client that has still to be told of it."""

import inspect

import pytest
from claimboard.cli import claim_commands, display, editing_commands
from claimboard.client import codegen
from claimboard.client.generated import cli, export
from claimboard.client.mcp.tools import TOOLS
from claimboard.client.transfer import spreadsheets
from claimboard.domain.vocabulary import camel_case

SCHEMA, _ = codegen.read_sources()


def fields(type_name):
    return set(SCHEMA.type_map[type_name].fields)


SETTABLE = (fields("TaskCreateInput") | fields("TaskChanges")) - {"idempotencyKey"}
# `Task` has `parent` for `parentId`, and `blockedBy` for `blockedByIds`.
READABLE = {name.removesuffix("Ids").removesuffix("Id") for name in SETTABLE}
LIMITS = {"maxAttempts", "budgetUsd", "budgetTokens"}
NOT_OPTIONS = LIMITS | {"payloadRef", "requesterId"}


def check(place, wanted, offered, omitted=frozenset()):
    missing = wanted - set(offered) - omitted
    assert not missing, f"Add {', '.join(sorted(missing))} to {place}, or to this test's omissions."
    assert not omitted & set(offered), "This is no longer omitted."


@pytest.mark.parametrize(
    ("argument", "input_type"),
    [
        ("tasks_create", "TaskCreateInput"),
        ("tasks_update.changes", "TaskChanges"),
        ("tasks_claim", "TaskClaimInput"),
        ("tasks_claim_renew", "TaskClaimRenewInput"),
        ("tasks_claim_release", "TaskClaimReleaseInput"),
        ("tasks_complete", "TaskCompleteInput"),
        ("tasks_complete.outcome", "OutcomeInput"),
        ("activity_append", "ActivityAppendInput"),
    ],
)
def test_mcp_takes_every_field_and_no_other(argument, input_type):
    tool, _, within = argument.partition(".")
    schema = TOOLS[tool].schema["properties"][within] if within else TOOLS[tool].schema
    offered = set(map(camel_case, schema["properties"]))
    check(f"the arguments of {argument} in client/mcp/", fields(input_type), offered)
    assert offered <= fields(input_type)


async def test_create_and_edit_have_an_option_for_every_field():
    sent = {"title", "labels", "customFields", *await editing_commands.Values().as_changes(connection=None)}
    check("`Values` in cli/editing_commands.py", SETTABLE, sent, NOT_OPTIONS)


def test_edit_can_clear_every_field():
    cleared = {name for changes in editing_commands._CLEARED.values() for name in changes}
    never_empty = {"title", "status", "priority", "review", "customFields"}
    check("`_CLEARED` in cli/editing_commands.py", SETTABLE, cleared, NOT_OPTIONS | never_empty)


def test_show_gives_every_field_as_json():
    check("`Task` in client/operations/cli.graphql", READABLE, cli.TaskWithHistory.__annotations__, LIMITS)


def test_show_prints_every_field():
    printed = {name for name in READABLE if f'task["{name}"]' in inspect.getsource(display)}
    check("`task_page` in cli/display.py", READABLE, printed, LIMITS)


def test_complete_has_an_option_for_every_field_of_an_outcome():
    sent = {name for name in fields("OutcomeInput") if f'"{name}":' in inspect.getsource(claim_commands.complete)}
    check("`complete` in cli/claim_commands.py", fields("OutcomeInput"), sent)


def test_show_gives_and_prints_every_field_of_an_outcome():
    check("`outcome` in client/operations/cli.graphql", fields("OutcomeInput"), cli.Outcome.__annotations__)
    printed = {name for name in fields("OutcomeInput") if f'outcome["{name}"]' in inspect.getsource(display)}
    check("`task_page` in cli/display.py", fields("OutcomeInput"), printed)


def test_csv_has_a_column_for_every_field():
    columns = {camel_case(column.replace("assignee", "assigned_agent")) for column in spreadsheets.COLUMNS}
    check(
        "client/transfer/columns.py and tables.py",
        READABLE,
        columns,
        LIMITS | {"links", "requester", "input", "review", "resources"},
    )


def test_an_import_can_set_every_field():
    imported = {name.removesuffix("Refs").removesuffix("Ref") for name in fields("ImportedTask")}
    check("the schema's `ImportedTask`", READABLE - {"links"}, imported | fields("ImportedTask"))


@pytest.mark.parametrize(
    ("entry", "exported"),
    [
        ("ImportedTask", [export.Task]),
        ("ImportedAttempt", [export.AttemptsNodes]),
        ("ImportedApproval", [export.ApprovalsNodes]),
        ("ImportedActivity", [export.Activity]),
        ("ImportedUsageEntry", [export.UsageEntry, export.DeletedUsageEntry]),
        ("ImportedRecord", [export.RecordsResultRecordsNodes]),
        ("ImportedTeam", [export.TeamsResultWorkspaceTeamsNodes]),
        ("ImportedAgent", [export.AgentsResultWorkspaceAgentsNodes]),
    ],
)
def test_the_export_has_every_field_that_an_import_takes(entry, exported):
    """Scalars follow from the schema, but a relation has to be selected."""
    added_later, only_from_trackers = {"externalId", "taskRef"}, {"aliases", "formerIds", "resolution"}
    selected = {name for each in exported for name in each.__annotations__}
    # An approval's number is its place in its task's list.
    wanted = fields(entry) - {"number"} if entry == "ImportedApproval" else fields(entry)
    check("client/operations/export.graphql", wanted, selected, added_later | only_from_trackers)
