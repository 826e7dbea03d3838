"""What a mutation answers with, and the receipt from which a retry gets the same answer.

An answer holds the values that the write knows. Whatever else is selected, resolvers/loaders.py loads by `_id`.
"""

from typing import Any, NamedTuple

from ...domain.callers import Caller
from ...domain.refusals import NotFound, Refusal
from ...domain.vocabulary import Row
from ...persistence import replays, tables, tasks
from ...persistence.engine import lookups
from ...persistence.engine.database import Session


class Result(NamedTuple):
    payload: Row
    receipt: Row


def known(id_: str | None) -> Row | None:
    """Something that the caller is sure to be able to see."""
    return {"_id": id_, "id": id_} if id_ else None


def shown(type_name: str, row: Row) -> Row:
    return row | {"__typename": type_name, "_id": row.get("id")}


def shown_task(task: Row, session: Session) -> Row:
    claim = task["claim_id"] and {
        "id": task["claim_id"],
        "owner": known(task["claim_owner_id"]),
        "expires_at": task["claim_expires_at"],
        "lease_seconds": task["claim_lease_seconds"],
        "expired": task["claim_expires_at"] <= session.now,
        "attempt_number": task["attempt_count"],
    }
    record_ids: list[str] = [] if session.caller.sees_only_own_tasks else task["record_ids"]
    return shown("Task", task) | {
        "claim": claim,
        "links": [{"task": known(task["id"]), "record": known(record_id)} for record_id in record_ids],
        "requester": known(task["requester_id"]),
        "assigned_agent": known(task["assigned_agent_id"]),
        "team": known(task["team_id"]),
        "outcome": known(task["outcome_id"]),
        "parent": task["parent_id"] and {"_id": task["parent_id"]},
    }


def holds_claim(caller: Caller, task: Row, now: str) -> bool:
    return task["claim_id"] is not None and task["claim_owner_id"] == caller.id and task["claim_expires_at"] > now


def _tasks_payload(session: Session, type_name: str, pairs: list[tuple[Row, Row]], extra: Row) -> Row:
    payload = {"__typename": type_name, **extra}
    if type_name == "TasksPayload":
        return payload | {"tasks": [shown_task(then, session) for _, then in pairs]}
    ((current, then),) = pairs
    task = shown_task(then, session)
    valid = then["claim_id"] == current["claim_id"] and holds_claim(session.caller, current, session.now)
    if valid:
        # The lease that is shown may have been renewed since.
        task["claim"]["expired"] = False
    return payload | {"task": task, "current_claim_valid": valid}


def of_tasks(session: Session, type_name: str, changed: list[Row], **extra: Any) -> Result:
    """The tasks are all at one revision: either there is one, or all are new."""
    payload = _tasks_payload(session, type_name, [(task, task) for task in changed], extra)
    ids = [task["id"] for task in changed]
    return Result(payload, {"type": type_name, "task_ids": ids, "revision": changed[0]["revision"], "extra": extra})


def of_task(session: Session, task: Row) -> Result:
    return of_tasks(session, "TaskPayload", [task])


def of_activity(activity_id: str) -> Result:
    return Result(_activity_payload(activity_id), {"activity_id": activity_id})


def _activity_payload(activity_id: str) -> Row:
    return {"__typename": "ActivityPayload", "activity": known(activity_id)}


def stored(type_name: str, secrets: Row | None = None, **fields: Any) -> Result:
    """For what is never deleted or redacted, the receipt is the answer itself, less its secrets."""
    payload = {"__typename": type_name, **fields}
    return Result(payload | (secrets or {}), {"payload": payload | dict.fromkeys(secrets or {})})


async def replay(session: Session, receipt: Row) -> Row:
    if "payload" in receipt:
        return receipt["payload"]
    if "activity_id" in receipt:
        activity = await lookups.row(session, tables.activities, id=receipt["activity_id"])
        only_own = session.caller.sees_only_own_tasks
        if not activity or (only_own and not await tasks.find_many(session, activity["task_ids"])):
            raise NotFound("activity")
        return _activity_payload(receipt["activity_id"])
    pairs = await replays.tasks_now_and_then(session, receipt["task_ids"], receipt["revision"])
    if len(pairs) < len(receipt["task_ids"]):
        raise NotFound("task")
    return _tasks_payload(session, receipt["type"], pairs, receipt["extra"])


def refusal(refused: Refusal) -> Row:
    return {"__typename": type(refused).__name__, "code": refused.code, "message": str(refused), **refused.details}
