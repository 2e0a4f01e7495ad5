"""The loop keeps the machine awake, and copes if it sleeps anyway."""

import time

import psutil
import pytest

from tests.support.hooks import Session
from tests.support.loop import HOUR, FakeClaude, epoch

SLEEP = 6 * HOUR

# To a process, a sleep is a jump of the wall clock while the monotonic clock stands still.
SLEEPS_WHEN_THE_LID_CLOSES = f"""
import os, time

real_time = time.time

def time_with_sleep():
    if os.path.exists("../lid-closed"):
        return real_time() + {SLEEP}
    return real_time()

time.time = time_with_sleep
"""


@pytest.mark.parametrize("program", ["caffeinate", "systemd-inhibit"])
def test_the_machine_is_kept_awake_for_as_long_as_the_loop_runs(loop, scratch, program):
    pid_file = scratch.root / "pid"
    scratch.write(scratch.bin / program, f"#!/bin/sh\necho $$ > {pid_file}\nexec cat\n").chmod(0o755)
    crash_unless_it_is_running = f"os.kill(int(open('{pid_file}').read()), 0)"
    FakeClaude(scratch, f"time.sleep(0.5); {crash_unless_it_is_running}; end('DONE')")

    loop.run("Work")

    assert not psutil.pid_exists(int(pid_file.read_text()))


def test_a_wait_ends_as_soon_as_the_machine_wakes_after_the_reset(loop, scratch):
    FakeClaude(scratch, "end('DONE')")
    Session(scratch).status(five_hour=99)  # It resets in an hour.
    process = loop.start("Work", patch=SLEEPS_WHEN_THE_LID_CLOSES)
    loop.wait_for("wait_started")

    scratch.write(scratch.root / "lid-closed", "")
    woke_at = time.time() + SLEEP

    assert process.wait(60) == 0
    assert epoch(loop.wait_for("wait_ended")["at"]) == pytest.approx(woke_at, abs=5)


def test_a_sleep_does_not_count_towards_the_idle_timeout(loop, scratch):
    FakeClaude(scratch, "reply(); write('../lid-closed', ''); time.sleep(0.5); end('DONE')")

    loop.run("Work", patch=SLEEPS_WHEN_THE_LID_CLOSES)

    assert loop.endings() == ["clean"]
