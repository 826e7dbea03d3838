"""Managing webhooks, and who may see them."""

import asyncio

import pytest
from claimboard.domain import limits
from clients import problem_fields
from receivers import PAUSED, WEBHOOK, add_webhook, deliveries_of, queue
from storage import stored_rows

LISTED = "{ workspace { webhooks { nodes { id } } } }"
NODE = "query ($id: ID!) { node(id: $id) { __typename ... on Webhook { url } ... on WebhookDelivery { payload } } }"


@pytest.fixture
async def webhook(admin):
    return await add_webhook(admin, **PAUSED)


async def test_a_secret_is_shown_once_and_kept_in_no_receipt(admin, sql):
    created = await admin.do("webhookCreate", WEBHOOK, **PAUSED, idempotencyKey="create")
    replace = {"id": created["webhook"]["id"], "idempotencyKey": "replace"}
    replaced = await admin.do("webhookSecretReplace", WEBHOOK, **replace)
    assert created["secret"].startswith("whsec_")
    replay = {"replayed": True, "secret": None}
    assert await admin.do("webhookCreate", WEBHOOK, **PAUSED, idempotencyKey="create") == created | replay
    assert await admin.do("webhookSecretReplace", WEBHOOK, **replace) == replaced | replay
    stored = await stored_rows(sql, admin)
    assert (stored.count(created["secret"]), stored.count(replaced["secret"])) == (0, 1)


async def test_an_update_keeps_what_is_omitted_and_null_types_means_all(admin, webhook):
    async def update(**changes):
        result = await admin.do("webhookUpdate", WEBHOOK, id=webhook["id"], changes=changes)
        assert result["secret"] is None
        return result["webhook"]["url"], result["webhook"]["types"]

    assert await update(types=["TASK_FAILED", "TASK_FAILED"]) == (PAUSED["url"], ["TASK_FAILED"])
    assert await update(url="https://other.invalid") == ("https://other.invalid", ["TASK_FAILED"])
    assert await update(types=None) == await update() == ("https://other.invalid", None)
    refused = await admin.send("webhookUpdate", id=webhook["id"], changes={"url": None, "enabled": None, "types": []})
    assert sorted(problem_fields(refused)) == ["changes.enabled", "changes.types", "changes.url"]


async def test_a_url_must_be_plain_http(admin):
    hosts = ["", "a b.invalid", "a.invalid\n", "a.invalid:0", "a.invalid:99999", "[", "me:pw@a.invalid", "a.invalid/\0"]
    for url in ["", "a.invalid", "ftp://a.invalid", "http://a.invalid/" + "a" * 2000, *(f"http://{h}" for h in hosts)]:
        assert problem_fields(await admin.send("webhookCreate", url=url, enabled=False)) == ["url"], url


async def test_racing_creations_stop_at_the_limit(admin):
    results = await asyncio.gather(*(admin.send("webhookCreate", **PAUSED) for _ in range(limits.WEBHOOKS + 3)))
    refusals = [result["message"] for result in results if "code" in result]
    assert len(refusals) == 3
    assert all(f"limit of {limits.WEBHOOKS} webhooks" in message for message in refusals)


async def test_deletion_reaches_replays(admin, sql):
    webhook = await add_webhook(admin, **PAUSED, idempotencyKey="create")
    await queue(admin)
    (delivery,) = await deliveries_of(admin, webhook)
    for _ in ("first", "replayed"):
        deleted = await admin.do("webhookDelete", "deletedId", id=webhook["id"], idempotencyKey="delete")
        assert deleted["deletedId"] == webhook["id"]
    assert (await admin.do("webhookCreate", WEBHOOK, **PAUSED, idempotencyKey="create"))["webhook"] is None
    assert (await admin.send("webhookRedeliver", deliveryId=delivery["id"]))["code"] == "NOT_FOUND"
    assert await admin.read(LISTED) == {"webhooks": {"nodes": []}}
    assert PAUSED["url"] not in await stored_rows(sql, admin)


async def test_each_change_has_its_event(admin, webhook):
    await queue(admin)
    await admin.do("webhookUpdate", id=webhook["id"], changes=PAUSED | {"types": ["TASK_CREATED"]})
    await admin.do("webhookSecretReplace", id=webhook["id"])
    await admin.do("webhookRedeliver", deliveryId=(await deliveries_of(admin, webhook))[0]["id"])
    await admin.do("webhookDelete", id=webhook["id"])
    events = (await admin.read("{ events { nodes { type subjectId changedFields } } }"))["nodes"]
    assert [(event["type"], event["changedFields"]) for event in events if event["subjectId"] == webhook["id"]] == [
        ("WEBHOOK_CREATED", []),
        ("WEBHOOK_UPDATED", ["types"]),
        ("WEBHOOK_SECRET_REPLACED", []),
        ("WEBHOOK_REDELIVERY_REQUESTED", []),
        ("WEBHOOK_DELETED", []),
    ]


@pytest.mark.parametrize("role", ["REQUESTER", "READER", "CONTRIBUTOR"])
async def test_only_admins_see_webhooks_and_deliveries(admin, webhook, role):
    await queue(admin)
    (delivery,) = await deliveries_of(admin, webhook)
    other = await admin.add_agent(role, "HUMAN")
    assert await admin.read(LISTED) == {"webhooks": {"nodes": [{"id": webhook["id"]}]}}
    assert await other.error_code(LISTED) == "FORBIDDEN"
    for type_name, thing in [("Webhook", webhook), ("WebhookDelivery", delivery)]:
        assert (await admin.read(NODE, id=thing["id"]))["__typename"] == type_name
        assert await other.read(NODE, id=thing["id"]) is None


async def test_the_log_is_paged_newest_first(admin):
    webhook = await add_webhook(admin, **PAUSED, types=["TASK_CREATED"])
    tasks = [await admin.create() for _ in range(3)]
    await queue(admin)
    query = """query ($after: String) { workspace { webhooks { nodes { deliveries(first: 2, after: $after) {
        totalCount nodes { payload webhook { id } } pageInfo { endCursor }
    } } } } }"""
    seen, after = [], None
    for _ in range(2):
        page = (await admin.read(query, after=after))["webhooks"]["nodes"][0]["deliveries"]
        seen, after = seen + page["nodes"], page["pageInfo"]["endCursor"]
        assert page["totalCount"] == 3
    assert [delivery["payload"]["data"]["taskId"] for delivery in reversed(seen)] == [task["id"] for task in tasks]
    assert {delivery["webhook"]["id"] for delivery in seen} == {webhook["id"]}
