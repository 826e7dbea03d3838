"""A workspace's members and their credentials."""

from ...domain.callers import Caller, new_token, token_hash, workspace_of
from ...domain.forms import form
from ...domain.refusals import InvalidState, NotFound
from ...domain.validation import never_null, refuse_any, uuid
from ...domain.vocabulary import WORKING_ROLES, AgentKind, EventType, Input, Role, Row
from ...persistence import tables
from ...persistence.engine import locks, lookups
from ...persistence.engine.database import Database, Session
from ..core import results
from ..core.results import Result
from ..core.writes import ADMINS, Write, mutation, new_id


async def caller_with_token(database: Database, token: str) -> Caller | None:
    workspace_id = workspace_of(token)
    return await _caller(database, workspace_id, token_hash=token_hash(token)) if workspace_id else None


async def caller_with_subject(database: Database, workspace_id: str, subject: str) -> Caller | None:
    return await _caller(database, workspace_id, subject=subject)


async def _caller(database: Database, workspace_id: str, **credential: str) -> Caller | None:
    for agent in await lookups.rows(Session(database, Caller(workspace_id)), tables.agents, **credential):
        if not agent["revoked_at"]:
            return Caller(workspace_id, agent["id"], Role(agent["role"]), AgentKind(agent["kind"]), agent["revision"])
    return None


@mutation(ADMINS, form())
async def create_agent(write: Write, given: Input) -> Result:
    await locks.change_setup(write.session)
    await _require_free_subject(write, given.get("subject"), "subject")
    return add(write, given)


def add(write: Write, given: Input, *, with_token: bool = True) -> Result:
    token = new_token(write.caller.workspace_id)
    agent: Row = {name: given.get(name) for name in ("name", "kind", "role", "subject", "revoked_at")}
    agent |= {"id": given.get("id") or new_id(), "created_at": given.get("created_at") or write.now}
    agent |= {"revision": 1, "retired": False}
    write.effects.insert(tables.agents, agent | {"token_hash": token_hash(token) if with_token else _no_token(agent)})
    write.event(EventType.AGENT_CREATED, subject_id=agent["id"])
    return _result(agent, token)


async def retire_if_unable(write: Write, assignee_ids: list[str | None]) -> None:
    """Imported work may be assigned to an agent that can no longer do it, and must then be open to all."""
    for agent in (await lookups.by_id(write.session, tables.agents, list(set(filter(None, assignee_ids))))).values():
        if not (agent["retired"] or _works(agent)):
            write.effects.update(tables.agents, {"retired": True}, id=agent["id"])


def _works(agent: Row) -> bool:
    return agent["role"] in WORKING_ROLES and not agent["revoked_at"]


@mutation(ADMINS, form(id=uuid, changes=form(never_null("name", "role"))))
async def update_agent(write: Write, given: Input) -> Result:
    agent, changes = await _unrevoked(write, given["id"]), given["changes"]
    if changes.get("role", Role.ADMIN) != Role.ADMIN:
        await _require_another_admin(write, agent)
    if changes.get("subject") != agent["subject"]:
        await _require_free_subject(write, changes.get("subject"), "changes.subject")
    changed = [name for name, value in changes.items() if value != agent[name]]
    return _result(_revise(write, agent, changes, EventType.AGENT_UPDATED, changed))


@mutation(ADMINS, form(id=uuid))
async def revoke_agent(write: Write, given: Input) -> Result:
    agent = await _unrevoked(write, given["id"])
    await _require_another_admin(write, agent)
    return _result(_revise(write, agent, {"revoked_at": write.now}, EventType.AGENT_REVOKED, ["revoked_at"]))


@mutation(ADMINS, form(id=uuid))
async def replace_token(write: Write, given: Input) -> Result:
    agent, token = await _unrevoked(write, given["id"]), new_token(write.caller.workspace_id)
    return _result(_revise(write, agent, {"token_hash": token_hash(token)}, EventType.AGENT_TOKEN_REPLACED, []), token)


async def _unrevoked(write: Write, agent_id: str) -> Row:
    await locks.change_setup(write.session)
    agent = await lookups.row(write.session, tables.agents, id=agent_id)
    if agent is None:
        raise NotFound("agent")
    if agent["revoked_at"]:
        raise InvalidState("The agent is revoked, which is final. Create a new agent.", current=_shown(agent))
    return agent


async def _require_another_admin(write: Write, agent: Row) -> None:
    admins = await lookups.rows(write.session, tables.agents, role=Role.ADMIN)
    able = [a["id"] for a in admins if not a["revoked_at"] and (a["subject"] or a["token_hash"] != _no_token(a))]
    if able == [agent["id"]]:
        message = "This is the workspace's last admin with a credential. Make another, or give one a token, first."
        raise InvalidState(message, current=_shown(agent))


def _no_token(agent: Row) -> str:
    """Unique, and the hash of nothing."""
    return f"none {agent['id']}"


async def _require_free_subject(write: Write, subject: str | None, path: str) -> None:
    holders = await lookups.rows(write.session, tables.agents, subject=subject) if subject else []
    refuse_any([(path, "is already the subject of another agent") for agent in holders if not agent["revoked_at"]])


def _revise(write: Write, agent: Row, values: Row, event: EventType, changed: list[str]) -> Row:
    revised = agent | values
    retired = not _works(revised) and (agent["retired"] or agent["role"] in WORKING_ROLES)
    write.effects.update(
        tables.agents, values | {"revision": agent["revision"] + 1, "retired": retired}, id=agent["id"]
    )
    write.event(event, changed, subject_id=agent["id"])
    return revised


def _shown(agent: Row) -> Row:
    return results.shown("Agent", {name: value for name, value in agent.items() if name != "token_hash"})


def _result(agent: Row, token: str | None = None) -> Result:
    return results.stored("AgentPayload", {"token": token}, agent=_shown(agent))
