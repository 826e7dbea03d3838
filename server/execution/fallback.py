"""For a response that completion.py cannot make. graphql-core runs the resolvers whose values were not read ahead."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, Literal, cast

from ...persistence.selection.reader import Loads, Selected
from .completion import values_of
from .plans import Field, Plan

Reason = Literal["introspection", "resolver", "null"]

# Those that server/metrics.py has yet to publish.
counts: Counter[Reason] = Counter()

_Path = tuple[str | int, ...]


class ReadAhead:
    """Middleware that stands in for the resolvers whose values are in the root's row, or which `fetch` adds to it."""

    def __init__(self, plan: Plan, root: Selected, loads: Loads, fetch: Callable[[Field], Awaitable[Any]]) -> None:
        self._plan, self._loads, self._fetch = plan, loads, fetch
        self._rows: dict[_Path, Selected] = {(): root}

    def resolve(self, resolver: Callable[..., Any], parent: object, info: Any, /, **arguments: Any) -> Any:
        path = tuple(info.path.as_list())
        field = self._plan.fields_by_node[info.parent_type.name, id(info.field_nodes[0])]
        row = self._rows.get(path[:-1])
        if field.want is None or row is None:
            return resolver(parent, info, **arguments)
        return self._value(field, row, path) if field.key in row else self._fetched(field, row, path)

    async def _fetched(self, field: Field, root: Selected, path: _Path) -> Any:
        root[field.key] = await self._fetch(field)
        return self._value(field, root, path)

    def _value(self, field: Field, row: Selected, path: _Path) -> Any:
        return self._built(field, values_of(field, [row], self._loads)[0], path)

    def _built(self, field: Field, value: Any, path: _Path) -> Any:
        if value is None or not field.shapes:
            return value
        if isinstance(value, list):
            return [self._built(field, each, (*path, index)) for index, each in enumerate(cast(list[Any], value))]
        self._rows[path] = value
        shape = field.shapes[value["__typename"]] if len(field.shapes) > 1 else next(iter(field.shapes.values()))
        return shape.layout and shape.layout.build(value)
