"""After a session has worked, a client that cannot start is retried for ten minutes."""

import pytest

from tests.support.loop import FAILING, NO_SUBSCRIPTION, FakeClaude, configure

WORKING = "write('work', '1'); end('CONTINUE', 'x')"
LOGGED_OUT = "emit(type='result', is_error=True, api_error_status=401, result='Invalid token')"
BROKEN = "sys.exit('Cannot find module cli.js')"

# Each nap takes no time, and moves the loop's clocks on by as long as the loop wanted to wait.
SKIPPING_WAITS = """
import time
from tower.loop.host import Host
skipped = 0
def nap(self, seconds):
    global skipped
    skipped += max(0, seconds)
Host.nap = nap
Host.now = lambda self: time.time() + skipped
Host.tick = lambda self: time.monotonic() + skipped
"""


@pytest.mark.parametrize("failure", [LOGGED_OUT, BROKEN])
def test_tries_that_fail_are_not_sessions_without_progress(loop, scratch, failure):
    configure(scratch, {"loop.stuck_after": 1})
    FakeClaude(scratch, WORKING, *[failure] * 4, "end('DONE', 'x')")

    loop.run("Work", "--max-sessions", "2", patch=SKIPPING_WAITS)

    assert len(loop.endings()) == 6


@pytest.mark.parametrize(
    ("failure", "status", "words"),
    [(LOGGED_OUT, NO_SUBSCRIPTION, "Invalid token"), (BROKEN, FAILING, "Cannot find module cli.js")],
)
def test_a_failure_that_lasts_ten_minutes_is_believed(loop, scratch, failure, status, words):
    FakeClaude(scratch, WORKING, failure)

    loop.run("Work", status=status, patch=SKIPPING_WAITS)

    _, first_try, *_, last_try = loop.of_each_session("started_at")
    assert 590 <= last_try - first_try <= 700
    assert words in loop.report()["why"]
