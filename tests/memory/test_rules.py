"""Choosing the rule files. `tests/hooks` shows that they reach the model."""

from tower.memory import rules
from tower.memory.rules import Skipped
from tower.store.config import Config


def gather(scratch, loaded=()):
    project = str(scratch.project)
    return rules.gather(project, [str(path) for path in loaded], Config(project))


def test_a_copy_of_another_rule_file_is_skipped(scratch):
    scratch.write("AGENTS.md", "Never force-push.\n")
    scratch.write("SOUL.md", "\nNever force-push.\r\n")

    assert gather(scratch).skipped == [Skipped("SOUL.md", "the same as AGENTS.md")]


def test_a_utf16_file_is_delivered_although_the_client_loads_it(scratch):
    path = scratch.write("CLAUDE.md", "Never force-push.".encode("utf-16"))

    assert [file.text for file in gather(scratch, loaded=[path]).files] == ["Never force-push."]


def test_a_link_into_the_git_folder_counts_as_leaving_the_project(scratch):
    private = scratch.write(".git/config", "[remote]")
    (scratch.project / "SOUL.md").symlink_to(private)

    assert gather(scratch).skipped == [Skipped("SOUL.md", "a link that leaves the project", alarming=True)]


def test_a_broken_link_is_reported(scratch):
    (scratch.project / "SOUL.md").symlink_to("missing.md")

    assert gather(scratch).skipped == [Skipped("SOUL.md", "a link to nothing", alarming=True)]


def test_a_file_that_runs_into_the_next_part_is_labelled_there_too():
    file = rules.RuleFile("/project/rules.md", "rules.md", "A rule.\n" * 2000)

    first, second = rules.in_parts([file]).parts

    assert "\n--- rules.md ---\n" in first
    assert "\n--- rules.md, continued ---\n" in second
