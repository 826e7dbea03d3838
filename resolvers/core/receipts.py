"""The receipt that is stored with an idempotency key, from which a retry gets its first answer again.

A receipt copies nothing that can be deleted or redacted: it names such things, and they are read afresh.
"""

from typing import Any

from ...domain.refusals import NotFound
from ...persistence import relations, replays
from ...schema.core.objects import Layout, layout_of, shown
from ...schema.payloads import ActivityPayload, Payload, TaskPayload, TasksPayload, UsagePayload
from ...schema.tasks.types import Activity
from ...schema.webhooks.types import Webhook, WebhookDelivery
from ..tasks.results import shown_task, task_payload
from .context import Context

Receipt = dict[str, Any]

_PAYLOADS = {cls.__name__: cls for cls in Payload.__subclasses__()}
_SHOWN_ONCE = ("token", "secret")


def receipt_of(payload: Payload) -> Receipt:
    name = type(payload).__name__
    if isinstance(payload, TaskPayload | UsagePayload | TasksPayload):
        # Several tasks are all new, and so at one revision.
        tasks = payload.tasks if isinstance(payload, TasksPayload) else [payload.task]
        extra = {"budget_exhausted": payload.budget_exhausted} if isinstance(payload, UsagePayload) else {}
        return {"type": name, "task_ids": [task.id for task in tasks], "revision": tasks[0].revision, "extra": extra}
    if isinstance(payload, ActivityPayload):
        return {"activity_id": payload.activity.id}
    return {"payload": {"__typename": name, **_copied(payload)}}


def _copied(value: Any) -> Any:
    if isinstance(value, list):
        return [_copied(each) for each in value]
    if not hasattr(value, "__strawberry_definition__") or isinstance(value, str):
        return value
    named = {"_id": value.id} if hasattr(value, "id") else {}
    kept = () if isinstance(value, Webhook | WebhookDelivery) else layout_of(type(value)).attributes
    return named | {name: None if name in _SHOWN_ONCE else _copied(getattr(value, name)) for name in kept}


async def replay(context: Context, receipt: Receipt) -> Payload:
    if "payload" in receipt:
        return await _from_copy(context, receipt["payload"])
    if "activity_id" in receipt:
        activity = await context.load(Activity | None, relations.by_id, None, id=receipt["activity_id"])
        if activity is None:
            raise NotFound("activity")
        return ActivityPayload(activity=activity)
    session = context.session
    pairs = await replays.tasks_now_and_then(session, receipt["task_ids"], receipt["revision"])
    if len(pairs) < len(receipt["task_ids"]):
        raise NotFound("task")
    if receipt["type"] == TasksPayload.__name__:
        return TasksPayload(tasks=[shown_task(session, then) for _, then in pairs])
    ((now, then),) = pairs
    if receipt["type"] == UsagePayload.__name__:
        return UsagePayload(task=shown_task(session, then), **receipt["extra"])
    return task_payload(session, then, now)


async def _from_copy(context: Context, copy: Receipt) -> Payload:
    """Fills in from the present row what the copy lacks: a webhook's fields, or a field that was added since."""
    cls = _PAYLOADS[copy["__typename"]]
    for name, (_, holds) in layout_of(cls).attributes.items():
        if isinstance(holds, Layout) and "_id" in copy[name]:
            now = await context.load(holds.cls, relations.by_id, None, id=copy[name]["_id"])
            copy[name] = now and vars(now) | copy[name]
    return shown(cls, copy)
