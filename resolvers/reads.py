"""What a field does besides being read: check its arguments, authorise, and shape the value."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import orjson

from ..domain import limits, search, validation
from ..domain.callers import Caller
from ..domain.errors import BadUserInput, CursorExpired, ForbiddenRead
from ..domain.forms import TASK_FILTER
from ..domain.refusals import InvalidInput
from ..domain.vocabulary import Direction, Input, Role, Row, TaskSort, TaskStatus, camel_case
from ..persistence import events
from ..persistence.engine.database import Session
from ..persistence.selection.builder import Selection
from .core import pages
from .core.pages import Order
from .tasks import filters

CheckArguments = Callable[[Caller, Input], Input]

_BY_TITLE: Input = {"sort": TaskSort.TITLE, "direction": Direction.ASC, "emergency_first": False}


@dataclass(frozen=True)
class Read:
    # Refuses a field before anything runs, or returns its arguments as persistence and `finish` want them.
    check: CheckArguments | None = None
    # Runs before the statement, with those arguments.
    before: Callable[[Session, Input], Awaitable[None]] | None = None
    finish: Callable[[Any, Input], Any] | None = None
    # The entity's field that it is read from, if not its namesake, and what `finish` needs of that.
    source: str | None = None
    needs: Selection | None = None
    # For the limit on objects: what reading it counts as, and the most entries that a list can have.
    weight: int = 0
    length: int = 1


def argument(given: Input, name: str, check: validation.Check) -> Any:
    try:
        return None if given.get(name) is None else check(given[name])
    except InvalidInput as refusal:
        raise _bad_input(validation.within(camel_case(name), refusal)) from None


def _bad_input(problems: list[tuple[str, str]]) -> BadUserInput:
    return BadUserInput("; ".join(f"{field}: {message}" for field, message in problems[:20]) + ".")


def _not_for_requesters(caller: Caller, what: str) -> None:
    if caller.sees_only_own_tasks:
        raise ForbiddenRead(f"A requester sees only their own tasks, not {what}.")


def page(order: Order, *, most: int = limits.PAGE, also: CheckArguments | None = None, **more: Any) -> Read:
    def check(caller: Caller, given: Input) -> Input:
        return (also(caller, given) if also else {}) | pages.check_page(given, order, most)

    return Read(check, finish=pages.connection, **more)


def _task(_caller: Caller, given: Input) -> Input:
    name = "id" if "id" in given else "task_id"
    return {"id": argument(given, name, validation.task_ref), "include_archived": given.get("include_archived")}


def _node(caller: Caller, given: Input) -> Input:
    return _task(caller, given) | {"hidden": () if caller.role == Role.ADMIN else ("Webhook", "WebhookDelivery")}


def _record(caller: Caller, given: Input) -> Input:
    _not_for_requesters(caller, "records")
    name = "id" if "id" in given else "record_id"
    return {"id": argument(given, name, validation.uuid), "include_archived": given.get("include_archived")}


def _filter(caller: Caller, given: Input) -> Input:
    checked: Input = argument(given, "filter", TASK_FILTER) or {}
    if checked.get("requester_id") not in (None, caller.id):
        _not_for_requesters(caller, "another requester's")
    if checked.get("record"):
        _not_for_requesters(caller, "records")
    return {"filter": filters.for_reading(checked)}


async def _filter_fields_exist(session: Session, arguments: Input) -> None:
    try:
        values = orjson.loads(arguments["filter"].get("custom_fields", "null"))
        await filters.require_registered_fields(session, values)
    except InvalidInput as refusal:
        raise _bad_input(refusal.problems) from None


def _tasks(caller: Caller, given: Input) -> Input:
    order: Input = given.get("order_by") or _BY_TITLE
    sort = order["sort"]
    key = {TaskSort.TITLE: pages.text_key, TaskSort.PRIORITY: pages.no_key}.get(sort, pages.time_key)
    name = f"tasks {sort} {order['direction']}{' !' if order['emergency_first'] else ''}"
    paging = pages.check_page(given, Order(name, key, banded=True), limits.LONG_PAGE)
    return _filter(caller, given) | {"order": order} | paging


def _every_status(counts: list[Row], _arguments: Input) -> list[Row]:
    counted = {row["status"]: row["count"] for row in counts}
    return [{"status": status, "count": counted.get(status, 0)} for status in TaskStatus]


def _links(caller: Caller, given: Input) -> Input:
    _not_for_requesters(caller, "links to records")
    task, record = argument(given, "task_id", validation.task_ref), argument(given, "record_id", validation.uuid)
    if task is None and record is None:
        raise BadUserInput("Give taskId, recordId or both.")
    paging = pages.check_page(given, Order("links of a record" if task is None else "links of a task"))
    return {"task_id": task, "record_id": record, "include_archived": given["include_archived"]} | paging


def _records(caller: Caller, given: Input) -> Input:
    _not_for_requesters(caller, "records")
    text: str = argument(given, "query", validation.text(limits.TITLE, blank=True)) or ""
    ref = validation.as_task_ref(text.strip())
    found_by = {"piece": search.fold(text) or None, "id": ref if isinstance(ref, str) else None}
    return found_by | {"type": given.get("type"), "include_archived": given["include_archived"]}


def _agents(caller: Caller, given: Input) -> Input:
    _not_for_requesters(caller, "lists of agents")
    return {"include_revoked": given.get("include_revoked")}


def _webhooks(caller: Caller, _given: Input) -> Input:
    if caller.role != Role.ADMIN:
        raise ForbiddenRead("Only admins see webhooks. Ask an admin.")
    return {}


def _as_given(*names: str) -> CheckArguments:
    return lambda _, given: {name: given.get(name) for name in names}


EVENT_ORDER = Order("events", tie=pages.whole_number(2**62))


def event_position(cursor: str) -> Row:
    return pages.position_of(EVENT_ORDER, cursor)


def event_cursor(position: int, _arguments: Input | None = None) -> str:
    return pages.cursor(EVENT_ORDER.name, [0, None, position])


def _events(_caller: Caller, given: Input) -> Input:
    wanted: Input = argument(given, "filter", validation.fields({"types": set, "task_id": validation.task_ref})) or {}
    after = None if given.get("after") is None else event_position(given["after"])
    return {
        "types": None if wanted.get("types") is None else tuple(sorted(wanted["types"])),
        "task_id": wanted.get("task_id"),
        "newest_first": given.get("direction") == Direction.DESC,
        "after": after,
        # An empty page hands the cursor back, so that a loop which follows `endCursor` keeps its place.
        "resume_from": after and [EVENT_ORDER.name, [0, None, after["tie"]]],
    }


async def _feed_is_current(session: Session, arguments: Input) -> None:
    await events.publish(session)
    if arguments.get("after"):
        require_kept(arguments["after"]["tie"], await events.extent(session))


def require_kept(position: int, extent: Row) -> None:
    if position < extent["pruned_through"]:
        raise CursorExpired("Events after this cursor are no longer kept. Read afresh, from `workspace.eventCursor`.")
    if position > extent["head"]:
        raise BadUserInput("after: this cursor is not from this workspace's feed.")


_NUMBER = pages.whole_number(limits.LARGEST_INT)
_ATTEMPTS = Order("attempts", tie=_NUMBER)
# Each may cover every task in the workspace.
_SEARCH = 1_000

NODE = Read(_node)
TASK = Read(_task)
RECORD = BRIEF = Read(_record)
TASKS = Read(_tasks, _filter_fields_exist, pages.connection, weight=_SEARCH)
TASK_COUNTS = Read(_filter, _filter_fields_exist, _every_status, weight=5 * _SEARCH, length=len(TaskStatus))
TOTAL_COUNT = Read(weight=10)
CURSOR = Read(finish=lambda place, _: place and pages.cursor(*place))
LINKS = Read(_links, finish=pages.connection)
RECORDS = page(Order("records", pages.text_key), also=_records, weight=_SEARCH)
ATTEMPTS = page(_ATTEMPTS, most=limits.ATTEMPT_PAGE)
ATTEMPTS_OF_NAMED_TASK = page(_ATTEMPTS, most=limits.ATTEMPT_PAGE, also=_task)
ACTIVITIES = page(Order("activities", pages.time_key), also=_as_given("type"))
APPROVALS = page(Order("approvals", tie=_NUMBER))
SUBTASKS = page(Order("subtasks", tie=_NUMBER), also=_filter, before=_filter_fields_exist)
DEPENDENCIES = page(Order("dependencies"))
OUTSTANDING_TASKS = page(Order("brief", pages.whole_number(2**62)))
AGENTS = page(Order("agents"), also=_agents)
TEAMS = page(Order("teams"))
WEBHOOKS = page(Order("webhooks"), also=_webhooks)
DELIVERIES = page(Order("deliveries"), also=_as_given("state"))
USAGE = Read(_as_given("include_subtasks"), weight=10)
USAGE_ENTRIES = page(Order("usage", pages.time_key), also=_as_given("since", "until"))
USAGE_TOTALS = Read(_as_given("group_by", "since", "until"), weight=5 * _SEARCH, length=limits.TEAMS)
EVENTS = page(EVENT_ORDER, most=limits.LONG_PAGE, also=_events, before=_feed_is_current, weight=_SEARCH)
LIVE_EVENTS = Read(_events)
EVENT_CURSOR = Read(source="position", finish=event_cursor)
FEED_HEAD = Read(before=_feed_is_current, finish=event_cursor)
