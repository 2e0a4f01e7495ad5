import os
import time

import pytest
from freezegun import freeze_time

from tower.core import times
from tower.store import sessions

MOST_FILES = 5000


def remember(session_id):
    with sessions.editing(session_id, "", time.time()) as state:
        state.context_rank = 1


def is_remembered(session_id):
    return sessions.load(session_id).context_rank == 1


def test_a_session_is_forgotten_after_a_week_of_silence():
    # The clock starts at the real time, since that is what the file's age is counted from.
    with freeze_time() as clock:
        remember("silent")

        clock.tick(6 * times.DAY)
        remember("another")
        assert is_remembered("silent")

        clock.tick(2 * times.DAY)
        remember("yet another")
        assert not is_remembered("silent")


def test_the_oldest_sessions_are_forgotten_when_there_are_too_many(scratch):
    remember("oldest")
    folder = scratch.state / sessions.FOLDER
    (oldest_file,) = folder.glob("*.json")
    yesterday = time.time() - times.DAY
    os.utime(oldest_file, (yesterday, yesterday))
    for number in range(MOST_FILES):
        (folder / f"{number}.json").touch()

    with freeze_time() as clock:
        clock.tick(2 * times.HOUR)
        remember("newest")

    assert len(list(folder.glob("*.json"))) <= MOST_FILES
    assert not is_remembered("oldest")
    assert is_remembered("newest")


@pytest.mark.parametrize("session_id", ["../../escape", "a/b", "x" * 100, "\0", "One", "한글"])
def test_any_session_id_gets_a_file_of_its_own_in_the_sessions_folder(scratch, session_id):
    remember(session_id)

    assert is_remembered(session_id)
    assert not is_remembered("one")
    assert [path.parent.name for path in scratch.root.rglob("*.json")] == [sessions.FOLDER]
