"""The checks of the client, its settings files and its statusline."""

import pytest

from tower.clients import wiring
from tower.clients.claude import settings
from tower.clients.claude.in_force import SettingsInForce
from tower.clients.claude.settings import SettingsFile

DELETED_COPY = wiring.Installation("/gone/bin/python", "/gone")


def test_a_missing_client_is_a_failure_that_says_how_to_get_one(doctor, scratch):
    (scratch.bin / "claude").unlink()

    failure = doctor.only_failure()

    assert "not on PATH" in failure.message
    assert failure.fix.startswith("npm install")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('{"a": 1,}', "line 1, column 8"),
        ({"model": 5}, "model must be text"),
        ({"statusLine": "x"}, "statusLine must be an object"),
        ({"hooks": {"PreToolUse": [{"hooks": [{"type": "command"}]}]}}, "PreToolUse hook has no command"),
    ],
)
def test_a_file_that_the_client_would_skip_is_a_failure(doctor, scratch, content, reason):
    scratch.write(".claude/settings.json", content)

    failure = doctor.only_failure()

    assert "skips all of" in failure.message
    assert reason in failure.message
    assert failure.fix.endswith("/.claude/settings.json")


def test_the_real_client_names_an_entry_that_it_skips_without_running_anything(claude, doctor, scratch):
    trace = scratch.root / "ran"
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {trace}"}]}]}
    project_settings = {"permissions": {"allow": [5]}, "hooks": hooks, "apiKeyHelper": f"touch {trace}"}
    scratch.write(".claude/settings.json", project_settings)

    assert "Non-string value in allow array" in doctor.passes()
    assert not trace.exists()


def test_the_real_client_finds_a_fault_that_tower_does_not_know(claude, doctor):
    with doctor.editing_settings() as installed:
        installed["cleanupPeriodDays"] = "5"

    assert "cleanupPeriodDays: Expected number" in doctor.failures()[0].message


def test_in_the_home_folder_the_users_file_counts_once(scratch):
    scratch.write(scratch.home / ".claude/settings.json", {})

    assert len(settings.load_files(str(scratch.home))) == 1


def test_disabled_hooks_are_a_failure_that_names_the_file(doctor):
    with doctor.editing_settings() as installed:
        installed["disableAllHooks"] = True

    failure = doctor.only_failure()

    assert "disabled by disableAllHooks" in failure.message
    assert "~/.claude/settings.json" in failure.fix


def test_a_stronger_file_can_enable_hooks_again(doctor, scratch):
    with doctor.editing_settings() as installed:
        installed["disableAllHooks"] = True
    scratch.write(".claude/settings.local.json", {"disableAllHooks": False})

    assert "All 15 hooks" in doctor.passes()


def test_only_managed_settings_can_allow_only_managed_hooks():
    restriction = {"allowManagedHooksOnly": True}
    managed_path, *_, user_path = settings.paths("")

    assert SettingsInForce([SettingsFile(managed_path, restriction)]).hooks_disabled_by()
    assert not SettingsInForce([SettingsFile(user_path, restriction)]).hooks_disabled_by()


@pytest.mark.parametrize(
    ("command", "symptom"),
    [
        ("echo mine", "is not Tower's"),
        (wiring.statusline_command(DELETED_COPY), "statusline cannot run"),
    ],
)
def test_the_fix_for_a_statusline_that_records_nothing_works(doctor, command, symptom):
    with doctor.editing_settings() as installed:
        installed["statusLine"]["command"] = command

    doctor.check_that_its_fix_cures(symptom)


def test_the_fix_for_a_projects_own_statusline_wraps_it(doctor, scratch):
    scratch.write(".claude/settings.json", {"statusLine": {"type": "command", "command": "echo team"}})

    output = doctor.check_that_its_fix_cures("overrides Tower's")

    assert "runs your statusline: echo team" in output
