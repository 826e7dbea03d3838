"""What a run leaves for the checks. Times are seconds on this machine's clock, which is also the database's."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

CLAIMING = {"taskClaim", "taskClaimNext", "taskClaimTakeOver"}
ENDING = {"taskClaimRelease", "taskComplete", "taskFail", "taskRequestApproval", "taskAsk"}
HOLDING = ENDING | {"taskClaimRenew"}
OVERRIDING = {"taskClaimRevoke", "taskClaimTakeOver"}
# These name no claim, but end a reviewer's.
DECIDING = {"taskApprove", "taskRequestChanges", "taskReject"}
# The event that each mutation leaves for a revision that it makes, unless it submits work for review.
EVENT_OF = {
    **dict.fromkeys(["taskCreate", "taskCreateMany"], "TASK_CREATED"),
    **dict.fromkeys(CLAIMING, "TASK_CLAIMED"),
    "taskUpdate": "TASK_UPDATED",
    "taskClaimRenew": "CLAIM_RENEWED",
    "taskClaimRelease": "CLAIM_RELEASED",
    "taskClaimRevoke": "CLAIM_REVOKED",
    "taskComplete": "TASK_COMPLETED",
    "taskFail": "TASK_FAILED",
    **dict.fromkeys(["taskRequestApproval", "taskAsk"], "APPROVAL_REQUESTED"),
    "taskAnswer": "QUESTION_ANSWERED",
    "taskRequestChanges": "CHANGES_REQUESTED",
    "taskApprove": "APPROVAL_GRANTED",
    "taskReject": "APPROVAL_REJECTED",
}


def expiry(task):
    return datetime.fromisoformat(task["claim"]["expiresAt"]).timestamp()


def grouped(things, key):
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return groups


class Answer(NamedTuple):
    sent: float
    received: float
    result: dict

    @property
    def accepted(self):
        return "replayed" in self.result

    @property
    def tasks(self):
        return self.result.get("tasks") or ([self.result["task"]] if self.accepted and "task" in self.result else [])


@dataclass(slots=True)
class Call:
    """One write, with every try at it. Whatever text it stores is its mark, so the rows can be traced to it."""

    agent: str
    mutation: str
    given: dict
    began: float
    answers: list = field(default_factory=list)
    unanswered: int = 0
    # Several may share an agent.
    client: str = ""

    @property
    def key(self):
        return self.given["idempotencyKey"]

    @property
    def mark(self):
        return self.given["outcome"]["body"] if "outcome" in self.given else self.key

    @property
    def acknowledgement(self):
        return next((answer for answer in self.answers if answer.accepted), None)

    @property
    def in_doubt(self):
        """A retry was refused, but an earlier try may have arrived after it."""
        return self.unanswered > 0 and not self.acknowledgement

    def __str__(self):
        return f"{self.mutation} with key {self.key}"


class Read(NamedTuple):
    sent: float
    task_id: str
    # 0 if the task was not found.
    revision: int


class Report(NamedTuple):
    """One that was accepted."""

    sent: float
    agent: str
    # As the agent had last seen it.
    task: dict


class SavedFile(NamedTuple):
    name: str
    text: str
    mode: int
    # Whether the worker printed its path.
    announced: bool


@dataclass
class History:
    calls: list = field(default_factory=list)
    reads: list = field(default_factory=list)
    reports: list = field(default_factory=list)
    # The agents that are human.
    people: set = field(default_factory=set)
    # The ids of the stored events that each reader was given, in order.
    feeds: dict = field(default_factory=lambda: defaultdict(list))
    # For each ATTEMPT_REPORTED event that the subscriber was given: the cursor before it, and its own.
    report_cursors: list = field(default_factory=list)
    # For a write whose statement the proxy held up, by key: when it was let through.
    held_until: dict = field(default_factory=dict)
    # Responses that no fault excuses, such as a 500.
    errors: list = field(default_factory=list)

    # Of the real workers: their agents, what their commands printed by claim, and the files that they kept.
    worker_agents: set = field(default_factory=set)
    printed: dict = field(default_factory=dict)
    saved_files: list = field(default_factory=list)

    # The tables at the end.
    tasks: dict = field(default_factory=dict)
    attempts: dict = field(default_factory=dict)
    activities: dict = field(default_factory=dict)
    approvals: list = field(default_factory=list)
    usage: list = field(default_factory=list)
    dependencies: list = field(default_factory=list)
    events: list = field(default_factory=list)

    @property
    def operations(self):
        return len(self.calls) + len(self.reads) + len(self.reports)

    @cached_property
    def revisions(self):
        """Each acknowledged revision, as the call and the task that it was shown, by task."""
        acknowledged = [call for call in self.calls if call.mutation in EVENT_OF and call.acknowledgement]
        made = [(call, task) for call in acknowledged for task in call.acknowledgement.tasks]
        return grouped(sorted(made, key=lambda pair: pair[1]["revision"]), lambda pair: pair[1]["id"])

    @cached_property
    def revision_events(self):
        """By task and revision. Of two events, TASK_CLAIMED stands for a takeover and APPROVAL_GRANTED for a review."""
        revising = [event for event in self.events if event["revision"]]
        revising.sort(key=lambda event: event["type"] == "APPROVAL_GRANTED")
        return {(event["task_id"], event["revision"]): event for event in revising}

    def event_of(self, call):
        submits = call.mutation == "taskComplete" and self.tasks.get(call.given["id"], {}).get("review") != "NONE"
        return "APPROVAL_REQUESTED" if submits else EVENT_OF.get(call.mutation)

    @cached_property
    def good_until(self):
        """By claim, as the agents saw it: until its expiry, or until someone sends a write that ends it."""
        shown = [task for pairs in self.revisions.values() for _, task in pairs if task["claim"]]
        until = {task["claim"]["id"]: expiry(task) for task in shown}
        for call in self.calls:
            if (call.acknowledgement or call.in_doubt) and (claim_id := self._claim_ended_by(call)) in until:
                until[claim_id] = min(until[claim_id], call.began)
        return until

    def _claim_ended_by(self, call):
        if call.mutation not in DECIDING:
            return call.given["claimId"] if call.mutation in ENDING | OVERRIDING else None
        known = [task for _, task in self.revisions.get(call.given["id"], ())]
        before = next((task for task in reversed(known) if task["revision"] <= call.given["expectedRevision"]), None)
        return before["claim"]["id"] if before and before["claim"] and before["status"] != "IN_PROGRESS" else None

    @cached_property
    def unacknowledged_events(self):
        known = {(task["id"], task["revision"]) for pairs in self.revisions.values() for _, task in pairs}
        return {place: event for place, event in self.revision_events.items() if place not in known}

    @cached_property
    def rows_by_mark(self):
        marks = [task["title"] for task in self.tasks.values()]
        marks += [activity["body"] for activity in self.activities.values()]
        return grouped([*marks, *(entry["session_id"] for entry in self.usage)], str)
