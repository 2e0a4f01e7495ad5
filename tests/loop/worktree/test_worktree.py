"""A run's worktree, in real repositories. The scratch home has a space and an apostrophe in its name."""

import os
import shutil
from pathlib import Path

import pytest

from tower.core.errors import Status, TowerError
from tower.loop.git.runner import Git
from tower.loop.worktree import opening as worktree
from tower.loop.worktree import worktree_submodules
from tower.memory import rules
from tower.project import worktree as worktrees
from tower.standin.script import Reply, bash
from tower.store.config import Config

LOCAL_FILES = (
    ".claude/settings.local.json",
    ".claude/rules/my [own] rule.md",
    ".codex/config.toml",
    ".tower/config.json",
    ".tower/rules.md",
)


@pytest.fixture
def git(scratch):
    """The user's checkout, with two tracked files."""
    scratch.project = scratch.project.rename(scratch.root / "Jo's $app")
    scratch.repository()
    scratch.write("src/app.py", "old\n")
    scratch.write(".gitignore", "*.env\nbuild/\n")
    commit(scratch, scratch.project)
    return Git(str(scratch.project))


@pytest.fixture
def submodule(scratch, git):
    """The submodule `my lib`, which has the submodule `inner`. Their origins are out of reach."""
    origins = scratch.root / "origins"
    add = ("-c", "protocol.file.allow=always", "submodule", "--quiet", "add")
    for name in ("inner", "lib"):
        scratch.write(origins / name / "code", name)
        scratch.git("init", "-q", origins / name)
    commit(scratch, origins / "inner")
    scratch.git("-C", origins / "lib", *add, origins / "inner")
    commit(scratch, origins / "lib")
    scratch.git(*add, origins / "lib", "my lib")
    scratch.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "update", "--init", "--recursive")
    commit(scratch, scratch.project)
    shutil.rmtree(origins)


def commit(scratch, folder):
    scratch.git("-C", folder, "add", "-A")
    scratch.git("-C", folder, "commit", "-qm", "Work")


def make(git, task="Fix the parser"):
    return worktree.make(git, task).worktree


def work(scratch, night, name="src/app.py"):
    scratch.write(Path(night.path, name), "new\n")
    commit(scratch, night.path)


def work_in_submodule(scratch, git, night):
    scratch.write(Path(night.path, "my lib/code"), "new\n")
    commit(scratch, Path(night.path, "my lib"))
    commit(scratch, night.path)
    worktree_submodules.keep_commits(git, git.within(night.path), night.branch)


def status(scratch, folder):
    return scratch.git("-C", folder, "status", "--porcelain", "--untracked-files=all")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def paste(scratch, night, command, cwd="/"):
    line = getattr(worktrees.commands(night, str(scratch.project)), command)
    return scratch.run("sh", "-c", line, cwd=cwd)


def refusal(function, *arguments):
    with pytest.raises(TowerError) as raised:
        function(*arguments)
    assert raised.value.status == Status.USAGE
    return str(raised.value)


# Making it


def test_the_worktree_has_the_last_commit_and_not_the_users_changes(scratch, git):
    scratch.write("src/app.py", "dirty\n")

    night = make(git)

    assert Path(night.path, "src/app.py").read_text() == "old\n"
    assert scratch.git("-C", night.path, "branch", "--show-current") == "tower/fix-the-parser\n"


def test_no_file_of_a_dirty_checkout_or_of_its_git_folder_changes(scratch, git, submodule):
    scratch.write("src/app.py", "staged\n")
    scratch.git("add", "src/app.py")
    for name in ("src/app.py", "my lib/code", "CLAUDE.local.md", *LOCAL_FILES):
        scratch.write(name, "dirty\n")
    before = contents(scratch.project)

    night = make(git)
    scratch.git("-C", night.path, "submodule", "update", "--init", "--recursive")

    after = contents(scratch.project)
    assert {path: after.get(path) for path in before} == before
    assert all(path.is_relative_to(scratch.project / ".git") for path in after.keys() - before.keys())


@pytest.mark.parametrize(
    ("task", "branch"),
    [
        ("--Écris l'API.lock\n$(now)", "tower/ecris-l-api-lock-now"),
        ("파서 고치기", "tower/task"),
        ("Make all of the tests in the billing package pass", "tower/make-all-of-the-tests-in-the-billing"),
        ("x" * 500, "tower/" + "x" * 40),
    ],
    ids=["punctuation", "korean", "long", "one long word"],
)
def test_any_task_gives_a_branch_name(git, task, branch):
    assert make(git, task).branch == branch


@pytest.mark.parametrize(
    ("existing", "branch"),
    [("tower/Fix", "tower/fix-2"), ("tower/fix/more", "tower/fix-2"), ("tower", "tower-fix")],
)
def test_the_branch_avoids_those_that_exist(scratch, git, existing, branch):
    scratch.git("branch", existing)

    assert make(git, "fix").branch == branch


def test_a_folder_without_a_repository_is_refused(scratch):
    assert "needs a git repository" in refusal(make, Git(str(scratch.project)))


def test_a_repository_without_a_commit_is_refused(scratch):
    scratch.git("init", "-q")

    assert "has none yet" in refusal(make, Git(str(scratch.project)))


@pytest.mark.parametrize(
    ("data", "cause"), [("../.claude/data", "refuses to edit"), ("data", "your checkout")]
)
def test_a_place_in_which_the_night_cannot_work_is_refused(scratch, git, monkeypatch, data, cause):
    monkeypatch.setenv("XDG_DATA_HOME", str(scratch.project / data))

    assert cause in refusal(make, git)


def test_a_failure_leaves_no_folder_and_no_branch(scratch, git):
    scratch.write(".git/hooks/post-checkout", "#!/bin/sh\necho no licence >&2; exit 1").chmod(0o755)

    assert "no licence" in refusal(make, git)
    assert scratch.git("branch") == "* main\n"
    assert len(scratch.git("worktree", "list").splitlines()) == 1
    assert os.listdir(worktrees.folder_for(git.folder)) == []


def test_a_purge_leaves_the_worktree_as_it_is(scratch, git):
    night = make(git)
    lock_file = scratch.write(Path(night.path, "yarn.lock"), "work")

    assert scratch.tower("uninstall", "--purge").returncode == 0
    assert lock_file.read_text() == "work"


def test_the_users_uncommitted_files_are_named_without_those_that_were_copied(scratch, git):
    for name in ("src/app.py", "new/a", "new/b", "a.env", "CLAUDE.local.md", *LOCAL_FILES):
        scratch.write(name, "mine\n")

    assert worktree.uncommitted(git, make(git)) == ["src/app.py", "new/"]


def test_the_checkout_is_found_from_anywhere_in_its_worktree_and_from_nowhere_else(git):
    night = make(git)

    assert worktrees.checkout_of(night.path) == git.folder
    assert worktrees.checkout_of(f"{night.path}/src") == git.folder
    assert worktrees.checkout_of(git.folder) is None


# Submodules


def test_submodules_are_checked_out_at_any_depth_without_their_origins(scratch, git, submodule):
    scratch.write("my lib/code", "later")
    commit(scratch, "my lib")

    night = make(git)

    assert Path(night.path, "my lib/code").read_text() == "lib"
    assert Path(night.path, "my lib/inner/code").read_text() == "inner"
    assert status(scratch, night.path) == ""


def test_a_submodule_that_the_checkout_lacks_is_remarked_on(scratch, git, submodule):
    scratch.git("submodule", "deinit", "--force", "my lib")

    (remark,) = worktree.make(git, "Fix").remarks

    assert remark.endswith("my lib, because it is not checked out.")


# Untracked files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_ignored_files_that_worktreeinclude_names_are_copied(scratch, git, encoding):
    scratch.write(".worktreeinclude", "*.env\r\n!prod.env\r\nbuild/bin/\r\nnotes\r\n".encode(encoding))
    names = (":dév.env", "src/a.env", "build/bin/tool", "prod.env", "build/other", "notes")
    for name in names:
        scratch.write(name, "mine")

    night = make(git)

    assert [name for name in names if Path(night.path, name).exists()] == list(names[:3])


def test_a_copy_keeps_its_mode(scratch, git):
    scratch.write(".worktreeinclude", "*.env")
    scratch.write("a.env", "secret").chmod(0o700)

    assert Path(make(git).path, "a.env").stat().st_mode & 0o777 == 0o700


def test_a_folder_that_ignores_itself_is_copied(scratch, git):
    scratch.write(".worktreeinclude", ".venv")
    scratch.write(".venv/.gitignore", "# Made by venv\n*\n")
    scratch.write(".venv/lib/a.py", "mine")

    night = make(git)

    assert Path(night.path, ".venv/lib/a.py").exists()
    assert status(scratch, night.path) == ""


def test_an_earlier_runs_signal_is_never_copied(scratch, git):
    scratch.write(".worktreeinclude", "*")
    scratch.write(".tower/.gitignore", "*\n")
    scratch.write(".tower/signal", "DONE")

    assert not Path(make(git).path, ".tower/signal").exists()


def test_nothing_is_copied_through_a_link_to_outside(scratch, git):
    secret = scratch.write(scratch.home / "private/key.env", "secret")
    scratch.write(".worktreeinclude", "*.env\nlinked/")
    (scratch.project / "a.env").symlink_to(secret)
    (scratch.project / "linked").symlink_to(secret.parent)

    opened = worktree.make(git, "Fix")

    assert list(Path(opened.worktree.path).rglob("*.env")) == []
    assert "lacks a.env" in opened.remarks[0]


def test_nothing_is_written_through_a_link_that_the_commit_has(scratch, git):
    outside = scratch.root / "outside"
    outside.mkdir()
    (scratch.project / ".claude").symlink_to(outside)
    commit(scratch, scratch.project)
    (scratch.project / ".claude").unlink()
    scratch.write(".claude/settings.local.json", {})

    make(git)

    assert os.listdir(outside) == []


def test_a_copied_link_leads_into_the_worktree_and_not_back_into_the_checkout(scratch, git):
    scratch.write(".worktreeinclude", "*.env")
    (scratch.project / "a.env").symlink_to(scratch.write("src/real.env", "mine"))

    night = make(git)

    assert Path(night.path, "a.env").resolve() == Path(night.path, "src/real.env")


def test_a_file_that_only_an_uncommitted_gitignore_hides_is_left_out_with_a_remark(scratch, git):
    scratch.write(".gitignore", "secret\n")
    scratch.write(".worktreeinclude", "secret")
    scratch.write("secret", "mine")

    opened = worktree.make(git, "Fix")

    assert status(scratch, opened.worktree.path) == ""
    assert "lacks secret, because git would commit a copy" in opened.remarks[0]


def test_a_huge_worktreeinclude_is_skipped_with_a_remark(scratch, git):
    scratch.write(".worktreeinclude", "*.env\n" * 50_000)

    assert worktree.make(git, "Fix").remarks == ["Tower skipped .worktreeinclude, because it is over 256 KB."]


@pytest.mark.parametrize("excluded", ["", ".claude\n.codex\n.tower\n*.md\n"], ids=["untracked", "ignored"])
def test_local_settings_are_copied_and_git_does_not_see_them(scratch, git, excluded):
    scratch.write(".git/info/exclude", excluded)
    for name in ("CLAUDE.local.md", "AGENTS.override.md", *LOCAL_FILES):
        scratch.write(name, name)

    night = make(git)

    assert [Path(night.path, name).read_text() for name in LOCAL_FILES] == list(LOCAL_FILES)
    assert status(scratch, night.path) == ""


def test_a_packages_ignored_rules_are_copied_but_not_a_dependencys(scratch, git):
    scratch.write(".git/info/exclude", "CLAUDE.local.md\n")
    scratch.write("src/CLAUDE.local.md", "mine")
    scratch.write("build/dependency/CLAUDE.md", "theirs")

    night = make(git)

    assert list(Path(night.path).rglob("CLAUDE*")) == [Path(night.path, "src/CLAUDE.local.md")]


def test_tower_delivers_the_rule_files_that_git_would_see_at_the_root(scratch, git):
    names = ["CLAUDE.local.md", "AGENTS.override.md", "SOUL.md"]
    for name in names:
        scratch.write(name, name)

    night = make(git)

    assert [file.text for file in rules.gather(night.path, [], Config(night.path)).files] == names


def test_the_real_client_gets_the_users_local_settings_and_rules(scratch, git, claude):
    scratch.write(".claude/settings.json", {"env": {"ANIMAL": "walrus"}})
    scratch.write(".claude/rules/mine.md", "Feed the narwhal.")
    scratch.write("CLAUDE.local.md", "Mind the otter.")
    api = claude.serve([Reply(tools=[bash("env")]), Reply("Bye")])
    claude.install()

    scratch.run("claude", "-p", "--allowedTools", "Bash", input="Go", cwd=make(git).path)

    seen = api.of("main")[-1].text
    assert [seen.count(animal) for animal in ("walrus", "narwhal", "otter")] == [1, 1, 1]


# Resuming


def test_a_resume_keeps_the_agents_files_and_brings_the_users_settings_up_to_date(scratch, git):
    scratch.write(".worktreeinclude", "*.env")
    scratch.write("a.env", "user's")
    scratch.write(".tower/rules.md", "old")
    night = make(git)
    agents_files = [scratch.write(Path(night.path, name), "agent's") for name in ("a.env", "src/app.py")]
    scratch.write(".tower/rules.md", "new")

    assert not worktree.reopen(git, night).is_new
    assert [path.read_text() for path in agents_files] == ["agent's", "agent's"]
    assert Path(night.path, ".tower/rules.md").read_text() == "new"


def test_a_removed_folder_is_made_again_with_the_commits_in_its_submodules(scratch, git, submodule):
    night = make(git)
    work_in_submodule(scratch, git, night)
    shutil.rmtree(night.path)

    assert worktree.reopen(git, night).is_new
    assert Path(night.path, "my lib/code").read_text() == "new\n"


def test_a_moved_checkout_gets_its_worktree_back(scratch, git, submodule):
    night = make(git)
    scratch.write(Path(night.path, "my lib/code"), "new\n")
    scratch.project = scratch.project.rename(scratch.home / "moved")

    worktree.reopen(Git(str(scratch.project)), night)

    assert status(scratch, night.path) == ' M "my lib"\n'
    assert worktrees.checkout_of(night.path) == str(scratch.project)


def test_a_resume_without_the_branch_is_refused(scratch, git):
    night = make(git)
    paste(scratch, night, "remove")

    assert "tower/fix-the-parser, on which this run worked" in refusal(worktree.reopen, git, night)


def test_a_resume_is_refused_while_the_user_has_the_branch_checked_out(scratch, git):
    night = make(git)
    scratch.git("worktree", "remove", night.path)
    scratch.git("switch", night.branch)

    assert git.folder in refusal(worktree.reopen, git, night)


def test_a_folder_that_git_has_forgotten_is_refused_and_kept(scratch, git):
    night = make(git)
    shutil.rmtree(scratch.project / ".git/worktrees")

    assert "git no longer knows" in refusal(worktree.reopen, git, night)
    assert Path(night.path, "src/app.py").exists()


# The commands in the report


def test_the_review_command_shows_the_nights_changes_alone(scratch, git):
    night = make(git)
    work(scratch, night)

    shown = paste(scratch, night, "review").stdout

    assert "-old\n+new\n" in shown
    assert ".gitignore" not in shown


def test_merging_and_removing_leaves_all_the_work_in_the_checkout(scratch, git, submodule):
    scratch.write(".claude/settings.local.json", {})
    night = make(git)
    work(scratch, night)
    work_in_submodule(scratch, git, night)

    assert paste(scratch, night, "merge").returncode == 0
    assert paste(scratch, night, "remove", cwd=night.path).returncode == 0

    scratch.git("submodule", "update", "--no-fetch")
    assert [(scratch.project / name).read_text() for name in ("src/app.py", "my lib/code")] == ["new\n"] * 2
    assert not os.path.exists(night.path)
    assert scratch.git("branch") == "* main\n"


@pytest.mark.parametrize(
    ("leave_work", "cause"),
    [
        ("git config status.showUntrackedFiles no; touch new", "uncommitted"),
        ("git commit --allow-empty -m Work", "not merged"),
        ("git switch --detach; git commit --allow-empty -m Work", "not merged"),
        ("git config diff.ignoreSubmodules all; touch 'my lib/inner/new'", "uncommitted"),
        ("cd 'my lib'; echo more >code; git stash", "nowhere else"),
        (
            "cd 'my lib'; git switch -c b; git commit --allow-empty -m Work; git checkout HEAD~",
            "nowhere else",
        ),
    ],
    ids=["untracked", "commit", "detached commit", "submodule's file", "its stash", "its branch"],
)
def test_the_removal_refuses_while_the_worktree_holds_work(scratch, git, submodule, leave_work, cause):
    night = make(git)
    assert scratch.run("sh", "-ec", leave_work, cwd=night.path).returncode == 0

    removal = paste(scratch, night, "remove")

    assert removal.returncode == 1
    assert cause in removal.stderr
    assert Path(night.path, "src/app.py").exists()
