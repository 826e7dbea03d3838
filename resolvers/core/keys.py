"""Idempotency keys. What is computed here is stored, so it must give the same result in every release."""

import hashlib
from typing import Any

import orjson

from ...domain.callers import ANY_CLIENT, Caller
from ...schema.core.inputs import Input, fields_of


def claim_key(caller: Caller, key: str) -> str:
    """A claim is replayed only to the client that took it, or two that chose one key would both work on the task.

    Other keys are the agent's, so that a client which has restarted can still retry.
    """
    return key if caller.client_id in (None, ANY_CLIENT) else f"{caller.client_id}\n{key}"


def fingerprint(value: object) -> str:
    """Of JSON values and checked inputs."""
    return hashlib.sha256(
        orjson.dumps(value, as_hashed, orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS)
    ).hexdigest()


def as_hashed(input: Input) -> dict[str, Any]:
    """A field at its default is left out, so that adding one changes no old request's hash."""
    fields = fields_of(type(input))
    return {name: v for name, v in vars(input).items() if fields[name].default_is_hashed or v != fields[name].default}
