"""The generator of the client's typed operations."""

from pathlib import Path

import pytest
from claimboard.client import codegen
from graphql import GraphQLError, build_schema, extend_schema, lexicographic_sort_schema, parse, print_schema

SCHEMA, DOCUMENTS = codegen.read_sources()
GENERATED = Path(codegen.__file__).with_name("generated")


def test_the_generated_modules_are_up_to_date():
    committed = {path.stem: path.read_text() for path in GENERATED.glob("[!_]*.py")}
    fresh = codegen.generate(SCHEMA, DOCUMENTS)
    stale = [name for name in committed | fresh if committed.get(name) != fresh.get(name)]
    assert not stale, "Run `make schema`."


def test_the_order_of_the_schema_makes_no_difference():
    reordered = build_schema(print_schema(lexicographic_sort_schema(SCHEMA)))
    assert codegen.generate(reordered, DOCUMENTS) == codegen.generate(SCHEMA, DOCUMENTS)


@pytest.mark.parametrize(
    ("operation", "complaint"),
    [
        ("query Q { viewer { nmae } }", "Cannot query field 'nmae'"),
        ("query Q { task(id: $id) { id } }", "'.id' is not defined"),
        ("query Q { tasks(orderBy: {sort: URGENCY}) { totalCount } }", "URGENCY"),
        ("mutation M($input: TaskClaimInput!) { taskFail(input: $input) { __typename } }", "HeldClaimReasonInput"),
        ("query Q { a: viewer { x: name } b: viewer { x: subject } }", "Two different things"),
    ],
)
def test_a_wrong_operation_is_refused(operation, complaint):
    with pytest.raises(GraphQLError, match=complaint):
        codegen.generate(SCHEMA, {"shared": DOCUMENTS["shared"], "wrong": operation})


def test_new_fields_reach_the_export_and_the_tools_unasked():
    additions = """
        extend type Task { recipe: JSON }       extend input ImportedTask { recipe: JSON }
        extend input TaskChanges { recipe: JSON }
        extend type Activity { mood: String }   extend input ImportedActivity { mood: String }
        extend type Workspace { quiet: Boolean } extend input WorkspaceChanges { quiet: Boolean }
    """
    modules = codegen.generate(extend_schema(SCHEMA, parse(additions)), DOCUMENTS)
    assert all(f"    {field}: " in modules["export"] for field in ("recipe", "mood", "quiet"))
    assert "    recipe: " in modules["mcp"]
    assert "'recipe'" in modules["inputs"].partition("JSON_FIELDS")[2]
