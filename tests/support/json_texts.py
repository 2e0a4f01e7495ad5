"""Hypothesis strategies for JSON values, and for the ways in which people format them."""

import json

from hypothesis import strategies as st

WORDS = st.text(max_size=8)
_KEYS = st.sampled_from("abc") | WORDS  # The fixed ones make it likely that two objects share a key.
# The numbers start at 2, because to Python 0 and 1 equal false and true.
_SCALARS = st.none() | st.booleans() | st.integers(2, 10**20) | WORDS


def _containers_of(values):
    return st.lists(values, max_size=3) | st.dictionaries(_KEYS, values, max_size=3)


def _formatter(newline, **dumps_options):
    def format_json(value):
        return json.dumps(value, **dumps_options).replace("\n", newline)

    return format_json


VALUES = st.recursive(_SCALARS, _containers_of, max_leaves=8)
FORMATTERS = st.builds(
    _formatter,
    newline=st.sampled_from(["\n", "\r\n"]),
    indent=st.sampled_from([None, 0, 2, 4, "\t"]),
    separators=st.sampled_from([None, (",", ":"), (" ,", " : ")]),
    ensure_ascii=st.booleans(),
)
