import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.search.made_up import Session, build_log, matches, search, show
from tower.core.errors import TowerError
from tower.search import excerpts
from tower.search import text as passages
from tower.search import text as query

ERROR = "ld: undefined reference to quokka_handshake"


def evict(session, command, output, name="out.txt"):
    session.call(command)
    path = session.save(name, output)
    return session.result(f"The output is large. All of it is in {path}\n{output[:200]}"), path


def test_a_line_in_the_middle_of_saved_output_is_a_hit_on_the_result_that_names_it():
    result, path = evict(Session(), "make", build_log(ERROR))

    hit = search("quokka handshake")[0]

    assert (hit["id"], hit["file"], hit["line"]) == (result, str(path), 2501)
    assert hit["excerpt"].splitlines()[2] == ERROR


def test_a_line_that_differs_from_the_others_only_in_its_numbers_is_found():
    evict(Session(), "make", build_log(ERROR))
    assert search("[1234/5000] Compiling src/module_70.c ok")[0]["line"] == 1235


def test_a_preview_and_its_saved_output_are_one_hit():
    result, _ = evict(Session(), "make", build_log(ERROR))
    assert matches("compiling") == [result]


def test_saved_output_stays_with_the_first_result_to_name_it():
    session = Session()
    result, path = evict(session, "make", build_log(ERROR))
    session.call("wc")
    session.result(f"5001 {path}")
    assert matches("quokka") == [result]


def test_files_of_one_name_in_two_sessions_stay_apart():
    first, _ = evict(Session(), "make", build_log("walrus"))
    second, _ = evict(Session(), "make", build_log("quokka"))
    assert (matches("walrus"), matches("quokka")) == ([first], [second])


def test_saved_output_goes_by_its_name_until_its_result_is_written():
    session = Session()
    session.call("make")
    path = session.save("out.txt", build_log(ERROR))
    assert matches("quokka") == ["out.txt"]
    assert show("out.txt").text == build_log(ERROR)

    result = session.result(f"Saved in {path}.")
    assert matches("quokka") == [result]


def test_saved_output_with_bytes_that_are_no_text_is_searched():
    session = Session()
    session.prompt("go")
    session.save("out.txt", b"\xff\x00\xfe walrus\r\n")
    assert matches("walrus") == ["out.txt"]


def test_a_result_saved_as_json_blocks_is_searched_as_its_text():
    session = Session()
    session.prompt("go")
    session.save("report.json", json.dumps([{"type": "text", "text": "first\nwalrus"}]))
    (hit,) = search("walrus")
    assert (hit["excerpt"], hit["line"]) == ("first\nwalrus", None)


def test_the_excerpt_of_one_giant_line_is_around_the_match():
    Session().prompt("lorem ipsum " * 20_000 + "the walrus sleeps " + "dolor sit " * 20_000)

    excerpt = search("sleeping")[0]["excerpt"]

    assert "walrus sleeps" in excerpt and len(excerpt) <= 400
    assert excerpt[0] == excerpt[-1] == "…"


def test_an_excerpt_of_code_keeps_its_shape_without_its_margin():
    Session().prompt("        if hungry:\n            feed(walrus)")
    assert search("walrus")[0]["excerpt"] == "if hungry:\n    feed(walrus)"


def test_an_entry_that_a_fork_repeats_is_one_hit():
    first = Session().prompt("walrus")
    Session().prompt("walrus", uuid=first)
    assert matches("walrus") == [first]
    assert show(first).text == "walrus"


def test_show_finds_saved_output_although_a_forks_copy_of_its_result_has_none():
    fork = Session()
    result, path = evict(Session(), "make", "walrus")
    fork.prompt("the copy", uuid=result)
    os.utime(fork.path, (1, 1))
    assert show(result).saved == {str(path): "walrus"}


def test_show_gives_an_entry_and_its_saved_output_whole():
    result, path = evict(Session(), "make", build_log(ERROR))
    whole = show(result)
    assert whole.text.startswith("The output is large")
    assert whole.saved == {str(path): build_log(ERROR)}


def test_several_blocks_on_one_line_are_one_hit_and_are_shown_together():
    call = {"type": "tool_use", "id": "t", "name": "Grep", "input": {"pattern": "walrus"}}
    id = Session().add("assistant", [{"type": "text", "text": "Looking for the walrus"}, call])
    assert matches("walrus") == [id]
    assert show(id).text == "Looking for the walrus\nGrep pattern: walrus"


def test_show_takes_the_start_of_an_id_in_any_case_unless_that_is_ambiguous():
    session = Session()
    for id in ("ab1", "ab10", "ab2f"):
        session.prompt(f"text of {id}", uuid=id)

    assert show("AB2").text == "text of ab2f"
    assert show("ab1").text == "text of ab1"
    assert show("%") is None
    with pytest.raises(TowerError, match="3 entries have an id that starts with 'ab'"):
        show("ab")


@given(st.lists(st.text("ab \n.測")), st.integers(1, 12))
def test_passages_are_within_their_size_and_lose_nothing(pieces, size):
    cut = list(passages.cut(pieces, size))
    assert "".join(cut) == "".join(pieces)
    assert all(0 < len(passage) <= size for passage in cut)


around = st.lists(st.sampled_from(["word ", "\n", "x" * 90, "\x1b[31m", "測試", "\t"]), max_size=80).map(
    "".join
)


@given(around, around, st.integers(excerpts.NARROWEST, excerpts.WIDEST))
def test_an_excerpt_of_any_width_holds_the_match(before, after, width):
    found = excerpts.around_match(f"{before} walrus {after}", query.parse("walrus").expression)
    excerpt = found.within(width)
    assert "walrus" in excerpt and len(excerpt) <= width
    assert "[31m" not in excerpt and "\ufffd" not in excerpt
