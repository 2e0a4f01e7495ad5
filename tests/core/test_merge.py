from hypothesis import given
from hypothesis import strategies as st

from tower.core import merge, quota
from tower.core.merge import StatuslineReport
from tower.core.quota import Figure

NOW = 1_800_000_000
RESET = NOW + 10_000


class Statuslines:
    """The statuslines of one account's sessions, and the readings that their reports lead to."""

    def __init__(self):
        self.readings = {}
        self._last_reports = {}
        self._now = NOW

    def report(self, session, api_ms, **percent_by_window):
        self._now += 1
        figures = {window: Figure(percent, RESET) for window, percent in percent_by_window.items()}
        report = StatuslineReport(api_ms, figures)
        before = self._last_reports.get(session)
        new_figures = merge.new_figures(self.readings, before, report, self._now)
        self.readings = merge.accept(self.readings, new_figures, self._now)
        self._last_reports[session] = merge.remember(before, report)

    def percents(self):
        return {window: reading.percent for window, reading in self.readings.items()}


def test_a_sessions_first_report_fills_a_gap_but_does_not_lower_a_reading():
    statuslines = Statuslines()
    statuslines.report("old", api_ms=5, five_hour=50)

    statuslines.report("new", api_ms=5, five_hour=20, seven_day=7)

    assert statuslines.percents() == {"five_hour": 50, "seven_day": 7}


def test_a_sessions_first_report_may_raise_a_reading():
    statuslines = Statuslines()
    statuslines.report("old", api_ms=5, five_hour=50)

    statuslines.report("new", api_ms=5, five_hour=60)

    assert statuslines.percents() == {"five_hour": 60}


def test_a_session_with_no_reply_since_clear_only_fills_gaps():
    statuslines = Statuslines()
    statuslines.report("old", api_ms=5, five_hour=2)

    statuslines.report("cleared", api_ms=0, five_hour=99, seven_day=7)

    assert statuslines.percents() == {"five_hour": 2, "seven_day": 7}


def test_a_new_reply_may_lower_a_reading():
    statuslines = Statuslines()
    statuslines.report("busy", api_ms=5, five_hour=80)

    statuslines.report("busy", api_ms=6, five_hour=3)

    assert statuslines.percents() == {"five_hour": 3}


def test_a_refusal_changes_the_reading_without_any_api_time():
    statuslines = Statuslines()
    statuslines.report("refused", api_ms=5, five_hour=97)

    statuslines.report("refused", api_ms=5, five_hour=100)

    assert statuslines.percents() == {"five_hour": 100}


def test_a_window_that_drops_out_and_comes_back_is_not_new():
    statuslines = Statuslines()
    statuslines.report("idle", api_ms=5, five_hour=20)
    statuslines.report("busy", api_ms=5, five_hour=80)
    statuslines.report("idle", api_ms=5)

    statuslines.report("idle", api_ms=5, five_hour=20)

    assert statuslines.percents() == {"five_hour": 80}


SESSIONS = st.sampled_from("abc")
API_TIMES = st.integers(0, 3)
PERCENTS = st.dictionaries(st.sampled_from(quota.WINDOWS), st.integers(0, 100))


@given(st.lists(st.tuples(SESSIONS, API_TIMES, PERCENTS), min_size=1), st.data())
def test_repeated_reports_change_no_reading_in_any_order(reports, data):
    statuslines = Statuslines()
    last_reports = {}
    for session, api_ms, percents in reports:
        statuslines.report(session, api_ms, **percents)
        last_reports[session] = (api_ms, percents)
    before = dict(statuslines.readings)

    for session in data.draw(st.lists(st.sampled_from(sorted(last_reports)))):
        api_ms, percents = last_reports[session]
        some_percents = {window: percents[window] for window in percents if data.draw(st.booleans())}
        statuslines.report(session, api_ms, **some_percents)

    assert statuslines.readings == before
