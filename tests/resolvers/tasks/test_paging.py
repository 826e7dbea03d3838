"""Orders, cursors and offsets, against lists sorted in Python."""

import base64
import json
import random
from datetime import datetime
from itertools import pairwise, product

import pytest
from clients import at

PRIORITIES = ["LOW", "NORMAL", "HIGH", "CRITICAL", "EMERGENCY"]
TIMES = {"DUE_AT": "dueAt", "CREATED_AT": "createdAt", "UPDATED_AT": "updatedAt", "COMPLETED_AT": "completedAt"}
SORTS = ["TITLE", "PRIORITY", *TIMES]
PAGE = """query ($filter: TaskFilter, $order: TaskOrder, $first: Int! = 2, $after: String, $offset: Int) {
    tasks(filter: $filter, orderBy: $order, first: $first, after: $after, offset: $offset) {
        totalCount edges { cursor node { id } } pageInfo { hasNextPage hasPreviousPage startCursor endCursor }
    }
}"""


def ids(page):
    return [edge["node"]["id"] for edge in page["edges"]]


def sort_key(task, sort):
    if sort in TIMES:
        return task[TIMES[sort]] and datetime.fromisoformat(task[TIMES[sort]])
    return task["title"].casefold() if sort == "TITLE" else PRIORITIES.index(task["priority"])


def in_order(tasks, sort, direction, emergencyFirst):
    by_id = sorted(tasks, key=lambda task: task["id"])
    keyed = [task for task in by_id if sort_key(task, sort) is not None]
    keyed.sort(key=lambda task: sort_key(task, sort), reverse=direction == "DESC")
    ordered = keyed + [task for task in by_id if sort_key(task, sort) is None]
    return sorted(ordered, key=lambda task: emergencyFirst and task["priority"] != "EMERGENCY")


@pytest.fixture
async def board(admin):
    """Enough tasks, with enough ties, that a small page of `common` fills early and one of `rare` does not."""
    pick = random.Random(1)

    def draft(number):
        return {
            "title": pick.choice(["apple", "Apple", "BANANA", "cherry", "Éclair", "éclair", "_", "10", "9"]),
            "priority": pick.choice(PRIORITIES),
            "dueAt": pick.choice([None, "2030-01-01T00:00:00Z", "2030-01-01T00:00:00.5Z", "2030-01-01T00:30:00+01:00"]),
            "labels": ["common"] * (pick.random() < 0.8) + ["rare"] * (number % 45 == 0),
        }

    for batch in range(3):
        drafts = [draft(number) for number in range(batch * 120, batch * 120 + 120)]
        created = await admin.do("taskCreateMany", "tasks { id revision claim { id } }", tasks=drafts)
        await admin.complete(created["tasks"][batch * 15])
        await admin.complete(created["tasks"][1])
        await admin.do("taskArchive", **at(created["tasks"][2]))
    select = f"id title priority labels {' '.join(TIMES.values())}"
    tasks = (await admin.read(f"{{ tasks(first: 2000) {{ nodes {{ {select} }} }} }}"))["nodes"]
    assert len(tasks) == 357
    return tasks


@pytest.mark.parametrize("sort", SORTS)
async def test_pages_are_slices_of_the_sorted_list(admin, board, sort):
    for direction, emergency_first, label in product(["ASC", "DESC"], [False, True], [None, "common", "rare"]):
        order = {"sort": sort, "direction": direction, "emergencyFirst": emergency_first}
        tasks = in_order([task for task in board if label in (None, *task["labels"])], **order)
        expected = [task["id"] for task in tasks]
        listing = {"filter": {"labels": label and [label]}, "order": order}
        whole = await admin.read(PAGE, **listing, first=2000)
        assert ids(whole) == expected, listing

        # Pages that cross from emergencies to others, or from dated tasks to undated, and those at either end.
        kinds = [(emergency_first and t["priority"] == "EMERGENCY", sort_key(t, sort) is None) for t in tasks]
        borders = [place for place, (this, following) in enumerate(pairwise(kinds)) if this != following]
        for start in {0, 1, len(tasks) // 2, len(tasks) - 2, len(tasks), *borders}:
            page = await admin.read(PAGE, **listing, after=whole["edges"][start - 1]["cursor"] if start else None)
            assert page["edges"] == whole["edges"][start : start + 2], (listing, start)
            assert page["totalCount"] == len(tasks)
            info = page["pageInfo"]
            assert (info["hasPreviousPage"], info["hasNextPage"]) == (start > 0, start + 2 < len(tasks))
            assert await admin.read(PAGE, **listing, offset=start) == page


async def test_tasks_of_several_statuses_are_merged_in_order_of_priority(admin, board, sql):
    statuses = ["OPEN", "BLOCKED", "CANCELLED"]
    for place, status in enumerate(statuses):
        chosen = [task["id"] for task in board[place::3] if not task["completedAt"]]
        await sql.execute("UPDATE tasks SET status = $1 WHERE id = ANY($2)", status, chosen)
    tasks = (await admin.read("{ tasks(first: 2000) { nodes { id status priority } } }"))["nodes"]

    for direction, wanted in product(["ASC", "DESC"], [["BLOCKED"], ["COMPLETED", "CANCELLED"], statuses, []]):
        order = {"sort": "PRIORITY", "direction": direction, "emergencyFirst": True}
        expected = [task["id"] for task in in_order([task for task in tasks if task["status"] in wanted], **order)]
        listing, seen, after = {"filter": {"status": wanted}, "order": order, "first": 25}, [], None
        for start in range(0, len(expected) + 1, 25):
            page = await admin.read(PAGE, **listing, after=after)
            assert page == await admin.read(PAGE, **listing, offset=start)
            seen, after = seen + ids(page), page["pageInfo"]["endCursor"]
        assert seen == expected


async def test_the_default_is_20_tasks_by_title_ignoring_case(admin, board):
    page = await admin.read("{ tasks { nodes { id } pageInfo { hasNextPage } } }")
    assert page["nodes"] == [{"id": task["id"]} for task in in_order(board, "TITLE", "ASC", False)[:20]]
    assert page["pageInfo"]["hasNextPage"]


async def test_a_walk_neither_skips_nor_repeats_a_task_that_stayed_put(admin):
    tasks = {title: await admin.create(title) for title in "bcdefgh"}
    page = await admin.read(PAGE)
    await admin.do("taskArchive", **at(tasks["b"]))
    await admin.update(tasks["c"], title="a")
    await admin.update(tasks["f"], title="a")
    await admin.create("a")
    seen = []
    while page["pageInfo"]["hasNextPage"]:
        page = await admin.read(PAGE, after=page["pageInfo"]["endCursor"])
        seen += ids(page)
    assert seen == [tasks[title]["id"] for title in "degh"]


async def test_empty_pages_still_tell_what_there_is(admin, task):
    none = await admin.read(PAGE, first=0)
    assert (none["edges"], none["totalCount"], none["pageInfo"]["hasNextPage"]) == ([], 1, True)
    for offset, conditions, sort in product(
        [1, 50_000_000, 2**31 - 1], [{}, {"status": ["OPEN"]}], ["TITLE", "DUE_AT"]
    ):
        page = await admin.read(PAGE, offset=offset, filter=conditions, order={"sort": sort})
        assert (page["edges"], page["totalCount"], page["pageInfo"]["endCursor"]) == ([], 1, None)


async def test_page_arguments_that_make_no_sense_are_refused(admin, task):
    cursor = (await admin.read(PAGE))["pageInfo"]["endCursor"]
    for given in ({"first": -1}, {"offset": -1}, {"after": cursor, "offset": 0}):
        assert await admin.error_code(PAGE, **given) == "BAD_USER_INPUT"


async def test_a_cursor_from_another_order_is_refused(admin, task):
    order = {"sort": "CREATED_AT"}
    cursor = (await admin.read(PAGE, order=order))["pageInfo"]["endCursor"]
    for other in ({"sort": "UPDATED_AT"}, {"direction": "DESC"}, {"emergencyFirst": True}, {"sort": "TITLE"}):
        assert await admin.error_code(PAGE, order=order | other, after=cursor) == "BAD_USER_INPUT"
    for root in ("records(after: $c)", "attempts(taskId: 1, after: $c)", "links(taskId: 1, after: $c)"):
        query = f"query ($c: String) {{ {root} {{ totalCount }} }}"
        assert await admin.error_code(query, c=cursor) == "BAD_USER_INPUT"


def encoded(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


def decoded(cursor):
    return json.loads(base64.urlsafe_b64decode(cursor + "=="))


async def test_a_damaged_cursor_is_refused(admin, task):
    cursor = (await admin.read(PAGE))["pageInfo"]["endCursor"]
    cut = [cursor[:length] for length in range(0, len(cursor), 7)]
    for damaged in [*cut, cursor[1:], "é", "!!!!" + cursor, *map(encoded, [None, 1, "four", [], {}, [1, 2, 3, 4]])]:
        assert await admin.error_code(PAGE, after=damaged) == "BAD_USER_INPUT", damaged


async def test_a_forged_cursor_is_refused(admin):
    await admin.create(dueAt="2030-01-01T00:00:00Z")
    for sort in ("TITLE", "DUE_AT", "PRIORITY"):
        parts = decoded((await admin.read(PAGE, order={"sort": sort}))["pageInfo"]["endCursor"])
        for place, value in product(range(len(parts)), [None, True, -1, 9, 2**64, 0.5, "\0", "\ud83d", [], {}]):
            if value != parts[place]:
                forged = encoded([*parts[:place], value, *parts[place + 1 :]])
                assert await admin.error_code(PAGE, order={"sort": sort}, after=forged) == "BAD_USER_INPUT"


async def test_a_forged_cursor_in_a_mutations_answer_is_refused_before_the_write(admin, task):
    await admin.complete(task)
    info = (await admin.task(task, "activities { pageInfo { endCursor } }"))["activities"]["pageInfo"]
    name, band, key, tie = decoded(info["endCursor"])
    query = """mutation ($c: String) {
        taskCreate(input: {title: "b", idempotencyKey: "k"}) {
            ... on TaskPayload { task { activities(after: $c) { totalCount } } }
        }
    }"""
    for forged in ([name, band + 1, key, tie], [name, band, None, tie]):
        assert await admin.error_code(query, c=encoded(forged)) == "BAD_USER_INPUT"
    assert await admin.titles() == ["A task"]
