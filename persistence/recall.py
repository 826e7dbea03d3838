"""Spares a write the reading of its task, if this process wrote that task a moment ago.

The write is decided on the row that the last commit returned, and on an estimate of the database's clock. Its own
commit then checks what the read would have: that the row and the caller's agent are unchanged. If they are not, or if
the write is refused, it is decided again on a fresh read. So no answer depends on what was recalled.
"""

import typing

from sqlalchemy import FromClause, Integer, Text, and_, cast, literal_column

from ..domain.rows import ActivityRow, TaskRow
from ..domain.vocabulary import TaskRef
from .engine.changes import Premise
from .engine.database import Session
from .engine.effects import Effects
from .engine.statements import NOW, Sql, exists
from .tables import activity_tasks, agents, tasks
from .tables.columns import Id, Time
from .tasks import FoundTask, for_deciding

# The transaction that last wrote the row. Unlike `revision`, it changes with every column.
_VERSION = cast(literal_column(f"{tasks.name}.xmin"), Text)
_LONGEST_WAIT = literal_column("interval '2 seconds'")


class RecalledTask(FoundTask, total=False):
    _version: str
    # The last activity that this process appended to it.
    _activity: ActivityRow


def returned() -> list[Sql]:
    """What a commit has to return of a task for it to be recalled."""
    return [*for_deciding(tasks), _VERSION.label("_version")]


def _as_recalled(given: FromClause) -> Sql:
    agent, entry = agents.alias(), activity_tasks.alias()
    return and_(
        exists(tasks, tasks.c.id == given.c.task_id, given.c.version == _VERSION),
        exists(agent, agent.c.id == given.c.agent_id, agent.c.revision == given.c.agent_revision),
        given.c.now.between(NOW - _LONGEST_WAIT, NOW),
        # An estimate may lag a little, but must not put a new activity before one that another server has just added.
        ~exists(entry, entry.c.subject_id == given.c.task_id, entry.c.created_at >= given.c.now),
    ).is_(True)


_AS_RECALLED = Premise(
    _as_recalled, (("task_id", Id), ("version", Text()), ("agent_id", Id), ("agent_revision", Integer()), ("now", Time))
)


def task(session: Session, effects: Effects, ref: TaskRef, revision: int | None = None) -> RecalledTask | None:
    """None if the task has to be read, as when it is not recalled at that revision."""
    caller, database = session.caller, session.database
    found: RecalledTask | None = database.recent_rows.take(caller.workspace_id, ref)
    if not found or revision not in (None, found["revision"]) or caller.sees_only_own_tasks or session.in_transaction:
        return None
    if (now := database.clock.estimate()) is None:
        return None
    session.presume_time(now)
    agent = {"agent_id": caller.id, "agent_revision": caller.revision}
    effects.presume(_AS_RECALLED, {"task_id": found["id"], "version": found["_version"], "now": now} | agent)
    return found


def put_back(session: Session, task: RecalledTask, activity: ActivityRow) -> None:
    """For a write that appends an activity, and leaves the task's row as it is."""
    session.database.recent_rows.keep(session.caller.workspace_id, task | {"_activity": activity})


def activity_of(task: TaskRow, activity_id: str) -> ActivityRow | None:
    """As it was appended. Whoever relies on it has to guard against its redaction."""
    activity = typing.cast(RecalledTask, task).get("_activity")
    return activity if activity and activity["id"] == activity_id else None


def forget(session: Session, task_id: str) -> None:
    session.database.recent_rows.take(session.caller.workspace_id, task_id)
