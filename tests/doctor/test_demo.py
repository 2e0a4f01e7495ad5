import glob

import pytest


@pytest.mark.parametrize("client", ["your Claude Code", "a small stand-in"])
def test_the_demo_plays_a_whole_night_and_touches_nothing_of_the_users(scratch, request, client):
    if client == "your Claude Code":
        request.getfixturevalue("claude")
    scratch.write(scratch.home / ".claude/settings.json", {"apiKeyHelper": "touch used"})
    before = sorted(scratch.root.rglob("*"))

    done = scratch.tower("demo", env={"ANTHROPIC_API_KEY": "the user's own"})

    assert done.returncode == 0, done.stdout + done.stderr
    story = [
        "scripted",
        client,
        "its rules",
        "[tower] URGENT",
        "[tower] CRITICAL",
        "5-hour 96%",
        "Waiting until",
    ]
    story += ["Added by Tower", "The check passed", "in 3 sessions"]
    assert sorted(story, key=done.stdout.index) == story
    assert sorted(scratch.root.rglob("*")) == before
    assert not glob.glob(done.stdout.partition("Starting in ")[2].partition("/project")[0])
