"""A plan: `TaskDraft`s from a JSON array or a checklist, which may also be COMPLETED."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict, create_model

from ...domain import limits
from ..generated.inputs import ImportedTask, TaskDraft
from .backlog import Draft, Unreadable
from .documents import Model, Name, Value
from .issues import Issue


class _KnownFields(Model):
    """The fields that are relied on here. The server checks the rest."""

    model_config = ConfigDict(extra="forbid")

    title: Name
    ref: Name | None = None
    parentRef: Name | None = None
    blockedByRefs: Sequence[Name] = ()
    description: str | None = None
    status: str | None = None
    priority: str | None = None
    labels: Sequence[str] = ()
    intent: str | None = None
    payloadRef: str | None = None
    dueAt: str | None = None
    notBefore: str | None = None
    customFields: dict[str, Any] | None = None


_OTHER_FIELDS: dict[str, Any] = {
    name: (Any, None) for name in TaskDraft.__annotations__ if name not in _KnownFields.model_fields
}
_DraftModel = create_model("_DraftModel", __base__=_KnownFields, **_OTHER_FIELDS)
FIELDS = _DraftModel.model_fields.keys()
# An import passes on what it has a field for. The others name things that are already in a workspace.
_SETTINGS = [name for name in _OTHER_FIELDS if name in ImportedTask.__annotations__]
_LOCAL = [name for name in _OTHER_FIELDS if name not in _SETTINGS]


def read(items: list[Value]) -> list[Draft]:
    """Every draft gets a `ref`."""
    drafts = [
        Draft(item.where, {"ref": item.where} | _DraftModel.read(item).model_dump(exclude_unset=True)) for item in items
    ]
    refs = Counter(draft["ref"] for _, draft in drafts)
    for where, draft in drafts:
        if refs[draft["ref"]] > 1:
            raise Unreadable(f"{where}: the ref {draft['ref']!r} is also that of another draft.")
        for ref in filter(None, [draft.get("parentRef"), *draft.get("blockedByRefs", ())]):
            if ref not in refs:
                raise Unreadable(f"{where}: {ref!r} is not the ref of any draft.")
        draft |= {name: draft[name].upper() for name in ("status", "priority") if name in draft}
    return drafts


def reference(drafts: list[Draft], name: str | None) -> str:
    """The `payloadRef` by which a plan's tasks are found again."""
    return f"plan:{name or drafts[0].fields['title']}"[: limits.IDENTIFIER]


def paths(drafts: list[Draft]) -> dict[str, tuple[str, ...]]:
    """By ref, the titles from the top of the plan down to each draft."""
    by_ref = {draft["ref"]: draft for _, draft in drafts}
    found: dict[str, tuple[str, ...]] = {}
    for where, draft in drafts:
        line = [draft]
        while "parentRef" in line[-1]:
            line.append(by_ref[line[-1]["parentRef"]])
            if len(line) > limits.SUBTASK_LEVELS + 1:
                raise Unreadable(f"{where}: its parents loop, or are more than {limits.SUBTASK_LEVELS} levels deep.")
        found[draft["ref"]] = tuple(each["title"] for each in reversed(line))
    return found


def as_issues(drafts: list[Draft], name: str | None) -> list[Issue]:
    """For `claimboard import`."""
    plan, path_of = reference(drafts, name), paths(drafts)
    for where, draft in drafts:
        for field in (field for field in _LOCAL if draft.get(field)):
            raise Unreadable(f"{where}: {field} names something in a workspace. Create this with `claimboard plan`.")
    return [
        Issue(
            where,
            "",
            draft["title"],
            ref=draft["ref"],
            fingerprints=["/".join((plan, *path_of[draft["ref"]]))],
            formerly=[("", draft["title"])],
            description=draft.get("description"),
            status=draft.get("status"),
            priority=draft.get("priority"),
            labels=list(draft.get("labels", ())),
            parents=[draft["parentRef"]] if "parentRef" in draft else [],
            blockers=list(draft.get("blockedByRefs", ())),
            intent=draft.get("intent"),
            payload_ref=draft.get("payloadRef", plan),
            dates={name: draft.get(name) for name in ("dueAt", "notBefore")},
            other=draft.get("customFields", {}),
            settings={name: draft[name] for name in _SETTINGS if name in draft},
        )
        for where, draft in drafts
    ]
