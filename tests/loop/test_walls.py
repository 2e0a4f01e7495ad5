"""Quota and context under the loop, on the real client."""

import json
import re
import time

import pytest

from tests.support import programs
from tests.support.hooks import Session
from tests.support.loop import ending, prompts, put, soon
from tower.standin.script import Reply, bash
from tower.store import faults

DAY = 86400


class Reset:
    """A reset a few seconds after it is first asked for."""

    def __init__(self, seconds=4):
        self._seconds, self._at = seconds, None

    @property
    def at(self):
        self._at = self._at or soon(self._seconds)
        return self._at


def step(number, **fields):
    return Reply(tools=[bash(f"echo {number}")], **fields)


def test_three_sessions_with_a_refusal_between_two_of_them(loop, claude):
    reset = Reset()
    api = claude.serve(
        [
            *ending("HANDOFF ONE", "CONTINUE", put("a", "1")),
            lambda _: Reply(refused=("five_hour", reset.at)),
            *ending("HANDOFF TWO", "CONTINUE", put("b", "2")),
            *ending("HANDOFF THREE", "DONE"),
        ]
    )

    said = loop.run("THE TASK", "--reset-margin", "2s", "--max-sessions", "3")

    first, refused, second, third = prompts(api)
    assert all(
        words in first.text for words in ("THE TASK", "`[tower]`", ".tower/handoff.md", ".tower/signal")
    )
    assert "HANDOFF ONE" in refused.text and "HANDOFF ONE" in second.text and "Added by" not in second.text
    assert "HANDOFF TWO" in third.text and "HANDOFF ONE" not in third.text
    assert second.at >= reset.at + 2 and loop.entries("session_started")[2].at < reset.at + 2 + 5
    assert len(loop.entries("wait_started")) == 1 and "5-hour UNKNOWN" in said
    assert loop.kept() == ["HANDOFF ONE\n", "HANDOFF TWO\n", "HANDOFF THREE\n"]


def test_a_model_that_ignores_every_notice_is_stopped_short_and_the_next_session_finishes(
    loop, claude, scratch
):
    resets = []

    def deaf():
        """Each reply puts the reset a little ahead, so that it comes only once the session is over."""
        for percent in (95, 95.5, 96, 96.5, 97, 97.5, 98, 98.5, 99, 99.5, 100):
            resets.append(soon(5))
            yield Reply("Still going.", [put("half-done.txt", str(percent))], five_hour=(percent, resets[-1]))

    first_session, second_session = deaf(), iter(ending("All done.", "DONE", put("half-done.txt", "whole")))

    def model(request):
        return next(second_session if "<handoff-" in request.text else first_session)

    api = claude.serve([step(0, five_hour=(90, soon(300))), *[model] * 20])

    loop.run("Work", "--reset-margin", "1s")

    first, second = prompts(api)
    deaf_requests = [it for it in api.of("main") if it.at < second.at]
    heard = next(number for number, it in enumerate(deaf_requests) if "end this session;" in it.news)
    assert len(deaf_requests) - heard in (5, 6)  # A sixth request can cross with the signal.
    assert not loop.entries("refused") and loop.endings() == ["quota", "clean"] and second.at > resets[5] + 1
    assert re.search(r"the session went on.*Still going.*unfinished:\n> +half-done.txt", second.text, re.S)
    assert "half-done" not in first.text and (scratch.project / "half-done.txt").read_text() == "whole\n"


@pytest.mark.parametrize("installed", [False, True])
def test_in_one_long_turn_each_level_and_the_rules_are_said_once(loop, claude, scratch, installed):
    scratch.write(".tower/rules.md", "THE RULE")
    scratch.write(".tower/config.json", {"quota.handoff_at": 100, "quota.notices": True})
    if installed:
        claude.install()
        claude.settings.write_text(
            claude.settings.read_text().replace("-I -S", "-S -I")
        )  # Or the client would merge them.
    steps = [step(used, five_hour=(used, soon(3600))) for used in (50, 62, 63, 86, 87, 91, 92)]
    api = claude.serve([*steps, *ending("x", "DONE")])

    loop.run("Work", "--pause-at", "90")

    last = api.of("main")[-1].text
    assert re.findall(r"\[tower\] Claude usage: 5-hour (\d+)", last) == ["62", "86", "91"]
    assert last.count("end this session;") == last.count("THE RULE") == 1 and faults.logged() == []


def test_at_critical_context_a_deaf_session_is_ended_and_a_fresh_one_starts_at_once(loop, claude):
    def model(request):
        return (
            ending("x", "DONE")[0]
            if request.first
            else Reply()
            if "signal" in request.text.rpartition("handoff-")[2]
            else step(time.time(), context=390_000)
        )

    api = claude.serve([step(0, context=390_000), *[model] * 20])

    loop.run("Work")

    assert "a large one. Write .tower/handoff.md" in api.of("main")[1].news
    assert loop.endings() == ["context", "clean"] and not loop.entries("wait_started")


def test_the_loop_brings_its_compaction_point_and_quotes_only_the_task_and_the_notes(loop, claude):
    api = claude.serve(
        [
            *ending("OLD HANDOFF", "CONTINUE"),
            step(1),
            step(2, context=451_000),
            Reply(tools=[bash("tower search HANDOFF")]),
            *ending("x", "DONE"),
        ]
    )

    loop.run("THE TASK", "--note", "THE NOTE")

    compacted, searched = api.of("main")[4:6]
    assert len(api.of("compaction")) == 1 and "[1] THE TASK\n[2] THE NOTE" in compacted.text
    assert "OLD HANDOFF" not in compacted.text and "tower search" in compacted.text
    assert "OLD HANDOFF" in searched.news and loop.endings() == ["clean", "clean"]


@pytest.mark.parametrize(
    "way", [["--autocompact", "233k"], ["--settings", '{"autoCompactWindow": 233000}'], []]
)
def test_a_compaction_point_of_the_users_stays_and_the_hooks_know_it(loop, claude, scratch, way):
    if not way:
        scratch.write(claude.settings, {"autoCompactWindow": 233_000})
    api = claude.serve([step(1, context=150_000), step(2, context=201_000), *ending("x", "DONE")])

    loop.run("Work", "--", *way)

    assert "context is at 75%" in api.of("main")[1].news and api.of("compaction")


def test_a_clean_end_at_96_with_no_signal_waits_and_is_neither_done_nor_stuck(loop, claude, scratch):
    scratch.write(".tower/config.json", {"loop.stuck_after": 1})
    reset = Reset()
    api = claude.serve([lambda _: Reply(five_hour=(96, reset.at)), *ending("x", "DONE")])

    loop.run("Work", "--reset-margin", "0s")

    assert prompts(api)[1].at >= reset.at and loop.endings() == ["quota", "clean"]


def test_words_about_a_limit_are_no_wall_and_nor_is_a_warning(loop, claude, scratch):
    scratch.write("quoted", (programs.SAMPLES / "stream/wall-five-hour.jsonl").read_text()[-5000:])
    banner = Reply(
        "You've hit your 5-hour limit · resets 12:25pm", [bash("cat quoted")], five_hour=(91, soon(7200))
    )
    claude.serve([banner, *ending("x", "CONTINUE"), *ending("x", "DONE")])

    loop.run("Work")

    assert not loop.entries("wait_started") and not loop.entries("refused")


def test_with_both_windows_spent_the_later_reset_counts_and_too_long_a_wait_ends_the_loop(loop, claude):
    weekly = soon(2 * DAY)
    api = claude.serve([Reply(refused=("five_hour", soon(60)), seven_day=(96, weekly))])

    said = loop.run("Work", status=4)

    assert time.strftime("%d %b %Y %H:%M", time.gmtime(weekly + 60)) in said and "--recheck" in said
    assert len(api.of("main")) == 1


def test_a_models_own_wall_outlasts_a_restart_binds_that_model_only_and_goes_with_recheck(
    loop, claude, scratch
):
    wall = Reply(refused=("seven_day_sonnet", soon(2 * DAY)), five_hour=(20, soon(3600)))
    api = claude.serve([wall, *ending("x", "DONE"), *ending("x", "DONE")])
    loop.run("Work", status=4)
    (scratch.state / "state.json").unlink()

    loop.run(status=4)
    loop.run("--", "--model", "sonnet", status=4)
    assert len(api.of("main")) == 1 and "sonnet refused" in scratch.tower("usage").stdout

    loop.run("--", "--model", "opus")
    loop.run("More", status=4)
    loop.run("--recheck")


def test_a_refusal_in_unknown_words_with_a_reset_is_waited_out_and_cleared_by_a_success(
    loop, claude, scratch
):
    scratch.write(".tower/config.json", {"loop.stuck_after": 1})
    reset = Reset()
    api = claude.serve([lambda _: Reply(refused=("something_new", reset.at)), *ending("x", "DONE")])

    loop.run("Work", "--reset-margin", "0s")

    assert prompts(api)[1].at >= reset.at
    assert json.loads(next(scratch.home.rglob("refusals.json")).read_text())["refusals"] == []


@pytest.mark.parametrize("status", [429, 529])
def test_a_passing_fault_gets_a_short_backoff_and_never_counts_as_stuck(loop, claude, scratch, status):
    scratch.write(".tower/config.json", {"loop.stuck_after": 1})
    claude.serve([Reply(status=status), *ending("x", "DONE")])

    loop.run("Work")

    assert loop.endings() == ["fault", "clean"] and "backing off" in loop.reaches("wait_started").facts["why"]


def test_a_network_fault_is_retried_until_max_wait(loop, claude):
    with claude.serve() as api:
        pass

    said = loop.run("Work", "--max-wait", "3s", status=4)

    assert loop.endings() == ["fault", "fault"] and "kept failing" in said and not api.requests


def test_a_reading_from_another_terminal_holds_the_loop_and_an_early_reset_frees_it(loop, claude, scratch):
    api, terminal = claude.serve(ending("x", "DONE")), Session(scratch)
    Session(scratch, "work", {"CLAUDE_CONFIG_DIR": str(scratch.home / "work")}).status(99)
    terminal.status(95)
    running = loop.start("Work", "--notify", f"env > {scratch.root}/$TOWER_EVENT")

    assert "95%" in loop.reaches("wait_started").facts["why"] and not api.requests
    assert "waiting" in scratch.tower("projects").stdout
    terminal.status(2)

    assert running.wait(60) == 0
    assert "TOWER_UNTIL=" in (scratch.root / "wait").read_text()
    assert {"TOWER_OUTCOME=done", "TOWER_EXIT_STATUS=0", "TOWER_TASK=Work"} <= set(
        (scratch.root / "end").read_text().split("\n")
    )


def test_a_full_window_whose_reset_has_passed_does_not_hold_the_loop(loop, claude, scratch):
    claude.serve(ending("x", "DONE"))
    Session(scratch).status((100, soon(-19 * 3600)))

    assert "5-hour UNKNOWN" in loop.run("Work")
