import strawberry

from ...resolvers.core.context import Info
from ...resolvers.workspace import agents, records, workspaces
from .. import results
from ..core.arguments import RevisionInput
from ..results import mutation
from . import inputs


@strawberry.type
class WorkspaceMutations:
    @mutation("Creates a record.")
    async def record_create(self, info: Info, input: inputs.RecordCreateInput) -> results.RecordCreateResult:
        return await records.create_record(info.context, input)

    @mutation("Edits a record.")
    async def record_update(self, info: Info, input: inputs.RecordUpdateInput) -> results.RecordChangeResult:
        return await records.update_record(info.context, input)

    @mutation("Hides a record. Links to it stay.")
    async def record_archive(self, info: Info, input: RevisionInput) -> results.RecordChangeResult:
        return await records.archive_record(info.context, input)

    @mutation("Brings back an archived record.")
    async def record_restore(self, info: Info, input: RevisionInput) -> results.RecordChangeResult:
        return await records.restore_record(info.context, input)

    @mutation("Adds a member and returns its token. For admins.")
    async def agent_create(self, info: Info, input: inputs.AgentCreateInput) -> results.AgentResult:
        return await agents.create_agent(info.context, input)

    @mutation("Changes an agent, from its next request on. For admins.")
    async def agent_update(self, info: Info, input: inputs.AgentUpdateInput) -> results.AgentResult:
        return await agents.update_agent(info.context, input)

    @mutation("Ends an agent's access for good. Its claims lapse when they expire. For admins.")
    async def agent_revoke(self, info: Info, input: inputs.AgentRevokeInput) -> results.AgentResult:
        return await agents.revoke_agent(info.context, input)

    @mutation("Gives an agent a new token; the old one stops working. For admins.")
    async def agent_token_replace(self, info: Info, input: inputs.AgentTokenReplaceInput) -> results.AgentResult:
        return await agents.replace_token(info.context, input)

    @mutation("Creates a team. For admins.")
    async def team_create(self, info: Info, input: inputs.TeamCreateInput) -> results.TeamResult:
        return await workspaces.create_team(info.context, input)

    @mutation("Renames a team or replaces its members. For admins.")
    async def team_update(self, info: Info, input: inputs.TeamUpdateInput) -> results.TeamResult:
        return await workspaces.update_team(info.context, input)

    @mutation("Adds a field to tasks. For admins.")
    async def custom_field_register(
        self, info: Info, input: inputs.CustomFieldRegisterInput
    ) -> results.CustomFieldResult:
        return await workspaces.register_custom_field(info.context, input)

    @mutation("Stops a field from being set or filtered on. Tasks keep the values that they have. For admins.")
    async def custom_field_remove(
        self, info: Info, input: inputs.CustomFieldRemoveInput
    ) -> results.CustomFieldRemoveResult:
        return await workspaces.remove_custom_field(info.context, input)

    @mutation("Changes the workspace's name or settings. For admins.")
    async def workspace_update(self, info: Info, input: inputs.WorkspaceUpdateInput) -> results.WorkspaceResult:
        return await workspaces.update_workspace(info.context, input)
