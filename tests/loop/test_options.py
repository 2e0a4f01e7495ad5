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
