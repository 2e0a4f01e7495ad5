import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.search.made_up import (
    MIDDLE_LINE,
    Transcript,
    build_log,
    hit_ids,
    matches,
    search,
    show,
)
from tower.core.errors import TowerError
from tower.search import hits

ERROR = "ld: undefined reference to quokka_handshake"


def add_saved_result(transcript, output):
    """Add a call whose output was saved to a file. Return the id of its result, and the file's path."""
    transcript.call("make")
    path = transcript.save_output("out.txt", output)
    result = transcript.result(f"The output is large. All of it is in {path}\n{output[:200]}")
    return result, path


# Ranking


def test_any_word_will_do_and_more_words_rank_higher():
    both, one = Transcript().separate_prompts("redis cache here", "redis server here")
    assert matches("redis cache kangaroo") == [both, one]


def test_a_rare_word_counts_for_more_than_a_common_one():
    rare, *_ = Transcript().separate_prompts("flaky thing", "build thing", "build again", "build later")
    assert matches("build flaky")[0] == rare


def test_each_neighbour_adds_three_tenths_of_its_score():
    transcript = Transcript()
    transcript.filler()
    transcript.prompt("walrus")
    middle = transcript.prompt("walrus")
    transcript.prompt("walrus")
    transcript.filler()
    (alone,) = transcript.separate_prompts("walrus")

    scores = {hit["id"]: hit["score"] for hit in search("walrus")}

    assert hit_ids("walrus")[0] == middle
    assert scores[middle] == pytest.approx(1.6 * scores[alone], rel=0.002)


def test_an_answer_is_found_through_its_question():
    transcript = Transcript()
    question = transcript.prompt("Which database shall we use?")
    answer = transcript.reply("Postgres.")
    transcript.filler()

    assert hit_ids("database") == [question, answer]
    assert matches("database") == [question]


def test_entries_of_different_transcripts_are_not_neighbours():
    Transcript().prompt("before")
    wanted = Transcript().prompt("walrus")
    Transcript().prompt("after")
    assert hit_ids("walrus") == [wanted]


def test_of_equal_hits_the_later_comes_first():
    earlier, later = Transcript().separate_prompts("use port 80", "use port 81")
    assert matches("port") == [later, earlier]


def test_a_log_full_of_matches_is_one_hit_and_does_not_crowd_out_the_rest():
    transcript = Transcript()
    (prompt,) = transcript.separate_prompts("Why is compiling so slow?")
    transcript.call("make")
    log = transcript.result(build_log(""))
    assert sorted(matches("compiling")) == sorted([prompt, log])


entry_numbers = st.integers(1, 40)


@given(st.dictionaries(entry_numbers, st.sampled_from([1, 2, 2.5, 3, 10])), st.sets(entry_numbers))
def test_computing_totals_lazily_gives_the_same_order_as_computing_all(own_scores, echoes):
    def score_as_neighbour(number):
        return 0 if number in echoes else own_scores.get(number, 0)

    totals = {}
    for number in range(42):
        neighbours = score_as_neighbour(number - 1) + score_as_neighbour(number + 1)
        if total := own_scores.get(number, 0) + 0.3 * neighbours:
            totals[number] = total
    best_first = sorted(totals, key=lambda number: (totals[number], number), reverse=True)

    expected = [(number, totals[number]) for number in best_first]
    assert list(hits.order_by_total_score(own_scores, echoes)) == expected


# Saved output


def test_a_line_in_the_middle_of_saved_output_is_a_hit_on_the_result_that_names_it():
    result, path = add_saved_result(Transcript(), build_log(ERROR))

    hit = search("quokka handshake")[0]

    assert hit["id"] == result
    assert hit["file"] == str(path)
    assert hit["line"] == MIDDLE_LINE
    assert hit["excerpt"].splitlines()[2] == ERROR


def test_a_line_that_differs_from_the_others_only_in_its_numbers_is_found():
    add_saved_result(Transcript(), build_log(ERROR))
    assert search("[1234/5000] Compiling src/module_70.c ok")[0]["line"] == 1235


def test_a_preview_and_its_saved_output_are_one_hit():
    result, _ = add_saved_result(Transcript(), build_log(ERROR))
    assert matches("compiling") == [result]


def test_saved_output_stays_with_the_first_result_to_name_it():
    transcript = Transcript()
    result, path = add_saved_result(transcript, build_log(ERROR))
    transcript.call("wc")
    transcript.result(f"5001 {path}")
    assert matches("quokka") == [result]


def test_files_of_one_name_in_two_sessions_stay_apart():
    first, _ = add_saved_result(Transcript(), build_log("walrus"))
    second, _ = add_saved_result(Transcript(), build_log("quokka"))
    assert matches("walrus") == [first]
    assert matches("quokka") == [second]


def test_saved_output_goes_by_its_name_until_its_result_is_written():
    transcript = Transcript()
    transcript.call("make")
    path = transcript.save_output("out.txt", build_log(ERROR))
    assert matches("quokka") == ["out.txt"]
    assert show("out.txt").text == build_log(ERROR)

    result = transcript.result(f"Saved in {path}.")
    assert matches("quokka") == [result]


# Entries that share an id


def test_an_entry_that_a_fork_repeats_is_one_hit():
    first = Transcript().prompt("walrus")
    Transcript().prompt("walrus", uuid=first)
    assert matches("walrus") == [first]
    assert show(first).text == "walrus"


def test_several_blocks_on_one_line_are_one_entry():
    call = {"type": "tool_use", "id": "t", "name": "Grep", "input": {"pattern": "walrus"}}
    record_id = Transcript().add("assistant", [{"type": "text", "text": "Looking for the walrus"}, call])
    assert matches("walrus") == [record_id]
    assert show(record_id).text == "Looking for the walrus\nGrep pattern: walrus"


# One entry in full


def test_show_gives_an_entry_with_all_of_its_saved_output():
    result, path = add_saved_result(Transcript(), build_log(ERROR))

    entry = show(result)

    assert entry.text.startswith("The output is large")
    assert entry.saved_outputs == {str(path): build_log(ERROR)}


def test_show_finds_saved_output_although_a_forks_copy_of_its_result_has_none():
    fork = Transcript()
    result, path = add_saved_result(Transcript(), "walrus")
    fork.prompt("the copy", uuid=result)
    os.utime(fork.path, (1, 1))  # The older file is indexed first.

    assert show(result).saved_outputs == {str(path): "walrus"}


@pytest.fixture
def similar_ids():
    transcript = Transcript()
    for record_id in ("ab1", "ab10", "ab2f"):
        transcript.prompt(f"text of {record_id}", uuid=record_id)


def test_show_takes_the_start_of_an_id_in_any_case(similar_ids):
    assert show("AB2").text == "text of ab2f"


def test_show_prefers_an_exact_id_to_a_longer_one(similar_ids):
    assert show("ab1").text == "text of ab1"


def test_show_knows_no_wildcards(similar_ids):
    assert show("%") is None


def test_show_refuses_an_ambiguous_start_of_an_id(similar_ids):
    with pytest.raises(TowerError, match="3 entries have an id that starts with 'ab'"):
        show("ab")
