"""Usage, and the budgets that it counts against."""

from decimal import MAX_PREC, Context, Decimal
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple, cast

from ...domain.refusals import Forbidden, InvalidInput
from ...domain.rows import TaskRow, UsageEntryRow
from ...domain.rules import BUDGETS, budgets_reached
from ...domain.vocabulary import EventType
from ...persistence import graph, tables
from ...persistence.engine import locks, lookups
from ...schema.payloads import UsagePayload
from ...schema.tasks.claim_inputs import UsageAmounts, UsageRecordInput
from ..core.writes import WORKERS, Write, new_id, transition
from .results import shown_task
from .revisions import find_task

_WARN_AT = Fraction(4, 5)
_EXACTLY = Context(prec=MAX_PREC)


class _Level(IntEnum):
    AMPLE = 0
    LOW = 1
    SPENT = 2


class _Charge(NamedTuple):
    """An addition to a task's running totals, by their names."""

    spent_usd: Decimal = Decimal(0)
    spent_tokens: int = 0
    unpriced_tokens: int = 0

    @classmethod
    def of(cls, task: TaskRow) -> "_Charge":
        return cls(Decimal(task["spent_usd"]), task["spent_tokens"], task["unpriced_tokens"])

    def plus(self, other: "_Charge") -> "_Charge":
        usd = _EXACTLY.add(self.spent_usd, other.spent_usd)
        return _Charge(usd, self.spent_tokens + other.spent_tokens, self.unpriced_tokens + other.unpriced_tokens)

    def refund(self) -> "_Charge":
        return _Charge(self.spent_usd.copy_negate(), -self.spent_tokens, -self.unpriced_tokens)


@transition("record_usage", WORKERS)
async def record_usage(write: Write, input: UsageRecordInput) -> UsagePayload:
    await locks.keep_edges(write.session)
    task = await find_task(write, input.task_id)
    entry = new_entry(write, input) | {"task_id": task["id"], "team_id": task["team_id"]}
    if input.claim_id:
        attempt = await lookups.row(write.session, tables.attempts, {"id": input.claim_id, "task_id": task["id"]})
        if attempt is None:
            raise InvalidInput([("claimId", "is not a claim that was ever made on this task")])
        entry |= {"attempt_id": attempt["id"], "agent_id": attempt["owner_id"]}
    exhausted = any(_level(totals) == _Level.SPENT for totals in await add_usage(write, [(task, entry)]))
    return UsagePayload(task=shown_task(write.session, task), budget_exhausted=exhausted)


def new_entry(write: Write, amounts: UsageAmounts) -> UsageEntryRow:
    input_tokens, output_tokens = amounts.input_tokens or 0, amounts.output_tokens or 0
    return {
        "id": new_id(),
        "agent_id": write.agent_id,
        "recorded_by_id": write.agent_id,
        "recorded_at": write.now,
        "cost_usd": amounts.cost_usd or "0",
        "elapsed_ms": amounts.elapsed_ms or 0,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "unpriced_tokens": input_tokens + output_tokens if amounts.cost_usd is None else 0,
        "model": amounts.model,
        "workflow_run_id": amounts.workflow_run_id,
        "session_id": amounts.session_id,
    }


async def add_usage(write: Write, usage: list[tuple[TaskRow | None, UsageEntryRow]]) -> list[TaskRow]:
    """Stores each entry, and charges the task given with it. Returns the new totals of those and their ancestors."""
    charges: dict[str, _Charge] = {}
    for task, entry in usage:
        write.effects.insert(tables.usage_entries, entry)
        if task and entry["task_id"]:
            write.task_event(EventType.USAGE_RECORDED, task, {"subject_id": entry["id"]})
        else:
            write.event(EventType.USAGE_RECORDED, {"subject_id": entry["id"]})
        tokens = entry["input_tokens"] + entry["output_tokens"]
        charge = _Charge(Decimal(entry["cost_usd"]), tokens, entry["unpriced_tokens"])
        for task_id in (*task["ancestor_ids"], task["id"]) if task else ():
            charges[task_id] = charge.plus(charges.get(task_id, _Charge()))
    return await _charge(write, charges)


def change(write: Write, task: TaskRow, values: TaskRow) -> TaskRow:
    """Checks an edit's new budgets, and returns who has now set them. The caller holds `locks.change_edges`."""
    setters: TaskRow = {}
    budgeted = task.copy()
    for budget in (budget for budget in BUDGETS if budget in values):
        before, after = task[budget], values[budget]
        budgeted[budget] = after
        if before is not None and (after is None or Fraction(after) > Fraction(before)):
            _require_say(write, task, budget)
        # Lowering a budget gives no right to raise it again, and an overseer's word replaces the first setter's.
        if before is None or (write.caller.oversees and after != before):
            setters[f"{budget}_setter_id"] = write.caller.id
    _compare(write, task, budgeted)
    return setters


async def move_spending(write: Write, task: TaskRow, ancestry: list[str]) -> None:
    """Takes what a task and its subtasks have spent from their old ancestors to their new ones."""
    left = [ancestor for ancestor in task["ancestor_ids"] if ancestor not in ancestry]
    for ancestor in (await lookups.by_id(write.session, tables.tasks, left)).values():
        require_say_in_all(write, ancestor)
    await _charge(write, dict.fromkeys(left, _Charge.of(task).refund()))
    entered = [ancestor for ancestor in ancestry if ancestor not in task["ancestor_ids"]]
    await _charge(write, dict.fromkeys(entered, _Charge.of(task)))


def require_say_in_all(write: Write, task: TaskRow) -> None:
    for budget in (budget for budget in BUDGETS if task[budget] is not None):
        _require_say(write, task, budget)


def _require_say(write: Write, task: TaskRow, budget: str) -> None:
    if not (write.caller.oversees or task[f"{budget}_setter_id"] == write.caller.id):
        raise Forbidden(
            f"Only an admin, a human contributor or whoever set the budget of task #{task['number']} may raise it, "
            "clear it or move work out from under it. Ask one of them."
        )


async def _charge(write: Write, charges: dict[str, _Charge]) -> list[TaskRow]:
    amounts = {task_id: charge._asdict() for task_id, charge in charges.items()}
    charged = await graph.spend(write.session, amounts) if charges else []
    for after in charged:
        before = _Charge.of(after).plus(charges[after["id"]].refund())
        _compare(write, after | cast(TaskRow, before._asdict()), after)
    return charged


def _compare(write: Write, before: TaskRow, after: TaskRow) -> None:
    if _misses_spending(after) and not _misses_spending(before):
        write.alert(EventType.BUDGET_UNPRICED, after)
    was, now = _level(before), _level(after)
    if was < _Level.LOW <= now:
        write.alert(EventType.BUDGET_WARNING, after)
    if was < _Level.SPENT <= now:
        write.alert(EventType.BUDGET_EXHAUSTED, after)
    if (was == _Level.SPENT) != (now == _Level.SPENT):
        write.unsettled.tasks.append(after["id"])


def _misses_spending(task: TaskRow) -> bool:
    return task["budget_usd"] is not None and task["unpriced_tokens"] > 0


def _level(task: TaskRow) -> _Level:
    return _Level(any(budgets_reached(task, Fraction, _WARN_AT)) + any(budgets_reached(task, Fraction)))
