"""Checks of single values, and ways to combine them. A check returns the value in its one stored spelling."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, cast

import orjson

from . import limits
from .refusals import InvalidInput, Problem
from .vocabulary import TaskRef

Check = Callable[[Any], Any]

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
UUID_FORM = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_TASK_NUMBER = re.compile(r"#?([0-9]{1,10})")


def invalid(message: str) -> InvalidInput:
    return InvalidInput([("", message)])


def within(path: object, refusal: InvalidInput) -> list[Problem]:
    return [(f"{path}.{field}" if field else str(path), message) for field, message in refusal.problems]


def named(path: str, check: Check, value: object) -> Any:
    """Checks one value, which a refusal then calls by its path."""
    try:
        return check(value)
    except InvalidInput as refusal:
        raise InvalidInput(within(path, refusal)) from None


def refuse_any(problems: list[Problem]) -> None:
    if problems:
        raise InvalidInput(problems)


def as_sent(value: Any) -> Any:
    """For values that their GraphQL type has fully checked."""
    return value


def storable(value: str) -> str:
    if _UNSTORABLE.search(value):
        raise invalid("must not hold a NUL character or half a surrogate pair")
    return value


def text(most: int, *, blank: bool = False) -> Check:
    def check(value: str) -> str:
        if len(value) > most:
            raise invalid(f"must be at most {most:,} characters, not {len(value):,}")
        if not blank and not value.strip():
            raise invalid("must not be blank")
        return storable(value)

    return check


def one_line(value: str) -> str:
    return " ".join(text(limits.TITLE, blank=True)(value).split())


def output_tail(value: str) -> str:
    """A command's output is never refused: it is cut to its end, and what cannot be stored is replaced."""
    encoded = _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", value[-limits.OUTPUT_BYTES :]).encode()
    return encoded[-limits.OUTPUT_BYTES :].decode(errors="ignore")


def between(least: int, most: int) -> Check:
    def check(value: int) -> int:
        if not least <= value <= most:
            raise invalid(f"must be from {least:,} to {most:,}")
        return value

    return check


def dollars(value: Decimal) -> str:
    if not 0 <= value <= limits.AMOUNT:
        raise invalid(f"must be from 0 to {limits.AMOUNT:,}")
    if cast(int, value.as_tuple().exponent) < -limits.DECIMAL_PLACES:
        raise invalid(f"must have at most {limits.DECIMAL_PLACES} decimal places")
    digits = f"{value.copy_abs():f}"
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def uuid(value: str) -> str:
    if not UUID_FORM.fullmatch(value):
        raise invalid("must be an id, which is a UUID")
    return value.lower()


def as_task_ref(value: str) -> TaskRef | None:
    if UUID_FORM.fullmatch(value):
        return value.lower()
    number = _TASK_NUMBER.fullmatch(value)
    return int(number[1]) if number and int(number[1]) <= limits.LARGEST_INT else None


def task_ref(value: str) -> TaskRef:
    ref = as_task_ref(value)
    if ref is None:
        raise invalid('must be a task\'s id (a UUID) or its number, such as 42 or "#42"')
    return ref


def json_value(value: Any) -> Any:
    _check_json(value, limits.JSON_DEPTH)
    if len(orjson.dumps(value)) > limits.JSON_BYTES:
        raise invalid(f"must be at most {limits.JSON_BYTES // 1024} KiB as JSON")
    return value


def json_object(value: Any) -> Any:
    if not isinstance(value, dict):
        raise invalid("must be a JSON object")
    return json_value(value)


def _check_json(value: Any, depth_left: int) -> None:
    if isinstance(value, str):
        storable(value)
    elif isinstance(value, int | float):
        # Unsigned too: 1e19 is read back from the database as an integer, and is checked again with the next patch.
        if not (math.isfinite(value) if isinstance(value, float) else -(2**63) <= value < 2**64):
            raise invalid("must not hold NaN or a number beyond 64 bits; send it as a string")
    elif value is not None:
        if depth_left == 0:
            raise invalid(f"must be nested at most {limits.JSON_DEPTH} levels deep")
        members = cast(list[Any], [*value, *value.values()] if isinstance(value, dict) else value)
        if len(members) > limits.JSON_BYTES:
            raise invalid(f"must be at most {limits.JSON_BYTES // 1024} KiB as JSON")
        for member in members:
            _check_json(member, depth_left - 1)


def each(check: Check, most: int, *, distinct: Callable[[Any], Any] | None = None) -> Check:
    """A list. Given `distinct`, no two members may have the same identity under it."""

    def check_list(values: list[Any]) -> list[Any]:
        if len(values) > most:
            raise invalid(f"must have at most {most:,} entries, not {len(values):,}")
        checked: list[Any] = []
        problems: list[Problem] = []
        seen: set[Any] = set()
        for index, value in enumerate(values):
            try:
                checked.append(check(value))
            except InvalidInput as refusal:
                problems += within(index, refusal)
                if len(problems) >= limits.PROBLEMS:
                    break
                continue
            if distinct:
                if (identity := distinct(checked[-1])) in seen:
                    problems.append((str(index), "repeats an earlier entry"))
                seen.add(identity)
        refuse_any(problems)
        return checked

    return check_list


def without_repeats(check: Check) -> Check:
    return lambda values: list(dict.fromkeys(check(values)))


identifier = text(limits.IDENTIFIER)
amount = between(0, limits.AMOUNT)
positive = between(1, limits.LARGEST_INT)
