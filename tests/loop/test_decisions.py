"""The pure parts, fed with what the real clients printed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import nights
from tests.support import programs
from tower.clients.claude.stream import ClaudeStream
from tower.clients.codex.stream import CodexStream as CodexStream
from tower.core import events
from tower.core.loop_terms import Levels
from tower.core.quota import Figure
from tower.loop import gate, options, tracker
from tower.project import handoff
from tower.store.config import Config

LEVELS = Levels(95, 95, 85)


def watched(happenings):
    seen = tracker.SessionTracker(LEVELS, 1800, 0)
    for event in happenings:
        seen.see(event, 0)
    return seen


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("stream/error-401", "login"),
        ("stream/error-429-plain", "fault"),
        ("stream/error-529", "fault"),
        ("stream/extra-usage", "wall"),
        ("stream/permission-denied", "clean"),
        ("stream/rising-levels", "quota"),
        ("stream/subagent", "clean"),
        ("stream/wall-five-hour", "wall"),
        ("stream/wall-model", "wall"),
        ("stream/wall-weekly", "wall"),
        ("codex/exec-success", "clean"),
        ("codex/exec-wall", "wall"),
    ],
)
def test_each_real_stream_means_what_it_should_and_a_torn_line_means_nothing(name, kind):
    reader = (ClaudeStream if name.startswith("stream") else CodexStream)(lambda _: 450_000, False)
    lines = (programs.SAMPLES / f"{name}.jsonl").read_bytes().splitlines()

    assert not [event for line in lines for event in reader.take(line[:-9])]
    assert watched(event for line in lines for event in reader.take(line)).ending(1, "").kind == kind


def test_a_subagents_replies_are_not_the_main_threads():
    reader, lines = (
        ClaudeStream(lambda _: 450_000, False),
        (programs.SAMPLES / "stream/subagent.jsonl").read_bytes(),
    )

    assert watched(event for line in lines.splitlines() for event in reader.take(line)).replies == 2


def test_a_session_has_five_replies_and_their_tools_after_hearing():
    crossing = [events.Replied(), events.Measured({"seven_day": Figure(95, None)}), events.Returned()]
    five = [events.Replied(), events.Returned()] * 5

    assert watched(crossing + five[:-1]).halt is None
    assert watched(crossing + five).halt.kind == "quota"
    assert watched([*crossing, events.Measured({"seven_day": Figure(1, None)}), *five]).halt is None
    assert watched([events.Replied(9, 10), events.Returned(), events.Compacted(), *five]).halt is None


def test_retries_are_not_signs_of_life():
    seen = watched([])
    seen.see(events.Retrying(), 1700)
    seen.wait(1801)

    assert seen.halt.kind == "fault"


@given(st.integers(1, 10**6))
def test_a_backoff_is_at_most_ten_minutes(faults):
    assert 2 <= gate.backoff(faults) <= 600


@pytest.mark.parametrize(
    ("flags", "hours"),
    [
        ({}, 12),
        ({"max_time": "off"}, float("inf")),
        ({"until": "07:00"}, 23),
        ({"until": "09:00", "max_time": 7200}, 1),
    ],
)
def test_until_replaces_the_default_time_limit(flags, hours):
    eight_o_clock = 1_800_000_000

    assert (
        options.Options.of(flags, Config(), False).deadline(eight_o_clock)[0] == eight_o_clock + hours * 3600
    )


def test_a_checklist_is_read_as_people_write_it_but_not_from_code_or_quotes():
    text = "* [X] One\r\n  1. [~] Two\n- [ ] Three\n"
    text += "```\n- [x] Code\n## Blocked\n```\n> - [x] Quote\n## BLOCKED:\nNone."

    assert handoff.counts(handoff.checklist(text)) == {"open": 1, "parked": 1, "closed": 1}
    assert handoff.questions(text) == ""


@pytest.mark.parametrize("first", range(0, 300, 75))
def test_simulated_nights_keep_every_promise(first):
    played = [nights.play(number)[0] for number in range(first, first + 75)]

    assert all(
        sum(night[it] for night in played) for it in ("walls", "kills", "lies", "torn writes", "exit 0")
    )
    assert [promise for night in played for promise in nights.PROMISES if night[promise]] == []
