import codecs
import json
import os

import pytest

from tests.search.made_up import Session, build_log
from tests.support.programs import SAMPLES
from tests.support.scratch import TOWER
from tests.support.tmux import Terminal

SAMPLE = SAMPLES / "transcripts" / "auto-compaction.jsonl"


@pytest.fixture
def search(scratch):
    def run(*arguments, **options):
        done = scratch.tower("search", *arguments, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def test_a_listing_says_what_each_hit_is_and_how_to_see_it_whole(search, scratch):
    session = Session()
    call, path = session.call("make"), session.save("out.txt", "one\ntwo walrus pups\n")
    result = session.result(f"Saved in {path}")

    assert search("walrus") == (
        f"{result}  2026-03-01 10:00  Bash result\n"
        f"  line 2 of {path}\n"
        "    one\n"
        "    two walrus pups\n\n"
        f"{call}  2026-03-01 10:00  Bash call  (next to a match)\n"
        "    Bash command: make\n\n"
        f"2 hits in the project {scratch.project}. To see one whole: tower search --show ID\n"
    )


def test_json_is_a_list_of_hits_best_first_up_to_the_limit(search):
    session = Session()
    best, second, _ = session.apart("walrus walrus", "a walrus", "there was a walrus here once")

    first, other = search("walrus", "--json", "--limit", "2")

    assert first.pop("score") > other["score"] and other["id"] == second
    assert first == {
        "id": best,
        "kind": "prompt",
        "tool": None,
        "time": "2026-03-01T10:00:01+00:00",
        "session": session.id,
        "agent": None,
        "excerpt": "walrus walrus",
        "matched": True,
        "file": None,
        "line": None,
    }


def test_no_hits_is_no_failure(search):
    assert search("walrus").endswith("has no Claude Code sessions.\n")
    session = Session()
    session.prompt("seal")
    assert search("walrus", "--json") == search("", "--json") == search("*", "--json") == []
    assert "--project" in search("walrus", env={"CLAUDE_CODE_SESSION_ID": session.id})


@pytest.mark.parametrize(("limit", "footer"), [("10", "10 hits"), ("200", " of 60 hits (--json gives all)")])
def test_a_listing_stays_under_5000_characters_with_the_match_in_every_excerpt(search, limit, footer):
    session = Session()
    for _ in range(60):
        session.reply("lorem ipsum " * 100 + "walrus " + "dolor sit " * 100)

    listing = search("walrus", "--limit", limit)

    *blocks, last = listing.split("\n\n")
    assert 4000 < len(listing) < 5000 and footer in last
    assert len(blocks) >= 10 and all("walrus" in block for block in blocks)


def test_project_widens_a_sessions_search_and_show_follows_it(search):
    earlier, inside = Session().prompt(build_log("walrus")), {"CLAUDE_CODE_SESSION_ID": Session().id}

    assert search("walrus", "--json", env=inside) == []
    assert search("walrus", "--json", "--project", env=inside)[0]["id"] == earlier
    assert search("--show", earlier[:8], env=inside).endswith("prompt\n\n" + build_log("walrus"))
    assert search("--show", earlier, "--json")["text"] == build_log("walrus")


@pytest.mark.parametrize("words", [["--no-verify"], ["-verify -h", "--limit=1"], ["--", "--jsno", "verify"]])
def test_words_that_look_like_options_are_searched_for(search, words):
    prompt = Session().prompt("Never commit with --no-verify")
    assert search("--json", *words)[0]["id"] == prompt


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "either a QUERY or --show ID"),
        (["x", "--jsno"], 2, "--json"),
        (["x", "--limit"], 2, "requires an argument"),
        (["x", "--limit", "0"], 2, "--limit"),
        (["x", "--project", "--transcript", "notes.md"], 2, "not both"),
        (["x", "--transcript", "missing.jsonl"], 2, "does not exist"),
        (["x", "--transcript", "notes.md"], 2, "notes.md is not a Claude Code transcript"),
        (["x", "--transcript", "pipe"], 1, "not a regular file"),
        (["--show", "nothing"], 1, "has the id 'nothing'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(scratch, arguments, status, cause):
    scratch.write("notes.md", "# Notes\n")
    os.mkfifo("pipe")
    done = scratch.tower("search", *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode("cp1252"),
        lambda text: text.encode("utf-16"),
    ],
    ids=["BOM and CRLF", "Windows-1252 and CR", "UTF-16"],
)
def test_a_transcript_that_an_editor_saved_gives_the_same_hits(search, scratch, resave):
    text = SAMPLE.read_text().replace("PROMPT1", "Un café")
    clean = search("café echo", "--json", "--transcript", scratch.write("clean/copy.jsonl", text))
    assert "Un café" in [hit["excerpt"] for hit in clean]
    assert search("café echo", "--json", "--transcript", scratch.write("copy.JSONL", resave(text))) == clean


def test_history_cannot_steer_the_terminal(search, scratch):
    text = "walrus [bold]x[/bold] \x1b]0;title\x07 \x1b[2J \x9b2J \u202e \ud83d"
    prompt = Session().prompt(text)

    terminal = Terminal(scratch, [TOWER, "search", "walrus"])
    terminal.wait_for("exit 0")

    assert "walrus [bold]x[/bold] \ufffd]0;title" in terminal.screen() and prompt in terminal.screen()
    outputs = [scratch.tower("search", "--show", prompt, *flags).stdout for flags in ([], ["--json"])]
    assert all("walrus" in output and not set(output) & set("\x1b\x07\x9b\u202e") for output in outputs)
