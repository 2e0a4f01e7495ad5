"""`tower doctor --live` on the real client."""

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support import programs
from tests.support.scratch import TOWER, eventually
from tower.clients.claude import settings
from tower.clients.claude.in_force import SettingsInForce
from tower.clients.claude.settings import SettingsFile
from tower.core.errors import TowerError
from tower.standin import claude_home


def rewire(claude, scratch, change):
    installed = json.loads(claude.settings.read_text())
    change(installed)
    scratch.write(claude.settings, installed)


def rehearsing(scratch):
    """The scratch config of each process that a live run of this user's has started."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            env = process.environ()
            if env.get("HOME") == str(scratch.home) and "CLAUDE_CONFIG_DIR" in env:
                found.append((process.cmdline(), Path(env["CLAUDE_CONFIG_DIR"])))
    return found


def files_of(scratch):
    """All but the stamp that `gsettings` leaves when the client asks it about the desktop."""
    return {
        path: path.read_bytes()
        for path in scratch.root.rglob("*")
        if path.is_file() and not path.is_symlink() and path.parent.name != "dconf"
    }


def test_it_prints_what_the_model_received_and_touches_nothing_of_the_users(claude, scratch):
    trace = {"type": "command", "command": f"touch {scratch.root}/ran"}
    scratch.write(claude.settings, {"statusLine": trace, "hooks": {"SessionStart": [{"hooks": [trace]}]}})
    claude.install("--compact-at", "300k")
    account = claude.serve()
    before = files_of(scratch)

    done = scratch.tower("doctor", "--live", env={"ANTHROPIC_API_KEY": "made-up"})

    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"\[tower\] Claude usage: 5-hour 87% .* parallel agents", done.stdout)
    assert "[tower] URGENT: context is at 75%" in done.stdout
    assert "the client itself says 300,000" in done.stdout
    assert re.search(r"after a compaction.*never skip a test", done.stdout)
    assert files_of(scratch) == before
    assert not account.requests and not rehearsing(scratch)


def test_it_fails_when_a_hook_runs_but_is_not_heard(claude, scratch):
    def mute(installed):
        hook = installed["hooks"]["UserPromptSubmit"][0]["hooks"][0]
        hook["command"] = hook["command"].replace(" || true", " >/dev/null || true")

    claude.install()
    rewire(claude, scratch, mute)

    done = scratch.tower("doctor", "--live")

    assert done.returncode == 1
    (failure,) = re.findall("FAIL.*", done.stdout)
    assert "UserPromptSubmit ran, but nothing reached the model" in failure


def test_entries_are_run_as_they_stand_even_if_they_name_the_home_folder(claude, scratch):
    (scratch.home / "tower").symlink_to(programs.CHECKOUT)
    scratch.link(programs.other_python("python3.9"), "python3")
    example = (programs.CHECKOUT / "settings.example.json").read_text()
    scratch.write(claude.settings, example.replace("/path/to/tower", "$HOME/tower"))

    done = scratch.tower("doctor", "--live")

    assert done.returncode == 0 and "context is at 75%" in done.stdout, done.stdout + done.stderr


def test_a_client_that_gives_up_is_quoted(scratch):
    script = (
        f"#!/bin/sh\n[ $1 = --version ] && echo 3.0.0 && exit\nprintf {shlex.quote(chr(27) + '[31mNo way')}\n"
    )
    scratch.write(scratch.bin / "claude", script).chmod(0o755)
    scratch.tower("install")

    done = scratch.tower("doctor", "--live")

    assert done.returncode == 1 and "stopped after 0 requests; its screen ends: No way" in done.stdout


def test_ended_in_mid_run_it_leaves_no_process_and_no_folder(claude, scratch):
    claude.install()
    doctor = scratch.start(TOWER, "doctor", "--live")
    config = eventually(
        lambda: next((it for argv, it in rehearsing(scratch) if "--permission-mode" in argv), None)
    )

    doctor.terminate()

    assert doctor.wait(30) == 143
    assert not rehearsing(scratch) and not config.parent.exists()


def test_managed_settings_that_could_reach_an_account_stop_it():
    managed = SettingsFile(settings.paths("")[0], {"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}})

    with pytest.raises(TowerError, match="sets ANTHROPIC_BASE_URL"):
        claude_home.copy_entries(SettingsInForce([managed]), {})
