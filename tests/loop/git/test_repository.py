"""What counts as new work, and what counts as unfinished, in real repositories."""

import pytest

from tests.support.repositories import CONFLICT, add_submodule, diverge, shell
from tower.loop.git.repository import Repository
from tower.loop.git.runner import GitFailed

LONG_AGO = "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z"


@pytest.fixture
def repository(scratch):
    scratch.repository()
    shell(scratch, "echo one > app.py; git add .; git commit -qm App")
    return Repository(str(scratch.project))


def changes_by(scratch, repository, script):
    before = repository.snapshot()
    shell(scratch, script)
    return repository.changes_since(before)


def subjects(changes):
    return [commit.partition(" ")[2] for commit in changes.commits]


def test_edits_new_files_and_commits_are_listed(scratch, repository):
    changes = changes_by(scratch, repository, "echo two > app.py; git commit -qam Two; echo x > 'a b'")
    assert (changes.files, subjects(changes)) == (["a b", "app.py"], ["Two"])


def test_a_file_written_again_unchanged_is_no_progress(scratch, repository):
    scratch.write("draft", "same\n")
    assert changes_by(scratch, repository, "echo same > draft").is_empty


def test_the_first_commit_of_a_repository_is_progress(scratch, repository):
    shell(scratch, "rm -rf .git; git init -q")
    assert subjects(changes_by(scratch, repository, "git add .; git commit -qm First")) == ["First"]


def test_a_switch_of_branch_is_no_progress(scratch, repository):
    diverge(scratch)
    assert changes_by(scratch, repository, "git checkout -q other").is_empty


@pytest.mark.parametrize("start, end", [("main", "other"), ("other", "main")])
def test_a_switch_to_a_branch_that_ignores_other_files_is_no_progress(scratch, repository, start, end):
    shell(scratch, "git checkout -qb other; echo build/ > .gitignore; git add .; git commit -qm Ignore")
    shell(scratch, f"git checkout -q {start}; mkdir build; echo x > build/out")
    assert changes_by(scratch, repository, f"git checkout -q {end}").is_empty


@pytest.mark.parametrize("afterwards", ["true", "git checkout -q main"])
def test_only_the_new_commit_counts_after_a_switch(scratch, repository, afterwards):
    diverge(scratch)
    script = f"git checkout -q other; echo x > new; git add .; git commit -qm New; {afterwards}"
    changes = changes_by(scratch, repository, script)
    assert (changes.files, subjects(changes)) == (["new"], ["New"])


def test_commits_that_a_pull_brings_are_no_progress(scratch, repository):
    shell(scratch, "git clone -q . ../up; git remote add origin ../up")
    shell(scratch, f"cd ../up; echo x > theirs; git add .; {LONG_AGO} git commit -qm Theirs")
    assert changes_by(scratch, repository, "git pull -q origin main").is_empty


def test_a_commit_that_the_session_pushed_is_progress(scratch, repository):
    shell(scratch, "git clone -q --bare . ../up; git remote add origin ../up")
    changes = changes_by(scratch, repository, "echo 2 > app.py; git commit -qam Two; git push -q origin main")
    assert subjects(changes) == ["Two"]


def test_a_commit_in_another_worktree_is_no_progress(scratch, repository):
    shell(scratch, "git worktree add -q trees/side")
    assert changes_by(scratch, repository, "cd trees/side; echo 2 > app.py; git commit -qam Side").is_empty


@pytest.mark.parametrize("kind", ["submodule", "nested", "ignored", "outside git"])
def test_a_commit_in_an_inner_repository_is_progress(scratch, repository, kind):
    if kind == "submodule":
        add_submodule(scratch)
    else:
        shell(scratch, "git init -q lib; cd lib; echo 1 > lib.py; git add .; git commit -qm Old")
    if kind == "ignored":
        scratch.write(".gitignore", "lib\n")
    if kind == "outside git":
        shell(scratch, "rm -rf .git")
    changes = changes_by(scratch, repository, "cd lib; echo 2 > lib.py; git commit -qam Inner")
    assert (changes.files, subjects(changes)) == (["lib/lib.py"], ["Inner (in lib/)"])


def test_a_switch_of_branch_in_a_submodule_is_no_progress(scratch, repository):
    add_submodule(scratch)
    shell(scratch, "cd lib; git checkout -qb other; echo 2 > lib.py; git commit -qam Old; git checkout -q -")
    assert changes_by(scratch, repository, "git -C lib checkout -q other").is_empty


@pytest.mark.parametrize("damaged", [".git/index", ".git/HEAD"])
def test_a_damaged_repository_is_a_failure_and_not_an_absence_of_changes(scratch, repository, damaged):
    before = repository.snapshot()
    scratch.write(damaged, "damaged")
    with pytest.raises(GitFailed):
        repository.changes_since(before)


@pytest.mark.parametrize(
    "script, phrase",
    [
        ("git merge other", "a merge is unfinished"),
        ("git merge other; echo fixed > app.py; git add .", "a merge is unfinished"),
        ("git rebase other", "a rebase is unfinished"),
        ("git rebase --apply other", "a rebase is unfinished"),
        ("git format-patch -1 --stdout other | git am", "a `git am` is unfinished"),
        ("git cherry-pick other", "a cherry-pick is unfinished"),
        ("git revert --no-edit HEAD~1", "a revert is unfinished"),
        ("git bisect start", "a bisect is unfinished"),
        (
            "echo x > app.py; git stash; git checkout other; git stash pop",
            "a conflict is unresolved in app.py",
        ),
        ("git merge other; git add .; git merge --quit", "conflict markers are left in app.py"),
        ("git merge other; git commit -am Merge", "conflict markers are left in app.py"),
        ("git merge other; git merge --abort", None),
        ("git merge other; echo fixed > app.py; git commit -am Merge", None),
    ],
)
def test_what_git_is_in_the_middle_of_is_named(scratch, repository, script, phrase):
    diverge(scratch)
    changes_by(scratch, repository, f"set +e; {script}; true")
    assert repository.unfinished_operation() == phrase


def test_an_unfinished_operation_in_a_submodule_is_named(scratch, repository):
    add_submodule(scratch)
    shell(scratch, "git -C lib bisect start")
    assert repository.unfinished_operation() == "a bisect is unfinished in lib/"


def test_markers_with_windows_line_ends_are_found(scratch, repository):
    scratch.write("app.py", CONFLICT.replace("\n", "\r\n"))
    assert repository.unfinished_operation(["app.py"]) == "conflict markers are left in app.py"


def test_markers_that_were_there_before_are_no_obstacle(scratch, repository):
    scratch.write("guide.md", CONFLICT)
    shell(scratch, "git add .; git commit -qm Guide")
    scratch.write("users-notes.md", CONFLICT)
    changes_by(scratch, repository, "echo more >> guide.md")
    assert repository.unfinished_operation() is None


def test_gits_attribute_lets_a_file_be_about_conflicts(scratch, repository):
    scratch.write(".gitattributes", "sample conflict-marker-size=32\n")
    scratch.write("sample", CONFLICT)
    assert repository.unfinished_operation(["sample"]) is None


@pytest.mark.parametrize(
    "script, is_gits",
    [
        ("true", False),
        ("git add .; git commit -qm Signal; rm .tower/signal; git restore .", True),
        ("git add .; git commit -qm Signal; echo CONTINUE > .tower/signal", False),
        ("git add .; git commit -qm Signal; rm .tower/signal", False),
    ],
)
def test_a_signal_that_git_put_back_is_told_from_a_written_one(scratch, repository, script, is_gits):
    scratch.write(".tower/signal", "DONE\n")
    shell(scratch, script)
    assert repository.is_as_git_has_it(".tower/signal") is is_gits
