"""Random lives of a few tasks, lived through the API and compared at every step with a model of the rules."""

import asyncio
from dataclasses import dataclass, field
from uuid import uuid4

from coordination import FUTURE, team_of
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

OUTSTANDING = {"OPEN", "IN_PROGRESS", "BLOCKED", "AWAITING_APPROVAL"}
FINAL = {"COMPLETED", "FAILED", "REJECTED"}
STOPPED = {"CANCELLED", "FAILED", "REJECTED"}
# The agents in each team.
TEAMS = {"first": {0}, "empty": set()}
PRIORITIES = ["HIGH", "NORMAL"]
MAX_ATTEMPTS = 2
BOARD = """{ tasks(filter: {includeArchived: true}, first: 100) { nodes {
    id revision status claimable unclaimableReasons unofferedReasons attemptsExhausted claim { id } parent { id }
    blockedBy { nodes { id } } usage(includeSubtasks: true) { tokens }
} } }"""
SELECTIONS = {"taskDelete": "replayed deletedId", "usageRecord": "replayed budgetExhausted"}

picks = st.integers(0, 11)
agents = st.integers(0, 1)
settable = st.sampled_from(["OPEN", "OPEN", "BLOCKED", "CANCELLED"])
budgets = st.sampled_from([None, None, 2, 4])


@dataclass(eq=False)
class Task:
    priority: str
    budget: int | None
    parent: "Task | None"
    blockers: list = field(repr=False)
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
    counted: int = 0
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

    def meant_for(self):
        if self.status == "OPEN" and self.assignee is not None:
            return {self.assignee}
        return TEAMS[self.team] if self.team else {0, 1}

    def exhausted(self):
        return self.status in OUTSTANDING and self.counted + self.expired >= MAX_ATTEMPTS

    def at(self):
        return {"id": self.id, "expectedRevision": self.revision}


class Board(list):
    """The rules, worked out from nothing each time."""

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

    def reasons(self, task):
        archived = {"ARCHIVED"} if task.archived else set()
        if task.status == "IN_PROGRESS":
            return set() if task.expired else {"CLAIMED"}
        return archived | (self.holds(task) if task.status == "OPEN" else {"STATUS"})

    def needs(self, task):
        """Why it is offered to no one."""
        if not (task.status == "OPEN" or (task.status == "IN_PROGRESS" and task.expired)):
            return self.reasons(task)
        passed_over = {"ATTEMPTS_EXHAUSTED": task.exhausted(), "EMPTY_TEAM": not task.meant_for()}
        return self.reasons(task) | self.holds(task) | {reason for reason, applies in passed_over.items() if applies}

    def next_for(self, agent):
        offers = [task for task in self if not self.needs(task) and agent in task.meant_for()]
        return min(offers, key=lambda task: PRIORITIES.index(task.priority), default=None)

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


class Lifecycle(RuleBasedStateMachine):
    def __init__(self, wait, new_workspace, back_date):
        super().__init__()
        self.wait, self.back_date, self.board = wait, back_date, Board()
        self.admin = wait(new_workspace())
        wait(self.admin.do("workspaceUpdate", changes={"contributorsTakeOver": True}))
        self.agents = [wait(self.admin.add_agent()) for _ in range(2)]
        self.teams = {name: wait(team_of(self.admin, *(self.agents[n] for n in TEAMS[name]))) for name in TEAMS}

    def pick(self, number, *statuses):
        """Mostly a task in one of these statuses, so that lives move on; sometimes any, so that they are refused."""
        if not self.board:
            self.create(None, [], "NORMAL", None)
        likely = [task for task in self.board if task.status in statuses and number < 10] or self.board
        return likely[number % len(likely)]

    def send(self, client, mutation, refusal, **given):
        """Expects this refusal, or if there is none a payload, which a retry then gets again."""
        given |= {
            "idempotencyKey": str(uuid4()),
            "select": SELECTIONS.get(mutation, "replayed task { id claim { id } }"),
        }
        result = self.wait(client.send(mutation, **given))
        assert result.get("code") == (refusal or None), result
        if not refusal:
            assert self.wait(client.send(mutation, **given)) == result | {"replayed": True}
        return None if refusal else result

    def change(self, task, client, mutation, refusal, given, **after):
        result = self.send(client, mutation, refusal, **given)
        if result:
            vars(task).update(after, revision=task.revision + 1)
        return result

    def edit(self, task, changes, **after):
        withdraws = changes == {"status": "CANCELLED"}
        frozen = task.archived or task.status == "IN_PROGRESS" or (task.status == "AWAITING_APPROVAL" and not withdraws)
        before = dict(vars(task))
        vars(task).update(after)
        refusal = self.board.deadlocked() and "DEPENDENCY_CYCLE"
        vars(task).update(before)
        if frozen or (task.status in FINAL and "status" in changes):
            refusal = "INVALID_STATE"
        self.change(task, self.admin, "taskUpdate", refusal, task.at() | {"changes": changes}, **after)

    def taken(self, task, agent):
        return {"status": "IN_PROGRESS", "owner": agent, "expired": False, "counted": task.counted + task.expired}

    def take(self, task, agent, mutation, refusal, given):
        if result := self.change(task, self.agents[agent], mutation, refusal, given, **self.taken(task, agent)):
            assert result["task"]["id"] == task.id
            task.claim_id = result["task"]["claim"]["id"]

    def as_owner(self, task, mutation, refusal, given, by_stranger=False, **after):
        agent = (task.owner or 0) ^ by_stranger
        if not task.claim_id or task.expired or by_stranger:
            refusal = "CLAIM_LOST"
        held = task.at() | {"claimId": task.claim_id or str(uuid4())}
        self.change(task, self.agents[agent], mutation, refusal, held | given, **after)

    @initialize(drafts=st.lists(st.tuples(st.none() | picks, st.lists(picks, max_size=1)), min_size=4, max_size=6))
    def plan(self, drafts):
        for parent, blockers in drafts:
            self.create(parent, blockers, "NORMAL", None)

    @rule(
        parent=st.none() | picks,
        blockers=st.lists(picks, max_size=2),
        priority=st.sampled_from(PRIORITIES),
        budget=budgets,
    )
    def create(self, parent, blockers, priority, budget):
        task = Task(priority, budget, None if parent is None else self.pick(parent), [*map(self.pick, blockers)])
        refusal = Board([*self.board, task]).deadlocked() and "DEPENDENCY_CYCLE"
        edges = {"parentId": task.parent and task.parent.id, "blockedByIds": [each.id for each in task.blockers]}
        given = {"title": "Work", "priority": priority, "budgetTokens": budget, "maxAttempts": MAX_ATTEMPTS}
        if result := self.send(self.admin, "taskCreate", refusal, **given, **edges):
            task.id = result["task"]["id"]
            self.board.append(task)

    @rule(number=picks, parent=st.none() | picks)
    def move(self, number, parent):
        parent = None if parent is None else self.pick(parent)
        self.edit(self.pick(number), {"parentId": parent and parent.id}, parent=parent)

    @rule(number=picks, blockers=st.lists(picks, max_size=2))
    def block(self, number, blockers):
        blockers = [*map(self.pick, blockers)]
        self.edit(self.pick(number), {"blockedByIds": [each.id for each in blockers]}, blockers=blockers)

    @rule(number=picks, status=settable)
    def set_status(self, number, status):
        self.edit(self.pick(number), {"status": status}, status=status)

    @rule(number=picks, postponed=st.booleans())
    def postpone(self, number, postponed):
        self.edit(self.pick(number), {"notBefore": FUTURE if postponed else None}, postponed=postponed)

    @rule(number=picks, team=st.sampled_from([None, *TEAMS]), assignee=st.none() | agents)
    def route(self, number, team, assignee):
        changes = {
            "teamId": self.teams.get(team),
            "assignedAgentId": None if assignee is None else self.agents[assignee].id,
        }
        self.edit(self.pick(number), changes, team=team, assignee=assignee)

    @rule(number=picks, budget=budgets)
    def set_budget(self, number, budget):
        self.edit(self.pick(number), {"budgetTokens": budget}, budget=budget)

    @rule(number=picks, tokens=st.integers(1, 3))
    def spend(self, number, tokens):
        task = self.pick(number, "IN_PROGRESS")
        task.tokens += tokens
        result = self.send(self.admin, "usageRecord", None, taskId=task.id, inputTokens=tokens)
        assert result["budgetExhausted"] == ("BUDGET" in self.board.holds(task))

    @rule(number=picks)
    def archive_or_restore(self, number):
        task = self.pick(number)
        mutation = "taskRestore" if task.archived else "taskArchive"
        self.change(
            task, self.admin, mutation, task.claim_id and "INVALID_STATE", task.at(), archived=not task.archived
        )

    @rule(number=picks)
    def delete(self, number):
        task = self.pick(number, *FINAL)
        refusal = (task.claim_id or self.board.held_back_by(task)) and "INVALID_STATE"
        if self.send(self.admin, "taskDelete", refusal, **task.at()):
            self.board.remove(task)
            if task.parent:
                task.parent.tokens += task.tokens
            for other in self.board:
                other.parent = task.parent if other.parent is task else other.parent
                other.blockers = [each for each in other.blockers if each is not task]

    @rule(number=picks, agent=agents)
    def claim(self, number, agent):
        task = self.pick(number, "OPEN", "IN_PROGRESS")
        self.take(task, agent, "taskClaim", self.board.reasons(task) and "CLAIM_UNAVAILABLE", task.at())

    @rule(agent=agents)
    def claim_next(self, agent):
        if task := self.board.next_for(agent):
            self.take(task, agent, "taskClaimNext", None, {})
        else:
            self.send(self.agents[agent], "taskClaimNext", "NOTHING_TO_CLAIM")

    @rule(number=picks)
    def a_task_is_offered_to_someone_or_says_what_it_needs(self, number):
        """Goes by what the API says, not by the model."""
        task = self.pick(number, *OUTSTANDING)
        needs = self.wait(self.admin.task(vars(task), "unofferedReasons"))["unofferedReasons"]
        for agent, client in enumerate(self.agents):
            result = self.wait(client.send("taskClaimNext", filter={"ids": [task.id]}))
            if "task" in result:
                vars(task).update(self.taken(task, agent), revision=task.revision + 1)
                task.claim_id = result["task"]["claim"]["id"]
                break
        assert ("task" in result) == (not needs)

    def in_progress(self, number):
        """Most rules below need a claim, which chance alone seldom provides."""
        if not any(task.claim_id for task in self.board):
            self.claim_next(number % 2)
        return self.pick(number, "IN_PROGRESS")

    @rule(number=picks)
    def expire(self, number):
        task = self.in_progress(number)
        if task.claim_id:
            self.wait(self.back_date({"id": task.id}))
            task.expired = True

    @rule(number=picks, by_stranger=st.booleans())
    def renew(self, number, by_stranger):
        task = self.in_progress(number)
        self.as_owner(
            task, "taskClaimRenew", "BUDGET" in self.board.holds(task) and "BUDGET_EXHAUSTED", {}, by_stranger
        )

    @rule(number=picks, status=settable, counts=st.booleans())
    def release(self, number, status, counts):
        task, given = self.in_progress(number), {"status": status, "reason": "Why", "countsAsAttempt": counts}
        self.as_owner(
            task, "taskClaimRelease", None, given, status=status, counted=task.counted + counts, claim_id=None
        )

    @rule(number=picks)
    def complete(self, number):
        task = self.in_progress(number)
        refusal = "SUBTASKS" in self.board.holds(task) and "INVALID_STATE"
        self.as_owner(task, "taskComplete", refusal, {"outcome": {"body": "Done"}}, status="COMPLETED", claim_id=None)

    @rule(number=picks)
    def fail(self, number):
        self.as_owner(self.in_progress(number), "taskFail", None, {"reason": "Why"}, status="FAILED", claim_id=None)

    @rule(number=picks)
    def ask(self, number):
        after = {"status": "AWAITING_APPROVAL", "claim_id": None}
        self.as_owner(self.in_progress(number), "taskRequestApproval", None, {"reason": "Why"}, **after)

    @rule(number=picks, approve=st.booleans())
    def decide(self, number, approve):
        if not any(task.status == "AWAITING_APPROVAL" for task in self.board):
            self.ask(number)
        task = self.pick(number, "AWAITING_APPROVAL")
        refusal = (task.archived or task.status != "AWAITING_APPROVAL") and "INVALID_STATE"
        after = {"status": "OPEN", "assignee": task.owner} if approve else {"status": "REJECTED"}
        mutation = "taskApprove" if approve else "taskReject"
        self.change(task, self.admin, mutation, refusal, task.at() | {"reason": "Why"}, **after)

    @rule(number=picks, status=settable)
    def revoke(self, number, status):
        task = self.in_progress(number)
        given = {"id": task.id, "claimId": task.claim_id or str(uuid4()), "status": status, "reason": "Why"}
        after = {"status": status, "claim_id": None, "expired": False, "counted": task.counted + task.expired}
        self.change(task, self.admin, "taskClaimRevoke", not task.claim_id and "INVALID_STATE", given, **after)

    @rule(number=picks, agent=agents)
    def take_over(self, number, agent):
        task = self.in_progress(number)
        given = {"id": task.id, "claimId": task.claim_id or str(uuid4()), "reason": "Why"}
        self.take(task, agent, "taskClaimTakeOver", not task.claim_id and "INVALID_STATE", given)

    @invariant()
    def the_board_matches_the_model(self):
        shown = {task.pop("id"): task for task in self.wait(self.admin.read(BOARD))["nodes"]}
        for task in shown.values():
            task["unclaimableReasons"] = set(task["unclaimableReasons"])
            task["unofferedReasons"] = set(task["unofferedReasons"])
            task["blockedBy"] = {each["id"] for each in task["blockedBy"]["nodes"]}
            task["usage"] = int(task["usage"]["tokens"])
        assert shown == {
            task.id: {
                "revision": task.revision,
                "status": task.status,
                "claimable": not self.board.reasons(task),
                "unclaimableReasons": self.board.reasons(task),
                "unofferedReasons": self.board.needs(task),
                "attemptsExhausted": task.exhausted(),
                "claim": task.claim_id and {"id": task.claim_id},
                "parent": task.parent and {"id": task.parent.id},
                "blockedBy": {each.id for each in task.blockers},
                "usage": self.board.spent(task),
            }
            for task in self.board
        }


async def test_the_api_follows_the_model(new_workspace, expire):
    loop = asyncio.get_running_loop()

    def machine():
        return Lifecycle(lambda step: asyncio.run_coroutine_threadsafe(step, loop).result(), new_workspace, expire)

    seeded = settings(
        max_examples=45,
        stateful_step_count=40,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    # Hypothesis is synchronous, and the server needs this loop.
    await asyncio.to_thread(run_state_machine_as_test, machine, settings=seeded)
