"""`tower uninstall`: Tower's entries go, and everything of the user's stays."""

import json
import shutil

import pytest

from tower.clients import wiring


@pytest.mark.parametrize(
    "content",
    ["", "{ }", '{"hooks":{"PreCompact":[ ]},"permissions":{}}', '{"autoCompactWindow": 2e5}'],
)
def test_the_original_bytes_come_back_after_any_number_of_installs(user, content):
    original = user.write_settings(content)
    user.run_tower("install")
    user.run_tower("install", "--compact-at", "300k")

    user.run_tower("uninstall")

    assert user.settings_file.read_bytes() == original


def test_the_users_own_statusline_and_hooks_are_restored(user):
    original = user.write_settings()
    user.run_tower("install")
    user.run_tower("install")

    output = user.run_tower("uninstall")

    assert user.settings_file.read_bytes() == original
    assert "Your own statusline is restored" in output


def test_codexs_file_is_restored_without_being_named(user, scratch):
    own_hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "mine"}]}]}
    hooks_file = scratch.write(scratch.home / ".codex/hooks.json", {"hooks": own_hooks})
    original = hooks_file.read_bytes()
    user.run_tower("install", "--codex")

    user.run_tower("uninstall")

    assert hooks_file.read_bytes() == original


def test_a_file_and_a_folder_that_tower_made_are_deleted(user):
    user.run_tower("install")

    user.run_tower("uninstall")

    assert not user.settings_file.parent.exists()


def test_a_project_install_can_be_undone_from_a_subfolder(user, scratch):
    scratch.repository()
    subfolder = scratch.write("src/file", "").parent
    user.run_tower("install", "--project")

    user.run_tower("uninstall", "--project", cwd=subfolder)

    assert not (scratch.project / ".claude").exists()


def test_an_install_in_another_file_is_reported(user, scratch):
    user.run_tower("install", env={"CLAUDE_CONFIG_DIR": str(scratch.home / "work")})

    assert "still wired into ~/work/settings.json" in user.run_tower("uninstall")


@pytest.mark.parametrize("installs_again", [False, True])
def test_what_the_user_changed_after_the_install_stays(user, installs_again):
    own_hook = {"type": "command", "command": "lint"}
    expected = json.loads(user.write_settings())
    expected["theme"] = "dark"
    expected["statusLine"]["padding"] = 4
    expected["hooks"]["PostToolBatch"] = [{"hooks": [own_hook]}]
    user.run_tower("install")
    with user.editing_settings() as settings:
        settings["theme"] = "dark"
        settings["statusLine"]["padding"] = 4
        settings["hooks"]["PostToolBatch"][0]["hooks"].append(own_hook)
    if installs_again:
        user.run_tower("install")

    user.run_tower("uninstall")

    assert user.settings() == expected


def test_a_window_and_a_statusline_that_replaced_towers_stay(user):
    replacements = {"autoCompactWindow": 250_000, "statusLine": {"type": "command", "command": "new"}}
    user.run_tower("install")
    with user.editing_settings() as settings:
        settings.update(replacements)

    user.run_tower("uninstall")

    assert user.settings() == replacements


def test_a_window_and_a_rule_that_the_user_had_first_stay_even_if_they_equal_towers(user):
    own = {"autoCompactWindow": 483_000, "permissions": {"allow": ["Bash(tower search:*)"]}}
    user.write_settings(own)
    user.run_tower("install")
    with user.editing_settings() as settings:
        settings["theme"] = "dark"

    user.run_tower("uninstall")

    assert user.settings() == own | {"theme": "dark"}


def test_without_a_receipt_all_but_the_window_is_recognised_and_removed(user):
    own = json.loads(user.write_settings())
    user.run_tower("install")
    shutil.rmtree(user.data_folder)

    output = user.run_tower("uninstall")

    assert user.settings() == own | {"autoCompactWindow": 483_000}
    assert "autoCompactWindow stays at 483000" in output


def test_other_peoples_hooks_with_towers_file_names_stay(user, scratch):
    scratch.write(scratch.home / "hooks" / "pre_compact.py", "")
    commands = [
        "python3 -I -S ~/hooks/pre_compact.py || true",
        "python3 /gone/hooks/pre_compact.py",
        f"notify && {wiring.this_installation().run('hooks/pre_compact.py')}",
    ]
    group = {"hooks": [{"command": command} for command in commands]}
    original = user.write_settings({"hooks": {"PreCompact": [group]}})

    output = user.run_tower("uninstall")

    assert user.settings_file.read_bytes() == original
    assert "Nothing to change" in output


def test_a_dry_run_shows_what_would_go_instead_of_removing_it(user):
    user.run_tower("install")
    installed = user.settings_file.read_bytes()

    output = user.run_tower("uninstall", "--dry-run", "--purge")

    assert '-  "autoCompactWindow": 483000' in output
    assert "Would delete ~/.local/share/tower" in output
    assert user.settings_file.read_bytes() == installed
    assert user.data_folder.exists()
