"""Installing and uninstalling, in this process, over generated settings."""

import json
import shutil

from hypothesis import given
from hypothesis import strategies as st

from tests.support.json_texts import FORMATTERS, VALUES, WORDS
from tower.clients import wiring
from tower.install import plans, targets, writing
from tower.install.plans import FileChange

COMMANDS = st.fixed_dictionaries({"type": st.just("command"), "command": st.text(min_size=1, max_size=12)})
HOOK_GROUPS = st.lists(st.fixed_dictionaries({"hooks": st.lists(COMMANDS, max_size=2)}), max_size=2)
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "hooks": st.dictionaries(st.sampled_from(["Stop", "SessionStart", "PostToolUse"]), HOOK_GROUPS),
        "statusLine": COMMANDS,
        "other": VALUES,
        "permissions": st.fixed_dictionaries({}, optional={"allow": st.lists(WORDS, max_size=2)}),
        "autoCompactWindow": st.sampled_from([200_000, 483_000, "300k"]),
    },
)


def start_afresh(user, text):
    """Write the settings and return their bytes. Hypothesis reuses fixtures, so old receipts have to go."""
    shutil.rmtree(user.data_folder, ignore_errors=True)
    return user.write_settings(text)


def plan_install(compact_at=None):
    return plans.install(targets.user(compact_at), wiring.this_installation())


@given(SETTINGS, FORMATTERS)
def test_an_install_adds_each_hook_once_and_keeps_the_order_of_keys(user, settings, format_json):
    start_afresh(user, format_json(settings))

    installed = plan_install().new_settings()

    assert sorted(wired.hook for wired in wiring.wired_hooks(installed)) == sorted(wiring.CLAUDE_HOOKS)
    assert list(installed)[: len(settings)] == list(settings)


@given(SETTINGS, FORMATTERS)
def test_two_installs_and_an_uninstall_give_the_original_bytes(user, settings, format_json):
    original = start_afresh(user, format_json(settings))
    writing.install(plan_install())

    second_plan = plan_install()
    writing.install(second_plan)

    assert second_plan.change is FileChange.NONE
    assert plans.uninstall(targets.user()).new == original


@given(SETTINGS, FORMATTERS, st.sampled_from([None, 300_000]))
def test_uninstall_gives_the_original_settings_after_the_client_reformats(user, settings, format_json, point):
    start_afresh(user, json.dumps(settings))
    writing.install(plan_install(point))

    user.write_settings(format_json(user.settings() | {"theme": "dark"}))

    assert plans.uninstall(targets.user()).new_settings() == settings | {"theme": "dark"}
