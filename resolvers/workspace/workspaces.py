"""A workspace's settings, teams and custom fields, and the operator's way in."""

from collections.abc import Iterable

from sqlalchemy import Table

from ...domain import custom_fields, limits
from ...domain.callers import Caller
from ...domain.forms import form
from ...domain.refusals import InvalidInput, NotFound, Problem
from ...domain.validation import never_null, refuse_any, uuid
from ...domain.vocabulary import AgentKind, EventType, Input, Role, Row
from ...persistence import tables
from ...persistence.engine import locks, lookups
from ...persistence.engine.database import Database, Session
from ..core import results
from ..core.results import Result
from ..core.writes import ADMINS, Write, mutation, new_id
from . import agents

_DEFAULTS = {
    "default_max_attempts": 5,
    "contributors_take_over": False,
    "auto_assign": False,
    "reminder_interval_seconds": 4 * 60 * 60,
}


async def create_workspace(database: Database, name: str) -> Row:
    """Returns the new workspace's id, and its first admin's id and token."""
    form()({"name": name})
    workspace_id = new_id()
    session = Session(database, Caller(workspace_id))
    await lookups.touch(session)
    write = Write(session)
    write.effects.insert(tables.workspaces, {"id": workspace_id, "name": name, "created_at": write.now} | _DEFAULTS)
    write.effects.insert(tables.task_numbers, {"last_number": 0})
    write.effects.insert(tables.feeds, {"head": 0, "pruned_through": 0})
    write.effects.insert(tables.chores, {"swept_through": 0, "due_at": write.now})
    admin = agents.add(write, {"name": "Admin", "kind": AgentKind.HUMAN, "role": Role.ADMIN}).payload
    await write.commit()
    return {"workspaceId": workspace_id, "agentId": admin["agent"]["id"], "token": admin["token"]}


async def replace_admin_token(database: Database, workspace_id: str, agent_id: str | None) -> Row:
    """For a lost token: gives the named admin, or the longest-serving one, a new one."""
    session = Session(database, Caller(workspace_id))
    admins = await lookups.rows(session, tables.agents, role=Role.ADMIN)
    ids = sorted(admin["id"] for admin in admins if not admin["revoked_at"] and agent_id in (None, admin["id"]))
    if not ids:
        raise NotFound("admin")
    async with session.atomic():
        write = Write(session)
        result = await agents.replace_token.transition(write, {"id": ids[0]})
        await write.commit()
    return {"workspaceId": workspace_id, "agentId": ids[0], "token": result.payload["token"]}


@mutation(ADMINS, form(changes=form(never_null("name", *_DEFAULTS))))
async def update_workspace(write: Write, given: Input) -> Result:
    await locks.change_setup(write.session)
    (workspace,) = await lookups.rows(write.session, tables.workspaces)
    changes = {name: value for name, value in given["changes"].items() if value != workspace[name]}
    if changes:
        write.effects.update(tables.workspaces, changes)
    write.event(EventType.WORKSPACE_UPDATED, changes, subject_id=workspace["id"])
    return results.stored("WorkspacePayload", workspace=results.shown("Workspace", workspace | changes))


@mutation(ADMINS, form())
async def create_team(write: Write, given: Input) -> Result:
    await require_room(write, tables.teams, limits.TEAMS, "name")
    member_ids = await _unrevoked(write, given.get("member_ids") or [], "memberIds")
    team = add_team(write, given | {"id": new_id()}, member_ids)
    return results.stored("TeamPayload", team=results.shown("Team", team))


def add_team(write: Write, given: Input, member_ids: list[str]) -> Row:
    team = {"id": given["id"], "name": given["name"], "created_at": write.now}
    write.effects.insert(tables.teams, team)
    _add_members(write, team, member_ids)
    write.event(EventType.TEAM_CREATED, subject_id=team["id"])
    return team


@mutation(ADMINS, form(id=uuid, changes=form(never_null("name"))))
async def update_team(write: Write, given: Input) -> Result:
    await locks.change_setup(write.session)
    team, changes = await lookups.row(write.session, tables.teams, id=given["id"]), given["changes"]
    if team is None:
        raise NotFound("team")
    if "name" in changes:
        team["name"] = changes["name"]
        write.effects.update(tables.teams, {"name": team["name"]}, id=team["id"])
    if "member_ids" in changes:
        write.effects.delete(tables.team_members, team_id=team["id"])
        _add_members(write, team, await _unrevoked(write, changes["member_ids"] or [], "changes.memberIds"))
    write.event(EventType.TEAM_UPDATED, changes, subject_id=team["id"])
    return results.stored("TeamPayload", team=results.shown("Team", team))


async def _unrevoked(write: Write, agent_ids: list[str], path: str) -> list[str]:
    found = await lookups.by_id(write.session, tables.agents, agent_ids)
    refuse_any(
        [
            (f"{path}.{index}", "is not an unrevoked agent in this workspace")
            for index, agent_id in enumerate(agent_ids)
            if agent_id not in found or found[agent_id]["revoked_at"]
        ]
    )
    return list(found)


def _add_members(write: Write, team: Row, agent_ids: list[str]) -> None:
    for agent_id in agent_ids:
        write.effects.insert(tables.team_members, {"team_id": team["id"], "agent_id": agent_id})


def _options_suit_type(given: Input) -> Iterable[Problem]:
    if (given["type"] in custom_fields.CHOICES) != bool(given.get("options")):
        yield "options", "must be given for SELECT and MULTI_SELECT fields, and for no others"


@mutation(ADMINS, form(_options_suit_type))
async def register_custom_field(write: Write, given: Input) -> Result:
    await require_room(write, tables.custom_fields, limits.CUSTOM_FIELDS, "key")
    if await lookups.row(write.session, tables.custom_fields, key=given["key"]):
        raise InvalidInput([("key", "is already registered")])
    field: Row = {"key": given["key"], "type": given["type"], "options": given.get("options") or []}
    write.effects.insert(tables.custom_fields, field)
    write.event(EventType.CUSTOM_FIELD_REGISTERED)
    return results.stored("CustomFieldPayload", custom_field=field)


@mutation(ADMINS, form())
async def remove_custom_field(write: Write, given: Input) -> Result:
    await locks.change_setup(write.session)
    field = await lookups.row(write.session, tables.custom_fields, key=given["key"])
    if field is None:
        raise NotFound("custom field")
    write.effects.delete(tables.custom_fields, key=field["key"])
    write.event(EventType.CUSTOM_FIELD_REMOVED)
    return results.stored("CustomFieldPayload", custom_field=field)


async def require_room(write: Write, table: Table, most: int, path: str, wanted: int = 1) -> None:
    await locks.change_setup(write.session)
    if await lookups.count(write.session, table) + wanted > most:
        raise InvalidInput([(path, f"would pass the limit of {most} {table.name.replace('_', ' ')} in a workspace")])
