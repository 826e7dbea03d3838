"""Every role against every query and mutation."""

from types import SimpleNamespace

import pytest
from claimboard.schema.root import graphql_schema
from clients import at, holding
from coordination import archive, ask_approval, note, team_of
from receivers import PAUSED, add_webhook, deliveries_of, queue

CALLERS = {(role, kind) for role in ("REQUESTER", "READER", "CONTRIBUTOR", "ADMIN") for kind in ("AI", "HUMAN")}


def of_role(*roles, kind=None):
    return {caller for caller in CALLERS if caller[0] in roles and kind in (None, caller[1])}


ADMINS = of_role("ADMIN")
WORKERS = of_role("CONTRIBUTOR", "ADMIN")
AUTHORS = WORKERS | of_role("REQUESTER")
READERS = WORKERS | of_role("READER")
DECIDERS = of_role("CONTRIBUTOR", "ADMIN", kind="HUMAN")
REVOKERS = ADMINS | of_role("CONTRIBUTOR", "REQUESTER", kind="HUMAN")

QUERIES = {
    "viewer": (CALLERS, "{ id }"),
    "workspace": (CALLERS, "{ id }"),
    "node": (CALLERS, '(id: "TASK") { id }'),
    "task": (CALLERS, '(id: "TASK") { id }'),
    "tasks": (CALLERS, "{ totalCount }"),
    "taskCounts": (CALLERS, "{ count }"),
    "attempts": (CALLERS, '(taskId: "TASK") { totalCount }'),
    "events": (CALLERS, "{ nodes { id } }"),
    "links": (READERS, '(taskId: "TASK") { totalCount }'),
    "brief": (READERS, '(recordId: "RECORD") { markdown }'),
    "record": (READERS, '(id: "RECORD") { id }'),
    "records": (READERS, "{ totalCount }"),
}

# Who may send each, what it acts on (see `Subjects`), and the rest of an input that would succeed.
MUTATIONS = {
    "taskCreate": (AUTHORS, None, {"title": "New"}),
    "taskCreateMany": (AUTHORS, None, {"tasks": [{"title": "New"}]}),
    "taskUpdate": (AUTHORS, "task", {"changes": {"title": "New"}}),
    "taskArchive": (WORKERS, "task", {}),
    "taskRestore": (WORKERS, "archived_task", {}),
    "taskDelete": (WORKERS, "task", {}),
    "taskClaim": (WORKERS, "task", {}),
    "taskClaimNext": (WORKERS, "queue", {}),
    "taskClaimRenew": (WORKERS, "own_claim", {}),
    "taskClaimRelease": (WORKERS, "own_claim", {"status": "OPEN", "reason": "Why"}),
    "taskComplete": (WORKERS, "own_claim", {"outcome": {"body": "Done"}}),
    "taskFail": (WORKERS, "own_claim", {"reason": "Why"}),
    "taskRequestApproval": (WORKERS, "own_claim", {"reason": "Why"}),
    "taskClaimRevoke": (REVOKERS, "anothers_claim", {"status": "CANCELLED", "reason": "Why"}),
    "taskClaimTakeOver": (ADMINS, "anothers_claim", {"reason": "Why"}),
    "taskApprove": (DECIDERS, "approval", {}),
    "taskReject": (DECIDERS, "approval", {"reason": "Why"}),
    "taskRequestChanges": (DECIDERS, "submission", {"reason": "Why"}),
    "taskAsk": (WORKERS, "own_claim", {"question": "Which?"}),
    "taskAnswer": (AUTHORS, "question", {"answer": "This"}),
    "attemptReport": (WORKERS, "own_report", {"progress": "Halfway"}),
    "activityAppend": (AUTHORS, "task_ids", {"type": "NOTE", "body": "Hello"}),
    "activityRedact": (WORKERS, "own_note", {"reason": "Why"}),
    "usageRecord": (WORKERS, "task_id", {"costUsd": "1"}),
    "attemptRedact": (WORKERS, "own_attempt", {}),
    "approvalRedact": (WORKERS, "own_approval", {}),
    "usageRedact": (WORKERS, "own_usage", {}),
    "taskRedact": (WORKERS, "task_by_id", {}),
    "recordRedact": (WORKERS, "record_by_id", {}),
    "recordCreate": (WORKERS, None, {"type": "PROJECT", "name": "New"}),
    "recordUpdate": (WORKERS, "record", {"changes": {"name": "New"}}),
    "recordArchive": (WORKERS, "record", {}),
    "recordRestore": (WORKERS, "archived_record", {}),
    "agentCreate": (ADMINS, None, {"name": "New"}),
    "agentUpdate": (ADMINS, "agent", {"changes": {"name": "New"}}),
    "agentRevoke": (ADMINS, "agent", {}),
    "agentTokenReplace": (ADMINS, "agent", {}),
    "teamCreate": (ADMINS, None, {"name": "New"}),
    "teamUpdate": (ADMINS, "team", {"changes": {"name": "New"}}),
    "customFieldRegister": (ADMINS, None, {"key": "new", "type": "TEXT"}),
    "customFieldRemove": (ADMINS, "custom_field", {}),
    "workspaceUpdate": (ADMINS, None, {"changes": {"name": "New"}}),
    "workspaceImport": (ADMINS, None, {"source": "old", "tasks": [{"externalId": "1", "title": "New"}]}),
    "webhookCreate": (ADMINS, None, PAUSED),
    "webhookUpdate": (ADMINS, "webhook", {"changes": {"types": ["TASK_CREATED"]}}),
    "webhookSecretReplace": (ADMINS, "webhook", {}),
    "webhookDelete": (ADMINS, "webhook", {}),
    "webhookRedeliver": (ADMINS, "delivery", {}),
}


class Subjects(SimpleNamespace):
    """Makes what a mutation acts on, and gives the input that names it.

    Tasks are the caller's own, and the caller is still an admin here, so only its role can be why it is refused.
    """

    async def task(self):
        return at(await self.caller.create())

    async def task_id(self):
        return {"taskId": (await self.caller.create())["id"]}

    async def task_ids(self):
        return {"taskIds": [(await self.caller.create())["id"]]}

    async def queue(self):
        return {"filter": {"ids": [(await self.caller.create())["id"]]}}

    async def archived_task(self):
        return at(await archive(self.admin, await self.caller.create()))

    async def own_claim(self):
        return holding(await self.caller.claim(await self.caller.create()))

    async def anothers_claim(self):
        claimed = await self.admin.claim(await self.caller.create())
        return {"id": claimed["id"], "claimId": claimed["claim"]["id"]}

    async def approval(self):
        return at(await ask_approval(self.admin, await self.admin.claim(await self.caller.create())))

    async def submission(self):
        return at(await self.admin.complete(await self.caller.create(review="HUMAN")))

    async def question(self):
        return at(
            await self.admin.change(
                "taskAsk", **holding(await self.admin.claim(await self.caller.create())), question="?"
            )
        )

    async def own_report(self):
        return {name: value for name, value in (await self.own_claim()).items() if name != "expectedRevision"}

    async def own_note(self):
        return {"id": (await note(self.caller, await self.caller.create()))["id"]}

    async def own_attempt(self):
        return {"id": (await self.own_claim())["claimId"]}

    async def own_approval(self):
        task = await ask_approval(self.caller, await self.caller.claim(await self.caller.create()))
        return (await self.caller.task(task, "approvals { nodes { id } }"))["approvals"]["nodes"][0]

    async def own_usage(self):
        usage = await self.caller.do("usageRecord", "task { usageEntries { nodes { id } } }", **await self.task_id())
        return usage["task"]["usageEntries"]["nodes"][0]

    async def task_by_id(self):
        return {"id": (await self.caller.create())["id"]}

    async def record_by_id(self):
        return {"id": (await self.admin.record())["id"]}

    async def record(self):
        return at(await self.admin.record())

    async def archived_record(self):
        return at((await self.admin.do("recordArchive", **await self.record()))["record"])

    async def agent(self):
        return {"id": (await self.admin.add_agent()).id}

    async def team(self):
        return {"id": await team_of(self.admin)}

    async def custom_field(self):
        await self.admin.do("customFieldRegister", key="old", type="TEXT")
        return {"key": "old"}

    async def webhook(self):
        return {"id": (await add_webhook(self.admin, **PAUSED))["id"]}

    async def delivery(self):
        webhook = await self.webhook()
        await queue(self.admin)
        return {"deliveryId": (await deliveries_of(self.admin, webhook))[0]["id"]}


def test_the_matrix_has_every_root_field():
    assert QUERIES.keys() == graphql_schema.query_type.fields.keys()
    assert MUTATIONS.keys() == graphql_schema.mutation_type.fields.keys()


@pytest.mark.parametrize(("role", "kind"), sorted(CALLERS))
async def test_a_role_may_do_what_the_matrix_says_and_a_refusal_changes_nothing(admin, role, kind):
    caller = await admin.add_agent("ADMIN", kind)
    subjects = Subjects(admin=admin, caller=caller)
    task, record = await subjects.task(), await subjects.record()
    inputs = {
        name: rest | (await getattr(subjects, subject)() if subject else {})
        for name, (_, subject, rest) in MUTATIONS.items()
    }
    await admin.do("agentUpdate", id=caller.id, changes={"role": role})

    for name, (allowed, rest) in QUERIES.items():
        query = f"{{ {name} {rest} }}".replace("TASK", task["id"]).replace("RECORD", record["id"])
        if (role, kind) in allowed:
            assert await caller.read(query), name
        else:
            assert await caller.error_code(query) == "FORBIDDEN", name

    permitted = [name for name, (allowed, _, _) in MUTATIONS.items() if (role, kind) in allowed]
    before = await admin.read("{ workspace { eventCursor } }")
    for name in MUTATIONS.keys() - permitted:
        assert (await caller.send(name, **inputs[name]))["__typename"] == "Forbidden", name
    assert await admin.read("{ workspace { eventCursor } }") == before
    for name in permitted:
        assert (await caller.send(name, **inputs[name]))["__typename"].endswith("Payload"), name
