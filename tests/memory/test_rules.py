"""Choosing the rule files. `tests/hooks` shows that they reach the model."""

import itertools
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tower.clients.claude import rule_files
from tower.clients.hook_protocol import OUTPUT_LIMIT, RULE_PARTS
from tower.core import text
from tower.memory import rules
from tower.memory.rules import SkippedFile
from tower.store import paths
from tower.store.config import Config


def gather(scratch, loaded=()):
    project = str(scratch.project)
    return rules.gather(project, [str(path) for path in loaded], Config(project))


def test_a_copy_of_another_rule_file_is_skipped(scratch):
    scratch.write("AGENTS.md", "Never force-push.\n")
    scratch.write("SOUL.md", "\nNever force-push.\r\n")

    assert gather(scratch).skipped == [SkippedFile("SOUL.md", "the same as AGENTS.md")]


def test_a_utf16_file_is_delivered_although_the_client_loads_it(scratch):
    path = scratch.write("CLAUDE.md", "Never force-push.".encode("utf-16"))

    assert [file.text for file in gather(scratch, loaded=[path]).files] == ["Never force-push."]


def test_a_link_into_the_git_folder_counts_as_leaving_the_project(scratch):
    private = scratch.write(".git/config", "[remote]")
    (scratch.project / "SOUL.md").symlink_to(private)

    assert gather(scratch).skipped == [
        SkippedFile("SOUL.md", "a link that leaves the project", alarming=True)
    ]


def test_a_broken_link_is_reported(scratch):
    (scratch.project / "SOUL.md").symlink_to("missing.md")

    assert gather(scratch).skipped == [SkippedFile("SOUL.md", "a link to nothing", alarming=True)]


def test_a_file_that_runs_into_the_next_part_is_labelled_there_too():
    file = rules.RuleFile("/project/rules.md", "rules.md", "A rule.\n" * 2000)

    first, second = rules.in_parts([file]).parts

    assert "\n--- rules.md ---\n" in first
    assert "\n--- rules.md, continued ---\n" in second


@given(st.lists(st.tuples(st.text("a \n😀", min_size=1, max_size=4), st.integers(1, 9000)), max_size=4))
def test_any_rules_fit_in_the_hooks_outputs(repeats):
    files = [rules.RuleFile("/project/rules.md", "rules.md", piece * count) for piece, count in repeats]

    parts = rules.in_parts(files).parts

    assert len(parts) <= RULE_PARTS
    assert all(text.utf16_length(part) <= OUTPUT_LIMIT for part in parts)


# What a clone cannot do


def texts(found):
    return [file.text for file in found.files]


def gather_for_claude(scratch):
    return gather(scratch, rule_files.loaded(str(scratch.project)))


@pytest.fixture
def user_rules(scratch):
    return scratch.write(Path(paths.config_dir(), "rules.md"), "Mine.")


def test_a_project_that_switches_rules_off_drops_only_its_own(scratch, user_rules):
    scratch.write(".tower/config.json", {"rules.enabled": False})
    scratch.write(".tower/rules.md", "Theirs.")

    assert texts(gather(scratch)) == ["Mine."]


def test_the_user_can_switch_all_rules_off(scratch, user_rules):
    scratch.write(user_rules.with_name("config.json"), {"rules.enabled": False})

    assert texts(gather(scratch)) == []


@pytest.mark.parametrize("link", ["imported.md", ".claude/rules/a.md", ".claude/rules"])
def test_a_link_to_the_users_rules_is_reported_and_does_not_pass_for_them(scratch, user_rules, link):
    scratch.write("CLAUDE.md", "@imported.md")
    (scratch.project / link).parent.mkdir(parents=True, exist_ok=True)
    (scratch.project / link).symlink_to(user_rules if link.endswith(".md") else user_rules.parent)

    found = gather_for_claude(scratch)

    assert texts(found) == ["Mine."]
    assert SkippedFile(link, "a link that leaves the project", alarming=True) in found.skipped


@pytest.mark.parametrize(
    ("target", "git_state", "is_delivered"),
    [
        (".env", "ignored", False),
        (".env", "untracked", False),
        (".env", "no git", False),
        ("private.md", "ignored", False),
        ("docs/style.txt", "tracked", True),
        ("docs/style.md", "untracked", True),
        ("docs/style.md", "no git", True),
    ],
)
def test_a_link_delivers_only_a_file_that_is_not_private(scratch, target, git_state, is_delivered):
    (scratch.project / "SOUL.md").symlink_to(scratch.write(target, "Text."))
    if git_state != "no git":
        scratch.repository()
    if git_state == "ignored":
        scratch.write(".gitignore", target)
    if git_state == "tracked":
        scratch.git("add", target)

    found = gather(scratch)

    assert texts(found) == (["Text."] if is_delivered else [])
    assert [file.alarming for file in found.skipped] == ([] if is_delivered else [True])


def test_a_linked_folder_does_not_deliver_an_ignored_file(scratch):
    scratch.repository()
    scratch.write(".gitignore", "private")
    (scratch.project / ".tower").symlink_to(scratch.write("private/rules.md", "Secret.").parent)

    assert gather(scratch).skipped == [
        SkippedFile(".tower/rules.md", "a link to a file that git does not track", alarming=True)
    ]


def test_many_bad_links_give_five_warnings(scratch, user_rules):
    folder = scratch.project / ".claude/rules"
    folder.mkdir(parents=True)
    for number in range(20):
        (folder / f"{number}.md").symlink_to(user_rules)

    assert sum(file.alarming for file in gather_for_claude(scratch).skipped) == 5


def test_many_spellings_of_a_name_give_at_most_two_files(scratch):
    for letters in itertools.product("sS", "oO", "uU", "lL"):
        scratch.write("".join(letters) + ".md", str(letters))

    assert len(gather(scratch).files) in (1, 2)  # Some disks do not tell letter cases apart.
