"""A workspace's members and their credentials."""

from ...domain.callers import Caller, new_token, token_hash, workspace_of
from ...domain.refusals import InvalidState
from ...domain.rows import AgentRow, changed_columns
from ...domain.validation import refuse_any
from ...domain.vocabulary import WORKING_ROLES, AgentKind, EventType, Role
from ...persistence import tables
from ...persistence.engine import locks, lookups
from ...persistence.engine.database import Database, Session
from ...schema.core.inputs import sent_values
from ...schema.core.objects import shown
from ...schema.payloads import AgentPayload
from ...schema.workspace.inputs import AgentCreateInput, AgentRevokeInput, AgentTokenReplaceInput, AgentUpdateInput
from ...schema.workspace.members import Agent
from ..core.writes import ADMINS, Write, new_id, transition


async def caller_with_token(database: Database, token: str) -> Caller | None:
    workspace_id = workspace_of(token)
    return await _caller(database, workspace_id, {"token_hash": token_hash(token)}) if workspace_id else None


async def caller_with_subject(database: Database, workspace_id: str, subject: str) -> Caller | None:
    return await _caller(database, workspace_id, {"subject": subject})


async def _caller(database: Database, workspace_id: str, credential: AgentRow) -> Caller | None:
    for agent in await lookups.rows(Session(database, Caller(workspace_id)), tables.agents, credential):
        if not agent["revoked_at"]:
            return Caller(workspace_id, agent["id"], Role(agent["role"]), AgentKind(agent["kind"]), agent["revision"])
    return None


@transition("create_agent", ADMINS)
async def create_agent(write: Write, input: AgentCreateInput) -> AgentPayload:
    await locks.change_setup(write.session)
    await _require_free_subject(write, input.subject, "subject")
    return add(write, {"name": input.name, "kind": input.kind, "role": input.role, "subject": input.subject})


def add(write: Write, values: AgentRow, *, with_token: bool = True) -> AgentPayload:
    token = new_token(write.caller.workspace_id)
    agent = tables.agents.blank | {"id": new_id(), "created_at": write.now, "revision": 1, "retired": False} | values
    agent["token_hash"] = token_hash(token) if with_token else _no_token(agent)
    write.effects.insert(tables.agents, agent)
    write.event(EventType.AGENT_CREATED, {"subject_id": agent["id"]})
    return AgentPayload(agent=shown(Agent, agent), token=token)


async def retire_if_unable(write: Write, assignee_ids: list[str | None]) -> None:
    """Imported work may be assigned to an agent that can no longer do it, and must then be open to all."""
    for agent in (await lookups.by_id(write.session, tables.agents, assignee_ids)).values():
        if not (agent["retired"] or _works(agent)):
            write.effects.update(tables.agents, {"retired": True}, {"id": agent["id"]})


def _works(agent: AgentRow) -> bool:
    return agent["role"] in WORKING_ROLES and not agent["revoked_at"]


@transition("update_agent", ADMINS)
async def update_agent(write: Write, input: AgentUpdateInput) -> AgentPayload:
    agent = await _unrevoked(write, input.id)
    changes = changed_columns(agent, sent_values(input.changes))
    if "role" in changes:
        await _require_another_admin(write, agent)
    await _require_free_subject(write, changes.get("subject"), "changes.subject")
    return _revise(write, agent, changes, EventType.AGENT_UPDATED)


@transition("revoke_agent", ADMINS)
async def revoke_agent(write: Write, input: AgentRevokeInput) -> AgentPayload:
    agent = await _unrevoked(write, input.id)
    await _require_another_admin(write, agent)
    return _revise(write, agent, {"revoked_at": write.now}, EventType.AGENT_REVOKED)


@transition("replace_token", ADMINS)
async def replace_token(write: Write, input: AgentTokenReplaceInput) -> AgentPayload:
    return await give_new_token(write, input.id)


async def give_new_token(write: Write, agent_id: str) -> AgentPayload:
    agent, token = await _unrevoked(write, agent_id), new_token(write.caller.workspace_id)
    return _revise(write, agent, {"token_hash": token_hash(token)}, EventType.AGENT_TOKEN_REPLACED, token)


async def _unrevoked(write: Write, agent_id: str) -> AgentRow:
    await locks.change_setup(write.session)
    agent = await write.existing(tables.agents, {"id": agent_id}, "agent")
    if agent["revoked_at"]:
        raise InvalidState("The agent is revoked, which is final. Create a new agent.", current=shown(Agent, agent))
    return agent


async def _require_another_admin(write: Write, agent: AgentRow) -> None:
    admins = await lookups.rows(write.session, tables.agents, {"role": Role.ADMIN})
    able = [a["id"] for a in admins if not a["revoked_at"] and (a["subject"] or a["token_hash"] != _no_token(a))]
    if able == [agent["id"]]:
        message = "This is the workspace's last admin with a credential. Make another, or give one a token, first."
        raise InvalidState(message, current=shown(Agent, agent))


def _no_token(agent: AgentRow) -> str:
    """Unique, and the hash of nothing."""
    return f"none {agent['id']}"


async def _require_free_subject(write: Write, subject: str | None, path: str) -> None:
    holders = await lookups.rows(write.session, tables.agents, {"subject": subject}) if subject else []
    refuse_any([(path, "is already the subject of another agent") for agent in holders if not agent["revoked_at"]])


def _revise(
    write: Write, agent: AgentRow, values: AgentRow, event: EventType, token: str | None = None
) -> AgentPayload:
    revised = agent | values
    retired = not _works(revised) and (agent["retired"] or agent["role"] in WORKING_ROLES)
    write.effects.update(
        tables.agents, values | {"revision": agent["revision"] + 1, "retired": retired}, {"id": agent["id"]}
    )
    write.event(event, {"subject_id": agent["id"]}, () if token else values)
    return AgentPayload(agent=shown(Agent, revised), token=token)
