"""What an operation selects, worked out once: the shape of its response, and what to read for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from graphql import (
    FieldNode,
    GraphQLError,
    GraphQLField,
    GraphQLObjectType,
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

from ...domain import limits
from ...domain.callers import Caller
from ...domain.errors import LimitExceeded, RequestError
from ...domain.vocabulary import Input
from ...persistence.selection.builder import Selection, Want, merged
from ...resolvers.core.writes import Mutation
from ...resolvers.reads import Read
from ...schema.root import binding, graphql_schema

# Longer aliases could make up much of a response.
_ORDINARY_ALIAS = 40
# Typical lengths of introspection's lists.
_TYPES, _MEMBERS = 200, 3


@dataclass(slots=True)
class Field:
    alias: str
    node: FieldNode
    read: Read
    mutation: Mutation | None
    # None for `__typename` and introspection, which read nothing.
    want: Want | None
    # Where the parent's row holds its value.
    key: str
    required: bool
    is_list: bool
    # By the name of each type that the value may have; empty for a leaf.
    shapes: dict[str, "Shape"]


class Shape(NamedTuple):
    type_name: str
    # Every alias in order. Each holds the type's name, which is the answer to `__typename`, until it is filled in.
    template: dict[str, Any]
    fields: tuple[Field, ...]


class _Call(NamedTuple):
    definition: GraphQLField
    node: FieldNode
    read: Read


class Plan:
    def __init__(
        self, fragments: dict[str, FragmentDetails], operation: OperationDefinitionNode, variables: VariableValues
    ) -> None:
        root_type = cast(GraphQLObjectType, graphql_schema.get_root_type(operation.operation))
        self.introspects = False
        # Whether the response can be much longer than what was read for it.
        self.repeats = False
        # Each distinct use of a field that has arguments or a `before`, by the key of its `Want`.
        self.calls: dict[str, _Call] = {}
        self.fields_by_node: dict[tuple[str, int], Field] = {}
        # The page sizes last found to be within the limit on objects, if those alone decide the cost.
        self._sizes_within_limit: list[int | None] | None = None
        self._lists_inputs = False
        self._keys: dict[tuple[str, ...], str] = {}
        self._context = (graphql_schema, fragments, variables)
        self._operation = operation
        self.root = self._shape(root_type, collect_fields(*self._context, root_type, operation).grouped_field_set)
        del self._context
        for field in self.root.fields:
            field.key = field.alias
            if field.want and _relations(field.want) > limits.RELATIONS:
                raise LimitExceeded(
                    f"{field.alias} selects past the limit of {limits.RELATIONS} related objects or lists."
                )
        if operation.operation == OperationType.MUTATION and len(self.root.fields) > limits.MUTATIONS:
            raise LimitExceeded(f"The request is past the limit of {limits.MUTATIONS} mutations.")

    def _shape(self, type_: GraphQLObjectType, groups: dict[str, Any]) -> Shape:
        fields = tuple(self._field(type_, alias, group) for alias, group in groups.items())
        keys = {field.key for field in fields}
        is_root = type_ in (graphql_schema.query_type, graphql_schema.mutation_type)
        if (len(keys) < len(fields) and not is_root) or {"nodes", "edges"} <= keys:
            self.repeats = True
        return Shape(type_.name, dict.fromkeys(groups, type_.name), fields)

    def _field(self, parent: GraphQLObjectType, alias: str, group: list[Any]) -> Field:
        node: FieldNode = group[0].node
        name = node.name.value
        definition = cast(GraphQLField, graphql_schema.get_field(parent, name))
        source, read, mutation = binding(definition)
        named = get_named_type(definition.type)
        is_list = is_list_type(get_nullable_type(definition.type))
        self.introspects |= name in ("__schema", "__type")
        self._lists_inputs |= is_list and parent.name.endswith("Payload")
        self.repeats |= len(alias) > _ORDINARY_ALIAS

        shapes: dict[str, Shape] = {}
        if not is_leaf_type(named):
            types = graphql_schema.get_possible_types(named) if is_abstract_type(named) else [named]
            for type_ in cast(list[GraphQLObjectType], types):
                groups = collect_subfields(*self._context, self._operation, type_, group).grouped_field_set
                shapes[type_.name] = self._shape(type_, groups)

        want = None
        if source:
            key = source
            if definition.args:
                call = (parent.name, name, *(print_ast(argument) for argument in node.arguments or ()))
                key = self._keys.setdefault(call, f"{source}#{len(self._keys)}")
            if definition.args or read.before:
                self.calls[key] = _Call(definition, node, read)
            want = Want(source, key, (read.needs,) if read.needs else merged(map(_selection, shapes.values())))
        elif parent.name.startswith("__"):
            read = Read(weight=1, length=_TYPES if name == "types" else _MEMBERS)
        required = is_non_null_type(definition.type)
        field = Field(alias, node, read, mutation, want, want.key if want else name, required, is_list, shapes)
        for details in group:
            self.fields_by_node[parent.name, id(details.node)] = field
        return field

    def arguments(self, caller: Caller, variables: VariableValues) -> dict[str, Input]:
        """Checks every field's arguments and the operation's cost, so that a bad request does nothing at all."""
        arguments: dict[str, Input] = {}
        for key, (definition, node, read) in self.calls.items():
            given = get_argument_values(definition, node, variables)
            try:
                arguments[key] = read.check(caller, given) if read.check else given
            except RequestError as error:
                raise GraphQLError(str(error), node, original_error=error) from None
        sizes = [given.get("first") for given in arguments.values()]
        if sizes == self._sizes_within_limit:
            return arguments
        if _cost(self.root, arguments, {}) > limits.OBJECTS:
            raise LimitExceeded(
                f"By its page sizes the request could return more than the limit of {limits.OBJECTS:,} objects. "
                "Ask for smaller pages, or for fewer nested lists, counts and handoffs."
            )
        if not self._lists_inputs:
            self._sizes_within_limit = sizes
        return arguments

    def times_within_limit(self, arguments: dict[str, Input]) -> int:
        """How many responses to the operation the limit on objects has room for."""
        return limits.OBJECTS // max(1, _cost(self.root, arguments, {}))


def _selection(shape: Shape) -> Selection:
    return Selection(shape.type_name, tuple(field.want for field in shape.fields if field.want))


def _relations(want: Want) -> int:
    below: Iterator[Want] = (each for selection in want.below for each in selection.wants if each.below)
    return 1 + sum(map(_relations, below))


def _cost(shape: Shape, arguments: dict[str, Input], parent_arguments: Input) -> int:
    total = 0
    for field in shape.fields:
        total += field.read.weight
        if field.shapes:
            given = arguments.get(field.want.key, {}) if field.want else {}
            each = max(_cost(below, arguments, given) for below in field.shapes.values())
            # A page, its edges and its info only wrap the objects that are counted.
            each += "first" not in given and field.key not in ("edges", "page_info")
            total += each * (_length(field, parent_arguments) if field.is_list else 1)
    return total


def _length(field: Field, parent_arguments: Input) -> int:
    """A page is as long as `first`, and a list that answers a list of inputs is as long as that."""
    if "first" in parent_arguments:
        return parent_arguments["first"]
    inputs = parent_arguments.get("input", {}).get(field.key)
    return field.read.length if inputs is None else min(len(inputs), field.read.length)
