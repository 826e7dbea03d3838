import strawberry
from strawberry import ID

from ..domain.vocabulary import Direction, RecordType
from ..resolvers import reads
from .fields import ARCHIVED_TOO, PAGE, field
from .members import Agent
from .relay import Connection, Node
from .task_inputs import TaskFilter, TaskOrder
from .tasks import Attempt, Brief, Link, Record, StatusCount, Task
from .workspace_inputs import EventFilter
from .workspaces import Event, Workspace


@strawberry.type(description="Reads. Each sees every write that was acknowledged before it began.")
class Query:
    viewer: Agent = field("The agent whose credential this request carries.")
    workspace: Workspace = field("That agent's workspace.")
    node: Node | None = field("Anything by its id, archived or not; null if there is none.", reads.NODE, id=ID)
    task: Task | None = field("One task; null if there is none.", reads.TASK, id=ID, **ARCHIVED_TOO)
    tasks: Connection[Task] = field(
        "Finds tasks.", reads.TASKS, filter=TaskFilter | None, order_by=TaskOrder | None, **PAGE, offset=int | None
    )
    task_counts: list[StatusCount] = field(
        "How many tasks match, for every status.", reads.TASK_COUNTS, filter=TaskFilter | None
    )
    links: Connection[Link] = field(
        "The links of a task, of a record, or between the two.",
        reads.LINKS,
        task_id=ID | None,
        record_id=ID | None,
        **ARCHIVED_TOO,
        **PAGE,
    )
    attempts: Connection[Attempt] | None = field(
        "A task's attempts, newest first; null if there is no such task.",
        reads.ATTEMPTS_OF_NAMED_TASK,
        task_id=ID,
        **ARCHIVED_TOO,
        **PAGE,
        offset=int | None,
    )
    brief: Brief | None = field("A record's brief; null if it is archived or absent.", reads.BRIEF, record_id=ID)
    record: Record | None = field("One record; null if there is none.", reads.RECORD, id=ID, **ARCHIVED_TOO)
    records: Connection[Record] = field(
        "Finds records, in order of name.",
        reads.RECORDS,
        type=RecordType | None,
        query=str | None,
        **ARCHIVED_TOO,
        **PAGE,
    )
    events: Connection[Event] = field(
        "The feed, from the oldest event kept. Following cursors upwards gives every event exactly once.",
        reads.EVENTS,
        filter=EventFilter | None,
        direction=(Direction, Direction.ASC),
        **PAGE,
    )


@strawberry.type(description="Served over a WebSocket (graphql-transport-ws) or as Server-Sent Events.")
class Subscription:
    events: Event = field(
        "Every event after the cursor, or from now if there is none: each once, in the feed's order.",
        reads.LIVE_EVENTS,
        filter=EventFilter | None,
        after=str | None,
    )
