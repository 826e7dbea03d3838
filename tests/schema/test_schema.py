from importlib.resources import files

import servers
from claimboard.schema.root import graphql_schema
from graphql import GraphQLInputObjectType, GraphQLInterfaceType, GraphQLObjectType


def test_the_committed_sdl_is_the_served_one():
    committed = files("claimboard.schema").joinpath("schema.graphql").read_text()
    assert servers.run("schema").stdout == committed, "run: make schema"


def test_every_field_and_argument_is_described():
    described = {}
    for type_ in graphql_schema.type_map.values():
        if isinstance(type_, GraphQLObjectType | GraphQLInterfaceType | GraphQLInputObjectType):
            described[type_.name] = type_.description
            for name, field in type_.fields.items():
                described[f"{type_.name}.{name}"] = field.description
                for argument_name, argument in getattr(field, "args", {}).items():
                    described[f"{type_.name}.{name}({argument_name})"] = argument.description
    assert [name for name, text in described.items() if not text and not name.startswith("__")] == []
