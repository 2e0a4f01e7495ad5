"""`tower stop`, --max-time and --until. Signals are in test_processes.py."""

import time

from tests.support.hooks import Session
from tests.support.loop import ALLOW_BASH, CAPPED, FakeClaude, ending, put, soon
from tower.standin.script import Reply, bash


def test_stop_fails_when_no_loop_is_running(scratch):
    assert scratch.tower("stop").returncode == 1


def test_stop_lets_the_present_session_finish(loop, claude, scratch):
    until_released = bash("until test -e go; do sleep 0.1; done")
    claude.serve([Reply(tools=[until_released]), *ending("LAST", "CONTINUE", put("a", "1"))])
    process = loop.start("Work", "--", *ALLOW_BASH)
    loop.wait_for("tool")

    answer = scratch.tower("stop").stdout
    scratch.write("go", "")

    assert "session" in answer
    assert process.wait(60) == CAPPED
    assert loop.endings() == ["clean"]
    assert loop.kept_handoffs() == ["LAST\n"]


def test_max_time_ends_a_session(loop, scratch):
    FakeClaude(scratch, "reply(); time.sleep(600)")

    loop.run("Work", "--max-time", "2s", status=CAPPED)

    assert "--max-time 2s" in loop.report()["why"]


def test_a_wait_that_would_end_after_until_is_not_begun(loop, scratch):
    FakeClaude(scratch, "end('DONE')")
    Session(scratch).status(five_hour=99)  # It resets in an hour.
    in_ten_minutes = time.strftime("%H:%M", time.gmtime(soon(600)))

    loop.run("Work", "--max-time", "off", "--until", in_ten_minutes, status=CAPPED)

    assert f"--until {in_ten_minutes}" in loop.report()["why"]
    assert loop.entries("wait_started") == []
