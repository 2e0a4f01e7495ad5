import json
import os

import pytest

from tests.support import programs
from tests.support.scratch import TOWER
from tower.clients import wiring

PAYLOAD = (programs.SAMPLES / "statusline" / "at-96.json").read_text()


def test_a_new_user_gets_hooks_a_statusline_a_compaction_point_and_the_search_rule(user):
    said = user.runs("install")

    settings = user.settings()
    assert settings["hooks"] == wiring.hook_groups(wiring.CLAUDE_HOOKS, wiring.this_installation())
    assert settings["statusLine"] == {
        "type": "command",
        "command": wiring.statusline_command(wiring.this_installation()),
    }
    assert settings["autoCompactWindow"] == 483_000
    assert settings["permissions"] == {"allow": ["Bash(tower search:*)"]}
    assert "~/.claude/settings.json" in said and "450,000" in said and "tower doctor --live" in said


def test_other_peoples_hooks_stay_first_and_in_groups_of_their_own(user):
    theirs = json.loads(user.has())

    user.runs("install")

    hooks = user.settings()["hooks"]
    assert hooks["Stop"] == theirs["hooks"]["Stop"]
    assert hooks["SessionStart"][:-1] == theirs["hooks"]["SessionStart"]
    assert user.settings()["permissions"] == {"allow": ["Bash(ls:*)", "Bash(tower search:*)"], "deny": []}


def test_the_second_install_writes_nothing_even_after_the_user_added_a_hook_behind_towers(user):
    user.has()
    user.runs("install")
    user.edits(lambda it: it["hooks"]["PostToolUse"].append({"hooks": [{"type": "command", "command": "x"}]}))
    before = user.file.stat()

    said = user.runs("install")

    assert (user.file.stat().st_ino, user.file.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert "Nothing to change" in said
    assert len(list(user.data.rglob("*.bak"))) == 1


@pytest.mark.parametrize(
    "theirs",
    [
        'echo "café $(wc -c)"',
        "cat | tail -c 40; echo \"it's\" '$HOME' # a comment",
        "printf '\\033[32mno input\\033[0m'\nexit 3",
    ],
)
def test_a_wrapped_statusline_prints_exactly_as_before_while_tower_records(user, scratch, theirs):
    user.has({"statusLine": {"type": "command", "command": theirs, "padding": 2}})
    payload = json.loads(PAYLOAD)
    payload["rate_limits"]["five_hour"]["resets_at"] = 4_000_000_000
    before = scratch.run("sh", "-c", theirs, input=json.dumps(payload))

    user.runs("install")
    user.runs("install")

    line = user.settings()["statusLine"]
    after = scratch.run("sh", "-c", line["command"], input=json.dumps(payload))
    assert (after.stdout, after.stderr, after.returncode) == (before.stdout, before.stderr, before.returncode)
    assert line["padding"] == 2 and line["command"].count("statusline.py") == 1
    assert json.loads(user.runs("usage", "--json"))["accounts"][0]["windows"][0]["used_percent"] == 96


@pytest.mark.parametrize(
    "settings",
    [
        {"autoCompactWindow": 200_000},
        {"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "300k"}},
        {"env": {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "45"}},
    ],
)
def test_a_compaction_point_that_the_user_chose_stays(user, settings):
    user.has(settings)

    assert "left as it was" in user.runs("install")

    assert user.settings().get("autoCompactWindow") == settings.get("autoCompactWindow")


@pytest.mark.parametrize("given", ["300000", "300k", "300,000", "0.3M"])
def test_compact_at_replaces_the_users_point_with_a_window_33000_higher(user, given):
    user.has({"autoCompactWindow": 200_000})

    user.runs("install", "--compact-at", given)

    assert user.settings()["autoCompactWindow"] == 333_000


@pytest.mark.parametrize("given", ["66999", "968k", "0", "-1", "lots", "nan", ""])
def test_a_point_that_the_client_would_ignore_is_refused(user, given):
    assert "from 67,000 to 967,000" in user.runs("install", "--compact-at", given, status=2)
    assert not user.file.exists()


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"model": 5}, "skips this file"),
        ({"disableAllHooks": True}, "No hook runs"),
        ({"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "200k"}}, "overrides autoCompactWindow"),
    ],
)
def test_an_install_that_will_have_no_effect_says_so(user, settings, warning):
    user.has(settings)

    assert warning in user.runs("install", "--compact-at", "300k")


def test_a_dry_run_shows_a_diff_and_writes_nothing(user, scratch):
    original = user.has()
    files = set(scratch.root.rglob("*"))

    said = user.runs("install", "--dry-run")

    assert '+    "autoCompactWindow": 483000' in said and "Would wire" in said
    assert user.file.read_bytes() == original
    assert set(scratch.root.rglob("*")) == files


def test_a_diff_cannot_steer_the_terminal(user):
    user.has('{"note": "\x9b2J [bold]x"}')

    said = user.runs("install", "--dry-run")

    assert "\x9b" not in said and "[bold]x" in said


def test_claude_config_dir_is_followed(user, scratch):
    elsewhere = {"CLAUDE_CONFIG_DIR": str(scratch.home / "work")}

    user.runs("install", env=elsewhere)

    assert any(wiring.wired_hooks(json.loads((scratch.home / "work" / "settings.json").read_text())))
    assert not user.file.exists()
    assert "still wired into ~/work/settings.json" in user.runs("uninstall")


def test_a_project_install_goes_to_the_local_file_at_the_root_and_respects_the_users_settings(user, scratch):
    scratch.repository()
    original = user.has({"autoCompactWindow": 200_000, "statusLine": {"type": "command", "command": "mine"}})
    below = scratch.write("src/file", "").parent

    said = user.runs("install", "--project", cwd=below)

    local = json.loads((scratch.project / ".claude" / "settings.local.json").read_text())
    assert wiring.parse_command(local["statusLine"]).theirs == "mine"
    assert "autoCompactWindow" not in local
    assert user.file.read_bytes() == original
    assert "do not commit it" in said
    user.runs("uninstall", "--project", cwd=below)
    assert not (scratch.project / ".claude").exists()


def test_entries_of_a_copy_that_has_moved_are_replaced_not_doubled(user):
    gone = wiring.Installation("/old/bin/python", "'/old/Jo tower'")
    line = {"type": "command", "command": wiring.statusline_command(gone, "echo mine")}
    user.has({"hooks": wiring.hook_groups(wiring.CLAUDE_HOOKS, gone), "statusLine": line})

    user.runs("install")

    assert user.settings()["hooks"] == wiring.hook_groups(wiring.CLAUDE_HOOKS, wiring.this_installation())
    assert user.settings()["statusLine"]["command"] == wiring.statusline_command(
        wiring.this_installation(), "echo mine"
    )


def test_installs_at_the_same_moment_leave_one_set_of_entries_and_the_way_back(user, scratch):
    original = user.has()

    racers = [scratch.start(TOWER, "install") for _ in range(4)]

    assert sum("Wired Tower" in racer.communicate()[0] for racer in racers) == 1
    assert len(list(wiring.wired_hooks(user.settings()))) == len(wiring.CLAUDE_HOOKS)
    user.runs("uninstall")
    assert user.file.read_bytes() == original


def test_codex_gets_hooks_beside_its_own_and_no_trust(user, scratch):
    theirs = {"SessionStart": [{"hooks": [{"type": "command", "command": "mine"}]}]}
    file = scratch.write(scratch.home / ".codex" / "hooks.json", {"hooks": theirs})
    original = file.read_bytes()

    said = user.runs("install", "--codex")

    installed = json.loads(file.read_text())
    assert [entry.hook for entry in wiring.wired_hooks(installed)] == list(wiring.CODEX_HOOKS)
    assert installed["hooks"]["SessionStart"][0] == theirs["SessionStart"][0]
    assert "/hooks" in said
    assert os.listdir(file.parent) == ["hooks.json"] and not user.file.exists()
    user.runs("uninstall")
    assert file.read_bytes() == original


def test_codex_takes_none_of_claudes_flags(user):
    assert "do not go with --codex" in user.runs("install", "--codex", "--project", status=2)
