"""The GraphQL API, apart from any transport."""

import asyncio
import json
import math
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any, cast

import orjson
from aiohttp import web
from graphql import GraphQLError, OperationType

from ..domain import limits
from ..domain.callers import Caller
from ..domain.errors import BadUserInput, RequestError, Unavailable
from ..persistence.engine import lookups
from ..persistence.engine.database import Database, StaleCredential
from ..resolvers.core.context import Backend, Context
from ..resolvers.core.jobs import first_of
from ..resolvers.events.feeds import Feed
from ..schema.refusals import MutationError
from ..schema.root import graphql_schema
from . import interruptions
from .admission import Admission
from .credentials import Credentials
from .execution.documents import Documents, InvalidDocument
from .execution.errors import JsonObject, describe
from .execution.operations import Operation, Request
from .interruptions import Interrupted
from .live.access import Access
from .live.subscriptions import Message, Subscription
from .logs import served
from .settings import Settings

_CLIENT_ID = re.compile(r"[!-~]{1,128}")


class MalformedRequest(BadUserInput):
    """Not a GraphQL request at all, as opposed to one that is refused."""


class MutationByGet(BadUserInput):
    pass


def parse_json(text: str | bytes) -> Any:
    # Not orjson: it would refuse half a surrogate pair without saying where, and round integers past 64 bits.
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise MalformedRequest(f"This is not valid JSON: {error}.") from None


def parse_request(given: Any) -> Request:
    if not isinstance(given, dict):
        raise MalformedRequest("Send one JSON object, with a `query`.")
    parameters = cast(JsonObject, given)
    query, variables, name = parameters.get("query"), parameters.get("variables"), parameters.get("operationName")
    if not isinstance(query, str):
        raise MalformedRequest("`query` must be a string that holds a GraphQL document.")
    extensions = parameters.get("extensions")
    if not (isinstance(variables, dict | None) and isinstance(extensions, dict | None)):
        raise MalformedRequest("`variables` and `extensions` must be JSON objects.")
    if not isinstance(name, str | None):
        raise MalformedRequest("`operationName` must be a string.")
    client_id = cast(JsonObject, extensions or {}).get("clientId")
    if client_id is not None and not (isinstance(client_id, str) and _CLIENT_ID.fullmatch(client_id)):
        raise MalformedRequest("`extensions.clientId` must be 1 to 128 ASCII characters, with no spaces.")
    max_wait = cast(JsonObject, extensions or {}).get("maxWaitSeconds")
    if max_wait is not None and not (type(max_wait) is int and 1 <= max_wait <= limits.LONGEST_WAIT):
        raise MalformedRequest(f"`extensions.maxWaitSeconds` must be a whole number from 1 to {limits.LONGEST_WAIT}.")
    return Request(query, cast(JsonObject, variables or {}), name or None, client_id, max_wait)


def failure(error: Exception) -> JsonObject:
    """The response to a request that came to nothing."""
    if isinstance(error, InvalidDocument):
        return {"errors": [describe(each) for each in error.errors]}
    if isinstance(error, Interrupted):
        return error.response()
    return {"errors": [describe(error)]}


class Api(Backend):
    def __init__(self, database: Database, settings: Settings) -> None:
        super().__init__(database)
        self.credentials = Credentials(database, settings)
        self.admission = Admission()
        self.documents = Documents(graphql_schema)
        self._stopping = asyncio.Event()

    def stop_waiting(self) -> None:
        """Ends whatever would otherwise outlast the server's drain."""
        self._stopping.set()
        self.waiters.close()

    async def execute(self, authorization: str, request: Request, *, by_get: bool = False) -> JsonObject:
        """Runs a query or a mutation."""
        while True:
            caller = (await self.credentials.check(authorization)).caller
            if request.client_id:
                caller = replace(caller, client_id=request.client_id, call_id=request.call_id)
            try:
                return await self._execute(Context(self, caller, request.max_wait_seconds or math.inf), request, by_get)
            except StaleCredential:
                self.credentials.forget(authorization)

    async def _execute(self, context: Context, request: Request, by_get: bool) -> JsonObject:
        try:
            operation = await self._operation(context.caller, request)
            if operation.type == OperationType.SUBSCRIPTION:
                raise BadUserInput("Subscribe over a WebSocket, or with the header `Accept: text/event-stream`.")
            if operation.type == OperationType.MUTATION and by_get:
                raise MutationByGet("Send mutations by POST.")
            served().field = operation.first_field
            response = await interruptions.run(operation, context)
        except (InvalidDocument, GraphQLError, RequestError) as error:
            # A refusal may rest on a role that the caller no longer has, or go to one who no longer has any.
            if not (context.session.credential_confirmed or isinstance(error, Unavailable)):
                await lookups.touch(context.session)
            raise
        for answer in operation.answers.values():
            if isinstance(answer.result, MutationError):
                served().outcome = answer.result.code
        return response

    async def stream(
        self, authorization: str, request: Request, *, by_get: bool = False, resume_from: str | None = None
    ) -> AsyncGenerator[list[Message]]:
        """Runs an operation of any type, and gives its responses a page at a time."""
        operation = await self._operation((await self.credentials.check(authorization)).caller, request)
        if operation.type != OperationType.SUBSCRIPTION:
            yield [Message(None, orjson.dumps(await self.execute(authorization, request, by_get=by_get)))]
            return
        async with self._access(authorization) as (feed, access):
            subscription = Subscription(self, operation, feed, access)
            async with aclosing(subscription.pages(resume_from)) as pages:
                async for page in pages:
                    yield page

    async def _operation(self, caller: Caller, request: Request) -> Operation:
        what = served()
        what.workspace_id, what.agent_id = caller.workspace_id, caller.id
        return await self.admission.taking_turns(
            caller.id, lambda: Operation(self.documents.get(request.query), request)
        )

    async def stay_connected(self, authorization: str) -> None:
        """Returns when the server is stopping, and raises `Unauthenticated` when the credential ends."""
        async with self._access(authorization) as (_, access):
            await first_of(self._stopping.wait(), access.watch())

    @asynccontextmanager
    async def _access(self, authorization: str) -> AsyncGenerator[tuple[Feed, Access]]:
        credential = await self.credentials.check(authorization)
        async with self.feeds.following(credential.caller.workspace_id) as feed:
            yield feed, Access(self.credentials, authorization, feed, credential)


API = web.AppKey("api", Api)
