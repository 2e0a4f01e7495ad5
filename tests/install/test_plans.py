"""Install and uninstall over generated settings."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tower.clients import wiring
from tower.core.errors import TowerError
from tower.install import json_text, plans, targets, writing

WORDS = st.text(max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(2, 10**20) | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc") | WORDS, inner, max_size=3)
    ),
    max_leaves=8,
)
COMMANDS = st.fixed_dictionaries({"type": st.just("command"), "command": st.text(min_size=1, max_size=12)})
GROUPS = st.lists(st.fixed_dictionaries({"hooks": st.lists(COMMANDS, max_size=2)}), max_size=2)
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "hooks": st.dictionaries(st.sampled_from(["Stop", "SessionStart", "PostToolUse"]), GROUPS),
        "statusLine": COMMANDS,
        "other": VALUES,
        "permissions": st.fixed_dictionaries({}, optional={"allow": st.lists(WORDS, max_size=2)}),
        "autoCompactWindow": st.sampled_from([200_000, 483_000, "300k"]),
    },
)
SPELLINGS = st.builds(
    lambda newline, **style: lambda value: json.dumps(value, **style).replace("\n", newline),
    newline=st.sampled_from(["\n", "\r\n"]),
    indent=st.sampled_from([None, 0, 2, 4, "\t"]),
    separators=st.sampled_from([None, (",", ":"), (" ,", " : ")]),
    ensure_ascii=st.booleans(),
)


def install():
    plan = plans.install(targets.user(), wiring.this_installation())
    writing.carry_out(plan)
    return plan


def start_with(user, text):
    shutil.rmtree(user.data, ignore_errors=True)
    return user.has(text)


@given(SETTINGS, SPELLINGS)
def test_install_twice_then_uninstall_gives_the_same_bytes(user, settings, spell):
    original = start_with(user, spell(settings))

    install()

    assert sorted(entry.hook for entry in wiring.wired_hooks(user.settings())) == sorted(wiring.CLAUDE_HOOKS)
    assert list(user.settings())[: len(settings)] == list(settings)
    assert not install().changes
    assert plans.uninstall(targets.user()).new == original


@given(SETTINGS, SPELLINGS, st.sampled_from([None, 300_000]))
def test_after_the_client_rewrites_the_file_uninstall_gives_the_same_settings(user, settings, spell, point):
    start_with(user, json.dumps(settings))
    writing.carry_out(plans.install(targets.user(point), wiring.this_installation()))

    user.has(spell(user.settings() | {"theme": "dark"}))

    assert plans.uninstall(targets.user()).settings() == settings | {"theme": "dark"}


def test_a_file_that_someone_saved_since_it_was_read_is_not_overwritten(user):
    plan = plans.install(targets.user(), wiring.this_installation())
    saved = user.has({"theme": "dark"})

    with pytest.raises(TowerError, match="changed just now"):
        writing.carry_out(plan)

    assert user.file.read_bytes() == saved


@given(VALUES, VALUES, SPELLINGS)
def test_a_revised_text_holds_the_new_value(old, new, spell):
    assert json.loads(json_text.revise(spell({"a": old, "b": [old]}), {"a": new, "b": [new, old]})) == {
        "a": new,
        "b": [new, old],
    }


@given(st.dictionaries(WORDS, VALUES, min_size=1), VALUES, st.sampled_from([2, 4, "\t"]))
def test_an_addition_is_spelt_as_the_rest_of_the_file_is(old, added, indent):
    def spell(value):
        return json.dumps(value, indent=indent, ensure_ascii=False) + "\n"

    new = old | {"a new member": added}

    assert json_text.revise(spell(old), new) == spell(new)
    assert json_text.revise(spell(new), old) == spell(old)


def test_what_did_not_change_keeps_even_an_odd_spelling():
    text = '{ "a" : 1.50, "a" : [1E3,\n\n\t"\\u00e9\\/"] , "b":2 }'

    assert json_text.revise(text, {"a": [1000, "é/"], "b": 3}) == text.replace(":2", ":3")
