"""Tells MCP clients apart over HTTP. A session is only a random id: nothing is stored, so any process can serve it."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast
from uuid import uuid4

from aiohttp import hdrs, web

from ..client.operations import JsonObject
from ..server.api import MalformedRequest, parse_json

SESSION_HEADER = "Mcp-Session-Id"

# Anything else, such as a word in a configuration file, could be the same for two clients.
_SESSION_ID = re.compile("[0-9a-f]{32}")


def new_session_id() -> str:
    return uuid4().hex


@dataclass(frozen=True)
class Exchange:
    """As much of one POST as it takes to know whose it is. The SDK checks and answers it."""

    session_id: str | None
    user_agent: str
    message: JsonObject

    @classmethod
    def of(cls, request: web.Request, body: bytes) -> "Exchange":
        session_id, message = request.headers.get(SESSION_HEADER, ""), None
        with suppress(MalformedRequest):
            message = parse_json(body)
        user_agent = request.headers.get(hdrs.USER_AGENT, "")
        return cls(session_id if _SESSION_ID.fullmatch(session_id) else None, user_agent, _as_object(message))

    @property
    def opens_session(self) -> bool:
        return self.message.get("method") == "initialize"

    @property
    def can_fall_back(self) -> bool:
        """Whether the client is sure to open a session if it is not offered the sessionless revision.

        The Python SDK asks for that revision by default, and does. Others may ask because they speak nothing else.
        """
        return self.user_agent.startswith("python-httpx2/")

    @property
    def call_id(self) -> str | None:
        return self._call_id(self.message.get("id"))

    @property
    def cancelled_call_id(self) -> str | None:
        if self.message.get("method") != "notifications/cancelled":
            return None
        return self._call_id(_as_object(self.message.get("params")).get("requestId"))

    def _call_id(self, request_id: Any) -> str | None:
        """Every client counts its requests from the same start, so a request's id names it only within a session."""
        if self.session_id is None or not isinstance(request_id, str | int):
            return None
        return hashlib.sha256(f"{self.session_id} {request_id!r}".encode()).hexdigest()


def _as_object(value: Any) -> JsonObject:
    return cast(JsonObject, value) if isinstance(value, dict) else {}
