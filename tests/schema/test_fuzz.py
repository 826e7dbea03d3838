"""No request that can be made from the schema is answered with a fault. FUZZ_ROUNDS and FUZZ_SEED make a longer run."""

import asyncio
import os
from collections import Counter, defaultdict
from uuid import uuid4

import asyncpg
import pytest
from claimboard.domain.callers import Caller
from claimboard.domain.vocabulary import CustomFieldType
from claimboard.persistence.engine import setup
from claimboard.persistence.engine.database import Session
from claimboard.resolvers.maintenance.sweeps import Retention, sweep
from claimboard.schema.root import graphql_schema
from claimboard.server.api import API
from clients import at, holding
from fuzzing import Request, arsenals
from graphql import get_named_type, is_input_object_type
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", 3)), int(os.environ.get("FUZZ_SEED", 1))
ROOTS = [
    (operation, name, field)
    for operation, type_ in {"query": graphql_schema.query_type, "mutation": graphql_schema.mutation_type}.items()
    for name, field in type_.fields.items()
]
INPUT_FIELDS = {
    (t.name, name) for t in graphql_schema.type_map.values() if is_input_object_type(t) for name in t.fields
}


@pytest.fixture
async def serving_url(database_url):
    """A database of its own, where no other test's background jobs meet what the fuzzer leaves."""
    name = f"fuzz_{uuid4().hex}"
    with_name = database_url.replace("/claimboard?", f"/{name}?")
    connection = await asyncpg.connect(database_url)
    await connection.execute(f"CREATE DATABASE {name}")
    await connection.close()
    return await setup.prepare(with_name)


class Board:
    """A workspace with something of every kind in it."""

    async def furnish(self, admin):
        self.admin, self.agent = admin, await admin.add_agent()
        self.others = [self.agent, await admin.add_agent("READER"), await admin.add_agent("REQUESTER", "HUMAN")]
        for type_ in CustomFieldType:
            await admin.do("customFieldRegister", key=type_, type=type_, options=["a"] if "SELECT" in type_ else None)
        self.team = (await admin.do("teamCreate", name="A team", memberIds=[admin.id]))["team"]
        self.webhook = await self._new_webhook()
        self.record = await admin.record()
        linked = {"title": "a", "links": [{"type": "PROJECT", "id": self.record["id"]}]}
        drafts = [linked | {"ref": "top"}, linked | {"parentRef": "top"}, linked | {"blockedByRefs": ["top"]}]
        self.tasks = (await admin.do("taskCreateMany", tasks=drafts))["tasks"] + [await self.others[-1].create()]
        await self.maintain()
        webhooks = await admin.read("{ workspace { webhooks { nodes { deliveries { nodes { id } } } } } }")
        self.delivery = webhooks["webhooks"]["nodes"][0]["deliveries"]["nodes"][0]

    async def _new_webhook(self):
        return (await self.admin.do("webhookCreate", "webhook { id }", url="http://127.0.0.1/"))["webhook"]

    async def maintain(self):
        """They read whatever was stored. They queue deliveries, and nothing here sends them."""
        await sweep(Session(self.admin.http.app[API].database, Caller(self.admin.workspace_id)), Retention(30, 90))

    async def subject_of(self, name, field):
        """Something in the state in which this field can act on it."""
        admin, takes = self.admin, get_named_type(field.args["input"].type).fields if "input" in field.args else {}
        if name.startswith(("record", "brief")):
            record = await admin.record() if takes else self.record
            return (await admin.do("recordArchive", **at(record)))["record"] if name == "recordRestore" else record
        if name.startswith("agent"):
            return {"id": (await admin.add_agent()).id}
        if name.startswith("team"):
            return self.team
        if name.startswith("webhook"):
            return await self._new_webhook() if name == "webhookDelete" else self.webhook
        if not takes.keys() & {"id", "claimId"}:
            return None
        task = await admin.create()
        if name == "activityRedact":
            return (await admin.complete(task))["outcome"]
        if name == "taskRestore":
            return await admin.change("taskArchive", **at(task))
        if name in ("taskApprove", "taskReject"):
            return await self.agent.change("taskRequestApproval", **holding(await self.agent.claim(task)), reason="a")
        if name == "taskRequestChanges":
            return await self.agent.complete(await admin.update(task, review="ANYONE"))
        if name == "taskAnswer":
            return await self.agent.change("taskAsk", **holding(await self.agent.claim(task)), question="a")
        return await admin.claim(task) if "claimId" in takes else task

    def real_values(self, subject):
        task_ids, agent_ids = [task["id"] for task in self.tasks], [self.agent.id]
        real = {
            "taskId": [*task_ids, "#1", 2],
            "recordId": [self.record["id"]],
            "deliveryId": [self.delivery["id"]],
            "teamId": [self.team["id"]],
            **dict.fromkeys(["assignedAgentId", "requesterId", "claimOwnerId", "memberIds"], agent_ids),
            "customField": list(CustomFieldType),
            "key": ["DATE", "new"],
            "leaseSeconds": [60],
            "maxChars": [1, 300, 5_000],
            "idempotencyKey": [str(uuid4())],
        }
        real["anyId"] = [*task_ids, *(each.id for each in self.others), self.record["id"], self.team["id"]]
        if subject:
            real |= {"id": [subject["id"]], "expectedRevision": [subject.get("revision", 1)]}
            real["anyId"].append(subject["id"])
        if subject and subject.get("claim"):
            real["claimId"] = [subject["claim"]["id"]]
        return real


async def test_no_request_meets_a_fault(new_workspace):
    outcomes, sent_fields = defaultdict(Counter), set()

    async def send(caller, name, document, variables):
        reply = await caller.post(document, **variables)
        response = await reply.json()
        codes = {error["extensions"]["code"] for error in response.get("errors", ())}
        assert reply.status < 500 and "INTERNAL" not in codes, f"{response}\n{document}\n{ascii(variables)[:5000]}"
        result = (response.get("data") or {}).get("result")
        outcomes[name][min(codes) if codes else result.get("__typename", "") if isinstance(result, dict) else ""] += 1
        return response.get("data")

    async def play_round(random, arsenal):
        board = Board()
        await board.furnish(await new_workspace())
        for operation, name, field in random.sample(ROOTS, len(ROOTS)):
            for caller, hostility, fullness in [
                (board.admin, 0.02, 1),
                (random.choice([board.admin, *board.others]), 0.15, 0.2),
                (board.admin, 0.3, 0.2),
                (board.admin, 0, 0.3),
            ]:
                subject = await board.subject_of(name, field)
                request = Request(random, arsenal, board.real_values(subject), hostility, fullness)
                document = request.document(operation, name, field)
                data = await send(caller, name, document, request.variables)
                sent_fields.update(request.input_fields)
                # For a write, this is also a replay.
                if variables := request.with_cursors(data):
                    await send(caller, name, document, variables)
        await board.maintain()

    loop = asyncio.get_running_loop()

    @seed(SEED)
    @settings(
        max_examples=ROUNDS, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    @given(st.randoms(use_true_random=True), arsenals)
    def fuzz(random, arsenal):
        asyncio.run_coroutine_threadsafe(play_round(random, arsenal), loop).result()

    await asyncio.to_thread(fuzz)
    print(f"{sum(each.total() for each in outcomes.values()):,} requests:", sum(outcomes.values(), Counter()))
    assert sent_fields == INPUT_FIELDS
    # Requests that were all turned away at the door would prove nothing.
    accepted = [name for name, seen in outcomes.items() if any(outcome.endswith("Payload") for outcome in seen)]
    assert len(accepted) > 0.8 * len(graphql_schema.mutation_type.fields)
    print("Never accepted:", sorted(graphql_schema.mutation_type.fields.keys() - accepted))
