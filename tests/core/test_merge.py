from hypothesis import given
from hypothesis import strategies as st

from tower.core import forecast, merge, quota
from tower.core.merge import StatuslineReport
from tower.core.quota import Figure, Reading, Refusal

NOW, RESET = 1_800_000_000, 1_800_010_000


class Account:
    def __init__(self):
        self.stored, self.said, self.now = {}, {}, NOW

    def hears(self, session, api_ms, **percents):
        self.now += 1
        report = StatuslineReport(
            api_ms, {window: Figure(percent, RESET) for window, percent in percents.items()}
        )
        before = self.said.get(session)
        self.stored = merge.accept(self.stored, merge.news(self.stored, before, report, self.now), self.now)
        self.said[session] = merge.remember(before, report)
        return {window: reading.percent for window, reading in self.stored.items()}


def test_a_session_seen_for_the_first_time_may_raise_a_figure_but_not_lower_it():
    account = Account()
    account.hears("a", 5, five_hour=50)

    assert account.hears("b", 5, five_hour=20, seven_day=7) == {"five_hour": 50, "seven_day": 7}
    assert account.hears("c", 5, five_hour=60)["five_hour"] == 60


def test_after_clear_a_session_only_fills_gaps():
    account = Account()
    account.hears("a", 5, five_hour=2)

    assert account.hears("cleared", 0, five_hour=99, seven_day=7) == {"five_hour": 2, "seven_day": 7}


def test_a_wall_changes_the_figure_without_any_api_time():
    account = Account()
    account.hears("a", 5, five_hour=97)

    assert account.hears("a", 5, five_hour=100) == {"five_hour": 100}


def test_a_window_that_drops_out_and_comes_back_is_no_news():
    account = Account()
    account.hears("idle", 5, five_hour=20)
    account.hears("busy", 5, five_hour=80)
    account.hears("idle", 5)

    assert account.hears("idle", 5, five_hour=20) == {"five_hour": 80}


PERCENTS = st.dictionaries(st.sampled_from(quota.WINDOWS), st.integers(0, 100))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3), PERCENTS), min_size=1), st.data())
def test_no_order_of_repeats_changes_a_reading(reports, data):
    account, last = Account(), {}
    for session, api_ms, percents in reports:
        account.hears(session, api_ms, **percents)
        last[session] = api_ms, percents
    before = dict(account.stored)

    for session in data.draw(st.lists(st.sampled_from(sorted(last)))):
        api_ms, percents = last[session]
        account.hears(
            session, api_ms, **{window: it for window, it in percents.items() if data.draw(st.booleans())}
        )

    assert account.stored == before


def climb(*steps, reset=RESET):
    stored = {}
    for minute, percent in steps:
        stored = merge.accept(stored, {"five_hour": Figure(percent, reset)}, NOW + 60 * minute)
    return forecast.full_by("five_hour", stored["five_hour"], NOW + 60 * minute)


def test_the_forecast_follows_the_recent_pace():
    assert climb((0, 40), (5, 45), (10, 50)) == NOW + 60 * 60


def test_there_is_no_forecast_with_too_little_to_go_on_or_when_the_reset_comes_first():
    assert climb((0, 40), (10, 50)) is None
    assert climb((0, 40), (1, 45), (2, 50)) is None
    assert climb((0, 50), (5, 50), (10, 50)) is None
    assert climb((0, 80), (5, 90), (10, 3), (15, 9)) is None
    assert climb((0, 40), (5, 45), (10, 50), reset=NOW + 59 * 60) is None


def test_only_a_later_reading_with_room_disproves_a_refusal():
    refusal = Refusal("five_hour", RESET, NOW)

    def stands(percent, seen_at, window="five_hour"):
        return quota.standing([refusal], {window: Reading(percent, RESET, seen_at)}) == [refusal]

    assert stands(97, NOW) and stands(100, NOW + 60) and stands(2, NOW + 60, "seven_day")
    assert not stands(2, NOW + 60)
