"""Notices, from the real executables on the real clock."""

import json
import threading
import time

import pytest

from tests.support.hooks import HOUR, Session
from tower.clients.claude import hooks, transcript
from tower.core.loop_terms import Levels, Terms

LOOP = Terms("claude:abc", Levels(90, 95, 85)).environment()


def test_the_prompt_is_silent_when_nothing_is_known_and_below_60(session):
    assert session.prompt() == ""
    session.status(59.9, 59.9)
    assert session.prompt() == "" and session.shown == []


def test_the_5_hour_line_comes_with_every_prompt_and_the_person_sees_each_level_once(session, scratch):
    for used, advice in (
        (60, "No action needed"),
        (85, "Avoid starting"),
        (95, "Write a handoff to .tower/notes/"),
    ):
        session.status(used)
        assert advice in session.prompt() and f"5-hour {used}%" in session.prompt()

    assert len(session.shown) == 3
    scratch.repository()
    scratch.write(".tower/notes/handoff.md", "x")
    assert scratch.git("status", "--porcelain") == ""


def test_the_weekly_line_comes_once_per_session_for_every_5_points(session, scratch):
    said = [bool(session.status(5, used) and session.prompt()) for used in (60, 61, 64, 65, 66, 71)]

    assert said == [True, False, False, True, False, True]
    assert "weekly 71%" in Session(scratch, "another").prompt()


def test_in_mid_turn_each_level_is_said_once_and_so_is_the_reset(session):
    said = [bool(session.status(used) and session.tools()) for used in (50, 62, 63, 86, 84, 87, 96, 97)]
    assert said == [False, True, False, True, False, False, True, False]

    session.status((3, session.reset + 5 * HOUR))
    assert session.prompt() == ""
    assert "5-hour window has reset" in session.tools() and session.tools() == ""
    session.status((62, session.reset + 5 * HOUR))
    assert "62%" in session.tools()


def test_a_reset_is_announced_when_its_time_passes_with_no_new_reading(session):
    session.status((96, reset := int(time.time()) + 4))
    assert "96%" in session.tools()

    time.sleep(max(0, reset - time.time()))

    assert "has reset" in session.tools()


def test_a_subagent_has_its_own_marks_wording_and_context(session):
    session.replied(360_000)
    assert session.tools(20_000, agent_id="a1") == ""
    session.status(96)

    said = session.tools(330_000, agent_id="a1")

    assert said.count("report back soon") == 2 and "73%" in said and session.shown == []
    assert session.tools(330_000, agent_id="a1") == ""
    assert "Write a handoff" in session.tools(360_000)


def test_a_subagent_does_not_use_up_its_parents_context_notice(session):
    session.replied(360_000)
    session.tools(20_000, agent_id="a1")

    assert "URGENT" in session.tools(360_000)


def test_a_zero_or_a_missing_count_is_not_a_compaction(session):
    said = [session.status(context=tokens) and session.prompt() for tokens in (337_500, 0, None, 337_500)]
    said += [session.tools(tokens) for tokens in (337_500, 0, 337_500)]

    assert [it[:15] for it in said if it] == ["[tower] URGENT:"]


def test_after_a_compaction_the_old_count_is_ignored_and_the_next_climb_warns_again(session):
    assert "CRITICAL" in session.tools(405_000)
    session.status(context=405_000)

    assert "warning no longer applies" in session.compact()
    session.status(context=405_000)
    assert session.tools() == "" and session.prompt() == ""
    assert "URGENT" in session.tools(330_000)


@pytest.mark.parametrize(
    ("model", "settings", "env", "point"),
    [
        ("claude-opus-5-5", {}, {}, 367),
        ("claude-opus-5-5", {"autoCompactWindow": 450_000}, {}, 417),
        ("claude-opus-5-5", {"autoCompactWindow": 50_000}, {}, 367),
        ("claude-opus-5-5", {"autoCompactWindow": 900_000}, {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "450k"}, 417),
        ("claude-opus-5-5", {"autoCompactWindow": 900_000}, {"TOWER_COMPACT_WINDOW": "300000"}, 267),
        ("claude-opus-5-5", {}, {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "45"}, 171),
        ("claude-opus-5-5", {"autoCompactWindow": 450_000}, {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "80"}, 344),
        ("claude-opus-5-5", {"autoCompactWindow": 450_000}, {"CLAUDE_CODE_DISABLE_1M_CONTEXT": "1"}, 167),
        (
            "claude-opus-5-5",
            {
                "autoCompactWindow": 900_000,
                "modelSettings": {"claude-opus-5-5": {"autoCompactWindow": 233_000}},
            },
            {},
            200,
        ),
        ("claude-sonnet-4-5", {"autoCompactWindow": 483_000}, {}, 167),
        ("claude-sonnet-4-5[1m]", {"autoCompactWindow": 483_000}, {}, 450),
        ("claude-sonnet-4-5", {}, {}, 200),
        ("claude-sonnet-4-6", {}, {}, 167),
        ("claude-sonnet-4-6[1m]", {}, {}, 967),
        ("claude-opus-5-5", {"autoCompactWindow": "300k"}, {}, 367),
        ("claude-opus-5-5", {}, {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "50000"}, 67),
        ("claude-opus-5-5", {"autoCompactWindow": 900_000}, {"TOWER_COMPACT_WINDOW": "auto"}, 367),
        ("claude-opus-5-5", {}, {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "8000"}, 379),
        ("claude-opus-5-5", {"modelSettings": {"opus": {"autoCompactWindow": 233_000}}}, {}, 200),
        (
            "claude-opus-5-5",
            {"autoCompactWindow": 900_000, "modelSettings": {"opus": {"autoCompactWindow": "auto"}}},
            {},
            367,
        ),
        ("claude-opus-5-5", {"autoCompactWindow": 900_000, "env": "skipped whole for this"}, {}, 367),
        ("another-model", {}, {"CLAUDE_CODE_MAX_CONTEXT_TOKENS": "133000"}, 100),
    ],
)
def test_context_is_measured_against_the_point_where_compaction_really_fires(
    scratch, model, settings, env, point
):
    scratch.write(scratch.home / ".claude/settings.json", settings)
    session = Session(scratch, env=env)

    assert session.tools(point * 699, model=model) == ""
    assert "at 70% of the compaction point." in session.tools(point * 700, model=model)
    assert f"of {point}k tokens" in session.shown[-1]


def test_the_hook_waits_for_a_transcript_that_lags(session, monkeypatch):
    monkeypatch.setattr(transcript, "_LAG", 30)
    session.replied(20_000)
    call = hooks.parse_call(session.common() | {"tool_use_id": "toolu_late", "tool_response": ""})
    stalled = session.transcript.stat().st_size
    assert hooks.read_tail(call, stalled, bool).usage.tokens == 20_000
    threading.Timer(0.1, session.replied, (330_000, "toolu_late")).start()

    assert hooks.read_tail(call, None, bool).usage.tokens == 330_000


@pytest.mark.parametrize(
    ("counts", "result_bytes", "waits"),
    [
        ([20_000] * 6, 0, False),
        ([20_000] * 3, 0, True),
        ([20_000] * 6, 300_000, True),
        ([300_000] * 6, 0, True),
        ([20_000] * 3 + [90_000] * 3, 0, True),
    ],
    ids=["far from a level", "too few replies", "a large result", "near a level", "an unexplained rise"],
)
def test_after_a_read_the_hook_waits_only_if_the_reply_could_reach_a_level(
    session, counts, result_bytes, waits
):
    for count in counts:
        session.replied(count)
    session.typed("x" * result_bytes)
    call = hooks.parse_call(
        session.common() | {"tool_name": "Read", "tool_use_id": "late", "tool_response": ""}
    )

    seen = hooks.read_tail(call, None, lambda size: size.tokens >= 315_000)

    assert (seen.stalled_at is not None) == waits


def test_a_hook_that_is_wired_several_times_says_each_thing_once(session, scratch):
    scratch.write(".tower/rules.md", "Never force-push.")
    session.status(87)

    assert session.fire("SessionStart", source="startup", copies=2).count("Never force-push.") == 1
    assert session.prompt(copies=3).count("87%") == 1
    assert session.tools(330_000, ("ls", "a"), copies=3).count("[tower]") == 1
    assert len(session.outputs("PreCompact", copies=2)) == 1


def test_the_loops_wording_is_only_for_the_main_thread_of_its_own_session(session, scratch):
    scratch.write(
        ".tower/config.json", {"quota": {"handoff_at": 100, "notices": False}, "context.critical_at": 99}
    )
    own, nested = Session(scratch, "own", LOOP), Session(scratch, "nested", LOOP)
    own.fire("SessionStart", source="startup")
    session.status(91)

    assert "end this session" not in nested.tools(390_000) + session.tools(390_000) + own.tools(
        390_000, agent_id="a"
    )
    assert own.tools(390_000).count("end this session") == 2


def test_thresholds_and_switches_are_settings(session, scratch):
    scratch.write(".tower/config.json", {"quota.inform_at": 30, "context.notices": False})
    session.status(31)

    assert session.tools(440_000).count("[tower]") == 1 and "31%" in session.shown[0]


@pytest.mark.parametrize(
    ("calls", "noticed_at"),
    [
        ([("make", "boom")] * 5, [2]),
        ([("make", "a"), ("make", "b"), ("make", "c")], []),
        ([("sleep 5; curl localhost", "down")] * 3, []),
        ([("python -c 'import time; time.sleep(5)'", "")] * 3, []),
        ([("jest --watch=false", "boom")] * 3, [2]),
        ([("gh run watch", "pending")] * 3, []),
        ([("make", "boom"), ("edit", ""), ("make", "boom"), ("edit", ""), ("make", "boom")], []),
        ([("make", f"see /p/tool-results/{name}.txt") for name in "abc"], [2]),
    ],
)
def test_the_same_call_with_the_same_result_three_times_running_gets_one_notice(session, calls, noticed_at):
    said = [session.tools(1000, call) for call in calls]

    assert [number for number, it in enumerate(said) if "another approach" in it] == noticed_at


def test_a_fault_costs_one_feature_and_is_shown_once_with_its_log(session, scratch):
    (scratch.project / ".tower").symlink_to(scratch.home)
    session.status(96)

    assert "96%" in session.prompt() and "96%" in session.prompt()

    assert json.dumps(session.shown).count("faults.log") == 1
    assert "is a link" in (scratch.state / "faults.log").read_text()
    assert not (scratch.home / "notes").exists()


def test_a_fault_that_one_hook_could_not_show_is_shown_by_the_next(session, scratch):
    scratch.write(".tower/config.json", "{,}")

    session.compact()

    assert len(session.shown) == 1 and "line 1, column 2" in session.shown[0]


def test_a_change_of_model_moves_the_point_and_a_rewind_starts_a_new_climb(session):
    session.replied(150_000, model="claude-opus-4-6")
    session.status(context=150_000)
    assert session.prompt() == ""

    assert [bool(session.tools(tokens)) for tokens in (400_000, 370_000, 400_000, 20_000, 330_000)] == [
        True,
        False,
        False,
        False,
        True,
    ]


def test_a_client_that_started_in_a_subfolder_is_told_the_way_to_the_projects_notes(session, scratch):
    scratch.repository()
    session.env = {"CLAUDE_PROJECT_DIR": str(scratch.write("a/b/c", "").parent)}

    assert "Save notes to ../../.tower/notes/" in session.tools(400_000)
