"""How the loop tells the user what it is doing: on a terminal, in a pipe, and through --notify."""

import re

from tests.support.hooks import Session
from tests.support.loop import ALLOW_BASH, CAPPED, HOUR, FakeClaude, soon
from tests.support.scratch import eventually
from tests.support.tmux import Terminal
from tower.standin.script import Reply, bash


def test_a_terminal_shows_the_session_and_then_a_countdown_which_stop_ends(loop, claude, scratch):
    until_released = bash("until test -e go; do sleep 0.1; done # [red]")
    claude.serve([Reply(tools=[until_released], context=225_000, five_hour=(96, soon(HOUR)))])

    terminal = Terminal(scratch, loop.argv("Work", "--", *ALLOW_BASH))

    terminal.wait_for("1 (claude)")
    terminal.wait_for("done # [red]")  # The command is not taken for rich's markup.
    terminal.wait_for("50% (225k of 450k)")
    terminal.wait_for("96% (resets in 59m)")
    terminal.wait_for("UNKNOWN")

    scratch.write("go", "")
    eventually(lambda: re.search(r"\d\w? left", terminal.screen()), terminal.screen)

    scratch.tower("stop")
    terminal.wait_for(f"exit {CAPPED}")


def test_the_run_goes_on_when_nobody_reads_its_output(loop, scratch):
    FakeClaude(scratch, "time.sleep(0.5); print('x' * 20_000_000); end()", "end('DONE')")
    process = loop.start("Work")

    process.stdout.close()

    assert process.wait(60) == 0
    assert loop.endings() == ["clean", "clean"]


def test_notify_runs_at_a_wait_and_at_the_end_with_the_facts_in_its_environment(loop, scratch):
    FakeClaude(scratch, "end('DONE')")
    terminal = Session(scratch)
    terminal.status(five_hour=95)
    process = loop.start("Work", "--notify", f"env > {scratch.root}/$TOWER_EVENT")
    loop.wait_for("wait_started")

    terminal.status(five_hour=2)
    process.wait(60)

    at_the_wait = (scratch.root / "wait").read_text()
    at_the_end = (scratch.root / "end").read_text().splitlines()
    assert "TOWER_UNTIL=" in at_the_wait
    assert "TOWER_OUTCOME=done" in at_the_end
    assert "TOWER_EXIT_STATUS=0" in at_the_end
    assert "TOWER_TASK=Work" in at_the_end
