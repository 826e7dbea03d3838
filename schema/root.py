"""The whole schema, and what each of its fields is bound to."""

from typing import Any, NamedTuple

import strawberry
from graphql import GraphQLField, GraphQLInputObjectType, GraphQLObjectType, GraphQLSchema
from strawberry.schema.config import StrawberryConfig
from strawberry.schema.schema_converter import GraphQLCoreConverter

from ..resolvers.core import writes
from ..resolvers.reads import Read
from .fields import PLAIN
from .mutations import Mutation
from .queries import Query, Subscription
from .scalars import SCALARS

schema = strawberry.Schema(Query, Mutation, Subscription, config=StrawberryConfig(scalar_map=SCALARS))
graphql_schema: GraphQLSchema = schema._schema  # pyright: ignore[reportPrivateUsage]


class Binding(NamedTuple):
    source: str
    read: Read
    mutation: writes.Mutation | None


def binding(field: GraphQLField) -> Binding:
    declared = field.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF)
    if declared is None:
        return Binding("", PLAIN, None)
    read: Read = declared.metadata["read"]
    return Binding(read.source or declared.python_name, read, declared.metadata.get("mutation"))


def sdl() -> str:
    return schema.as_str() + "\n"


def _deliver_inputs_as_dicts() -> None:
    """graphql-core then hands resolvers plain dicts under Python names, in which omitted and null differ."""
    inputs: list[Any] = []
    for type_ in graphql_schema.type_map.values():
        if isinstance(type_, GraphQLInputObjectType):
            inputs += type_.fields.values()
        elif isinstance(type_, GraphQLObjectType) and not type_.name.startswith("__"):
            inputs += [argument for field in type_.fields.values() for argument in field.args.values()]
    for given in inputs:
        given.out_name = given.extensions[GraphQLCoreConverter.DEFINITION_BACKREF].python_name


_deliver_inputs_as_dicts()
