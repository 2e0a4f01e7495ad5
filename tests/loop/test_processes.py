"""Staying alive, and leaving nothing behind."""

import errno
import os
import signal
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.hooks import Session
from tests.support.loop import FakeClaude, ending, prompts, put
from tests.support.scratch import TOWER, eventually
from tests.support.tmux import Terminal
from tower.loop import start
from tower.loop.host import Host
from tower.loop.process_tree import ProcessTree
from tower.loop.request import LoopRequest
from tower.standin.script import Reply, Tool, bash
from tower.store import files

STUBBORN = """#!/bin/sh
trap '' TERM INT HUP
(nohup setsid sh -c 'echo $$ >> pids; exec sleep 600' >/dev/null 2>&1 &)
env -i "$(which setsid)" "$(which sleep)" 600 &
echo $! | tee unmarked >> pids
echo $$ >> pids
sleep 600
"""


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def busy(loop, claude, scratch, *after):
    """A loop whose tool ignores signals, and has an orphan and a child that lost the mark."""
    scratch.write(scratch.bin / "stubborn", STUBBORN).chmod(0o755)
    api = claude.serve([ending("THE HANDOFF", None)[0], Reply(tools=[bash("stubborn")]), *after])
    running = loop.start("Work", "--", "--allowedTools", "Bash")
    pids = scratch.project / "pids"
    eventually(lambda: pids.exists() and len(pids.read_text().split()) == 3, "the tool")
    unmarked = eventually(lambda: (scratch.project / "unmarked").read_text().strip())
    eventually(lambda: f'"pid": {unmarked},' in files.read_text(loop.place.processes))
    brood = [
        *map(psutil.Process, map(int, pids.read_text().split())),
        *psutil.Process(running.pid).children(True),
    ]
    scratch.stack.callback(lambda: [process.kill() for process in brood if alive(process)])
    return api, running, brood


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda it: it.name)
def test_a_signal_ends_all_that_the_session_started_and_nothing_else(loop, claude, scratch, number):
    bystander = scratch.start("sleep", "600", env=os.environ | {"TOWER_LOOP_SESSION": "claude:another"})
    _, running, brood = busy(loop, claude, scratch)

    running.send_signal(number)

    assert running.wait(60) == 128 + number
    assert not any(map(alive, brood)) and bystander.poll() is None and not loop.place.is_running()
    assert (scratch.project / ".tower/handoff.md").read_text().startswith("THE HANDOFF\n")


def test_after_kill_9_the_next_loop_ends_what_was_left_and_resumes(loop, claude, scratch):
    api, running, brood = busy(loop, claude, scratch, *ending("x", "DONE"))
    assert f"process {running.pid}" in loop.run(status=2)
    running.kill()
    running.wait()
    assert loop.report()["outcome"] == "died" and any(map(alive, brood))

    loop.run()

    assert not any(map(alive, brood)) and loop.endings() == ["died", "clean"]
    assert all(words in prompts(api)[1].text for words in ("THE HANDOFF", "the loop was killed", "?? pids"))


def test_the_client_does_not_work_on_unwatched_after_ctrl_z_or_kill_9(loop, scratch):
    FakeClaude(scratch, "write('pid', str(os.getpid())); reply(); time.sleep(600)")
    running = loop.start("Work")
    client = psutil.Process(int(eventually(lambda: files.read_text(scratch.project / "pid"))))

    running.send_signal(signal.SIGTSTP)
    time.sleep(0.3)
    assert psutil.Process(running.pid).status() != psutil.STATUS_STOPPED
    running.kill()

    eventually(lambda: not alive(client), "the client's end")


def test_a_client_that_is_missing_for_a_moment_is_tried_again(loop, scratch):
    FakeClaude(scratch, "os.rename(sys.argv[0], '../away'); end()", "end('DONE')")
    running = loop.start("Work")
    loop.reaches("wait_started")

    (scratch.root / "away").rename(scratch.bin / "claude")

    assert running.wait(60) == 0 and "fault" in loop.endings()


def test_a_recorded_id_that_has_passed_to_another_process_is_left_alone(scratch):
    bystander = scratch.start("sleep", "600")
    record = {
        "mark": "",
        "processes": [{"pid": bystander.pid, "started": psutil.Process(bystander.pid).create_time() - 9}],
    }

    assert (
        ProcessTree.left_behind(str(scratch.write("record", record))).end() == 0 and bystander.poll() is None
    )


def test_stop_ends_the_loop_after_the_present_session(loop, claude, scratch):
    hold = bash("until test -e go; do sleep 0.1; done")
    claude.serve([Reply(tools=[hold]), *ending("LAST", "CONTINUE", put("a", "1"))])
    assert scratch.tower("stop").returncode == 1
    running = loop.start("Work", "--", "--allowedTools", "Bash")
    loop.reaches("tool")

    assert "after the present session" in scratch.tower("stop").stdout
    scratch.write("go", "")

    assert running.wait(60) == 4 and loop.endings() == ["clean"] and loop.kept() == ["LAST\n"]


def test_a_wait_shows_a_countdown_on_a_terminal_and_stop_ends_it_at_once(loop, claude, scratch):
    hold = bash("until test -e go; do sleep 0.1; done # [red]")
    claude.serve([Reply(tools=[hold], context=225_000, five_hour=(96, time.time() + 3600))])
    terminal = Terminal(scratch, loop.argv("Work", "--", "--allowedTools", "Bash"))
    for shown in ("1 (claude)", "done # [red]", "50% (225k of 450k)", "96% (resets in 59m)", "UNKNOWN"):
        terminal.wait_for(shown)
    scratch.write("go", "")
    terminal.wait_for("left, until")

    scratch.tower("stop")

    terminal.wait_for("exit 4")


def test_a_client_that_falls_silent_in_mid_stream_is_ended_and_retried(loop, claude):
    claude.serve([Reply(delay=120), *ending("x", "DONE")])

    loop.run("Work", "--idle-timeout", "8s")

    assert loop.endings() == ["idle", "clean"]


def test_a_client_that_hangs_after_its_result_is_ended_and_counted_as_a_success(loop, scratch):
    FakeClaude(scratch, "end('DONE'); time.sleep(600)")

    loop.run("Work")

    assert loop.endings() == ["clean"]


def test_an_agent_in_the_background_is_not_taken_for_a_hang(loop, claude):
    errand = Tool("Agent", {"description": "d", "prompt": "ERRAND"})
    claude.serve(
        [Reply(tools=[errand]), Reply("Waiting."), *ending("x", "DONE")], {"ERRAND": [Reply(delay=7)]}
    )

    loop.run("Work")

    assert loop.endings() == ["clean"]


def test_max_time_ends_a_session_and_a_wait_that_would_pass_until_is_not_begun(loop, scratch):
    FakeClaude(scratch, "reply(); time.sleep(600)")
    assert "--max-time 2s was reached" in loop.run("Work", "--max-time", "2s", status=4)

    Session(scratch).status(99)
    until = time.strftime("%H:%M", time.gmtime(time.time() + 600))
    assert f"would pass --until {until}" in loop.run("--max-time", "off", "--until", until, status=4)


def test_the_night_goes_on_when_nobody_reads_its_output(loop, scratch):
    FakeClaude(scratch, "time.sleep(0.5); print('x' * 20_000_000); end()", "end('DONE')")
    running = loop.start("Work")

    running.stdout.close()

    assert running.wait(60) == 0 and loop.endings() == ["clean", "clean"]


@pytest.mark.parametrize("keeper", ["caffeinate", "systemd-inhibit"])
def test_the_machine_is_kept_awake_for_as_long_as_the_loop_runs(loop, scratch, keeper):
    pid = scratch.root / "keeper"
    scratch.write(scratch.bin / keeper, f"#!/bin/sh\necho $$ > {pid}\nexec cat\n").chmod(0o755)
    FakeClaude(scratch, f"time.sleep(0.5); os.kill(int(open('{pid}').read()), 0); end('DONE')")

    loop.run("Work")

    assert not psutil.pid_exists(int(pid.read_text()))


class Laptop(Host):
    """It sleeps for six hours when `lid` appears, or at its second nap."""

    def __init__(self, lid):
        self._lid, self.naps = lid, 0

    def now(self):
        return time.time() + 6 * 3600 * self._lid.exists()

    def nap(self, at_most):
        self.naps += 1
        super().nap(at_most)
        self._lid.touch()


def test_a_laptops_sleep_ends_a_wait_within_one_poll(loop, scratch):
    FakeClaude(scratch, "time.sleep(0.5); end('DONE')")
    Session(scratch).status(99)
    host = Laptop(scratch.root / "lid")

    assert start.run(LoopRequest(str(scratch.project), "Work"), lambda _: None, host).status == 0
    assert host.naps == 1


def test_a_laptops_sleep_is_not_charged_as_idle_time(loop, scratch):
    FakeClaude(scratch, "reply(); write('../lid', ''); time.sleep(0.5); end('DONE')")

    start.run(LoopRequest(str(scratch.project), "Work"), lambda _: None, Laptop(scratch.root / "lid"))

    assert loop.endings() == ["clean"]


def test_a_full_disk_stops_the_loop_with_a_message_and_the_last_handoff_whole(loop, scratch, monkeypatch):
    FakeClaude(scratch, "end(handoff='THE HANDOFF')", "write('../full', ''); end()")
    fsync, shown = os.fsync, []

    def full(descriptor):
        if (scratch.root / "full").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", full)

    end = start.run(LoopRequest(str(scratch.project), "Work"), shown.append, Host())

    assert end.status == 5 and "The disk is full" in shown[-1].facts["why"]
    assert loop.kept() == [(scratch.project / ".tower/handoff.md").read_text()] == ["THE HANDOFF"]


@pytest.mark.parametrize("environ", ["raise SystemError", "return {}"])
def test_orphans_are_ended_where_no_environment_can_be_read(loop, claude, scratch, environ):
    orphans = (
        "nohup sleep 600 >/dev/null 2>&1 & echo $! > pids; setsid sleep 600 >/dev/null 2>&1 & echo $! >> pids"
    )
    claude.serve(ending("x", "DONE", bash(orphans)))
    program = f"""import psutil, runpy
def environ(self):
    {environ}
psutil.Process.environ = psutil.Process.cmdline = environ
runpy.run_path({str(TOWER)!r}, run_name="__main__")"""

    done = scratch.run(sys.executable, "-c", program, "loop", "Work", "--", "--allowedTools", "Bash")

    pids = [int(pid) for pid in (scratch.project / "pids").read_text().split()]
    left = [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
    scratch.stack.callback(lambda: [process.kill() for process in left if alive(process)])
    assert done.returncode == 0, done.stderr
    assert len(pids) == 2
    assert not left


def test_an_unmarked_orphan_is_found_by_its_posix_session(scratch):
    parent = scratch.start("sh", "-c", "read _; sleep 600 & echo $!", stdin=-1, start_new_session=True)
    brood = ProcessTree(str(scratch.root / "record"), "no process has this mark")
    brood.adopt(parent.pid)
    parent.stdin.close()
    orphan = psutil.Process(int(parent.stdout.readline()))
    scratch.stack.callback(lambda: alive(orphan) and orphan.kill())
    parent.wait()

    brood.end()

    assert not alive(orphan)
