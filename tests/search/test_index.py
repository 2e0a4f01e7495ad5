"""The index follows a history that grows, changes and shrinks."""

import json
import os
from itertools import islice

import pytest

from tests.search.made_up import (
    Transcript,
    build_log,
    cached_bytes,
    hit_ids,
    index_path,
    matches,
    search,
)
from tower.clients.claude import history
from tower.search import index


@pytest.fixture
def ids_read(monkeypatch):
    """The ids of the records that searches have read, in order."""
    ids = []
    read_records = history.read_records

    def read_and_note(file):
        for record, position in read_records(file):
            ids.append(record.id)
            yield record, position

    monkeypatch.setattr(history, "read_records", read_and_note)
    return ids


def test_only_what_is_new_is_read(ids_read):
    transcript = Transcript()
    first = transcript.prompt("walrus")
    assert matches("walrus") == [first]
    assert matches("walrus") == [first]

    second = transcript.reply("walrus")

    assert set(matches("walrus")) == {first, second}
    assert ids_read == [first, second]


def test_an_index_that_grew_in_steps_answers_as_a_fresh_one_does():
    calls = Transcript()
    prompts = Transcript()
    for step in range(4):
        calls.call("make walrus")
        prompts.prompt("walrus " * (step + 1) + "and seal")
        search("walrus")
        calls.result("seal " + "pup " * step)
    stepwise = {hit["id"]: hit for hit in search("walrus seal", limit=50)}

    index_path().unlink()
    fresh = {hit["id"]: hit for hit in search("walrus seal", limit=50)}

    assert len(stepwise) == 12
    assert stepwise == fresh


def test_a_torn_last_line_is_found_once_it_is_whole():
    transcript = Transcript()
    first = transcript.prompt("walrus")
    torn = transcript.make_record("user", "walrus again")
    line = json.dumps(torn)
    transcript.append_text(line[:-30])
    assert matches("walrus") == [first]

    transcript.append_text(line[-30:])
    assert matches("again") == [torn["uuid"]]

    transcript.append_text("\n")
    last = transcript.prompt("seal")
    assert hit_ids("seal") == [last, torn["uuid"]]


@pytest.mark.parametrize(
    "replacement", ["seal", "sealed", "seal seal seal"], ids=["shorter", "same length", "longer"]
)
def test_a_transcript_that_was_rewritten_is_read_afresh(replacement):
    transcript = Transcript()
    prompt = transcript.prompt("quokka")
    assert matches("quokka") == [prompt]

    transcript.path.write_text(transcript.path.read_text().replace("quokka", replacement))
    os.utime(transcript.path, (1, 1))

    assert matches("quokka") == []
    assert matches("seal") == [prompt]
    assert b"quokka" not in cached_bytes()


def test_nothing_of_a_deleted_transcript_stays_in_the_index():
    kept = Transcript().prompt("walrus")
    deleted = Transcript()
    deleted.prompt("walrus \0 quokkaPass 비밀번호")
    deleted.save_output("out.txt", build_log("quokka"))
    assert len(matches("quokka")) == 2
    assert b"quokka" in cached_bytes()

    deleted.path.unlink()

    assert matches("walrus quokka 비밀") == [kept]
    assert b"quokka" not in cached_bytes()
    assert "비밀".encode() not in cached_bytes()


def test_an_interrupted_search_keeps_the_work_that_it_had_committed(monkeypatch, ids_read):
    transcript = Transcript()
    prompts = [transcript.prompt(f"walrus {number}") for number in range(8)]
    monkeypatch.setattr(index, "_CHARACTERS_PER_COMMIT", 20)  # A commit follows every third prompt.
    read_records = history.read_records

    def read_four_and_interrupt(file):
        yield from islice(read_records(file), 4)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(history, "read_records", read_four_and_interrupt)
        search("walrus")

    assert sorted(matches("walrus")) == sorted(prompts)
    assert ids_read == prompts[:4] + prompts[3:]


def test_saved_output_with_bytes_that_are_no_text_is_searched():
    transcript = Transcript()
    transcript.prompt("go")
    transcript.save_output("out.txt", b"\xff\x00\xfe walrus\r\n")
    assert matches("walrus") == ["out.txt"]


def test_a_result_saved_as_json_blocks_is_searched_as_its_text():
    transcript = Transcript()
    transcript.prompt("go")
    transcript.save_output("report.json", json.dumps([{"type": "text", "text": "first\nwalrus"}]))

    (hit,) = search("walrus")

    assert hit["excerpt"] == "first\nwalrus"
    assert hit["line"] is None
