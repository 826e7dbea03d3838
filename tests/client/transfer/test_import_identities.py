"""What release 537131c imported is still recognised. The ids here are those that it gave, so none may change."""

import json

import pytest
from transfers import bead, lines, read

ISSUE = {"number": 1, "title": "Feed the cat"}
PAGE = "https://example.test/o/r/issues/1"
KEYED = "ID,Title,Created,Comment\nK-1,Feed the cat,2030-03-04 10:00,Half a tin\n"
COMMENTS = [{"author": "Ada", "text": "Half a tin"}]
TASK = {"id": 1, "title": "Feed the cat", "description": "Twice a day", "details": "Fish"}
TASK |= {"subtasks": [{"id": 1, "title": "Open a tin"}]}
TAG = {"tasks": [TASK], "metadata": {"created": "2030-03-04T10:00:00.123Z"}}

# A file, its source, and the ids of its tasks and then of its notes.
RELEASED = {
    "CSV": (KEYED, "CSV", ["71dedbc257655fcca779a843ef66a888-1", "454973f577d6f07e401aac8a353c547f-1"]),
    "CSV without ids": (
        "Title,Description,Comment\nFeed the cat,Twice a day,Half a tin\n",
        "CSV",
        ["35130aca9f7240ec442e7e1d027b0718-1", "9c2e4e29cd8d97154dcce9c78b0ce37c-1"],
    ),
    "CSV whose notes are now its descriptions": (
        "Name,Notes\nFeed the cat,Twice a day\n",
        "CSV",
        ["d0c6c70c3a200a1189c3ce515eebf76c-1"],
    ),
    "CSV whose title is now another column": ("Name,Task\nAda,Feed\n", "CSV", ["7e27796ed02e4dcc718e442fb161efa7-1"]),
    "Linear": ("ID,Title\nK-1,'<Bowl> leaks\n", "CSV", ["81f8868f14912209f048c62f5c1f5a43-1"]),
    "Jira": (
        "Summary,Issue key,Issue id,Comment\nFeed the cat,K-1,7,18/Mar/30 2:30 PM;u1;Half a tin\n",
        "CSV",
        ["71dedbc257655fcca779a843ef66a888-1", "430291a94b1ae1ca70557caae8277dca-1"],
    ),
    "Asana": ("Task ID,Name,Notes\n7,Feed the cat,Twice a day\n", "CSV", ["bc0c5dc50c05ca1c2e09d78d938a5a3b-1"]),
    "Beads": (
        lines(bead("k-1", title="Feed the cat", created_at="2030-03-04T10:00:00.5-08:00", comments=COMMENTS)),
        "Beads",
        ["e0ea86984fa01bd5906c81dbaf223165-1", "08c9b8499626aebd18e34f5ae13188d3-1"],
    ),
    "Beads at midnight": (
        lines(bead("k-1", title="Feed the cat", created_at="2030-03-04T00:00:00Z")),
        "Beads",
        ["682317154ff84b0c3c7e6c53519e50e6-1"],
    ),
    "gh": (
        json.dumps([ISSUE | {"url": PAGE, "comments": [{"author": {"login": "ada"}, "body": "Half a tin"}]}]),
        "GitHub",
        ["1bee3bd3f55537e0c3dc61cf63bbbf0c-1", "28f12bc652bbe477df69e55410ef9328-1"],
    ),
    "gh without URLs": (
        json.dumps([ISSUE | {"createdAt": "2030-03-04T10:00:00Z"}]),
        "GitHub",
        ["344814f9c600207f84965a82b380d834-1"],
    ),
    "REST": (
        json.dumps([ISSUE | {"url": "https://api.example.test/repos/o/r/issues/1", "html_url": PAGE}]),
        "GitHub",
        ["43074f359d937ed35766d550f07b2189-1"],
    ),
    "drafts": ('[{"title": "Feed the cat"}]', "GitHub", ["63d30054013712a23945302ee2483d71-1"]),
    "Task Master": (
        json.dumps({"master": TAG}),
        "Task Master",
        ["015c8d5cc4c129f9c93be32901f465fe-1", "8defb70213c7c28c37ecce1175056e15-1"],
    ),
}


def names(backlog):
    entries = [entry for _, entry in (*backlog.tasks, *backlog.entries["activities"])]
    return [[entry["externalId"], *entry.get("aliases", ()), *entry.get("formerIds", ())] for entry in entries]


@pytest.mark.parametrize(("text", "source", "ids"), RELEASED.values(), ids=RELEASED)
def test_every_entry_still_answers_to_its_released_id(text, source, ids):
    backlog = read(text)
    assert backlog.source == source
    for released, known in zip(ids, names(backlog), strict=True):
        assert released in known


def test_a_named_source_keeps_its_released_ids():
    task, note = names(read(KEYED, source="pets"))
    assert (task[0], note[0]) == ("338abf79cb29904936b938f05f32ab13-1", "4e2ae477ff188212bd4c431d5ffd6aba-1")
