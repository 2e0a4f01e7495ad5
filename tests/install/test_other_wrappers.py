"""Beside another program that wraps whatever statusline it finds."""

import json

import pytest

from tests.support.hooks import sample, stored

# It keeps the command that it replaced in a file of its own, and prints a mark before that command's line.
OTHER = """
import json, os, subprocess, sys
settings, saved = (os.path.expanduser(path) for path in ("~/.claude/settings.json", "~/saved"))
if sys.argv[1:] == ["install"]:
    document = json.load(open(settings))
    if document["statusLine"]["command"] != "other":
        open(saved, "w").write(document["statusLine"]["command"])
    document["statusLine"]["command"] = "other"
    json.dump(document, open(settings, "w"))
else:
    depth = int(os.environ.get("DEPTH", 0))
    assert depth < 5, "a cycle"
    print("other: ", end="", flush=True)
    subprocess.run(["sh", "-c", open(saved).read()], env=os.environ | {"DEPTH": str(depth + 1)})
"""


@pytest.fixture(autouse=True)
def other(scratch):
    scratch.fake("other", OTHER)


def command(scratch):
    return json.loads((scratch.home / ".claude/settings.json").read_text())["statusLine"]["command"]


def install(scratch, *programs):
    for program in programs:
        done = scratch.tower("install") if program == "tower" else scratch.run(program, "install")
        assert done.returncode == 0, done.stderr


def line(scratch):
    payload = sample("statusline/after-reply.json")
    payload["rate_limits"] = {"five_hour": {"used_percentage": 62, "resets_at": 4_102_444_800}}
    done = scratch.run("sh", "-c", command(scratch), input=json.dumps(payload), env={"NO_COLOR": "1"})
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize("installs", range(2, 7))
def test_installing_each_after_the_other_makes_no_cycle(scratch, installs):
    install(scratch, *(["tower", "other"] * 3)[:installs])

    shown = line(scratch)

    assert shown.startswith("other: ")
    assert shown.count("5-hour 62%") == 1
    assert stored(scratch)["used_percent"] == 62


def test_a_wrapper_that_has_run_tower_is_left_alone(scratch):
    install(scratch, "tower", "other")
    line(scratch)

    install(scratch, "tower")

    assert command(scratch) == "other"


def test_the_users_own_statusline_survives_under_both(scratch):
    scratch.write(scratch.home / ".claude/settings.json", {"statusLine": {"command": "echo mine"}})

    install(scratch, "tower", "other", "tower")

    assert line(scratch) == "other: mine\n"


def test_the_doctor_judges_by_what_ran(claude, scratch):
    install(scratch, "tower", "other")
    assert "has not been seen to record" in scratch.tower("doctor").stdout
    claude.serve()
    claude.interactive().wait_for("other: ")

    done = scratch.tower("doctor", "--live")

    assert done.returncode == 0, done.stdout
    assert "another program's, which runs Tower's" in done.stdout
