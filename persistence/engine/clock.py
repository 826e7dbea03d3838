"""The database's clock, told from its recent readings without asking for another."""

import math
import time
from datetime import UTC, datetime

from ...domain import timestamps

# How far two clocks can drift apart in a second.
_DRIFT = 1e-4
_MOST_LAG_SECONDS = 0.02


class Clock:
    def __init__(self) -> None:
        # The least and the most by which it can be ahead of this process's monotonic clock, and as of when.
        self._least, self._most, self._as_of = -math.inf, math.inf, 0.0

    def observe(self, reading: str, asked_at: float) -> None:
        """The database gave `reading` at some moment between `asked_at` and now."""
        now, seconds = time.monotonic(), datetime.fromisoformat(reading).timestamp()
        known_least, known_most = self._bounds(now)
        least, most = max(known_least, seconds - now), min(known_most, seconds - asked_at)
        # Readings disagree only if the clock has been set.
        self._least, self._most = (least, most) if least <= most else (seconds - now, seconds - asked_at)
        self._as_of = now

    def estimate(self) -> str | None:
        """The database's time, or up to 20 ms earlier. None if the readings do not tell it that closely."""
        now = time.monotonic()
        least, most = self._bounds(now)
        return timestamps.spell(datetime.fromtimestamp(now + least, UTC)) if most - least <= _MOST_LAG_SECONDS else None

    def _bounds(self, now: float) -> tuple[float, float]:
        drift = (now - self._as_of) * _DRIFT
        return self._least - drift, self._most + drift
