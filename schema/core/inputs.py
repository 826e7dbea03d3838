"""Declares input types, each field with its description and its check.

An omitted field reads as None, as a null one does. `has` tells them apart, and `vars` holds only what was sent.
"""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import islice
from types import NoneType
from typing import Any, NamedTuple, TypeVar, cast, dataclass_transform, get_args

import strawberry
from strawberry import UNSET
from strawberry.types.base import get_object_definition

from ...domain import limits
from ...domain.imports import Kind
from ...domain.refusals import InvalidInput, Problem
from ...domain.validation import Check, as_sent, refuse_any, within
from ...domain.vocabulary import camel_case
from .objects import Layout, layout_of


class Given(NamedTuple):
    description: str
    check: Check = as_sent
    default: Any = UNSET
    # Only for the fields that had a default in release 537131c: see resolvers/core/keys.py.
    default_is_hashed: bool = False
    # Whether it may be sent as null.
    nullable: bool = True
    # For a task: whether its requester may set it, and whether changing it supersedes an approval.
    requesters: bool = False
    supersedes: bool = False
    # In an import: the kind of entry that it names.
    refers_to: Kind | None = None


class Accepts(NamedTuple):
    """A check, and the words for it that are added to an input field's description."""

    description: str
    check: Check


_ANY_OF_ITS_TYPE = Accepts("", as_sent)


class Input:
    def __post_init__(self) -> None:
        self.__dict__ = {name: value for name, value in vars(self).items() if value is not UNSET}

    def has(self, *names: str) -> bool:
        """Whether any of these fields was sent, even as null."""
        assert fields_of(type(self)).keys() >= set(names), f"{type(self).__name__} lacks one of {names}"
        return not vars(self).keys().isdisjoint(names)

    def problems(self) -> Iterable[Problem]:
        """What is wrong with its fields taken together. Each by itself may not have passed its check."""
        return ()


T = TypeVar("T", bound=Input)


def given(description: str, check: Check = as_sent, **details: Any) -> Any:
    return Given(description, check, **details)


def settable(description: str, accepts: Accepts = _ANY_OF_ITS_TYPE, **details: Any) -> Any:
    """A field that is stored as it is given, in the column of its name.

    It goes in a `@strawberry.type` that both the output type and the input types inherit from. With a `default`,
    or if it can be null, a new object may be given without it.
    """
    as_input = Given(f"{description} {accepts.description}".strip(), accepts.check, **details)
    return strawberry.field(description=description, metadata={settable: as_input})


@cache
def settables(content: type) -> dict[str, Given]:
    return {each.name: each.metadata[settable] for each in dataclasses.fields(content) if settable in each.metadata}


def initial_values(content: type, input: object = None) -> Any:
    """For a new row: the columns of `content`'s settable fields, each as it was given or else its default."""
    return {name: _stored(getattr(input, name, None), field) for name, field in settables(content).items()}


def changed_values(content: type, changes: Input) -> Any:
    """For an edit: the columns of those settable fields that were sent."""
    fields = settables(content)
    return {name: _stored(value, fields[name]) for name, value in vars(changes).items() if name in fields}


def sent_values(changes: Input) -> Any:
    """For an edit whose every field is a column."""
    return dict(vars(changes))


def _stored(value: object, field: Given) -> object:
    return field.default if value is None and field.default is not UNSET else value


@dataclass_transform(kw_only_default=True)
def input_type(description: str, *, of_changes: bool = False) -> Callable[[type[T]], type[T]]:
    """The settable fields that it inherits become those of a new object, or `of_changes` to one."""

    def declare(cls: type[T]) -> type[T]:
        annotations = inspect.get_annotations(cls)
        fields: dict[str, Given] = {name: vars(cls)[name] for name in annotations}
        for content in (base for base in cls.__bases__ if dataclasses.is_dataclass(base)):
            for name, field in settables(content).items():
                stored = inspect.get_annotations(content)[name]
                annotations[name], fields[name] = (_as_change if of_changes else _as_new)(stored, field)
        cls.__annotations__ = annotations
        for name, field in fields.items():
            setattr(
                cls,
                name,
                strawberry.field(description=field.description, default=field.default, metadata={Given: field}),
            )
        strawberry.input(cls, description=description)
        for name, field in fields.items():
            setattr(cls, name, None if field.default is UNSET else field.default)
        get_object_definition(cls, strict=True).from_input = lambda _, sent, __: build_input(layout_of(cls), sent)
        return cls

    return declare


def _as_new(stored: Any, field: Given) -> tuple[Any, Given]:
    if field.default is UNSET:
        return stored, field
    description = f"{field.description} {field.default or 'Empty'} by default."
    return stored | None, field._replace(description=description, default=UNSET)


def _as_change(stored: Any, field: Given) -> tuple[Any, Given]:
    nullable = NoneType in get_args(stored) or field.default == []
    description = field.description if nullable else f"{field.description} Cannot be null."
    return stored | None, field._replace(description=description, default=UNSET, nullable=nullable)


@cache
def fields_of(cls: type[Input]) -> dict[str, Given]:
    return {field.python_name: field.metadata[Given] for field in layout_of(cls).definition.fields}


@cache
def _by_graphql_name(layout: Layout) -> dict[str, tuple[str, Any]]:
    return {camel_case(name): (name, attribute.holds) for name, attribute in layout.attributes.items()}


def build_input(holds: object, value: Any) -> Any:
    """From a value as graphql-core has coerced it. `holds` is what `held_by` says of its type."""
    if value is None or not isinstance(holds, Layout):
        return value
    if isinstance(value, list):
        return [build_input(holds, each) for each in cast(list[Any], value)]
    fields, instance = _by_graphql_name(holds), object.__new__(holds.cls)
    for graphql_name, member in cast(Mapping[str, Any], value).items():
        name, inner = fields[graphql_name]
        instance.__dict__[name] = build_input(inner, member) if inner else member
    return instance


def checked(input: T, **checks: Check) -> T:
    """A copy with every value in its one stored spelling. `checks` stand in for the fields' own."""
    fields, copy = fields_of(type(input)), object.__new__(type(input))
    problems: list[Problem] = []
    for name, value in vars(input).items():
        field = fields[name]
        if value is None and not field.nullable:
            problems.append((camel_case(name), "cannot be cleared; omit it to keep its value"))
        try:
            copy.__dict__[name] = None if value is None else checks.get(name, field.check)(value)
        except InvalidInput as refusal:
            problems += within(camel_case(name), refusal)
    refuse_any([*problems, *islice(input.problems(), limits.PROBLEMS)])
    return copy
