"""Finds things by what people call them."""

from collections.abc import AsyncIterator
from functools import reduce
from operator import getitem
from typing import Any

from ..domain import limits
from ..domain.validation import UUID_FORM, as_task_ref
from ..domain.vocabulary import ErrorCode, Row
from .connection import ApiError, Connection

PAGE_INFO = "pageInfo { hasNextPage endCursor }"
AGENT = "id name kind role subject createdAt revokedAt"

_RECORD = "id type name"


def found(thing: Row | None, noun: str, name: object) -> Row:
    if thing is None:
        raise ApiError(ErrorCode.NOT_FOUND, f"There is no {noun} {name} in this workspace.")
    return thing


async def walk(connection: Connection, query: str, path: str, **variables: Any) -> AsyncIterator[Row]:
    """Every node of the list at the dotted `path`. The query takes `$after` and selects `PAGE_INFO`."""
    after = None
    while True:
        page: Row = reduce(getitem, path.split("."), await connection.read(query, after=after, **variables))
        for node in page["nodes"]:
            yield node
        if not page["pageInfo"]["hasNextPage"]:
            return
        after = page["pageInfo"]["endCursor"]


async def task_ref(connection: Connection, name: str | int) -> str | int:
    """`name` may also be a task's payload reference, such as the key that it had before it was imported."""
    if as_task_ref(str(name)) is not None:
        return name
    query = "query ($key: String) { tasks(filter: {payloadRef: $key, includeArchived: true}) { nodes { id number } } }"
    matches = (await connection.read(query, key=name))["tasks"]["nodes"]
    if len(matches) > 1:
        numbers = ", ".join(f"#{match['number']}" for match in matches)
        raise ApiError(ErrorCode.INVALID_INPUT, f"More than one task has the key {name}. Give its number: {numbers}.")
    return found(matches[0] if matches else None, "task with the id, number or key", name)["id"]


async def task(connection: Connection, name: str, fields: str, include_archived: bool = True) -> Row:
    query = f"query ($id: ID!, $all: Boolean!) {{ task(id: $id, includeArchived: $all) {{ {fields} }} }}"
    noun = "task" if include_archived else "unarchived task"
    data = await connection.read(query, id=await task_ref(connection, name), all=include_archived)
    return found(data["task"], noun, name)


async def agents(connection: Connection, include_revoked: bool = False) -> list[Row]:
    query = f"""query ($all: Boolean!, $after: String) {{ workspace {{
        agents(includeRevoked: $all, first: {limits.PAGE}, after: $after) {{ nodes {{ {AGENT} }} {PAGE_INFO} }}
    }} }}"""
    return [agent async for agent in walk(connection, query, "workspace.agents", all=include_revoked)]


async def agent_id(connection: Connection, name: str) -> str:
    """`name` may also be an id, or `me`."""
    if name == "me":
        return (await connection.read("{ viewer { id } }"))["viewer"]["id"]
    return name if UUID_FORM.fullmatch(name) else _only(await agents(connection), "agent", name)["id"]


async def team_id(connection: Connection, name: str) -> str:
    query = f"""query ($after: String) {{
        workspace {{ teams(first: {limits.PAGE}, after: $after) {{ nodes {{ id name }} {PAGE_INFO} }} }}
    }}"""
    if UUID_FORM.fullmatch(name):
        return name
    return _only([team async for team in walk(connection, query, "workspace.teams")], "team", name)["id"]


async def link(connection: Connection, name: str) -> Row:
    """The type and id of the record with this name or id."""
    if UUID_FORM.fullmatch(name):
        query = f"query ($id: ID!) {{ record(id: $id, includeArchived: true) {{ {_RECORD} }} }}"
        record = found((await connection.read(query, id=name))["record"], "record", name)
    else:
        query = f"""query ($name: String, $after: String) {{
            records(query: $name, first: {limits.PAGE}, after: $after) {{ nodes {{ {_RECORD} }} {PAGE_INFO} }}
        }}"""
        record = _only([each async for each in walk(connection, query, "records", name=name)], "record", name)
    return {"type": record["type"], "id": record["id"]}


def _only(candidates: list[Row], noun: str, name: str) -> Row:
    matches = [each for each in candidates if each["name"].casefold() == name.casefold()]
    if len(matches) > 1:
        ids = ", ".join(match["id"] for match in matches)
        raise ApiError(ErrorCode.INVALID_INPUT, f"More than one {noun} is called {name}. Give its id: {ids}.")
    return found(matches[0] if matches else None, f"{noun} called", name)
