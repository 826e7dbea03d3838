"""Exceptions as entries of a response's `errors`. Only messages that were written for clients get through."""

from typing import Any

import structlog
from graphql import GraphQLError

from ...domain.errors import BadUserInput, RequestError

JsonObject = dict[str, Any]

INTERNAL = "INTERNAL"
_LONGEST_MESSAGE = 2_000

log = structlog.get_logger()


def describe(error: Exception) -> JsonObject:
    located = error if isinstance(error, GraphQLError) else None
    cause = located.original_error if located else error
    entry: JsonObject = dict(located.formatted) if located else {}
    if isinstance(cause, RequestError):
        code, message = cause.code, str(cause)
    elif located and located.path is None:
        # Without a path, it was raised before execution: by syntax, validation or a variable's value.
        code, message = BadUserInput.code, located.message
    else:
        log.error("request failed", exc_info=cause or error)
        code, message = INTERNAL, "Something went wrong in the server, and it has been logged. Retrying is safe."
    # A message may quote the request, which can be long and can hold half a surrogate pair.
    half = _LONGEST_MESSAGE // 2
    message = message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]}…{message[-half:]}"
    return entry | {"message": message.encode(errors="backslashreplace").decode(), "extensions": {"code": code}}
