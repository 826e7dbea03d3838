"""Tasks as CSV, both ways."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterator
from typing import Any
from unicodedata import normalize

from ...domain.vocabulary import Row, camel_case
from .backlog import Remarks, Unreadable
from .issues import Comment, Issue, plain

# Each column as it is written, and the other headings under which it is read. The first to be present wins.
_HEADINGS = {
    "id": "issuekey key number taskid issueid ref no",
    "title": "summary name task taskname subject",
    "description": "body details",
    "status": "state",
    "priority": "",
    "labels": "label tags tag",
    "intent": "type issuetype",
    "payload_ref": "url link",
    "parent": "parentid parenttask",
    "blocked_by": "blockedbyids blockers dependson dependencies",
    "due_at": "due duedate dueon deadline",
    "not_before": "",
    "created_at": "created createddate createdon",
    "updated_at": "updated modified lastmodified",
    "completed_at": "completeddate closedat closed resolved",
    "archived_at": "",
    "outcome": "resolution failurereason",
    "custom_fields": "",
    "comments": "comment notes note",
}
COLUMNS = [*(name for name in _HEADINGS if name != "comments"), "assignee", "team"]
_DATES = [name for name in _HEADINGS if name.endswith("_at") or name == "not_before"]
_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_SEPARATORS = re.compile(r"[,;|\n]")
# What a spreadsheet would run, behind any apostrophes: those get one more, so that taking one off is always right.
_FORMULA = r"'*(?:[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])"


def cell(value: Any) -> str:
    """A value as text that a spreadsheet will not run, and that `read` turns back."""
    if isinstance(value, list) and not any(re.search(r"^\[|[,;|\n]", str(member)) for member in value):
        value = ", ".join(map(str, value))
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value or "")
    return f"'{text}" if re.match(_FORMULA, text) else text


def read(text: str, remarks: Remarks) -> list[Issue]:
    csv.field_size_limit(sys.maxsize)
    delimiter, header_line = _find_header(text)
    headings: list[str] = []
    columns: list[str | None] = []
    id_places: list[int] = []
    known_as: dict[str, str] = {}
    issues: list[Issue] = []
    for line, cells in _rows(text, delimiter):
        where = f"line {line}"
        if line < header_line:
            remarks.add(where, "a line above the header is left out")
        elif line == header_line:
            headings, columns = cells, _columns(cells)
            id_places = [place for place, heading in enumerate(cells) if _columns([heading]) == ["id"]]
        elif cells == headings:
            remarks.add(where, "a repeat of the header is left out")
        elif any(map(str.strip, cells[len(headings) :])):
            advice = f"Put quotes around text that holds {delimiter!r}"
            raise Unreadable(f"{where}: there are {len(cells)} cells under {len(headings)} headings. {advice}.")
        else:
            row: dict[str, list[str]] = {}
            for heading, column, value in zip(headings, columns, cells, strict=False):
                if value.strip() and column:
                    row.setdefault(column, []).append(value[1:] if re.match(f"'{_FORMULA}", value) else value)
                elif value.strip():
                    remarks.add(where, f"the column {heading.strip()!r} is not kept")
            issues.append(_issue(row, where))
            known_as |= {_id(cells[place].strip()): issues[-1].id for place in id_places if place < len(cells)}
    # Jira has two columns of ids, and points at a parent by the one that is not shown.
    known_as |= {issue.id: issue.id for issue in issues}
    for issue in issues:
        for ids in (issue.parents, issue.blockers):
            ids[:] = [known_as.get(id_, id_) for id_ in ids]
    return issues


def _rows(text: str, delimiter: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        advice = 'Close each quote at the end of its cell, and write a quote within it as ""'
        raise Unreadable(f"line {line}: the quotes do not match ({error}). {advice}.") from None


def _find_header(text: str) -> tuple[str, int]:
    """The delimiter and the line that give the most known headings, a title's among them."""
    best, found, rival = 0, None, None
    headings: list[str] = []
    for delimiter in _DELIMITERS:
        for _, (line, cells) in zip(range(_ROWS_ABOVE_HEADER), _rows(text, delimiter, strict=False), strict=False):
            known = set(_columns(cells)) - {None}
            if "title" in known and len(known) > best:
                best, found, headings, rival = len(known), (delimiter, line), cells, None
            elif "title" in known and len(known) == best and found and found[0] == delimiter and cells != headings:
                rival = rival or line
    if found is None:
        raise Unreadable("no line has a heading such as Title, Summary or Name. Add a header, and save as CSV UTF-8.")
    if rival:
        raise Unreadable(f"line {found[1]} and line {rival} could each be the header. Delete or reword the other.")
    return found


def _columns(headings: list[str]) -> list[str | None]:
    """What each heading stands for. Only labels, blockers and comments may take up several columns."""
    names = [plain(heading) or heading.strip().replace("#", "number") for heading in headings]
    columns: list[str | None] = [None] * len(names)
    for column, others in _HEADINGS.items():
        places = [place for wanted in (plain(column), *others.split()) for place, n in enumerate(names) if n == wanted]
        for place in places if column in ("labels", "blocked_by", "comments") else places[:1]:
            columns[place] = column
    return columns


def _issue(row: dict[str, list[str]], where: str) -> Issue:
    def one(column: str) -> str | None:
        return row[column][0].strip() if column in row else None

    def several(column: str) -> list[str]:
        return [member for text in row.get(column, ()) for member in _members(text)]

    title, id_ = one("title"), _id(one("id") or "")
    if title is None:
        raise Unreadable(f"{where}: the title is empty. Fill it in, or delete the row.")
    description = row["description"][0] if "description" in row else None
    return Issue(
        where,
        id_,
        title,
        # Row 1 of one sheet is not row 1 of another. Without ids, a row has only its words to be known by.
        birthmark=title if id_ else f"{title}/{description}",
        description=description,
        status=one("status"),
        priority=one("priority"),
        labels=several("labels"),
        parents=[_id(parent) for parent in several("parent")],
        blockers=[_id(blocker) for blocker in several("blocked_by")],
        comments=[Comment(text) for text in row.get("comments", ())],
        resolution=one("outcome"),
        intent=one("intent"),
        payload_ref=one("payload_ref"),
        dates={camel_case(column): one(column) for column in _DATES},
        custom_fields=_custom_fields(one("custom_fields"), where),
    )


def _id(text: str) -> str:
    # A column of numbers with gaps in it often comes back with decimals.
    return re.sub(r"^(\d+)\.0$", r"\1", normalize("NFKC", text).removeprefix("#"))


def _members(text: str) -> list[str]:
    listed = _json(text) if text.lstrip().startswith("[") else None
    members = map(str, listed) if isinstance(listed, list) else _SEPARATORS.split(text)
    return [member.strip() for member in members if member.strip()]


def _custom_fields(text: str | None, where: str) -> Row | None:
    values = _json(text or "{}")
    if not isinstance(values, dict):
        raise Unreadable(f'{where}: custom fields must be a JSON object, such as {{"size": 3}}.')
    return values


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
