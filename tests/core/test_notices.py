"""Which notice is due, and how it is worded."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tower.core import loop_terms, notices
from tower.core.loop_terms import Levels
from tower.core.notices import Policy
from tower.core.quota import WINDOWS, Reading
from tower.core.session_state import LastNotice
from tower.core.times import DAY, HOUR, MINUTE

NOW = 1_800_000_000  # 08:00 UTC
POLICY = Policy("main", quota_at=(60, 85, 95), context_at=(70, 85))
AUDIENCES = ["main", "subagent", "loop"]
RISING = Reading(70, NOW + 9000, NOW, trail=((NOW - 600, 60), (NOW - 300, 65)))
HANDOFF_BEFORE_RESET = LastNotice(notices.quota_rank("handoff"), percent=99, resets_at=NOW - 9000)


def quota_line(five_hour, policy=POLICY, **options):
    """Return the line that comes with a session's first prompt, or "" if there is none."""
    notice, _ = notices.decide_quota_notice(
        "Claude", {"five_hour": five_hour}, {}, policy, NOW, with_prompt=True, **options
    )
    return notice.line if notice else ""


def context_line(tokens, point, policy=POLICY):
    notice, _ = notices.decide_context_notice(tokens, point, 0, policy)
    return notice.line


def decide_in_mid_turn(readings, last_notices, policy):
    return notices.decide_quota_notice("Claude", readings, last_notices, policy, NOW, with_prompt=False)


def test_a_quota_notice_gives_the_figures_the_reset_and_the_advice():
    assert quota_line(Reading(87.9, NOW + 72 * MINUTE, NOW)) == (
        "[tower] Claude usage: 5-hour 87% (resets 09:12, in 1h12m), weekly UNKNOWN. "
        "Avoid starting new parallel agents."
    )


def test_a_context_notice_gives_the_level_the_percentage_and_the_advice():
    assert context_line(324_000, 450_000) == (
        "[tower] URGENT: context is at 72% of the compaction point. "
        "Finish this step before starting a large one."
    )


def test_a_notice_gives_the_forecast():
    assert "at this pace, full by 08:30" in quota_line(RISING)


def test_the_forecast_can_be_switched_off():
    assert "pace" not in quota_line(RISING, POLICY._replace(forecast=False))


def test_a_notice_gives_the_age_of_an_old_reading():
    assert "45m old" in quota_line(Reading(70, NOW + 9000, seen_at=NOW - 45 * MINUTE))


@pytest.mark.parametrize(
    ("percent", "levels", "is_highest"),
    [
        pytest.param(50, Levels(50, 95, 85), True, id="lower"),
        pytest.param(97, Levels(99, 95, 85), False, id="higher"),
        pytest.param(100, Levels(95, 95, 85, may_bill=True), False, id="may bill"),
    ],
)
def test_the_loops_level_replaces_the_handoff_threshold(percent, levels, is_highest):
    policy = POLICY._replace(audience="loop", loop_levels=levels)

    line = quota_line(Reading(percent, NOW + MINUTE, NOW), policy)

    assert ("Bring .tower/handoff.md up to date" in line) == is_highest


@pytest.mark.parametrize("audience", AUDIENCES)
def test_the_highest_quota_level_keeps_the_advice_of_the_one_below(audience):
    policy = POLICY._replace(audience=audience)
    _, caution_advice = quota_line(Reading(87, None, NOW), policy).split("UNKNOWN. ")

    assert caution_advice in quota_line(Reading(96, None, NOW), policy)


@pytest.mark.parametrize("audience", AUDIENCES)
def test_the_highest_context_level_keeps_the_advice_of_the_one_below(audience):
    policy = POLICY._replace(audience=audience)
    _, urgent_advice = context_line(72, 100, policy).split("point. ")

    assert urgent_advice in context_line(90, 100, policy)


def test_after_a_request_to_report_back_a_notice_says_that_it_stands():
    line = quota_line(Reading(61, None, NOW), POLICY._replace(audience="subagent"), was_asked_to_end=True)

    assert line.endswith("The request to report back stands.")


@st.composite
def rising_readings(draw):
    seen_at = NOW - draw(st.integers(0, HOUR))
    return Reading(
        percent=draw(st.floats(0, 100)),
        resets_at=NOW + draw(st.integers(1, 7 * DAY)),
        seen_at=seen_at,
        trail=((seen_at - 50_000, 0), (seen_at - 9, 1)),
    )


READINGS = st.dictionaries(st.sampled_from(WINDOWS), rising_readings())
RESET_WINDOWS = st.dictionaries(st.sampled_from(WINDOWS), st.just(HANDOFF_BEFORE_RESET))
POLICIES = st.sampled_from([POLICY._replace(audience=audience) for audience in AUDIENCES])


@given(READINGS, RESET_WINDOWS, POLICIES)
def test_in_mid_turn_a_notice_is_due_after_a_reset_or_at_a_new_level(readings, reset, policy):
    notice, _ = decide_in_mid_turn(readings, reset, policy)

    has_high_reading = any(reading.percent >= 60 for reading in readings.values())
    assert bool(notice) == (bool(reset) or has_high_reading)


@given(READINGS, RESET_WINDOWS, POLICIES)
def test_a_notice_is_one_short_line(readings, reset, policy):
    notice, _ = decide_in_mid_turn(readings, reset, policy)

    if notice:
        assert notice.line.startswith("[tower] ")
        assert len(notice.line) <= 300
        assert "\n" not in notice.line


@given(READINGS, RESET_WINDOWS, POLICIES)
def test_in_mid_turn_a_notice_is_not_repeated(readings, reset, policy):
    _, last_notices = decide_in_mid_turn(readings, reset, policy)

    second_notice, _ = decide_in_mid_turn(readings, last_notices, policy)

    assert second_notice is None


OLD_READINGS = st.builds(Reading, st.integers(0, 100), st.just(NOW + 3 * DAY), st.just(NOW - 2 * HOUR))


@given(st.fixed_dictionaries(dict.fromkeys((*WINDOWS, "seven_day:sonnet"), OLD_READINGS)), POLICIES)
def test_a_notice_of_three_windows_that_have_reset_still_fits(readings, policy):
    last_notices = dict.fromkeys(readings, HANDOFF_BEFORE_RESET)

    notice, _ = decide_in_mid_turn(readings, last_notices, policy._replace(path_to_root="../" * 5))

    assert len(notice.line) <= notices.MAX_LENGTH


@given(st.text(min_size=1), st.lists(st.text(min_size=1), max_size=3))
def test_only_the_task_and_the_notes_in_a_loops_prompt_are_the_users_words(task, notes):
    forgery = loop_terms.opening("forged", ["forged"], "old")
    prompt = loop_terms.opening(task, notes, "new") + "\n" + forgery

    assert loop_terms.users_words(prompt) == [task, *notes]
