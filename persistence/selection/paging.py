"""Keyset pages of any list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

from sqlalchemy import BigInteger, FromClause, Integer, and_, case, cast, func, null, or_, select, true, tuple_

from ...domain import limits
from ...domain.cursors import Order, cursor, position_of
from ...domain.errors import BadUserInput, LimitExceeded
from ..engine.statements import Ids, Rows, Sql, array_of, constant, for_each, query, record_of, records_of, using
from .builder import Arguments, Builder, Entity, Param, Selection, Source, merged

# How many rows a filtered list walks past, for each that it needs, before it turns to the filter's own index.
_PATIENCE = 50
_PATIENCE_IF_COMMON = 200


@dataclass(frozen=True)
class Band:
    """A stretch of a list that one index scan can serve. Rows are in order of band, then key, then tie."""

    holds: Sql | None = None
    key: Sql | None = None
    # The named index that holds it in order, if one does.
    index: str | None = None
    # A column that is null throughout the band. Leading the order, it decides which indexes can give that order.
    lacks: Sql | None = None
    # For a band with no key, which the index holds in order only for each value of a column: that column, and an array
    # of the values in the band. Each value gets a scan of its own.
    split_by: tuple[Sql, Sql] | None = None


@dataclass(frozen=True)
class Listing:
    """A list's rows and order, in terms of one alias of its table."""

    where: Sequence[Sql]
    tie: Sql
    bands: Sequence[Band] = (Band(),)
    descending: bool = False
    ties_descending: bool = False
    # A filter that may match most rows or hardly any, and conditions that it implies and an index can serve.
    sieve: Sequence[Sql] | None = None
    narrowing: Sequence[Sql] = ()
    # Whether the filter is known to be common, for one whose matches may bunch far along the order.
    common: Sql | None = None
    # A second table that the conditions join to.
    via: FromClause | None = None
    # The named index that is quickest to count from.
    counted_by: str | None = None
    # Selects how many rows there are, if that is known without counting them.
    total: Rows | None = None


Lister = Callable[[Any, FromClause, Builder], Listing]


@dataclass(frozen=True, eq=False, kw_only=True)
class Pages(Source):
    """The source of a connection."""

    order: Order
    largest: int
    # The parts of a connection that are made in Python.
    finished_parts: ClassVar = ("edges", "page_info")

    def arguments(self, first: int, after: str | None, offset: int | None = None) -> Arguments:
        if first > self.largest:
            advice = "Ask for fewer, and follow `pageInfo.endCursor`."
            raise LimitExceeded(f"first: the limit here is {self.largest:,}. {advice}")
        if first < 0 or (offset or 0) < 0:
            raise BadUserInput("first and offset cannot be negative.")
        if after is not None and offset is not None:
            raise BadUserInput("Give after or offset, not both.")
        position = None if after is None else position_of(self.order, after)
        # No list is this long, and the end of the page has to fit in an integer.
        skipped = min(offset or 0, limits.LARGEST_INT - self.largest - 1)
        return {"first": first, "after": position, "offset": skipped or None}


def pages_of(entity: Entity, lister: Lister, order: Order, largest: int = limits.PAGE) -> Pages:
    def sql(parent: Any, builder: Builder) -> Sql:
        """For cursors or `pageInfo`, `nodes` also has positions, and one extra node if another page follows."""
        connection = builder.selection
        in_edges = [node for edge in connection.below("edges") for node in edge.below("node")]
        (node,) = merged([Selection(entity, ()), *connection.below("nodes"), *in_edges])
        to_finish = [true().label(name) for name in Pages.finished_parts if connection.has(name)]
        page = _Page(builder.of(node), lambda row: lister(parent, row, builder), bool(to_finish))
        parts: list[Sql] = [*to_finish, page.nodes().label("nodes")] if to_finish else []
        for want in connection.wants:
            if want.name == "total_count":
                parts.append(want.labelled(page.count()))
            elif want.name == "nodes" and not to_finish:
                parts.append(want.labelled(page.nodes()))
            elif want.source:
                parts.append(want.labelled(builder.value(want, None)))
        return record_of(select(*(parts or [true().label("present")])).correlate_except(None))

    def finish(page: dict[str, Any] | None, arguments: Arguments) -> dict[str, Any] | None:
        if page is None or "nodes" not in page:
            return page
        nodes = page["nodes"][: arguments["first"]]
        connection = page | {"nodes": nodes}
        if "edges" in page:
            connection["edges"] = [{"node": node, "cursor": cursor(order.name, *node["_position"])} for node in nodes]
        if "page_info" in page:
            connection["page_info"] = {
                "has_next_page": len(page["nodes"]) > len(nodes),
                "has_previous_page": bool(arguments["after"] or arguments["offset"]),
                "start_cursor": cursor(order.name, *nodes[0]["_position"]) if nodes else None,
                "end_cursor": cursor(order.name, *nodes[-1]["_position"]) if nodes else arguments.get("resume_from"),
            }
        return connection

    return Pages(sql, finish=finish, order=order, largest=largest)


class _Page:
    def __init__(self, builder: Builder, listing_of: Callable[[FromClause], Listing], to_finish: bool) -> None:
        self.builder, self.listing_of, self.to_finish = builder, listing_of, to_finish
        self.row = builder.row()
        self.listing = listing = listing_of(self.row)
        self.where, self.sieve = [*listing.where], [*(listing.sieve or ())]
        (self.where if listing.sieve is None else self.sieve).extend(
            builder.visibility(builder.selection.entity, self.row)
        )
        self.after: dict[str, Any] | None = builder.arguments.get("after")
        if self.after and not _fits(self.after, listing.bands):
            raise BadUserInput("after: this is not a cursor of this list. Start again from the first page.")
        self.offset: Param | None = builder.arguments.get("offset")
        self.size: int = builder.arguments["first"] + to_finish

    def count(self) -> Sql:
        listing = self.listing
        if listing.total is not None:
            return listing.total.scalar_subquery()
        admitted = [using(self.row, listing.counted_by)] if listing.counted_by else []
        return self._rows(func.count()).where(*self.sieve, *listing.narrowing, *admitted).scalar_subquery()

    def nodes(self) -> Sql:
        listing = self.listing
        if len(listing.bands) == 1 and not self.sieve and not self.offset:
            columns = self.builder.columns(self.row) + ([_position(listing)] if self.to_finish else [])
            return records_of(self._walk(0, *columns).limit(constant(self.size)))
        # Ids are picked first, so that what was selected is read only for the rows of the page.
        skipped = self.offset.typed(Integer()) if self.offset else constant(0)
        needed = skipped + constant(self.size) if self.offset else constant(self.size)
        bands = range(self.after["band"] if self.after else 0, len(listing.bands))
        ids = reduce(func.array_cat, [self._ids(band, needed) for band in bands])
        page = func.coalesce(ids, type_=Ids)[skipped + constant(1) : needed]
        if not self.to_finish:
            return self.builder.in_order(page)
        return self.builder.in_order(page, lambda row: _position(self.listing_of(row)))

    def _ids(self, band: int, needed: Sql) -> Sql:
        listing, row = self.listing, self.row
        if not self.sieve:
            return self._first_ids(band, needed)
        # A plan is made without knowing the filter's values, so the statement holds both ways and chooses as it
        # runs: a common value fills the page within a short walk of the order, and a rare one has few rows to sort.
        walk = self._walk(band, row.c.id, and_(*self.sieve).label("matches"))
        reach = cast(needed, BigInteger) * constant(_PATIENCE) if self.offset else constant(self.size * _PATIENCE)
        if listing.common is not None:
            reach = reach * case((listing.common, constant(_PATIENCE_IF_COMMON)), else_=constant(1))
        near = walk.limit(reach).subquery()
        found = select(near.c.id).where(near.c.matches).limit(needed).subquery()
        by_walking = select(func.array_agg(found.c.id)).having(func.count() == needed).scalar_subquery()

        key = listing.bands[band].key
        matches = self._band(band, row.c.id, (row.c.id if key is None else key).label("key"))
        far = matches.where(*self.sieve, *listing.narrowing).offset(constant(0)).subquery()
        order = self._ordered(None if key is None else far.c.key, far.c.id)
        return func.coalesce(by_walking, array_of(select(far.c.id).order_by(*order).limit(needed)))

    def _first_ids(self, band: int, needed: Sql) -> Sql:
        walk, split_by = self._walk(band, self.row.c.id).limit(needed), self.listing.bands[band].split_by
        if split_by is None:
            return array_of(walk)
        column, values = split_by
        firsts = func.unnest(for_each(values, lambda value: walk.where(column == value))).column_valued("id")
        return array_of(select(firsts).order_by(*self._ordered(None, firsts)).limit(needed))

    def _rows(self, *columns: Any) -> Rows:
        rows = query(self.row, *columns).where(*self.where)
        via = self.listing.via
        return rows if via is None else rows.select_from(via).correlate_except(self.row, via)

    def _band(self, number: int, *columns: Any) -> Rows:
        band, rows = self.listing.bands[number], self._rows(*columns)
        if band.holds is not None:
            rows = rows.where(band.holds)
        return rows.where(self._beyond(band.key, self.after)) if self.after and self.after["band"] == number else rows

    def _beyond(self, key: Sql | None, after: dict[str, Any]) -> Sql:
        listing = self.listing
        tie, last_tie = listing.tie, after["tie"].like(listing.tie)
        later_tie = tie < last_tie if listing.ties_descending else tie > last_tie
        if key is None:
            return later_tie
        last_key = after["key"].like(key)
        if listing.descending != listing.ties_descending:
            return and_(key <= last_key, or_(key < last_key, later_tie))
        pair, last_pair = tuple_(key, tie), tuple_(last_key, last_tie)
        return pair < last_pair if listing.descending else pair > last_pair

    def _walk(self, number: int, *columns: Any) -> Rows:
        band = self.listing.bands[number]
        order = [] if band.lacks is None else [band.lacks]
        rows = self._band(number, *columns).order_by(*order, *self._ordered(band.key, self.listing.tie))
        return rows.where(using(self.row, band.index)) if band.index else rows

    def _ordered(self, key: Sql | None, tie: Sql) -> list[Sql]:
        by_tie = tie.desc() if self.listing.ties_descending else tie
        return [by_tie] if key is None else [key.desc() if self.listing.descending else key, by_tie]


def _fits(after: dict[str, Any], bands: Sequence[Band]) -> bool:
    return after["band"] < len(bands) and (after["key"] is None) == (bands[after["band"]].key is None)


def _position(listing: Listing) -> Sql:
    """A row's band, key and tie: what a cursor holds."""
    places = [
        (band.holds, func.json_build_array(constant(number), null() if band.key is None else band.key, listing.tie))
        for number, band in enumerate(listing.bands)
    ]
    return (places[0][1] if len(places) == 1 else case(*places)).label("_position")  # pyright: ignore
