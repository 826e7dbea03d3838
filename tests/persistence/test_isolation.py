"""Another workspace's things do not exist, through the API or to the serving login."""

from uuid import uuid4

import asyncpg
import pytest
from claimboard.persistence.tables import metadata
from clients import at, holding
from receivers import PAUSED, add_webhook, deliveries_of, queue
from storage import stored_rows, tenant_column

READS = """query ($id: ID!) {
    node(id: $id) { id }
    task(id: $id, includeArchived: true) { id }
    record(id: $id, includeArchived: true) { id }
    brief(recordId: $id) { markdown }
    attempts(taskId: $id) { totalCount }
    ofTask: links(taskId: $id) { totalCount nodes { task { id } } }
    ofRecord: links(recordId: $id) { totalCount nodes { task { id } } }
    events(filter: {taskId: $id}) { nodes { id } }
    ids: tasks(filter: {ids: [$id]}) { totalCount }
    assigned: tasks(filter: {assignedAgentId: $id}) { totalCount }
    owned: tasks(filter: {claimOwnerId: $id}) { totalCount }
    requested: taskCounts(filter: {requesterId: $id}) { count }
    linked: tasks(filter: {record: {type: PROJECT, id: $id}}) { nodes { id } }
}"""
SEARCHES = """query ($text: String) {
    tasks(filter: {query: $text}) { totalCount nodes { id } } records(query: $text) { totalCount nodes { id } }
}"""


@pytest.fixture
async def theirs(new_workspace):
    """Another workspace's admin, and the id of one thing of each kind there."""
    owner = await new_workspace()
    await owner.do("customFieldRegister", key="size", type="NUMBER")
    record = await owner.record("Secret")
    given = {"links": [{"type": "PROJECT", "id": record["id"]}], "assignedAgentId": owner.id, "labels": ["secret"]}
    task = await owner.claim(await owner.create("Secret", **given, customFields={"size": 1}))
    outcome = await owner.do("activityAppend", type="TASK_OUTCOME", body="Secret", taskIds=[task["id"]])
    things = {"task": task, "claim": task["claim"], "record": record, "activity": outcome["activity"]}
    things["webhook"] = await add_webhook(owner, **PAUSED)
    await queue(owner)
    (things["delivery"],) = await deliveries_of(owner, things["webhook"])
    return owner, {kind: thing["id"] for kind, thing in things.items()} | {
        "agent": owner.id,
        "workspace": owner.workspace_id,
    }


@pytest.fixture
async def serving(serving_url):
    connection = await asyncpg.connect(serving_url)
    yield connection
    await connection.close()


async def test_their_ids_read_like_ids_that_do_not_exist(admin, theirs):
    owner, ids = theirs
    absent = await admin.read(READS, id=str(uuid4()))
    unmatched = await admin.read(SEARCHES, text="nothing")
    for id_ in ids.values():
        assert (await owner.read(READS, id=id_))["node"] == {"id": id_}
        assert await admin.read(READS, id=id_) == absent
    for text in (ids["task"], ids["record"], "Secret", "#1"):
        assert await admin.read(SEARCHES, text=text) == unmatched
    assert await admin.titles() == await admin.titles(labels=["secret"]) == await admin.titles(ids=[1]) == []
    assert await admin.read("{ workspace { agents { totalCount } customFields { key } webhooks { totalCount } } }") == {
        "webhooks": {"totalCount": 0},
        "agents": {"totalCount": 1},
        "customFields": [],
    }


async def test_writes_to_their_ids_are_refused_like_those_to_ids_that_do_not_exist(admin, theirs, sql):
    owner, their_ids = theirs
    mine, held = await admin.create(), await admin.claim(await admin.create())

    def writes(ids):
        task, record = {"id": ids["task"], "expectedRevision": 2}, {"id": ids["record"], "expectedRevision": 1}
        claim, links = task | {"claimId": ids["claim"]}, [{"type": "PROJECT", "id": ids["record"]}]
        yield from [(name, task) for name in ("taskArchive", "taskRestore", "taskClaim")]
        yield from [(name, record) for name in ("recordArchive", "recordRestore")]
        yield from [(name, {"id": ids["agent"]}) for name in ("agentRevoke", "agentTokenReplace")]
        yield from [(name, {"id": ids["webhook"]}) for name in ("webhookSecretReplace", "webhookDelete")]
        yield "webhookUpdate", {"id": ids["webhook"], "changes": {"types": None}}
        yield "webhookRedeliver", {"deliveryId": ids["delivery"]}
        yield "taskUpdate", task | {"changes": {"title": "a"}}
        yield "recordUpdate", record | {"changes": {"name": "a"}}
        yield "agentUpdate", {"id": ids["agent"], "changes": {"name": "a"}}
        yield "taskClaimRenew", claim
        yield "taskClaimRenew", claim | at(held)
        yield "taskClaimRelease", claim | {"status": "OPEN", "reason": "a"}
        yield "taskComplete", claim | {"outcome": {"body": "a"}}
        yield "taskComplete", holding(held) | {"outcomeId": ids["activity"]}
        yield "activityRedact", {"id": ids["activity"], "reason": "a"}
        yield "activityAppend", {"type": "NOTE", "body": "a", "taskIds": [ids["task"]], "records": links}
        yield "taskCreate", {"title": "a", "requesterId": ids["agent"]}
        for reference in ({"links": links}, {"assignedAgentId": ids["agent"]}, {"parentId": ids["task"]}):
            yield "taskCreate", {"title": "a"} | reference
            yield "taskUpdate", at(mine) | {"changes": reference}

    before = await stored_rows(sql, owner)
    absent_ids = {kind: str(uuid4()) for kind in their_ids}
    for (mutation, foreign), (_, absent) in zip(writes(their_ids), writes(absent_ids), strict=True):
        refusal = await admin.send(mutation, **foreign)
        assert "code" in refusal
        assert refusal == await admin.send(mutation, **absent)
    assert (await admin.send("customFieldRemove", key="size"))["code"] == "NOT_FOUND"
    assert await stored_rows(sql, owner) == before


async def test_numbers_belong_to_a_workspace(admin, theirs):
    task = await admin.create("Mine")
    assert task["number"] == 1
    assert await admin.task({"id": 1}) == task


async def test_every_table_of_tenants_has_the_one_policy(sql):
    rows = await sql.fetch(
        """SELECT tablename, rowsecurity, array_remove(array_agg(qual), NULL) AS rules
        FROM pg_tables LEFT JOIN pg_policies USING (schemaname, tablename)
        WHERE schemaname = current_schema() AND tablename NOT IN ('alembic_version', 'server_login') GROUP BY 1, 2"""
    )
    assert {row["tablename"] for row in rows} == set(metadata.tables)
    for table, enabled, (rule,) in rows:
        assert enabled
        assert rule.startswith(f"({tenant_column(table)} = ( SELECT current_workspace()")


async def test_the_serving_login_sees_only_the_workspace_entered_and_only_in_that_transaction(admin, theirs, serving):
    owner, ids = theirs
    await admin.create("Secret")
    seen = " UNION ".join(f"SELECT {tenant_column(table)}::text FROM {table}" for table in metadata.tables)
    search = "SELECT search_tasks('%secret%', NULL)::text[]"
    for _ in ("never set", "set and lapsed"):
        assert (await serving.fetch(seen), await serving.fetchval(search)) == ([], [])
        async with serving.transaction():
            await serving.execute("SELECT enter_workspace($1, NULL, NULL)", owner.workspace_id)
            assert [row[0] for row in await serving.fetch(seen)] == [owner.workspace_id]
            assert await serving.fetchval(search) == [ids["task"]]


async def test_the_serving_login_cannot_write_to_another_workspace(admin, theirs, serving):
    owner, ids = theirs
    async with serving.transaction():
        await serving.execute("SELECT enter_workspace($1, NULL, NULL)", admin.workspace_id)
        assert await serving.execute("UPDATE tasks SET title = 'a' WHERE id = $1", ids["task"]) == "UPDATE 0"
        with pytest.raises(asyncpg.InsufficientPrivilegeError, match="row-level security"):
            await serving.execute("INSERT INTO custom_fields VALUES ($1, 'a', 'TEXT', '{}')", owner.workspace_id)


def test_every_key_leads_with_the_workspace():
    for table in metadata.tables.values():
        for key in (table.primary_key, *table.foreign_key_constraints):
            assert key.columns.keys()[0] == tenant_column(table.name), key.name
