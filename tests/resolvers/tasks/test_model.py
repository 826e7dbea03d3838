"""Random lives of a few tasks, lived through the API and compared at every step with a model of the rules."""

import asyncio
from uuid import uuid4

import pytest
from coordination import FUTURE, park_all, team_of
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from lifecycle_model import (
    FINAL,
    HANDOFF_INSTRUCTIONS,
    MAX_ATTEMPTS,
    OUTSTANDING,
    PERSON,
    PRIORITIES,
    TEAMS,
    Board,
    Task,
)
from torture.sabotage import GUARDS

BOARD = """{ tasks(filter: {includeArchived: true}, first: 100) { nodes {
    id revision status claimable unclaimableReasons unofferedReasons attemptsExhausted parent { id }
    review awaiting outcome { body } claim { id unreadInstructions { id } }
    blockedBy { nodes { id } } usage(includeSubtasks: true) { tokens }
} } }"""
# After each step, so that no reservation is left over from a claim that has ended.
A_MINUTE_PASSES = (
    "UPDATE attempts SET ended_at = now() - interval '1 min' WHERE workspace_id = $1 AND ended_at IS NOT NULL"
)
SELECTIONS = {
    "taskDelete": "replayed deletedId",
    "usageRecord": "replayed budgetExhausted",
    "activityAppend": "replayed activity { id }",
}

picks = st.integers(0, 11)
agents = st.integers(0, 1)
anyone = st.integers(0, PERSON)
mostly_a_person = st.sampled_from([PERSON, PERSON, PERSON, 0, 1])
verdicts = st.sampled_from(["taskApprove", "taskRequestChanges", "taskApprove", "taskReject"])
settable = st.sampled_from(["OPEN", "OPEN", "BLOCKED", "CANCELLED"])
budgets = st.sampled_from([None, None, 2, 4])
reviews = st.sampled_from(["ANYONE", None, "ANYONE", "NONE", "HUMAN"])
resources = st.sampled_from([["a"], [], [], ["b"], ["a", "b"]])
# Which of a task's instructions to name as read, counting back from the latest.
readings = st.none() | st.integers(0, 1)
# Who instructs a task just before a step.
writers = st.lists(anyone, max_size=2)


class Lifecycle(RuleBasedStateMachine):
    def __init__(self, wait, new_workspace, back_date, sql):
        super().__init__()
        self.wait, self.back_date, self.sql, self.board = wait, back_date, sql, Board()
        self.admin, self.steps = wait(new_workspace()), 0
        wait(self.admin.do("workspaceUpdate", changes={"contributorsTakeOver": True}))
        self.agents = [wait(self.admin.add_agent()) for _ in range(2)]
        self.everyone = [*self.agents, self.admin]
        self.teams = {name: wait(team_of(self.admin, *(self.agents[n] for n in TEAMS[name]))) for name in TEAMS}

    def pick(self, number, *statuses):
        """Mostly a task in one of these statuses, so that lives move on; sometimes any, so that they are refused."""
        if not self.board:
            self.create(None, [], "NORMAL", None, "ANYONE", ["a"])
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
            self.wait(self.sql.execute(A_MINUTE_PASSES, client.workspace_id))
            assert self.wait(client.send(mutation, **given)) == result | {"replayed": True}
        return None if refusal else result

    def change(self, task, client, mutation, refusal, given, **after):
        result = self.send(client, mutation, refusal, **given)
        if result:
            vars(task).update(after, revision=task.revision + 1)
            task.awaiting = task.awaiting if task.status == "AWAITING_APPROVAL" else None
        return result

    def edit(self, task, changes, **after):
        withdraws = changes == {"status": "CANCELLED"}
        frozen = task.archived or task.claim_id or (task.status == "AWAITING_APPROVAL" and not withdraws)
        before = dict(vars(task))
        vars(task).update(after)
        refusal = self.board.deadlocked() and "DEPENDENCY_CYCLE"
        vars(task).update(before)
        reopens = "status" in changes or changes.get("review", task.review) != task.review
        if frozen or (task.status in FINAL and reopens):
            refusal = "INVALID_STATE"
        self.change(task, self.admin, "taskUpdate", refusal, task.at() | {"changes": changes}, **after)

    def taken(self, task, agent):
        after = {"status": task.left_as("IN_PROGRESS"), "owner": agent, "expired": False, "attempted": True}
        if not task.under_review():
            after |= {"read": task.read_at_claim(), "authors": task.authors | {agent}}
        return after | task.counting(task.expired)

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

    def end_work(self, task, mutation, refusal, given, **after):
        self.as_owner(task, mutation, "FORBIDDEN" if task.under_review() else refusal, given, claim_id=None, **after)

    @initialize(
        drafts=st.lists(
            st.tuples(st.none() | picks, st.lists(picks, max_size=1), reviews, resources), min_size=4, max_size=6
        )
    )
    def plan(self, drafts):
        for parent, blockers, review, resources in drafts:
            self.create(parent, blockers, "NORMAL", None, review, resources)

    @rule(
        parent=st.none() | picks,
        blockers=st.lists(picks, max_size=2),
        priority=st.sampled_from(PRIORITIES),
        budget=budgets,
        review=reviews,
        resources=resources,
    )
    def create(self, parent, blockers, priority, budget, review, resources, requester=PERSON):
        parent = None if parent is None else self.pick(parent)
        inherited = parent.review if parent else "NONE"
        task = Task(priority, budget, parent, [*map(self.pick, blockers)], review or inherited, resources, requester)
        refusal = Board([*self.board, task]).deadlocked() and "DEPENDENCY_CYCLE"
        edges = {"parentId": task.parent and task.parent.id, "blockedByIds": [each.id for each in task.blockers]}
        given = {"title": "Work", "priority": priority, "budgetTokens": budget, "maxAttempts": MAX_ATTEMPTS}
        given |= {"review": review, "resources": resources}
        if result := self.send(self.everyone[requester], "taskCreate", refusal, **given, **edges):
            task.id = result["task"]["id"]
            self.board.append(task)

    @rule(agent=agents, review=reviews, resources=resources, withdraws=st.booleans())
    def propose(self, agent, review, resources, withdraws):
        self.create(None, [], "HIGH", None, review, resources, agent)
        if withdraws:
            self.remove(self.board[-1], agent)

    @rule(number=picks, review=reviews.filter(bool), resources=resources)
    def set_terms(self, number, review, resources):
        self.edit(self.pick(number), {"review": review, "resources": resources}, review=review, resources=resources)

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

    @rule(exclusive=st.sampled_from([True, True, False]), team=st.sampled_from([*TEAMS, None]), assignee=agents)
    def assign_and_abandon(self, exclusive, team, assignee):
        """Whose a task is once its assignee's lease has lapsed depends on the workspace's setting."""
        self.wait(self.admin.do("workspaceUpdate", changes={"exclusiveAssignment": exclusive}))
        self.board.exclusive_assignment = exclusive
        self.create(None, [], "HIGH", None, None, [])
        task = self.board[-1]
        changes = {"teamId": self.teams.get(team), "assignedAgentId": self.agents[assignee].id}
        self.edit(task, changes, team=team, assignee=assignee)
        self.claim_by_name(task, assignee)
        self.lapse(task)
        self.claim_next(1 - assignee)
        self.claim_by_name(task, 1 - assignee)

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

    @rule(number=picks, agent=mostly_a_person)
    def delete(self, number, agent):
        self.remove(self.pick(number, *FINAL), agent)

    def remove(self, task, agent):
        refusal = (task.claim_id or self.board.held_back_by(task)) and "INVALID_STATE"
        if agent != PERSON and (
            task.status in FINAL or not task.untouched_and_own(agent) or self.board.escapes_review(task, agent)
        ):
            refusal = "FORBIDDEN"
        elif agent != PERSON and task.budget is not None:
            # Who has a say in a budget is not modelled.
            return
        if self.send(self.everyone[agent], "taskDelete", refusal, **task.at()):
            self.board.remove(task)
            if task.parent:
                task.parent.tokens += task.tokens
            for other in self.board:
                other.parent = task.parent if other.parent is task else other.parent
                other.blockers = [each for each in other.blockers if each is not task]

    @rule(number=picks, agent=agents)
    def claim(self, number, agent):
        self.claim_by_name(self.pick(number, "OPEN", "IN_PROGRESS"), agent)

    def claim_by_name(self, task, agent):
        refusal = self.board.reasons(task) - ({"STATUS"} if task.under_review() else set()) and "CLAIM_UNAVAILABLE"
        if self.board.forbids_claim(task, agent):
            refusal = "FORBIDDEN"
        self.take(task, agent, "taskClaim", refusal, task.at())

    @rule(number=picks, agent=agents, lapses=st.booleans())
    def contend(self, number, agent, lapses):
        """For a resource that is taken, or was until just now."""
        holder = self.in_progress(number)
        if not any(map(self.board.ready, self.board.rivals(holder))):
            self.create(None, [], "NORMAL", None, None, holder.resources)
        if lapses:
            self.lapse(holder)
        for task in [*filter(self.board.ready, self.board.rivals(holder))][:2]:
            self.claim_by_name(task, agent)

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
        """Most rules below need a claim, and mostly a valid one, which chance alone seldom provides."""
        if not any(task.held() if number < 8 else task.claim_id for task in self.board):
            if not self.board.next_for(number % 2):
                self.create(None, [], "NORMAL", None, "NONE" if number % 3 == 2 else "ANYONE", ["a"])
            self.claim_next(number % 2)
        claimed = [task for task in self.board if (task.held() if number < 8 else task.claim_id)]
        return claimed[number % len(claimed)] if claimed and number < 10 else self.pick(number)

    def submitted(self, number, claimed=False):
        """Likewise for work that awaits review."""
        if not any(task.under_review() for task in self.board):
            self.complete(number, [], 0)
        waiting = [task for task in self.board if task.under_review()]
        task = waiting[number % len(waiting)] if waiting and number < 10 else self.pick(number)
        if claimed and task.under_review() and not task.claim_id:
            self.claim_by_name(task, 1 - task.asker)
        return task

    @rule(number=picks)
    def expire(self, number):
        self.lapse(self.in_progress(number))

    def lapse(self, task):
        if task.claim_id:
            self.wait(self.back_date({"id": task.id}, -60))
            task.expired = True

    @rule(number=picks, by_stranger=st.booleans(), writers=writers, back=readings)
    def renew(self, number, by_stranger, writers, back):
        task = self.instructed(self.in_progress(number), writers)
        given, read = task.reading(back)
        refusal = "BUDGET" in self.board.holds(task) and "BUDGET_EXHAUSTED"
        self.as_owner(task, "taskClaimRenew", refusal, given, by_stranger, read=read)

    @rule(number=picks, status=settable, counts=st.booleans())
    def release(self, number, status, counts):
        task, given = self.in_progress(number), {"status": status, "reason": "Why", "countsAsAttempt": counts}
        refusal = status == "CANCELLED" and self.board.escapes_review(task, task.owner) and "FORBIDDEN"
        after = task.counting(counts) | {"status": task.left_as(status), "claim_id": None}
        self.as_owner(task, "taskClaimRelease", refusal, given, **after)

    @rule(number=picks, writers=writers, back=readings)
    def complete(self, number, writers, back):
        self.finish(self.instructed(self.in_progress(number), writers), back)

    def finish(self, task, back):
        (given, read), outcome = task.reading(back), str(uuid4())
        refusal = self.board.unfinished(task, task.owner, read) and "INVALID_STATE"
        after = {"status": "COMPLETED"}
        if task.review != "NONE":
            after = self.asking(task, "REVIEW") | {"authors": task.authors | {task.owner}, "counted_reviews": 0}
        given |= {"outcome": {"body": outcome}}
        self.end_work(task, "taskComplete", refusal, given, outcome=outcome, read=read, **after)

    @rule(number=picks)
    def fail(self, number):
        self.end_work(self.in_progress(number), "taskFail", None, {"reason": "Why"}, status="FAILED")

    def asking(self, task, kind):
        return {"status": "AWAITING_APPROVAL", "awaiting": kind, "asker": task.owner}

    @rule(number=picks, kind=st.sampled_from(["PERMISSION", "QUESTION"]))
    def ask(self, number, kind):
        task = self.in_progress(number)
        mutation, words = ("taskAsk", "question") if kind == "QUESTION" else ("taskRequestApproval", "reason")
        self.end_work(task, mutation, None, {words: "Why"}, **self.asking(task, kind))

    def paused(self, number, kind):
        if not any(task.status == "AWAITING_APPROVAL" for task in self.board):
            self.ask(number, kind)
        return self.pick(number, "AWAITING_APPROVAL")

    @rule(number=picks, agent=mostly_a_person)
    def answer(self, number, agent):
        task = self.paused(number, "QUESTION")
        refusal = (task.archived or task.awaiting != "QUESTION") and "INVALID_STATE"
        if agent not in (PERSON, task.requester) or (agent == task.asker and not refusal):
            refusal = "FORBIDDEN"
        given = task.at() | {"answer": "No"}
        self.change(task, self.everyone[agent], "taskAnswer", refusal, given, status="OPEN", assignee=task.asker)

    @rule(number=picks, agent=mostly_a_person, mutation=st.sampled_from(["taskApprove", "taskReject"]))
    def decide_on_a_request(self, number, agent, mutation):
        self.decide(self.paused(number, "PERMISSION"), agent, mutation)

    @rule(number=picks, agent=mostly_a_person)
    def reject_unasked(self, number, agent):
        self.decide(self.pick(number, "OPEN", "BLOCKED"), agent, "taskReject")

    @rule(number=picks, agent=anyone, mutation=verdicts, claimed=st.booleans(), lapses=st.booleans())
    def review(self, number, agent, mutation, claimed, lapses):
        task = self.submitted(number, claimed)
        if lapses:
            self.lapse(task)
        self.decide(task, agent, mutation)

    @rule(number=picks, lapses=st.booleans(), mutation=verdicts)
    def a_reviewer_oversteps(self, number, lapses, mutation):
        """It completes the task instead of deciding, and perhaps decides too late."""
        task = self.submitted(number, claimed=True)
        self.finish(task, None)
        if lapses:
            self.lapse(task)
        self.decide(task, task.owner or 0, mutation)

    @rule(number=picks, agent=agents, reviewer=anyone)
    def rework(self, number, agent, reviewer):
        """Perhaps by someone else, so that the work has two authors."""
        task = self.submitted(number)
        self.decide(task, PERSON, "taskRequestChanges")
        self.claim_by_name(task, agent)
        self.finish(task, None)
        self.decide(task, reviewer, "taskApprove")

    def decide(self, task, agent, mutation, back=None):
        given, read = task.reading(back if mutation == "taskApprove" else None)
        back_to_asker = {"status": "OPEN", "assignee": task.asker}
        after = {
            "taskApprove": {"status": "COMPLETED"} if task.under_review() else back_to_asker,
            "taskRequestChanges": back_to_asker | {"counted": task.counted + 1},
            "taskReject": {"status": "REJECTED"},
        }[mutation]
        refusal = self.board.refuses_decision(task, agent, mutation, read)
        given |= task.at() | {"reason": "Why"}
        after |= {"claim_id": None, "expired": False, "decider": agent}
        self.change(task, self.everyone[agent], mutation, refusal, given, **after)

    @rule(number=picks, by_name=st.booleans(), then=st.none() | verdicts, lapses=st.booleans(), decider=anyone)
    def claim_review(self, number, by_name, then, lapses, decider):
        """Each agent tries, and what follows is too rare to leave to chance."""
        task = self.submitted(number)
        for agent in (0, 1):
            if by_name:
                self.claim_by_name(task, agent)
            elif offer := self.board.next_review_for(agent):
                self.take(offer, agent, "taskClaimNext", None, {"filter": {"awaiting": "REVIEW"}})
            else:
                self.send(self.agents[agent], "taskClaimNext", "NOTHING_TO_CLAIM", filter={"awaiting": "REVIEW"})
        if lapses:
            self.lapse(task)
        if then:
            self.decide(task, decider, then)

    def instructed(self, task, writers):
        refusal = (task.archived or task.status in FINAL) and "INVALID_STATE"
        given = {"type": "INSTRUCTION", "body": "Use Decimal", "taskIds": [task.id]}
        for writer in writers:
            is_author = writer != PERSON and writer in task.authors and task.review != "NONE"
            if result := self.send(
                self.everyone[writer], "activityAppend", refusal or (is_author and "FORBIDDEN"), **given
            ):
                task.instructions[result["activity"]["id"]] = writer
        return task

    @rule(number=picks, writer=anyone)
    def instruct(self, number, writer):
        self.instructed(self.pick(number), [writer])

    @rule(number=picks, writer=anyone, back=readings)
    def instruct_a_worker(self, number, writer, back):
        self.finish(self.instructed(self.in_progress(number), [writer, PERSON]), back)

    @rule(number=picks, claimed=st.booleans(), writer=anyone, back=readings)
    def instruct_a_reviewer(self, number, claimed, writer, back):
        task = self.instructed(self.submitted(number, claimed), [writer, PERSON])
        self.decide(task, task.owner if task.claim_id else PERSON, "taskApprove", back)

    @rule(number=picks, status=settable)
    def revoke(self, number, status):
        task = self.in_progress(number)
        given = {"id": task.id, "claimId": task.claim_id or str(uuid4()), "status": status, "reason": "Why"}
        after = task.counting(task.expired) | {"status": task.left_as(status), "claim_id": None, "expired": False}
        self.change(task, self.admin, "taskClaimRevoke", not task.claim_id and "INVALID_STATE", given, **after)

    @rule(number=picks, agent=agents)
    def take_over(self, number, agent):
        task = self.in_progress(number)
        given = {"id": task.id, "claimId": task.claim_id or str(uuid4()), "reason": "Why"}
        refusal = (not task.claim_id or self.board.resource_taken(task)) and "INVALID_STATE"
        if task.claim_id and self.board.forbids_claim(task, agent):
            refusal = "FORBIDDEN"
        self.take(task, agent, "taskClaimTakeOver", refusal, given)

    @invariant()
    def parking_changes_nothing(self):
        """The model knows nothing of it. Every other step is followed by as much parking as there can be."""
        self.steps += 1
        if self.steps % 2:
            self.wait(park_all(self.admin, [task.id for task in self.board]))

    @invariant()
    def no_two_valid_claims_share_a_resource(self):
        assert not any(task.held() and self.board.resource_taken(task) for task in self.board)

    @invariant()
    def reviewed_work_is_completed_by_none_of_its_authors(self):
        completed = [task for task in self.board if task.status == "COMPLETED" and task.review != "NONE"]
        assert all(task.authors and task.decider not in {None, *task.authors} for task in completed)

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
                "claimable": not self.board.reasons_for(task, PERSON),
                "unclaimableReasons": self.board.reasons_for(task, PERSON),
                "unofferedReasons": self.board.needs(task),
                "attemptsExhausted": task.exhausted(),
                "review": task.review,
                "awaiting": task.awaiting,
                "outcome": {"body": task.outcome} if task.status == "COMPLETED" else None,
                "claim": task.claim_id and {"id": task.claim_id, "unreadInstructions": task.unread()},
                "parent": task.parent and {"id": task.parent.id},
                "blockedBy": {each.id for each in task.blockers},
                "usage": self.board.spent(task),
            }
            for task in self.board
        }


@pytest.fixture
def run_model(new_workspace, expire, sql, monkeypatch):
    monkeypatch.setattr("claimboard.domain.limits.HANDOFF_INSTRUCTIONS", HANDOFF_INSTRUCTIONS)

    async def run(**options):
        loop = asyncio.get_running_loop()

        def machine():
            return Lifecycle(
                lambda step: asyncio.run_coroutine_threadsafe(step, loop).result(), new_workspace, expire, sql
            )

        seeded = settings(
            max_examples=40,
            stateful_step_count=40,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
            **options,
        )
        # Hypothesis is synchronous, and the server needs this loop.
        await asyncio.to_thread(run_state_machine_as_test, machine, settings=seeded)

    return run


async def test_the_api_follows_the_model(run_model):
    await run_model()


@pytest.mark.parametrize("guard", ["review", "other-reviewer", "unread-instructions", "taken-resource"])
async def test_without_a_guard_it_does_not(run_model, monkeypatch, guard):
    monkeypatch.setattr("torture.sabotage._replace", monkeypatch.setattr)
    GUARDS[guard].remove()
    with pytest.raises(AssertionError):
        await run_model(phases=[Phase.generate], report_multiple_bugs=False)
