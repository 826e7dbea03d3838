"""A workspace's settings, teams and custom fields, and the operator's way in."""

from collections.abc import Sequence
from typing import TypedDict

from sqlalchemy import Table

from ...domain import limits
from ...domain.callers import Caller
from ...domain.refusals import InvalidInput, NotFound
from ...domain.rows import CustomFieldRow, TeamRow, WorkspaceRow, changed_columns
from ...domain.validation import refuse_any
from ...domain.vocabulary import AgentKind, EventType, Role
from ...persistence import tables
from ...persistence.engine import locks, lookups
from ...persistence.engine.database import Database, Session
from ...schema.core.inputs import changed_values, checked, initial_values
from ...schema.core.objects import shown
from ...schema.payloads import AgentPayload, CustomFieldPayload, TeamPayload, WorkspacePayload
from ...schema.workspace import inputs
from ...schema.workspace.members import Team
from ...schema.workspace.types import CustomField, Workspace
from ..core.writes import ADMINS, Write, new_id, transition
from . import agents


class AdminAccess(TypedDict):
    """As the operator's commands print it."""

    workspaceId: str
    agentId: str
    token: str


async def create_workspace(database: Database, name: str) -> AdminAccess:
    settings = checked(inputs.WorkspaceChanges(name=name))
    session = Session(database, Caller(new_id()))
    await lookups.touch(session)
    write = Write(session)
    workspace: WorkspaceRow = initial_values(inputs.WorkspaceSettings, settings)
    write.effects.insert(tables.workspaces, workspace | {"id": session.caller.workspace_id, "created_at": write.now})
    write.effects.insert(tables.task_numbers, {"last_number": 0})
    write.effects.insert(tables.feeds, {"head": 0, "pruned_through": 0})
    write.effects.insert(tables.maintenance, {"swept_through": 0, "due_at": write.now})
    admin = agents.add(write, {"name": "Admin", "kind": AgentKind.HUMAN, "role": Role.ADMIN})
    await write.commit()
    return _access(session, admin)


async def replace_admin_token(database: Database, workspace_id: str, agent_id: str | None) -> AdminAccess:
    """For a lost token: gives the named admin, or the longest-serving one, a new one."""
    session = Session(database, Caller(workspace_id))
    admins = await lookups.rows(session, tables.agents, {"role": Role.ADMIN})
    ids = [admin["id"] for admin in admins if not admin["revoked_at"] and agent_id in (None, admin["id"])]
    if not ids:
        raise NotFound("admin")
    async with session.atomic():
        write = Write(session)
        admin = await agents.give_new_token(write, min(ids))
        await write.commit()
    return _access(session, admin)


def _access(session: Session, admin: AgentPayload) -> AdminAccess:
    return {"workspaceId": session.caller.workspace_id, "agentId": admin.agent.id, "token": str(admin.token)}


@transition("update_workspace", ADMINS)
async def update_workspace(write: Write, input: inputs.WorkspaceUpdateInput) -> WorkspacePayload:
    await locks.change_setup(write.session)
    (workspace,) = await lookups.rows(write.session, tables.workspaces)
    changes: WorkspaceRow = changed_columns(workspace, changed_values(inputs.WorkspaceSettings, input.changes))
    if changes:
        write.effects.update(tables.workspaces, changes, {})
    write.event(EventType.WORKSPACE_UPDATED, {"subject_id": workspace["id"]}, changes)
    return WorkspacePayload(workspace=shown(Workspace, workspace | changes))


@transition("create_team", ADMINS)
async def create_team(write: Write, input: inputs.TeamCreateInput) -> TeamPayload:
    await require_room(write, tables.teams, limits.TEAMS, "name")
    member_ids = await _unrevoked(write, input.member_ids or [], "memberIds")
    return TeamPayload(team=shown(Team, add_team(write, new_id(), input.name, member_ids)))


def add_team(write: Write, team_id: str, name: str, member_ids: list[str]) -> TeamRow:
    team: TeamRow = {"id": team_id, "name": name, "created_at": write.now}
    write.effects.insert(tables.teams, team)
    _add_members(write, team, member_ids)
    write.event(EventType.TEAM_CREATED, {"subject_id": team_id})
    return team


@transition("update_team", ADMINS)
async def update_team(write: Write, input: inputs.TeamUpdateInput) -> TeamPayload:
    await locks.change_setup(write.session)
    team, changes = await write.existing(tables.teams, {"id": input.id}, "team"), input.changes
    if changes.name:
        team["name"] = changes.name
        write.effects.update(tables.teams, {"name": changes.name}, {"id": input.id})
    if changes.has("member_ids"):
        write.effects.delete(tables.team_members, {"team_id": input.id})
        _add_members(write, team, await _unrevoked(write, changes.member_ids or [], "changes.memberIds"))
    write.event(EventType.TEAM_UPDATED, {"subject_id": input.id}, vars(changes))
    return TeamPayload(team=shown(Team, team))


async def _unrevoked(write: Write, agent_ids: Sequence[str], path: str) -> list[str]:
    found = await lookups.by_id(write.session, tables.agents, agent_ids)
    refuse_any(
        [
            (f"{path}.{index}", "is not an unrevoked agent in this workspace")
            for index, agent_id in enumerate(agent_ids)
            if agent_id not in found or found[agent_id]["revoked_at"]
        ]
    )
    return list(found)


def _add_members(write: Write, team: TeamRow, agent_ids: list[str]) -> None:
    for agent_id in agent_ids:
        write.effects.insert(tables.team_members, {"team_id": team["id"], "agent_id": agent_id})


@transition("register_custom_field", ADMINS)
async def register_custom_field(write: Write, input: inputs.CustomFieldRegisterInput) -> CustomFieldPayload:
    await require_room(write, tables.custom_fields, limits.CUSTOM_FIELDS, "key")
    if await lookups.row(write.session, tables.custom_fields, {"key": input.key}):
        raise InvalidInput([("key", "is already registered")])
    field: CustomFieldRow = {"key": input.key, "type": input.type, "options": input.options or []}
    write.effects.insert(tables.custom_fields, field)
    write.event(EventType.CUSTOM_FIELD_REGISTERED, {})
    return CustomFieldPayload(custom_field=shown(CustomField, field))


@transition("remove_custom_field", ADMINS)
async def remove_custom_field(write: Write, input: inputs.CustomFieldRemoveInput) -> CustomFieldPayload:
    await locks.change_setup(write.session)
    field = await write.existing(tables.custom_fields, {"key": input.key}, "custom field")
    write.effects.delete(tables.custom_fields, {"key": input.key})
    write.event(EventType.CUSTOM_FIELD_REMOVED, {})
    return CustomFieldPayload(custom_field=shown(CustomField, field))


async def require_room(write: Write, table: Table, most: int, path: str, wanted: int = 1) -> None:
    await locks.change_setup(write.session)
    if await lookups.count(write.session, table) + wanted > most:
        raise InvalidInput([(path, f"would pass the limit of {most} {table.name.replace('_', ' ')} in a workspace")])
