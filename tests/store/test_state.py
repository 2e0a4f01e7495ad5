import fcntl
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.hooks import Session, stored
from tower.core import times
from tower.store import sessions


def test_the_file_is_made_to_be_read_by_hand(session, scratch):
    session.status((23.5, 4_102_444_800))

    assert '"resets_at": "2100-01-01T00:00:00+00:00"' in (scratch.state / "state.json").read_text()
    assert json.loads((scratch.state / "state.json").read_text())["version"] == 1
    assert scratch.state.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "spoilt", ["", "{", "[]", '{"accounts": 5, "sessions": {"one": {"told": [], "context": "x"}}}']
)
def test_a_file_spoilt_by_hand_heals_with_the_next_reading(session, scratch, spoilt):
    session.status(10)
    scratch.write(scratch.state / "state.json", spoilt)

    session.status(62)

    assert stored(scratch)["used_percent"] == 62


def remember(session, now):
    with sessions.editing(session, "", now) as marks:
        marks.context_level = 1


def test_a_session_is_forgotten_after_a_week_of_silence():
    now = time.time()
    remember("ancient", now)

    remember("recent", now + 6 * times.DAY)
    assert sessions.load("ancient").context_level == 1
    remember("later", now + 8 * times.DAY)
    assert sessions.load("ancient").context_level == 0


def test_past_the_most_files_the_oldest_sessions_are_forgotten(scratch, monkeypatch):
    monkeypatch.setattr(sessions, "_MOST_FILES", 10)
    for number in range(30):
        remember(f"s{number}", time.time())

    remember("last", time.time() + 2 * times.HOUR)

    assert len(list(scratch.state.glob("*/*.json"))) <= 10


@pytest.mark.parametrize("name", ["../../escape", "a/b", "x" * 100, "\0", "One", "한글"])
def test_any_session_id_is_kept_in_the_sessions_folder_and_apart_from_others(scratch, name):
    remember(name, time.time())

    assert sessions.load(name).context_level == 1
    assert sessions.load("one").context_level == 0
    assert [path.parent.name for path in scratch.root.rglob("*.json")] == [sessions.FOLDER]


def test_50_statuslines_at_once_all_print_while_one_holds_the_lock_and_hangs(session, scratch):
    session.status(10)
    with open(scratch.state / "state.lock") as lock, ThreadPoolExecutor(50) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)

        lines = list(pool.map(lambda number: Session(scratch, f"s{number}").status(70), range(50)))

    assert all("5-hour 70%" in line for line in lines)
    assert stored(scratch)["used_percent"] == 10


def test_statuslines_side_by_side_lose_no_update(scratch):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: Session(scratch, f"s{number}").status(10 + number), range(6)))

    assert stored(scratch)["used_percent"] == 15
    assert all(sessions.load(f"s{number}").report for number in range(6))


def test_being_killed_between_write_and_rename_100_times_leaves_a_whole_file_and_no_litter(session, scratch):
    session.status(10)
    killer = """if True:
        import os, time
        from tower.core.quota import Account, Figure
        from tower.store import state
        os.replace = lambda *_: os.kill(os.getpid(), 9)
        for _ in range(100):
            if not os.fork():
                with state.editing(time.time()) as current:
                    figures = {"five_hour": Figure(99, None)}
                    current.accept(Account("claude", "default"), figures, time.time())
            assert os.wait()[1] == 9
    """
    subprocess.run([sys.executable, "-c", killer], check=True)

    assert stored(scratch)["used_percent"] == 10
    session.status(11)
    assert not list(scratch.state.glob("*.tmp"))


@pytest.mark.parametrize("problem", ["is a link", "is not writable", "belongs to another user"])
def test_a_state_folder_that_is_not_ours_gets_nothing_and_the_line_still_prints(session, scratch, problem):
    (folder := scratch.root / "elsewhere" if problem == "is a link" else scratch.state).mkdir()
    if problem == "is a link":
        scratch.state.symlink_to(folder)
    elif problem == "is not writable":
        folder.chmod(0o500)
    elif os.getuid() == 0:
        os.chown(folder, 12345, -1)
    else:
        pytest.skip("only root can give a folder away")
    scratch.write(".tower/rules.md", "Never force-push.")

    assert "5-hour 62%" in session.status(62)
    assert "Never force-push." in session.fire("SessionStart", source="startup")
    assert len(session.shown) == 1 and problem in session.shown[0]
    assert not list(folder.iterdir())
    assert problem in scratch.tower("doctor").stdout
