import pytest

from tests.support.usage import CLAUDE
from tower.core.times import DAY
from tower.monitor.page import charts
from tower.store import quota_history

NOW = 1_800_000_000


@pytest.fixture
def points():
    """The chart of over a day of readings, one every 30 seconds. All are below 50% except for one of 99%."""
    steps = []
    for number in range(3200):
        percent = 99 if number == 1000 else number % 50
        steps.append(quota_history.Step(NOW - number * 30, CLAUDE, "five_hour", percent))
    quota_history.add(steps)
    [series] = charts.read_series(NOW)
    return series["points"]


def test_a_long_history_is_thinned(points):
    assert 200 < len(points) <= 241


def test_thinning_keeps_the_peak(points):
    assert max(percent for _, percent in points) == 99


def test_the_chart_of_the_five_hour_window_reaches_back_one_day(points):
    assert min(moment for moment, _ in points) >= NOW - DAY
