"""Calls that their clients have cancelled, remembered for longer than a call can last."""

from sqlalchemy import Interval, cast, delete, func
from sqlalchemy.dialects.postgresql import insert

from .engine.database import Session
from .engine.statements import CALLER, NOW, WORKSPACE, Statement, constant, exists, in_workspace, param
from .tables import cancellations
from .tables.columns import Key

_KEPT_FOR = cast(constant("5 minutes"), Interval)
_CALL = param("call", Key)


def _record() -> Statement:
    expired = delete(cancellations).where(in_workspace(cancellations), cancellations.c.expires_at <= NOW)
    row = {"workspace_id": WORKSPACE, "agent_id": CALLER, "call_id": _CALL, "expires_at": NOW + _KEPT_FOR}
    return Statement(constant(0), expired.cte(), insert(cancellations).values(row).on_conflict_do_nothing().cte())


def _is_cancelled() -> Statement:
    row = cancellations.c
    return Statement(
        func.to_json(exists(cancellations, row.agent_id == CALLER, row.call_id == _CALL, row.expires_at > NOW))
    )


_RECORD = _record()
_IS_CANCELLED = _is_cancelled()


async def record(session: Session, call_id: str) -> None:
    """The call may not have arrived yet. Also clears away the workspace's expired cancellations."""
    await session.run(_RECORD, call=call_id)


async def is_cancelled(session: Session, call_id: str) -> bool:
    return await session.run(_IS_CANCELLED, call=call_id)
