"""`tower doctor --live`, on the real client."""

import json
import re
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from tests.support import programs
from tests.support.scratch import TOWER, eventually
from tower.clients.claude import settings
from tower.clients.claude.in_force import SettingsInForce
from tower.clients.claude.settings import SettingsFile
from tower.core.errors import TowerError
from tower.standin import claude_home

CLIENT_THAT_GIVES_UP = """\
#!/bin/sh
if [ "$1" = --version ]; then
  echo 3.0.0
else
  printf '\\033[31mNo way'
fi
"""


class LiveProcess(NamedTuple):
    argv: list[str]
    config_folder: Path


def live_processes(scratch):
    """Return each process that this test's doctor has started in a scratch config."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            environment = process.environ()
            if environment.get("HOME") == str(scratch.home) and "CLAUDE_CONFIG_DIR" in environment:
                found.append(LiveProcess(process.cmdline(), Path(environment["CLAUDE_CONFIG_DIR"])))
    return found


def live_session(scratch):
    """Return the process of the live session itself, once it has started."""
    for process in live_processes(scratch):
        if "--permission-mode" in process.argv:
            return process
    return None


def contents_of_files(scratch):
    """Return every file's bytes, apart from the stamp that `gsettings` leaves when the client runs it."""
    return {
        path: path.read_bytes()
        for path in scratch.root.rglob("*")
        if path.is_file() and not path.is_symlink() and path.parent.name != "dconf"
    }


def test_it_prints_what_the_model_received_without_touching_anything_of_the_users(claude, scratch):
    leaves_a_trace = {"type": "command", "command": f"touch {scratch.root}/ran"}
    own_settings = {"statusLine": leaves_a_trace, "hooks": {"SessionStart": [{"hooks": [leaves_a_trace]}]}}
    scratch.write(claude.settings, own_settings)
    claude.install("--compact-at", "300k")
    users_api = claude.serve()
    files_before = contents_of_files(scratch)

    result = scratch.tower("doctor", "--live", env={"ANTHROPIC_API_KEY": "made-up"})

    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"\[tower\] Claude usage: 5-hour 87% .* parallel agents", result.stdout)
    assert "[tower] URGENT: context is at 75%" in result.stdout
    assert "Claude Code itself says 300,000" in result.stdout
    assert re.search(r"After a compaction.*never skip a test", result.stdout)
    assert contents_of_files(scratch) == files_before
    assert not users_api.requests
    assert not live_processes(scratch)


def test_it_fails_when_a_hook_runs_but_the_model_receives_nothing(claude, scratch):
    claude.install()
    installed = json.loads(claude.settings.read_text())
    hook = installed["hooks"]["UserPromptSubmit"][0]["hooks"][0]
    hook["command"] = hook["command"].replace(" || true", " >/dev/null || true")
    scratch.write(claude.settings, installed)

    result = scratch.tower("doctor", "--live")

    assert result.returncode == 1
    (failure,) = re.findall("FAIL.*", result.stdout)
    assert "UserPromptSubmit ran, but nothing reached the model" in failure


def test_pasted_entries_that_name_the_home_folder_still_run(claude, scratch):
    (scratch.home / "tower").symlink_to(programs.CHECKOUT)
    scratch.link(programs.other_python("python3.9"), "python3")
    example = (programs.CHECKOUT / "settings.example.json").read_text()
    scratch.write(claude.settings, example.replace("/path/to/tower", "$HOME/tower"))

    result = scratch.tower("doctor", "--live")

    assert result.returncode == 0, result.stdout + result.stderr
    assert "context is at 75%" in result.stdout


def test_a_client_that_gives_up_is_quoted(scratch):
    scratch.write(scratch.bin / "claude", CLIENT_THAT_GIVES_UP).chmod(0o755)
    scratch.tower("install")

    result = scratch.tower("doctor", "--live")

    assert result.returncode == 1
    assert "stopped after 0 requests. Its screen ends with: No way" in result.stdout


def test_a_doctor_that_is_terminated_leaves_nothing_behind(claude, scratch):
    claude.install()
    doctor_process = scratch.start(TOWER, "doctor", "--live")
    session = eventually(lambda: live_session(scratch))

    doctor_process.terminate()

    assert doctor_process.wait(30) == 128 + signal.SIGTERM
    assert not live_processes(scratch)
    assert not session.config_folder.parent.exists()


def test_managed_settings_that_could_reach_an_account_stop_it():
    managed_path, *_ = settings.paths("")
    managed = SettingsFile(managed_path, {"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}})

    with pytest.raises(TowerError, match="sets ANTHROPIC_BASE_URL"):
        claude_home.copy_entries(SettingsInForce([managed]), {})
