"""The table behind each type of the API, and which of its rows a requester sees."""

from . import requesters, tables
from .readiness import never
from .requesters import is_own, of_own_task
from .selection.builder import Entity

TASK = Entity("Task", tables.tasks, is_own)
ATTEMPT = Entity("Attempt", tables.attempts, of_own_task)
APPROVAL = Entity("Approval", tables.approvals, of_own_task)
ACTIVITY = Entity("Activity", tables.activities, requesters.about_own_task, outlives_references=True)
USAGE_ENTRY = Entity("UsageEntry", tables.usage_entries, of_own_task)
DELETED_USAGE_ENTRY = Entity("DeletedUsageEntry", tables.usage_entries, never)
RECORD = Entity("Record", tables.records, never)
BRIEF = Entity("Brief", tables.records, never)
LINK = Entity("Link", tables.task_links, never)
WORKSPACE = Entity("Workspace", tables.workspaces)
# A requester meets the agents who work on their tasks. Lists of agents are refused before they get here.
AGENT = Entity("Agent", tables.agents, outlives_references=True)
TEAM = Entity("Team", tables.teams, requesters.knows_team, outlives_references=True)
CUSTOM_FIELD = Entity("CustomField", tables.custom_fields)
EVENT = Entity("Event", tables.events, requesters.sees_event)
WEBHOOK = Entity("Webhook", tables.webhooks, never)
DELIVERY = Entity("WebhookDelivery", tables.webhook_deliveries, never)
