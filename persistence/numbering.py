"""Each workspace's counter of task numbers. Creations that arrive together take theirs in one statement."""

from typing import NamedTuple

from sqlalchemy import Integer, Text, func, select, update

from ..domain.vocabulary import Review
from .engine import lookups
from .engine.database import Database, Session
from .engine.groups import Groups
from .engine.statements import Ids, Statement, constant, in_workspace, param, query
from .tables import task_numbers, workspaces


class Taken(NamedTuple):
    numbers: range
    # It comes with them to save each creation a statement.
    default_review: Review


def _take() -> Statement:
    last = task_numbers.c.last_number
    taken = update(task_numbers).where(in_workspace(task_numbers)).values(last_number=last + param("count", Integer()))
    # Not waiting for the disk keeps creations from queueing on this row. Nothing is lost by it: the log is written
    # in order, so a task that survives a crash brings its number with it.
    relaxed = func.set_config(constant("synchronous_commit"), constant("off"), constant("on"))
    rows = taken.returning(last, relaxed).cte()
    review = query(workspaces, workspaces.c.default_review).scalar_subquery()
    answer = func.json_build_array(rows.c.last_number, review, lookups.agent_revisions(param("agent_ids", Ids)))
    return Statement(select(answer).scalar_subquery(), rows)


def _reserve() -> Statement:
    through = param("through", Integer())
    unused = update(task_numbers).where(in_workspace(task_numbers), task_numbers.c.last_number == constant(0))
    reserved = unused.values(last_number=through, reserved_through=through, reserved_for=param("source", Text()))
    return Statement(constant(0), reserved.cte())


_TAKE, _RESERVE = _take(), _reserve()


async def take(session: Session, count: int) -> Taken:
    assert not session.in_transaction, "the transaction would hold the counter, and would not wait for the disk"
    if taken := await _groups.join((session.database, session.caller.workspace_id), (session, count)):
        return taken
    last, default_review, _ = await session.run(_TAKE, count=count, agent_ids=[])
    return Taken(range(last - count + 1, last + 1), default_review)


async def reserve(session: Session, source: str, through: int) -> None:
    """Does nothing once any number has been taken."""
    await session.run(_RESERVE, source=source, through=through)


async def _take_together(_key: tuple[Database, str], group: list[tuple[Session, int]]) -> list[Taken | None] | None:
    if (shared := group[0][0].for_a_group()) is None:
        return None
    total, agent_ids = sum(count for _, count in group), [session.caller.id for session, _ in group]
    last, default_review, revisions = await shared.run(_TAKE, count=total, agent_ids=agent_ids)
    shares: list[Taken | None] = []
    left = range(last - total + 1, last + 1)
    for session, count in group:
        shares.append(Taken(left[:count], default_review) if session.adopt_if_unchanged(shared, revisions) else None)
        left = left[count:]
    return shares


_groups = Groups(_take_together, largest=64)
