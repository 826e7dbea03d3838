"""What the agents do. They follow the guide for agents most of the time, and break its rules the rest."""

import asyncio
import time
from collections import deque

from clients import at, holding

from .history import expiry

_LEASES = (1, 1, 2, 5)


class Worker:
    def __init__(self, caller):
        self.caller, self.random, self.stage = caller, caller.random, caller.stage
        self._earlier_calls = deque(maxlen=20)

    async def run(self):
        while not self.stage.finished:
            await self.take_turn()

    async def take_turn(self):
        turns = {self._claim_next: 60, self._claim_by_name: 25, self._poach: 5, self._repeat: 5, self._plan: 5}
        await self.choose(turns)()

    def choose(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    async def send(self, mutation, key=None, **given):
        """The task as the write left it, or None if it was refused or shows none."""
        call, answer = await self.caller.write(mutation, key, **given)
        self._earlier_calls.append(call)
        self.stage.recent_tasks.extend(task["id"] for task in answer.tasks)
        return answer.tasks[0] if answer.tasks else None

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

    async def _poach(self):
        if (task := await self.some_task()) and task["claim"]:
            await self.choose({self._renew: 1, self._complete: 1, self._release: 1})(task)

    async def _repeat(self):
        if self._earlier_calls and (call := self.random.choice(self._earlier_calls)).acknowledgement:
            await self.caller.answer(call)

    async def _plan(self):
        """Loose tasks, tasks that wait for several others, or one that waits for work in hand."""
        key, recent = self.caller.new_key(), self.stage.recent_tasks
        drafts = [{"title": key, "ref": str(n)} for n in range(4)]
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
        while task and task["claim"]:
            await self._dawdle(task)
            task = await self.choose(steps | ends)(task)

    async def _dawdle(self, task):
        if self.stage.agents_to_pause:
            self.stage.agents_to_pause -= 1
            await asyncio.sleep(expiry(task) - time.time() + self.random.uniform(0, 1))
        elif self.random.random() < 0.003:
            # So that the next write races the expiry.
            await asyncio.sleep(expiry(task) - time.time() - self.random.uniform(0, 0.03))

    async def _renew(self, task):
        return await self.send("taskClaimRenew", **holding(task), leaseSeconds=self.random.choice(_LEASES))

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
        await self.send("taskCreate", key, title=key, parentId=task["id"])
        return await self._release(task)

    async def _complete(self, task):
        key = self.caller.new_key()
        return await self.send("taskComplete", key, **holding(task), outcome={"body": key})

    async def _complete_in_two_steps(self, task):
        """Sometimes with a note, which is no evidence."""
        if evidence := await self._append(task, self.choose({"TASK_OUTCOME": 9, "NOTE": 1})):
            await self.send("taskComplete", **holding(task), outcomeId=evidence)

    async def _release(self, task):
        return await self.send("taskClaimRelease", **holding(task), status="OPEN", reason="Not now")

    async def _fail(self, task):
        return await self.send("taskFail", **holding(task), reason="It cannot be done")

    async def _ask(self, task):
        if asked := await self.send("taskRequestApproval", **holding(task), reason="May I?"):
            self.stage.awaiting_approval.append(asked)


class Overseer(Worker):
    """A human admin, who overrides claims, edits tasks and decides on approvals."""

    async def take_turn(self):
        if self.stage.awaiting_approval:
            decision = self.choose({"taskApprove": 4, "taskReject": 1})
            await self.send(decision, **at(self.stage.awaiting_approval.popleft()), reason="Decided")
        elif not (task := await self.some_task()):
            await super().take_turn()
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
