import json

from hypothesis import given
from hypothesis import strategies as st

from tests.support.json_texts import FORMATTERS, VALUES, WORDS
from tower.install import json_text

OBJECTS = st.dictionaries(WORDS, VALUES, min_size=1)
INDENTS = st.sampled_from([2, 4, "\t"])


def indented(value, indent):
    return json.dumps(value, indent=indent, ensure_ascii=False) + "\n"


@given(VALUES, VALUES, FORMATTERS)
def test_a_revised_text_holds_the_new_value(old, new, format_json):
    text = format_json({"a": old, "b": [old]})
    wanted = {"a": new, "b": [new, old]}

    assert json.loads(json_text.revise(text, wanted)) == wanted


@given(OBJECTS, VALUES, INDENTS)
def test_a_new_member_is_formatted_like_the_rest_of_the_file(smaller, value, indent):
    larger = smaller | {"a new member": value}

    assert json_text.revise(indented(smaller, indent), larger) == indented(larger, indent)


@given(OBJECTS, VALUES, INDENTS)
def test_a_removed_member_leaves_no_trace(smaller, value, indent):
    larger = smaller | {"a new member": value}

    assert json_text.revise(indented(larger, indent), smaller) == indented(smaller, indent)


def test_what_did_not_change_keeps_even_odd_formatting():
    text = '{ "a" : 1.50, "a" : [1E3,\n\n\t"\\u00e9\\/"] , "b":2 }'

    assert json_text.revise(text, {"a": [1000, "é/"], "b": 3}) == text.replace(":2", ":3")
