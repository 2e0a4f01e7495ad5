import fcntl
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.hooks import Session, stored
from tower.store import sessions

YEAR_2100 = 4_102_444_800

KILL_100_WRITERS = """
import os, signal, time
from tower.core.quota import Account, Figure
from tower.store import state

os.replace = lambda source, target: os.kill(os.getpid(), signal.SIGKILL)
for _ in range(100):
    if os.fork() == 0:
        with state.editing(time.time()) as current:
            current.accept(Account("claude", "default"), {"five_hour": Figure(99, None)}, time.time())
    _, status = os.wait()
    assert os.WTERMSIG(status) == signal.SIGKILL
"""


def test_the_file_can_be_read_by_hand(session, scratch):
    session.status((23.5, YEAR_2100))

    text = (scratch.state / "state.json").read_text()
    assert '"resets_at": "2100-01-01T00:00:00+00:00"' in text
    assert json.loads(text)["version"] == 1


def test_the_folder_is_closed_to_other_users(session, scratch):
    session.status(10)

    assert scratch.state.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "damaged", ["", "{", "[]", '{"accounts": 5, "sessions": {"one": {"told": [], "context": "x"}}}']
)
def test_a_damaged_file_is_repaired_by_the_next_reading(session, scratch, damaged):
    session.status(10)
    scratch.write(scratch.state / "state.json", damaged)

    session.status(62)

    assert stored(scratch)["used_percent"] == 62


def run_statuslines_at_once(scratch, percents):
    """Run the statusline of one new session for each percentage, and return their lines."""

    def run(number):
        return Session(scratch, f"session-{number}").status(percents[number])

    with ThreadPoolExecutor(len(percents)) as pool:
        return list(pool.map(run, range(len(percents))))


def test_50_statuslines_all_print_while_another_process_holds_the_lock(session, scratch):
    session.status(10)

    with open(scratch.state / "state.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lines = run_statuslines_at_once(scratch, [70] * 50)

    assert [line for line in lines if "5-hour 70%" not in line] == []
    assert stored(scratch)["used_percent"] == 10


def test_statuslines_that_run_at_once_lose_no_update(scratch):
    run_statuslines_at_once(scratch, [10, 11, 12, 13, 14, 15])

    assert stored(scratch)["used_percent"] == 15
    for number in range(6):
        assert sessions.load(f"session-{number}").report is not None


def test_writers_killed_before_the_rename_leave_a_whole_file_and_no_litter(session, scratch):
    session.status(10)

    subprocess.run([sys.executable, "-c", KILL_100_WRITERS], check=True)

    assert stored(scratch)["used_percent"] == 10
    session.status(11)
    assert not list(scratch.state.glob("*.tmp"))
