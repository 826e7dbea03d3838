"""Importing a batch of things that were made elsewhere. It adds to the workspace, and edits nothing that is there."""

from ...domain import limits
from ...domain.rows import ActivityRow, AgentRow, RecordRow, TaskRow, UsageEntryRow
from ...domain.validation import refuse_any
from ...domain.vocabulary import ActivityType
from ...persistence import tables
from ...persistence.engine import locks, lookups
from ...schema.core.inputs import initial_values
from ...schema.imports.inputs import WorkspaceImportInput
from ...schema.payloads import ImportCounts, ImportPayload
from ...schema.refusals import Problem
from ...schema.tasks.settable import ActivityContent
from ..core.writes import ADMINS, Write, transition
from ..tasks import activities, budgets, instructions
from ..workspace import agents, records, workspaces
from . import imported_tasks
from .ledger import Ledger, by_path


@transition("import_batch", ADMINS)
async def import_batch(write: Write, input: WorkspaceImportInput) -> ImportPayload:
    ledger = Ledger(write, input)
    await ledger.read()
    numbers = await imported_tasks.take_numbers(write, ledger)
    await locks.change_edges(write.session)
    await ledger.forget_deleted()
    # Each step reads what those before it stored. They share the lock's transaction, so all of them stand or none.
    await _add_agents(write, ledger)
    await _add_teams(write, ledger)
    _add_records(write, ledger)
    await write.effects.apply()
    await imported_tasks.add(write, ledger, numbers)
    await write.effects.apply()
    await imported_tasks.add_history(write, ledger)
    await write.effects.apply()
    await _add_activities(write, ledger)
    await _add_usage(write, ledger)
    created = ImportCounts(**{kind: len(paths) for kind, paths in ledger.new_paths.items()})
    return ImportPayload(created=created, remarks=[Problem(field=path, message=why) for path, why in ledger.remarks])


async def _add_agents(write: Write, ledger: Ledger) -> None:
    if not (new := ledger.new("agents", ledger.batch.agents)):
        return
    await locks.change_setup(write.session)
    holders = await lookups.among(
        write.session, tables.agents, "subject", [e.subject for e in new.values() if e.subject]
    )
    taken = {holder["subject"] for holder in holders if not holder["revoked_at"]}
    for path, entry in new.items():
        agent: AgentRow = {"id": ledger.ids["agents"][entry.external_id], "name": entry.name, "subject": entry.subject}
        agent |= {"kind": entry.kind, "role": entry.role, "revoked_at": entry.revoked_at}
        if entry.subject and not entry.revoked_at:
            if entry.subject in taken:
                ledger.remarks.append((f"{path}.subject", "was left out, as it is another agent's here"))
                agent["subject"] = None
            taken.add(entry.subject)
        agents.add(write, agent | {"created_at": entry.created_at or write.now}, with_token=False)


async def _add_teams(write: Write, ledger: Ledger) -> None:
    if new := ledger.new("teams", ledger.batch.teams):
        await workspaces.require_room(write, tables.teams, limits.TEAMS, "teams", len(new))
    for entry in new.values():
        member_ids = ledger.ids_of("agents", entry.member_refs)
        workspaces.add_team(write, ledger.ids["teams"][entry.external_id], entry.name, member_ids)


def _add_records(write: Write, ledger: Ledger) -> None:
    for entry in ledger.new("records", ledger.batch.records).values():
        record: RecordRow = {"id": ledger.ids["records"][entry.external_id], "type": entry.type}
        record["created_at"], record["updated_at"] = entry.span(write.now)
        records.add(write, entry, record | {"revision": entry.revision or 1, "archived_at": entry.archived_at})


async def _add_activities(write: Write, ledger: Ledger) -> None:
    sent: dict[str, ActivityRow] = {}
    for path, entry in by_path("activities", ledger.batch.activities).items():
        sent[path] = {
            "id": ledger.ids["activities"][entry.external_id],
            "type": entry.type,
            "body": entry.body,
            "author_id": ledger.agent_or_caller(entry.author_ref),
            "attempt_id": ledger.ids["attempts"].get(entry.attempt_ref),
            "task_ids": ledger.ids_of("tasks", entry.task_refs),
            "record_ids": ledger.ids_of("records", entry.record_refs),
            "created_at": entry.created_at or write.now,
            "imported_at": write.now,
            "redacted_at": entry.redacted_at,
            "redacted_by_id": ledger.ids["agents"].get(entry.redacted_by_ref),
            "redaction_reason": entry.redaction_reason,
        }
        sent[path].update(initial_values(ActivityContent, entry))
    about = await ledger.stored_tasks(task_id for activity in sent.values() for task_id in activity["task_ids"])
    await _require_own_attempts(write, {path: (each["attempt_id"], each["task_ids"]) for path, each in sent.items()})
    present = [activity for path, activity in sent.items() if path not in ledger.new_paths["activities"]]
    stored = await lookups.by_id(write.session, tables.activities, (activity["id"] for activity in present))
    for activity in present:
        before = stored.get(activity["id"])
        if before and (arrived := [about[i] for i in activity["task_ids"] if i not in before["task_ids"]]):
            await activities.extend(write, before, arrived, activity["attempt_id"])
            await _deliver_if_instruction(write, before, arrived)
    for path in ledger.new("activities", ledger.batch.activities):
        tasks = [about[task_id] for task_id in sent[path]["task_ids"]]
        await _deliver_if_instruction(write, activities.store(write, sent[path], tasks), tasks)


async def _deliver_if_instruction(write: Write, activity: ActivityRow, tasks: list[TaskRow]) -> None:
    for task in tasks if activity["type"] == ActivityType.INSTRUCTION else ():
        await instructions.deliver_imported(write, task, activity)


async def _add_usage(write: Write, ledger: Ledger) -> None:
    new: dict[str, UsageEntryRow] = {}
    for path, entry in ledger.new("usage_entries", ledger.batch.usage_entries).items():
        new[path] = budgets.new_entry(write, entry) | {
            "id": ledger.ids["usage_entries"][entry.external_id],
            "task_id": ledger.ids["tasks"].get(entry.task_ref),
            "plan_id": ledger.ids["tasks"].get(entry.plan_ref),
            "attempt_id": ledger.ids["attempts"].get(entry.attempt_ref),
            "agent_id": ledger.agent_or_caller(entry.agent_ref),
            "team_id": ledger.ids["teams"].get(entry.team_ref),
            "recorded_by_id": ledger.agent_or_caller(entry.recorded_by_ref),
            "recorded_at": entry.recorded_at or write.now,
        }
    await _require_own_attempts(write, {path: (row["attempt_id"], [row["task_id"] or ""]) for path, row in new.items()})
    charged = [row["task_id"] or row["plan_id"] or "" for row in new.values()]
    tasks = await ledger.stored_tasks(filter(None, charged))
    await budgets.add_usage(write, list(zip(map(tasks.get, charged), new.values(), strict=True)))


async def _require_own_attempts(write: Write, named: dict[str, tuple[str | None, list[str]]]) -> None:
    """Given by path the attempt that each entry names, if any, and the entry's tasks."""
    attempts = await lookups.by_id(write.session, tables.attempts, (attempt_id for attempt_id, _ in named.values()))
    refuse_any(
        [
            (f"{path}.attemptRef", "is an attempt on another task" if found else "is an attempt that was left out")
            for path, (attempt_id, task_ids) in named.items()
            if attempt_id and not ((found := attempts.get(attempt_id)) and found["task_id"] in task_ids)
        ]
    )
