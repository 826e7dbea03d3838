"""Runs one operation: reads or writes each root field in turn, then completes the response."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, cast

from graphql import OperationType, execute_sync, get_variable_values

from ...domain import limits
from ...domain.errors import LimitExceeded, Unavailable
from ...domain.vocabulary import Input, Row
from ...persistence.engine import lookups
from ...persistence.engine.database import Disconnected, Session, StaleCredential
from ...persistence.selection.reader import Reader
from ...resolvers.core import loaders
from ...schema.root import graphql_schema
from ..logs import served
from .completion import LibraryContext, Unusual, complete, measure
from .documents import Document, InvalidDocument
from .errors import describe
from .interruptions import Interrupted, committed, fates, with_fates
from .plans import Field

WaitForWork = Callable[[Session, Input, Callable[[], Awaitable[Row]]], Awaitable[Row]]

_MOST_VARIABLE_ERRORS = 20


class Request(NamedTuple):
    query: str
    variables: Input
    operation_name: str | None
    client_id: str | None = None
    max_wait_seconds: int | None = None
    call_id: str | None = None


class Operation:
    def __init__(self, document: Document, request: Request) -> None:
        self.document, self.request = document, request
        self.node = document.operation(request.operation_name)
        self.type: OperationType = self.node.operation
        _require_few_values(request.variables)
        definitions = self.node.variable_definitions or ()
        variables = get_variable_values(graphql_schema, definitions, request.variables, _MOST_VARIABLE_ERRORS)
        if isinstance(variables, list):
            raise InvalidDocument(variables)
        self.variables = variables
        self.plan = document.plan(self.node, variables)
        # The root's row so far, and the field that is being added to it.
        self._root: Row = {}
        self._unfinished: Field | None = None

    @property
    def first_field(self) -> str:
        fields = self.plan.root.fields
        return fields[0].node.name.value if fields else ""

    async def run(self, session: Session, wait_for_work: WaitForWork) -> Row:
        arguments = self.plan.arguments(session.caller, self.variables)
        try:
            response = self.respond(await self.fetch(Reader(session, arguments), wait_for_work), arguments)
        except Exception as error:
            writes = self._fates(arguments)
            if isinstance(error, StaleCredential) and committed(writes):
                # Starting again would replay those writes, and a replay shows no token.
                error = Unavailable("Your agent changed during the request. Send it again, with the same keys.")
            if isinstance(error, StaleCredential) or not (writes or isinstance(error, Unavailable)):
                raise
            raise Interrupted(error, self._unfinished, writes) from error
        if response["data"] is None and (writes := self._fates(arguments)):
            response["errors"][0] = with_fates(response["errors"][0], writes)
        return response

    def _fates(self, arguments: dict[str, Input]) -> Row:
        """Empty unless a mutation has been started."""
        return fates(self.plan.root, self._root, self._unfinished, arguments) if self._root or self._unfinished else {}

    async def prepare(self, reader: Reader) -> None:
        for key, call in self.plan.calls.items():
            if call.read.before:
                await _twice_if_disconnected(call.read.before, reader.session, reader.arguments[key])

    async def fetch(self, reader: Reader, wait_for_work: WaitForWork) -> Row:
        """The root's row: everything that the response needs."""
        session = reader.session
        await self.prepare(reader)
        for field in self.plan.root.fields:
            if field.want:
                self._unfinished = field
                await _twice_if_disconnected(_fetch_field, reader, field, self._root, wait_for_work)
        self._unfinished = None
        if not session.credential_confirmed:
            await _twice_if_disconnected(lookups.touch, session)
        return self._root

    def respond(self, root: Row, arguments: dict[str, Input]) -> Row:
        return self.respond_to_each([root], arguments)[0]

    def respond_to_each(self, roots: list[Row], arguments: dict[str, Input]) -> list[Row]:
        try:
            if self.plan.introspects:
                raise Unusual
            responses = [{"data": data} for data in complete(self.plan.root, roots, arguments)]
        except Exception:
            # graphql-core meets the same failure, and knows where it belongs in the response.
            responses = [self.respond_through_library(root, arguments) for root in roots]
        if self.plan.repeats:
            measure(responses, limits.RESPONSE_BYTES)
        return responses

    def respond_through_library(self, root: Row, arguments: dict[str, Input]) -> Row:
        result = execute_sync(
            graphql_schema,
            self.document.ast,
            root_value=root,
            context_value=LibraryContext(self.plan, arguments),
            variable_values=self.request.variables,
            operation_name=self.request.operation_name,
        )
        return {"data": result.data} | ({"errors": [describe(e) for e in result.errors]} if result.errors else {})


def _require_few_values(variables: Input) -> None:
    """Coercing millions would hold the process for seconds before any list's own limit was met."""
    left, unvisited = limits.VALUES, cast(list[Any], [variables])
    while unvisited:
        container = unvisited.pop()
        if (left := left - len(container)) < 0:
            raise LimitExceeded(f"The variables are past the limit of {limits.VALUES:,} values. Send them in parts.")
        members = container.values() if isinstance(container, dict) else container
        unvisited += [member for member in members if type(member) in (dict, list)]


async def _fetch_field(reader: Reader, field: Field, root: Row, wait_for_work: WaitForWork) -> None:
    assert field.want is not None
    if field.mutation is None:
        root[field.key] = await reader.root_field(field.want)
        return
    if field.key not in root:
        given = reader.arguments[field.want.key]["input"]
        attempt = partial(field.mutation.perform, reader.session, given)
        root[field.key] = await (
            wait_for_work(reader.session, given, attempt) if given.get("wait_seconds") else attempt()
        )
        served().outcome = root[field.key].get("code", served().outcome)
    await loaders.fill(reader, root, field.key, field.want.below)


async def _twice_if_disconnected(step: Callable[..., Awaitable[None]], *arguments: Any) -> None:
    """A pooled connection may have died unseen. Reads can be repeated, and so can writes, by their keys."""
    try:
        await step(*arguments)
    except Disconnected:
        await step(*arguments)
