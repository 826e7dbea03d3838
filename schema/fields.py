"""How the schema's fields are declared and bound to resolvers.

Values are rows, not instances of these classes: a field is read from the row under its own name, unless its `Read`
says otherwise. An argument or input field of a given name means the same everywhere, so glossary.py describes it once.
"""

import inspect
from collections.abc import Callable
from types import NoneType
from typing import Any, TypeVar, get_args

import strawberry
from strawberry.annotation import StrawberryAnnotation
from strawberry.types.arguments import StrawberryArgument

from ..domain import limits
from ..resolvers.core.writes import Mutation
from ..resolvers.reads import Read
from .glossary import GLOSSARY

T = TypeVar("T")

PLAIN = Read()
PAGE: dict[str, Any] = {"first": (int, limits.DEFAULT_PAGE), "after": str | None}
ARCHIVED_TOO: dict[str, Any] = {"include_archived": (bool, False)}


def field(description: str, read: Read = PLAIN, /, **arguments: Any) -> Any:
    """Each argument is a type, or a type and a default."""
    declared: Any = strawberry.field(description=description, metadata={"read": read})
    declared.arguments = [_argument(name, spec) for name, spec in arguments.items()]
    return declared


def mutation(description: str, resolver: Mutation, input_type: type) -> Any:
    declared = field(description, input=input_type)
    declared.metadata = {"read": PLAIN, "mutation": resolver}
    return declared


def _argument(name: str, spec: Any) -> StrawberryArgument:
    type_, default = spec if type(spec) is tuple else (spec, strawberry.UNSET)
    annotation = StrawberryAnnotation(type_)
    return StrawberryArgument(name, None, annotation, description=GLOSSARY[name], default=default)


def input_type(description: str, **particular: str) -> Callable[[type[T]], type[T]]:
    """An optional field may be omitted. `particular` describes fields where the glossary does not fit."""

    def declare(cls: type[T]) -> type[T]:
        for name, annotation in inspect.get_annotations(cls).items():
            default = {"default": strawberry.UNSET} if NoneType in get_args(annotation) else {}
            default = {"default": vars(cls)[name]} if name in vars(cls) else default
            setattr(cls, name, strawberry.field(description=particular.get(name) or GLOSSARY[name], **default))
        return strawberry.input(cls, description=description)

    return declare
