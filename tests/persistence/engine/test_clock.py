from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from claimboard.domain import timestamps
from claimboard.persistence.engine import clock

EPOCH = 1_800_000_000


@pytest.fixture
def told(monkeypatch):
    """Given when each reading was asked for, what it read and when it arrived: the estimate at a later moment."""

    def estimate(readings, at):
        subject, moment = clock.Clock(), 0
        monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: moment))
        for asked_at, read, moment in readings:  # noqa: B007
            subject.observe(timestamps.spell(datetime.fromtimestamp(EPOCH + read, UTC)), asked_at)
        moment = at
        return (found := subject.estimate()) and round(datetime.fromisoformat(found).timestamp() - EPOCH, 3)

    return estimate


def test_it_lags_by_the_quickest_answer(told):
    assert told([(1.0, 1.004, 1.005), (1.1, 1.101, 1.4)], at=1.5) == 1.499


@pytest.mark.parametrize(("readings", "at"), [([], 1), ([(1.0, 1.05, 1.1)], 1.2), ([(1.0, 1.0, 1.001)], 500)])
def test_no_readings_slow_ones_or_old_ones_tell_nothing(told, readings, at):
    assert told(readings, at) is None


@pytest.mark.parametrize("step", [-3_600, 3_600])
def test_it_follows_a_clock_that_was_set(told, step):
    assert told([(1.0, 1.001, 1.002), (2.0, 2.001 + step, 2.002)], at=2.5) == round(2.499 + step, 3)
