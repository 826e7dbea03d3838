"""Requests that are retried until they are answered, and recorded."""

import asyncio
import time
from itertools import count

import aiohttp
import orjson
from clients import mutation_document

from .history import Answer, Call, Read, Report

# Longer than the shortest lease, so that a retry can come after the expiry that its first try beat.
PATIENCE_SECONDS = 2
RETRY_SECONDS = 0.05
# An error that never goes away would otherwise be retried until time ran out.
_MOST_ERRORS = 100
TASK = "id revision status review awaiting resources team { id } claim { id expiresAt attemptNumber owner { id } }"
_SELECTED = {
    "taskCreateMany": f"replayed tasks {{ {TASK} }}",
    "activityAppend": "replayed activity { id }",
    "usageRecord": "replayed",
}
TASK_PAYLOAD = f"replayed currentClaimValid task {{ {TASK} }}"
_READ = f"query ($id: ID!) {{ result: task(id: $id) {{ {TASK} claim {{ unreadInstructions {{ id }} }} }} }}"


class Caller:
    def __init__(self, name, credential, stage, random):
        self.name, self.random, self.stage = name, random, stage
        self.id, self.token = credential["agentId"], credential["token"]
        self.headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        self._numbers = count()
        self._server = random.randrange(len(stage.servers))

    def new_key(self):
        return f"{self.name}-{next(self._numbers)}"

    async def server_url(self):
        """Stays with a server for a while, so that a stopped one holds up only some of the agents."""
        if self.random.random() < 0.01:
            self.change_server()
        while not (url := self.stage.servers[self._server].url):
            self.change_server()
            await asyncio.sleep(RETRY_SECONDS)
        return url

    def change_server(self):
        self._server = (self._server + 1) % len(self.stage.servers)

    async def post(self, query, variables, patience=PATIENCE_SECONDS):
        """The response's data, or None if there was none to be had."""
        url, body = await self.server_url(), orjson.dumps({"query": query, "variables": variables})
        try:
            async with asyncio.timeout(patience), self.stage.http.post(url, data=body, headers=self.headers) as reply:
                response = orjson.loads(await reply.read())
            if "errors" not in response:
                return response["data"]
            if reply.status not in (429, 503):
                errors = self.stage.history.errors
                errors.append(f"{reply.status} {response['errors']} for {variables}")
                assert len(errors) < _MOST_ERRORS, errors[-1]
        except (aiohttp.ClientError, TimeoutError):
            pass
        self.change_server()
        await asyncio.sleep(RETRY_SECONDS)
        return None

    async def read(self, task_id):
        while True:
            sent = time.time()
            if data := await self.post(_READ, {"id": task_id}):
                task = data["result"]
                self.stage.history.reads.append(Read(sent, task_id, task["revision"] if task else 0))
                return task

    async def report(self, task):
        """Tried once, since the next report would replace it."""
        given, sent = {"id": task["id"], "claimId": task["claim"]["id"], "progress": self.new_key()}, time.time()
        data = await self.post(mutation_document("attemptReport"), {"input": given})
        if data and "attempt" in data["result"]:
            self.stage.history.reports.append(Report(sent, self.id, task))

    async def write(self, mutation, key=None, **given):
        call = Call(self.id, mutation, given | {"idempotencyKey": key or self.new_key()}, time.time(), client=self.name)
        self.stage.history.calls.append(call)
        if self.random.random() < 0.03:
            await asyncio.gather(self._try(call), self._try(call, elsewhere=True))
        return call, await self.answer(call)

    async def answer(self, call):
        while True:
            # Some replies are lost on the way back, and some callers hang up before there is one.
            dropped = self.stage.replies_to_drop > 0
            self.stage.replies_to_drop -= dropped
            hangs_up = dropped and self.random.random() < 0.5
            answer = await self._try(call, self.random.uniform(0, 0.03) if hangs_up else PATIENCE_SECONDS)
            if answer and not dropped:
                return answer

    async def _try(self, call, patience=PATIENCE_SECONDS, elsewhere=False):
        if elsewhere:
            self.change_server()
        document, sent = mutation_document(call.mutation, _SELECTED.get(call.mutation, TASK_PAYLOAD)), time.time()
        data = await self.post(document, {"input": call.given}, patience)
        if data is None:
            call.unanswered += 1
            return None
        call.answers.append(answer := Answer(sent, time.time(), data["result"]))
        return answer
