"""Filters, counts and search. test_paging.py has orders and cursors."""

from collections import Counter
from uuid import uuid4

from clients import at, holding

STATUSES = ["OPEN", "IN_PROGRESS", "BLOCKED", "AWAITING_APPROVAL", "COMPLETED", "FAILED", "REJECTED", "CANCELLED"]
PAST, FUTURE = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
FOUND = """query ($f: TaskFilter) {
    tasks(filter: $f, first: 100) { totalCount nodes { title status } }
    byPriority: tasks(filter: $f, first: 100, orderBy: {sort: PRIORITY}) { nodes { title } }
    taskCounts(filter: $f) { status count }
}"""


async def found(client, **conditions):
    """The titles that match, which every way of reading under a filter has to agree on."""
    data = await client.read(FOUND, f=conditions)
    tasks = data["tasks"]["nodes"]
    titles, statuses = {task["title"] for task in tasks}, Counter(task["status"] for task in tasks)
    assert data["tasks"]["totalCount"] == len(tasks)
    assert {task["title"] for task in data["byPriority"]["nodes"]} == titles
    assert data["taskCounts"] == [{"status": status, "count": statuses[status]} for status in STATUSES]
    return titles


async def test_false_is_the_opposite_of_true_and_null_is_no_condition(admin, agent, expire):
    team = (await admin.do("teamCreate", name="A team"))["team"]
    await admin.create("late", dueAt=PAST, assignedAgentId=agent.id)
    await admin.create("routed", dueAt=FUTURE, teamId=team["id"])
    await admin.create("part", parentId=(await admin.create("blocked", status="BLOCKED", dueAt=PAST))["id"])
    await admin.create("cancelled", status="CANCELLED", dueAt=PAST)
    await agent.complete(await admin.create("done", dueAt=PAST))
    await agent.claim(await admin.create("held"))
    await expire(await agent.claim(await admin.create("lapsed", maxAttempts=1)))
    await admin.do("taskArchive", **at(await admin.create("archived")))
    everything = {"late", "routed", "blocked", "part", "cancelled", "done", "held", "lapsed"}
    switches = {
        "unassigned": everything - {"late"},
        "routed": {"routed"},
        "hasParent": {"part"},
        "claimable": {"late", "routed", "part", "lapsed"},
        "claimExpired": {"lapsed"},
        "attemptsExhausted": {"lapsed"},
        "outstanding": everything - {"cancelled", "done"},
        "overdue": {"late", "blocked"},
    }
    for name, matching in switches.items():
        assert await found(admin, **{name: True}) == matching, name
        assert await found(admin, **{name: False}) == everything - matching, name
    others = "ids query status priority labels intent assignedAgentId claimOwnerId requesterId teamId parentId"
    nulls = dict.fromkeys([*switches, *others.split(), "dueFrom", "dueTo", "record", "customFields", "includeArchived"])
    assert await found(admin, **nulls) == await found(admin, includeArchived=False) == everything
    assert await found(admin, includeArchived=True, claimable=False) == everything - switches["claimable"] | {
        "archived"
    }
    for task in (await admin.read("{ tasks { nodes { title overdue claimable } } }"))["nodes"]:
        assert [task[name] for name in ("overdue", "claimable")] == [
            task["title"] in switches[name] for name in ("overdue", "claimable")
        ]


async def test_lists_match_any_value_except_labels_which_need_all(admin):
    a = await admin.create("a", priority="LOW", labels=["x", "y"])
    b = await admin.create("b", priority="HIGH", labels=["x"], status="BLOCKED")
    await admin.create("c", priority="EMERGENCY", labels=["X"], status="CANCELLED")
    assert await found(admin, status=["OPEN", "CANCELLED"]) == {"a", "c"}
    assert await found(admin, priority=["HIGH", "EMERGENCY", "HIGH"]) == {"b", "c"}
    assert await found(admin, ids=[a["id"], f"#{b['number']}", str(uuid4()), 99]) == {"a", "b"}
    assert await found(admin, labels=["x"]) == {"a", "b"}
    assert await found(admin, labels=["y", "x"]) == {"a"}
    assert await found(admin, labels=[]) == {"a", "b", "c"}
    for name in ("status", "priority", "ids"):
        assert await found(admin, **{name: []}) == set()


async def test_filters_combine_with_and(admin):
    wanted = {"priority": "HIGH", "labels": ["x"], "intent": "fix"}
    await admin.create("match", **wanted)
    await admin.create("other", **wanted)
    for name in wanted:
        await admin.create(f"match without {name}", **wanted | {name: None})
    assert await found(admin, query="match", **wanted | {"priority": ["HIGH"]}) == {"match"}
    assert await found(admin, status=["OPEN"], outstanding=False) == set()


async def test_assignee_owner_and_requester_are_told_apart(admin, agent, expire):
    await admin.create("assigned", assignedAgentId=agent.id)
    await admin.create("requested", requesterId=agent.id)
    await agent.claim(await admin.create("held"))
    await expire(await agent.claim(await admin.create("lapsed")))
    released = await agent.claim(await admin.create("released"))
    await agent.do("taskClaimRelease", **holding(released), status="OPEN", reason="r")
    assert await found(admin, assignedAgentId=agent.id, unassigned=False) == {"assigned"}
    assert await found(admin, requesterId=agent.id) == {"requested"}
    assert await found(admin, claimOwnerId=agent.id) == {"held", "lapsed"}


async def test_a_filter_that_makes_no_sense_is_refused(admin):
    for conditions in (
        {"unassigned": True, "assignedAgentId": admin.id},
        {"assignedAgentId": "me"},
        {"ids": ["x"]},
        {"record": {"type": "PROJECT", "id": "1"}},
        {"dueFrom": "2030-02-30"},
        {"dueTo": "2030-01-01T00:00:00Z"},
    ):
        assert await admin.error_code(FOUND, f=conditions) == "BAD_USER_INPUT"


async def test_due_dates_are_whole_utc_days_and_both_are_included(admin):
    for title, due in {
        "before": "2030-01-10T00:59:59.999999+01:00",
        "first": "2030-01-10T00:00:00Z",
        "last": "2030-01-11T23:59:59.999999Z",
        "after": "2030-01-11T19:00:00-05:00",
        "undated": None,
    }.items():
        await admin.create(title, dueAt=due)
    assert await found(admin, dueFrom="2030-01-10", dueTo="2030-01-11") == {"first", "last"}
    assert await found(admin, dueFrom="2030-01-11") == {"last", "after"}
    assert await found(admin, dueTo="2030-01-10") == {"before", "first"}
    assert await found(admin, dueFrom="0001-01-01", dueTo="9999-12-31") == {"before", "first", "last", "after"}


async def test_record_matches_direct_links_of_the_stated_type(admin):
    link = {"type": "PROJECT", "id": (await admin.record())["id"]}
    await admin.create("indirect", parentId=(await admin.create("direct", links=[link]))["id"])
    assert await found(admin, record=link) == {"direct"}
    assert await found(admin, record=link | {"type": "CONTACT"}) == set()


async def test_query_is_a_literal_case_blind_piece_of_the_title(admin):
    titles = ["100% done", "100 done", "a_b", "axb", "c:\\dir", "Straße", "ÉCOLE", "ΟΔΟΣ", "Привет", "日本語", "x.*"]
    for title in titles:
        await admin.create(title, description="only here")
    for query, matching in {
        "%": ["100% done"],
        "0% D": ["100% done"],
        "a_b": ["a_b"],
        "\\": ["c:\\dir"],
        ":\\D": ["c:\\dir"],
        ".*": ["x.*"],
        "STRASSE": ["Straße"],
        "écol": ["ÉCOLE"],
        "οδος": ["ΟΔΟΣ"],
        "ПРИВ": ["Привет"],
        "本": ["日本語"],
        " ": ["100% done", "100 done"],
        "only here": [],
        "": titles,
    }.items():
        assert await found(admin, query=query) == set(matching), query


async def test_query_also_takes_an_id_or_a_number(admin):
    task = await admin.create("first")
    await admin.create("step 1")
    assert await found(admin, query=task["id"].upper()) == await found(admin, query="#1") == {"first"}
    assert await found(admin, query="1") == {"first", "step 1"}
    assert await found(admin, query="9" * 10) == await found(admin, query="#1", status=["BLOCKED"]) == set()


async def test_search_follows_edits(admin):
    await admin.update(await admin.create("Before", labels=["old"]), title="After", labels=["new"])
    assert await found(admin, query="before") == await found(admin, labels=["old"]) == set()
    assert await found(admin, query="after", labels=["new"]) == {"After"}
