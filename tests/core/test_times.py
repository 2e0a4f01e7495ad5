import time

import pytest
from freezegun import freeze_time

from tower.core import times

NOON = 1_800_014_400  # 2027-01-15 12:00 UTC, a Friday.


@pytest.fixture
def in_london(monkeypatch):
    """Use a time zone whose clocks go forward on 28 March 2027 and back on 31 October, both at 01:00 UTC."""
    monkeypatch.setenv("TZ", "GMT0BST,M3.5.0/1,M10.5.0")
    time.tzset()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (NOON, NOON),
        ("2027-01-15T12:00:00Z", NOON),
        ("2027-01-15T12:00:00", NOON),
        ("2027-01-15T14:00:00+02:00", NOON),
        ("2027-01-15T12:00:00.5Z", NOON + 0.5),
        ("2027-01-15T12:00:00.250000001Z", NOON + 0.25),
    ],
)
def test_a_time_is_read_from_a_number_or_from_iso_text(value, expected):
    assert times.parse(value) == expected


@pytest.mark.parametrize("value", [None, True, 0, -1, NOON * 1000, float("nan"), "", "soon"])
def test_anything_else_is_not_a_time(value):
    assert times.parse(value) is None


def test_a_countdown_uses_smaller_units_as_it_runs_out_and_stops_at_zero():
    resets_at = times.parse("2027-01-17T15:00:00Z")
    expected_at = {
        "2027-01-15 12:00:00": "2d3h",
        "2027-01-17 13:55:00": "1h05m",
        "2027-01-17 14:48:00": "12m",
        "2027-01-17 14:59:15": "45s",
        "2027-01-17 15:10:00": "0s",
    }
    with freeze_time() as clock:
        for now, expected in expected_at.items():
            clock.move_to(now)
            assert times.span(resets_at - time.time()) == expected


def test_a_time_names_its_day_until_it_is_under_12_hours_away():
    with freeze_time("2027-01-15 00:00") as clock:
        assert times.clock(NOON, time.time()) == "Fri 15 Jan 12:00"
        clock.tick(1)
        assert times.clock(NOON, time.time()) == "12:00"


def test_a_time_after_the_clocks_go_forward_is_shown_in_the_new_offset(in_london):
    with freeze_time("2027-03-28 00:30"):
        assert times.clock(time.time() + times.HOUR, time.time()) == "02:30"


def test_both_of_the_hours_that_repeat_when_the_clocks_go_back_are_stored_exactly(in_london):
    first = times.parse("2027-10-31T00:30:00Z")
    second = first + times.HOUR

    assert times.iso(first) == "2027-10-31T01:30:00+01:00"
    assert times.iso(second) == "2027-10-31T01:30:00+00:00"
