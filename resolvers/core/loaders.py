"""Dataloaders for what a mutation's answer does not already hold.

A query needs none: its relations ride in its own statement. Here the parents are already in hand, so each selection
that they lack is one batch, and that batch's statement carries the relations below it in turn.
"""

import asyncio
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

from strawberry.dataloader import DataLoader

from ...domain.vocabulary import Row
from ...persistence.selection.builder import Selection
from ...persistence.selection.reader import Reader


class _Gap(NamedTuple):
    holder: Any
    place: str | int
    lacks: Selection


async def fill(reader: Reader, holder: Row, key: str, selections: tuple[Selection, ...]) -> None:
    """Completes `holder[key]`. Loaders last for one call, so none can serve a value from before a write."""
    gaps = list(_gaps(holder, key, selections))
    if not gaps:
        return
    loaders = {lacks: _loader(reader, lacks) for lacks in {gap.lacks for gap in gaps}}
    loaded = await asyncio.gather(*(loaders[gap.lacks].load(gap.holder[gap.place]["_id"]) for gap in gaps))
    for gap, row in zip(gaps, loaded, strict=True):
        if row is None:
            gap.holder[gap.place] = None
        else:
            gap.holder[gap.place].update(row)


def _loader(reader: Reader, selection: Selection) -> DataLoader[str, Row | None]:
    async def load(ids: list[str]) -> list[Row | None]:
        rows = await reader.rows(selection, ids)
        return [rows.get(id_) for id_ in ids]

    return DataLoader(load)


def _gaps(holder: Any, place: str | int, selections: tuple[Selection, ...]) -> Iterator[_Gap]:
    value = holder[place]
    if isinstance(value, list):
        for index in range(len(cast(list[Any], value))):
            yield from _gaps(value, index, selections)
    elif value is not None:
        entity, wants = next(s for s in selections if len(selections) == 1 or s.entity == value["__typename"])
        for want in wants:
            if want.below and want.key in value:
                yield from _gaps(value, want.key, want.below)
        lacking = tuple(want for want in wants if want.key not in value)
        # A bare `_id` may name something that the caller cannot see.
        if lacking or value.keys() == {"_id"}:
            yield _Gap(holder, place, Selection(entity, lacking))
