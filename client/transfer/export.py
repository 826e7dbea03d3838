"""Reads a whole workspace, as the entries that `workspaceImport` takes or as a spreadsheet's rows."""

from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, Generic, TypedDict

from ...domain import limits
from ...domain.vocabulary import ApprovalKind, AttemptState, camel_case
from ..connection import Connection
from ..generated import export as api
from ..generated.inputs import JSON_FIELDS
from ..operations import JsonObject, Node, PagedOperation
from . import archives, spreadsheets

_TASKS_A_PAGE, _ROWS_A_PAGE = 300, 1_000


class _Page(TypedDict, Generic[Node]):
    nodes: list[Node]
    pageInfo: api.NextPage


async def count_tasks(connection: Connection) -> int:
    return (await connection.read(api.task_count()))["tasks"]["totalCount"]


async def lines(connection: Connection, advance: Callable[[int], None]) -> AsyncIterator[JsonObject]:
    """Tasks come before the things that they name, so that one made during the export is not missed."""
    yield {"claimboard": archives.VERSION, "workspace": (await connection.read(api.header()))["workspace"]}
    # An activity about several things is listed by each of them, and exported once.
    shared: set[str] = set()

    def unseen(activities: list[api.Activity]) -> list[JsonObject]:
        fresh = [activity for activity in reversed(activities) if activity["id"] not in shared]
        shared.update(each["id"] for each in fresh if len(each["taskRefs"]) + len(each["recordRefs"]) > 1)
        return [{"activity": _entry(activity)} for activity in fresh]

    async for task in connection.walk(api.tasks(_TASKS_A_PAGE)):
        yield {"task": await _task_entry(connection, task)}
        for line in unseen(await _whole(connection, task["id"], task["activities"], api.more_task_activities)):
            yield line
        for usage in reversed(await _whole(connection, task["id"], task["usageEntries"], api.more_usage)):
            yield _usage_line(usage, task["id"])
        advance(1)
    async for usage in connection.walk(api.deleted_usage(limits.PAGE)):
        yield _usage_line(usage, None)
    async for record in connection.walk(api.records(limits.PAGE)):
        yield {"record": _entry(record, activities=None)}
        for line in unseen(await _whole(connection, record["id"], record["activities"], api.more_record_activities)):
            yield line
    async for team in connection.walk(api.teams(limits.PAGE)):
        members = await _whole(connection, team["id"], team["memberRefs"], api.more_members)
        yield {"team": _entry(team, memberRefs=members)}
    async for agent in connection.walk(api.agents(limits.PAGE)):
        yield {"agent": _entry(agent)}
    yield archives.END


async def _task_entry(connection: Connection, task: api.Task) -> JsonObject:
    attempts = await _whole(connection, task["id"], task["attempts"], api.more_attempts)
    approvals = await _whole(connection, task["id"], task["approvals"], api.more_approvals)
    return _entry(
        task,
        deferred=task["deferred"] or None,
        recordRefs=[link["record"] for link in task["recordRefs"]],
        blockedByRefs=await _whole(connection, task["id"], task["blockedByRefs"], api.more_blockers),
        attempts=list(map(_attempt_entry, reversed(attempts))),
        approvals=list(map(_approval_entry, reversed(approvals))),
        activities=None,
        usageEntries=None,
    )


def _attempt_entry(attempt: api.AttemptsNodes) -> JsonObject:
    """Its number is its place in the list, and a COMPLETED attempt's outcome is its task's."""
    outcome = attempt["outcomeRef"] if attempt["state"] == AttemptState.SUBMITTED else None
    return _entry(attempt, number=None, isReview=attempt["isReview"] or None, outcomeRef=outcome)


def _approval_entry(approval: api.ApprovalsNodes) -> JsonObject:
    return _entry(approval, kind=None if approval["kind"] == ApprovalKind.PERMISSION else approval["kind"])


def _usage_line(usage: api.UsageEntry | api.DeletedUsageEntry, task_id: str | None) -> JsonObject:
    cost = None if usage["unpricedTokens"] else usage["costUsd"]
    return {"usageEntry": _entry(usage, taskRef=task_id, costUsd=cost, unpricedTokens=None)}


async def rows(connection: Connection, advance: Callable[[int], None]) -> AsyncIterator[list[str]]:
    """A header, then a row for each task."""
    yield spreadsheets.COLUMNS
    async for task in connection.walk(api.task_rows(_ROWS_A_PAGE)):
        blockers = await _whole(connection, task["id"], task["blockedBy"], api.more_blockers)
        shown = {
            **task,
            "id": task["number"],
            "parent": task["parent"] and task["parent"]["number"],
            "blockedBy": sorted(blocker["number"] for blocker in blockers),
            "outcome": task["outcome"]["body"] if task["outcome"] else task["failureReason"],
            "customFields": task["customFields"] or None,
            "assignee": task["assignedAgent"] and task["assignedAgent"]["name"],
            "team": task["team"] and task["team"]["name"],
        }
        yield [spreadsheets.cell(shown[camel_case(column)]) for column in spreadsheets.COLUMNS]
        advance(1)


async def _whole(
    connection: Connection, owner_id: str, page: _Page[Node], more: Callable[..., PagedOperation[object, Node]]
) -> list[Node]:
    """A nested list, of which `page` is the start."""
    if not page["pageInfo"]["hasNextPage"]:
        return page["nodes"]
    return page["nodes"] + await connection.read_all(more(owner_id, limits.ATTEMPT_PAGE, page["pageInfo"]["endCursor"]))


def _entry(node: Mapping[str, object], **replaced: object) -> JsonObject:
    """Leaves out nulls and empty lists, and turns references into ids. JSON is the user's own, and stays as it is."""
    fields = {**node, **replaced}
    entry = {"externalId": fields.pop("id")}
    for name, value in fields.items():
        if value is not None and (value != [] or name in JSON_FIELDS):
            entry[name] = _ids(value) if name.endswith(("Ref", "Refs")) and name not in JSON_FIELDS else value
    return entry


def _ids(value: Any) -> Any:
    if isinstance(value, list):
        return [_ids(member) for member in value]
    return value["id"] if isinstance(value, dict) else value
