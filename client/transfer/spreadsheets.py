"""CSV, as people and their spreadsheets save it: from text to a table, and from a value to a cell."""

import csv
import io
import json
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from . import columns
from .backlog import Remarks, Unreadable

# The columns of Claimboard's own CSV export.
COLUMNS = [*columns.FIELDS[: columns.FIELDS.index("assignee") + 1], "team"]

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
# Export guards a formula with an apostrophe, and import removes it. Text that already looks guarded gets one too.
_FORMULA = r"'*(?:[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])"
_FOOTER = re.compile(r"```|(grand )?totals?:?", re.IGNORECASE)
_GUARDED = re.compile(f"'{_FORMULA}")


class Line(NamedTuple):
    number: int
    cells: list[str]


class Table(NamedTuple):
    headings: list[str]
    # Each has a cell for every heading.
    rows: list[Line]


def cell(value: Any) -> str:
    """A value as text that a spreadsheet will not run, and that is read back as it was."""
    if isinstance(value, list) and not any(re.search(r"^\[|[,;|\n]", str(member)) for member in value):
        value = ", ".join(map(str, value))
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value or "")
    return f"'{text}" if re.match(_FORMULA, text) else text


def read(text: str, chosen: Mapping[str, list[str]], remarks: Remarks) -> Table:
    csv.field_size_limit(sys.maxsize)
    delimiter, (header_line, headings) = _find_header(text, chosen)
    columns.require_chosen(headings, chosen)
    rows: list[Line] = []
    for number, cells in _lines(text, delimiter):
        where = f"line {number}"
        if number < header_line:
            remarks.add(where, "a line above the header is left out")
        elif number > header_line and cells == headings:
            remarks.add(where, "a repeat of the header is left out")
        elif any(map(str.strip, cells[len(headings) :])):
            advice = f"Put quotes around text that holds {delimiter!r}"
            raise Unreadable(f"{where}: there are {len(cells)} cells under {len(headings)} headings. {advice}.")
        elif number > header_line:
            padded = (cells + [""] * len(headings))[: len(headings)]
            rows.append(Line(number, [value[1:] if _GUARDED.match(value) else value for value in padded]))
    while rows and _FOOTER.fullmatch(next(filter(None, map(str.strip, rows[-1].cells)))):
        remarks.add(f"line {rows.pop().number}", "a total or a code fence below the table is left out")
    return Table(headings, rows)


def _lines(text: str, delimiter: str, *, strict: bool = True) -> Iterator[Line]:
    """The rows that are not empty, each with the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        advice = 'Close each quote at the end of its cell, and write a quote within it as ""'
        raise Unreadable(f"line {number}: the quotes do not match ({error}). {advice}.") from None


def _find_header(text: str, chosen: Mapping[str, list[str]]) -> tuple[str, Line]:
    """The delimiter and the line that give the most known headings, a title's among them."""
    openings = {each: list(islice(_lines(text, each, strict=False), _ROWS_ABOVE_HEADER)) for each in _DELIMITERS}
    best, found, rival = 0, None, None
    for delimiter, lines in openings.items():
        for line in lines:
            known = set(columns.fields_of(line.cells, chosen)) - {None}
            if "title" in known and len(known) > best:
                best, found, rival = len(known), (delimiter, line), None
            elif "title" in known and len(known) == best and found and found[0] == delimiter:
                rival = rival or (line.number if line.cells != found[1].cells else None)
    if found is None:
        raise _no_title(list(openings.values()), chosen)
    if rival:
        raise Unreadable(
            f"line {found[1].number} and line {rival} could each be the header. Delete or reword the other."
        )
    return found


def _no_title(readings: list[list[Line]], chosen: Mapping[str, list[str]]) -> Unreadable:
    """Names the headings of the first of the widest lines, as the likeliest delimiter cuts them."""

    def width(line: Line) -> int:
        return sum(bool(each.strip()) for each in line.cells)

    lines = max(readings, key=lambda lines: sum(width(line) - 1 for line in lines))
    header = max(lines, key=width)
    columns.require_chosen(header.cells, chosen)
    rows = [line.cells for line in lines if line.number > header.number]

    def likeness_to_titles(place: int) -> int:
        """Whether most of its values differ and are several words, or failing that, have no digits."""
        values = [cells[place] for cells in rows if place < len(cells)]
        patterns = (r"\W*[^\W\d].* \S", r"\D+$")
        fit = [sum(bool(re.match(each, value)) for value in set(values)) > len(values) / 2 for each in patterns]
        return 2 if fit[0] else fit[1]

    likely = max(range(len(header.cells)), key=likeness_to_titles)
    return Unreadable(
        f"line {header.number}: no heading is one such as Title, Summary or Name. The headings are "
        f"{columns.listed(header.cells)}. Say which holds the titles, as in "
        f"--column {shlex.quote('title=' + header.cells[likely].strip()[:60])}, or add a header. "
        "Name the status and the id in the same way, and check with --dry-run."
    )
