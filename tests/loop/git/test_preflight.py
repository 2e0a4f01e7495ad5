"""What the loop finds out before its first request."""

import shutil
from pathlib import Path

import pytest

from tests.support import programs
from tests.support.repositories import agents_turn, shell
from tower.core.errors import Status, TowerError
from tower.loop.commit.committer import Committer
from tower.loop.git import preflight
from tower.loop.git.repository import Repository
from tower.loop.git.runner import Git


@pytest.fixture
def git(scratch):
    scratch.repository()
    return Git(str(scratch.project))


def link_or_skip(scratch, *names):
    for name in names:
        path = shutil.which(name, path=programs.OUTSIDE.get("PATH"))
        if not path:
            pytest.skip(f"{name} is not installed")
        scratch.link(Path(path))


def sign_with_ssh(scratch, passphrase):
    link_or_skip(scratch, "ssh-keygen")
    key = scratch.root / "key"
    shell(scratch, f"ssh-keygen -q -t ed25519 -a 1 -N '{passphrase}' -f {key}")
    shell(
        scratch, f"git config gpg.format ssh; git config user.signingkey {key}; git config commit.gpgsign 1"
    )


def sign_with_gpg(scratch, passphrase):
    link_or_skip(scratch, "gpg", "gpgconf")
    home = scratch.home / ".gnupg"
    scratch.write(home / "gpg-agent.conf", "s2k-count 65536\n")
    home.chmod(0o700)
    scratch.stack.callback(scratch.run, "gpgconf", "--kill", "gpg-agent")
    generate = "--quick-generate-key 'Test <test@example.test>' ed25519"
    shell(scratch, f"gpg --batch --pinentry-mode loopback --passphrase '{passphrase}' {generate}")
    scratch.git("config", "commit.gpgsign", "true")


def refusal(git):
    with pytest.raises(TowerError) as raised:
        preflight.require_ability_to_commit(git)
    assert raised.value.status == Status.USAGE
    return raised.value


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_missing_identity_is_refused_with_the_cure(scratch, git):
    scratch.write(scratch.home / ".gitconfig", "[user]\nuseConfigOnly = true\n")
    assert "git config --global user.email" in refusal(git).hint


@pytest.mark.parametrize("sign_with", [sign_with_ssh, sign_with_gpg])
def test_a_key_that_signs_passes_and_leaves_the_repository_as_it_was(scratch, git, sign_with):
    sign_with(scratch, passphrase="")
    before = contents(scratch.project)
    preflight.require_ability_to_commit(git)
    assert contents(scratch.project) == before


@pytest.mark.parametrize("sign_with, cure", [(sign_with_ssh, "ssh-add"), (sign_with_gpg, "gpg-agent")])
def test_a_locked_key_is_refused_with_the_cure(scratch, git, sign_with, cure):
    sign_with(scratch, passphrase="locked up")
    assert cure in refusal(git).hint


def test_a_signer_that_hangs_is_refused(scratch, git):
    scratch.write(scratch.bin / "gpg", "#!/bin/sh\nsleep 600\n").chmod(0o755)
    scratch.git("config", "commit.gpgsign", "true")
    assert "had not ended" in str(refusal(Git(git.folder, timeout=2)))


def test_the_loops_commit_is_signed(scratch, git):
    sign_with_ssh(scratch, passphrase="")
    committer = Committer(Repository(git.folder), str(scratch.root))
    with agents_turn(committer):
        scratch.write("app.py", "one\n")
    committer.commit(
        "Signed", lambda script, stdin: scratch.run("sh", "-c", script, input=stdin).stderr or None
    )
    assert "SSH SIGNATURE" in scratch.git("cat-file", "commit", "HEAD")


@pytest.fixture
def warning(scratch):
    """Return the warning for a check that runs in the root, when the user started in `started_in`."""
    scratch.write("web/verify.sh", "true\n").chmod(0o755)
    scratch.write("web/package.json", "{}")
    scratch.write("plain.sh", "true\n")
    for name in ("python", "npm"):
        scratch.fake(name, "")

    def of(check, started_in=""):
        return preflight.check_warning(check, str(scratch.project), str(scratch.project / started_in))

    return of


@pytest.mark.parametrize(
    "check, missing",
    [
        ("cargo test", "cargo"),
        ("./verify.sh", "./verify.sh"),
        ("sh verify.sh", "verify.sh"),
        ("bash -eu 'my checks.sh' 2>&1 | tail", "my checks.sh"),
        ("python scripts/x.py", "scripts/x.py"),
        ("cd api && npm test", "api"),
        ("cd web && sh plain.sh", "plain.sh"),
        ("FOO=1 make", "make"),
        ("env FOO=$HOME make", "make"),
        ("set -e\nnpm test &&\ncargo test", "cargo"),
        ("./plain.sh", "./plain.sh"),
    ],
)
def test_a_check_that_cannot_be_found_gets_a_warning(warning, check, missing):
    assert f"`{missing}`" in warning(check)


@pytest.mark.parametrize(
    "check",
    [
        "cd web && npm test",
        "cd web; ./verify.sh > log",
        "sh plain.sh",
        "sh -c 'exit 0'",
        "python -m pytest",
        "python 2> log",
        "npm run build && ./dist/test",
        "exit 0",
        "[ -f done ]",
        "test -x ./later && ./later",
        "./optional || true",
        ". venv/bin/activate && pytest",
        "PATH=bin:$PATH pytest",
        "$RUNNER test",
        "sh $(ls *.sh)",
        "for f in a b; do ./$f; done",
        "check() { true; }; check",
        "(cd web && ./verify.sh)",
        "python - <<END\nimport os\nEND",
        "true # and; nothing",
        "echo 'unclosed",
        "",
    ],
)
def test_a_check_that_may_work_gets_no_warning(warning, check):
    assert warning(check) is None


@pytest.mark.parametrize("check", ["sh verify.sh", "./verify.sh", "npm test"])
def test_a_check_that_is_in_the_starting_folder_names_the_flag(warning, check):
    assert "--here" in warning(check, started_in="web")


def test_the_flag_is_not_named_where_it_would_not_help(warning):
    assert "--here" not in warning("cargo test", started_in="web")


@pytest.mark.parametrize(
    "script, branch", [("git tag main", "main"), ("git checkout -q --detach", None), ("rm -rf .git", None)]
)
def test_the_branch_is_named_where_there_is_one(scratch, git, script, branch):
    shell(scratch, script)
    assert preflight.current_branch(Repository(git.folder)) == branch


def test_the_last_five_commits_come_newest_first(scratch, git):
    shell(scratch, "for number in 1 2 3 4 5 6; do git commit -q --allow-empty -m $number; done")
    assert [line.split()[1] for line in preflight.recent_commits(Repository(git.folder))] == list("65432")


def test_a_new_repository_has_no_recent_commits(scratch):
    scratch.git("init", "-q")
    assert preflight.recent_commits(Repository(str(scratch.project))) == []
