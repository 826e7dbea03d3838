"""No completion passes an unread instruction.

A task's row lists its unread instructions. Writing one changes that list under a guard, and so does every revision of
the task: of an instruction and a claim or completion that race, the second is decided again.

The list is empty only if the task has never had an instruction, so that claiming such a task needs no search for them.
"""

from ...domain import limits
from ...domain.prompts import quoted
from ...domain.refusals import InvalidInput
from ...domain.rows import ActivityRow, ApprovalRow, TaskRow
from ...domain.vocabulary import FINAL, ActivityType, ApprovalState
from ...persistence import tables
from ...persistence.engine import lookups
from ..core.writes import Write
from . import handoffs
from .reviews import awaits_review
from .revisions import find_task, invalid_state

# How much of the instructions' text a refusal quotes.
_QUOTED = 10_000
# The whole list of a task that has instructions, none of them unread. No activity has this id.
_ALL_READ = "00000000-0000-0000-0000-000000000000"


def _unread(listed: list[str]) -> list[str]:
    return [each for each in listed if each != _ALL_READ]


def all_read(task: TaskRow) -> list[str]:
    """The task's list, once nothing in it is left to read."""
    return [_ALL_READ] if task["unread_instruction_ids"] else []


async def unread_at_claim(write: Write, task: TaskRow) -> list[str]:
    """Earlier instructions count as read only if the handoff shows them whole, whoever has read them before."""
    if not task["unread_instruction_ids"]:
        return []
    return await handoffs.instructions_it_may_cut(write.session, task["id"]) or all_read(task)


async def deliver(write: Write, task: TaskRow, instruction_id: str) -> None:
    # With nobody to read them yet, earlier ones need no place in the list, since the next claim looks them up.
    earlier = _unread(task["unread_instruction_ids"]) if task["claim_id"] or awaits_review(task) else []
    if task["status"] in FINAL:
        message = f"Task #{task['number']} is already {task['status']}, so nobody would read this. Add a note instead."
        raise invalid_state(write, await find_task(write, task["id"]), message)
    if len(earlier) >= limits.UNREAD_INSTRUCTIONS:
        message = f"Task #{task['number']} is at the limit of {len(earlier)} unread instructions. Add a note."
        raise invalid_state(write, await find_task(write, task["id"]), message)
    _store(write, task, [*earlier, instruction_id])


def _store(write: Write, task: TaskRow, ids: list[str]) -> None:
    seen: TaskRow = {"id": task["id"], "revision": task["revision"]}
    seen["unread_instruction_ids"] = task["unread_instruction_ids"]
    write.effects.update_unchanged(tables.tasks, {"unread_instruction_ids": ids}, seen)


async def deliver_imported(write: Write, task: TaskRow, instruction: ActivityRow) -> None:
    """As if it had just been written, unless it came before the submission that awaits review."""
    if task["status"] in FINAL:
        return
    task, is_due = await find_task(write, task["id"]), True
    if awaits_review(task):
        pending: ApprovalRow = {"task_id": task["id"], "state": ApprovalState.PENDING}
        submission = await write.existing(tables.approvals, pending, "approval")
        is_due = instruction["created_at"] > submission["requested_at"]
    if is_due and len(_unread(task["unread_instruction_ids"])) < limits.UNREAD_INSTRUCTIONS:
        await deliver(write, task, instruction["id"])
    elif not task["unread_instruction_ids"]:
        _store(write, task, [_ALL_READ])
    # At once, since the next instruction may be for the same task.
    await write.effects.apply()


async def unread_after(write: Write, task: TaskRow, read_through: str | None) -> list[str]:
    """The task's list, once the instructions up to that one are read."""
    unread = _unread(task["unread_instruction_ids"])
    if read_through in unread:
        return unread[unread.index(read_through) + 1 :] or all_read(task)
    if read_through:
        named = await lookups.row(write.session, tables.activities, {"id": read_through})
        if not (named and named["type"] == ActivityType.INSTRUCTION and task["id"] in named["task_ids"]):
            raise InvalidInput([("readThrough", "is not an instruction for this task")])
    return task["unread_instruction_ids"]


async def require_read(write: Write, task: TaskRow, read_through: str | None) -> None:
    ids = _unread(await unread_after(write, task, read_through))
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
