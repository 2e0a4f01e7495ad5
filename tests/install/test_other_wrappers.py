"""Tower beside another program that wraps whatever statusline it finds."""

import json

import pytest

from tests.support.hooks import sample, stored

FAR_FUTURE = 4_102_444_800

# `other install` saves the statusline command in a file of its own, and takes its place.
# `other` prints a prefix, then runs the saved command.
OTHER_PROGRAM = """
import json, os, subprocess, sys
from pathlib import Path

settings_file = Path.home() / ".claude/settings.json"
saved_command = Path.home() / "saved"
if sys.argv[1:] == ["install"]:
    settings = json.loads(settings_file.read_text())
    if settings["statusLine"]["command"] != "other":
        saved_command.write_text(settings["statusLine"]["command"])
    settings["statusLine"]["command"] = "other"
    settings_file.write_text(json.dumps(settings))
else:
    depth = int(os.environ.get("DEPTH", 0))
    assert depth < 5, "a cycle"
    print("other: ", end="", flush=True)
    subprocess.run(["sh", "-c", saved_command.read_text()], env=os.environ | {"DEPTH": str(depth + 1)})
"""


@pytest.fixture(autouse=True)
def other_program(scratch):
    scratch.fake("other", OTHER_PROGRAM)


def statusline_command(scratch):
    settings = json.loads((scratch.home / ".claude/settings.json").read_text())
    return settings["statusLine"]["command"]


def install_in_turn(scratch, *programs):
    for program in programs:
        result = scratch.tower("install") if program == "tower" else scratch.run(program, "install")
        assert result.returncode == 0, result.stderr


def run_statusline_at_62_percent(scratch):
    payload = sample("statusline/after-reply.json")
    payload["rate_limits"] = {"five_hour": {"used_percentage": 62, "resets_at": FAR_FUTURE}}
    command = statusline_command(scratch)
    result = scratch.run("sh", "-c", command, input=json.dumps(payload), env={"NO_COLOR": "1"})
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("install_count", range(2, 7))
def test_installing_each_after_the_other_makes_no_cycle(scratch, install_count):
    alternating = ["tower", "other"] * 3
    install_in_turn(scratch, *alternating[:install_count])

    line = run_statusline_at_62_percent(scratch)

    assert line.startswith("other: ")
    assert line.count("5-hour 62%") == 1
    assert stored(scratch)["used_percent"] == 62


def test_a_wrapper_that_has_run_towers_statusline_is_left_alone(scratch):
    install_in_turn(scratch, "tower", "other")
    run_statusline_at_62_percent(scratch)

    install_in_turn(scratch, "tower")

    assert statusline_command(scratch) == "other"


def test_the_users_own_statusline_survives_under_both(scratch):
    scratch.write(scratch.home / ".claude/settings.json", {"statusLine": {"command": "echo mine"}})

    install_in_turn(scratch, "tower", "other", "tower")

    assert run_statusline_at_62_percent(scratch) == "other: mine\n"


def test_the_doctor_accepts_a_wrapper_only_once_it_has_run_towers_statusline(claude, scratch):
    install_in_turn(scratch, "tower", "other")
    assert "has not been seen to record" in scratch.tower("doctor").stdout
    claude.serve()
    claude.interactive().wait_for("other: ")

    result = scratch.tower("doctor", "--live")

    assert result.returncode == 0, result.stdout
    assert "another program's, which last ran Tower's" in result.stdout
