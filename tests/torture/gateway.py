"""One address for both servers, as a load balancer gives. Real clients need it, since a server's port changes."""

import re
import time
from collections import Counter
from contextlib import asynccontextmanager

import aiohttp
import orjson
from aiohttp import web

from .calling import TASK_PAYLOAD
from .history import Answer, Call

_OF_ONE_HOP = {"host", "connection", "content-length", "content-encoding", "transfer-encoding"}


class Gateway:
    def __init__(self):
        self.replies_to_drop = 0
        # By client: the requests that are in hand, or that it never had an answer to.
        self.unanswered = Counter()
        self._callers, self._recorded, self._calls = {}, set(), {}

    @asynccontextmanager
    async def listening(self):
        app = web.Application()
        app.router.add_route("*", "/{client}/{endpoint}", self._handle)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self._port = runner.addresses[0][1]
            yield self
        finally:
            await runner.cleanup()

    def url_for(self, caller, record_writes=False):
        """The base URL for one client. `caller` chooses its server."""
        self._callers[caller.name] = caller
        if record_writes:
            self._recorded.add(caller.name)
        return f"http://127.0.0.1:{self._port}/{caller.name}"

    async def _handle(self, request):
        caller, body = self._callers[request.match_info["client"]], await request.read()
        self.unanswered[caller.name] += 1
        # A report is the one mutation that has no key.
        if caller.name in self._recorded and "idempotencyKey" in _input(sent := orjson.loads(body)):
            response = await self._forward_write(caller, request, sent)
        else:
            response = await _forward(caller, request, body)
        if self.replies_to_drop:
            self.replies_to_drop -= 1
            return web.Response(status=502)
        self.unanswered[caller.name] -= response.status < 500
        return response

    async def _forward_write(self, caller, request, sent):
        call, sent_at = self._call(caller, sent), time.time()
        # The checks need more of the answer than the client asks for.
        sent["query"] = sent["query"].replace("on TaskPayload {", f"on TaskPayload {{ {TASK_PAYLOAD}", 1)
        # Counted first, since the client may hang up.
        call.unanswered += 1
        response = await _forward(caller, request, orjson.dumps(sent))
        if response.status not in (429, 502, 503):
            reply = orjson.loads(response.body)
            if "errors" in reply:
                caller.stage.history.errors.append(f"{response.status} {reply['errors']} for {call}")
            else:
                call.unanswered -= 1
                call.answers.append(answer := Answer(sent_at, time.time(), reply["data"][call.mutation]))
                for task in answer.tasks:
                    # Even a replay gives the handoff as it is now.
                    task.pop("handoff", None)
                    caller.stage.recent_tasks.append(task["id"])
        return response

    def _call(self, caller, sent):
        given = _input(sent)
        if (key := given["idempotencyKey"]) not in self._calls:
            mutation = re.search(r"\{ (\w+)\(", sent["query"])[1]
            self._calls[key] = Call(caller.id, mutation, given, time.time(), client=caller.name)
            caller.stage.history.calls.append(self._calls[key])
        return self._calls[key]


def _input(sent):
    return (sent.get("variables") or {}).get("input", {})


async def _forward(caller, request, body):
    url = (await caller.server_url()).removesuffix("graphql") + request.match_info["endpoint"]
    try:
        async with caller.stage.http.request(request.method, url, data=body, headers=_passed_on(request)) as reply:
            response = web.Response(status=reply.status, body=await reply.read(), headers=_passed_on(reply))
    except aiohttp.ClientError:
        caller.change_server()
        return web.Response(status=502)
    if response.status == 500:
        caller.stage.history.errors.append(f"500 {response.body} for {caller.name}")
    return response


def _passed_on(message):
    return {name: value for name, value in message.headers.items() if name.lower() not in _OF_ONE_HOP}
