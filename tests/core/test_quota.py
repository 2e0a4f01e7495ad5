import time

import pytest
from freezegun import freeze_time

from tower.core import quota, times
from tower.core.quota import FIVE_HOUR, SEVEN_DAY, Reading, Refusal

NOW = 1_800_000_000
RESET = NOW + 10_000
REFUSAL = Refusal(FIVE_HOUR, resets_at=RESET, seen_at=NOW)


def test_a_later_reading_with_room_disproves_a_refusal():
    readings = {FIVE_HOUR: Reading(2, RESET, seen_at=NOW + 60)}

    assert quota.refusals_in_force([REFUSAL], readings) == []


@pytest.mark.parametrize(
    "readings",
    [
        pytest.param({FIVE_HOUR: Reading(97, RESET, seen_at=NOW)}, id="came with the refusal"),
        pytest.param({FIVE_HOUR: Reading(100, RESET, seen_at=NOW + 60)}, id="is still full"),
        pytest.param({SEVEN_DAY: Reading(2, RESET, seen_at=NOW + 60)}, id="is of another window"),
    ],
)
def test_any_other_reading_leaves_a_refusal_standing(readings):
    assert quota.refusals_in_force([REFUSAL], readings) == [REFUSAL]


@pytest.mark.parametrize(
    ("window", "period"),
    [("five_hour", FIVE_HOUR), ("seven_day", SEVEN_DAY), (quota.model_window("Fable"), SEVEN_DAY)],
)
def test_each_window_has_one_of_the_two_periods(window, period):
    assert quota.period_of(window) == period


def test_an_unknown_window_has_no_period():
    with pytest.raises(ValueError, match="five_hours"):
        quota.period_of("five_hours")


@pytest.mark.parametrize("table", [quota.LABELS, quota.LENGTHS])
def test_every_period_has_a_label_and_a_length(table):
    assert tuple(table) == quota.PERIODS


@pytest.mark.parametrize(
    ("window", "lifetime"),
    [(FIVE_HOUR, 5 * times.HOUR), (SEVEN_DAY, 7 * times.DAY), ("seven_day:fable", 7 * times.DAY)],
)
def test_a_reading_with_no_reset_time_holds_for_one_period(window, lifetime):
    with freeze_time("2027-01-15 12:00") as clock:
        readings = {window: Reading(50, resets_at=None, seen_at=time.time())}

        clock.tick(lifetime - 1)
        assert quota.current(readings, time.time()) == readings
        clock.tick(1)
        assert quota.current(readings, time.time()) == {}
