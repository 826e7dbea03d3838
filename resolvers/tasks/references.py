"""Checks what an input refers to, with one statement for each kind of thing however many inputs there are."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from ...domain import custom_fields
from ...domain.refusals import Problem
from ...domain.rows import RecordRow, TaskRow
from ...domain.vocabulary import WORKING_ROLES
from ...persistence import tables
from ...persistence.engine import lookups
from ...persistence.engine.database import Session
from ...schema.tasks.filters import LinkInput
from ...schema.tasks.inputs import CustomFieldPatch, NewTask, TaskChanges

NO_SUCH_TASK = "is not a task in this workspace"


async def registered_fields(session: Session) -> custom_fields.Registered:
    return {field["key"]: field for field in await lookups.rows(session, tables.custom_fields)}


def link_problems(
    links: list[LinkInput], records: dict[str, RecordRow], path: str, kept: Sequence[str] = ()
) -> Iterable[Problem]:
    for index, link in enumerate(links):
        record = records.get(link.id)
        if record is None:
            yield f"{path}.{index}.id", "is not a record in this workspace"
        elif record["type"] != link.type:
            yield f"{path}.{index}.id", f"is a record of type {record['type']}, not {link.type}"
        elif record["archived_at"] and link.id not in kept:
            yield f"{path}.{index}.id", "is an archived record; restore it first"


async def task_problems(
    session: Session, inputs: Mapping[str, NewTask | TaskChanges], current: TaskRow | None = None
) -> list[Problem]:
    """`inputs` are new tasks or the changes to `current`, by their path. References to tasks are checked elsewhere."""
    each, current = inputs.values(), current or {"record_ids": [], "assigned_agent_id": None}
    requesters = {path: input.requester_id for path, input in inputs.items() if isinstance(input, NewTask)}
    records = await lookups.by_id(session, tables.records, (link.id for input in each for link in input.links or ()))
    agents = await lookups.by_id(session, tables.agents, [*requesters.values(), *(i.assigned_agent_id for i in each)])
    teams = await lookups.by_id(session, tables.teams, (input.team_id for input in each))
    fields = await registered_fields(session) if any(input.custom_fields for input in each) else {}
    active = {agent_id: agent["role"] for agent_id, agent in agents.items() if not agent["revoked_at"]}

    problems: list[Problem] = []
    for path, input in inputs.items():
        problems += link_problems(input.links or [], records, f"{path}links", current["record_ids"])
        if (requester := requesters.get(path)) and requester not in active:
            problems.append((f"{path}requesterId", "is not an unrevoked agent in this workspace"))
        assignee = input.assigned_agent_id
        if assignee and assignee != current["assigned_agent_id"] and active.get(assignee) not in WORKING_ROLES:
            problems.append((f"{path}assignedAgentId", "is not an unrevoked contributor or admin in this workspace"))
        if input.team_id and input.team_id not in teams:
            problems.append((f"{path}teamId", "is not a team in this workspace"))
        values, path = input.custom_fields, f"{path}customFields"
        if isinstance(values, CustomFieldPatch):
            problems += custom_fields.problems_with(cast(Any, values.set or {}), fields, f"{path}.set")
            for index, key in enumerate(values.remove or ()):
                if key not in fields and key not in current["custom_fields"]:
                    problems.append((f"{path}.remove.{index}", "is not a registered custom field"))
        elif values:
            problems += custom_fields.problems_with(cast(Any, values), fields, path)
    return problems
