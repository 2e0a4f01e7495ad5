from collections import Counter

import pytest

from bench import nights


@pytest.mark.parametrize("first", range(0, 300, 75))
def test_simulated_nights_keep_every_promise(first):
    totals = sum((nights.play(number)[0] for number in range(first, first + 75)), Counter())

    for hazard in ("walls", "kills", "lies", "torn writes", "exit 0"):
        assert totals[hazard] > 0
    assert [promise for promise in nights.PROMISES if totals[promise]] == []
