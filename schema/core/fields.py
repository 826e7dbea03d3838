"""Declares output fields. Each is an ordinary Strawberry field, with `Hints` that let the server read ahead for it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import strawberry
from strawberry.types.field import StrawberryField

from ...persistence.selection.builder import Arguments, Selection, Source

Method = TypeVar("Method", bound=Callable[..., Any])


class Hints(NamedTuple):
    # How the field is read, if that is the same for every request and is not the column of the field's name.
    source: Source | None = None
    # For the limit on objects: what reading it counts as, and the most entries that a list can have. A function
    # is given the arguments of the parent's field.
    weight: int = 0
    length: int | Callable[[Arguments], int] = 1
    # For the limit on relations: what its source reads, if that is not what the request selects.
    reads: tuple[Selection, ...] = ()
    # Another field of the type that returns the same objects, so that selecting both doubles the response.
    repeats: str | None = None
    # Whether it is a `loading` method, which has to be called to learn its source.
    rehearsed: bool = False


def hints_of(field: StrawberryField) -> Hints | None:
    """None for a field whose value only its own resolver can give."""
    hints = field.metadata.get(Hints)
    return None if field.extensions else hints or (None if field.base_resolver else Hints())


def field(description: str, source: Source | None = None, **hints: Any) -> Any:
    """An attribute, which is read together with its object."""
    return strawberry.field(description=description, metadata={Hints: Hints(source, **hints)})


def loaded(description: str, source: Source, **hints: Any) -> Any:
    """A field without arguments that resolves through a dataloader."""

    async def resolve(self: object, info: strawberry.Info[Any, None]) -> Any:
        return await info.context.load(declared.type, source, self)

    declared: Any = strawberry.field(resolve, description=description, metadata={Hints: Hints(source, **hints)})
    return declared


def loading(description: str, **hints: Any) -> Callable[[Method], Method]:
    """For a method that checks its arguments and returns one `Context.load` or `Context.page`, unchanged.

    To read ahead, the server calls it once for all parents, with None for `self` and a context that loads nothing.
    """
    metadata = {Hints: Hints(rehearsed=True, **hints)}
    return lambda method: without_null_defaults(strawberry.field(method, description=description, metadata=metadata))


def without_null_defaults(declared: Any) -> Any:
    """An argument that defaults to None is shown as optional, not as `= null`."""
    for argument in cast(StrawberryField, declared).arguments:
        argument.default = strawberry.UNSET if argument.default is None else argument.default
    return declared
