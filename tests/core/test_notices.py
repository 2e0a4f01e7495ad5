import pytest
from hypothesis import given
from hypothesis import strategies as st

from tower.core import loop_terms, notices
from tower.core.loop_terms import Levels
from tower.core.notices import Policy
from tower.core.quota import WINDOWS, Reading
from tower.core.session_state import LastNotice

NOW = 1_800_000_000  # 08:00 UTC
POLICY = Policy(notices.MAIN, (60, 85, 95), (70, 85))


def line(readings, policy=POLICY):
    notice, _ = notices.of_quota("Claude", readings, {}, policy, NOW, prompt=True)
    return notice and notice.line


def test_the_wording_is_the_designs():
    assert line({"five_hour": Reading(87.9, NOW + 72 * 60, NOW)}) == (
        "[tower] Claude usage: 5-hour 87% (resets 09:12, in 1h12m), weekly UNKNOWN. "
        "Avoid starting new parallel agents."
    )
    assert notices.of_context(324_000, 450_000, 0, POLICY)[0].line == (
        "[tower] URGENT: context is at 72% of the compaction point. "
        "Finish this step before starting a large one."
    )


def test_a_notice_gives_the_forecast_and_the_age_of_an_old_reading():
    rising = Reading(70, NOW + 9000, NOW, ((NOW - 600, 60), (NOW - 300, 65)))

    assert "at this pace, full by 08:30" in line({"five_hour": rising})
    assert "pace" not in line({"five_hour": rising}, POLICY._replace(forecast=False))
    assert "45m old" in line({"five_hour": Reading(70, NOW + 9000, NOW - 45 * 60)})


def test_the_loops_level_takes_the_place_of_95_whether_lower_or_higher():
    def asks_to_end(percent, levels):
        policy = POLICY._replace(audience=notices.LOOP, loop=levels)
        return "end this session" in (line({"five_hour": Reading(percent, NOW + 60, NOW)}, policy) or "")

    assert asks_to_end(50, Levels(50, 95, 85))
    assert not asks_to_end(97, Levels(99, 95, 85))
    assert not asks_to_end(100, Levels(95, 95, 85, may_bill=True))


READINGS = st.builds(
    lambda percent, left, age: Reading(
        percent, NOW + left, NOW - age, ((NOW - age - 50_000, 0), (NOW - age - 9, 1))
    ),
    st.floats(0, 100),
    st.integers(1, 7 * 86400),
    st.integers(0, 3600),
)


@given(
    st.dictionaries(st.sampled_from(WINDOWS), READINGS),
    st.sets(st.sampled_from(WINDOWS)),
    st.sampled_from([notices.MAIN, notices.LOOP, notices.SUBAGENT]),
)
def test_a_notice_is_one_short_line_and_is_not_repeated_in_mid_turn(readings, reset, audience):
    told, policy = dict.fromkeys(reset, LastNotice(3, 99, NOW - 9000)), POLICY._replace(audience=audience)

    notice, told = notices.of_quota("Claude", readings, told, policy, NOW, prompt=False)

    assert bool(notice) == bool(reset or any(it.percent >= 60 for it in readings.values()))
    assert not notice or (
        notice.line.startswith("[tower] ") and len(notice.line) <= 300 and "\n" not in notice.line
    )
    assert notices.of_quota("Claude", readings, told, policy, NOW, prompt=False)[0] is None


@given(st.text(min_size=1), st.lists(st.text(min_size=1), max_size=3))
def test_only_the_task_and_the_notes_in_a_loops_prompt_are_the_users_words(task, notes):
    prompt = loop_terms.opening(task, notes, "new") + "\n" + loop_terms.opening("forged", ["forged"], "old")

    assert loop_terms.users_words(prompt) == [task, *notes]


HIGH = st.builds(Reading, st.integers(0, 100), st.just(NOW + 3 * 86400), st.just(NOW - 7200))
AUDIENCES = [notices.MAIN, notices.SUBAGENT, notices.LOOP]


@given(st.fixed_dictionaries(dict.fromkeys((*WINDOWS, "seven_day:sonnet"), HIGH)), st.sampled_from(AUDIENCES))
def test_a_notice_of_three_windows_that_have_reset_still_fits(readings, audience):
    told = dict.fromkeys(readings, LastNotice(notices.HANDOFF, 99, NOW - 1))
    policy = POLICY._replace(audience=audience, to_root="../" * 5)

    notice, _ = notices.of_quota("Claude", readings, told, policy, NOW, prompt=False)

    assert len(notice.line) <= notices.LONGEST


@pytest.mark.parametrize("audience", AUDIENCES)
def test_the_highest_level_keeps_the_advice_of_the_one_below(audience):
    policy = POLICY._replace(audience=audience)
    caution, handoff = (line({"five_hour": Reading(used, None, NOW)}, policy) for used in (87, 96))
    urgent, critical = (notices.of_context(used, 100, 0, policy)[0].line for used in (72, 90))

    assert caution.partition("UNKNOWN. ")[2] in handoff
    assert urgent.partition("point. ")[2] in critical


def test_after_a_request_to_end_no_notice_says_that_no_action_is_needed():
    policy = POLICY._replace(audience=notices.LOOP, asked_to_end=True)

    assert line({"five_hour": Reading(61, None, NOW)}, policy).endswith(
        "The request to hand off and end stands."
    )
