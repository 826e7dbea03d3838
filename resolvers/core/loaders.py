"""Dataloaders: one for each field and set of arguments, which reads that field for many parents in one statement."""

from functools import partial
from typing import Any

import orjson
from strawberry.dataloader import DataLoader

from ...persistence.selection.builder import Entity, Load, Selection, Want, parent_columns
from ...persistence.selection.reader import Reader

_KEY = "value"


class Loaders:
    """They batch and do not cache, so none can serve a value from before a write."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._loaders: dict[tuple[Selection, str], DataLoader[bytes, Any]] = {}

    async def of_root(self, load: Load, below: tuple[Selection, ...]) -> Any:
        return await self._reader.root_field(Want("", _KEY, below), {_KEY: load})

    async def of_parent(self, entity: Entity, parent: object, load: Load, below: tuple[Selection, ...]) -> Any:
        selection = Selection(entity, (Want("", _KEY, below, load.source),))
        name = selection, repr(load.arguments)
        if name not in self._loaders:
            self._loaders[name] = DataLoader(partial(self._batch, selection, load), cache=False)
        return await self._loaders[name].load(orjson.dumps(identity_of(parent, selection)))

    async def _batch(self, selection: Selection, load: Load, keys: list[bytes]) -> list[Any]:
        distinct = list(dict.fromkeys(keys))
        rows = await self._reader.fields_of(list(map(orjson.Fragment, distinct)), selection, {_KEY: load})
        values = {key: row and row[_KEY] for key, row in zip(distinct, rows, strict=True)}
        return [values[key] for key in keys]


def identity_of(parent: object, selection: Selection) -> dict[str, object]:
    return {column: getattr(parent, column) for column in parent_columns(selection)}
