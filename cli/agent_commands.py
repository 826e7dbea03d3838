"""Commands that manage a workspace's members."""

from typing import Annotated

import typer

from ..client import agents, lookups
from ..client.connection import Connection
from ..client.generated import agents as api
from ..client.generated.inputs import AgentChanges
from ..domain.vocabulary import AgentKind, Role
from . import access, display, local_access, options, person
from .access import Access
from .local_access import ADMIN_TOKEN
from .options import AsJson, without_nulls

app = typer.Typer(help="Manage the workspace's members, people or programs.", no_args_is_help=True)

Agent = Annotated[str, typer.Argument(help="The agent's name or id.")]
Subject = Annotated[str | None, typer.Option(help="The `sub` claim of the JWTs that it signs in with.")]


@app.command("list")
def list_agents(
    revoked: Annotated[bool, typer.Option("--revoked", help="Revoked agents too.")] = False, as_json: AsJson = False
) -> None:
    """List agents, oldest first."""
    display.show(access.run(lambda connection: lookups.agents(connection, revoked)), as_json, display.agent_table)


@app.command()
def create(
    name: str,
    role: Annotated[Role, options.choice(help="What it may do.")] = Role.CONTRIBUTOR,
    kind: Annotated[AgentKind, options.choice(help="Only humans decide on approvals.")] = AgentKind.AI,
    subject: Subject = None,
    as_json: AsJson = False,
) -> None:
    """Add an agent, and print its token."""
    found, agent = access.find(), api.Member(name=name, role=role, kind=kind)
    if _has_authority(agent):
        person.confirm_fallback(found, f"add {_described(agent)}")
    request = api.create(without_nulls({**agent, "subject": subject}))
    created = access.run(lambda connection: agents.issue_token(connection, request), found)
    display.show(created, as_json, display.agent_card)


@app.command()
def edit(
    agent: Agent,
    name: Annotated[str | None, typer.Option(help="A new name.")] = None,
    role: Annotated[Role | None, options.choice(help="A new role.")] = None,
    subject: Subject = None,
    as_json: AsJson = False,
) -> None:
    """Change an agent."""
    found, target = _find(agent)
    if powers := without_nulls({"role": role, "subject": subject}):
        changes = " and ".join(f"the {field} {value}" for field, value in powers.items())
        person.confirm_fallback(found, f"give {_described(target)} {changes}")
    given = without_nulls(AgentChanges(name=name, role=role, subject=subject))
    request = api.update({"id": target["id"], "changes": given})
    edited = access.run(lambda connection: connection.write(request), found)
    display.show(edited["agent"], as_json, display.agent_card)


@app.command()
def revoke(agent: Agent, as_json: AsJson = False) -> None:
    """End an agent's access for good."""
    found, target = _find(agent)
    if _has_authority(target):
        person.confirm_fallback(found, f"revoke {_described(target)}")
    revoked = access.run(lambda connection: connection.write(api.revoke({"id": target["id"]})), found)
    display.show(revoked["agent"], as_json, display.agent_card)


@app.command()
def replace_token(agent: Agent, as_json: AsJson = False) -> None:
    """Print a new token for an agent. The old one stops working."""
    found, target = _find(agent)
    if _has_authority(target):
        person.confirm_fallback(found, f"replace the token of {_described(target)}")

    async def write(connection: Connection) -> agents.AgentWithToken:
        is_caller = target["id"] == await lookups.agent_id(connection, "me")
        replaced = await agents.issue_token(connection, api.replace_token({"id": target["id"]}))
        if is_caller and found.data_dir and found.token == local_access.read(found.data_dir, ADMIN_TOKEN):
            local_access.write(found.data_dir, ADMIN_TOKEN, replaced["token"])
        return replaced

    display.show(access.run(write, found), as_json, display.agent_card)


def _find(name: str) -> tuple[Access, api.Agent]:
    async def read(connection: Connection) -> api.Agent:
        agent_id = (await lookups.agent_id(connection, name)).lower()
        everyone = {agent["id"]: agent for agent in await lookups.agents(connection, include_revoked=True)}
        return lookups.found(everyone.get(agent_id), "agent", name)

    found = access.find()
    return found, access.run(read, found)


def _has_authority(agent: api.Member) -> bool:
    """A human can decide on approvals, and an admin can add a human."""
    return agent["kind"] == AgentKind.HUMAN or agent["role"] == Role.ADMIN


def _described(agent: api.Member) -> str:
    return f"the {'human' if agent['kind'] == AgentKind.HUMAN else 'AI'} {agent['role'].lower()} “{agent['name']}”"
