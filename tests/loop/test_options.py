import math

import pytest

from tower.loop.options import Options
from tower.store.config import Config

EIGHT_O_CLOCK = 1_800_000_000


@pytest.mark.parametrize(
    ("flags", "hours"),
    [
        ({}, 12),
        ({"max_time": "off"}, math.inf),
        ({"until": "07:00"}, 23),
        ({"until": "09:00", "max_time": 7200}, 1),
    ],
)
def test_until_replaces_the_default_time_limit(flags, hours):
    options = Options.of(flags, Config(), allow_billing=False)

    assert options.deadline(EIGHT_O_CLOCK).at == EIGHT_O_CLOCK + hours * 3600


@pytest.mark.parametrize(("max_time", "seconds"), [(12 * 3600, 300), (900, 300), (90, 30)])
def test_the_wind_down_takes_five_minutes_or_a_third_of_a_shorter_run(max_time, seconds):
    deadline = Options.of({"max_time": max_time}, Config(), allow_billing=False).deadline(EIGHT_O_CLOCK)

    assert deadline.at - deadline.wind_down_at == seconds


@pytest.mark.parametrize(
    ("name", "own", "override", "in_force"),
    [
        ("leave", 30, 10, 30),
        ("leave", 10, 30, 30),
        ("leave", 30, "off", 30),
        ("pace", 0, 10, 0),
        ("pace", "off", 10, 10),
        ("max_sessions", 0, 3, 3),
        ("max_wait", None, 10**6, 10**6),
    ],
)
def test_an_override_replaces_a_default_and_cannot_loosen_a_flag(name, own, override, in_force):
    flags = {} if own is None else {name: own}

    assert getattr(Options.of(flags, Config(), False, {name: override}), name) == in_force
