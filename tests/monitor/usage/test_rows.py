"""Ages, countdowns and forecasts, with the clock under the test's control."""

import time

import pytest
from freezegun import freeze_time

from tests.support.usage import drawn_table, percents, record, surveyed_account, window_named
from tower.core.times import DAY, HOUR, MINUTE
from tower.store import config


@pytest.fixture(autouse=True)
def clock():
    """Noon UTC on the day before British clocks go back."""
    with freeze_time("2026-10-24 12:00:00") as frozen:
        yield frozen


def five_hour_window():
    return window_named(surveyed_account("claude"), "five_hour")


def record_a_steady_rise():
    """Record 1% a minute up to 60%, which reaches 100% at 12:40."""
    record(five_hour=(40, 3 * HOUR), ago=20 * MINUTE)
    record(five_hour=(50, 3 * HOUR), ago=10 * MINUTE)
    record(five_hour=(60, 3 * HOUR))


def test_a_readings_age_grows_with_the_clock(clock):
    record(five_hour=(40, HOUR), ago=12)

    clock.tick(MINUTE)

    assert five_hour_window()["age_seconds"] == 72


@pytest.mark.parametrize(("age", "is_stale"), [(30 * MINUTE, False), (30 * MINUTE + 1, True)])
def test_a_reading_is_stale_after_30_minutes(clock, age, is_stale):
    record(five_hour=(40, HOUR))

    clock.tick(age)

    assert five_hour_window()["stale"] is is_stale
    assert ("stale" in drawn_table("claude")) is is_stale


@pytest.mark.parametrize(
    ("age", "warning"),
    [
        (33 * MINUTE, "stale (33 min old)"),
        (119 * MINUTE, "stale (119 min old)"),
        (2 * HOUR, "stale (2h00m old)"),
    ],
)
def test_a_stale_reading_shows_its_age(clock, age, warning):
    record(five_hour=(40, 4 * HOUR))

    clock.tick(age)

    assert warning in drawn_table("claude")


def test_the_countdown_runs_down_to_a_fixed_reset_time(clock):
    record(five_hour=(40, HOUR + 12 * MINUTE))
    assert "resets in 1h12m (13:12)" in drawn_table("claude")

    clock.tick(HOUR)

    assert "resets in 12m (13:12)" in drawn_table("claude")


def test_a_window_is_unknown_from_the_second_of_its_reset(clock):
    record(five_hour=(100, HOUR))
    clock.tick(HOUR - 1)
    assert percents(surveyed_account("claude"))["five_hour"] == 100

    clock.tick(1)

    assert percents(surveyed_account("claude"))["five_hour"] is None


def test_the_table_says_that_a_window_has_reset_in_place_of_its_figure(clock):
    record(five_hour=(100, HOUR))

    clock.tick(20 * HOUR)

    table = drawn_table("claude")
    assert "window has reset" in table
    assert "100%" not in table


def test_an_age_is_never_negative_when_the_clock_is_set_back(clock):
    record(five_hour=(40, HOUR))

    clock.tick(-30)

    assert five_hour_window()["age_seconds"] == 0


def test_a_reset_after_the_end_of_summer_time_shows_in_winter_time(monkeypatch):
    monkeypatch.setenv("TZ", "GMT0BST,M3.5.0/1,M10.5.0")  # It is now 13:00 there.
    time.tzset()

    record(seven_day=(40, DAY))

    assert "resets in 1d0h (Sun 25 Oct 12:00)" in drawn_table("claude")


def test_two_readings_are_too_few_for_a_forecast():
    record(five_hour=(40, 3 * HOUR), ago=20 * MINUTE)
    record(five_hour=(50, 3 * HOUR), ago=10 * MINUTE)

    assert "at this pace" not in drawn_table("claude")


def test_a_steady_rise_gives_a_forecast():
    record_a_steady_rise()

    assert "at this pace, full by 12:40" in drawn_table("claude")
    assert five_hour_window()["full_by"] == time.time() + 40 * MINUTE


def test_the_forecast_can_be_turned_off():
    record_a_steady_rise()

    config.write(config.user_file(), "quota.forecast", False)

    assert "at this pace" not in drawn_table("claude")
