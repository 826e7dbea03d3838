"""From a checked `TaskFilter` to the form in which persistence/task_lists.py reads it."""

import re

import orjson

from ...domain import custom_fields, search
from ...domain.validation import as_task_ref, refuse_any
from ...domain.vocabulary import Input, Row
from ...persistence import tasks
from ...persistence.engine.database import Session
from .references import registered_fields


def for_reading(checked: Input) -> Input:
    given: Input = {name: value for name, value in sorted(checked.items()) if value is not None}
    if terms := search.terms(given.get("labels", ()), given.get("custom_fields", {}), given.get("payload_ref")):
        given["terms"] = terms
    for name in given.keys() & {"status", "priority"}:
        given[name] = tuple(sorted(set(given[name])))
    if "ids" in given:
        given["ids"] = tasks.split_refs(given["ids"])
    if "custom_fields" in given:
        given["custom_fields"] = orjson.dumps(given["custom_fields"]).decode()
    if "due_from" in given:
        given["due_from"] += "T00:00:00+00:00"
    if "due_to" in given:
        given["due_to"] += "T23:59:59.999999+00:00"
    if text := given.pop("query", ""):
        piece = search.fold(text)
        pattern, ref = "%" + re.sub(r"([%_\\])", r"\\\1", piece) + "%", as_task_ref(text.strip())
        given["query"] = {
            "piece": piece,
            "pattern": pattern,
            "whole": text.strip(),
            "terms": search.terms((), {}, text.strip() or text),
        }
        given["query"] |= {} if ref is None else {"ref": ref}
    return given


async def require_registered_fields(session: Session, values: Row | None) -> None:
    if values:
        registered = await registered_fields(session)
        refuse_any(list(custom_fields.problems_filtering(values, registered, "filter.customFields")))
