import asyncio

import pytest
from clients import at, problem_fields

FITTING = {"TEXT": "", "NUMBER": 1.5, "BOOLEAN": False, "DATE": "2028-02-29", "SELECT": "a", "MULTI_SELECT": ["b", "a"]}
MISFITS = {
    "TEXT": [1, None, ["a"]],
    "NUMBER": ["1", True, None],
    "BOOLEAN": [0, "true"],
    "DATE": ["2030-02-29", "20300101", "2030-01-01T00:00:00Z", 20300101],
    "SELECT": ["c", ["a"], {"a": 1}],
    "MULTI_SELECT": ["a", ["c"], ["a", "a"], [["a"]], {"a": 1}],
}


@pytest.fixture
async def admin(admin):
    """With one field of each type, whose key is the type's name."""
    for kind in FITTING:
        await admin.do("customFieldRegister", key=kind, type=kind, options=["a", "b"] if "SELECT" in kind else None)
    return admin


async def test_values_that_fit_are_kept(admin):
    task = await admin.create(customFields=FITTING)
    assert task["customFields"] == (await admin.task(task))["customFields"] == FITTING


async def test_values_must_be_registered_and_fit_their_type(admin, task):
    for key, misfits in (MISFITS | {"unknown": [1]}).items():
        for value in misfits:
            result = await admin.send("taskCreate", title="a", customFields={key: value})
            assert problem_fields(result) == [f"customFields.{key}"]
            result = await admin.send("taskUpdate", **at(task), changes={"customFields": {"set": {key: value}}})
            assert problem_fields(result) == [f"changes.customFields.set.{key}"]


async def test_custom_fields_are_an_object(admin):
    for value in ([], "a", 0, False):
        assert problem_fields(await admin.send("taskCreate", title="a", customFields=value)) == ["customFields"]


async def test_a_patch_touches_only_the_keys_named(admin):
    task = await admin.create(customFields={"TEXT": "a", "NUMBER": 1, "BOOLEAN": True})
    task = await admin.update(task, customFields={"set": {"NUMBER": 2, "SELECT": "b"}, "remove": ["TEXT", "DATE"]})
    task = await admin.update(task, customFields={})
    assert (await admin.task(task))["customFields"] == {"NUMBER": 2, "BOOLEAN": True, "SELECT": "b"}
    assert (await admin.update(task, customFields=None))["customFields"] == {}


async def test_a_patch_names_each_key_once_and_removes_only_known_keys(admin, task):
    for patch in ({"set": {"TEXT": "a"}, "remove": ["TEXT"]}, {"remove": ["unknown"]}):
        result = await admin.send("taskUpdate", **at(task), changes={"customFields": patch})
        assert problem_fields(result) == ["changes.customFields.remove.0"]


async def test_any_number_that_was_accepted_survives_later_patches_and_is_found(admin):
    for number in (2**63 - 1, -(2**63), 1e19, -1e19, 1e300, 5e-324, 0.1):
        task = await admin.create(str(number), customFields={"NUMBER": number})
        task = await admin.update(task, customFields={"set": {"TEXT": "a"}})
        assert (await admin.task(task))["customFields"]["NUMBER"] == number
        assert await admin.titles(customFields={"NUMBER": number}) == [str(number)]


async def test_the_limit_on_size_counts_what_the_task_already_holds(admin):
    await admin.do("customFieldRegister", key="more", type="TEXT")
    task = await admin.create(customFields={"TEXT": "a" * 40_000})
    result = await admin.send("taskUpdate", **at(task), changes={"customFields": {"set": {"more": "a" * 40_000}}})
    assert problem_fields(result) == ["changes.customFields"]


async def test_the_filter_is_equality_on_every_field_named(admin):
    long = "x" * 300
    await admin.create("one", customFields={"NUMBER": 1, "BOOLEAN": True, "TEXT": long + "1"})
    two = await admin.create("two", customFields={"NUMBER": 1.0, "BOOLEAN": False, "TEXT": long + "2"})
    await admin.create("unset")
    assert await admin.titles(customFields={"NUMBER": 1}) == ["one", "two"]
    assert await admin.titles(customFields={"NUMBER": 1.0, "BOOLEAN": False}) == ["two"]
    assert await admin.titles(customFields={"TEXT": long + "1"}) == ["one"]
    assert await admin.titles(customFields={"TEXT": long}) == []
    assert await admin.titles(customFields={}) == ["one", "two", "unset"]
    await admin.update(two, customFields={"set": {"NUMBER": 2}})
    assert [await admin.titles(customFields={"NUMBER": n}) for n in (1, 2)] == [["one"], ["two"]]


async def test_the_filter_takes_only_registered_scalar_fields(admin):
    for root in ("tasks(filter: $f) { totalCount }", "taskCounts(filter: $f) { count }"):
        for values in ({"unknown": 1}, {"MULTI_SELECT": ["a"]}, {"NUMBER": "1"}, {"TEXT": None}, ["TEXT"]):
            code = await admin.error_code(f"query ($f: TaskFilter) {{ {root} }}", f={"customFields": values})
            assert code == "BAD_USER_INPUT"


async def test_an_unset_variable_within_json_is_left_out(admin):
    query = """mutation ($text: JSON, $choice: JSON, $number: JSON) {
        taskCreate(input: {title: "a", idempotencyKey: "k", customFields: {TEXT: $text, NUMBER: $number}}) {
            ... on TaskPayload { task { customFields } }
        }
        listed: taskCreate(input: {title: "a", idempotencyKey: "l", customFields: {MULTI_SELECT: [$choice]}}) {
            ... on InvalidInput { problems { field } }
        }
    }"""
    assert await admin.read(query, number=1) == {
        "taskCreate": {"task": {"customFields": {"NUMBER": 1}}},
        "listed": {"problems": [{"field": "customFields.MULTI_SELECT"}]},
    }


async def test_a_key_is_registered_once_even_in_a_race(admin):
    results = await asyncio.gather(*(admin.send("customFieldRegister", key="size", type="TEXT") for _ in range(4)))
    assert sorted(result["__typename"] for result in results) == ["CustomFieldPayload", *["InvalidInput"] * 3]


async def test_options_are_for_select_fields_only(admin):
    for kind, options in (("SELECT", None), ("MULTI_SELECT", []), ("TEXT", ["a"])):
        assert problem_fields(await admin.send("customFieldRegister", key="k", type=kind, options=options)) == [
            "options"
        ]


async def test_a_removed_field_cannot_be_set_and_its_values_stay_until_removed(admin):
    task = await admin.create(customFields={"TEXT": "a"})
    await admin.do("customFieldRemove", key="TEXT")
    listed = (await admin.read("{ workspace { customFields { key } } }"))["customFields"]
    assert [field["key"] for field in listed] == sorted(FITTING.keys() - {"TEXT"})
    assert (await admin.send("customFieldRemove", key="TEXT"))["code"] == "NOT_FOUND"
    assert problem_fields(await admin.send("taskCreate", title="a", customFields={"TEXT": "a"}))
    task = await admin.update(task, customFields={"set": {"NUMBER": 1}})
    assert task["customFields"] == {"TEXT": "a", "NUMBER": 1}
    assert (await admin.update(task, customFields={"remove": ["TEXT"]}))["customFields"] == {"NUMBER": 1}
