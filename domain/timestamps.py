"""Times, spelled as PostgreSQL spells them in JSON, so a time reads the same wherever it came from.

In this spelling, comparing two times as strings compares them as times.
"""

from datetime import UTC, datetime, timedelta


def spell(moment: datetime) -> str:
    local_part = moment.astimezone(UTC).isoformat(timespec="microseconds").removesuffix("+00:00")
    return local_part.rstrip("0").removesuffix(".") + "+00:00"


def later(moment: str, seconds: float) -> str:
    return spell(datetime.fromisoformat(moment) + timedelta(seconds=seconds))
