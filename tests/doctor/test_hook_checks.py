"""The checks that each hook is present, is there only once, and can run."""

import pytest

from tests.support import programs
from tower.clients import wiring


def hooks_run_by(**changes):
    """Return the hooks of a copy of Tower whose `python` or `folder` differs from this one's."""
    return wiring.hook_groups(wiring.CLAUDE_HOOKS, wiring.this_installation()._replace(**changes))


def first_hook(settings, event):
    return settings["hooks"][event][0]["hooks"][0]


def remove_everything(settings):
    settings.clear()


def remove_one_event(settings):
    del settings["hooks"]["PostToolBatch"]


def duplicate_a_group(settings):
    settings["hooks"]["PreCompact"] *= 2


def use_a_deleted_copy(settings):
    settings["hooks"] = hooks_run_by(python="/gone/bin/python", folder="/gone")


def use_a_deleted_python(settings):
    settings["hooks"] = hooks_run_by(python="/gone/python")


def use_a_broken_python(settings):
    settings["hooks"] = hooks_run_by(python="false")


def make_a_hook_async(settings):
    first_hook(settings, "UserPromptSubmit")["async"] = True


def add_a_matcher(settings):
    settings["hooks"]["SessionStart"][0]["matcher"] = "startup"


def remove_the_guard(settings):
    hook = first_hook(settings, "PreCompact")
    hook["command"] = hook["command"].removesuffix(" || true")


@pytest.mark.parametrize(
    ("damage", "symptom"),
    [
        (remove_everything, "hooks are missing"),
        (remove_one_event, "missing 1 of Tower's 15 hooks, for PostToolBatch"),
        (duplicate_a_group, "PreCompact are duplicated"),
        (use_a_deleted_copy, "/gone does not exist"),
        (use_a_deleted_python, "/gone/python does not exist"),
        (use_a_broken_python, "not a working Python"),
        (make_a_hook_async, '"async"'),
        (add_a_matcher, '"matcher"'),
        (remove_the_guard, "|| true"),
    ],
)
def test_the_fix_for_damaged_hooks_works(doctor, damage, symptom):
    with doctor.editing_settings() as settings:
        damage(settings)

    doctor.check_that_its_fix_cures(symptom)


def test_the_fix_for_a_second_copy_in_the_project_works_from_a_subfolder(doctor, scratch):
    scratch.repository()
    subfolder = scratch.write("src/file", "").parent
    other_python = str(programs.other_python("python3.9"))
    scratch.write(".claude/settings.local.json", {"hooks": hooks_run_by(python=other_python)})

    doctor.check_that_its_fix_cures("each run their own copy", cwd=subfolder)


def test_a_pasted_path_with_a_tilde_in_quotes_is_explained(scratch):
    (scratch.home / "tower").symlink_to(programs.CHECKOUT)
    example = (programs.CHECKOUT / "settings.example.json").read_text()
    scratch.write(scratch.home / ".claude/settings.json", example.replace("/path/to/tower", "~/tower"))

    output = scratch.tower("doctor").stdout

    assert "~/tower does not exist, because the shell does not expand a ~ inside quotes" in output


def test_a_missing_optional_hook_is_only_a_note(doctor):
    with doctor.editing_settings() as settings:
        del settings["hooks"]["StopFailure"]

    assert "StopFailure hook is missing. To add it, run `tower install`." in doctor.passes()
