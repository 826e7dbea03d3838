"""An event as one line for a chat, in the form that Slack, Mattermost and Discord's /slack endpoint all accept."""

from .rows import AgentRow, Json, TaskRow
from .vocabulary import ALERTS, ApprovalKind, EventType, Priority

# Any other type is spelled out from its name, as "Task completed" is.
_HEADLINES = {
    EventType.ATTEMPTS_EXHAUSTED: "No attempts left",
    EventType.BUDGET_UNPRICED: "Budget is missing the cost of some tokens",
    EventType.BUDGET_WARNING: "Budget nearly spent",
    EventType.BUDGET_EXHAUSTED: "Budget spent",
    EventType.ACTIVITY_APPENDED: "Activity added",
}
_REQUESTS = {ApprovalKind.QUESTION: "Question asked", ApprovalKind.REVIEW: "Review requested"}

# Only Slack reads these. The others need `_quoted`, since nothing turns off their Markdown and mentions.
_NO_AUTOMATIC_LINKS = {"parse": "none", "link_names": False, "unfurl_links": False, "unfurl_media": False}

# The three share no way to escape a character, and an invisible one after @ is not a reliable guard in Discord.
_LOOKALIKES = str.maketrans(
    {
        "`": "'",
        "@": "\N{FULLWIDTH COMMERCIAL AT}",
        "<": "\N{FULLWIDTH LESS-THAN SIGN}",
        ">": "\N{FULLWIDTH GREATER-THAN SIGN}",
        "&": "\N{FULLWIDTH AMPERSAND}",
    }
)
# Invisible, but part of how Persian, Indic scripts and emoji are written.
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"


def message(
    payload: Json,
    task: TaskRow | None,
    actor: AgentRow | None,
    mentions: list[str],
    board_url: str,
    asked: ApprovalKind | None = None,
) -> Json:
    """`payload` is the event as a delivery stores it. The task is as it is now, or None if deleted.

    `asked` is the kind of request that the event announces, if it announces one.
    """
    type_, facts = EventType(payload["type"]), payload["data"]
    line = (asked and _REQUESTS.get(asked)) or _HEADLINES.get(type_) or type_.replace("_", " ").capitalize()
    if actor:
        line += f" by {_quoted(actor['name'])}"
    if task:
        line += f": <{board_url}/tasks/{task['number']}|#{task['number']}> {_quoted(task['title'])}"
    elif facts["taskId"] and type_ != EventType.TASK_DELETED:
        line += ": a task that has since been deleted"
    return {"text": " ".join([*mentions, line]) if _is_emergency(type_, task) else line} | _NO_AUTOMATIC_LINKS


def _is_emergency(type_: EventType, task: TaskRow | None) -> bool:
    urgent = task is not None and task["priority"] == Priority.EMERGENCY
    return type_ == EventType.EMERGENCY_UNCLAIMED or (urgent and type_ in ALERTS)


def _quoted(text: str) -> str:
    """Users' text as inline code, where Markdown is inert, without what would end it, ping or link even there."""
    visible = "".join(each if each.isprintable() or each in _JOINERS else " " for each in text)
    inert = " ".join(visible.split()).translate(_LOOKALIKES).replace("://", "\N{FULLWIDTH COLON}//")
    # Two backticks with nothing between them would open a span, not close one.
    return f"`{inert or '?'}`"
