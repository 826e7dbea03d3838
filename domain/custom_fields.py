"""Which values fit a workspace's custom fields."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, cast

from .refusals import Problem
from .rows import CustomFieldRow
from .vocabulary import CustomFieldType

# By key.
Registered = Mapping[str, CustomFieldRow]

CHOICES = (CustomFieldType.SELECT, CustomFieldType.MULTI_SELECT)


def problems_with(values: Mapping[str, Any], registered: Registered, path: str) -> Iterable[Problem]:
    for key, value in values.items():
        if key not in registered:
            yield f"{path}.{key}", "is not a registered custom field; see workspace.customFields"
        elif expected := _misfit(value, registered[key]):
            yield f"{path}.{key}", f"must be {expected}"


def problems_filtering(values: Mapping[str, Any], registered: Registered, path: str) -> Iterable[Problem]:
    for key, value in values.items():
        if key in registered and registered[key]["type"] == CustomFieldType.MULTI_SELECT:
            yield f"{path}.{key}", "holds a list, and only fields with a single value can be filtered on"
        else:
            yield from problems_with({key: value}, registered, path)


def _misfit(value: Any, field: CustomFieldRow) -> str | None:
    """What the value should have been, if it does not fit."""
    options = field["options"]
    match CustomFieldType(field["type"]):
        case CustomFieldType.TEXT:
            return None if isinstance(value, str) else "a string"
        case CustomFieldType.NUMBER:
            return None if type(value) in (int, float) else "a number"
        case CustomFieldType.BOOLEAN:
            return None if isinstance(value, bool) else "true or false"
        case CustomFieldType.DATE:
            return None if _is_date(value) else "a date such as 2030-01-31"
        case CustomFieldType.SELECT:
            return None if value in options else "one of the field's options"
        case CustomFieldType.MULTI_SELECT:
            chosen = cast(list[Any], value)
            fits = isinstance(value, list) and all(c in options for c in chosen) and len(set(chosen)) == len(chosen)
            return None if fits else "a list of the field's options, without repeats"


def _is_date(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(re.fullmatch(r"\d{4}-\d\d-\d\d", value) and date.fromisoformat(value))
    except ValueError:
        return False
