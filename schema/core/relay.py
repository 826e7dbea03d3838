"""Nodes and connections."""

from collections.abc import Awaitable, Callable
from typing import Annotated, ClassVar, Generic, TypeVar

import strawberry

from ...domain import limits
from ...persistence.selection.builder import Arguments
from .fields import Hints, field
from .objects import Stored

T = TypeVar("T")

First = Annotated[
    int,
    strawberry.argument("How many to return: at most 2,000 tasks or events, 50 attempts, or 100 of anything else."),
]
After = Annotated[str | None, strawberry.argument("Continue after this cursor.")]
Offset = Annotated[
    int | None, strawberry.argument("How many to skip, for numbered pages. Does not combine with `after`.")
]


@strawberry.interface(description="Something that `node` can fetch by its id.")
class Node(Stored):
    id: strawberry.ID = field("A UUID, version 7.")


def _page_size(arguments: Arguments) -> int:
    # A size outside these bounds is refused later, by the field that knows its own limit.
    return max(0, min(arguments.get("first", limits.PAGE), limits.LONG_PAGE))


class _Wrapper:
    # The limit on objects counts the entries of a page, and not what wraps them.
    counts_as_object: ClassVar[bool] = False


@strawberry.type(description="Where a page stands in its list.")
class PageInfo(_Wrapper):
    has_next_page: bool = field("Whether more follows this page.")
    has_previous_page: bool = field("Whether this page was asked for with `after` or `offset`.")
    start_cursor: str | None = field("The first entry's cursor.")
    end_cursor: str | None = field("The cursor to pass as `after` for the next page.")


@strawberry.type(description="An entry of a list, and its place there.")
class Edge(_Wrapper, Generic[T]):
    cursor: str = field("Pass as `after` to continue after this entry.")
    node: T = field("The entry.")


@strawberry.type(description="One page of a list.")
class Connection(_Wrapper, Generic[T]):
    edges: list[Edge[T]] = field("The entries, with their cursors.", length=_page_size, repeats="nodes")
    nodes: list[T] = field("The entries.", length=_page_size)
    page_info: PageInfo = field("How to get the next page.")
    count: strawberry.Private[Callable[[], Awaitable[int]]]

    @strawberry.field(
        description="The exact length of the whole list. Counted only when selected.",
        metadata={Hints: Hints(weight=10)},
    )
    async def total_count(self) -> int:
        return await self.count()
