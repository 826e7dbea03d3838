"""Nodes and connections."""

from typing import Generic, TypeVar

import strawberry

from ..resolvers import reads
from .fields import field

T = TypeVar("T")


@strawberry.interface(description="Something that `node` can fetch by its id.")
class Node:
    id: strawberry.ID = field("A UUID, version 7.")


@strawberry.type(description="Where a page stands in its list.")
class PageInfo:
    has_next_page: bool = field("Whether more follows this page.")
    has_previous_page: bool = field("Whether this page was asked for with `after` or `offset`.")
    start_cursor: str | None = field("The first entry's cursor.", reads.CURSOR)
    end_cursor: str | None = field("The cursor to pass as `after` for the next page.", reads.CURSOR)


@strawberry.type(description="An entry of a list, and its place there.")
class Edge(Generic[T]):
    cursor: str = field("Pass as `after` to continue after this entry.", reads.CURSOR)
    node: T = field("The entry.")


@strawberry.type(description="One page of a list.")
class Connection(Generic[T]):
    edges: list[Edge[T]] = field("The entries, with their cursors.")
    nodes: list[T] = field("The entries.")
    page_info: PageInfo = field("How to get the next page.")
    total_count: int = field("The exact length of the whole list. Counted only when selected.", reads.TOTAL_COUNT)
