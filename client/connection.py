"""A client of the public GraphQL API. Every write has a key, so whatever goes unanswered is simply sent again."""

import asyncio
import math
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any
from uuid import uuid4

from ..domain.errors import LimitExceeded, RateLimited, Unavailable
from .operations import JsonObject, Node, PagedOperation, ReadOperation, Result, WriteOperation

# Takes a GraphQL request and gives its response.
Transport = Callable[[JsonObject], Awaitable[JsonObject]]

PATIENCE_SECONDS = 30
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


class ApiError(Exception):
    """`code` is an `ErrorCode` for a refusal, and otherwise the `extensions.code` of a top-level error."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code, self.message, self.details = code, message, details


class Refused(ApiError):
    """A write was refused, and changed nothing."""


class RequestFailed(ApiError):
    """The response had a top-level error."""


class NoReply(ApiError):
    """The server is away or busy. A write may or may not have happened."""

    def __init__(self, message: str, code: str = Unavailable.code) -> None:
        super().__init__(code, message)


class NotConnected(NoReply):
    """The request was never sent."""


class Connection:
    def __init__(self, transport: Transport, patience: float = PATIENCE_SECONDS) -> None:
        self._transport, self._patience = transport, patience
        self._reached = False

    def as_client(self, client_id: str, max_wait_seconds: int | None = None) -> "Connection":
        """Tells this program from others with the same credential, so that they cannot replay its claims."""
        named = {"extensions": {"clientId": client_id, "maxWaitSeconds": max_wait_seconds}}
        return Connection(lambda request: self._transport(request | named), self._patience)

    def insistent(self, on_outage: Callable[[str], None], reply_seconds: float | None = None) -> "Connection":
        """For a caller that has reached the server before. It tries until it is answered or cancelled.

        `on_outage` is told why, once for each run of tries that fail.
        """
        answering = True

        async def transport(request: JsonObject) -> JsonObject:
            nonlocal answering
            try:
                async with asyncio.timeout(reply_seconds):
                    response = _unless_busy(await self._transport(request))
            # While the server is away, a proxy in front of it may answer anything.
            except (NoReply, RequestFailed, TimeoutError) as error:
                why = str(error) or "No reply came in time."
                if answering:
                    on_outage(why)
                answering = False
                raise NoReply(why) from None
            answering = True
            return response

        return Connection(transport, patience=math.inf)

    async def read(self, operation: ReadOperation[Result]) -> Result:
        return await self._data(operation.document, operation.variables)

    async def write(self, operation: WriteOperation[Result]) -> Result:
        """Raises `Refused` in place of a refusal. An idempotency key is made up if the input has none."""
        given = operation.variables["input"]
        if given.get("idempotencyKey") is None:
            given = given | {"idempotencyKey": str(uuid4())}
        (result,) = (await self._data(operation.document, operation.variables | {"input": given})).values()
        if "code" in result:
            raise Refused(**result)
        return result

    async def walk(self, operation: PagedOperation[object, Node]) -> AsyncIterator[Node]:
        """Every node, a page at a time. A list whose owner has been deleted simply ends."""
        variables = dict(operation.variables)
        while True:
            try:
                page = await self._data(operation.document, variables)
            except RequestFailed as error:
                # Long texts can make a page too big for one response.
                if error.code != LimitExceeded.code or variables["first"] == 1:
                    raise
                variables["first"] //= 2
                continue
            while page and "nodes" not in page:
                (page,) = page.values()
            for node in page["nodes"] if page else ():
                yield node
            if not (page and page["pageInfo"]["hasNextPage"]):
                return
            variables["after"] = page["pageInfo"]["endCursor"]

    async def read_all(self, operation: PagedOperation[object, Node]) -> list[Node]:
        return [node async for node in self.walk(operation)]

    async def _data(self, document: str, variables: JsonObject) -> Any:
        response = await self.send({"query": document, "variables": variables})
        if errors := response.get("errors"):
            raise RequestFailed(errors[0]["extensions"]["code"], errors[0]["message"])
        return response["data"]

    async def send(self, request: JsonObject) -> JsonObject:
        """Gives the whole response, trying again until patience runs out."""
        pause, deadline = _FIRST_PAUSE, None
        while True:
            try:
                response = await self._transport(request)
                self._reached = True
                return _unless_busy(response)
            except NoReply as error:
                # A server that was never there is a wrong address, not a restart: say so at once.
                self._reached |= not isinstance(error, NotConnected)
                deadline = deadline or time.monotonic() + self._patience
                if not self._reached or time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)


def _unless_busy(response: JsonObject) -> JsonObject:
    for error in response.get("errors", ()):
        if (code := error["extensions"]["code"]) in (Unavailable.code, RateLimited.code):
            raise NoReply(error["message"], code)
    return response


@asynccontextmanager
async def connect(
    url: str, token: str, patience: float = PATIENCE_SECONDS, is_expected_server: Callable[[], bool] = lambda: True
) -> AsyncGenerator[Connection]:
    """`url` is the server's base URL, without `/graphql`. Nothing is sent there unless `is_expected_server`."""
    from .http import open_transport  # `--help` and completion need not wait for the HTTP library.

    async with open_transport(url, token, is_expected_server) as transport:
        yield Connection(transport, patience)
