"""Usage, and the budgets that it counts against."""

from decimal import MAX_PREC, Context, Decimal
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

from ...domain.forms import form
from ...domain.refusals import Forbidden
from ...domain.validation import refuse_any
from ...domain.vocabulary import EventType, Input, Row
from ...persistence import graph, tables
from ...persistence.engine import locks, lookups
from ..core import results
from ..core.results import Result
from ..core.writes import WORKERS, Write, mutation, new_id
from .revisions import find_task

_UNITS = ("usd", "tokens")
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
    def of(cls, task: Row) -> "_Charge":
        return cls(Decimal(task["spent_usd"]), task["spent_tokens"], task["unpriced_tokens"])

    def plus(self, other: "_Charge") -> "_Charge":
        usd = _EXACTLY.add(self.spent_usd, other.spent_usd)
        return _Charge(usd, self.spent_tokens + other.spent_tokens, self.unpriced_tokens + other.unpriced_tokens)

    def refund(self) -> "_Charge":
        return _Charge(self.spent_usd.copy_negate(), -self.spent_tokens, -self.unpriced_tokens)


@mutation(WORKERS, form())
async def record_usage(write: Write, given: Input) -> Result:
    await locks.keep_edges(write.session)
    task = await find_task(write, given["task_id"])
    attempt = None
    if attempt_id := given.get("claim_id"):
        attempt = await lookups.row(write.session, tables.attempts, id=attempt_id, task_id=task["id"])
        refuse_any([] if attempt else [("claimId", "is not a claim that was ever made on this task")])
    whose = {"attempt_id": attempt_id, "agent_id": attempt["owner_id"] if attempt else write.caller.id}
    charged = await add_usage(write, [(task, given | whose | {"task_id": task["id"], "team_id": task["team_id"]})])
    exhausted = any(_level(totals) == _Level.SPENT for totals in charged)
    return results.of_tasks(write.session, "UsagePayload", [task], budget_exhausted=exhausted)


async def add_usage(write: Write, usage: list[tuple[Row | None, Input]]) -> list[Row]:
    """Stores each entry, and charges the task given with it. Returns the new totals of those and their ancestors."""
    charges: dict[str, _Charge] = {}
    for task, given in usage:
        entry: Row = {"id": new_id(), "agent_id": write.caller.id, "recorded_by_id": write.caller.id}
        entry |= {"recorded_at": write.now, "cost_usd": "0", "elapsed_ms": 0, "input_tokens": 0, "output_tokens": 0}
        entry |= {name: value for name, value in given.items() if value is not None}
        tokens = entry["input_tokens"] + entry["output_tokens"]
        entry["unpriced_tokens"] = tokens if given.get("cost_usd") is None else 0
        write.effects.insert(tables.usage_entries, entry)
        if task and "task_id" in entry:
            write.task_event(EventType.USAGE_RECORDED, task, subject_id=entry["id"])
        else:
            write.event(EventType.USAGE_RECORDED, subject_id=entry["id"])
        charge = _Charge(Decimal(entry["cost_usd"]), tokens, entry["unpriced_tokens"])
        for task_id in (*task["ancestor_ids"], task["id"]) if task else ():
            charges[task_id] = charge.plus(charges.get(task_id, _Charge()))
    return await _charge(write, charges)


def change(write: Write, task: Row, changes: Input) -> Row:
    """The task's new values for its budgets. The caller holds `locks.change_edges`."""
    values: Row = {}
    for budget in (f"budget_{unit}" for unit in _UNITS if f"budget_{unit}" in changes):
        before, after = task[budget], changes[budget]
        values[budget] = after
        loosened = before is not None and (after is None or Fraction(after) > Fraction(before))
        if loosened:
            _require_say(write, task, budget)
        # Lowering a budget gives no right to raise it again, and an overseer's word replaces the first setter's.
        if before is None or (write.caller.oversees and after != before):
            values[f"{budget}_setter_id"] = write.caller.id
    if values:
        _compare(write, task, task | values)
    return values


async def move_spending(write: Write, task: Row, ancestry: list[str]) -> None:
    """Takes what a task and its subtasks have spent from their old ancestors to their new ones."""
    left = [ancestor for ancestor in task["ancestor_ids"] if ancestor not in ancestry]
    for ancestor in (await lookups.by_id(write.session, tables.tasks, left)).values():
        for budget in (f"budget_{unit}" for unit in _UNITS if ancestor[f"budget_{unit}"] is not None):
            _require_say(write, ancestor, budget)
    await _charge(write, dict.fromkeys(left, _Charge.of(task).refund()))
    entered = [ancestor for ancestor in ancestry if ancestor not in task["ancestor_ids"]]
    await _charge(write, dict.fromkeys(entered, _Charge.of(task)))


def _require_say(write: Write, task: Row, budget: str) -> None:
    if not (write.caller.oversees or task[f"{budget}_setter_id"] == write.caller.id):
        raise Forbidden(
            f"Only an admin, a human contributor or whoever set the budget of task #{task['number']} may raise it, "
            "clear it or move work out from under it. Ask one of them."
        )


async def _charge(write: Write, charges: dict[str, _Charge]) -> list[Row]:
    amounts = {task_id: charge._asdict() for task_id, charge in charges.items()}
    charged = await graph.spend(write.session, amounts) if charges else []
    for after in charged:
        _compare(write, after | _Charge.of(after).plus(charges[after["id"]].refund())._asdict(), after)
    return charged


def _compare(write: Write, before: Row, after: Row) -> None:
    if _misses_spending(after) and not _misses_spending(before):
        write.alert(EventType.BUDGET_UNPRICED, after)
    was, now = _level(before), _level(after)
    if was < _Level.LOW <= now:
        write.alert(EventType.BUDGET_WARNING, after)
    if was < _Level.SPENT <= now:
        write.alert(EventType.BUDGET_EXHAUSTED, after)
    if (was == _Level.SPENT) != (now == _Level.SPENT):
        write.unsettled.tasks.append(after["id"])


def _misses_spending(task: Row) -> bool:
    return task["budget_usd"] is not None and task["unpriced_tokens"] > 0


def _level(task: Row) -> _Level:
    level = _Level.AMPLE
    for unit in _UNITS:
        if task[f"budget_{unit}"] is not None:
            spent, budget = Fraction(task[f"spent_{unit}"]), Fraction(task[f"budget_{unit}"])
            level = max(level, _Level((spent >= budget * _WARN_AT) + (spent >= budget)))
    return level
