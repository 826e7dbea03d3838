"""Finds things by what people call them."""

from collections.abc import Callable
from typing import TypeVar

from ..domain import limits
from ..domain.validation import UUID_FORM, as_task_ref
from ..domain.vocabulary import ErrorCode
from .connection import ApiError, Connection
from .generated import lookups as api
from .generated.inputs import LinkInput
from .operations import ReadOperation, WithTask

T = TypeVar("T")
Named = TypeVar("Named", bound=api.Team_id_name)


def found(thing: T | None, noun: str, name: object) -> T:
    if thing is None:
        raise ApiError(ErrorCode.NOT_FOUND, f"There is no {noun} {name} in this workspace.")
    return thing


async def task_ref(connection: Connection, name: str | int) -> str | int:
    """`name` may also be a task's payload reference, such as the key that it had before it was imported."""
    if as_task_ref(str(name)) is not None:
        return name
    matches = (await connection.read(api.tasks_with_key(str(name))))["tasks"]["nodes"]
    if len(matches) > 1:
        numbers = ", ".join(f"#{match['number']}" for match in matches)
        raise ApiError(ErrorCode.INVALID_INPUT, f"More than one task has the key {name}. Give its number: {numbers}.")
    return found(matches[0] if matches else None, "task with the id, number or key", name)["id"]


async def task(connection: Connection, query: Callable[[str | int], ReadOperation[WithTask[T | None]]], name: str) -> T:
    return found((await connection.read(query(await task_ref(connection, name))))["task"], "task", name)


async def agents(connection: Connection, include_revoked: bool = False) -> list[api.Agent]:
    return await connection.read_all(api.agents(include_revoked, limits.PAGE))


async def agent_id(connection: Connection, name: str) -> str:
    """`name` may also be an id, or `me`."""
    if name == "me":
        return (await connection.read(api.viewer()))["viewer"]["id"]
    return name if UUID_FORM.fullmatch(name) else _only(await agents(connection), "agent", name)["id"]


async def team_id(connection: Connection, name: str) -> str:
    if UUID_FORM.fullmatch(name):
        return name
    return _only(await connection.read_all(api.teams(limits.PAGE)), "team", name)["id"]


async def link(connection: Connection, name: str) -> LinkInput:
    """The type and id of the record with this name or id."""
    if UUID_FORM.fullmatch(name):
        record = found((await connection.read(api.record_by_id(name)))["record"], "record", name)
    else:
        record = _only(await connection.read_all(api.records(name, limits.PAGE)), "record", name)
    return {"type": record["type"], "id": record["id"]}


def _only(candidates: list[Named], noun: str, name: str) -> Named:
    matches = [each for each in candidates if each["name"].casefold() == name.casefold()]
    if len(matches) > 1:
        ids = ", ".join(match["id"] for match in matches)
        raise ApiError(ErrorCode.INVALID_INPUT, f"More than one {noun} is called {name}. Give its id: {ids}.")
    return found(matches[0] if matches else None, f"{noun} called", name)
