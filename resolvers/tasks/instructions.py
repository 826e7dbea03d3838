"""No completion passes an unread instruction.

A task's row lists its unread instructions. Writing one changes that list under a guard, and so does every revision of
the task: of an instruction and a claim or completion that race, the second is decided again.
"""

from ...domain import limits
from ...domain.prompts import quoted
from ...domain.refusals import InvalidInput
from ...domain.rows import ActivityRow, ApprovalRow, TaskRow
from ...domain.vocabulary import FINAL, ActivityType, ApprovalState
from ...persistence import tables
from ...persistence.engine import lookups
from ..core.writes import Write
from .reviews import awaits_review
from .revisions import find_task, invalid_state

# How much of the instructions' text a refusal quotes.
_QUOTED = 10_000


async def deliver(write: Write, task: TaskRow, instruction_id: str) -> None:
    # With nobody to read them yet, earlier ones need no place in the list, since they will lead the handoff.
    earlier = task["unread_instruction_ids"] if task["claim_id"] or awaits_review(task) else []
    if task["status"] in FINAL:
        message = f"Task #{task['number']} is already {task['status']}, so nobody would read this. Add a note instead."
        raise invalid_state(write, await find_task(write, task["id"]), message)
    if len(earlier) >= limits.UNREAD_INSTRUCTIONS:
        message = f"Task #{task['number']} is at the limit of {len(earlier)} unread instructions. Add a note."
        raise invalid_state(write, await find_task(write, task["id"]), message)
    seen: TaskRow = {"id": task["id"], "revision": task["revision"]}
    seen["unread_instruction_ids"] = task["unread_instruction_ids"]
    write.effects.update_unchanged(tables.tasks, {"unread_instruction_ids": [*earlier, instruction_id]}, seen)


async def deliver_imported(write: Write, task: TaskRow, instruction: ActivityRow) -> None:
    """To a task's holder here, or to the reviewer of a submission that it came after."""
    if awaits_review(task):
        pending: ApprovalRow = {"task_id": task["id"], "state": ApprovalState.PENDING}
        is_due = (
            instruction["created_at"] > (await write.existing(tables.approvals, pending, "approval"))["requested_at"]
        )
    else:
        is_due = task["claim_id"] is not None
    if (
        is_due
        and len((task := await find_task(write, task["id"]))["unread_instruction_ids"]) < limits.UNREAD_INSTRUCTIONS
    ):
        await deliver(write, task, instruction["id"])
        # At once, since the next instruction may be for the same task.
        await write.effects.apply()


async def unread_after(write: Write, task: TaskRow, read_through: str | None) -> list[str]:
    unread = task["unread_instruction_ids"]
    if read_through in unread:
        return unread[unread.index(read_through) + 1 :]
    if read_through:
        named = await lookups.row(write.session, tables.activities, {"id": read_through})
        if not (named and named["type"] == ActivityType.INSTRUCTION and task["id"] in named["task_ids"]):
            raise InvalidInput([("readThrough", "is not an instruction for this task")])
    return unread


async def require_read(write: Write, task: TaskRow, read_through: str | None) -> None:
    ids = await unread_after(write, task, read_through)
    found = await lookups.by_id(write.session, tables.activities, ids)
    # A holder may share its credential with whoever instructs it. Anyone else has read their own words.
    is_holder = task["claim_owner_id"] == write.caller.id
    if unread := [found[each] for each in ids if is_holder or found[each]["author_id"] != write.caller.id]:
        raise invalid_state(write, task, _advice(unread))


def _advice(unread: list[ActivityRow]) -> str:
    """Names as read only as many as it has room to quote whole, or else the first."""
    texts: list[str] = []
    for instruction in unread:
        text = quoted(instruction["body"] or "(redacted)")
        if texts and sum(map(len, texts)) + len(text) > _QUOTED:
            break
        texts.append(text)
    last = unread[len(texts) - 1]["id"]
    return "\n\n".join([f'Act on these instructions first, then send this again with readThrough: "{last}".', *texts])
