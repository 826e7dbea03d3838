"""Who last took each resource."""

from sqlalchemy import Text
from sqlalchemy.dialects.postgresql import ARRAY

from ..domain.rows import ResourceRow, TaskRow
from . import readiness
from .engine.database import Session
from .engine.statements import Statement, is_any, json_row, json_rows, param, query, whole
from .tables import agents, resources, tasks


class Holder(TaskRow, total=False):
    owner_name: str


class Resource(ResourceRow, total=False):
    is_held: bool | None
    # Its task, unless that claim has been ended.
    holder: Holder | None


def _find() -> Statement:
    task, owner = tasks.alias(), agents.alias()
    name = query(owner, owner.c.name).where(owner.c.id == task.c.claim_owner_id).scalar_subquery()
    holder = query(task, task.c.number, task.c.revision, task.c.claim_expires_at, name.label("owner_name"))
    holder = holder.where(task.c.id == resources.c.task_id, task.c.claim_id == resources.c.claim_id)
    state = readiness.resource_is_held(resources).label("is_held"), json_row(holder).label("holder")
    named = is_any(resources.c.name, param("names", ARRAY(Text)))
    return Statement(json_rows(query(resources, *whole(resources), *state).where(named)))


_FIND = _find()


async def find(session: Session, names: list[str]) -> dict[str, Resource]:
    """Those that have ever been taken."""
    return {resource["name"]: resource for resource in await session.run(_FIND, names=names)} if names else {}
