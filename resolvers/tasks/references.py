"""Checks what an input refers to, with one statement for each kind of thing however many inputs there are."""

from collections.abc import Iterable, Sequence

from ...domain import custom_fields
from ...domain.refusals import Problem
from ...domain.vocabulary import WORKING_ROLES, Input, Row
from ...persistence import tables
from ...persistence.engine import lookups
from ...persistence.engine.database import Session

NO_SUCH_TASK = "is not a task in this workspace"


async def registered_fields(session: Session) -> dict[str, Row]:
    return {field["key"]: field for field in await lookups.rows(session, tables.custom_fields)}


def link_problems(
    links: list[Input], records: dict[str, Row], path: str, kept: Sequence[str] = ()
) -> Iterable[Problem]:
    for index, link in enumerate(links):
        record = records.get(link["id"])
        if record is None:
            yield f"{path}.{index}.id", "is not a record in this workspace"
        elif record["type"] != link["type"]:
            yield f"{path}.{index}.id", f"is a record of type {record['type']}, not {link['type']}"
        elif record["archived_at"] and link["id"] not in kept:
            yield f"{path}.{index}.id", "is an archived record; restore it first"


async def task_problems(session: Session, inputs: dict[str, Input], current: Row | None = None) -> list[Problem]:
    """`inputs` are new tasks or the changes to `current`, by their path. References to tasks are checked elsewhere."""

    def named(*fields: str) -> list[str]:
        return list({given[field] for given in inputs.values() for field in fields if given.get(field)})

    record_ids = {link["id"] for given in inputs.values() for link in given.get("links") or ()}
    records = await lookups.by_id(session, tables.records, list(record_ids))
    agents = await lookups.by_id(session, tables.agents, named("requester_id", "assigned_agent_id"))
    teams = await lookups.by_id(session, tables.teams, named("team_id"))
    fields = await registered_fields(session) if any(given.get("custom_fields") for given in inputs.values()) else {}
    active = {agent_id: agent["role"] for agent_id, agent in agents.items() if not agent["revoked_at"]}

    problems: list[Problem] = []
    for path, given in inputs.items():
        kept: list[str] = current["record_ids"] if current else []
        problems += link_problems(given.get("links") or [], records, f"{path}links", kept)
        if given.get("requester_id") and given["requester_id"] not in active:
            problems.append((f"{path}requesterId", "is not an unrevoked agent in this workspace"))
        assignee = given.get("assigned_agent_id")
        unchanged = current and current["assigned_agent_id"] == assignee
        if assignee and not unchanged and active.get(assignee) not in WORKING_ROLES:
            problems.append((f"{path}assignedAgentId", "is not an unrevoked contributor or admin in this workspace"))
        if given.get("team_id") and given["team_id"] not in teams:
            problems.append((f"{path}teamId", "is not a team in this workspace"))
        values: Row = given.get("custom_fields") or {}
        if current:
            problems += custom_fields.problems_with(values.get("set") or {}, fields, f"{path}customFields.set")
            for index, key in enumerate(values.get("remove") or ()):
                if key not in fields and key not in current["custom_fields"]:
                    problems.append((f"{path}customFields.remove.{index}", "is not a registered custom field"))
        else:
            problems += custom_fields.problems_with(values, fields, f"{path}customFields")
    return problems
