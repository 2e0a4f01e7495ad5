import pytest

from tests.search.made_up import (
    Transcript,
    hit_ids,
    matches,
    search,
)
from tower.search.past_searches import Echo, echo_in_output


@pytest.mark.parametrize(
    ("command", "echo"),
    [
        ("tower search walrus", Echo.WHOLE),
        ("tower search 'a; b && c' --json 2>&1 | head -20", Echo.WHOLE),
        ("cd src && tower search walrus; echo ---; tower search seal", Echo.WHOLE),
        ("~/.local/bin/tower search walrus", Echo.WHOLE),
        ('"/home/Jo O\'Neil/bin/tower" search walrus', Echo.WHOLE),
        ("'/home/Jo O'\"'\"'Neil/bin/tower' search walrus", Echo.WHOLE),
        ("LANG=C timeout 20 python3 -m tower \\\n  search walrus", Echo.WHOLE),
        ("for q in a b; do tower search $q; done", Echo.WHOLE),
        ("tower search walrus; make test", Echo.PART),
        ("git commit -m 'Fix\ntower search'", Echo.NONE),
        ("cat > notes.md <<'END'\ntower search walrus\nEND", Echo.NONE),
        ("grep -rn tower search.py", Echo.NONE),
        ("watchtower search walrus", Echo.NONE),
    ],
)
def test_a_command_that_runs_a_search_is_told_from_one_that_mentions_it(command, echo):
    assert echo_in_output(command) == echo


def test_a_search_finds_neither_itself_nor_earlier_searches():
    transcript = Transcript()
    prompt = transcript.prompt("Feed the walrus on Mondays and on no other day")
    transcript.call("tower search walrus")
    assert hit_ids("walrus") == [prompt]

    transcript.result("Feed the walrus")
    transcript.call("tower search walrus")
    assert hit_ids("walrus") == [prompt]


def test_a_searchs_output_that_was_saved_to_a_file_is_not_found():
    transcript = Transcript()
    transcript.call("tower search --show 1234")
    transcript.result(f"Saved in {transcript.save_output('out.txt', 'walrus')}")
    assert search("walrus") == []


def test_output_that_is_only_partly_a_search_is_kept_and_comes_last():
    transcript = Transcript()
    (prompt,) = transcript.separate_prompts("Feed the walrus on Mondays and on no other day")
    transcript.call("tower search walrus; make")
    mixed = transcript.result("walrus walrus\nsegfault")

    assert matches("walrus") == [prompt, mixed]
    assert matches("segfault") == [mixed]
