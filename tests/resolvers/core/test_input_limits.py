"""The limits on single fields, and the text that they take."""

import pytest
from clients import at, holding, problem_fields

# Four bytes in UTF-8 and two units in UTF-16, and one character.
WIDE = "\U0001f600"
AWKWARD = [
    " Ünï e\u0301 \u00e9 \U0001f469\u200d\U0001f467 \u202e\u05d0\u05d1 日本語 \ufeff\uffff\U0010ffff ",
    "a\r\nb\tc\x01\x7f\u2028",
    "'\"\\ \\u0000 %s $1 :name {a,b} </script>",
    "NULL",
]


def wide_text(length):
    """Varied, so that an index entry cannot be compressed to fit."""
    return "".join(chr(0x20000 + place * 7919 % 40_000) for place in range(length))


def nested(path, value):
    name, _, rest = path.partition(".")
    inner = nested(rest, value) if rest else value
    return [inner] if name == "0" else {name: inner}


@pytest.fixture
def least_input(admin):
    async def build(mutation):
        match mutation:
            case "taskCreate":
                return {"title": "a"}
            case "taskUpdate":
                return at(await admin.create())
            case "taskClaimRelease":
                return holding(await admin.claim(await admin.create())) | {"status": "OPEN", "reason": "a"}
            case "taskComplete" | "taskClaimRenew":
                return holding(await admin.claim(await admin.create()))
            case "activityAppend":
                return {"type": "NOTE", "body": "a", "taskIds": [(await admin.create())["id"]]}
            case "activityRedact":
                return {"id": (await admin.complete(await admin.create()))["outcome"]["id"]}
            case "recordCreate":
                return {"type": "PROJECT", "name": "a"}
            case "recordUpdate":
                return at(await admin.record())
            case "customFieldRegister":
                return {"type": "TEXT"}
        return {}

    return build


@pytest.mark.parametrize(
    ("mutation", "lengths"),
    {
        "taskCreate": {"title": 500, "description": 100_000, "payloadRef": 2_000}
        | {"idempotencyKey": 255, "intent": 255, "labels.0": 255},
        "taskUpdate": {"changes.title": 500, "changes.description": 100_000, "changes.labels.0": 255},
        "taskClaimRelease": {"reason": 2_000},
        "taskComplete": {"outcome.body": 100_000},
        "activityAppend": {"body": 100_000, "sourceRefs.0": 2_000},
        "activityRedact": {"reason": 2_000},
        "recordCreate": {"name": 500, "description": 100_000, "externalRef": 255},
        "recordUpdate": {"changes.name": 500},
        "agentCreate": {"name": 500},
        "customFieldRegister": {"key": 255},
    }.items(),
)
async def test_text_is_taken_up_to_its_limit_in_characters(admin, least_input, mutation, lengths):
    for path, most in lengths.items():
        given = await least_input(mutation)
        too_long = await admin.send(mutation, **given | nested(path, WIDE * (most + 1)))
        assert problem_fields(too_long) == [path]
        assert f"{most:,}" in too_long["message"]
        unfit = ["a\0", "a\ud83d", "\ude00a"]
        for text in unfit if path.endswith(("description", "payloadRef")) else [*unfit, "", " \n\u3000"]:
            assert problem_fields(await admin.send(mutation, **given | nested(path, text))) == [path]
        await admin.do(mutation, **given | nested(path, wide_text(most)))


async def test_a_title_that_grows_when_folded_is_stored_and_found(admin):
    title = "START" + "\u0390" * 495
    await admin.create(title)
    assert await admin.titles(query=title) == await admin.titles(query="start") == [title]


async def test_lists_are_taken_up_to_their_limits(admin, task):
    links = [{"type": "PROJECT", "id": (await admin.record())["id"]} for _ in range(21)]
    words = [str(n) for n in range(51)]
    note = {"type": "NOTE", "body": "a", "taskIds": [task["id"]]}
    for mutation, given, name, too_many, path in [
        ("taskCreate", {"title": "a"}, "links", links, "links"),
        ("taskCreate", {"title": "a"}, "labels", words, "labels"),
        ("taskCreate", {"title": "a"}, "resources", words, "resources"),
        ("activityAppend", note, "sourceRefs", words, "sourceRefs"),
        ("activityAppend", note, "records", links[:20], "taskIds"),
    ]:
        assert problem_fields(await admin.send(mutation, **given, **{name: too_many})) == [path]
        await admin.do(mutation, **given, **{name: too_many[:-1]})


async def test_a_workspace_has_at_most_100_custom_fields(admin):
    for number in range(100):
        await admin.do("customFieldRegister", key=str(number), type="TEXT")
    result = await admin.send("customFieldRegister", key="more", type="TEXT")
    assert (result["code"], "100" in result["message"]) == ("INVALID_INPUT", True)


async def test_a_checkpoint_is_storable_json_of_at_most_64_kib(agent, claimed):
    largest, deep = "a" * (64 * 1024 - len('""')), []
    for _ in range(100):
        deep = [deep]
    for unfit in (largest + "a", WIDE * 20_000, deep, {"a": ["\0"]}, {"\0": 1}, ["\ud83d"]):
        assert problem_fields(await agent.send("taskClaimRenew", **holding(claimed), checkpoint=unfit)) == [
            "checkpoint"
        ]
    await agent.do("taskClaimRenew", **holding(claimed), checkpoint=largest)


async def test_all_other_text_comes_back_as_it_was_sent(admin):
    for text in AWKWARD:
        await admin.do("customFieldRegister", key=text, type="TEXT")
        fields = dict.fromkeys(["title", "description", "intent", "payloadRef"], text) | {"labels": [text]}
        values = {"customFields": {text: text}}
        created = await admin.create(**fields, **values, idempotencyKey=text)
        updated = await admin.update(await admin.create(), **fields, customFields={"set": {text: text}})
        for task in (created, updated):
            assert await admin.task(task, " ".join(fields | values)) == fields | values
        assert await admin.titles(query=text, labels=[text], intent=text, **values) == [text, text]
        await admin.update(created, title="b", description=None, labels=None, customFields=None)
        assert await admin.create(**fields, **values, idempotencyKey=text) == created

        task = await admin.change("taskClaimRenew", **holding(await admin.claim(updated)), checkpoint={text: text})
        outcome = {"body": text, "sourceRefs": [text]}
        await admin.do("taskComplete", **holding(task), outcome=outcome)
        stored = await admin.task(task, "checkpoint outcome { body sourceRefs }")
        assert stored == {"checkpoint": {text: text}, "outcome": outcome}


async def test_unstorable_text_in_a_query_is_bad_input(admin):
    for text in ("a\0", "\ud83d"):
        for root in (
            "tasks(filter: {query: $t})",
            "tasks(filter: {intent: $t})",
            "tasks(filter: {labels: [$t]})",
            "tasks(filter: {customFields: {a: $t}})",
            "tasks(after: $t)",
            "records(query: $t)",
        ):
            query = f"query ($t: String!) {{ {root} {{ totalCount }} }}"
            assert await admin.error_code(query, t=text) == "BAD_USER_INPUT"
