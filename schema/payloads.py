"""What a mutation answers with when it succeeds."""

import strawberry

from ..domain import limits
from ..persistence.selection.builder import Arguments
from .core.fields import field
from .refusals import Problem
from .tasks.types import Activity, Attempt, Record, Task
from .webhooks.types import Webhook, WebhookDelivery
from .workspace.members import Agent, Team
from .workspace.types import CustomField, Workspace


def _drafts(arguments: Arguments) -> int:
    return min(len(arguments["input"].tasks), limits.PLAN_TASKS)


@strawberry.type
class Payload:
    replayed: bool = strawberry.field(
        description="True if this key had already been used: nothing was done, and this is the first result.",
        default=False,
    )


@strawberry.type(description="A task that was created or changed.")
class TaskPayload(Payload):
    task: Task = field("The task as the write left it. After a replay it may since have changed: read it again.")
    current_claim_valid: bool = field("Whether the claim in `task` is, right now, the task's, yours and unexpired.")


@strawberry.type(description="A plan that was created.")
class TasksPayload(Payload):
    tasks: list[Task] = field("The tasks, in the order of their drafts.", length=_drafts)


@strawberry.type(description="A task that was deleted.")
class TaskDeletedPayload(Payload):
    deleted_id: strawberry.ID = field("The id that it had.")


@strawberry.type(description="An activity that was appended or redacted.")
class ActivityPayload(Payload):
    activity: Activity = field("The activity.")


@strawberry.type(description="An attempt that was reported on.")
class AttemptPayload:
    attempt: Attempt = field("The attempt.")


@strawberry.type(description="Text that was erased.")
class RedactionPayload(Payload):
    redacted_id: strawberry.ID = field("The id of the thing that held it.")


@strawberry.type(description="Usage that was recorded.")
class UsagePayload(Payload):
    task: Task = field("The task that it was recorded on.")
    budget_exhausted: bool = field("Whether the task's budget, or an ancestor's, is spent. If so, wind up.")


@strawberry.type(description="A record that was created or changed.")
class RecordPayload(Payload):
    record: Record = field("The record as the write left it.")


@strawberry.type(description="An agent that was created or changed.")
class AgentPayload(Payload):
    agent: Agent = field("The agent as the write left it.")
    token: str | None = field("A new bearer token, shown this once. Null on a replay: if it was lost, replace it.")


@strawberry.type(description="A team that was created or changed.")
class TeamPayload(Payload):
    team: Team = field("The team.")


@strawberry.type(description="A custom field that was registered or removed.")
class CustomFieldPayload(Payload):
    custom_field: CustomField = field("The field.")


@strawberry.type(description="The workspace, after a change.")
class WorkspacePayload(Payload):
    workspace: Workspace = field("The workspace.")


@strawberry.type(description="A webhook that was created or changed.")
class WebhookPayload(Payload):
    webhook: Webhook | None = field("The webhook as it is now; null if it has since been deleted.")
    secret: str | None = field("A new signing secret, shown this once. Null on a replay: if it was lost, replace it.")


@strawberry.type(description="A webhook that was deleted.")
class WebhookDeletedPayload(Payload):
    deleted_id: strawberry.ID = field("The id that it had.")


@strawberry.type(description="A delivery that was queued.")
class WebhookDeliveryPayload(Payload):
    delivery: WebhookDelivery | None = field("The new delivery as it is now; null if it has since been pruned.")


@strawberry.type(description="How many things of each kind there are.")
class ImportCounts:
    agents: int = field("Agents.")
    teams: int = field("Teams.")
    records: int = field("Records.")
    tasks: int = field("Tasks.")
    attempts: int = field("Attempts, apart from those that came within their task.")
    approvals: int = field("Approvals, apart from those that came within their task.")
    activities: int = field("Activities, apart from the outcomes that the import itself wrote.")
    usage_entries: int = field("Usage entries.")


@strawberry.type(description="A batch that was imported.")
class ImportPayload(Payload):
    created: ImportCounts = field("What was new. The other entries had been imported before, and were left alone.")
    remarks: list[Problem] = field("Where the workspace now differs from the batch, and why.")
