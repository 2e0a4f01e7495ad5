"""However the loop ends, it ends every process that a session started, and no other."""

import json
import os
import signal
import subprocess
import time
from typing import NamedTuple

import psutil
import pytest

from tests.support.loop import ALLOW_BASH, BAD_USAGE, FakeClaude, finishing, handing_off, prompts
from tests.support.scratch import eventually
from tower.standin.anthropic_api import MessagesApi
from tower.standin.script import Reply, bash

# It ignores signals, and starts an orphan and a child whose environment lacks the session's mark.
STUBBORN_TOOL = """#!/bin/sh
trap '' TERM INT HUP
(nohup setsid sh -c 'echo $$ >> pids; exec sleep 600' >/dev/null 2>&1 &)
env -i "$(which setsid)" "$(which sleep)" 600 &
echo $! | tee unmarked >> pids
echo $$ >> pids
sleep 600
"""

# As on macOS, where psutil raises or gives nothing.
NO_ENVIRONMENT_CAN_BE_READ = """
import psutil

def unreadable(process):
    {}

psutil.Process.environ = unreadable
psutil.Process.cmdline = unreadable
"""

# As on macOS, where a process cannot ask to inherit its orphaned descendants.
ORPHANS_GO_TO_INIT = """
import ctypes

ctypes.CDLL.prctl = lambda *arguments: 0
"""


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def alive(processes):
    return [process for process in processes if is_alive(process)]


def read_pids(path):
    if not path.exists():
        return []
    return [int(word) for word in path.read_text().split()]


def kill_after_the_test(scratch, processes):
    def kill():
        for process in alive(processes):
            process.kill()

    scratch.stack.callback(kill)


def still_existing(scratch, pids):
    """Return the processes that have these ids, and see that they do not outlive the test."""
    processes = [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
    kill_after_the_test(scratch, processes)
    return processes


def recorded_pids(loop):
    return [process["pid"] for process in json.loads(loop.read("processes.json"))["processes"]]


class BusyLoop(NamedTuple):
    process: subprocess.Popen
    descendants: list[psutil.Process]
    api: MessagesApi


@pytest.fixture
def busy(loop, claude, scratch):
    """A loop whose session has written a handoff and is running STUBBORN_TOOL. The next would finish."""
    scratch.write(scratch.bin / "stubborn", STUBBORN_TOOL).chmod(0o755)
    api = claude.serve([handing_off("THE HANDOFF", None), Reply(tools=[bash("stubborn")]), *finishing()])
    process = loop.start("Work", "--", *ALLOW_BASH)

    pids_file = scratch.project / "pids"
    eventually(lambda: len(read_pids(pids_file)) == 3, "the tool's three processes")
    [unmarked] = eventually(lambda: read_pids(scratch.project / "unmarked"))
    eventually(lambda: unmarked in recorded_pids(loop), "the loop to see the unmarked child")

    descendants = [psutil.Process(pid) for pid in read_pids(pids_file)]
    descendants += psutil.Process(process.pid).children(recursive=True)
    kill_after_the_test(scratch, descendants)
    return BusyLoop(process, descendants, api)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_all_that_the_session_started_and_nothing_else(loop, busy, scratch, name):
    bystander = scratch.start("sleep", "600", env=os.environ | {"TOWER_LOOP_SESSION": "claude:another"})
    number = signal.Signals[name]

    busy.process.send_signal(number)

    assert busy.process.wait(60) == 128 + number
    assert alive(busy.descendants) == []
    assert bystander.poll() is None
    assert loop.report()["outcome"] == "stopped"
    assert loop.handoff().startswith("THE HANDOFF\n")


def test_a_second_loop_is_refused_until_the_first_is_killed_and_then_cleans_up_after_it(loop, busy):
    refusal = loop.run(status=BAD_USAGE)
    assert str(busy.process.pid) in refusal

    busy.process.kill()
    busy.process.wait()
    assert loop.report()["outcome"] == "died"
    assert alive(busy.descendants)

    loop.run()

    assert alive(busy.descendants) == []
    assert loop.endings() == ["died", "clean"]
    _, resumed = prompts(busy.api)
    assert "THE HANDOFF" in resumed.text
    assert "killed" in resumed.text
    assert "?? pids" in resumed.text  # From `git status`.


def test_the_client_never_works_on_unwatched_after_ctrl_z_or_kill_9(loop, scratch):
    FakeClaude(scratch, "write('pid', str(os.getpid())); reply(); time.sleep(600)")
    process = loop.start("Work")
    [client] = still_existing(scratch, eventually(lambda: read_pids(scratch.project / "pid")))

    process.send_signal(signal.SIGTSTP)
    time.sleep(0.3)
    assert psutil.Process(process.pid).status() != psutil.STATUS_STOPPED

    process.kill()
    eventually(lambda: not is_alive(client), "the client's end")


def test_a_recorded_id_that_now_belongs_to_another_process_is_left_alone(loop, scratch):
    FakeClaude(scratch, "end('DONE')")
    loop.run("Work")
    bystander = scratch.start("sleep", "600")
    earlier_owner = {"pid": bystander.pid, "started": psutil.Process(bystander.pid).create_time() - 9}
    scratch.write(
        loop.run_folder() / "processes.json", {"version": 1, "mark": "", "processes": [earlier_owner]}
    )

    loop.run("More work")

    assert bystander.poll() is None


@pytest.mark.parametrize("failure", ["raise SystemError", "return {}"])
def test_orphans_are_ended_where_no_environment_can_be_read(loop, claude, scratch, failure):
    orphans = [f"{launcher} sleep 600 >/dev/null 2>&1 & echo $! >> pids" for launcher in ("nohup", "setsid")]
    claude.serve(finishing(bash("; ".join(orphans))))

    loop.run("Work", "--", *ALLOW_BASH, patch=NO_ENVIRONMENT_CAN_BE_READ.format(failure))

    pids = read_pids(scratch.project / "pids")
    assert still_existing(scratch, pids) == []
    assert len(pids) == len(orphans)


def test_an_orphan_without_the_mark_is_found_by_its_posix_session(loop, scratch):
    orphan = "env -i $(which sleep) 600 >/dev/null 2>&1 & echo $! > pid"
    FakeClaude(scratch, f"os.system({orphan!r}); end('DONE')")

    loop.run("Work", patch=ORPHANS_GO_TO_INIT)

    [pid] = read_pids(scratch.project / "pid")
    assert alive(still_existing(scratch, [pid])) == []
