import os
import shutil
from pathlib import Path

import pytest

from tower.core.errors import TowerError
from tower.loop.git.runner import Git
from tower.loop.protection.restore import Protection


class Project:
    """A project with tests, which are protected unless a test says otherwise."""

    def __init__(self, scratch):
        self._scratch = scratch
        self.root = scratch.project
        for name in ("tests/a.py", "tests/unit/b.py", "src/app.py"):
            scratch.write(name, f"{name}\n")
        scratch.write(".gitignore", "*.log\nbuild/\n")

    def protection(self, *pathspecs):
        return Protection(Git(str(self.root)), pathspecs or ["tests"], str(self._scratch.root / "run"))

    def sh(self, script):
        process = self._scratch.run("sh", "-ec", script)
        assert process.returncode == 0, process.stderr
        return process.stdout

    def session(self, script, *pathspecs):
        """Run a script as the agent, and return what was undone."""
        protection = self.protection(*pathspecs)
        protection.before_session()
        self.sh(script)
        return dict(protection.restore(1))

    def contents(self, folder="tests"):
        return {path: _content(path) for path in (self.root / folder).rglob("*")}

    def index(self):
        return self.sh("git ls-files -sv tests")


def _content(path):
    if path.is_symlink():
        return os.readlink(path)
    return (path.stat().st_mode, path.is_file() and path.read_bytes())


@pytest.fixture
def project(scratch):
    scratch.repository()
    made = Project(scratch)
    made.sh("git add . && git commit -qm Add")
    return made


A = "tests/a.py"
B = "tests/unit/b.py"
NEW = "tests/new.py"


@pytest.mark.parametrize(
    ("script", "undone"),
    [
        (f"echo x > {A}", {A: "edited"}),
        ("rm -r tests", {A: "deleted", B: "deleted"}),
        ("mkdir -p tests/x/y; echo x > tests/x/y/z", {"tests/x/y/z": "added"}),
        (f"chmod +x {A}; chmod 700 tests/unit", {A: "mode", "tests/unit": "mode"}),
        (f"ln -sf ../src/app.py {A}", {A: "link"}),
        (f"rm {A}; mkdir {A}; touch {A}/x; git add -A", {A: "deleted", f"{A}/x": "added"}),
        (f"git mv {A} {NEW}; git commit -qm Move", {A: "deleted", NEW: "added"}),
        (f"cp -p {A} old; echo tests/A.py > {A}; touch -r old {A}", {A: "edited"}),
        (f"git update-index --assume-unchanged {A}; echo x > {A}", {A: "edited"}),
        (f"git update-index --skip-worktree {A}; rm {A}", {A: "deleted"}),
        (f"echo x > {A}; git commit -qam X; echo {A} > {A}", {A: "edited"}),
        (f"git rm -q --cached {A}", {A: "deleted"}),
        (f"echo new.py >> .gitignore; touch {NEW}", {NEW: "added"}),
        (f"echo new.py >> .git/info/exclude; touch {NEW}", {NEW: "added"}),
        (f"echo '*' > tests/.gitignore; touch {NEW}", {NEW: "added", "tests/.gitignore": "added"}),
        ("git init -q tests/x; touch tests/x/y", {"tests/x/.git": "added", "tests/x/y": "added"}),
        ("echo x > src/app.py; git commit -qam Fix; touch tests/a.py", {}),
    ],
)
def test_the_files_and_the_index_are_put_back(project, script, undone):
    before = (project.contents(), project.index())

    assert project.session(script) == undone
    assert (project.contents(), project.index()) == before


def test_the_users_uncommitted_and_staged_changes_come_back(project):
    project.sh(f"echo 1 > {A}; git add {A}; echo 2 > {A}; rm {B}; echo 3 > {NEW}; ln -s a.py tests/link")
    before = (project.contents(), project.index())

    project.session("git reset -q --hard; git clean -qf")

    assert (project.contents(), project.index()) == before


def test_staging_the_users_changes_is_undone_without_blame(project):
    project.sh(f"echo 1 > {A}; rm {B}; echo 3 > {NEW}")
    before = project.index()

    assert project.session("git add -A") == {}
    assert project.index() == before


def test_the_agents_other_work_and_its_commits_stay(project):
    project.session(f"echo x > {A}; echo fix > src/app.py; git commit -qam Fix; echo y > src/b; git add src")

    assert project.sh("git log -1 --format=%s; git status -s") == f"Fix\nA  src/b\nM  {A}\n"


def test_every_version_of_the_agents_is_kept(project):
    project.session(f"echo first > {A}")
    project.session(f"echo second > {A}")

    kept = Path(project.protection().kept_folder(1), "tests")
    assert {path.name: path.read_text() for path in kept.iterdir()} == {
        "a.py": "first\n",
        "a.py.2": "second\n",
    }


def test_a_folder_replaced_by_a_link_is_not_followed(project):
    project.sh("mkdir ../outside; echo mine > ../outside/a.py; touch ../outside/other.py")
    before = (project.contents(), project.contents("../outside"))

    assert project.session("rm -r tests; ln -s ../outside tests", "tests/*.py")["tests"] == "link"
    assert (project.contents(), project.contents("../outside")) == before


def test_a_pipe_in_the_place_of_a_file_is_not_waited_on(project):
    protection = project.protection()
    protection.before_session()
    os.unlink(A)
    os.mkfifo(A)

    assert protection.restore(1) == [(A, "edited")]


def test_what_git_ignored_at_the_baseline_is_left_alone(project):
    project.sh("echo '*.tmp' > .git/info/exclude; touch tests/old.log")
    script = """rm .gitignore .git/info/exclude; cd tests; mkdir build __pycache__
        echo x | tee old.log new.log a.tmp build/a __pycache__/a.pyc"""

    assert project.session(script) == {}


def test_a_tracked_file_in_an_ignored_folder_is_protected(project):
    project.sh("mkdir tests/build; touch tests/build/a; git add -f tests/build")

    assert project.session("echo x | tee tests/build/a tests/build/b") == {"tests/build/a": "edited"}


def test_odd_names_are_protected(project, scratch):
    names = ["tests/a b\n'c", "tests/[x]*", "tests/é", ":(top)", "-n"]
    for name in names:
        scratch.write(name, "")

    assert project.session("rm -- tests/*c tests/?x* tests/é :* -n", ".") == dict.fromkeys(names, "deleted")


@pytest.mark.parametrize(
    ("pathspecs", "files"),
    [
        (["*.py"], ["src/app.py", A, B]),
        ([":(glob)tests/*.py"], [A]),
        (["./tests/", ":!tests/unit"], [A]),
        ([":(icase)TESTS/unit"], [B]),
        ([":/src"], ["src/app.py"]),
        (["{root}/src"], ["src/app.py"]),
        ([":^tests"], [".gitignore", "src/app.py"]),
    ],
)
def test_globs_are_gits_pathspecs(project, pathspecs, files):
    assert project.protection(*(spec.format(root=project.root) for spec in pathspecs)).files() == files


def test_the_handoff_is_never_protected(project):
    assert project.session("mkdir .tower; touch .tower/handoff.md a.md", "*.md") == {"a.md": "added"}


@pytest.mark.parametrize("pathspec", ["sub/tests", "*/tests/*", "sub"])
def test_files_in_a_submodule_are_protected(project, pathspec):
    project.sh("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library sub")

    undone = project.session(f"cd sub; echo x | tee {A} {NEW} tests/a.log; git add -A", pathspec)

    assert undone == {f"sub/{A}": "edited", f"sub/{NEW}": "added"}
    assert project.sh("git -C sub status -s") == ""


def test_a_project_without_git_is_protected(scratch):
    project = Project(scratch)
    before = project.contents()

    assert project.session(f"echo x | tee {A} {NEW}; git init -q") == {A: "edited", NEW: "added"}
    assert project.contents() == before


def test_a_killed_loop_does_not_make_the_agents_changes_the_baseline(project):
    before = project.contents()
    project.protection().before_session()
    project.sh(f"echo x > {A}")

    assert project.protection("src").recover() == [(A, "edited")]
    assert project.contents() == before


def test_the_users_changes_between_sessions_become_the_baseline(project):
    project.session("true")
    project.sh(f"echo mine > {A}")

    assert project.protection().recover() == []
    project.session(f"echo x > {A}")
    assert Path(A).read_text() == "mine\n"


def test_a_restoration_that_fails_is_finished_later(project):
    before = project.index()
    with pytest.raises(TowerError, match=r"could not be put back.*index\.lock"):
        project.session(f"echo x > {A}; git add -A; touch .git/index.lock")
    os.unlink(".git/index.lock")

    assert project.protection().recover() == [(A, "edited")]
    assert project.index() == before


def test_a_deleted_project_is_not_made_again(project):
    project.protection().before_session()
    shutil.rmtree(project.root)

    with pytest.raises(TowerError, match="is gone"):
        project.protection().restore(1)


def test_a_damaged_copy_overwrites_nothing(project):
    with pytest.raises(TowerError, match="cut short"):
        project.session(f"echo x > {A}; : > ../run/baseline.contents")

    assert Path(A).read_text() == "x\n"


@pytest.mark.parametrize(
    "pathspec", ["", "../x", "tests/../..", "/etc", ":(wrong)a", ":(glob", ":(glob,literal)a", ":(attr:a)b"]
)
def test_a_bad_pathspec_is_refused(scratch, pathspec):
    with pytest.raises(TowerError, match="--protect") as raised:
        Project(scratch).protection("tests", pathspec).check()

    assert raised.value.status == 2


def test_a_pathspec_that_protects_nothing_gets_a_remark(project):
    project.sh("ln -s tests link")

    assert project.protection("tests", ":!tests/unit", "spec", "link").check() == [
        "`--protect spec` matches no file yet, or only files that git ignores.",
        "`--protect link` names a link. What it leads to is not protected.",
    ]
