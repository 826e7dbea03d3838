"""What trackers really export, read without a server."""

import json

import pytest
from claimboard.client.transfer import formats
from claimboard.client.transfer.backlog import Options, Unreadable
from claimboard.domain.vocabulary import TaskStatus
from transfers import bead, edges, lines, notes, places, read, tasks

JIRA = """\
Summary,Issue key,Issue id,Status,Resolution,Created,Resolved,Reporter,Reporter Id,Comment,Comment,Sprint,\
Inward issue link (Blocks),Outward issue link (Blocks)
Shave the cat,PET-1,71,Done,Won't Do,05/Jun/25 8:00 AM,09/Jun/25 8:00 AM,Ada,u1,,,,,
Buy food,PET-2,72,To Do,,05/Jun/25 8:00 AM,,Ada,u1,07/Jun/25 3:15 PM;u1;Fish; not beef,08/Jun/25 9:00 AM;u2;OK,S1,,PET-4
Feed the cat,PET-3,73,To Do,,05/Jun/25 8:00 AM,,Ada,u1,,,,PET-2,
Feed the dog,PET-4,74,To Do,,05/Jun/25 8:00 AM,,Ada,u1,,,,,
"""
LINEAR = """\
ID,Title,Status,Priority,Assignee,Created,Archived,Parent issue
PET-1,Pets,Todo,Urgent,Ada,Thu Jun 05 2025 08:00:00 GMT+0000 (GMT),,
PET-2,Cat,Backlog,No priority,,Thu Jun 05 2025 10:00:00 GMT+0200 (GMT+02:00),,PET-1
PET-3,Dog,Todo,Low,,Thu Jun 05 2025 01:00:00 GMT-0700 (Pacific Daylight Time),Tue Jul 01 2025 08:00:00 GMT+0000 (GMT),
"""
ASANA = """\
Task ID,Created At,Completed At,Name,Section/Column,Notes,Parent task,Blocked By (Dependencies)
71,2025-06-05,,Pets,This week,Both are hungry,,
72,2025-06-05,2025-06-06,"Buy fish, rice",,,Pets,
73,2025-06-05,,Cook,,,,"Buy fish, rice"
"""
GERMAN = "Schlüssel,Aufgabe,Zustand\nPET-1,Füttern,Erledigt\nPET-2,Bürsten,Offen\n"


def each(backlog, field):
    return {title: task.get(field) for title, task in tasks(backlog).items()}


def task_master(*listed):
    return read(json.dumps({"master": {"tasks": listed}}))


def test_a_rows_key_is_its_payload_reference():
    assert each(read("ID,Title\nPET-9,a"), "payloadRef") == {"a": "PET-9"}
    assert list(each(read(JIRA), "payloadRef").values()) == ["PET-1", "PET-2", "PET-3", "PET-4"]


def test_a_column_of_counts_holds_no_comments():
    backlog = read("Number,Title,Comments\n1,a,0\n2,b,12")
    assert (notes(backlog), tasks(backlog)["b"]["customFields"]) == ([], {"Comments": "12"})
    assert notes(read("Number,Title,Comments\n1,a,Hello\n2,b,12")) == ["Hello", "12"]


@pytest.mark.parametrize(
    ("status", "resolution", "expected"),
    [
        ("UNCONFIRMED", "", "OPEN"),
        ("Simmering", "", "BLOCKED"),
        ("RESOLVED", "FIXED", "COMPLETED"),
        ("RESOLVED", "DUPLICATE", "CANCELLED"),
        ("Closed", "Invalid", "CANCELLED"),
        ("Done", "Won't Do", "CANCELLED"),
        ("Closed", "Incomplete", "CANCELLED"),
        ("Closed", "No longer needed", "CANCELLED"),
        ("Closed", "Duplicate Issue", "CANCELLED"),
        ("Closed", "Duplicate detection works", "COMPLETED"),
        ("Closed", "Will not crash any more", "COMPLETED"),
        ("Closed", "Won't fix: too old", "CANCELLED"),
        ("Incomplete", "", "BLOCKED"),
        ("done?", "", "BLOCKED"),
    ],
)
def test_a_date_beside_a_status_decides_nothing(status, resolution, expected):
    task = tasks(read(f"Title,Status,Resolution,Resolved\na,{status},{resolution},2025-06-05"))["a"]
    assert (task["status"], "completedAt" in task) == (expected, expected == "COMPLETED")


def test_an_unknown_status_is_a_label_and_its_category_may_settle_it():
    backlog = read("Summary,Status,Status Category\na,Simmering,\nb,Served,Done\nc,Chopped,To Do")
    assert each(backlog, "status") == {"a": "BLOCKED", "b": "COMPLETED", "c": "OPEN"}
    assert each(backlog, "labels") == {"a": ["status:Simmering"], "b": ["status:Served"], "c": ["status:Chopped"]}
    assert places(backlog, "--status") == ["line 2"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Task,Done\na,yes\nb,no\nc,partly", ["COMPLETED", "OPEN", "BLOCKED"]),
        ("Task,Done\na,2025-06-05\nb,", ["COMPLETED", "OPEN"]),
        ("Task,Blocked,Cancelled\na,yes,\nb,no,x\nc,,", ["BLOCKED", "CANCELLED", "OPEN"]),
        ("Task,Status,Status Category\na,Waiting for vendor,In Progress\nb,Won't Ship,Done", ["BLOCKED", "CANCELLED"]),
        ("Name,Section/Column,Completed At,Status\na,,2025-06-05,In progress\nb,,,On hold", ["COMPLETED", "BLOCKED"]),
        ("Task,Blocked\na,no\nb,-\nc,N/A\nd,yes", ["OPEN", "OPEN", "OPEN", "BLOCKED"]),
        ("Task,Status,Done\na,Open,yes\nb,Done,yes", ["BLOCKED", "COMPLETED"]),
        ("<!-- Ours -->\n\n- [ ] a", ["OPEN"]),
        ("ID,Task,Depends on\n1,a,none\n2,b,-", ["OPEN", "OPEN"]),
        ("```\nTask,Hours\na,2\nTotal,2\n```", ["OPEN"]),
        ("- [x]a\n- [ x] b\n- [~] c\n- [ ] ~~d~~\n- [1](page)", ["COMPLETED", "COMPLETED", "BLOCKED", "BLOCKED"]),
    ],
)
def test_peoples_own_ways_of_marking_work_are_read(text, expected):
    assert list(each(read(text), "status").values()) == expected


@pytest.mark.parametrize(
    ("text", "words", "where"),
    [
        ("Title,Status,Resolution\na,Closed,Fixed\nb,Closed,Parked", "unknown resolution", "line 3: Parked"),
        ("Title,Estado\na,Finalizada", "--column status=", "the header"),
        ("# Pets\n\n- [ ] a\n\n[ ] b", "is text", "line 5"),
    ],
)
def test_what_may_be_misread_is_reported(text, words, where):
    assert places(read(text), words) == [where]


def test_a_name_beside_a_task_is_not_its_title():
    assert each(read("Name,Task\nAda,Feed"), "customFields") == {"Feed": {"Name": "Ada"}}


def test_linears_guarding_apostrophe_is_taken_off():
    assert each(read("Title,Description\n'<Bowl> leaks,'> Wet"), "description") == {"<Bowl> leaks": "> Wet"}


def test_a_dash_under_archived_archives_nothing():
    assert [bool(time) for time in each(read("Task,Archived\na,no\nb,-\nc,yes"), "archivedAt").values()] == [0, 0, 1]


def test_a_note_that_only_mentions_a_time_is_kept_whole():
    assert notes(read("Title,Comment\na,2nd call at 10:30; bring slides; ask Ada")) == [
        "2nd call at 10:30; bring slides; ask Ada"
    ]


def test_labels_that_are_no_list_are_refused_with_their_place():
    with pytest.raises(Unreadable, match=r"item 1.*labels"):
        read('[{"title": "a", "labels": 5}]')


def test_two_spaces_nest_an_item_under_a_numbered_one():
    assert edges(read("1. [ ] a\n  - [ ] b\n2. [ ] c")) == (set(), {("b", "a")})


def test_dashes_are_no_priority_and_an_unknown_one_is_a_label():
    backlog = read("Title,Priority\na,--\nb,P3\nc,Spicy")
    assert each(backlog, "priority") == {"a": "NORMAL", "b": "LOW", "c": "NORMAL"}
    assert each(backlog, "labels") == {"a": [], "b": [], "c": ["priority:Spicy"]}


def test_jiras_resolutions_links_and_other_columns_arrive():
    backlog = read(JIRA)
    assert list(each(backlog, "status").values()) == ["CANCELLED", "OPEN", "OPEN", "OPEN"]
    ending = {"closed at": "2025-06-09T08:00:00+00:00", "resolution": "Won't Do"}
    assert tasks(backlog)["Shave the cat"]["customFields"].items() >= ending.items()
    assert len(notes(backlog)) == 2
    assert edges(backlog) == ({("Feed the cat", "Buy food"), ("Feed the dog", "Buy food")}, set())
    assert tasks(backlog)["Buy food"]["customFields"].items() >= {"Sprint": "S1", "Issue id": "72"}.items()


def test_jiras_comments_keep_their_text_date_and_author():
    *_, (_, named), (_, unnamed) = read(JIRA).entries["activities"]
    assert (named["body"], named["createdAt"]) == ("Ada wrote:\n\nFish; not beef", "2025-06-07T15:15:00+00:00")
    assert (unnamed["body"], unnamed["sourceRefs"]) == ("OK", ["Written by u2"])


def test_linears_times_parents_and_archive_arrive():
    backlog = read(LINEAR)
    assert set(each(backlog, "createdAt").values()) == {"2025-06-05T08:00:00+00:00"}
    assert edges(backlog) == (set(), {("Cat", "Pets")})
    assert each(backlog, "priority") == {"Pets": "CRITICAL", "Cat": "NORMAL", "Dog": "LOW"}
    assert each(backlog, "labels") == {"Pets": ["assignee:Ada"], "Cat": [], "Dog": []}
    assert each(backlog, "archivedAt") == {"Pets": None, "Cat": None, "Dog": "2025-07-01T08:00:00+00:00"}


def test_asanas_notes_are_descriptions_and_its_rows_name_each_other_by_title():
    backlog = read(ASANA)
    pets = tasks(backlog)["Pets"]
    assert (pets["description"], notes(backlog)) == ("Both are hungry", [])
    assert pets["customFields"] == {"Section/Column": "This week"}
    assert edges(backlog) == ({("Cook", "Buy fish, rice")}, {("Buy fish, rice", "Pets")})
    assert each(backlog, "status") == {"Pets": "OPEN", "Buy fish, rice": "COMPLETED", "Cook": "OPEN"}


def test_githubs_rest_issues_arrive_without_its_pull_requests():
    issue = {"number": 3, "title": "a", "state": "closed", "state_reason": "not_planned", "comments": 4}
    issue |= {"url": "https://api.example.test/repos/p/q/issues/3", "html_url": "https://example.test/p/q/issues/3"}
    issue |= {"created_at": "2025-06-05T08:00:00Z", "labels": [{"name": "cat"}], "assignees": [{"login": "ada"}]}
    backlog = read(json.dumps([issue, {"number": 4, "title": "b", "state": "open", "pull_request": {}}]))
    ((_, task),) = backlog.tasks
    assert (task["status"], task["createdAt"]) == ("CANCELLED", "2025-06-05T08:00:00+00:00")
    assert (task["payloadRef"], task["labels"]) == (issue["html_url"], ["cat", "assignee:ada"])
    assert (places(backlog, "pull request"), places(backlog, "only their number")) == (["#4"], ["issue #3"])


def test_githubs_pages_may_follow_each_other():
    assert list(tasks(read('[{"number": 1, "title": "a"}][{"number": 2, "title": "b"}]'))) == ["a", "b"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
@pytest.mark.parametrize("text", ['[{"number": 1, "title": "Café"}]\r\n', "Number\tTitle\r\n1\tCafé\r\n"])
def test_a_byte_order_mark_settles_the_encoding(text, encoding):
    assert list(tasks(formats.read(f"\ufeff{text}".encode(encoding), "backlog", Options()))) == ["Café"]


def test_beads_blocked_arrives_open_only_if_a_blocker_holds_it():
    blocked = [bead("waits", "open", status="blocked"), bead("stuck", "closed", status="blocked")]
    backlog = read(lines(bead("open"), bead("closed", status="closed"), *blocked))
    assert each(backlog, "status") == {"open": "OPEN", "closed": "COMPLETED", "waits": "OPEN", "stuck": "BLOCKED"}


def test_beads_deferred_arrives_open_only_if_a_date_holds_it():
    backlog = read(lines(bead("a", status="deferred", defer_until="2999-01-01"), bead("b", status="deferred")))
    assert each(backlog, "status") == {"a": "OPEN", "b": "BLOCKED"}
    assert tasks(backlog)["a"]["notBefore"] == "2999-01-01T00:00:00+00:00"


@pytest.mark.parametrize(
    ("kind", "blockers"),
    [("blocks", ["a"]), ("conditional-blocks", ["a"]), ("waits-for", ["a", "child"]), ("related", [])],
)
def test_every_blocking_kind_of_beads_link_is_a_blocker(kind, blockers):
    linked = bead("b", dependencies=[{"depends_on_id": "a", "type": kind}])
    assert edges(read(lines(bead("a"), bead("child", parents=["a"]), linked)))[0] == {("b", id_) for id_ in blockers}


@pytest.mark.parametrize("fields", [{"issue_type": "gate"}, {"is_template": True}, {"status": "pinned"}])
def test_what_beads_never_hands_out_is_blocked(fields):
    assert each(read(lines(bead("a", **fields))), "status") == {"a": "BLOCKED"}


def test_a_task_whose_blocker_is_not_in_the_file_is_blocked_and_names_it():
    task = tasks(read("ID,Title,Blocked by\nPET-1,a,VET-5"))["a"]
    assert (task["status"], task["customFields"]) == ("BLOCKED", {"missing blockers": ["VET-5"]})


def test_task_masters_subtasks_are_held_by_a_deferred_or_finished_parent():
    backlog = task_master(
        {"id": 1, "title": "1", "status": "deferred", "subtasks": [{"id": 1, "title": "1.1", "status": "pending"}]},
        {"id": 2, "title": "2", "status": "done", "subtasks": [{"id": 1, "title": "2.1", "status": "pending"}]},
    )
    assert each(backlog, "status") == {"1": "BLOCKED", "1.1": "OPEN", "2": "COMPLETED", "2.1": "BLOCKED"}
    assert each(backlog, "deferred") == {"1": True, "1.1": None, "2": None, "2.1": None}


def test_a_task_master_subtask_waits_for_a_sibling_or_else_for_a_task():
    subtasks = [{"id": 1, "title": "5.1"}, {"id": 2, "title": "5.2", "dependencies": [1, 4]}]
    backlog = task_master(
        {"id": 1, "title": "1"}, {"id": 4, "title": "4"}, {"id": 5, "title": "5", "subtasks": subtasks}
    )
    assert edges(backlog)[0] == {("5.2", "5.1"), ("5.2", "4")}


@pytest.mark.parametrize(
    ("name", "data", "named"),
    [
        ("board.json", b'{"name": "Pets", "url": "u", "lists": [], "cards": [{"name": "a"}]}', "a Trello board"),
        ("pets.xlsx", b"PK\x03\x04\x14\x00\xff", "Excel or OpenDocument workbook"),
        ("pets.csv", b"PK\x03\x04\x14\x00\xff", "Excel or OpenDocument workbook"),
        ("pets.xls", b"\xd0\xcf\x11\xe0\xa1", "an Excel or Word file"),
        ("pets.pdf", b"%PDF-1.7", "a PDF"),
        ("beads.db", b"SQLite format 3\0", "bd export"),
        ("pets.csv", b"<!DOCTYPE html><title>Log in</title>", "a web page"),
        ("pets", b'<?xml version="1.0"?><rss/>', "XML"),
        ("pets", b"<!--\nRSS generated by JIRA\n-->\n<rss/>", "XML"),
        ("pets.yaml", b"- title: a", "YAML"),
        ("pets.json", b'{"issues": [{"key": "PET-1", "fields": {}}]}', "Jira"),
        ("pets.json", b'[{"iid": 1, "project_id": 2, "title": "a"}]', "GitLab"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_name(name, data, named):
    with pytest.raises(Unreadable, match=f"^this is .*{named}"):
        formats.read(data, name, Options())


def test_a_table_with_no_known_title_is_refused_with_its_headings():
    with pytest.raises(Unreadable, match=r"'Schlüssel', 'Aufgabe', 'Zustand'.* --column title=Aufgabe,"):
        read(GERMAN)


def test_columns_and_statuses_can_be_named():
    columns = {"id": ["Schlüssel"], "title": ["aufgabe"], "status": ["Zustand"]}
    backlog = read(GERMAN, columns=columns, statuses={"erledigt": TaskStatus.COMPLETED})
    assert each(backlog, "payloadRef") == {"Füttern": "PET-1", "Bürsten": "PET-2"}
    assert each(backlog, "status") == {"Füttern": "COMPLETED", "Bürsten": "BLOCKED"}


def test_what_is_named_wins_over_the_usual_meaning():
    backlog = read("Title,Summary,Priority\na,b,High", columns={"title": ["Summary"], "priority": [""]})
    assert each(backlog, "customFields") == {"b": {"Title": "a", "Priority": "High"}}
    assert tasks(read(JIRA, statuses={"won't do": TaskStatus.FAILED}))["Shave the cat"]["status"] == "FAILED"


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("Title,Size\na,1", {"status": ["Stage"]}, "no column 'Stage'. The headings are 'Title', 'Size'"),
        ("Title,Size\na,1", {"weight": ["Size"]}, "'weight' is not a field. The fields are id, title"),
        ('{"id": "a", "title": "a"}', {"title": ["id"]}, "--column is for CSV, and this is read as Beads"),
    ],
)
def test_a_column_that_cannot_be_used_is_refused(text, columns, message):
    with pytest.raises(Unreadable, match=message):
        read(text, columns=columns)


def test_an_id_that_a_spreadsheet_has_rounded_is_refused():
    with pytest.raises(Unreadable, match="line 2: a spreadsheet has rounded the id"):
        read("Task ID,Name\n1.2E+15,a")
