"""Checks of a query's arguments. Unlike a mutation's, which give a typed refusal, they raise errors of the request."""

from typing import Any

from ...domain.callers import Caller
from ...domain.errors import BadUserInput, ForbiddenRead
from ...domain.refusals import InvalidInput, Problem
from ...domain.validation import Check, within


def checked_argument(name: str, value: object, check: Check) -> Any:
    try:
        return None if value is None else check(value)
    except InvalidInput as refusal:
        raise bad_input(within(name, refusal)) from None


def bad_input(problems: list[Problem]) -> BadUserInput:
    return BadUserInput("; ".join(f"{field}: {message}" for field, message in problems[:20]) + ".")


def refuse_requesters(caller: Caller, what: str) -> None:
    if caller.sees_only_own_tasks:
        raise ForbiddenRead(f"A requester sees only their own tasks, not {what}.")
