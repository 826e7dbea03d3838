"""Has PostgreSQL write the parts of a query's response that Python would only copy.

Such a part is selected under the response's own aliases, and is then a leaf as far as completion.py is concerned. A
root field that is one is never even parsed.
"""

from dataclasses import replace

from ...persistence.selection.builder import Selection, Source, Want, literal, merged
from ...persistence.selection.paging import Pages
from ...persistence.selection.reader import Loads
from ...schema.core.fields import Hints
from .plans import Field, Plan, Shape, selection_of


def root_of(plan: Plan, loads: Loads) -> Shape:
    """The plan's root, with a leaf in place of each such part."""
    if plan.introspects or plan.repeats:
        return plan.root
    # A method gives the same kind of source whatever its arguments, so any request's loads will do.
    plan.verbatim_root = plan.verbatim_root or _shape(plan.root, loads)
    return plan.verbatim_root


def _shape(shape: Shape, loads: Loads) -> Shape:
    return shape._replace(fields=tuple(_field(field, loads) for field in shape.fields))


def _field(field: Field, loads: Loads) -> Field:
    if not (field.want and field.shapes):
        return field
    # One without a source, such as a connection's `nodes`, is whatever its parent's source makes it.
    if _source(field, loads) and _is_verbatim(field, loads):
        return replace(field, want=_want(field, field.want), shapes={}, call=None, hints=Hints(), is_verbatim=True)
    # The types of an interface share their rows' keys, which could not hold a different response for each.
    if len(field.shapes) > 1:
        return field
    shapes = {name: _shape(shape, loads) for name, shape in field.shapes.items()}
    return replace(field, shapes=shapes, want=field.want._replace(below=merged(map(selection_of, shapes.values()))))


def _source(field: Field, loads: Loads) -> Source | None:
    return loads[field.call].source if field.call and field.call in loads else field.hints.source


def _is_verbatim(field: Field, loads: Loads) -> bool:
    # PostgreSQL writes out a stored 1e300 in full, which clients would take for an integer.
    if field.is_json:
        return False
    source = _source(field, loads)
    below = [each for shape in field.shapes.values() for each in shape.fields]
    if isinstance(source, Pages):
        needs_finishing = any(each.key in source.finished_parts for each in below)
    else:
        needs_finishing = bool(source and source.finish)
    # SQL has no row without columns, and would not know which type's aliases to use.
    is_plain = not field.shapes or (len(field.shapes) == 1 and bool(below))
    return is_plain and not needs_finishing and all(_is_verbatim(each, loads) for each in below)


def _want(field: Field, want: Want) -> Want:
    below: list[Selection] = []
    for (type_name, shape), selection in zip(field.shapes.items(), want.below, strict=False):
        typename = Want("__typename", "__typename", source=literal(type_name))
        wants = (_want(each, each.want or typename)._replace(alias=each.alias) for each in shape.fields)
        below.append(Selection(selection.entity, tuple(wants)))
    is_reference = bool(want.source and want.source.columns and field.shapes and not field.is_list)
    return want._replace(below=tuple(below), required=field.required and is_reference)
