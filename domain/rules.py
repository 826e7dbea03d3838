"""Rules that are applied both in Python and in SQL. Given values they give values, and given columns, expressions."""

from collections.abc import Callable
from typing import Any

# Each of a task's budgets, and the running total that counts against it.
BUDGETS = {"budget_usd": "spent_usd", "budget_tokens": "spent_tokens"}


def has_lapsed(expires_at: Any, now: Any) -> Any:
    return expires_at <= now


def claim_of(task: Any, now: Any) -> dict[str, Any]:
    """The claim of a task that has one."""
    return {
        "id": task["claim_id"],
        "owner_id": task["claim_owner_id"],
        "expires_at": task["claim_expires_at"],
        "lease_seconds": task["claim_lease_seconds"],
        "expired": has_lapsed(task["claim_expires_at"], now),
        "attempt_number": task["attempt_count"],
        "unread_instruction_ids": task["unread_instruction_ids"],
    }


def budgets_reached(task: Any, number: Callable[[Any], Any] = lambda value: value, share: Any = None) -> list[Any]:
    """For each budget that the task has, whether it has spent all of it, or a share. `number` parses an amount."""
    amounts = [(task[spent], task[budget]) for budget, spent in BUDGETS.items() if task[budget] is not None]
    return [number(spent) >= (number(budget) * share if share else number(budget)) for spent, budget in amounts]
