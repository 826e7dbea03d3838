"""Locks on a whole workspace, held until the transaction ends."""

from sqlalchemy import Text, cast, func

from .database import Session
from .statements import WORKSPACE, Sql, Statement, constant

# Kind 3 is taken by the trigger that keeps `task_counts`.
_GRAPH, _SETUP, PARKING = 1, 2, 4


def taking(kind: int, *, shared: bool = False) -> Sql:
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    return take(constant(kind), func.hashtext(cast(WORKSPACE, Text)))


def _lock(kind: int, *, shared: bool = False) -> Statement:
    return Statement(func.to_json(cast(taking(kind, shared=shared), Text)))


_EDGES_FOR_CHANGE, _EDGES_FOR_READING, _SETUP_FOR_CHANGE = _lock(_GRAPH), _lock(_GRAPH, shared=True), _lock(_SETUP)


async def _take(session: Session, lock: Statement) -> None:
    await session.begin()
    await session.run(lock)


async def change_edges(session: Session) -> None:
    """For changes to parents, blockers and budgets. Nothing that depends on those runs meanwhile."""
    await _take(session, _EDGES_FOR_CHANGE)


async def keep_edges(session: Session) -> None:
    await _take(session, _EDGES_FOR_READING)


async def change_setup(session: Session) -> None:
    """For rules that span rows, such as the last admin and the number of teams."""
    await _take(session, _SETUP_FOR_CHANGE)
