"""Reads what the dataloaders would, in fewer statements: a whole root field in one."""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from graphql import GraphQLError
from strawberry import UNSET

from ...domain.errors import RequestError, Unavailable
from ...persistence.selection.builder import Arguments, Load, Selection, Source, Want
from ...persistence.selection.reader import Loads, Selected
from ...resolvers.core.context import Context
from ...resolvers.core.loaders import identity_of
from ...schema.core.objects import layout_of
from .plans import Plan


class BareInfo(NamedTuple):
    """All that a method with hints uses of `strawberry.Info`."""

    context: Context


class _Rehearsal(Context):
    """The same context, except that it answers a load with a description of it."""

    def __init__(self, context: Context) -> None:
        self.__dict__ = context.__dict__

    async def load(self, returns: Any, source: Source, parent: object, /, **arguments: Any) -> Any:
        return Load(source, arguments)


async def rehearse(plan: Plan, context: Context, arguments: Mapping[str | None, Arguments]) -> dict[str, Load]:
    """Calls each `loading` method once. They check their arguments, so a bad request writes nothing."""
    loads: dict[str, Load] = {}
    for key, call in plan.calls.items():
        if call.hints.rehearsed:
            try:
                loads[key] = await call.method(None, BareInfo(_Rehearsal(context)), **arguments[key])
            except Unavailable:
                raise
            except RequestError as error:
                raise GraphQLError(str(error), call.node, original_error=error) from None
    return loads


class Answer:
    """A mutation's result as a row. The result's own attributes are at hand, and `load` reads the rest."""

    def __init__(self, context: Context, result: object, selections: tuple[Selection, ...]) -> None:
        self._context, self.result = context, result
        # For each selection that is still to be read, the objects that lack it and their rows.
        self._gaps: dict[Selection, list[tuple[object, Selected]]] = {}
        self.row: Selected = self._row(result, selections)

    async def load(self, loads: Loads) -> None:
        for lacking, gaps in self._gaps.items():
            parents = [identity_of(parent, lacking) for parent, _ in gaps]
            for (_, row), found in zip(
                gaps, await self._context.reader.fields_of(parents, lacking, loads), strict=True
            ):
                row.update(found or dict.fromkeys(want.key for want in lacking.wants))

    def _row(self, value: Any, selections: tuple[Selection, ...]) -> Any:
        if value is None or not selections:
            return value
        if isinstance(value, list):
            return [self._row(each, selections) for each in cast(list[Any], value)]
        entity, attributes = layout_of(type(value)).entity, vars(value)
        row: Selected = {"__typename": entity.name}
        lacking: list[Want] = []
        for want in next(selection for selection in selections if selection.entity is entity).wants:
            if want.key in attributes:
                row[want.key] = self._row(attributes[want.key], want.below)
            elif (known := _known_reference(want, attributes)) is not UNSET:
                row[want.key] = known
            else:
                lacking.append(want)
        if lacking:
            self._gaps.setdefault(Selection(entity, tuple(lacking)), []).append((value, row))
        return row


def _known_reference(want: Want, attributes: Selected) -> Any:
    """The value of a reference that needs no statement: one that is empty, or of which only the id is wanted."""
    if not (want.below and want.source and want.source.columns):
        return UNSET
    referred, (selection,) = attributes[want.source.columns[0]], want.below
    if not referred:
        return referred
    only_id = isinstance(referred, str) and all(each.key == "id" for each in selection.wants)
    return {"id": referred} if only_id and selection.entity.outlives_references else UNSET
