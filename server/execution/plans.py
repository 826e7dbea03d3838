"""What an operation selects, worked out once: the shape of its response, and what to read ahead for it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from graphql import (
    FieldNode,
    GraphQLField,
    GraphQLObjectType,
    GraphQLSchema,
    OperationDefinitionNode,
    OperationType,
    get_argument_values,
    get_named_type,
    get_nullable_type,
    is_abstract_type,
    is_leaf_type,
    is_list_type,
    is_non_null_type,
    print_ast,
)
from graphql.execution.collect_fields import FragmentDetails, collect_fields, collect_subfields
from graphql.execution.values import VariableValues
from strawberry.schema.schema_converter import GraphQLCoreConverter
from strawberry.types.field import StrawberryField

from ...domain import limits
from ...domain.errors import LimitExceeded
from ...persistence.selection.builder import Arguments, Selection, Want, merged
from ...schema.core.fields import Hints, hints_of
from ...schema.core.inputs import build_input
from ...schema.core.objects import Layout, held_by, layout_of

# Where graphql-core's types and fields keep the Strawberry definitions that they were made from.
_DECLARED = GraphQLCoreConverter.DEFINITION_BACKREF
# Longer aliases could make up much of a response.
_ORDINARY_ALIAS = 40
# Typical lengths of introspection's lists.
_TYPES, _MEMBERS = 200, 3


@dataclass(slots=True)
class Field:
    alias: str
    node: FieldNode
    hints: Hints
    # None if nothing is read ahead for it: `__typename`, introspection, and a field without hints.
    want: Want | None
    # Where the parent's row holds its value.
    key: str
    # Its key in `Plan.calls`, if it is there.
    call: str | None
    required: bool
    is_list: bool
    # By the name of each type that the value may have; empty for a leaf.
    shapes: dict[str, "Shape"]
    # Whether it is of the scalar type JSON.
    is_json: bool
    # Whether its value is read exactly as the response has it.
    is_verbatim: bool = False


class Shape(NamedTuple):
    # None for the types of introspection.
    layout: Layout | None
    # Every alias in order. Each holds the type's name, which is the answer to `__typename`, until it is filled in.
    template: dict[str, Any]
    fields: tuple[Field, ...]


class Call:
    """One distinct use of a resolver method."""

    def __init__(self, definition: GraphQLField, node: FieldNode, hints: Hints) -> None:
        self.definition, self.node, self.hints = definition, node, hints
        self.method: Callable[..., Any] = definition.extensions[_DECLARED].base_resolver.wrapped_func
        declared = {name: argument.extensions[_DECLARED] for name, argument in definition.args.items()}
        self._parameters = {name: (each.python_name, held_by(each.type)) for name, each in declared.items()}
        self._is_constant = not any("$" in print_ast(argument) for argument in node.arguments or ())
        self._constant_arguments: Arguments | None = None

    def arguments(self, variables: VariableValues) -> Arguments:
        if self._constant_arguments is not None:
            return self._constant_arguments
        arguments: Arguments = {}
        for name, value in get_argument_values(self.definition, self.node, variables).items():
            parameter, holds = self._parameters[name]
            arguments[parameter] = build_input(holds, value)
        self._constant_arguments = arguments if self._is_constant else None
        return arguments


class Plan:
    def __init__(
        self,
        schema: GraphQLSchema,
        fragments: dict[str, FragmentDetails],
        operation: OperationDefinitionNode,
        variables: VariableValues,
    ) -> None:
        self._root_type = cast(GraphQLObjectType, schema.get_root_type(operation.operation))
        self.introspects = False
        # Whether it has a field without hints, which only graphql-core can resolve.
        self.needs_resolvers = False
        # Whether the response can be much longer than what was read for it.
        self.repeats = False
        # See verbatim.py.
        self.verbatim_root: Shape | None = None
        self.calls: dict[str, Call] = {}
        self.fields_by_node: dict[tuple[str, int], Field] = {}
        # The lists whose lengths depend on the arguments of a call, and the cost when they were last worked out.
        self._variable_lists: list[tuple[Callable[[Arguments], int], str | None]] = []
        self._last_cost: tuple[list[int] | None, int] = (None, 0)
        self._keys: dict[tuple[str, ...], str] = {}
        self._context, self._operation = (schema, fragments, variables), operation
        groups = collect_fields(*self._context, self._root_type, operation).grouped_field_set
        self.root = self._shape(self._root_type, groups, None)
        del self._context
        for field in self.root.fields:
            field.key = field.alias
            if field.want and _relations(field.want) > limits.RELATIONS:
                raise LimitExceeded(
                    f"{field.alias} selects past the limit of {limits.RELATIONS} related objects or lists."
                )
        if operation.operation == OperationType.MUTATION and len(self.root.fields) > limits.MUTATIONS:
            raise LimitExceeded(f"The request is past the limit of {limits.MUTATIONS} mutations.")

    def _shape(self, type_: GraphQLObjectType, groups: dict[str, Any], parent_call: str | None) -> Shape:
        fields = tuple(self._field(type_, alias, group, parent_call) for alias, group in groups.items())
        keys = {field.key for field in fields}
        if (len(keys) < len(fields) and type_ is not self._root_type) or any(f.hints.repeats in keys for f in fields):
            self.repeats = True
        layout = layout_of(type_.extensions[_DECLARED]) if _DECLARED in type_.extensions else None
        return Shape(layout, dict.fromkeys(groups, type_.name), fields)

    def _field(self, parent: GraphQLObjectType, alias: str, group: list[Any], parent_call: str | None) -> Field:
        node: FieldNode = group[0].node
        name = node.name.value
        definition = cast(GraphQLField, self._context[0].get_field(parent, name))
        declared: StrawberryField | None = definition.extensions.get(_DECLARED)
        hints = declared and hints_of(declared)
        self.introspects |= name in ("__schema", "__type")
        self.needs_resolvers |= declared is not None and hints is None
        self.repeats |= len(alias) > _ORDINARY_ALIAS or self.needs_resolvers

        key, call = declared.python_name if declared else name, None
        if declared and (definition.args or (hints and hints.rehearsed)):
            use = (parent.name, name, *(print_ast(argument) for argument in node.arguments or ()))
            key = call = self._keys.setdefault(use, f"{key}#{len(self._keys)}")
            self.calls[call] = Call(definition, node, hints or Hints())
        shapes = self._shapes(definition, group, call)
        below = merged(map(selection_of, shapes.values())) if declared else ()
        want = declared and hints and Want(declared.python_name, key, hints.reads or below, hints.source)
        if parent.name.startswith("__"):
            hints = Hints(weight=1, length=_TYPES if name == "types" else _MEMBERS)
        elif hints and callable(hints.length):
            self._variable_lists.append((hints.length, parent_call))
        required, is_list = is_non_null_type(definition.type), is_list_type(get_nullable_type(definition.type))
        is_json = get_named_type(definition.type).name == "JSON"
        field = Field(alias, node, hints or Hints(), want, key, call, required, is_list, shapes, is_json)
        for details in group:
            self.fields_by_node[parent.name, id(details.node)] = field
        return field

    def _shapes(self, definition: GraphQLField, group: list[Any], call: str | None) -> dict[str, Shape]:
        named, shapes = get_named_type(definition.type), dict[str, Shape]()
        if not is_leaf_type(named):
            types = self._context[0].get_possible_types(named) if is_abstract_type(named) else [named]
            for type_ in cast(list[GraphQLObjectType], types):
                groups = collect_subfields(*self._context, self._operation, type_, group).grouped_field_set
                shapes[type_.name] = self._shape(type_, groups, call)
        return shapes

    def cost(self, arguments: Mapping[str | None, Arguments]) -> int:
        """How many objects the response could hold, given the arguments of each call."""
        lengths = [length(arguments.get(call, {})) for length, call in self._variable_lists]
        if lengths != self._last_cost[0]:
            self._last_cost = lengths, _cost(self.root, arguments, {})
        return self._last_cost[1]


def selection_of(shape: Shape) -> Selection:
    assert shape.layout
    wants = tuple(field.want for field in shape.fields if field.want)
    # A resolver without hints may use any attribute of its object.
    whole = any(not field.want and field.key != "__typename" for field in shape.fields)
    return Selection(shape.layout.entity, wants + (shape.layout.selections[0].wants if whole else ()))


def _relations(want: Want) -> int:
    below: Iterator[Want] = (each for selection in want.below for each in selection.wants if each.below)
    return 1 + sum(map(_relations, below))


def _cost(shape: Shape, arguments: Mapping[str | None, Arguments], parent_arguments: Arguments) -> int:
    total = 0
    for field in shape.fields:
        total += field.hints.weight
        if field.shapes:
            given, length = arguments.get(field.call, {}), field.hints.length
            each = max(_counts(below) + _cost(below, arguments, given) for below in field.shapes.values())
            total += each * (1 if not field.is_list else length(parent_arguments) if callable(length) else length)
    return total


def _counts(shape: Shape) -> bool:
    return shape.layout is None or getattr(shape.layout.cls, "counts_as_object", True)
