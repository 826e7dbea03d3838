"""Reading files, which needs no server."""

import json
from itertools import pairwise

import pytest
from claimboard.client.transfer import formats, spreadsheets
from claimboard.client.transfer.backlog import Options, Unreadable
from claimboard.domain.cycles import find_cycle
from hypothesis import given
from hypothesis import strategies as st
from transfers import bead, edges, lines, notes, places, read, tasks

SHEET = """\
ID,Title,Status,Priority,Labels,Parent,Blocked by,Due date
1,Launch,Open,High,"web, q1",,,2030-01-31
2,Café menu,Done,Low,,1,,2030-02-01
3,Announce,To do,,,,#1,
"""


def test_a_bead_keeps_its_fields_dates_and_comments():
    closed = {"status": "closed", "closed_at": "2025-01-02T03:04:05.123456789-08:00", "close_reason": "Shipped"}
    comments = [{"id": 1, "author": "Ada", "text": "Hello"}, {"id": "b", "text": "Again"}]
    backlog = read(lines(bead("a", priority=0, labels=["x"], issue_type="bug", comments=comments, notes="N", **closed)))
    expected = {"status": "COMPLETED", "priority": "CRITICAL", "labels": ["x"], "intent": "bug", "payloadRef": "a"}
    expected |= {"completedAt": "2025-01-02T11:04:05.123456+00:00", "resolution": "Shipped"}
    assert tasks(backlog)["a"].items() >= (expected | {"description": "## Notes\n\nN"}).items()
    assert notes(backlog) == ["Ada wrote:\n\nHello", "Again"]
    assert not backlog.remarks


def test_whatever_is_not_kept_is_reported_with_its_place():
    backlog = read(
        lines(
            bead("a", "gone", "b"),
            bead("b", "a"),
            bead("c", parents=["a", "b"]),
            bead("gone", status="tombstone"),
            {"_type": "memory", "key": "k"},
        )
    )
    assert edges(backlog) == ({("a", "b")}, {("c", "a")})
    assert tasks(backlog)["a"]["customFields"] == {"blocks links": ["gone"]}
    assert places(backlog, "cycle") == ["line 2 (b) → line 1 (a)"]
    assert places(backlog, "second parent") == ["line 3 (c) → b"]
    assert [places(backlog, word) for word in ("tombstone", "memory")] == [["line 4"], ["line 5"]]
    assert [task["status"] for task in map(tasks(backlog).get, "ab")] == ["OPEN", "BLOCKED"]


def test_what_is_past_a_limit_is_kept_in_a_note():
    backlog = read(lines(bead("a", title="t" * 501, description="d\0", labels=[str(n) for n in range(51)])))
    assert tasks(backlog)["t" * 500]["description"] == "d\ufffd"
    assert notes(backlog) == ["The whole title:\n\n" + "t" * 501, "More labels: 50"]


def test_a_tree_that_is_too_deep_is_cut():
    backlog = read(lines(bead("0"), *(bead(str(n), parents=[str(n - 1)]) for n in range(1, 23))))
    assert places(backlog, "20 levels") == ["line 22 (21) → line 21 (20)"]


def test_a_long_chain_is_ordered_without_recursion():
    backlog = read(lines(*(bead(str(n), str(n + 1)) for n in range(3000)), bead("3000")))
    assert all(int(first) == int(second) + 1 for first, second in pairwise(tasks(backlog)))


_ids = st.sampled_from("abcdef")


@given(
    st.fixed_dictionaries({id_: st.tuples(st.sets(_ids, max_size=2), st.sets(_ids, max_size=1)) for id_ in "abcdef"})
)
def test_any_graph_comes_out_in_order_with_no_cycle_and_every_lost_edge_reported(graph):
    backlog = read(lines(*(bead(id_, *sorted(waits), parents=parents) for id_, (waits, parents) in graph.items())))
    blockers, parents = edges(backlog)
    order = list(tasks(backlog))
    assert sorted(order) == sorted(graph)
    assert find_cycle(blockers, parents) is None
    assert all(order.index(task) > order.index(other) for task, other in blockers | parents)
    asked = [[(id_, other) for id_, both in graph.items() for other in both[kind]] for kind in (0, 1)]
    assert len(places(backlog, "cycle")) == sum(map(len, asked)) - len(blockers) - len(parents)
    assert bool(backlog.remarks) == bool(find_cycle(*asked))


def test_task_master_ids_are_local_to_their_tag_and_parent():
    subtasks = [{"id": 1, "title": "1.1"}, {"id": 2, "title": "1.2", "dependencies": [1]}]
    master = [
        {"id": 1, "title": "1", "priority": "high", "subtasks": subtasks},
        {
            "id": "2",
            "title": "2",
            "dependencies": [1],
            "subtasks": [{"id": 1, "title": "2.1", "dependencies": ["1.2"]}],
        },
    ]
    backlog = read(
        json.dumps({"master": {"tasks": master}, "next": {"tasks": [{"id": 1, "title": "other"}]}}, indent=1)
    )
    assert edges(backlog) == ({("1.2", "1.1"), ("2", "1"), ("2.1", "1.2")}, {("1.1", "1"), ("1.2", "1"), ("2.1", "2")})
    assert (tasks(backlog)["1.2"]["priority"], tasks(backlog)["other"]["labels"]) == ("HIGH", ["next"])
    assert edges(read(json.dumps({"tasks": master}))) == edges(backlog)


def test_github_issues_need_only_a_title():
    issues = [
        {"number": 1, "title": "a", "state": "CLOSED", "labels": [{"name": "bug"}], "closedAt": "2030-01-01T00:00:00Z"},
        {"number": 2, "title": "b", "state": "CLOSED", "stateReason": "NOT_PLANNED", "parent": {"number": 1}},
        {"title": "c", "closedAt": None, "comments": [{"body": "Hi", "author": {"login": "ada"}}]},
    ]
    backlog = read(json.dumps(issues))
    assert [task["status"] for task in tasks(backlog).values()] == ["COMPLETED", "CANCELLED", "OPEN"]
    assert (tasks(backlog)["a"]["labels"], edges(backlog)[1]) == (["bug"], {("b", "a")})
    assert notes(backlog) == ["ada wrote:\n\nHi"]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        SHEET.replace(",,1,,", ",,1.0,,").replace("Open", "\uff2f\uff50\uff45\uff4e"),
        SHEET.replace(",", ";").replace("web;", "web,"),
        SHEET.replace(",", "\t").replace("web\t", "web,"),
        SHEET.replace("Title", " TITLE ").replace("Blocked by", "blocked_by"),
        "Our backlog\n\n" + SHEET.replace("\n2,", "\n,,,,,,,\n\n2,"),
        SHEET.replace("2030-01-31", "31/01/2030").replace("2030-02-01", "01/02/2030"),
        SHEET.replace("2030-01-31", "1/31/30").replace("2030-02-01", "2/1/30"),
        SHEET.replace("2030-01-31", '"Jan 31, 2030"').replace("2030-02-01", "2030/02/01 01:00 GMT+1"),
    ],
)
def test_a_sheet_as_people_save_it_reads_like_a_clean_one(saved):
    clean = read(SHEET)
    assert edges(clean) == ({("Announce", "Launch")}, {("Café menu", "Launch")})
    assert tasks(clean)["Café menu"]["dueAt"] == "2030-02-01T00:00:00+00:00"
    assert tasks(read(saved)) == tasks(clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title,due\na,01/02/2030", "line 2: .* --day-first"),
        ("title,due\na,13/02/2030\nb,02/13/2030", "line 2: .* --day-first"),
        ("title,due\na,47514", "line 2: .* a number, not a date"),
        ("title,due\na,March", "line 2: .* not a date"),
        ("title,due\na,2030-01-01 09:00 XYZT", "line 2: .* not a date"),
        ("title,status\n,open", "line 2: the title is empty"),
        ("title,status\nRed, green, blue,open", "line 2: there are 4 cells under 2 headings"),
        ('title\n"a\nb', "line 2: the quotes do not match"),
        ("what,when\na,b", "line 1: no heading is one such as Title.* 'what', 'when'"),
        ('{"id": "a", "title": "a"}\n{"id": "b", "tit', "line 2, column 13: .* cut short"),
        ('{"id": "a", "title": "a"}\n\n{"id": "b"}', "line 3, title: Field required"),
        ("[1]", "item 1: expected a JSON object"),
        ('{"claimboard": 1, "workspace": {"id": "w", "customFields": []}}', "line 1: the export stops here"),
        (" \n", "empty"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause_and_the_line(text, message):
    with pytest.raises(Unreadable, match=message):
        read(text)


def test_a_task_is_recognised_however_its_accents_and_spaces_were_saved():
    (composed,), (decomposed,) = (read(f"title\n{title}").tasks for title in ("Caf\xe9 menu", "Cafe\u0301\xa0menu"))
    assert composed.fields["externalId"] == decomposed.fields["externalId"]


def test_the_order_of_a_date_and_the_encoding_can_be_named():
    data = "title,due\nCafé,01/02/2030".encode("cp1252")
    with pytest.raises(Unreadable, match=r"line 2: .* Save it as UTF-8"):
        formats.read(data, "a.csv", Options())
    assert (
        tasks(formats.read(data, "a.csv", Options(encoding="cp1252", day_first=True)))["Café"]["dueAt"][:10]
        == "2030-02-01"
    )


@given(st.text("=+-@' \t\r\n\",a", min_size=1).filter(str.strip))
def test_no_cell_starts_a_formula_and_each_reads_back(text):
    cell = spreadsheets.cell(text)
    assert not cell.lstrip().startswith(tuple("=+-@"))
    quoted = cell.replace('"', '""')
    assert tasks(read(f'title,description\na,"{quoted}"'))["a"]["description"] == text


def test_a_parent_may_be_named_by_either_of_two_ids():
    by_id = read("Summary,Issue key,Issue id,Parent\nEpic,P-1,1001,\nStory,P-2,1002,1001\n")
    by_key = read("Summary,Issue key,Issue id,Parent\nEpic,P-1,1001,\nStory,P-2,1002,P-1\n")
    assert tasks(by_id) == tasks(by_key) != tasks(read("Summary,Issue key\nEpic,P-1\nStory,P-2\n"))


def test_two_lines_that_could_be_the_header_are_both_named():
    with pytest.raises(Unreadable, match="line 1 and line 3"):
        read("Title,Q1 backlog\n\nTask,Owner\nOne,Two\n")
