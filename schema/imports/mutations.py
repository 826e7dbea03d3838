import strawberry

from ...resolvers.core.context import Info
from ...resolvers.imports import batches
from .. import results
from ..results import mutation
from . import inputs


@strawberry.type
class ImportMutations:
    @mutation(
        "Adds a batch of things made elsewhere, with their dates, passing over those imported before. For admins."
    )
    async def workspace_import(self, info: Info, input: inputs.WorkspaceImportInput) -> results.WorkspaceImportResult:
        return await batches.import_batch(info.context, input)
