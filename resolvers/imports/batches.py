"""Importing a batch of things that were made elsewhere. It adds to the workspace, and edits nothing that is there."""

from ...domain import limits
from ...domain.imports import BATCH, HISTORY
from ...domain.validation import refuse_any
from ...domain.vocabulary import Input, Row
from ...persistence import tables
from ...persistence.engine import locks, lookups
from ..core import results
from ..core.results import Result
from ..core.writes import ADMINS, Write, mutation
from ..tasks import activities, budgets
from ..workspace import agents, records, workspaces
from . import imported_tasks
from .ledger import Ledger


@mutation(ADMINS, BATCH)
async def import_batch(write: Write, given: Input) -> Result:
    ledger = Ledger(write, given)
    await ledger.read()
    numbers = await imported_tasks.take_numbers(write, ledger, given.get("last_number"))
    await locks.change_edges(write.session)
    await ledger.forget_deleted()
    # Each step reads what those before it stored. They share the lock's transaction, so all of them stand or none.
    await _add_agents(write, ledger)
    await _add_teams(write, ledger)
    for record in ledger.new["records"].values():
        records.add(write, record | imported_tasks.dates(write, record))
    await write.effects.apply()
    await imported_tasks.add(write, ledger, numbers)
    await write.effects.apply()
    for kind in HISTORY:
        await imported_tasks.add_history(write, ledger, kind)
    await write.effects.apply()
    await _add_activities(write, ledger)
    await _add_usage(write, ledger)
    created = {kind: len(entries) for kind, entries in ledger.new.items()}
    remarks = [{"field": field, "message": message} for field, message in ledger.remarks]
    return results.stored("ImportPayload", created=created, remarks=remarks)


async def _add_agents(write: Write, ledger: Ledger) -> None:
    if not (new := ledger.new["agents"]):
        return
    await locks.change_setup(write.session)
    subjects = [agent["subject"] for agent in new.values() if "subject" in agent]
    holders = await lookups.rows(write.session, tables.agents, subject=subjects)
    taken = {holder["subject"] for holder in holders if not holder["revoked_at"]}
    for path, agent in new.items():
        if "subject" in agent and "revoked_at" not in agent:
            if agent["subject"] in taken:
                ledger.remarks.append((f"{path}.subject", "was left out, as it is another agent's here"))
                agent["subject"] = None
            taken.add(agent["subject"])
        agents.add(write, agent, with_token=False)


async def _add_teams(write: Write, ledger: Ledger) -> None:
    if new := ledger.new["teams"]:
        await workspaces.require_room(write, tables.teams, limits.TEAMS, "teams", len(new))
    for team in new.values():
        workspaces.add_team(write, team, team.get("member_ids", []))


async def _add_activities(write: Write, ledger: Ledger) -> None:
    new, present = ledger.new["activities"], ledger.present["activities"]
    about = await ledger.stored_tasks(i for entry in (new | present).values() for i in entry.get("task_ids", ()))
    await _require_own_attempts(write, new | present)
    stored = await lookups.by_id(write.session, tables.activities, [entry["id"] for entry in present.values()])
    for entry in present.values():
        activity: Row | None = stored.get(entry["id"])
        if activity and (arrived := [about[i] for i in entry.get("task_ids", ()) if i not in activity["task_ids"]]):
            await activities.extend(write, activity, arrived, entry.get("attempt_id"))
    for entry in new.values():
        activities.store(write, entry | {"imported_at": write.now}, [about[i] for i in entry.get("task_ids", ())])


async def _add_usage(write: Write, ledger: Ledger) -> None:
    new = ledger.new["usage_entries"]
    await _require_own_attempts(write, new)
    charged = {path: entry.get("task_id") or entry.get("plan_id", "") for path, entry in new.items()}
    tasks = await ledger.stored_tasks(filter(None, charged.values()))
    await budgets.add_usage(write, [(tasks.get(charged[path]), entry) for path, entry in new.items()])


async def _require_own_attempts(write: Write, entries: dict[str, Input]) -> None:
    naming = {path: entry for path, entry in entries.items() if entry.get("attempt_id")}
    attempts = await lookups.by_id(write.session, tables.attempts, [entry["attempt_id"] for entry in naming.values()])
    task_of = {attempt_id: attempt["task_id"] for attempt_id, attempt in attempts.items()}
    refuse_any(
        [
            (f"{path}.attemptRef", "is an attempt on another task")
            for path, entry in naming.items()
            if task_of.get(entry["attempt_id"]) not in (entry.get("task_ids") or [entry.get("task_id", "")])
        ]
    )
