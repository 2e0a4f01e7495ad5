import json
import os
import re

import pytest

from tests.support import programs
from tests.support.scratch import TOWER
from tower.clients import wiring
from tower.clients.claude import settings
from tower.clients.claude.in_force import SettingsInForce
from tower.clients.claude.settings import SettingsFile
from tower.clients.codex import app_server
from tower.store import faults

GONE = wiring.Installation("/gone/bin/python", "/gone")


class Patient:
    """Tower, installed beside a client that does no more than give its version."""

    def __init__(self, scratch):
        self._scratch = scratch
        self.file = scratch.home / ".claude" / "settings.json"
        assert scratch.tower("install").returncode == 0
        if not (scratch.bin / "claude").exists():
            scratch.write(scratch.bin / "claude", "#!/bin/sh\necho '2.1.400 (Claude Code)'\n").chmod(0o755)

    def edit(self, change):
        installed = json.loads(self.file.read_text())
        change(installed)
        self._scratch.write(self.file, installed)

    def healthy(self, **options):
        done = self._scratch.tower("doctor", **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def failures(self, **options):
        """Each failure's line, and its fix."""
        done = self._scratch.tower("doctor", **options)
        assert done.returncode == 1 and not done.stderr, done.stdout + done.stderr
        found = re.findall(r"^FAIL +(.*)\n +fix: (.+)", done.stdout, re.MULTILINE)
        assert len(found) == done.stdout.count("FAIL")
        return found

    def is_cured_of(self, symptom):
        """The first failure names `symptom`, and the command that comes with it leaves none."""
        (line, fix), *_ = self.failures()
        assert symptom in line
        self._scratch.link(TOWER, "tower")
        assert self._scratch.run("sh", "-c", fix).returncode == 0
        return self.healthy()


@pytest.fixture
def patient(scratch):
    return Patient(scratch)


def first(installed, event):
    return installed["hooks"][event][0]["hooks"][0]


def test_a_healthy_install_gets_a_line_for_each_check(patient):
    said = patient.healthy()

    assert re.findall(r"^ok +(\w+)", said, re.MULTILINE) == [
        *("client", "settings", "hooks", "statusline", "compaction", "state")
    ]
    assert "2.1.400" in said and "450,000" in said and "never: statusline, SessionStart" in said


def test_with_no_client_it_says_how_to_get_one(patient, scratch):
    (scratch.bin / "claude").unlink()

    ((line, fix),) = patient.failures()

    assert "not on PATH" in line and fix.startswith("npm install")


@pytest.mark.parametrize(
    ("symptom", "change"),
    [
        ("none of Tower's", lambda it: it.clear()),
        ("on PostToolBatch", lambda it: it["hooks"].pop("PostToolBatch")),
        ("doubled", lambda it: it["hooks"]["PreCompact"].extend(it["hooks"]["PreCompact"])),
        ("/gone does not exist", lambda it: it.update(hooks=wiring.hook_groups(wiring.CLAUDE_HOOKS, GONE))),
        ('"async"', lambda it: first(it, "UserPromptSubmit").update({"async": True})),
        ('"matcher"', lambda it: it["hooks"]["SessionStart"][0].update(matcher="startup")),
        (
            "|| true",
            lambda it: first(it, "PreCompact").update(
                command=wiring.this_installation().run("hooks/pre_compact.py")
            ),
        ),
        ("is not Tower's", lambda it: it["statusLine"].update(command="echo mine")),
        ("pointing at nothing", lambda it: it["statusLine"].update(command=wiring.statusline_command(GONE))),
    ],
)
def test_a_fault_in_the_wiring_is_named_and_its_fix_works(patient, symptom, change):
    patient.edit(change)

    assert patient.is_cured_of(symptom)


@pytest.mark.parametrize(
    ("python", "symptom"), [("/gone/python", "does not exist"), ("false", "not a working")]
)
def test_an_interpreter_that_cannot_run_the_hooks_is_found(patient, python, symptom):
    site = wiring.this_installation()._replace(python=python)
    patient.edit(lambda it: it.update(hooks=wiring.hook_groups(wiring.CLAUDE_HOOKS, site)))

    assert patient.is_cured_of(symptom)


def test_a_projects_statusline_that_overrides_towers_is_found_and_then_wrapped(patient, scratch):
    scratch.write(".claude/settings.json", {"statusLine": {"type": "command", "command": "echo team"}})

    assert "yours prints: echo team" in patient.is_cured_of("overrides Tower's")


def test_a_second_copy_in_the_project_is_doubled_from_any_folder_of_it(patient, scratch):
    scratch.repository()
    other = wiring.this_installation()._replace(python=str(programs.other_python("python3.9")))
    scratch.write(".claude/settings.local.json", {"hooks": wiring.hook_groups(wiring.CLAUDE_HOOKS, other)})

    assert "doubled" in patient.failures(cwd=scratch.write("src/file", "").parent)[0][0]
    assert patient.is_cured_of("doubled")


def test_hooks_are_disabled_by_the_strongest_file_that_has_a_say(patient, scratch):
    patient.edit(lambda it: it.update(disableAllHooks=True))
    ((line, fix),) = patient.failures()
    assert "disabled by disableAllHooks" in line and "~/.claude/settings.json" in fix

    scratch.write(".claude/settings.local.json", {"disableAllHooks": False})

    assert "all 15 wired" in patient.healthy()


def test_only_managed_settings_can_shut_out_all_but_managed_hooks(scratch):
    only = {"allowManagedHooksOnly": True}

    assert SettingsInForce([SettingsFile(settings.paths("")[0], only)]).silencer()
    assert not SettingsInForce([SettingsFile(settings.paths("")[-1], only)]).silencer()


def test_in_the_home_folder_the_users_file_counts_once(patient, scratch):
    assert len(settings.found(str(scratch.home))) == 1


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ('{"a": 1,}', "line 1, column 8"),
        ({"model": 5}, "model must be text"),
        ({"statusLine": "x"}, "statusLine must be an object"),
        ({"hooks": {"PreToolUse": [{"hooks": [{"type": "command"}]}]}}, "PreToolUse hook has no command"),
    ],
)
def test_a_file_that_the_client_would_skip_is_a_failure(patient, scratch, content, why):
    scratch.write(".claude/settings.json", content)

    ((line, fix),) = patient.failures()

    assert "skips all of" in line and why in line and fix.endswith("/.claude/settings.json")


def test_the_real_client_is_asked_about_the_rest_of_its_schema_and_runs_nothing(claude, patient, scratch):
    touch = f"touch {scratch.root}/ran"
    start = {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}
    scratch.write(
        ".claude/settings.json", {"permissions": {"allow": [5]}, "hooks": start, "apiKeyHelper": touch}
    )
    assert "Non-string value in allow array" in patient.healthy()
    assert not (scratch.root / "ran").exists()

    patient.edit(lambda it: it.update(cleanupPeriodDays="5"))

    assert "cleanupPeriodDays: Expected number" in patient.failures()[0][0]


@pytest.mark.parametrize(
    ("extra", "env", "expected"),
    [
        ({"autoCompactWindow": 333_000}, {}, "at 300,000 tokens, with the window from /tmp"),
        (
            {},
            {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "450k"},
            "at 417,000 tokens, with the window from CLAUDE_CODE",
        ),
        ({"model": "claude-sonnet-4-6"}, {}, "at 167,000 tokens on claude-sonnet-4-6"),
    ],
)
def test_the_compaction_point_shown_is_the_one_in_force(patient, scratch, extra, env, expected):
    scratch.write(".claude/settings.json", extra)

    assert expected in patient.healthy(env=env)


def another_users(folder):
    if os.getuid():
        pytest.skip("only root can give a folder away")
    folder.mkdir()
    os.chown(folder, 12345, 12345)


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda folder: folder.mkdir(0o500), "is not writable"),
        (lambda folder: folder.symlink_to(folder.parent), "is a link"),
        (another_users, "belongs to another user"),
    ],
)
def test_it_says_why_the_state_folder_cannot_be_used(patient, scratch, spoil, why):
    spoil(scratch.state)

    ((line, fix),) = patient.failures()

    assert why in line and "TOWER_STATE_DIR" in fix


def test_hooks_that_write_where_this_shell_does_not_read_are_found(patient, scratch):
    patient.edit(lambda it: it.update(env={"TOWER_STATE_DIR": f"{scratch.root}/other"}))

    assert patient.failures()[0][1] == f"export TOWER_STATE_DIR={scratch.root}/other"


def test_a_bad_value_in_towers_config_is_a_failure_and_a_switch_that_is_off_a_note(patient, scratch):
    scratch.write(".tower/config.json", {"quota": {"notices": False}})
    assert "switched off: quota.notices" in patient.healthy()

    scratch.write(".tower/config.json", {"quota": {"inform_at": "high"}})

    assert "quota.inform_at must be" in patient.failures()[0][0]


def test_last_runs_and_past_faults_are_information(patient, scratch):
    prompt = (programs.SAMPLES / "hooks" / "UserPromptSubmit.json").read_text()
    scratch.run(
        "sh", "-c", first(json.loads(patient.file.read_text()), "UserPromptSubmit")["command"], input=prompt
    )
    faults.Boundary().report("eviction", "disk full")

    said = patient.healthy()

    assert re.search(r"\d+s ago: UserPromptSubmit", said) and "eviction: disk full" in said


def test_codex_hooks_fail_until_the_user_has_trusted_them(codex, scratch):
    codex.serve()
    assert scratch.tower("install", "--codex").returncode == 0
    untrusted = scratch.tower("doctor")
    assert untrusted.returncode == 1 and "/hooks" in untrusted.stdout

    with codex.config.open("a") as config:
        for hook in app_server.listed():
            config.write(f'[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')

    trusted = scratch.tower("doctor")
    assert trusted.returncode == 0 and "all trusted" in trusted.stdout, trusted.stdout


def test_a_pasted_path_with_a_tilde_in_quotes_points_at_nothing(scratch):
    (scratch.home / "tower").symlink_to(programs.CHECKOUT)
    example = (programs.CHECKOUT / "settings.example.json").read_text()
    scratch.write(scratch.home / ".claude/settings.json", example.replace("/path/to/tower", "~/tower"))

    assert "pointing at nothing: ~/tower does not exist" in scratch.tower("doctor").stdout


def test_an_install_without_the_optional_hook_is_healthy_and_is_told_how_to_add_it(patient):
    patient.edit(lambda settings: settings["hooks"].pop("StopFailure"))

    assert "StopFailure is not wired; `tower install` adds it" in patient.healthy()
