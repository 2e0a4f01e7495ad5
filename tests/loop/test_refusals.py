"""When a request is refused at a limit, the loop waits for the reset."""

import json
import time

from tests.support import programs
from tests.support.logins import claude_profile
from tests.support.loop import (
    ALLOW_BASH,
    CAPPED,
    DAY,
    HOUR,
    NearReset,
    configure,
    continuing,
    ending,
    epoch,
    finishing,
    prompts,
    put,
    soon,
)
from tower.standin.script import Reply, bash

DEFAULT_RESET_MARGIN = 60


def test_a_run_of_three_sessions_waits_out_a_refusal_and_passes_each_handoff_on(loop, claude):
    reset = NearReset()
    margin = 2
    api = claude.serve(
        [
            *ending("HANDOFF ONE", "CONTINUE", put("a", "1")),
            lambda _: Reply(refused=("five_hour", reset.at)),
            *ending("HANDOFF TWO", "CONTINUE", put("b", "2")),
            *ending("HANDOFF THREE", "DONE"),
        ]
    )

    output = loop.run("THE TASK", "--reset-margin", f"{margin}s", "--max-sessions", "3")

    first, refused, second, third = prompts(api)
    for words in ("THE TASK", "[tower]", ".tower/handoff.md", ".tower/signal"):
        assert words in first.text
    assert "HANDOFF ONE" in refused.text
    assert "HANDOFF ONE" in second.text
    assert "HANDOFF TWO" in third.text
    assert "HANDOFF ONE" not in third.text
    assert loop.kept_handoffs() == ["HANDOFF ONE\n", "HANDOFF TWO\n", "HANDOFF THREE\n"]

    _, _, after_the_wait, _ = loop.entries("session_started")
    assert len(loop.entries("wait_started")) == 1
    assert second.at >= reset.at + margin
    assert epoch(after_the_wait["at"]) < reset.at + margin + 5
    assert "5-hour UNKNOWN" in output


def test_neither_words_about_a_limit_nor_a_warning_are_a_refusal(loop, claude, scratch):
    real_refusal = (programs.SAMPLES / "stream/wall-five-hour.jsonl").read_text()
    scratch.write("quoted", real_refusal[-5000:])
    banner = "You've hit your 5-hour limit · resets 12:25pm"
    lookalike = Reply(banner, [bash("cat quoted")], five_hour=(91, soon(2 * HOUR)))
    claude.serve([lookalike, *continuing(), *finishing()])

    loop.run("Work")

    assert loop.entries("refused") == []
    assert loop.entries("wait_started") == []


def test_with_both_windows_spent_the_later_reset_counts_and_may_be_past_max_wait(loop, claude):
    weekly_reset = soon(2 * DAY)
    api = claude.serve([Reply(refused=("five_hour", soon(60)), seven_day=(96, weekly_reset))])

    output = loop.run("Work", status=CAPPED)

    end_of_wait = time.gmtime(weekly_reset + DEFAULT_RESET_MARGIN)
    assert time.strftime("%d %b %Y %H:%M", end_of_wait) in output
    assert "--max-wait" in output
    assert "--recheck" in output
    assert len(api.of("main")) == 1


def test_a_refusal_at_an_unknown_limit_is_waited_out_and_then_forgotten(loop, claude, scratch):
    configure(scratch, {"loop.stuck_after": 1})
    reset = NearReset()
    api = claude.serve([lambda _: Reply(refused=("something_new", reset.at)), *finishing()])

    loop.run("Work", "--reset-margin", "0s")

    [stored] = scratch.home.rglob("refusals.json")
    assert prompts(api)[1].at >= reset.at
    assert json.loads(stored.read_text())["refusals"] == []


def test_logging_in_to_another_account_ends_the_wait(loop, claude, scratch):
    claude_profile(scratch, "jo")
    claude.serve([Reply(refused=("five_hour", soon(HOUR))), *finishing()])
    process = loop.start("Work", "--", *ALLOW_BASH)
    loop.wait_for("wait_started")

    claude_profile(scratch, "sam")

    assert process.wait(90) == 0
