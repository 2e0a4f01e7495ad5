from hypothesis import given
from hypothesis import strategies as st

from tests.search.made_up import (
    Transcript,
    search,
)
from tower.search import excerpts
from tower.search.text import parse_query


def test_the_excerpt_of_one_giant_line_is_cut_around_the_match():
    Transcript().prompt("lorem ipsum " * 20_000 + "the walrus sleeps " + "dolor sit " * 20_000)

    excerpt = search("sleeping")[0]["excerpt"]

    assert "walrus sleeps" in excerpt
    assert len(excerpt) <= 400
    assert excerpt.startswith("…")
    assert excerpt.endswith("…")


def test_an_excerpt_of_code_keeps_its_shape_without_its_margin():
    Transcript().prompt("        if hungry:\n            feed(walrus)")
    assert search("walrus")[0]["excerpt"] == "if hungry:\n    feed(walrus)"


FRAGMENTS = ["word ", "\n", "x" * 90, "\x1b[31m", "測試", "\t"]
surroundings = st.lists(st.sampled_from(FRAGMENTS), max_size=80).map("".join)
lengths = st.integers(excerpts.MIN_LENGTH, excerpts.MAX_LENGTH)


def quote_walrus(before, after, max_length):
    excerpt = excerpts.around_match(f"{before} walrus {after}", parse_query("walrus").expression)
    return excerpt.quote(max_length)


@given(surroundings, surroundings, lengths)
def test_an_excerpt_holds_the_match_within_any_length(before, after, max_length):
    quoted = quote_walrus(before, after, max_length)
    assert "walrus" in quoted
    assert len(quoted) <= max_length


@given(surroundings, surroundings, lengths)
def test_an_excerpt_keeps_no_trace_of_colour_codes(before, after, max_length):
    quoted = quote_walrus(before, after, max_length)
    assert "[31m" not in quoted
    assert "\ufffd" not in quoted
