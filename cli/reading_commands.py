"""Commands that look at the board."""

import asyncio
from typing import Annotated, NoReturn

import typer

from ..client import lookups
from ..client.connection import Connection
from ..client.generated import cli as api
from ..client.generated import lookups as lookup_api
from ..client.generated.inputs import EventFilter, TaskFilter, TaskOrder
from ..domain import limits
from ..domain.vocabulary import Direction, EventType, TaskSort, TaskStatus
from . import access, display, options
from .options import AsJson, MaxChars, Task, without_nulls
from .terminal import harmless

app = typer.Typer()

_POLL_SECONDS, _EVENTS_A_PAGE = 0.25, 500
_GREATEST_FIRST = (TaskSort.PRIORITY, TaskSort.CREATED_AT, TaskSort.UPDATED_AT, TaskSort.COMPLETED_AT)


@app.command("list")
@options.grouped
def list_tasks(
    *,
    status: Annotated[list[TaskStatus] | None, options.choice("--status", "-s", help="Repeatable.")] = None,
    everything: Annotated[bool, typer.Option("--all", "-a", help="Finished tasks too.")] = False,
    archived: Annotated[bool, typer.Option("--archived", help="Archived tasks too.")] = False,
    claimable: Annotated[bool, typer.Option("--claimable", help="Only those that can be claimed now.")] = False,
    overdue: Annotated[bool, typer.Option("--overdue", help="Only those that are overdue.")] = False,
    only: options.Filter,
    sort: Annotated[TaskSort, options.choice(help="The order.")] = TaskSort.PRIORITY,
    reverse: Annotated[bool, typer.Option("--reverse", "-r", help="In the opposite order.")] = False,
    limit: Annotated[int, typer.Option("--limit", "-n", ge=0, help="How many; 0 for all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List outstanding tasks, most urgent first."""
    outstanding = not (status or everything) or None
    wanted = TaskFilter(status=status, outstanding=outstanding, claimable=claimable or None, overdue=overdue or None)
    order = TaskOrder(sort=sort, direction=Direction.DESC if (sort in _GREATEST_FIRST) != reverse else Direction.ASC)

    async def read(connection: Connection) -> list[api.ListedTask]:
        conditions = without_nulls(wanted) | await only.as_input(connection) | {"includeArchived": archived}
        first = min(limit + 1, limits.LONG_PAGE) if limit else limits.LONG_PAGE
        tasks: list[api.ListedTask] = []
        async for task in connection.walk(api.tasks(conditions, order, first)):
            tasks.append(task)
            if len(tasks) > limit > 0:
                break
        return tasks

    tasks = access.run(read)
    display.show(tasks[: limit or None], as_json, display.task_table)
    if len(tasks) > limit > 0:
        typer.echo(f"There are more than these {limit:,}. For all of them, add --limit 0.", err=True)
    elif not (tasks or as_json):
        typer.echo("No tasks match.", err=True)


@app.command()
def show(
    task: Task,
    handoff: Annotated[bool, typer.Option("--handoff", help="Print what an agent would be handed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a task with its history."""
    if handoff:
        handed = access.run(lambda connection: lookups.task(connection, api.handoff, task))
        display.show(handed, as_json, lambda handed: harmless(handed["handoff"]))
    else:
        found = access.run(lambda connection: lookups.task(connection, api.history, task))
        display.show(found, as_json, display.task_page)


@app.command()
def brief(
    record: Annotated[str, typer.Argument(help="A project, organisation or contact: its name or id.")],
    max_chars: MaxChars = 8000,
    as_json: AsJson = False,
) -> None:
    """Print a record's outstanding tasks and recent activity."""

    async def read(connection: Connection) -> lookup_api.BriefResultBrief:
        record_id = (await lookups.link(connection, record))["id"]
        data = await connection.read(lookup_api.brief(record_id, max_chars))
        return lookups.found(data["brief"], "unarchived record", record)

    display.show(access.run(read), as_json, lambda found: harmless(found["markdown"]))


@app.command()
def watch(
    task: Annotated[str | None, typer.Argument(help="Only this task: its number or id.")] = None,
    types: Annotated[
        list[EventType] | None,
        typer.Option("--type", case_sensitive=False, metavar="TYPE", help="Such as task_completed. Repeatable."),
    ] = None,
    after: Annotated[str | None, typer.Option(help="Resume after this event's cursor.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each event.")] = False,
) -> None:
    """Print events as they happen, until Ctrl-C."""
    if EventType.ATTEMPT_REPORTED in (types or ()):
        raise typer.BadParameter("reports are not kept in the feed. `show` has the latest", param_hint="--type")

    async def follow(connection: Connection) -> NoReturn:
        task_id = task and (await lookups.task(connection, api.current, task))["id"]
        wanted = without_nulls(EventFilter(types=types, taskId=task_id))
        cursor = after or (await connection.read(api.event_cursor()))["workspace"]["eventCursor"]
        typer.echo("Watching. Ctrl-C stops.", err=True)
        while True:
            page = (await connection.read(api.events(wanted, _EVENTS_A_PAGE, cursor)))["events"]
            for event in page["nodes"]:
                display.show(event, as_json, display.event_line)
            cursor = page["pageInfo"]["endCursor"]
            await asyncio.sleep(0 if page["pageInfo"]["hasNextPage"] else _POLL_SECONDS)

    access.run(follow)
