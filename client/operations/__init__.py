"""What the functions in `generated/` return: one of this folder's operations with its variables, ready to send."""

from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar

# JSON that no operation describes, such as a user's file or a tool's arguments.
JsonObject = dict[str, Any]

Result = TypeVar("Result", covariant=True)
Node = TypeVar("Node")


@dataclass(frozen=True)
class Operation(Generic[Result]):
    document: str
    variables: JsonObject


class ReadOperation(Operation[Result]):
    """A query. Its result is the response's `data`."""


class PagedOperation(ReadOperation[Result], Generic[Result, Node]):
    """A query that takes `$first` and `$after`, and selects one page of nodes."""


class WriteOperation(Operation[Result]):
    """A mutation. Its result is the payload, since a refusal is raised."""


class WithTask(TypedDict, Generic[Node]):
    """Matches any result that has a `task`, whatever is selected of it."""

    task: Node
