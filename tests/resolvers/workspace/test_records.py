import asyncio
from uuid import uuid4

from clients import at, problem_fields

RECORDS = """query ($type: RecordType, $text: String, $all: Boolean! = false, $after: String) {
    records(type: $type, query: $text, includeArchived: $all, first: 3, after: $after) {
        nodes { name } pageInfo { hasNextPage endCursor }
    }
}"""
LINKS = """query ($task: ID, $record: ID, $all: Boolean! = false, $after: String) {
    links(taskId: $task, recordId: $record, includeArchived: $all, first: 1, after: $after) {
        nodes { task { title } record { name } } pageInfo { hasNextPage endCursor }
    }
}"""


async def walk(client, query, **variables):
    page = await client.read(query, **variables)
    more = page["pageInfo"]["hasNextPage"]
    rest = await walk(client, query, **variables | {"after": page["pageInfo"]["endCursor"]}) if more else []
    return page["nodes"] + rest


async def names(client, **variables):
    return [record["name"] for record in await walk(client, RECORDS, **variables)]


async def test_an_omitted_field_stays_and_null_clears(agent):
    record = await agent.record("Old", description="Text", externalRef="crm/1")
    changed = await agent.do("recordUpdate", **at(record), changes={"name": "New", "description": None})
    assert changed["record"] == record | {"name": "New", "description": None, "revision": 2}
    query = "query ($id: ID!) { record(id: $id) { id revision type name description externalRef archivedAt } }"
    assert await agent.read(query, id=record["id"]) == changed["record"]
    assert await names(agent, text="new") == ["New"]
    result = await agent.send("recordUpdate", **at(changed["record"]), changes={"name": None})
    assert problem_fields(result) == ["changes.name"]


async def test_of_racing_edits_at_one_revision_one_wins(agent):
    record = await agent.record()
    results = await asyncio.gather(*(agent.send("recordUpdate", **at(record), changes={"name": n}) for n in "abcdef"))
    assert sorted(result.get("currentRevision", 0) for result in results) == [0, 2, 2, 2, 2, 2]


async def test_an_unknown_record_is_not_found(agent):
    assert (await agent.send("recordArchive", id=str(uuid4()), expectedRevision=1))["code"] == "NOT_FOUND"
    assert problem_fields(await agent.send("recordArchive", id="1", expectedRevision=1)) == ["id"]


async def test_an_archived_record_is_hidden_with_no_brief_or_edits_until_restored(agent):
    query = """query ($id: ID!) {
        record(id: $id) { name } asked: record(id: $id, includeArchived: true) { name }
        brief(recordId: $id) { __typename }
    }"""
    record = (await agent.do("recordArchive", **at(await agent.record("a"))))["record"]
    assert await agent.read(query, id=record["id"]) == {"record": None, "asked": {"name": "a"}, "brief": None}
    assert (await names(agent), await names(agent, all=True)) == ([], ["a"])
    assert (await agent.send("recordUpdate", **at(record), changes={"name": "b"}))["code"] == "INVALID_STATE"
    assert (await agent.send("recordArchive", **at(record)))["code"] == "INVALID_STATE"
    record = (await agent.do("recordRestore", **at(record)))["record"]
    assert all((await agent.read(query, id=record["id"])).values())
    assert (await agent.send("recordRestore", **at(record)))["code"] == "INVALID_STATE"


async def test_records_are_ordered_by_name_and_searched_as_titles_are(agent):
    for name in ("b_c", "Ärger", "bxc", "ACME", "acme", "Acme", "100%"):
        await agent.record(name)
    contact = await agent.record("acme", "CONTACT")
    assert await names(agent) == ["100%", "ACME", "acme", "Acme", "acme", "b_c", "bxc", "Ärger"]
    for query, matching in {"%": ["100%"], "B_": ["b_c"], "äR": ["Ärger"], "\\": [], contact["id"]: ["acme"]}.items():
        assert await names(agent, text=query) == matching
    assert await names(agent, type="CONTACT", text="ACM") == ["acme"]


async def test_links_are_listed_by_task_record_or_both(agent):
    async def pairs(**variables):
        return [link["task"]["title"] + link["record"]["name"] for link in await walk(agent, LINKS, **variables)]

    x, y = [{"type": "PROJECT", "id": (await agent.record(name))["id"]} for name in "xy"]
    a, b = await agent.create("a", links=[x, y]), await agent.create("b", links=[x])
    assert await pairs(task=a["id"]) == ["ax", "ay"]
    assert await pairs(record=x["id"]) == ["ax", "bx"]
    assert await pairs(task=b["id"], record=x["id"]) == ["bx"]
    assert await pairs(task=b["id"], record=y["id"]) == await pairs(task=0) == []
    assert await agent.error_code(LINKS) == "BAD_USER_INPUT"
    await agent.do("taskArchive", **at(a))
    assert (await pairs(record=x["id"]), await pairs(record=x["id"], all=True)) == (["bx"], ["ax", "bx"])


async def test_a_cursor_among_a_tasks_links_is_refused_among_a_records(agent):
    record = await agent.record()
    await agent.create(links=[{"type": "PROJECT", "id": record["id"]}])
    cursor = (await agent.read(LINKS, task=1))["pageInfo"]["endCursor"]
    assert await agent.error_code(LINKS, record=record["id"], after=cursor) == "BAD_USER_INPUT"
