"""The GraphQL API, apart from any transport."""

from collections.abc import Callable
from typing import Any, cast

from graphql import GraphQLError, OperationType

from ..domain.errors import BadUserInput, RequestError
from ..domain.vocabulary import Row
from ..persistence import lookups
from ..persistence.database import Database, Session, StaleCredential
from .credentials import Credentials
from .execution.documents import Documents, InvalidDocument
from .execution.errors import describe
from .execution.operations import FieldFailed, Operation, Request
from .settings import Settings


class MalformedRequest(BadUserInput):
    """Not a GraphQL request at all, as opposed to one that is refused."""


def parse_request(given: Any) -> Request:
    if not isinstance(given, dict):
        raise MalformedRequest("Send one JSON object, with a `query`.")
    parameters = cast(Row, given)
    query, variables, name = parameters.get("query"), parameters.get("variables"), parameters.get("operationName")
    if not isinstance(query, str):
        raise MalformedRequest("`query` must be a string that holds a GraphQL document.")
    if not (isinstance(variables, dict | None) and isinstance(parameters.get("extensions"), dict | None)):
        raise MalformedRequest("`variables` and `extensions` must be JSON objects.")
    if not isinstance(name, str | None):
        raise MalformedRequest("`operationName` must be a string.")
    return Request(query, cast(Row, variables or {}), name or None)


def failure(error: Exception) -> Row:
    """The response to a request that came to nothing."""
    if isinstance(error, InvalidDocument):
        return {"errors": [describe(each) for each in error.errors]}
    if isinstance(error, FieldFailed):
        located = GraphQLError("", error.field.node, path=[error.field.alias], original_error=error.error)
        return {"data": None, "errors": [describe(located)]}
    return {"errors": [describe(error)]}


class Api:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        self.credentials = Credentials(database, settings)
        self.documents = Documents()

    async def execute(self, authorization: str, request: Request, admit: Callable[[OperationType], None]) -> Row:
        """Runs a query or mutation. `admit` raises for a type of operation that the transport does not carry."""
        while True:
            session = Session(self.database, (await self.credentials.check(authorization)).caller)
            try:
                return await self._execute(session, request, admit)
            except StaleCredential:
                self.credentials.forget(authorization)

    async def _execute(self, session: Session, request: Request, admit: Callable[[OperationType], None]) -> Row:
        try:
            operation = Operation(self.documents.get(request.query), request)
            admit(operation.type)
            return await operation.run(session)
        except (InvalidDocument, GraphQLError, RequestError):
            # A refusal may rest on a role that the caller no longer has, or go to one who no longer has any.
            if not session.credential_confirmed:
                await lookups.touch(session)
            raise
