"""Signals, caps and pause levels hold whatever else hangs."""

import os
import signal

import pytest

from tests.support.loop import CAPPED, HOUR, FakeClaude, soon
from tests.support.scratch import eventually

TERMINATED = 128 + signal.SIGTERM
WORKING = "write('work', '1'); end('CONTINUE', 'x')"


def deaf_at_the_pause_level():
    """Return a session that waits for the file `go`, and then goes on past the pause level."""
    window = {"five_hour": {"utilization": 0.96, "resetsAt": soon(HOUR)}}
    return f"""
while not os.path.exists('../go'): time.sleep(0.05)
emit(type='rate_limit_event', rate_limit_info={{'unifiedWindows': {window}}})
for call in map(str, range(600)):
    emit(type='assistant', message={{'content': [{{'type': 'tool_use', 'id': call, 'name': 'Bash'}}]}})
    emit(type='user', message={{'content': [{{'type': 'tool_result', 'tool_use_id': call}}]}})
    time.sleep(0.1)
"""


def hanging_script(scratch, path):
    script = scratch.write(path, f'#!/bin/sh\ntouch "{scratch.root}/hanging"\nexec sleep 600\n')
    script.chmod(0o755)
    return script


def wait_until_it_hangs(scratch):
    eventually((scratch.root / "hanging").exists, "the script that hangs")


@pytest.fixture
def full_pipe(scratch):
    """A pipe that nobody reads, and that has no room."""
    read_end, write_end = os.pipe()
    scratch.stack.callback(os.close, read_end)
    scratch.stack.callback(os.close, write_end)
    os.set_blocking(write_end, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(write_end, b"x")
    os.set_blocking(write_end, True)
    return write_end


def test_with_a_full_pipe_the_pause_level_and_term_still_hold(loop, scratch, full_pipe):
    FakeClaude(scratch, deaf_at_the_pause_level())
    scratch.write(scratch.root / "go", "")
    process = scratch.start(*loop.argv("Work"), stdout=full_pipe)

    loop.wait_for("wait_started")
    process.terminate()

    assert process.wait(60) == TERMINATED
    assert loop.endings() == ["quota"]


def test_with_a_paused_terminal_the_pause_level_and_term_still_hold(loop, scratch, monkeypatch):
    FakeClaude(scratch, deaf_at_the_pause_level())
    keyboard, terminal = os.openpty()
    scratch.stack.callback(os.close, keyboard)
    scratch.stack.callback(os.close, terminal)
    monkeypatch.setenv("TERM", "xterm")
    process = scratch.start(*loop.argv("Work"), stdout=terminal, stderr=terminal)
    loop.wait_for("session_started")

    os.write(keyboard, b"\x13")  # Ctrl-S.
    scratch.write(scratch.root / "go", "")
    loop.wait_for("wait_started")
    process.terminate()

    assert process.wait(60) == TERMINATED
    assert loop.endings() == ["quota"]


def test_a_signal_ends_a_git_status_that_hangs(loop, scratch):
    scratch.repository()
    scratch.git("config", "core.fsmonitor", "./hang")
    hanging_script(scratch, "hang")
    claude = FakeClaude(scratch, WORKING)
    process = loop.start("Work")
    wait_until_it_hangs(scratch)

    process.terminate()

    assert process.wait(60) == TERMINATED
    assert claude.prompts() == []


def test_the_deadline_ends_a_git_status_that_hangs(loop, scratch):
    scratch.repository()
    hanging_script(scratch, scratch.root / "hang")
    FakeClaude(scratch, "os.system('git config core.fsmonitor ../hang'); end('CONTINUE', 'x')")

    output = loop.run("Work", "--max-time", "6s", status=CAPPED)

    assert "`git status` had not ended" in output


def test_the_deadline_ends_a_commit_hook_that_hangs(loop, scratch):
    scratch.repository()
    hanging_script(scratch, ".git/hooks/pre-commit")
    FakeClaude(scratch, WORKING)

    loop.run("Work", "--commit", "--max-time", "6s", status=CAPPED)

    assert "--max-time" in loop.entries("committed")[0]["failure"]


def test_a_notification_that_hangs_does_not_hold_up_a_signal(loop, scratch):
    FakeClaude(scratch, deaf_at_the_pause_level())
    scratch.write(scratch.root / "go", "")
    hanging_script(scratch, scratch.root / "hang")
    process = loop.start("Work", "--notify", "../hang")
    wait_until_it_hangs(scratch)

    process.terminate()

    assert process.wait(60) == TERMINATED
    assert "had not ended after 3s" in loop.entries("remark")[-1]["text"]


def test_a_client_that_never_reads_a_long_prompt_is_still_ended(loop, scratch):
    scratch.fake("claude", "import sys, time\nif 'auth' not in sys.argv: time.sleep(600)")
    task = scratch.write(scratch.root / "task", "Work. " * 40_000)

    loop.run("--task-file", str(task), "--max-time", "6s", status=CAPPED)

    assert loop.endings() == ["cut"]
