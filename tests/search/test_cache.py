"""The index over time: growing, shrinking, damaged, interrupted and shared."""

import json
import os
import sqlite3
import stat
import subprocess
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest

from tests.search.made_up import Session, build_log, matches, search
from tests.support.scratch import TOWER
from tower.clients.claude import history
from tower.search import cache
from tower.search import index as intake


def cached():
    return b"".join(path.read_bytes() for path in Path(cache.folder()).iterdir())


def the_index():
    (path,) = Path(cache.folder()).glob("*.sqlite")
    return path


@pytest.fixture
def lines_read(monkeypatch):
    """The ids of the lines that searches have parsed."""
    ids, real = [], history.lines

    def watched(file):
        for line, position in real(file):
            ids.append(line.id)
            yield line, position

    monkeypatch.setattr(history, "lines", watched)
    return ids


def test_only_what_is_new_is_read(lines_read):
    session = Session()
    first = session.prompt("walrus")
    assert matches("walrus") == matches("walrus") == [first]

    second = session.reply("walrus")
    assert set(matches("walrus")) == {first, second}
    assert lines_read == [first, second]


def test_an_index_that_grew_in_steps_answers_as_a_fresh_one_does():
    one, other = Session(), Session()
    for step in range(4):
        one.call("make walrus")
        other.prompt("walrus " * (step + 1) + "and seal")
        search("walrus")
        one.result("seal " + "pup " * step)
    stepwise = search("walrus seal", limit=50)

    the_index().unlink()

    assert len(stepwise) == 12
    assert {hit["id"]: hit for hit in search("walrus seal", limit=50)} == {hit["id"]: hit for hit in stepwise}


def test_a_torn_last_line_is_found_once_it_is_whole():
    session = Session()
    first, record = session.prompt("walrus"), session.record("user", "walrus again")
    line = json.dumps(record)
    session.write(line[:-30])
    assert matches("walrus") == [first]

    session.write(line[-30:])
    assert matches("again") == [record["uuid"]]

    session.write("\n")
    last = session.prompt("seal")
    assert [hit["id"] for hit in search("seal")] == [last, record["uuid"]]


@pytest.mark.parametrize(
    "replacement", ["seal", "sealed", "seal seal seal"], ids=["shorter", "same", "longer"]
)
def test_a_transcript_that_was_rewritten_is_read_afresh(replacement):
    session = Session()
    prompt = session.prompt("quokka")
    assert matches("quokka") == [prompt]

    session.path.write_text(session.path.read_text().replace("quokka", replacement))
    os.utime(session.path, (1, 1))

    assert (matches("quokka"), matches("seal")) == ([], [prompt])
    assert b"quokka" not in cached()


def test_nothing_of_a_deleted_transcript_stays_in_the_cache():
    kept, deleted = Session().prompt("walrus"), Session()
    deleted.prompt("walrus \0 quokkaPass 비밀번호")
    deleted.save("out.txt", build_log("quokka"))
    assert len(matches("quokka")) == 2 and b"quokka" in cached()

    deleted.path.unlink()

    assert matches("walrus quokka 비밀") == [kept]
    assert b"quokka" not in cached() and "비밀".encode() not in cached()


def test_deleted_history_also_leaves_the_indexes_of_other_scopes(scratch, monkeypatch):
    deleted, elsewhere = Session(), Session(scratch.root / "elsewhere")
    kept = Session().prompt("walrus")
    deleted.prompt("quokka")
    search("quokka")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", deleted.id)
    search("quokka")
    deleted.path.unlink()

    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", elsewhere.id)
    search("anything")

    assert b"quokka" not in cached() and kept.encode() in cached()
    assert len(os.listdir(cache.folder())) == 4  # Two indexes and their locks.


def test_the_index_is_for_the_user_alone(scratch):
    Session().prompt("walrus")
    os.makedirs(cache.folder(), 0o755)
    scratch.run("sh", "-c", 'umask 0; "$0" search walrus', TOWER)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (the_index().parent, the_index())]
    assert modes == [0o700, 0o600]


def change(statement):
    def damage(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as index:
            index.execute(statement)

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"not a database" * 100),
        lambda path: os.truncate(path, path.stat().st_size // 2),
        lambda path: path.write_bytes(path.read_bytes()[:20_000].ljust(path.stat().st_size, b"\xff")),
        change("DROP TABLE passages"),
        change("DELETE FROM words_docsize"),
    ],
    ids=["overwritten", "cut", "garbled", "table lost", "rows lost"],
)
def test_a_damaged_index_is_rebuilt(damage):
    prompt, news = Session().prompt("walrus"), []
    search("walrus")
    damage(the_index())

    assert matches("walrus", tell=news.append) == [prompt]
    assert len(news) == 1 and news[0].startswith("rebuilding the index")
    assert matches("walrus") == [prompt]


def test_another_versions_index_is_rebuilt_without_a_word(lines_read):
    prompt = Session().prompt("walrus")
    search("walrus")
    change("PRAGMA user_version = 7")(the_index())
    assert matches("walrus") == [prompt]
    assert lines_read == [prompt, prompt]


def test_without_a_usable_cache_folder_the_search_still_answers(scratch, monkeypatch):
    prompt, news = Session().prompt("walrus"), []
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch.write("a-file", "")))
    assert matches("walrus", tell=news.append) == [prompt]
    assert news == [f"{cache.folder()} cannot be used (Not a directory), so the index is not kept"]


def test_an_interrupted_search_keeps_the_work_that_it_had_committed(monkeypatch, lines_read):
    session = Session()
    prompts = [session.prompt(f"walrus {number}") for number in range(8)]
    monkeypatch.setattr(intake, "COMMIT_EVERY", 20)  # Three of these prompts.
    whole = history.lines

    def interrupted(file):
        yield from islice(whole(file), 4)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(history, "lines", interrupted)
        search("walrus")

    assert sorted(matches("walrus")) == sorted(prompts)
    assert lines_read == prompts[:4] + prompts[3:]


@pytest.mark.parametrize("damaged", [False, True])
def test_searches_at_the_same_time_all_get_the_whole_answer(scratch, damaged):
    session = Session()
    for number in range(8):
        session.prompt(build_log(f"walrus {number}"))
    expected = search("walrus")
    the_index().write_bytes(b"not a database" * 100 if damaged else b"")

    searches = [scratch.start(TOWER, "search", "walrus", "--json", stderr=subprocess.PIPE) for _ in range(5)]
    outputs, complaints = zip(*(process.communicate() for process in searches), strict=True)

    assert [json.loads(output) for output in outputs] == [expected] * 5
    assert len("".join(complaints).splitlines()) == damaged
