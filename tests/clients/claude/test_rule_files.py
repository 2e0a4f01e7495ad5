"""Files that could hang a hook. `tests/hooks` shows which files the client loads."""

from hypothesis import given
from hypothesis import strategies as st

from tower.clients.claude import rule_files

PIECES = ["<!--", "-->", "```", "~~~", "`", "\n", "    ", "@", "@~", "@CLAUDE.md ", "../", "\\ ", "[", "\0"]


def loaded_names(scratch):
    return [path.removeprefix(f"{scratch.project}/") for path in rule_files.loaded(str(scratch.project))]


@given(pieces=st.lists(st.sampled_from(PIECES), max_size=6))
def test_a_file_of_any_repeated_syntax_is_read_to_the_end(scratch, pieces):
    scratch.write("CLAUDE.md", "".join(pieces) * 2000)

    assert loaded_names(scratch) == ["CLAUDE.md"]


def test_a_comment_that_is_never_closed_hides_the_imports_after_it(scratch):
    scratch.write("CLAUDE.md", "@before.md\n" + "<!--" * 10_000 + " @after.md")
    scratch.write("before.md", "Text.")
    scratch.write("after.md", "Text.")

    assert loaded_names(scratch) == ["CLAUDE.md", "before.md"]


def test_at_most_100_files_are_looked_at(scratch):
    for number in range(80):
        scratch.write(f".claude/rules/{number}.md", f"@../../{number}.md")
        scratch.write(f"{number}.md", "Text.")

    assert len(loaded_names(scratch)) == 100


def test_an_exclusion_that_is_no_glob_does_not_cost_the_others(scratch):
    scratch.write("CLAUDE.md", "Text.")
    scratch.write(".claude/settings.json", {"claudeMdExcludes": ["[z-a]", "[" * 500_000, 7, "**/CLAUDE.md"]})

    assert loaded_names(scratch) == []
