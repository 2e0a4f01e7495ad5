import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tower.clients import settings_file

PIECES = ["{", "}", "[", "]", '"', '\\"', ":", ",", '{"a":', "NaN", "1", "e9", "\n", "//", "\ufeff", "\0"]


@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from([1, 5000]))
def test_any_text_gives_settings_or_a_short_error_that_names_the_file(pieces, repeats):
    try:
        contents = settings_file.parse("".join(pieces).encode() * repeats, "settings.json")
    except settings_file.Unreadable as error:
        message = str(error)
    else:
        message = f"settings.json has {len(contents.settings)} keys"

    assert message.startswith("settings.json")
    assert len(message) < 200


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"a": NaN, ' + '"\\' * 500_000, "JSON has no NaN"), ('{"a": ' + "9" * 10**6 + "}", "4,000 digits")],
    ids=["quotes after NaN", "digits"],
)
def test_a_text_that_is_slow_to_parse_is_refused(text, cause):
    with pytest.raises(settings_file.Unreadable, match=cause):
        settings_file.parse(text.encode(), "settings.json")


def test_a_file_of_3_gb_is_refused(scratch):
    path = scratch.write("settings.json", "{}")
    os.truncate(path, 3 * 2**30)

    with pytest.raises(settings_file.Unreadable, match="is over 2 MB"):
        settings_file.load(str(path))
