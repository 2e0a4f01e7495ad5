"""The text listing is tested through the command, in tests/cli/test_search.py."""

import os

from tests.search.made_up import (
    Transcript,
    search,
)


def test_a_time_of_zero_is_null_in_json():
    path = Transcript().save_output("out.txt", "walrus")
    os.utime(path, (0, 0))

    (hit,) = search("walrus")

    assert hit["time"] is None
