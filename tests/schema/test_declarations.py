"""What the type checker cannot see: that fields, columns and checks agree."""

from claimboard.domain import limits
from claimboard.domain.validation import as_sent
from claimboard.resolvers.tasks.handoffs import IN_HANDOFF
from claimboard.schema.core.fields import hints_of
from claimboard.schema.core.inputs import fields_of, settables
from claimboard.schema.core.objects import Layout, layout_of
from claimboard.schema.root import graphql_schema
from claimboard.schema.tasks.settable import ActivityContent, TaskContent
from graphql import get_named_type, is_enum_type, is_input_object_type, is_non_null_type, is_object_type

DECLARED = "strawberry-definition"
TYPES = [type_ for type_ in graphql_schema.type_map.values() if DECLARED in (type_.extensions or ())]
LAYOUTS = {type_: layout_of(type_.extensions[DECLARED]) for type_ in TYPES if is_object_type(type_)}
STORED = {type_: layout for type_, layout in LAYOUTS.items() if layout.entity.table is not None}
_SCALARS = {"Int": int, "BigInt": int, "Boolean": bool}


def test_every_field_has_its_columns():
    missing = []
    for type_, layout in STORED.items():
        (selection,) = layout.selections
        needed = {want.name for want in selection.wants if not want.source}
        missing += [f"{type_.name}.{name}" for name in needed - set(layout.entity.table.c.keys())]
    assert missing == []


def test_a_field_has_the_type_of_its_column():
    wrong = []
    for type_, layout in STORED.items():
        for name, field in type_.fields.items():
            declared, named = field.extensions[DECLARED], get_named_type(field.type).name
            column = layout.entity.table.c.get(declared.python_name)
            if column is None or declared.base_resolver or hints_of(declared).source or named == "JSON":
                continue
            held = getattr(column.type, "item_type", column.type).python_type
            if (column.nullable and is_non_null_type(field.type)) or _SCALARS.get(named) != (
                held if held in (int, bool) else None
            ):
                wrong.append(f"{type_.name}.{name}")
    assert wrong == []


def test_every_input_of_unbounded_size_has_a_check():
    unchecked = []
    for type_ in filter(is_input_object_type, TYPES):
        given = fields_of(type_.extensions[DECLARED].origin)
        for name, field in type_.fields.items():
            named = get_named_type(field.type)
            bounded = is_enum_type(named) or named.name in ("Boolean", "Date", "DateTime") or name == "expectedRevision"
            if not bounded and given[field.extensions[DECLARED].python_name].check is as_sent:
                unchecked.append(f"{type_.name}.{name}")
    assert unchecked == []


def test_what_a_write_answers_with_hides_nothing_in_sql():
    """A write shows its own row, to which no source has been applied. Such a field has to be declared `loaded`."""
    answers = [layout for type_, layout in LAYOUTS.items() if type_.name.endswith("Payload")]
    shown = {each.holds for layout in answers for each in layout.attributes.values() if isinstance(each.holds, Layout)}
    sourced = {
        f"{layout.entity.name}.{name}" for layout in shown for name, each in layout.attributes.items() if each.source
    }
    # Writes work out the first two themselves, and only admins are answered with an agent.
    assert sourced == {"Task.claim", "Attempt.state", "Agent.subject"}


def test_every_page_has_the_default_size():
    fields = [field for type_ in LAYOUTS for field in type_.fields.values() if "after" in field.args]
    assert {field.args["first"].default_value for field in fields if "first" in field.args} == {limits.DEFAULT_PAGE}


def test_a_handoff_reads_all_that_says_what_to_do_or_what_was_done():
    what_to_do = {name for name, field in settables(TaskContent).items() if field.supersedes}
    (page,) = IN_HANDOFF.below("activities")
    assert what_to_do - {want.name for want in IN_HANDOFF.wants} == set()
    assert settables(ActivityContent).keys() - {want.name for want in page.below("nodes")[0].wants} == set()
