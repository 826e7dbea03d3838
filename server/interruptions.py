"""Says which writes stand when a request of mutations cannot be answered in full.

A mutation's field is never null, so GraphQL leaves such a response with no `data` at all. The error therefore carries
the fate of each write, and as much of its answer as can be given: a token or a secret is shown only this once.
"""

from contextlib import suppress
from dataclasses import dataclass

from graphql import GraphQLError, OperationType

from ..domain import limits
from ..domain.errors import LimitExceeded, Unavailable
from ..persistence.engine.database import StaleCredential
from ..resolvers.core.context import Context
from ..schema.refusals import MutationError
from .execution.completion import UnexpectedNull, complete, measure
from .execution.errors import JsonObject, describe
from .execution.operations import Operation
from .execution.plans import Field, Shape


@dataclass
class Interrupted(Exception):
    """Execution began, and could not be brought to an end."""

    error: Exception
    # The root field that was being read or written, if any.
    field: Field | None
    # By alias, each mutation's `state`, and its `result` if it has one.
    writes: JsonObject

    def response(self) -> JsonObject:
        cause, field = self.error, self.field
        entry = describe(GraphQLError("", field.node, path=[field.alias], original_error=cause) if field else cause)
        return {"data": None, "errors": [_with_fates(entry, self.writes)]}


async def run(operation: Operation, context: Context) -> JsonObject:
    try:
        response = await operation.run(context)
    except Exception as error:
        writes = _fates(operation)
        if isinstance(error, StaleCredential) and _committed(writes):
            # Starting again would replay those writes, and a replay shows no token.
            error = Unavailable("Your agent changed during the request. Send it again, with the same keys.")
        if isinstance(error, StaleCredential) or not (writes or isinstance(error, Unavailable)):
            raise
        raise Interrupted(error, operation.unfinished, writes) from error
    if response["data"] is None:
        response["errors"][0] = _with_fates(response["errors"][0], _fates(operation))
    return response


def _fates(operation: Operation) -> JsonObject:
    """Empty unless a mutation has been started."""
    writes: JsonObject = {}
    if operation.type != OperationType.MUTATION or not (operation.answers or operation.unfinished):
        return writes
    bytes_left = limits.RESPONSE_BYTES
    for field in (field for field in operation.plan.root.fields if field.want):
        answer = operation.answers.get(field.alias)
        if answer is None:
            writes[field.alias] = {"state": "UNKNOWN" if field is operation.unfinished else "NOT_RUN"}
            continue
        shape = field.shapes[answer.row["__typename"]]
        (result,) = complete(_scalars_of(shape), [answer.row], operation.loads)
        if field is not operation.unfinished and not operation.plan.needs_resolvers:
            with suppress(LimitExceeded, UnexpectedNull):
                (whole,) = complete(shape, [answer.row], operation.loads)
                bytes_left, result = measure(whole, bytes_left), whole
        state = "REFUSED" if isinstance(answer.result, MutationError) else "COMMITTED"
        writes[field.alias] = {"state": state, "result": result}
    return writes


def _committed(writes: JsonObject) -> list[str]:
    return [alias for alias, write in writes.items() if write["state"] == "COMMITTED"]


def _with_fates(error: JsonObject, writes: JsonObject) -> JsonObject:
    """Adds to an entry of a response's `errors`."""
    standing = ", ".join(_committed(writes))
    message = f"{error['message']} These writes were made and stand: {standing}." if standing else error["message"]
    return error | {"message": message, "extensions": error["extensions"] | {"writes": writes}} if writes else error


def _scalars_of(shape: Shape) -> Shape:
    """The part of an answer that the write itself supplies, and that is always short."""
    leaves = {
        field.key: field for field in shape.fields if not field.shapes and (field.want or field.key == "__typename")
    }
    return Shape(
        shape.layout, {leaf.alias: shape.template[leaf.alias] for leaf in leaves.values()}, (*leaves.values(),)
    )
