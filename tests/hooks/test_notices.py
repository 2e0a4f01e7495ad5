"""The notices that the real executables give, on the real clock.

The `session` fixture compacts at 450,000 tokens, so 315,000 is URGENT and 382,500 is CRITICAL.
"""

import threading
import time

import pytest

from tests.support.hooks import HOUR, Session
from tower.clients.claude import hooks, transcript
from tower.core.loop_terms import Levels, Terms

LOOP_ENVIRONMENT = Terms("claude:abc", Levels(90, 95, 85)).environment()


def test_a_prompt_gets_no_notice_when_nothing_is_known(session):
    assert session.prompt() == ""


def test_a_prompt_gets_no_notice_below_60_percent(session):
    session.status(59.9, 59.9)

    assert session.prompt() == ""
    assert session.shown == []


@pytest.mark.parametrize(
    ("used", "advice"),
    [(60, "No action needed"), (85, "Avoid starting"), (95, "Write a handoff to .tower/notes/")],
)
def test_every_prompt_repeats_the_5_hour_notice(session, used, advice):
    session.status(used)

    for _ in range(2):
        notice = session.prompt()
        assert f"5-hour {used}%" in notice
        assert advice in notice


def test_the_user_sees_each_level_once(session):
    for used in (60, 85, 95):
        session.status(used)
        session.prompt()
    session.prompt()

    assert len(session.shown) == 3


def test_the_handoff_that_a_notice_asks_for_is_ignored_by_git(session, scratch):
    session.status(95)
    session.prompt()
    scratch.repository()

    scratch.write(".tower/notes/handoff.md", "x")

    assert scratch.git("status", "--porcelain") == ""


def test_a_prompt_repeats_the_weekly_notice_once_for_every_5_points(session):
    announced = []
    for used in (60, 61, 64, 65, 66, 71):
        session.status(5, used)
        if session.prompt():
            announced.append(used)

    assert announced == [60, 65, 71]


def test_each_session_gets_its_own_weekly_notice(session, scratch):
    session.status(5, 71)
    session.prompt()

    assert "weekly 71%" in Session(scratch, "another").prompt()


def test_in_mid_turn_each_level_is_announced_once(session):
    announced = []
    for used in (50, 62, 63, 86, 84, 87, 96, 97):
        session.status(used)
        if session.tools():
            announced.append(used)

    assert announced == [62, 86, 96]


def test_a_reset_is_announced_once_in_mid_turn_and_starts_the_levels_again(session):
    session.status(96)
    session.tools()
    next_reset = session.reset + 5 * HOUR

    session.status((3, next_reset))

    assert session.prompt() == ""
    assert "5-hour window has reset" in session.tools()
    assert session.tools() == ""
    session.status((62, next_reset))
    assert "62%" in session.tools()


def test_a_reset_is_announced_when_its_time_passes_with_no_new_reading(session):
    resets_at = int(time.time()) + 4
    session.status((96, resets_at))
    assert "96%" in session.tools()

    time.sleep(max(0, resets_at - time.time()))

    assert "has reset" in session.tools()


def test_a_subagent_gets_notices_of_its_own(session):
    session.replied(360_000)
    session.status(96)

    notices = session.tools(330_000, agent_id="a1")

    assert notices.count("report back soon") == 2
    assert "73%" in notices
    assert session.shown == []
    assert session.tools(330_000, agent_id="a1") == ""
    assert "Write a handoff" in session.tools(360_000)


def test_a_subagent_does_not_take_its_parents_context_notice(session):
    session.replied(360_000)

    assert session.tools(20_000, agent_id="a1") == ""
    assert "URGENT" in session.tools(360_000)


def test_a_zero_or_a_missing_count_is_not_a_compaction(session):
    session.status(context=337_500)
    assert session.prompt().startswith("[tower] URGENT:")

    for tokens in (0, None, 337_500):
        session.status(context=tokens)
        assert session.prompt() == ""
    for tokens in (337_500, 0, 337_500):
        assert session.tools(tokens) == ""


def test_after_a_compaction_the_old_count_is_ignored_and_the_next_climb_warns_again(session):
    assert "CRITICAL" in session.tools(405_000)
    session.status(context=405_000)

    assert "warning no longer applies" in session.compact()

    session.status(context=405_000)
    assert session.tools() == ""
    assert session.prompt() == ""
    assert "URGENT" in session.tools(330_000)


@pytest.mark.parametrize(
    ("model", "settings", "env", "point_in_thousands"),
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
    scratch, model, settings, env, point_in_thousands
):
    scratch.write(scratch.home / ".claude/settings.json", settings)
    session = Session(scratch, env=env)

    assert session.tools(point_in_thousands * 699, model=model) == ""
    assert "at 70% of the compaction point." in session.tools(point_in_thousands * 700, model=model)
    assert f"of {point_in_thousands}k tokens" in session.shown[-1]


def always_brings_notice(usage):
    return True


@pytest.fixture
def late_call(session, monkeypatch):
    """A tool call whose reply has not reached the transcript yet."""
    monkeypatch.setattr(transcript, "_LAG", 30)
    session.replied(20_000)
    return hooks.parse_call(session.common() | {"tool_use_id": "toolu_late", "tool_response": ""})


def test_the_hook_waits_for_a_transcript_that_lags(session, late_call):
    threading.Timer(0.1, session.replied, (330_000, "toolu_late")).start()

    tail = hooks.read_tail(late_call, None, always_brings_notice)

    assert tail.usage.tokens == 330_000


def test_the_hook_does_not_wait_again_for_a_transcript_that_has_stalled(session, late_call):
    size_when_stalled = session.transcript.stat().st_size
    began = time.monotonic()

    tail = hooks.read_tail(late_call, size_when_stalled, always_brings_notice)

    assert tail.usage.tokens == 20_000
    assert time.monotonic() - began < 20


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

    tail = hooks.read_tail(call, None, lambda usage: usage.tokens >= 315_000)

    assert (tail.size_when_stalled is not None) == waits


def test_a_hook_that_is_wired_several_times_says_each_thing_once(session, scratch):
    scratch.write(".tower/rules.md", "Never force-push.")
    session.status(87)

    assert session.fire("SessionStart", source="startup", copies=2).count("Never force-push.") == 1
    assert session.prompt(copies=3).count("87%") == 1
    assert session.tools(330_000, ("ls", "a"), copies=3).count("[tower]") == 1
    assert len(session.outputs("PreCompact", copies=2)) == 1


def test_the_loops_wording_is_only_for_the_main_thread_of_its_own_session(session, scratch):
    scratch.write(".tower/config.json", {"quota.handoff_at": 100, "context.critical_at": 99})
    own = Session(scratch, "own", LOOP_ENVIRONMENT)
    nested = Session(scratch, "nested", LOOP_ENVIRONMENT)
    own.fire("SessionStart", source="startup")
    session.status(91)

    assert "handoff.md" not in nested.tools(390_000)
    assert "handoff.md" not in session.tools(390_000)
    assert "handoff.md" not in own.tools(390_000, agent_id="a")
    assert "Bring .tower/handoff.md up to date" in own.tools(390_000)


def test_thresholds_and_switches_are_settings(session, scratch):
    scratch.write(".tower/config.json", {"quota.inform_at": 30, "context.notices": False})
    session.status(31)

    assert session.tools(440_000).count("[tower]") == 1
    assert "31%" in session.shown[0]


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
    answers = [session.tools(1000, call) for call in calls]

    assert [index for index, answer in enumerate(answers) if "another approach" in answer] == noticed_at


def test_a_fault_costs_one_feature_and_is_shown_once_with_its_log(session, scratch):
    (scratch.project / ".tower").symlink_to(scratch.home)
    session.status(96)

    assert "96%" in session.prompt()
    assert "96%" in session.prompt()

    assert "".join(session.shown).count("faults.log") == 1
    assert "is a link" in (scratch.state / "faults.log").read_text()
    assert not (scratch.home / "notes").exists()


def test_a_fault_that_one_hook_could_not_show_is_shown_by_the_next(session, scratch):
    scratch.write(".tower/config.json", "{,}")

    session.compact()

    assert len(session.shown) == 1
    assert "line 1, column 2" in session.shown[0]


def test_a_change_of_model_moves_the_compaction_point(session):
    session.replied(150_000, model="claude-opus-4-6")  # This model compacts at 167,000.

    session.status(context=150_000)

    assert session.prompt() == ""


def test_a_large_fall_of_the_context_starts_a_new_climb_and_a_small_one_does_not(session):
    assert "CRITICAL" in session.tools(400_000)

    assert session.tools(370_000) == ""
    assert session.tools(400_000) == ""

    assert session.tools(20_000) == ""
    assert "URGENT" in session.tools(330_000)


def test_a_client_that_started_in_a_subfolder_is_told_the_way_to_the_projects_notes(session, scratch):
    scratch.repository()
    session.env = {"CLAUDE_PROJECT_DIR": str(scratch.write("a/b/c", "").parent)}

    assert "Save notes to ../../.tower/notes/" in session.tools(400_000)
