"""Between the API's camelCase and capitals, and the tools' snake_case and lower case."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ...domain.vocabulary import camel_case
from ..generated.inputs import ENUM_FIELDS, JSON_FIELDS

# The tools give `unoffered_reasons` in capitals, and their results must not change.
_ENUMS = ENUM_FIELDS - {"unofferedReasons"}


@lru_cache(maxsize=1024)
def snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def for_api(value: Any) -> Any:
    return _respell(value, camel_case, str.upper)


def for_agent(value: Any) -> Any:
    return _respell(value, snake_case, str.lower)


def _respell(value: Any, of_key: Callable[[str], str], of_enum: Callable[[str], str], within: str = "") -> Any:
    match value:
        # JSON is the user's own, and is passed on untouched.
        case _ if within in JSON_FIELDS:
            return value
        case dict():
            return {of_key(key): _respell(each, of_key, of_enum, camel_case(key)) for key, each in value.items()}
        case list():
            return [_respell(each, of_key, of_enum, within) for each in value]
        case str() if within in _ENUMS:
            return of_enum(value)
        case _:
            return value
