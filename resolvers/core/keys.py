"""Idempotency keys. What is computed here is stored, so it must give the same result in every release."""

import hashlib
from typing import Any

import orjson

from ...domain.callers import ANY_CLIENT, Caller
from ...schema.core.inputs import Input, fields_of

# Release 537131c hashed these even at their defaults. No other field is, so adding one changes no old request's hash.
_HASHED_BY_DEFAULT = {"lease_seconds", "wait_seconds", "counts_as_attempt", "kind", "role", "enabled"}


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
    fields = fields_of(type(input))
    return {name: v for name, v in vars(input).items() if name in _HASHED_BY_DEFAULT or v != fields[name].default}
