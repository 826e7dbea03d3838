"""What the agents do. They follow the guide for agents most of the time, and break its rules the rest."""

import asyncio
import re
import time
from collections import deque

from clients import at, holding

from .history import expiry
from .proxy import KEEPS_RESOURCES

_LEASES = (1, 1, 2, 5)
# Few, so that claims collide on them.
_RESOURCES = [f"file{n}" for n in range(8)]
_READ_THROUGH = re.compile(r'readThrough: "([^"]+)"')


class Worker:
    def __init__(self, caller):
        self.caller, self.random, self.stage = caller, caller.random, caller.stage
        self._earlier_calls = deque(maxlen=20)

    async def run(self):
        while not self.stage.finished:
            await self.take_turn()

    async def take_turn(self):
        turns = {self._claim_next: 60, self._claim_by_name: 25, self._poach: 5, self._repeat: 5, self._plan: 5}
        turns |= {self._claim_review: 12, self._review_unclaimed: 5, self._instruct_someone: 5}
        await self.choose(turns)()

    def choose(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    async def send(self, mutation, key=None, **given):
        """The task as the write left it, or None if it was refused or shows none."""
        answer = await self._answer(mutation, key, **given)
        return answer.tasks[0] if answer.tasks else None

    async def _answer(self, mutation, key=None, **given):
        call, answer = await self.caller.write(mutation, key, **given)
        self._earlier_calls.append(call)
        self.stage.recent_tasks.extend(task["id"] for task in answer.tasks)
        return answer

    async def some_task(self):
        recent = self.stage.recent_tasks
        return await self.caller.read(self.random.choice(recent)) if recent else None

    async def _claim_next(self):
        waits = int(self.random.random() < 0.02)
        if task := await self.send("taskClaimNext", leaseSeconds=self.random.choice(_LEASES), waitSeconds=waits):
            await self.work_on(task)
        else:
            await self._plan()

    async def _claim_by_name(self):
        if task := await self.some_task():
            await self.work_on(await self.send("taskClaim", **at(task), leaseSeconds=self.random.choice(_LEASES)))

    async def _claim_review(self):
        lease = self.random.choice(_LEASES)
        await self.work_on(await self.send("taskClaimNext", filter={"awaiting": "REVIEW"}, leaseSeconds=lease))

    async def _review_unclaimed(self):
        """Whoever wrote it, and even if someone else has claimed it."""
        if (task := await self.some_task()) and task["awaiting"] == "REVIEW":
            await self.decide(task)

    async def _instruct_someone(self):
        if task := await self.some_task():
            await self._instruct(task)

    async def _poach(self):
        if (task := await self.some_task()) and task["claim"]:
            await self.choose({self._renew: 1, self._complete: 1, self._release: 1, self._report: 1})(task)

    async def _repeat(self):
        if self._earlier_calls and (call := self.random.choice(self._earlier_calls)).acknowledgement:
            await self.caller.answer(call)

    async def _plan(self):
        """Loose tasks, tasks that wait for several others, or one that waits for work in hand."""
        key, recent = self.caller.new_key(), self.stage.recent_tasks
        drafts = [{"title": key, "ref": str(n)} for n in range(4)]
        if self.random.random() < 0.5:
            shared = {"teamId": self.stage.team_id, "review": self.choose({"NONE": 4, "ANYONE": 5, "HUMAN": 1})}
            for draft in drafts:
                draft |= shared | {"resources": self.random.sample(_RESOURCES, self.choose({0: 4, 1: 5, 2: 1}))}
        match self.choose({"loose": 6, "joined": 2, "family": 1, "dependent": 1}):
            case "joined":
                drafts[-1]["blockedByRefs"] = ["0", "1", "2"]
            case "family":
                drafts[1:] = [draft | {"parentRef": "0"} for draft in drafts[1:]]
            case "dependent" if recent:
                drafts[0]["blockedByIds"] = [recent[-1]]
        await self.send("taskCreateMany", key, tasks=drafts)

    async def work_on(self, task):
        steps = {self._renew: 30, self._note: 10, self._spend: 5, self._split: 2}
        ends = {self._complete: 35, self._complete_in_two_steps: 8, self._release: 8, self._ask: 3, self._fail: 1}
        steps |= {self._report: 10, self._instruct: 8, self._catch_up: 5}
        ends |= {self._question: 3}
        # A reviewer may not complete the task.
        review_ends = {self.decide: 50, self._release: 6, self._complete: 2}
        while task and task["claim"]:
            await self._dawdle(task)
            task = await self.choose(steps | (review_ends if task["awaiting"] else ends))(task)

    async def _dawdle(self, task):
        if self.stage.agents_to_pause:
            self.stage.agents_to_pause -= 1
            await asyncio.sleep(expiry(task) - time.time() + self.random.uniform(0, 1))
        elif self.random.random() < 0.003:
            # So that the next write races the expiry.
            await asyncio.sleep(expiry(task) - time.time() - self.random.uniform(0, 0.03))

    async def _renew(self, task, **given):
        key, lease = self.caller.new_key(), self.random.choice(_LEASES)
        if task["resources"] and lease > 1 > expiry(task) - time.time():
            key += KEEPS_RESOURCES
        return await self.send("taskClaimRenew", key, **holding(task), leaseSeconds=lease, **given)

    async def _catch_up(self, task):
        """Reads some of its instructions, and not always the last."""
        now = await self.caller.read(task["id"])
        if unread := now and now["claim"] and now["claim"]["unreadInstructions"]:
            return await self._renew(task, readThrough=self.random.choice(unread)["id"])
        return task

    async def _report(self, task):
        await self.caller.report(task)
        return task

    async def _instruct(self, task):
        if task["team"]:
            await self._append(task, "INSTRUCTION")
        return task

    async def _append(self, task, type_):
        key = self.caller.new_key()
        _, answer = await self.caller.write("activityAppend", key, type=type_, body=key, taskIds=[task["id"]])
        return answer.accepted and answer.result["activity"]["id"]

    async def _note(self, task):
        await self._append(task, "NOTE")
        return task

    async def _spend(self, task):
        key = self.caller.new_key()
        await self.send("usageRecord", key, taskId=task["id"], sessionId=key, inputTokens=1)
        return task

    async def _split(self, task):
        key = self.caller.new_key()
        await self.send("taskCreate", key, title=key, parentId=task["id"], teamId=task["team"] and task["team"]["id"])
        return await self._release(task)

    async def _complete(self, task):
        await self._finish("taskComplete", task, lambda key: holding(task) | {"outcome": {"body": key}})

    async def _complete_in_two_steps(self, task):
        """Sometimes with a note, which is no evidence."""
        if evidence := await self._append(task, self.choose({"TASK_OUTCOME": 9, "NOTE": 1})):
            await self._finish("taskComplete", task, lambda _: holding(task) | {"outcomeId": evidence})

    async def _finish(self, mutation, task, input_for, **read):
        """Often races an instruction, and tries again once it has read those that stop it."""
        key = self.caller.new_key()
        racing = [self._instruct(task)] if self.random.random() < 0.25 else []
        *_, answer = await asyncio.gather(*racing, self._answer(mutation, key, **input_for(key), **read))
        if named := _READ_THROUGH.search(answer.result.get("message", "")):
            await self._finish(mutation, task, input_for, readThrough=named[1])
        elif answer.accepted and answer.tasks[0]["awaiting"]:
            await self._after_submitting(answer.tasks[0])

    async def _after_submitting(self, task):
        match self.choose({"leave it": 8, "approve it": 1, "claim it": 1}):
            case "approve it":
                await self.send("taskApprove", **at(task))
            case "claim it":
                await self.work_on(await self.send("taskClaim", **at(task), leaseSeconds=1))
        if task["review"] == "HUMAN":
            self.stage.awaiting_approval.append(task)

    async def decide(self, task):
        decisions = {
            "PERMISSION": {"taskApprove": 4, "taskReject": 1},
            "QUESTION": {"taskAnswer": 8, "taskReject": 1, "taskApprove": 1},
            "REVIEW": {"taskApprove": 14, "taskRequestChanges": 5, "taskReject": 1},
        }
        match decision := self.choose(decisions[task["awaiting"]]):
            case "taskApprove":
                await self._finish(decision, task, lambda _: at(task))
            case "taskAnswer":
                await self.send(decision, **at(task), answer="No")
            case _:
                await self.send(decision, **at(task), reason="Decided")

    async def _release(self, task):
        return await self.send("taskClaimRelease", **holding(task), status="OPEN", reason="Not now")

    async def _fail(self, task):
        return await self.send("taskFail", **holding(task), reason="It cannot be done")

    async def _ask(self, task):
        if asked := await self.send("taskRequestApproval", **holding(task), reason="May I?"):
            self.stage.awaiting_approval.append(asked)

    async def _question(self, task):
        if asked := await self.send("taskAsk", **holding(task), question="Which?", options=["This", "That"]):
            self.stage.awaiting_approval.append(asked)


class Overseer(Worker):
    """A human admin, who overrides claims, edits tasks, answers questions and decides on approvals and reviews."""

    async def take_turn(self):
        if self.stage.awaiting_approval:
            await self.decide(self.stage.awaiting_approval.popleft())
        elif not (task := await self.some_task()):
            await super().take_turn()
        elif task["awaiting"] == "REVIEW" and self.random.random() < 0.5:
            await self.decide(task)
        elif task["claim"]:
            await self._override(task)
        else:
            blockers = {"blockedByIds": [self.stage.recent_tasks[-1]]}
            changes = self.random.choices([{"priority": "HIGH"}, {"status": "CANCELLED"}, blockers], [8, 1, 1])[0]
            await self.send("taskUpdate", **at(task), changes=changes)

    async def _override(self, task):
        named = {"id": task["id"], "claimId": task["claim"]["id"], "reason": "Overridden"}
        if self.random.random() < 0.5:
            await self.send("taskClaimRevoke", **named, status="OPEN")
        else:
            await self.work_on(await self.send("taskClaimTakeOver", **named, leaseSeconds=1))
