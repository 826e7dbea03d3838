"""The lifecycle's rules in plain Python, for resolvers/tasks/test_model.py to compare the API with."""

from dataclasses import dataclass, field

OUTSTANDING = {"OPEN", "IN_PROGRESS", "BLOCKED", "AWAITING_APPROVAL"}
FINAL = {"COMPLETED", "FAILED", "REJECTED"}
STOPPED = {"CANCELLED", "FAILED", "REJECTED"}
# The agents in each team.
TEAMS = {"first": {0}, "empty": set()}
PRIORITIES = ["HIGH", "NORMAL"]
MAX_ATTEMPTS = 2
# How many earlier instructions a claim counts as read. The real limit is higher than a short life reaches.
HANDOFF_INSTRUCTIONS = 1
# Agents 0 and 1 are AI contributors, and this one is a human admin.
PERSON = 2


@dataclass(eq=False)
class Task:
    priority: str
    budget: int | None
    parent: "Task | None"
    blockers: list = field(repr=False)
    review: str
    resources: list
    requester: int
    id: str = ""
    revision: int = 1
    status: str = "OPEN"
    archived: bool = False
    assignee: int | None = None
    team: str | None = None
    postponed: bool = False
    owner: int | None = None
    claim_id: str | None = None
    expired: bool = False
    attempted: bool = False
    counted: int = 0
    # Reviewers' attempts at the latest submission.
    counted_reviews: int = 0
    awaiting: str | None = None
    asker: int | None = None
    decider: int | None = None
    authors: frozenset = frozenset()
    # The latest, whether or not it was accepted.
    outcome: str | None = None
    # The writer of each, by id, oldest first; and how many of them need not be read any more.
    instructions: dict = field(default_factory=dict)
    read: int = 0
    # Its own, and those of deleted subtasks.
    tokens: int = 0

    def line(self):
        """The task and its ancestors, ending early if they loop."""
        line = [self]
        while line[-1].parent and line[-1].parent not in line:
            line.append(line[-1].parent)
        return line

    def awaited(self):
        return [blocker for each in self.line() for blocker in each.blockers]

    def stopped(self):
        return self.archived or self.status in STOPPED

    def will_not_finish(self):
        set_aside = self.status in OUTSTANDING and any(each.stopped() for each in self.line())
        return set_aside or self.status in ("FAILED", "REJECTED")

    def exhausted(self):
        counted = self.counted_reviews if self.under_review() else self.counted
        return self.status in OUTSTANDING and counted + self.expired >= MAX_ATTEMPTS

    def under_review(self):
        return self.awaiting == "REVIEW"

    def held(self):
        return bool(self.claim_id) and not self.expired

    def counting(self, attempts):
        name = "counted_reviews" if self.under_review() else "counted"
        return {name: getattr(self, name) + attempts}

    def left_as(self, status):
        return self.status if self.under_review() and status != "CANCELLED" else status

    def barred(self, agent):
        """Whether the agent may not review it."""
        return agent in self.authors or (self.review == "HUMAN" and agent != PERSON)

    def unread(self):
        return [{"id": id_} for id_ in list(self.instructions)[self.read :]]

    def read_at_claim(self):
        return len(self.instructions) if len(self.instructions) <= HANDOFF_INSTRUCTIONS else 0

    def reading(self, back):
        """The input that names an instruction as read, and how many are read after that."""
        if back is None or back >= len(self.instructions):
            return {}, self.read
        through = len(self.instructions) - back
        return {"readThrough": list(self.instructions)[through - 1]}, max(self.read, through)

    def untouched_and_own(self, agent):
        return self.requester == agent and not self.attempted

    def at(self):
        return {"id": self.id, "expectedRevision": self.revision}


class Board(list):
    """The rules, worked out from nothing each time."""

    exclusive_assignment = False

    def meant_for(self, task):
        statuses = ("OPEN", "IN_PROGRESS") if self.exclusive_assignment else ("OPEN",)
        if task.status in statuses and task.assignee is not None:
            return {task.assignee}
        return TEAMS[task.team] if task.team else {0, 1}

    def forbids_claim(self, task, agent):
        if task.under_review():
            return task.barred(agent)
        out_of_rounds = task.review != "NONE" and task.status == "OPEN" and task.exhausted()
        return out_of_rounds or (self.exclusive_assignment and task.assignee not in (None, agent))

    def subtasks(self, task):
        return [each for each in self if each.parent is task]

    def spent(self, task):
        return sum(each.tokens for each in self if task in each.line())

    def over_budget(self, task):
        return task.budget is not None and self.spent(task) >= task.budget

    def holds(self, task):
        conditions = {
            "DEPENDENCIES": any(each.status in OUTSTANDING for each in task.awaited()),
            "DEPENDENCY_FAILED": any(each.will_not_finish() for each in task.awaited()),
            "ANCESTOR": any(each.stopped() for each in task.line()[1:]),
            "ANCESTOR_AWAITING_APPROVAL": any(each.status == "AWAITING_APPROVAL" for each in task.line()[1:]),
            "NOT_BEFORE": any(each.postponed for each in task.line()),
            "SUBTASKS": any(each.status in OUTSTANDING and not each.archived for each in self.subtasks(task)),
            "BUDGET": any(map(self.over_budget, task.line())),
        }
        return {reason for reason, applies in conditions.items() if applies}

    def rivals(self, task):
        return [each for each in self if each is not task and set(each.resources) & set(task.resources)]

    def resource_taken(self, task):
        return any(each.held() for each in self.rivals(task))

    def place(self, task):
        return PRIORITIES.index(task.priority), self.index(task)

    def resource_unavailable(self, task):
        """A task that needs several, and lacks nothing else, keeps them from those behind it."""
        ahead = [each for each in self.rivals(task) if len(each.resources) > 1 and self.place(each) < self.place(task)]
        return self.resource_taken(task) or any(self.ready(each) and self.resource_taken(each) for each in ahead)

    def ready(self, task):
        """For a worker or an AI reviewer, but for its resources."""
        wanted = task.status in ("OPEN", "IN_PROGRESS") or (task.under_review() and task.review == "ANYONE")
        return wanted and not (task.archived or task.held() or task.exhausted() or self.holds(task))

    def reasons(self, task):
        for_work = task.status in ("OPEN", "IN_PROGRESS")
        conditions = {
            "ARCHIVED": task.archived,
            "STATUS": not for_work,
            "CLAIMED": task.held(),
            "RESOURCE": (for_work or task.under_review()) and self.resource_taken(task),
        }
        own = {reason for reason, applies in conditions.items() if applies}
        return own | self.holds(task) if task.status == "OPEN" else own

    def reasons_for(self, task, agent):
        is_kept = self.exclusive_assignment and task.status in ("OPEN", "IN_PROGRESS")
        return self.reasons(task) | ({"ASSIGNED"} if is_kept and task.assignee not in (None, agent) else set())

    def needs(self, task):
        """Why it is offered to no one."""
        if not (task.status == "OPEN" or task.expired):
            return self.reasons(task) - {"RESOURCE"}
        passed_over = {"ATTEMPTS_EXHAUSTED": task.exhausted(), "EMPTY_TEAM": not self.meant_for(task)}
        passed_over["RESOURCE"] = self.resource_unavailable(task)
        return self.reasons(task) | self.holds(task) | {reason for reason, applies in passed_over.items() if applies}

    def next_for(self, agent):
        offers = [task for task in self if not self.needs(task) and agent in self.meant_for(task)]
        return min(offers, key=self.place, default=None)

    def next_review_for(self, agent):
        offers = [task for task in self if task.under_review() and self.ready(task) and not task.barred(agent)]
        return min((task for task in offers if not self.resource_unavailable(task)), key=self.place, default=None)

    def escapes_review(self, task, agent):
        """Whether an AI that cancelled it would get round a review."""
        below = [each for each in self if task in each.line() and not each.archived]
        unaccepted = [each for each in below if each.review != "NONE" and each.status not in ("COMPLETED", "CANCELLED")]
        awaited = {blocker for each in self if each.requester != agent for blocker in each.blockers}
        return any(each in awaited or not each.untouched_and_own(agent) for each in unaccepted)

    def unfinished(self, task, agent, read):
        """Whether something stops the agent from completing it. Only a holder has to read its own instructions."""
        holds_it = task.claim_id and task.owner == agent
        unread = [writer for writer in list(task.instructions.values())[read:] if holds_it or writer != agent]
        return bool(unread) or "SUBTASKS" in self.holds(task)

    def refuses_decision(self, task, agent, mutation, read):
        kinds = {"taskApprove": ("PERMISSION", "REVIEW"), "taskRequestChanges": ("REVIEW",)}
        if agent != PERSON and task.review != "ANYONE":
            return "FORBIDDEN"
        if mutation == "taskReject":
            fits = task.awaiting or (task.status in ("OPEN", "BLOCKED") and not task.attempted)
        else:
            fits = task.awaiting in kinds[mutation]
        if task.archived or not fits:
            return "INVALID_STATE"
        if not task.under_review():
            return agent != PERSON and "FORBIDDEN"
        if task.barred(agent):
            return "FORBIDDEN"
        # Under its own lapsed claim, or another's valid one.
        out_of_turn = agent != PERSON and task.claim_id and (task.owner == agent) == task.expired
        return (out_of_turn or (mutation == "taskApprove" and self.unfinished(task, agent, read))) and "INVALID_STATE"

    def held_back_by(self, task):
        """Whether deleting it would free work that finishing it would not."""
        waits = any(each.status in OUTSTANDING or each.will_not_finish() for each in task.blockers)
        holds = (
            task.stopped() or task.status == "AWAITING_APPROVAL" or task.postponed or self.over_budget(task) or waits
        )
        held = self.subtasks(task) if holds else []
        held += [each for each in self if task in each.blockers and task.will_not_finish()]
        for each in held:
            held += [] if each.stopped() else self.subtasks(each)
        return any(each.status in OUTSTANDING and not each.stopped() for each in held)

    def deadlocked(self):
        """Whether some task could never finish, even if all were open."""
        left = set(self)
        while ready := {task for task in left if left.isdisjoint(task.awaited() + self.subtasks(task))}:
            left -= ready
        return bool(left)
