import pytest
from hypothesis import given
from hypothesis import strategies as st

from tower.project import handoff, outline
from tower.store import files

# The signal


@pytest.mark.parametrize(
    ("written", "signal", "remark"),
    [
        ("DONE\n", "DONE", ""),
        ("done.", "DONE", ""),
        ("**DONE**", "DONE", ""),
        ("__DONE__", "DONE", ""),
        ("✅ DONE 🎉", "DONE", ""),
        ("- [x] DONE", "DONE", ""),
        ("Status: DONE", "DONE", ""),
        ("**Final status:** `DONE`", "DONE", ""),
        ("## Signal\n\nCONTINUE", "CONTINUE", ""),
        ("<signal>DONE</signal>", "DONE", ""),
        ("```text\nDONE\n```", "DONE", ""),
        ("~~~\nDONE\n~~~", "DONE", ""),
        ("```DONE```", "DONE", ""),
        ("-e DONE\\n", "DONE", ""),
        ('"DONE"', "DONE", ""),
        ('{"signal": "DONE"}', "DONE", ""),
        ('```json\n{"reason": "no key", "Status": "blocked"}\n```', "BLOCKED", "no key"),
        ("DONE - all tests pass", "DONE", "all tests pass"),
        ("**DONE — all tests pass**", "DONE", "all tests pass"),
        ("DONE all tests pass", "DONE", "all tests pass"),
        ("DONE (42/42 pass, 0 failed)", "DONE", "42/42 pass, 0 failed"),
        ("DONE - nothing is blocked", "DONE", "nothing is blocked"),
        ("DONE: no work remaining", "DONE", "no work remaining"),
        ("DONE. Remaining: none", "DONE", "Remaining: none"),
        ("DONE - fixed the remaining failing tests", "DONE", "fixed the remaining failing tests"),
        ("DONE\n\nIt works.\n`make` passes.", "DONE", "It works. `make` passes."),
        ("CONTINUE - item 3 is done", "CONTINUE", "item 3 is done"),
        ("CONTINUE (not DONE yet)", "CONTINUE", "not DONE yet"),
        ("Continue with the parser", "CONTINUE", "with the parser"),
        ("BLOCKED: need the API key", "BLOCKED", "need the API key"),
        ("BLOCKED: no API key", "BLOCKED", "no API key"),
        ("BLOCKED: which database?", "BLOCKED", "which database?"),
        ("BLOCKED: cannot continue without the key", "BLOCKED", "cannot continue without the key"),
    ],
)
def test_a_signal_is_its_leading_word_and_the_rest_is_a_remark(written, signal, remark):
    assert handoff.read_signal(written) == (signal, remark, "")


NOT_COUNTED = {
    "does not start with": [
        *("NOT DONE", "Almost done", "Status: not done", "UNDONE", "DONE-ish", "DONE_WITH_CONCERNS"),
        *("Step 1: DONE", "finished", "```", '{"status": "working", "lexer": "DONE"}', "CONTİNUE"),
    ],
    "denies": [
        *("DONE? no", "DONE?", "DONE: false", "DONE=0", "DONE (not really)", "~~DONE~~", "- [ ] DONE"),
        *("❌ DONE", '{"done": false}', "BLOCKED: no", "DONE\nActually, not done."),
    ],
    "names both": [
        *("DONE\nCONTINUE", "CONTINUE DONE", "done/continue", "done with step 1, CONTINUE"),
        *("DONE or BLOCKED", '{"status": "done", "signal": "continue"}', "DONE - no errors so CONTINUE"),
    ],
    "work is left": [
        *("Done except for the tests", "DONE, except for the tests", "DONE with the lexer", "DONE for now"),
        *("Done implementing the lexer", "DONE (mostly)", "DONE: 3/5 items", "DONE: 80%", "DONE: step 1"),
        *("DONE - 2 tests still failing", "DONE - 40 passed, 2 failed", "DONE - could not run the tests"),
        *("DONE - will continue tomorrow", "DONE - the deploy is blocked", "DONE; two items remain"),
        *("Done:\n- lexer\nNext:\n- parser", '{"status": "DONE", "remaining": ["docs"]}'),
    ],
}


@pytest.mark.parametrize(
    ("written", "reason"), [(written, reason) for reason, texts in NOT_COUNTED.items() for written in texts]
)
def test_a_doubtful_signal_gives_a_reason_and_no_word(written, reason):
    read = handoff.read_signal(written)

    assert read.signal is None
    assert reason in read.problem


def test_a_blank_signal_is_no_problem():
    assert handoff.read_signal(" \n") == (None, "", "")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-8-sig"])
def test_a_signal_counts_in_any_usual_encoding(encoding):
    assert handoff.read_signal(files.decode("DONE\r\n".encode(encoding))).signal == "DONE"


def test_a_remark_is_short_and_cannot_control_a_terminal():
    remark = handoff.read_signal("BLOCKED: key \x1b[2J\n" + "word " * 5000).remark

    assert len(remark) <= 300
    assert remark.isprintable()


# The checklist


def test_a_checklist_is_read_as_people_write_it():
    items = handoff.checklist("\ufeff* [X] One\r\n  1. [~] Two\n- [ ] **Three** `a<b`\n  A note.\n")

    assert items == [("closed", "One"), ("parked", "Two"), ("open", "**Three** `a<b`")]


@pytest.mark.parametrize(
    "written",
    [
        "Left:\n3. [ ] Item",
        "## Plan\n\n    - [ ] Item",
        "- Part\n\t\t- [ ] Item",
        "<details>\n- [ ] Item\n</details>",
        "```sh\nmake\n\n- [ ] Item",
        "```markdown\n- [ ] Item\n```\n",
        "> Quote\n- [ ] Item\n---",
    ],
)
def test_an_item_counts_where_a_person_would_see_one(written):
    assert handoff.checklist(written) == [("open", "Item")]


@pytest.mark.parametrize(
    "written", ["```\n- [x] A\n```", "````\n```\n- [x] A\n```\n````", "- ```\n  - [x] A\n  ```", "> - [x] A"]
)
def test_code_and_quotations_hold_no_items(written):
    assert handoff.checklist(written) == []


def test_the_start_and_the_end_of_a_huge_handoff_are_read():
    middle = ("log " * 250 + "\n") * (outline.LONGEST_READ // 500)

    assert handoff.checklist(f"- [x] A\n{middle}- [ ] B") == [("closed", "A"), ("open", "B")]


# Questions


@pytest.mark.parametrize(
    "title",
    [
        *("## Blocked", "## BLOCKERS:", "## 🚫 Blocked", "### 4. Open questions", "# Questions for the user"),
        *("## Blockers / Risks", "## Needs your input", "## Decisions needed", "## Waiting on the user"),
        *(
            "## Blocked (needs an answer)",
            "## Blockers (2)",
            "Blocked\n-------",
            "Blocked\n===",
            "**Blocked**",
        ),
        *("**Blocked:**", "__Questions__:", "⚠️ **Blockers**", "Open questions:", "BLOCKED"),
        "```\nunclosed\n## Blocked",
    ],
)
def test_questions_are_found_under_any_title_that_means_them(title):
    assert handoff.questions(f"- [x] A\n\n{title}\nWhich *DB*?\n\n# Next\nWait.") == "Which *DB*?"


@pytest.mark.parametrize(
    "written",
    [
        "## Blocked: which DB?",
        "## Blocked - which DB?",
        "**Blocked:** which DB?\n**Next:** wait",
        "**Blocked: which DB?**",
        "Question for the user: which DB?\n\nI did the rest.",
        "- Blocked: which DB?\n- Tests pass",
        "- [~] Schema\n  Blocked: which DB?\n- [ ] Docs",
        "## Blocked\nNone.\n## Questions\nwhich DB?",
        "## Blocked\nNo blockers.\nwhich DB?",
        "## Blocked\nwhich DB?\n### Resolved\nThe key.",
        "# Blocked\nwhich DB?\n\n## Added by Tower: session 2\n> It crashed.\n",
        "## Blocked\nwhich DB?\n---\n## Next",
    ],
)
def test_a_question_comes_without_what_surrounds_it(written):
    assert handoff.questions(written) == "which DB?"


@pytest.mark.parametrize(
    "asked",
    [
        "None of the three mirrors answers: which should I use?",
        "No API key.",
        "Nothing works without the token.",
        "None, but please confirm the licence.",
        "Which login?\n- None\n- OAuth",
        "### Database\n> Which one?\n\n```\n# error\n```",
        "どのDBを使いますか",
    ],
)
def test_a_question_is_returned_as_it_was_written(asked):
    assert handoff.questions(f"## Blocked\n{asked}\n") == asked


def test_a_heading_that_states_the_blocker_is_part_of_the_question():
    assert (
        handoff.questions("## Blocked on the API key\nWhere is it?") == "Blocked on the API key\nWhere is it?"
    )


@pytest.mark.parametrize(
    "line",
    [
        *("None.", "None currently.", "No questions.", "_(none)_", "- N/A", "—", "1. None", "Not blocked."),
        *("Nothing at the moment.", "There are no open questions for the user.", "None - the key arrived."),
        *("No blockers.\nNo questions.", "- Blockers: none\n- Questions: none", "Nothing is blocking me."),
    ],
)
def test_a_line_that_says_there_are_none_is_no_question(line):
    assert handoff.questions(f"## BLOCKED:\n{line}") == ""


@pytest.mark.parametrize(
    "written",
    [
        *("## Resolved blockers", "## Unblocked", "## Blockers (resolved)", "## Answered questions"),
        *("## Question parser", "## Non-blocking IO", "## No blockers", "## Decisions", "## User input"),
        *("- [x] Questions: the page", "## Resolved\n- Blocker: the key", "> ## Blocked", "> Blocked: why?"),
        *("```\n## Blocked\nWhy?\n```", "Blockers: none\n", "The job was blocked: it timed out."),
    ],
)
def test_other_titles_hold_no_questions(written):
    assert handoff.questions(f"{written}\nSome text.") == ""


# Any text

PIECES = [
    *(
        "\n",
        "\n\n",
        "\r",
        " ",
        "    ",
        "\t",
        "- ",
        "1. ",
        "> ",
        "## ",
        "```",
        "~~~",
        "---",
        "===",
        "**",
        ":",
        "(",
    ),
    *("[x] ", "[ ] ", "Blocked", "None", "DONE", "not ", "CONTINUE", "?", "{", '"', "\0", "\ud800", "é"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(TEXTS)
def test_any_signal_that_is_not_blank_either_counts_or_has_a_problem(written):
    read = handoff.read_signal(written)

    assert (read.signal is not None) + bool(read.problem) == bool(written.strip())


@given(TEXTS)
def test_any_quoted_text_holds_no_items_or_questions(written):
    quoted = "## Added by Tower\n" + "".join(f"> {line}\n" for line in written.splitlines())

    assert (handoff.checklist(quoted), handoff.questions(quoted)) == ([], "")


@given(TEXTS)
def test_any_text_gives_only_items_and_questions_that_are_in_it(written):
    found = [item.text for item in handoff.checklist(written)] + handoff.questions(written).split()

    assert [part for part in found if part not in written] == []


def test_a_no_break_space_counts_as_a_space():
    assert handoff.checklist("-\u00a0[x]\u00a0Pasted from a page") == [("closed", "Pasted from a page")]
