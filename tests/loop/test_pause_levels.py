"""Near the end of a window, the loop ends the session and waits for the reset."""

import re
import shutil

import pytest

from tests.support.hooks import Session
from tests.support.loop import (
    ALLOW_BASH,
    CAPPED,
    DAY,
    HOUR,
    REQUEST_TO_END,
    NearReset,
    by_session,
    configure,
    continuing,
    finishing,
    prompts,
    put,
    soon,
)
from tower.standin.script import Reply, bash


@pytest.mark.parametrize("installed", [False, True], ids=["not installed", "installed"])
def test_in_one_long_turn_each_notice_and_the_rules_come_once(loop, claude, scratch, installed):
    scratch.write(".tower/rules.md", "THE RULE")
    scratch.write(".tower/config.json", {"quota.handoff_at": 100, "quota.notices": True})
    if installed:
        claude.install()
        # The client would merge these commands with the loop's own if they were identical.
        claude.settings.write_text(claude.settings.read_text().replace("-I -S", "-S -I"))
    percents = (50, 62, 63, 86, 87, 91, 92)
    steps = [Reply(tools=[bash(f"echo {percent}")], five_hour=(percent, soon(HOUR))) for percent in percents]
    api = claude.serve([*steps, *finishing()])

    loop.run("Work", "--pause-at", "90")

    conversation = api.of("main")[-1].text
    assert re.findall(r"\[tower\] Claude usage: 5-hour (\d+)", conversation) == ["62", "86"]
    assert "the 5-hour window is at 91%" in conversation
    assert conversation.count(REQUEST_TO_END) == 1
    assert conversation.count("THE RULE") == 1
    assert not (scratch.state / "faults.log").exists()


def test_a_model_that_ignores_the_request_to_end_is_stopped_before_it_is_refused(loop, claude, scratch):
    resets = []

    def ignoring_every_notice():
        yield Reply(tools=[bash("true")], five_hour=(90, soon(300)))
        for percent in (95, 95.5, 96, 96.5, 97, 97.5, 98, 98.5, 99, 99.5, 100):
            resets.append(soon(5))  # The reset keeps moving, so that it comes only after the session.
            yield Reply("Still going.", [put("half-done.txt", str(percent))], five_hour=(percent, resets[-1]))

    api = claude.serve(by_session(ignoring_every_notice(), finishing(put("half-done.txt", "whole"))))

    loop.run("Work", "--reset-margin", "1s")

    assert loop.endings() == ["quota", "clean"]
    assert loop.entries("refused") == []

    first, second = prompts(api)
    first_session = [request for request in api.of("main") if request.at < second.at]
    after_the_request = [request for request in first_session if REQUEST_TO_END in request.text]
    assert len(after_the_request) == 5
    assert second.at > resets[5] + 1

    # The next session gets the model's last words and the unfinished file, in place of a handoff.
    assert "half-done.txt" not in first.text
    assert re.search(r"(?ms)Still going.*^>[^\n]*half-done\.txt", second.text)
    assert (scratch.project / "half-done.txt").read_text() == "whole\n"


def test_a_session_that_ends_past_the_pause_level_with_no_signal_is_neither_done_nor_stuck(
    loop, claude, scratch
):
    configure(scratch, {"loop.stuck_after": 1})
    reset = NearReset()
    api = claude.serve([lambda _: Reply(five_hour=(96, reset.at)), *finishing()])

    loop.run("Work", "--reset-margin", "0s")

    assert loop.endings() == ["quota", "clean"]
    assert prompts(api)[1].at >= reset.at


def test_a_reading_from_another_terminal_holds_the_loop_until_an_early_reset(loop, claude, scratch):
    api = claude.serve(finishing())
    other_account = Session(scratch, "work", {"CLAUDE_CONFIG_DIR": str(scratch.home / "work")})
    other_account.status(five_hour=99)
    terminal = Session(scratch)
    terminal.status(five_hour=95)

    process = loop.start("Work")

    assert "95%" in loop.wait_for("wait_started")["why"]
    assert not api.requests
    assert "waiting" in scratch.tower("projects").stdout

    terminal.status(five_hour=2)

    assert process.wait(60) == 0


def test_a_full_window_whose_reset_has_passed_does_not_hold_the_loop(loop, claude, scratch):
    claude.serve(finishing())
    Session(scratch).status(five_hour=(100, soon(-19 * HOUR)))

    output = loop.run("Work")

    assert "5-hour UNKNOWN" in output


def test_a_reading_still_holds_the_loop_after_a_reboot(loop, claude, scratch):
    api = claude.serve(continuing(seven_day=(96, soon(2 * DAY))) * 2)
    loop.run("Work", "--", *ALLOW_BASH, status=CAPPED)
    shutil.rmtree(scratch.state)

    loop.run(status=CAPPED)

    assert re.search("weekly.*96%", loop.report()["why"])
    assert len(prompts(api)) == 1
