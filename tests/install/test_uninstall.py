import json
import shutil

import pytest
from filelock import FileLock

from tower.clients import wiring
from tower.store import paths


@pytest.mark.parametrize(
    "content",
    ["", "{ }", '{"hooks":{"PreCompact":[ ]},"permissions":{}}', '{"autoCompactWindow": 2e5}'],
)
def test_the_original_bytes_come_back_after_any_number_of_installs(user, content):
    original = user.has(content)
    user.runs("install")
    user.runs("install", "--compact-at", "300k")

    user.runs("uninstall")

    assert user.file.read_bytes() == original


def test_someone_elses_statusline_and_hooks_are_all_restored(user):
    original = user.has()
    user.runs("install")
    user.runs("install")

    said = user.runs("uninstall")

    assert user.file.read_bytes() == original
    assert "yours, as it was" in said


def test_a_file_that_tower_made_goes(user):
    user.runs("install")

    user.runs("uninstall")

    assert not user.file.parent.exists()


@pytest.mark.parametrize("reinstalled", [False, True])
def test_what_the_user_changed_since_stays_and_only_towers_entries_go(user, reinstalled):
    expected = json.loads(user.has()) | {"theme": "dark"}
    theirs = {"type": "command", "command": "lint"}
    expected["hooks"]["PostToolBatch"] = [{"hooks": [theirs]}]
    expected["statusLine"]["padding"] = 4
    user.runs("install")
    user.edits(lambda it: it.update(theme="dark"))
    user.edits(lambda it: it["statusLine"].update(padding=4))
    user.edits(lambda it: it["hooks"]["PostToolBatch"][0]["hooks"].append(theirs))
    if reinstalled:
        user.runs("install")

    user.runs("uninstall")

    assert user.settings() == expected


def test_a_window_and_a_statusline_set_after_the_install_are_the_users(user):
    later = {"autoCompactWindow": 250_000, "statusLine": {"type": "command", "command": "new"}}
    user.runs("install")
    user.edits(lambda it: it.update(later))

    user.runs("uninstall")

    assert user.settings() == later


def test_a_window_and_a_rule_that_the_user_had_first_stay_even_if_they_equal_towers(user):
    own = {"autoCompactWindow": 483_000, "permissions": {"allow": ["Bash(tower search:*)"]}}
    user.has(own)
    user.runs("install")
    user.edits(lambda it: it.update(theme="dark"))

    user.runs("uninstall")

    assert user.settings() == own | {"theme": "dark"}


def test_with_no_receipt_the_entries_are_still_recognised_and_the_window_is_left_in_doubt(user):
    expected = json.loads(user.has()) | {"autoCompactWindow": 483_000}
    user.runs("install")
    shutil.rmtree(user.data)

    said = user.runs("uninstall")

    assert user.settings() == expected
    assert "autoCompactWindow left at 483000" in said


def test_hooks_of_others_with_towers_file_names_are_not_towers(user, scratch):
    scratch.write(scratch.home / "hooks" / "pre_compact.py", "")
    commands = [
        "python3 -I -S ~/hooks/pre_compact.py || true",
        "python3 /gone/hooks/pre_compact.py",
        f"notify && {wiring.this_installation().run('hooks/pre_compact.py')}",
    ]
    original = user.has({"hooks": {"PreCompact": [{"hooks": [{"command": it} for it in commands]}]}})

    assert "Nothing to change" in user.runs("uninstall")
    assert user.file.read_bytes() == original


def test_a_dry_run_shows_what_would_go_and_keeps_it(user):
    user.runs("install")
    installed = user.file.read_bytes()

    said = user.runs("uninstall", "--dry-run", "--purge")

    assert '-  "autoCompactWindow": 483000' in said and "Would delete ~/.local/share/tower" in said
    assert user.file.read_bytes() == installed and user.data.exists()


def test_purge_removes_towers_data_and_nothing_that_the_user_wrote(user, scratch):
    user.runs("install")
    made = [scratch.write(f"{folder}/state.json", "{}") for folder in (scratch.state, paths.cache_dir())]
    kept = [scratch.write(f"{folder}/rules.md", "Mine.") for folder in (scratch.state, paths.config_dir())]

    user.runs("uninstall", "--purge")

    assert not any(path.exists() for path in (user.data, *made))
    assert all(path.exists() for path in kept)


def test_purge_keeps_the_way_back_for_an_install_that_remains(user, scratch):
    original = scratch.write(".claude/settings.local.json", "{ }").read_bytes()
    user.runs("install", "--project")

    assert "still wired" in user.runs("uninstall", "--purge")

    user.runs("uninstall", "--project")
    assert (scratch.project / ".claude" / "settings.local.json").read_bytes() == original


def test_purge_is_refused_while_a_loop_runs(user):
    user.runs("install")

    with FileLock(user.data / "projects" / "one" / "loop.lock"):
        assert "a loop is running" in user.runs("uninstall", "--purge", status=1)

    assert "hooks" in user.settings()
