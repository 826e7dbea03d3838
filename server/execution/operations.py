"""Runs one operation, to the same result as `schema.execute` and in fewer statements.

It reads ahead for each root field in turn, or calls its mutation, and then completes the response from the rows.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from inspect import isawaitable
from typing import Any, NamedTuple, TypeVar, cast

import orjson
from graphql import OperationType, execute, get_variable_values

from ...domain import limits
from ...domain.errors import LimitExceeded
from ...persistence.engine import lookups
from ...persistence.engine.database import Contention, Disconnected
from ...persistence.selection.builder import Arguments
from ...persistence.selection.reader import Loads, Selected
from ...resolvers.core.context import Context
from . import fallback, verbatim
from .completion import UnexpectedNull, complete, measure
from .documents import Document, InvalidDocument
from .errors import JsonObject, describe
from .plans import Field
from .read_ahead import Answer, BareInfo, rehearse

T = TypeVar("T")

_MOST_VARIABLE_ERRORS = 20


class Request(NamedTuple):
    query: str
    variables: JsonObject
    operation_name: str | None
    client_id: str | None = None
    max_wait_seconds: int | None = None
    call_id: str | None = None


class Operation:
    def __init__(self, document: Document, request: Request) -> None:
        self.document, self.request = document, request
        node = document.operation(request.operation_name)
        self.type: OperationType = node.operation
        _require_few_values(request.variables)
        definitions = node.variable_definitions or ()
        variables = get_variable_values(document.schema, definitions, request.variables, _MOST_VARIABLE_ERRORS)
        if isinstance(variables, list):
            raise InvalidDocument(variables)
        self.plan = document.plan(node, variables)
        self.arguments: dict[str | None, Arguments] = {
            key: c.arguments(variables) for key, c in self.plan.calls.items()
        }
        self.cost = self.plan.cost(self.arguments)
        if self.cost > limits.OBJECTS:
            raise LimitExceeded(
                f"By its page sizes the request could return more than the limit of {limits.OBJECTS:,} objects. "
                "Ask for smaller pages, or for fewer nested lists, counts and handoffs."
            )
        # How far it has got: what it is to load, each mutation's answer by its alias, and the root field in progress.
        self.loads: Loads = {}
        self.answers: dict[str, Answer] = {}
        self.unfinished: Field | None = None

    @property
    def first_field(self) -> str:
        fields = self.plan.root.fields
        return fields[0].node.name.value if fields else ""

    async def run(self, context: Context) -> JsonObject:
        self.loads = await _twice_if_disconnected(rehearse, self.plan, context, self.arguments)
        if (
            self.type == OperationType.QUERY
            and (shape := verbatim.root_of(self.plan, self.loads)) is not self.plan.root
        ):
            # Both mean a null where none may be (see `Want.required`). It is read again, for graphql-core to report.
            with suppress(UnexpectedNull, Contention):
                return {"data": complete(shape, [await self._root(context, shape.fields)], self.loads)[0]}
        # With resolvers, graphql-core asks for each root field in its turn, so that they run between mutations.
        root = await self._root(context, () if self.plan.needs_resolvers else self.plan.root.fields)
        return (await self.respond([root], self.loads, context))[0]

    async def _root(self, context: Context, fields: tuple[Field, ...]) -> Selected:
        root = {field.key: await self._fetch(context, field) for field in fields if field.want}
        if not context.session.credential_confirmed:
            await _twice_if_disconnected(lookups.touch, context.session)
        return root

    async def _fetch(self, context: Context, field: Field) -> Any:
        self.unfinished = field
        value = await _twice_if_disconnected(
            self._write if self.type == OperationType.MUTATION else self._read, context, field
        )
        self.unfinished = None
        return value

    async def _read(self, context: Context, field: Field) -> Any:
        assert field.want
        text = await context.reader.root_field_as_json(field.want, self.loads)
        return orjson.Fragment(text) if field.is_verbatim else orjson.loads(text)

    async def _write(self, context: Context, field: Field) -> Selected:
        assert field.want and field.call
        if field.alias not in self.answers:
            result = await self.plan.calls[field.call].method(None, BareInfo(context), **self.arguments[field.call])
            self.answers[field.alias] = Answer(context, result, field.want.below)
        await self.answers[field.alias].load(self.loads)
        return self.answers[field.alias].row

    async def respond(self, roots: list[Selected], loads: Loads, context: Context) -> list[JsonObject]:
        """One response for each row of the root type."""
        plan = self.plan
        if plan.introspects or plan.needs_resolvers:
            responses = await self._fall_back(
                "resolver" if plan.needs_resolvers else "introspection", roots, loads, context
            )
        else:
            try:
                responses = [{"data": data} for data in complete(plan.root, roots, loads)]
            except UnexpectedNull:
                responses = await self._fall_back("null", roots, loads, context)
        if plan.repeats:
            measure(responses, limits.RESPONSE_BYTES)
        return responses

    async def _fall_back(
        self, reason: fallback.Reason, roots: list[Selected], loads: Loads, context: Context
    ) -> list[JsonObject]:
        fallback.counts[reason] += 1
        responses: list[JsonObject] = []
        for root in roots:
            running = execute(
                self.document.schema,
                self.document.ast,
                context_value=context,
                variable_values=self.request.variables,
                operation_name=self.request.operation_name,
                middleware=[fallback.ReadAhead(self.plan, root, loads, partial(self._fetch, context))],
            )
            result = await running if isawaitable(running) else running
            errors = {"errors": [describe(error) for error in result.errors]} if result.errors else {}
            responses.append({"data": result.data} | errors)
        return responses


def _require_few_values(variables: JsonObject) -> None:
    """Coercing millions would hold the process for seconds before any list's own limit was met."""
    left, unvisited = limits.VALUES, cast(list[Any], [variables])
    while unvisited:
        container = unvisited.pop()
        if (left := left - len(container)) < 0:
            raise LimitExceeded(f"The variables are past the limit of {limits.VALUES:,} values. Send them in parts.")
        members = container.values() if isinstance(container, dict) else container
        unvisited += [member for member in members if type(member) in (dict, list)]


async def _twice_if_disconnected(step: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    """A pooled connection may have died unseen. Reads can be repeated, and so can writes, by their keys."""
    try:
        return await step(*arguments)
    except Disconnected:
        return await step(*arguments)
