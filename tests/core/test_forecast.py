import time
from datetime import timedelta

import pytest
from freezegun import freeze_time

from tower.core import forecast, merge, times
from tower.core.quota import FIVE_HOUR, Figure

STEADY_CLIMB = {0: 40, 5: 45, 10: 50}  # One point a minute, which fills the window at 13:00.


@pytest.fixture
def clock():
    with freeze_time("2027-01-15 12:00", ignore=["_pytest.timing"]) as frozen:
        yield frozen


def climb(clock, percent_by_minute, resets_in=3 * times.HOUR):
    """Accept each figure at its minute, and return the last reading. The clock stays at that minute."""
    start = clock()
    resets_at = time.time() + resets_in
    readings = {}
    for minute, percent in percent_by_minute.items():
        clock.move_to(start + timedelta(minutes=minute))
        readings = merge.accept(readings, {FIVE_HOUR: Figure(percent, resets_at)}, time.time())
    return readings[FIVE_HOUR]


def forecast_now(reading):
    return forecast.phrase(FIVE_HOUR, reading, time.time())


def test_the_forecast_follows_the_recent_pace(clock):
    reading = climb(clock, STEADY_CLIMB)

    assert forecast_now(reading) == "at this pace, full by 13:00"


@pytest.mark.parametrize(
    "percent_by_minute",
    [
        pytest.param({0: 40, 10: 50}, id="too few readings"),
        pytest.param({0: 40, 1: 45, 2: 50}, id="too little time"),
        pytest.param({0: 50, 5: 50, 10: 50}, id="no rise"),
        pytest.param({0: 80, 5: 90, 10: 3, 15: 9}, id="too few readings since a reset"),
    ],
)
def test_there_is_no_forecast_with_too_little_to_go_on(clock, percent_by_minute):
    reading = climb(clock, percent_by_minute)

    assert forecast_now(reading) is None


def test_there_is_no_forecast_when_the_reset_comes_first(clock):
    reading = climb(clock, STEADY_CLIMB, resets_in=59 * times.MINUTE)

    assert forecast_now(reading) is None


def test_the_forecast_lapses_when_its_reading_is_over_30_minutes_old(clock):
    reading = climb(clock, STEADY_CLIMB)

    clock.tick(30 * times.MINUTE)
    assert forecast_now(reading) is not None
    clock.tick(1)
    assert forecast_now(reading) is None
