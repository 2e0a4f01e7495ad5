"""The index files: private, pruned, rebuilt when damaged, and shared between searches."""

import json
import os
import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from tests.search.made_up import (
    Transcript,
    build_log,
    cached_bytes,
    index_path,
    matches,
    search,
)
from tests.support.scratch import TOWER
from tower.search import cache

NOT_A_DATABASE = b"not a database" * 100


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


def test_deleted_history_also_leaves_the_indexes_of_other_scopes(scratch, monkeypatch):
    kept = Transcript().prompt("walrus")
    deleted = Transcript()
    deleted.prompt("quokka")
    search("quokka")  # Builds the project's index.
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", deleted.session_id)
    search("quokka")  # Builds the session's index.
    deleted.path.unlink()

    unrelated = Transcript(scratch.root / "elsewhere")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", unrelated.session_id)
    search("anything")

    assert b"quokka" not in cached_bytes()
    assert kept.encode() in cached_bytes()
    assert len(os.listdir(cache.folder())) == 4  # The project's index, the unrelated one, and their locks.


def test_only_the_user_can_read_the_index(scratch):
    Transcript().prompt("walrus")
    os.makedirs(cache.folder(), 0o755)

    scratch.run("sh", "-c", 'umask 0; "$0" search walrus', TOWER)

    assert stat.S_IMODE(index_path().parent.stat().st_mode) == 0o700
    assert stat.S_IMODE(index_path().stat().st_mode) == 0o600


DAMAGES = {
    "overwritten": lambda path: path.write_bytes(NOT_A_DATABASE),
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "garbled": lambda path: path.write_bytes(path.read_bytes()[:20_000].ljust(path.stat().st_size, b"\xff")),
    "table lost": lambda path: execute(path, "DROP TABLE passages"),
    "rows lost": lambda path: execute(path, "DELETE FROM words_docsize"),
}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_damaged_index_is_rebuilt_with_one_warning(damage):
    prompt = Transcript().prompt("walrus")
    search("walrus")
    damage(index_path())
    warnings = []

    assert matches("walrus", warn=warnings.append) == [prompt]
    assert matches("walrus", warn=warnings.append) == [prompt]

    (warning,) = warnings
    assert warning.startswith("rebuilding the index")


def test_another_versions_index_is_rebuilt_without_a_warning():
    prompt = Transcript().prompt("walrus")
    search("walrus")
    execute(index_path(), "PRAGMA user_version = 7")
    execute(index_path(), "UPDATE entries SET id = 'from the other version'")

    assert matches("walrus") == [prompt]


def test_without_a_usable_cache_folder_the_search_still_answers(scratch, monkeypatch):
    prompt = Transcript().prompt("walrus")
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch.write("a-file", "")))
    warnings = []

    assert matches("walrus", warn=warnings.append) == [prompt]
    assert warnings == [f"{cache.folder()} cannot be used (Not a directory), so the index is not kept"]


@pytest.mark.parametrize(
    ("index_bytes", "warning_count"), [(b"", 0), (NOT_A_DATABASE, 1)], ids=["empty index", "damaged index"]
)
def test_searches_at_the_same_time_all_get_the_whole_answer(scratch, index_bytes, warning_count):
    transcript = Transcript()
    for number in range(8):
        transcript.prompt(build_log(f"walrus {number}"))
    expected = search("walrus")
    index_path().write_bytes(index_bytes)

    processes = [scratch.start(TOWER, "search", "walrus", "--json", stderr=subprocess.PIPE) for _ in range(5)]

    warnings = []
    for process in processes:
        stdout, stderr = process.communicate()
        assert json.loads(stdout) == expected
        warnings += stderr.splitlines()
    assert len(warnings) == warning_count
