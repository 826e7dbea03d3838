"""From the schema's types to the selections that read them, and from rows to instances of them."""

from collections.abc import Mapping
from enum import Enum
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

from strawberry.annotation import StrawberryAnnotation
from strawberry.types.base import StrawberryContainer, StrawberryObjectDefinition, get_object_definition
from strawberry.types.enum import StrawberryEnumDefinition

from ...persistence.selection.builder import Entity, Selection, Source, Want, parent_columns
from .fields import hints_of

T = TypeVar("T")


class Stored:
    """A type whose objects are rows of a table."""

    entity: ClassVar[Entity]


class _Attribute(NamedTuple):
    source: Source | None
    holds: "Layout | type[Enum] | None"


class Layout:
    """What an object of one type holds: its attributes, and the columns that its dataloaders need."""

    def __init__(self, definition: StrawberryObjectDefinition) -> None:
        self.definition, self.cls = definition, cast(Any, definition.origin)
        self.entity: Entity = getattr(self.cls, "entity", None) or Entity(definition.name)

    @cached_property
    def attributes(self) -> dict[str, _Attribute]:
        return {
            field.python_name: _Attribute((hints := hints_of(field)) and hints.source, held_by(field.type))
            for field in self.definition.fields
            if not field.base_resolver
        }

    @cached_property
    def selections(self) -> tuple[Selection, ...]:
        """One, or for an interface, one for each type that implements it."""
        if self.definition.is_interface:
            return tuple(layout.selections[0] for layout in self._implementations.values())
        wants = {
            name: Want(name, name, holds.selections if isinstance(holds, Layout) else (), source)
            for name, (source, holds) in self.attributes.items()
        }
        hints = [hints_of(field) for field in self.definition.fields if field.base_resolver]
        loads = tuple(Want("", "", source=each.source) for each in hints if each and (each.source or each.rehearsed))
        columns = {name: Want(name, name) for name in parent_columns(Selection(self.entity, loads))}
        return (Selection(self.entity, tuple((columns | wants).values())),)

    def build(self, value: Any) -> Any:
        """An instance from a row, or a list of them from a list. None, or an instance, stays as it is."""
        if isinstance(value, list):
            return [self.build(each) for each in cast(list[Any], value)]
        if not isinstance(value, dict):
            return value
        if self.definition.is_interface:
            return self._implementations[value["__typename"]].build(value)
        instance = object.__new__(self.cls)
        instance.__dict__ = values = {name: value[name] for name in self._held if name in value}
        for name, (source, holds) in self._to_convert:
            if values.get(name) is not None:
                finished = source.finish(values[name], {}) if source and source.finish else values[name]
                values[name] = convert(holds, finished)
        return instance

    @cached_property
    def _held(self) -> list[str]:
        return [want.key for want in self.selections[0].wants]

    @cached_property
    def _to_convert(self) -> list[tuple[str, _Attribute]]:
        return [(name, each) for name, each in self.attributes.items() if any(each)]

    @cached_property
    def _implementations(self) -> dict[str, "Layout"]:
        return {cls.__name__: layout_of(cls) for cls in self.cls.__subclasses__()}


@cache
def _layout(definition: StrawberryObjectDefinition) -> Layout:
    return Layout(definition)


@cache
def layout_of(type_: type | StrawberryObjectDefinition) -> Layout:
    return _layout(get_object_definition(type_, strict=True) if isinstance(type_, type) else type_)


@cache
def held_by(annotation: Any) -> Layout | type[Enum] | None:
    """What values of this type are built as, within any list or optional. None for a scalar."""
    named: Any = StrawberryAnnotation(annotation).resolve()
    while isinstance(named, StrawberryContainer):
        named = named.of_type
    if isinstance(named, StrawberryEnumDefinition):
        return cast(type[Enum], named.wrapped_cls)
    return layout_of(named) if get_object_definition(named) else None


def convert(holds: Layout | type[Enum] | None, value: Any) -> Any:
    if isinstance(holds, Layout):
        return holds.build(value)
    if holds is None or value is None:
        return value
    return [holds(each) for each in cast(list[Any], value)] if isinstance(value, list) else holds(value)


def shown(cls: type[T], row: Mapping[str, object]) -> T:
    """The object for a whole row that a write has in hand."""
    return layout_of(cls).build(row)
