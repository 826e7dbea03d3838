"""No two valid claims share a resource.

A resource's row names the last claim to take it. Nothing frees it: it is free whenever that claim is not valid.
"""

from ...domain.refusals import ClaimUnavailable
from ...domain.rows import ResourceRow, TaskRow
from ...domain.vocabulary import UnclaimableReason
from ...persistence import resources, tables
from ...persistence.engine import effects
from ..core.writes import Write
from .results import shown_task


async def take(write: Write, task: TaskRow, claim_id: str) -> None:
    """The write commits only if no other claim has taken one of the task's resources meanwhile."""
    found = await resources.find(write.session, task["resources"])
    others = [(each, each["holder"]) for each in found.values() if each["holder"] and each["task_id"] != task["id"]]
    if taken := [_who_has(resource["name"], holder) for resource, holder in others if resource["is_held"]]:
        message = f"Task #{task['number']} cannot be claimed: {'; '.join(taken)}. Take another task until that changes."
        raise ClaimUnavailable(message, reasons=[UnclaimableReason.RESOURCE], task=shown_task(write.session, task))
    for task_id, revision in {(resource["task_id"], holder["revision"]) for resource, holder in others}:
        # That claim has lapsed, unless a renewal that beat the expiry has yet to commit.
        await effects.require_settled(write.session, tables.tasks, task_id, revision)
    claim: ResourceRow = {"task_id": task["id"], "claim_id": claim_id}
    # In one order, so that two claims do not deadlock.
    for name in sorted(task["resources"]):
        if name in found:
            write.effects.update_unchanged(tables.resources, claim, {"name": name, "claim_id": found[name]["claim_id"]})
        else:
            write.effects.insert(tables.resources, claim | {"name": name})


def _who_has(name: str, holder: resources.Holder) -> str:
    owner, until = holder["owner_name"], holder["claim_expires_at"]
    return f"{owner} has the resource {name} for task #{holder['number']}, until {until}"
