"""Commands that look at the board."""

import asyncio
from typing import Annotated, NoReturn

import typer

from ..client import lookups
from ..client.connection import Connection
from ..domain import limits
from ..domain.vocabulary import Direction, EventType, Row, TaskSort, TaskStatus
from . import access, display, options
from .options import AsJson, MaxChars, Task, given
from .terminal import harmless

app = typer.Typer()

_POLL_SECONDS = 0.25
_GREATEST_FIRST = (TaskSort.PRIORITY, TaskSort.CREATED_AT, TaskSort.UPDATED_AT, TaskSort.COMPLETED_AT)
_TASKS = f"""query ($filter: TaskFilter, $order: TaskOrder, $first: Int!, $after: String) {{
    tasks(filter: $filter, orderBy: $order, first: $first, after: $after) {{
        nodes {{ {display.LISTED_TASK} }} {lookups.PAGE_INFO}
    }}
}}"""
_EVENTS = f"""query ($filter: EventFilter, $after: String) {{
    events(filter: $filter, first: 500, after: $after) {{ nodes {{ {display.EVENT} }} {lookups.PAGE_INFO} }}
}}"""
_BRIEF = """query ($id: ID!, $most: Int!) {
    brief(recordId: $id) { record { id type name } markdown(maxChars: $most) }
}"""


@app.command("list")
def list_tasks(
    context: typer.Context,
    status: Annotated[list[TaskStatus] | None, options.choice("--status", "-s", help="Repeatable.")] = None,
    everything: Annotated[bool, typer.Option("--all", "-a", help="Finished tasks too.")] = False,
    archived: Annotated[bool, typer.Option("--archived", help="Archived tasks too.")] = False,
    claimable: Annotated[bool, typer.Option("--claimable", help="Only those that can be claimed now.")] = False,
    overdue: Annotated[bool, typer.Option("--overdue", help="Only those that are overdue.")] = False,
    query: options.WithTitle = None,
    labels: options.WithLabels = None,
    priority: options.WithPriority = None,
    intent: options.WithIntent = None,
    parent: options.WithParent = None,
    assignee: options.WithAssignee = None,
    team: options.WithTeam = None,
    record: options.WithRecord = None,
    sort: Annotated[TaskSort, options.choice(help="The order.")] = TaskSort.PRIORITY,
    reverse: Annotated[bool, typer.Option("--reverse", "-r", help="In the opposite order.")] = False,
    limit: Annotated[int, typer.Option("--limit", "-n", ge=0, help="How many; 0 for all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List outstanding tasks, most urgent first."""
    flags = {"outstanding": not (status or everything), "claimable": claimable, "overdue": overdue}
    wanted = given(status=status, includeArchived=archived) | {name: True for name, on in flags.items() if on}
    order = {"sort": sort, "direction": Direction.DESC if (sort in _GREATEST_FIRST) != reverse else Direction.ASC}

    async def read(connection: Connection) -> list[Row]:
        conditions = wanted | await options.task_filter(connection, context.params)
        first = min(limit + 1, limits.LONG_PAGE) if limit else limits.LONG_PAGE
        tasks: list[Row] = []
        async for task in lookups.walk(connection, _TASKS, "tasks", filter=conditions, order=order, first=first):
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
    fields = "id number handoff" if handoff else display.TASK_WITH_HISTORY
    found = access.run(lambda connection: lookups.task(connection, task, fields))
    display.show(found, as_json, (lambda task: harmless(task["handoff"])) if handoff else display.task_page)


@app.command()
def brief(
    record: Annotated[str, typer.Argument(help="A project, organisation or contact: its name or id.")],
    max_chars: MaxChars = 8000,
    as_json: AsJson = False,
) -> None:
    """Print a record's outstanding tasks and recent activity."""

    async def read(connection: Connection) -> Row:
        record_id = (await lookups.link(connection, record))["id"]
        data = await connection.read(_BRIEF, id=record_id, most=max_chars)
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

    async def follow(connection: Connection) -> NoReturn:
        wanted = given(types=types, taskId=task and (await lookups.task(connection, task, "id"))["id"])
        cursor = after or (await connection.read("{ workspace { eventCursor } }"))["workspace"]["eventCursor"]
        typer.echo("Watching. Ctrl-C stops.", err=True)
        while True:
            page = (await connection.read(_EVENTS, filter=wanted, after=cursor))["events"]
            for event in page["nodes"]:
                display.show(event, as_json, display.event_line)
            cursor = page["pageInfo"]["endCursor"]
            await asyncio.sleep(0 if page["pageInfo"]["hasNextPage"] else _POLL_SECONDS)

    access.run(follow)
