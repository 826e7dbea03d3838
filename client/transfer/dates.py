"""Dates as people and their spreadsheets spell them."""

import re
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime

from dateutil import parser

from ...domain import timestamps
from .backlog import Unreadable

# Such as 01/02/2030, where either number could be the month.
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?!\d)")
# Whatever differs between readings with these two defaults was not in the text.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))
_AS_TEXT = "In CSV, an option such as --column due_at= keeps that column as text"


class Dates:
    """Reads all of a file's dates in one order: the one that was asked for, or the only one that fits them all."""

    def __init__(self, texts: Iterable[str], day_first: bool | None) -> None:
        pairs = [(int(found[1]), int(found[3])) for found in map(_YEAR_LAST.search, texts) if found]
        could_be_day_first = all(second <= 12 for _, second in pairs)
        if day_first is None and could_be_day_first != all(first <= 12 for first, _ in pairs):
            day_first = could_be_day_first
        self._day_first = day_first

    def read(self, text: str, where: str) -> str:
        """A time with no offset is taken to be in UTC."""
        try:
            moment = self._parse(text.strip(), where)
            return timestamps.spell(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
        except (ValueError, OverflowError, parser.UnknownTimezoneWarning):
            advice = f"Write it as 2030-01-31 or 2030-01-31T09:00+01:00. {_AS_TEXT}"
            raise Unreadable(f"{where}: {text[:60]!r} is not a date that can be read. {advice}.") from None

    def _parse(self, text: str, where: str) -> datetime:
        if re.match(r"\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-][\d:]+)?)?$", text):
            return datetime.fromisoformat(text)
        if text.replace(".", "", 1).isdigit() and len(text) != len("YYYYMMDD"):
            raise Unreadable(f"{where}: {text[:60]!r} is a number, not a date. Format it as one. {_AS_TEXT}.")
        year_last = _YEAR_LAST.search(text)
        if year_last and self._day_first is None and int(year_last[1]) != int(year_last[3]):
            advice = "Pass --day-first or --month-first"
            raise Unreadable(
                f"{where}: the file does not show whether the date {text!r} is day or month first. {advice}."
            )
        day_first = bool(year_last and self._day_first)
        if year_last and int(year_last[3 if day_first else 1]) > 12:
            # dateutil would quietly swap the two.
            raise ValueError
        # In GMT+1 dateutil follows POSIX and reverses the sign, which no one who writes it means.
        text = re.sub(r"(?:GMT|UTC)(?=[+-])", "", text)
        # JavaScript follows the offset with the zone's name, in brackets.
        text = re.sub(r"(?<=[+-]\d{4}) \(.*\)$", "", text)
        with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
            (moment,) = {parser.parse(text, default=default, dayfirst=day_first) for default in _DEFAULTS}
        return moment
