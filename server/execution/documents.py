"""From a document's text to a valid document, once for each text."""

from collections import OrderedDict
from collections.abc import Sequence

from graphql import (
    DirectiveNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionSetNode,
    VariableNode,
    Visitor,
    parse,
    specified_rules,
    visit,
)
from graphql.execution.collect_fields import FragmentDetails
from graphql.execution.values import VariableValues
from strawberry.schema.schema import validate_document

from ...domain import limits
from ...domain.errors import BadUserInput, LimitExceeded
from .plans import Plan

# A cached document takes some hundreds of bytes for each of its characters.
_CACHED_CHARACTERS = 200_000
_CACHED_PLANS = 16


class InvalidDocument(Exception):
    def __init__(self, errors: Sequence[GraphQLError]) -> None:
        self.errors = errors


class Document:
    def __init__(self, schema: GraphQLSchema, text: str) -> None:
        self.schema = schema
        if len(text) > limits.DOCUMENT:
            raise LimitExceeded(f"The document is past the limit of {limits.DOCUMENT // 1000} KB. Use variables.")
        try:
            self.ast = parse(text)
            definitions = self.ast.definitions
            self.fragments = {
                d.name.value: FragmentDetails(d, None) for d in definitions if isinstance(d, FragmentDefinitionNode)
            }
            self._operations = [d for d in definitions if isinstance(d, OperationDefinitionNode)]
            self._check_size()
            errors = validate_document(schema, self.ast, tuple(specified_rules))
        except GraphQLError as error:
            raise _too_deep() if "nested too deeply" in error.message else InvalidDocument([error]) from None
        except RecursionError:
            raise _too_deep() from None
        if errors:
            raise InvalidDocument(errors)
        self._switches = _variables_in_directives(self) if "@" in text else []
        self._plans: dict[object, Plan] = {}

    def operation(self, name: str | None) -> OperationDefinitionNode:
        if name is None and len(self._operations) == 1:
            return self._operations[0]
        for operation in self._operations:
            if operation.name and operation.name.value == name:
                return operation
        raise BadUserInput("operationName must name one of the document's operations.")

    def plan(self, operation: OperationDefinitionNode, variables: VariableValues) -> Plan:
        key = (id(operation), *(variables.coerced.get(name) for name in self._switches))
        plan = self._plans.get(key)
        if plan is None:
            if len(self._plans) == _CACHED_PLANS:
                self._plans.clear()
            plan = self._plans[key] = Plan(self.schema, self.fragments, operation, variables)
        return plan

    def _check_size(self) -> None:
        """Measures each fragment once, so fragments that multiply are refused before anything follows them."""
        measured: dict[str, tuple[int, int]] = {}

        def measure(selections: SelectionSetNode | None) -> tuple[int, int]:
            fields = depth = 0
            for node in selections.selections if selections else ():
                if isinstance(node, FragmentSpreadNode):
                    name = node.name.value
                    if name not in measured:
                        # Stands in for a fragment that is unknown or spreads itself; validation refuses both.
                        measured[name] = (0, 0)
                        if name in self.fragments:
                            measured[name] = measure(self.fragments[name].definition.selection_set)
                    below = measured[name]
                else:
                    assert isinstance(node, FieldNode | InlineFragmentNode)
                    below = measure(node.selection_set)
                fields += 1 + below[0]
                depth = max(depth, below[1] + isinstance(node, FieldNode))
            return fields, depth

        sizes = [measure(operation.selection_set) for operation in self._operations]
        if any(depth > limits.NESTING for _, depth in sizes):
            raise _too_deep()
        if sum(fields for fields, _ in sizes) > limits.FIELDS:
            raise LimitExceeded(
                f"With its fragments written out, the document is past the limit of {limits.FIELDS:,} fields."
            )


def _too_deep() -> LimitExceeded:
    return LimitExceeded(f"The document is nested past the limit of {limits.NESTING} levels.")


def _variables_in_directives(document: Document) -> list[str]:
    names: set[str] = set()

    class Finder(Visitor):
        def enter_directive(self, node: DirectiveNode, *_: object) -> None:
            names.update(a.value.name.value for a in node.arguments or () if isinstance(a.value, VariableNode))

    visit(document.ast, Finder())
    return sorted(names)


class Documents:
    """The most recently used documents."""

    def __init__(self, schema: GraphQLSchema) -> None:
        self._schema = schema
        self._by_text: OrderedDict[str, Document] = OrderedDict()
        self._characters = 0

    def get(self, text: str) -> Document:
        if document := self._by_text.get(text):
            self._by_text.move_to_end(text)
            return document
        document = self._by_text[text] = Document(self._schema, text)
        self._characters += len(text)
        while self._characters > _CACHED_CHARACTERS:
            self._characters -= len(self._by_text.popitem(last=False)[0])
        return document
