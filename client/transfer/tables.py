"""A table's rows as issues, whichever tracker or person made it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, cast
from unicodedata import normalize

from ...domain.vocabulary import camel_case
from . import columns, spreadsheets
from .backlog import Backlog, Options, Unreadable
from .issues import Comment, DateField, Issue
from .spreadsheets import Table
from .words import TICKS

# A row's filled cells, by field.
_Cells = dict[str, list[str]]

_SEPARATORS = re.compile(r"[,;|\n]")
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
# Jira's comment: when, who and what.
_SIGNED_COMMENT = re.compile(
    r"(\d{1,4}[-/. ]\w{1,9}\.?[-/. ]\d\d(?:\d\d)?,? \d\d?:\d\d[^;\n]{0,12});([^;\n]*);(.*)", re.DOTALL
)
# Linear puts an apostrophe before more signs than a spreadsheet would run.
_LINEARS_GUARD = re.compile(r"^'(?=[<>\uff1c\uff1e≤≥≠±÷\u00d7∑√∏])")
_NOTHING = re.compile(r"none|n/?a|no|nil|[-\u2013\u2014]+", re.IGNORECASE)
# Only Asana has this heading. There a status is a custom field, which is often left as it was when work is finished.
_ENDS_BY_DATE = "sectioncolumn"
# How many comma-separated pieces of a cell may together be one title.
_LONGEST_RUN = 8
# The headings by which the first release recognised a row.
_FORMER_HEADINGS = (
    ["id", "issuekey", "key", "number", "taskid", "issueid", "ref", "no"],
    ["title", "summary", "name", "task", "taskname", "subject"],
    ["description", "body", "details"],
)


def read(text: str, backlog: Backlog, options: Options) -> list[Issue]:
    table = spreadsheets.read(text, options.columns, backlog.remarks)
    reader = _Reader(table, options)
    backlog.columns = list(dict.fromkeys(zip(map(str.strip, table.headings), reader.fields, strict=True)))
    if None in reader.fields and not {"status", "status_category", "done", "completed_at"} & {*reader.fields}:
        message = "no column is read as a status, so every task is taken to be open. --column status=HEADING names one"
        backlog.remarks.add("the header", message)
    rows = [reader.row(f"line {number}", cells) for number, cells in table.rows]
    _link(rows, reader.ids(issue for issue, _ in rows))
    return [issue for issue, _ in rows]


class _Reader:
    def __init__(self, table: Table, options: Options) -> None:
        self._table = table
        self._names = [columns.name_of(heading) for heading in table.headings]
        self.fields = columns.fields_of(table.headings, options.columns, self._filled)
        # Its ids are task numbers, which mean nothing in another workspace.
        self._is_ours = self._names == list(map(columns.name_of, spreadsheets.COLUMNS))
        self._former_places = [self._place_of(names) for names in _FORMER_HEADINGS]
        self._people = dict(self._accounts())

    def row(self, where: str, cells: list[str]) -> tuple[Issue, _Cells]:
        row: _Cells = {}
        other: _Cells = {}
        for place, (heading, field, value) in enumerate(zip(self._table.headings, self.fields, cells, strict=True)):
            if value.strip() and field:
                row.setdefault(field, []).append(value if self._is_ours else _LINEARS_GUARD.sub("", value))
            elif value.strip():
                other.setdefault(heading.strip() or f"column {place + 1}", []).append(value.strip())
        if _ENDS_BY_DATE in self._names and "completed_at" in row and "status" in row:
            other["status"] = row.pop("status")
        issue = self._issue(where, row)
        issue.other = {name: values[0] if len(values) == 1 else values for name, values in other.items()} | issue.other
        id_, title, description = ("" if place is None else cells[place] for place in self._former_places)
        issue.formerly = [(_id(id_), _fingerprint(_id(id_), title.strip() or issue.title, description))]
        return issue, row

    def ids(self, issues: Iterable[Issue]) -> dict[str, Issue]:
        """Jira and GitLab have two columns of ids, and may point at a row by either."""
        places = [place for place, name in enumerate(self._names) if name in columns.headings_of("id")]
        pairs = list(zip(issues, self._table.rows, strict=True))[::-1]
        others = {_id(line.cells[place]): issue for issue, line in pairs for place in places}
        return {id_: issue for id_, issue in (others | {issue.id: issue for issue, _ in pairs}).items() if id_}

    def _issue(self, where: str, row: _Cells) -> Issue:
        def one(field: str) -> str | None:
            return row[field][0].strip() if field in row else None

        # Each is None for text that is neither a yes nor a no. Under `done`, such text is read as a status.
        done, archived, blocked, cancelled = (_tick(one(each)) for each in ("done", "archived", "blocked", "cancelled"))
        held = "it is marked as blocked" if blocked is not False else None
        id_ = _id(one("id") or "")
        if _ROUNDED_ID.fullmatch(id_):
            advice = "Import the file as the tracker wrote it, or leave the ids out with --column id="
            raise Unreadable(f"{where}: a spreadsheet has rounded the id to {id_}. {advice}")
        title = one("title") or id_
        if not title:
            raise Unreadable(f"{where}: the title is empty. Fill it in, or delete the row.")
        description = row["description"][0] if "description" in row else None
        names = {"id": None if self._is_ours else id_, "url": one("url")}
        reference = one("payload_ref") or names["id"] or names["url"]
        return Issue(
            where,
            id_,
            title,
            fingerprints=[_fingerprint(id_, title, description)],
            description=description,
            status="cancelled" if cancelled else one("status") or (one("done") if done is None else None),
            status_category="done" if done else one("status_category"),
            held="it is ticked as done, though its status says otherwise" if done else held,
            resolution=None if one("outcome") in ("---", "Unresolved") else one("outcome"),
            archived=archived is not False,
            priority=one("priority"),
            labels=[label for text in row.get("labels", ()) for label in _members(text)],
            assignees=[text.strip() for text in row.get("assignee", ())],
            comments=[self._comment(text) for text in row.get("comments", ())],
            intent=one("intent"),
            payload_ref=reference,
            dates={cast(DateField, camel_case(field)): one(field) for field in columns.DATES},
            other={name: value for name, value in names.items() if value and value != reference}
            | _custom_fields(one("custom_fields"), where),
        )

    def _comment(self, text: str) -> Comment:
        if not (signed := _SIGNED_COMMENT.fullmatch(text)):
            return Comment(text)
        written, account, body = signed.groups()
        author = self._people.get(account)
        return Comment(body, author, written, None if author else account or None, fingerprint=text)

    def _accounts(self) -> Iterator[tuple[str, str]]:
        """A comment names its author by an id. Pairs of columns such as Reporter and Reporter Id say whose it is."""
        for place, name in enumerate(self._names):
            if (id_place := self._place_of([f"{name}id"])) is not None and name in ("assignee", "reporter", "creator"):
                yield from ((cells[id_place], cells[place]) for _, cells in self._table.rows if cells[id_place])

    def _place_of(self, names: list[str]) -> int | None:
        return next((self._names.index(name) for name in names if name in self._names), None)

    def _filled(self, place: int) -> list[str]:
        return [cells[place] for _, cells in self._table.rows if cells[place].strip()]


def _tick(text: str | None) -> bool | None:
    return False if not text or _NOTHING.fullmatch(text) else TICKS.get(text.casefold())


def _fingerprint(id_: str, title: str, description: str | None) -> str:
    """A row with no id is recognised by its title and description."""
    return title if id_ else f"{title}/{description if description and description.strip() else None}"


def _link(rows: list[tuple[Issue, _Cells]], by_id: dict[str, Issue]) -> None:
    """Rows point at each other by id or, as Asana's do, by title."""
    by_title: dict[str, list[Issue]] = {}
    for issue, _ in rows:
        by_title.setdefault(_title_key(issue.title), []).append(issue)

    def find(name: str) -> list[Issue]:
        return [by_id[_id(name)]] if _id(name) in by_id else by_title.get(_title_key(name), [])

    def named_in(texts: Iterable[str]) -> Iterator[tuple[str, list[Issue]]]:
        """A title may itself hold a separator, so the longest run of pieces that names a row is taken."""
        for text in (text for text in texts if find(text) or not _NOTHING.fullmatch(text.strip())):
            pieces = _members(text)
            while pieces:
                runs = (pieces[:length] for length in range(min(len(pieces), _LONGEST_RUN), 0, -1))
                run = next((run for run in runs if find(" ".join(run))), pieces[:1])
                yield _id(" ".join(run)), find(" ".join(run))
                pieces = pieces[len(run) :]

    latest: dict[str, Issue] = {}
    for issue, row in rows:
        for name, found in named_in(row.get("parent", ())):
            # Subtasks follow their parent, so of several with one title it is the last so far.
            parent = latest.get(_title_key(name)) if len(found) > 1 else None
            issue.parents.append((parent or found[0]).name if found else name)
        for name, found in named_in(row.get("blocked_by", ())):
            issue.blockers += [blocker.name for blocker in found if blocker is not issue] if found else [name]
        for name, found in named_in(row.get("blocks", ())):
            for dependent in (dependent for dependent in found if dependent is not issue):
                dependent.blockers.append(issue.name)
            if not found:
                issue.other.setdefault("missing dependents", []).append(name)
        latest[_title_key(issue.title)] = issue


def _title_key(text: str) -> str:
    return " ".join(_SEPARATORS.sub(" ", normalize("NFKC", text)).split())


def _id(text: str) -> str:
    # A column of numbers with gaps in it often comes back with decimals.
    return re.sub(r"^(\d+)\.0$", r"\1", normalize("NFKC", text.strip()).removeprefix("#"))


def _members(text: str) -> list[str]:
    listed = _json(text) if text.lstrip().startswith("[") else None
    members = map(str, listed) if isinstance(listed, list) else _SEPARATORS.split(text)
    return [member.strip() for member in members if member.strip()]


def _custom_fields(text: str | None, where: str) -> dict[str, Any]:
    values = _json(text or "{}")
    if not isinstance(values, dict):
        advice = "Or keep the column as text, with --column custom_fields="
        raise Unreadable(f'{where}: custom fields must be a JSON object, such as {{"size": 3}}. {advice}')
    return values


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
