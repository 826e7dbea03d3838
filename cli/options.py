"""Arguments and options that several commands share, and their way into the API's inputs."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import datetime, time
from functools import update_wrapper
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeVar, cast

import typer

from ..client import lookups
from ..client.connection import Connection
from ..client.generated.cli import Revised
from ..client.generated.inputs import LinkInput, RevisionInput, TaskFilter
from ..client.orders import TASK_ID
from ..domain import limits
from ..domain.vocabulary import Priority

Given = TypeVar("Given", bound=Mapping[str, object])

# JSON's null, where None would mean that the option was not given.
_NULL = object()


def _text_or_stdin(text: str) -> str:
    return sys.stdin.buffer.read().decode(errors="replace") if text == "-" else text


def text(*names: str, help: str) -> Any:
    return typer.Option(*names, parser=_text_or_stdin, metavar="TEXT", help=f"{help} Give - to read standard input.")


def json_value(help: str) -> Any:
    def parse(given: str) -> Any:
        try:
            value = json.loads(_text_or_stdin(given))
            # Python reads NaN and Infinity, which JSON does not have.
            json.dumps(value, allow_nan=False)
        except (ValueError, RecursionError) as error:
            raise typer.BadParameter(f"this is not JSON: {error}") from None
        return _NULL if value is None else value

    return typer.Option(parser=parse, metavar="JSON", help=f"{help} Give - to read standard input.")


def timestamp(help: str, time_of_day: time = time.min) -> Any:
    """A time with no offset is local, and a bare day means `time_of_day` on it."""

    def parse(given: str) -> str:
        try:
            parsed = datetime.fromisoformat(given)
            if len(given) <= len("2030-01-31"):
                parsed = datetime.combine(parsed, time_of_day)
            return parsed.astimezone().isoformat()
        except (ValueError, OverflowError):
            raise typer.BadParameter("write it like 2030-01-31, 2030-01-31T17:00 or 2030-01-31T17:00Z") from None

    return typer.Option(parser=parse, metavar="TIME", help=help)


def choice(*names: str, help: str) -> Any:
    return typer.Option(*names, case_sensitive=False, help=help)


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Task = Annotated[str, typer.Argument(envvar=TASK_ID, show_envvar=False, help="The task's number, id or imported key.")]
Key = Annotated[str | None, typer.Option(help="An idempotency key: run again with it, this acts only once.")]
Revision = Annotated[int | None, typer.Option(help="Refuse unless the task is still at this revision.")]
Lease = Annotated[int, typer.Option(ge=limits.SHORTEST_LEASE, le=limits.LONGEST_LEASE, help="In seconds.")]
MaxChars = Annotated[int, typer.Option(ge=1, le=limits.PROMPT, help="The longest that the text may be.")]
_Query = Annotated[str | None, typer.Option("--query", "-q", help="Only with this in the title, or as its key.")]


@dataclass
class Filter:
    """The options that choose among tasks."""

    query: _Query = None
    labels: Annotated[list[str] | None, typer.Option("--label", "-l", help="Only with this label. Repeatable.")] = None
    priority: Annotated[list[Priority] | None, choice("--priority", "-p", help="Only these. Repeatable.")] = None
    intent: Annotated[str | None, typer.Option(help="Only with this intent.")] = None
    parent: Annotated[str | None, typer.Option(help="Only subtasks of this task.")] = None
    assignee: Annotated[str | None, typer.Option(help="Only assigned to this agent: a name, an id or `me`.")] = None
    team: Annotated[str | None, typer.Option(help="Only routed to this team: a name or an id.")] = None
    record: Annotated[str | None, typer.Option(help="Only linked to this record: a name or an id.")] = None

    async def as_input(self, connection: Connection) -> TaskFilter:
        """An empty name is sent as it is, and the server refuses it."""
        wanted = TaskFilter(
            query=self.query or None,
            labels=self.labels or None,
            priority=self.priority or None,
            intent=self.intent or None,
            record=cast(LinkInput | None, self.record and await lookups.link(connection, self.record)),
            assignedAgentId=self.assignee and await lookups.agent_id(connection, self.assignee),
            teamId=self.team and await lookups.team_id(connection, self.team),
            parentId=self.parent and await lookups.task_ref(connection, self.parent),
        )
        return without_nulls(wanted)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass, such as `Filter`. Typer sees each of its fields as an option."""
    parameters = signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }

    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat: list[Parameter] = []
    for name, parameter in parameters.items():
        flat += signature(groups[name]).parameters.values() if name in groups else [parameter]
    wrapper: Any = update_wrapper(run, command)
    wrapper.__signature__ = Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in flat])
    wrapper.__annotations__ = {each.name: each.annotation for each in flat}
    return wrapper


def without_nulls(given: Given) -> Given:
    """An option that was not given must not be sent, since null would clear its field."""
    return cast(Given, {name: None if value is _NULL else value for name, value in given.items() if value is not None})


def at(task: Revised, revision: int | None) -> RevisionInput:
    """Names a task at the revision asked for, or else at the one just read."""
    return {"id": task["id"], "expectedRevision": task["revision"] if revision is None else revision}
