"""The whole schema."""

import strawberry
from graphql import GraphQLSchema
from strawberry.schema.config import StrawberryConfig

from .core.scalars import SCALARS
from .imports.mutations import ImportMutations
from .queries import Query, Subscription
from .tasks.mutations import TaskMutations
from .webhooks.mutations import WebhookMutations
from .workspace.mutations import WorkspaceMutations


@strawberry.type(description="Writes. Each is atomic, and safe to retry with the same key.")
class Mutation(WebhookMutations, ImportMutations, WorkspaceMutations, TaskMutations): ...


schema = strawberry.Schema(Query, Mutation, Subscription, config=StrawberryConfig(scalar_map=SCALARS))
graphql_schema: GraphQLSchema = schema._schema  # pyright: ignore[reportPrivateUsage]


def sdl() -> str:
    return schema.as_str() + "\n"
