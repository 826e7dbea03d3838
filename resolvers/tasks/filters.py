"""From a `TaskFilter` to the form in which persistence/task_lists.py reads it."""

import re
from typing import TYPE_CHECKING, Any, cast

import orjson

from ...domain import custom_fields, search
from ...domain.refusals import Problem
from ...domain.validation import as_task_ref
from ...domain.vocabulary import TaskStatus
from ...persistence import tasks
from ...persistence.selection.builder import Arguments
from ...schema.core.inputs import checked
from ...schema.tasks.filters import TaskFilter
from ..core.arguments import bad_input, checked_argument, refuse_requesters
from .references import registered_fields

if TYPE_CHECKING:
    from ..core.context import Context


async def of_query(context: "Context", sent: TaskFilter | None) -> Arguments:
    """The arguments of a list of tasks."""
    if sent is None:
        return {"filter": {}}
    filter: TaskFilter = checked_argument("filter", sent, checked)
    if filter.requester_id not in (None, context.caller.id):
        refuse_requesters(context.caller, "another requester's")
    if filter.record:
        refuse_requesters(context.caller, "records")
    if filter.custom_fields and (found := problems(filter, await context.shared(registered_fields))):
        raise bad_input(found)
    return {"filter": for_reading(filter)} | ({} if filter.claimable is None else as_claimant(context))


def as_claimant(context: "Context") -> Arguments:
    """The caller goes in the arguments because subscribers whose arguments are equal share one read."""
    return {"claimant": context.caller.id}


def problems(filter: TaskFilter, registered: custom_fields.Registered) -> list[Problem]:
    return list(custom_fields.problems_filtering(_custom_fields(filter), registered, "filter.customFields"))


def for_reading(filter: TaskFilter | None) -> Arguments:
    """Takes a checked filter."""
    if filter is None:
        return {}
    given: Arguments = {name: value for name, value in vars(filter).items() if value is not None}
    if terms := search.terms(filter.labels or (), _custom_fields(filter), filter.payload_ref):
        given["terms"] = terms
    for name in given.keys() & {"status", "priority"}:
        given[name] = tuple(sorted(set(given[name])))
    if filter.awaiting:
        # Implied, and an index serves it.
        given.setdefault("status", (TaskStatus.AWAITING_APPROVAL,))
    if filter.ids is not None:
        given["ids"] = tasks.split_refs(filter.ids)
    if filter.record:
        given["record"] = vars(filter.record)
    if filter.custom_fields is not None:
        given["custom_fields"] = orjson.dumps(filter.custom_fields).decode()
    if filter.due_from:
        given["due_from"] = f"{filter.due_from}T00:00:00+00:00"
    if filter.due_to:
        given["due_to"] = f"{filter.due_to}T23:59:59.999999+00:00"
    if text := given.pop("query", ""):
        given["query"] = _search_for(text)
    return given


def _custom_fields(filter: TaskFilter) -> dict[str, Any]:
    return cast(dict[str, Any], filter.custom_fields or {})


def _search_for(text: str) -> Arguments:
    piece, whole = search.fold(text), text.strip()
    pattern, ref = "%" + re.sub(r"([%_\\])", r"\\\1", piece) + "%", as_task_ref(whole)
    by_text = {"piece": piece, "pattern": pattern, "whole": whole, "terms": search.terms((), {}, whole or text)}
    return by_text if ref is None else by_text | {"ref": ref}
