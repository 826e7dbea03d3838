"""Between the API's camelCase and capitals, and the tools' snake_case and lower case."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ...domain.vocabulary import camel_case

# What these hold is the user's own, and is passed on untouched.
_OPAQUE = {"custom_fields", "checkpoint"}
_ENUMS = {"status", "priority", "type", "state", "kind", "role", "sort", "direction", "reasons", "unclaimable_reasons"}


@lru_cache(maxsize=1024)
def snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def for_api(value: Any) -> Any:
    return _respell(value, camel_case, str.upper)


def for_agent(value: Any) -> Any:
    return _respell(value, snake_case, str.lower)


def _respell(value: Any, of_key: Callable[[str], str], of_enum: Callable[[str], str], within: str = "") -> Any:
    match value:
        case dict() if within not in _OPAQUE:
            return {of_key(key): _respell(each, of_key, of_enum, snake_case(key)) for key, each in value.items()}
        case list() if within not in _OPAQUE:
            return [_respell(each, of_key, of_enum, within) for each in value]
        case str() if within in _ENUMS:
            return of_enum(value)
        case _:
            return value
