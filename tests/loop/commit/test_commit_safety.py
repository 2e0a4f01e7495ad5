"""--commit takes the agent's work alone, and leaves the user's as they left it."""

import sys
import time

import pytest

from tests.support.repositories import CONFLICT, add_submodule, agents_turn, diverge, hook, shell
from tests.support.scratch import eventually
from tower.loop.commit.committer import Committer, LeftOut
from tower.loop.git.repository import Repository
from tower.project import folder

USERS_WORK = """
    echo staged > half.py; git add half.py; echo unstaged >> half.py
    echo edited > edited.py
    echo new > added.py; git add added.py
    git rm -q removed.py
    echo secret > creds.local
"""


class Night:
    """The loop's part: sessions that are shell scripts, and commits."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.restart()

    def restart(self, inherited_until=None):
        self.committer = Committer(Repository(str(self.scratch.project)), str(self.scratch.root))
        self.committer.recover(inherited_until)

    def session(self, script):
        with agents_turn(self.committer):
            shell(self.scratch, script)

    def commit(self):
        return self.committer.commit("Fallback", self.run_script)

    def work(self, script):
        self.session(script)
        return self.commit()

    def run_script(self, script, stdin):
        process = self.scratch.run("sh", "-c", script, input=stdin)
        return f"{process.stdout}{process.stderr}(failed)" if process.returncode else None

    def killed(self, script):
        """Run a loop in another process, which `script` or a hook kills with `kill -9 $LOOP`."""
        source = f"""if True:
            import os, subprocess
            from tower.loop.commit.committer import Committer
            from tower.loop.git.repository import Repository
            os.environ["LOOP"] = str(os.getpid())
            committer = Committer(Repository(os.getcwd()), {str(self.scratch.root)!r})
            committer.before_session()
            os.system({script!r})
            committer.after_session()
            committer.commit("Killed", lambda script, stdin: subprocess.run(script, shell=True, input=b"x"))
        """
        mark = self.scratch.root / "ownership.alive"
        mark.unlink(missing_ok=True)
        assert self.scratch.run(sys.executable, "-c", source).returncode == -9
        eventually(mark.read_text)
        time.sleep(0.05)  # The times of files go in steps.

    def committed(self):
        return self.scratch.git("show", "--format=", "--name-only", "--no-renames").split()

    def message(self):
        return self.scratch.git("log", "-1", "--format=%B").strip()

    def uncommitted(self):
        """Return all that git can show of the uncommitted work."""
        commands = (["status", "--porcelain"], ["diff"], ["diff", "--cached"], ["stash", "list"])
        return [self.scratch.git(*command) for command in commands]


@pytest.fixture
def night(scratch):
    scratch.repository()
    shell(scratch, "for name in app half edited removed; do echo one > $name.py; done")
    shell(scratch, "git add .; git commit -qm Files")
    folder.prepare(str(scratch.project))
    return Night(scratch)


# Whose work


@pytest.mark.parametrize("habit", ["true", "git add -A", "git reset -q", "git stash -q; git stash pop -q"])
def test_the_users_work_stays_as_they_left_it(scratch, night, habit):
    shell(scratch, USERS_WORK)
    before = night.uncommitted()
    night.work(f"echo two > app.py; echo x > new.py; {habit}")
    assert (night.committed(), night.uncommitted()) == (["app.py", "new.py"], before)


@pytest.mark.parametrize("habit", ["git add -A", "git reset -q"])
def test_a_file_that_the_user_intends_to_add_stays_so(scratch, night, habit):
    shell(scratch, "echo x > planned.py; git add -N planned.py")
    night.work(f"echo two > app.py; {habit}")
    assert scratch.git("status", "--porcelain") == " A planned.py\n"


def test_gits_clean_up_does_not_delete_what_the_user_has_staged(scratch, night):
    shell(scratch, "git repack -q; git commit -q --allow-empty -m More; git repack -q")
    shell(scratch, "git config gc.autoPackLimit 1; git config gc.autoDetach 0; git config gc.pruneExpire now")
    shell(scratch, USERS_WORK)
    night.work("echo two > app.py")
    assert scratch.git("show", ":half.py") == "staged\n"


def test_a_commit_in_a_linked_worktree_leaves_the_main_checkout_alone(scratch, night):
    shell(scratch, f"git worktree add -q ../side; {USERS_WORK}")
    before = night.uncommitted()
    night.committer = Committer(Repository(str(scratch.root / "side")), str(scratch.root))
    night.work("echo two > ../side/app.py")
    assert (scratch.git("show", "side:app.py"), night.uncommitted()) == ("two\n", before)


def test_a_change_of_the_users_that_was_undone_is_forgotten_by_the_next_loop(scratch, night):
    shell(scratch, "rm app.py")
    night.work("git restore .")
    night.restart()
    assert night.work("rm app.py").commits


def test_what_the_user_does_between_runs_is_left_alone(scratch, night):
    night.work("echo two > app.py")
    shell(scratch, "echo mine > app.py; echo secret > creds.local")
    night.restart()
    result = night.work("echo x > new.py")
    assert (night.committed(), result.remarks()) == (["new.py"], [])


def test_a_file_that_both_changed_is_named_until_the_user_deals_with_it(scratch, night):
    scratch.write("app.py", "mine\n")
    night.work("echo agents >> app.py; echo x > new.py")
    result = night.work("echo more >> app.py; echo y > new.py")
    assert (night.committed(), result.left_out) == (["new.py"], {LeftOut.BOTH_CHANGED: ["app.py"]})


def test_a_file_that_the_user_has_committed_is_free_for_the_agent(scratch, night):
    scratch.write("app.py", "mine\n")
    night.work("echo agents >> app.py")
    scratch.git("commit", "-qam", "Ours")
    assert night.work("echo more >> app.py").commits


def test_the_users_work_is_still_theirs_when_a_later_session_pops_it(scratch, night):
    scratch.write("app.py", "mine\n")
    night.work("git stash -q")
    night.restart()
    assert night.work("git stash pop -q").commits == []


@pytest.mark.parametrize("script", ["git stash -q", "git commit -qam All", "git restore ."])
def test_it_is_said_when_the_agent_takes_the_users_changes_away(scratch, night, script):
    scratch.write("app.py", "mine\n")
    assert night.work(script).displaced == ["app.py"]


def test_a_file_of_the_users_that_the_agent_moved_is_not_committed(scratch, night):
    scratch.write("creds.local", "secret\n")
    assert night.work("mv creds.local creds.txt").left_out == {LeftOut.BOTH_CHANGED: ["creds.txt"]}


def test_ignored_files_that_the_agent_brings_into_view_are_not_committed(scratch, night):
    shell(scratch, "printf '.env\\nkeys/\\n' > .gitignore; git add .; git commit -qm Ignore")
    shell(scratch, "echo secret > .env; mkdir keys; echo secret > keys/old")
    result = night.work("echo > .gitignore; echo x > keys/new; git add -A")
    assert night.committed() == [".gitignore", "keys/new"]
    assert result.left_out == {LeftOut.WAS_IGNORED: [".env", "keys/old"]}


def test_towers_own_files_are_never_committed(night):
    night.work("mkdir -p web/.tower; echo x | tee .tower/signal web/.tower/signal new.py; git add -f .")
    assert night.committed() == ["new.py"]


@pytest.mark.parametrize(
    "script",
    [
        "git mv app.py moved.py",
        "chmod +x app.py",
        "rm app.py; mkdir app.py; echo x > app.py/inner",
        "rm -r src; echo x > src",
        "mv src real; ln -s real src",
        "echo x > new; git add -N new",
        "git rm -q --cached app.py; echo app.py > .gitignore",
        "git reset -q --soft HEAD~1",
        "for name in '*' -f ':(top)x' 'a\nb' 한글 \"$(printf '\\377')\"; do echo x > \"./$name\"; done",
    ],
)
def test_every_kind_of_change_is_committed(scratch, night, script):
    shell(scratch, "mkdir src; echo x > src/a; git add .; git commit -qm Source")
    night.session(script)
    night.restart()
    result = night.commit()
    assert (len(result.commits), scratch.git("status", "--porcelain")) == (1, "")


def test_the_first_commit_of_a_repository_leaves_the_users_files_out(scratch, night):
    shell(scratch, "rm -rf .git; git init -q; git add app.py")
    night.work("echo x > new.py")
    assert night.committed() == ["new.py"]


# Work that had to wait


def test_work_that_a_hook_refused_is_committed_by_a_later_loop(scratch, night):
    hook(scratch, "pre-commit", "echo LINT SAYS NO; exit 1")
    assert "LINT SAYS NO" in night.work("echo x > kept.py; echo x > touched.py").failure
    shell(scratch, "rm .git/hooks/pre-commit; echo mine >> touched.py")
    night.restart()
    result = night.work("true")
    assert (night.committed(), result.left_out) == (["kept.py"], {LeftOut.BOTH_CHANGED: ["touched.py"]})


def test_after_a_kill_only_what_changed_before_it_is_the_agents(scratch, night):
    night.killed("echo two > app.py; echo two > edited.py; kill -9 $LOOP")
    shell(scratch, "echo mine >> edited.py; echo secret > creds.local")
    night.restart()
    result = night.work("true")
    assert night.committed() == ["app.py"]
    assert result.left_out == {LeftOut.UNKNOWN_AUTHOR: ["creds.local", "edited.py"]}


def test_a_kill_during_the_commit_leaves_the_users_staging_alone(scratch, night):
    shell(scratch, USERS_WORK)
    before = night.uncommitted()
    hook(scratch, "pre-commit", "rm $0; kill -9 $LOOP; exit 1")
    night.killed("echo two > app.py")
    night.restart()
    night.commit()
    assert (night.committed(), night.uncommitted()) == (["app.py"], before)


def test_a_run_without_a_record_inherits_what_was_uncommitted_when_it_ended(scratch, night):
    (scratch.root / "ownership.json").unlink()
    ended = scratch.write("app.py", "two\n").stat().st_ctime
    eventually(lambda: scratch.write("creds.local", "secret\n").stat().st_ctime > ended)
    night.restart(inherited_until=ended)
    night.commit()
    assert night.committed() == ["app.py"]


@pytest.mark.parametrize("record", ["{", '{"version": 99}', '{"version": 1, "owners": {"app.py": 3}}'])
def test_a_damaged_record_gives_the_agent_nothing(scratch, night, record):
    scratch.write("app.py", "mine\n")
    scratch.write(scratch.root / "ownership.json", record)
    night.restart(inherited_until=time.time() + 1)
    assert night.commit().commits == []


def test_nothing_is_committed_until_a_merge_is_finished(scratch, night):
    diverge(scratch)
    result = night.work("echo x > new.py; git merge other || true")
    assert (result.unfinished, result.succeeded, night.message()) == ("a merge is unfinished", False, "Ours")
    night.work("git merge --abort")
    assert night.committed() == ["new.py"]


def test_conflict_markers_are_not_committed_by_a_later_loop(scratch, night):
    night.session(f"echo '{CONFLICT}' > app.py; git add .")
    night.restart()
    assert night.commit().unfinished == "conflict markers are left in app.py"


@pytest.mark.parametrize("damaged", [".git/index", ".git/index.lock"])
def test_a_git_command_that_fails_is_the_commits_failure(scratch, night, damaged):
    night.session("echo two > app.py")
    scratch.write(damaged, "damaged")
    assert "index" in night.commit().failure


# Hooks


@pytest.mark.parametrize(
    "script, committed",
    [
        ("echo formatted > app.py; git add app.py", ["app.py"]),
        ("echo formatted > app.py; echo x > made.py; git add app.py made.py", ["app.py", "made.py"]),
        ("echo formatted > app.py; git add -A", ["app.py"]),
        ("grep -q formatted app.py || { echo formatted > app.py; exit 1; }", ["app.py"]),
        ("git stash -qku; git stash pop -q; echo formatted > app.py; git add app.py", ["app.py"]),
        (
            "git diff --binary > ../patch; git checkout -- .; echo formatted > app.py; git add app.py\n"
            "git apply ../patch",
            ["app.py"],
        ),
    ],
)
def test_a_hook_may_format_add_or_stash_but_cannot_take_the_users_work(scratch, night, script, committed):
    shell(scratch, USERS_WORK)
    before = night.uncommitted()
    hook(scratch, "pre-commit", script)
    result = night.work("echo two > app.py")
    assert (result.failure, result.remarks(), night.committed()) == (None, [], committed)
    assert (scratch.git("show", "HEAD:app.py"), night.uncommitted()) == ("formatted\n", before)


def test_a_commit_that_holds_the_users_work_and_cannot_be_amended_is_taken_back(scratch, night):
    scratch.write("creds.local", "secret\n")
    hook(scratch, "pre-commit", "git add -A; git config commit.gpgsign true")
    assert night.work("echo two > app.py").failure
    assert night.message() == "Files"


def test_a_change_that_a_hook_does_not_stage_is_named(scratch, night):
    hook(scratch, "pre-commit", "echo formatted > app.py")
    assert night.work("echo two > app.py").left_out == {LeftOut.CHANGED_BY_HOOK: ["app.py"]}


def test_a_commit_is_listed_even_if_git_is_ended_in_a_later_hook(scratch, night):
    hook(scratch, "post-commit", "kill $PPID")
    result = night.work("echo two > app.py")
    assert (len(result.commits), result.succeeded) == (1, False)


# The message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_agent_words_the_message(scratch, night, encoding):
    scratch.write(folder.COMMIT_MESSAGE, "feat: café $(x)\r\n\r\n#12 is why.\r\n".encode(encoding))
    night.work("echo two > app.py")
    assert night.message() == "feat: café $(x)\n\n#12 is why."


def test_a_message_is_kept_until_its_commit_and_used_once(scratch, night):
    hook(scratch, "commit-msg", "rm $0; exit 1")
    night.work(f"echo two > app.py; echo 'feat: two' > {folder.COMMIT_MESSAGE}")
    night.work("true")
    night.work("echo three > app.py")
    assert scratch.git("log", "-2", "--format=%s").splitlines() == ["Fallback", "feat: two"]


@pytest.mark.parametrize(
    "script",
    ["echo > $M", "ln -s ../app.py $M", "mkdir $M", "echo Old > $M; git add -f $M; git commit -qm M"],
)
def test_a_message_that_is_empty_a_link_or_gits_own_is_not_used(night, script):
    night.work(f"M={folder.COMMIT_MESSAGE}; {script}; echo two > app.py")
    assert night.message() == "Fallback"


def test_a_huge_message_is_cut(scratch, night):
    scratch.write(folder.COMMIT_MESSAGE, "Subject\n\n" + "x" * 10**6)
    night.work("echo two > app.py")
    assert len(night.message()) == 16 * 1024


# Repositories inside the project


def test_uncommitted_work_in_a_submodule_is_named(scratch, night):
    add_submodule(scratch)
    scratch.write("lib/users.py", "mine\n")
    result = night.work("echo 2 > lib/lib.py")
    assert (result.commits, result.left_out) == ([], {LeftOut.INNER_REPOSITORY: ["lib/lib.py"]})


def test_a_submodule_that_the_agent_moved_is_committed_and_named(scratch, night):
    add_submodule(scratch)
    result = night.work("cd lib; echo 2 > lib.py; git commit -qam Inner")
    assert (night.committed(), result.submodules) == (["lib"], ["lib"])


def test_a_submodule_that_a_checkout_left_behind_is_not_turned_back(scratch, night):
    add_submodule(scratch)
    shell(scratch, "git branch other; git -C lib commit -q --allow-empty -m Next; git commit -qam Next")
    assert night.work("git checkout -q other").commits == []


def test_a_submodule_that_the_agent_added_is_committed(scratch, night):
    shell(scratch, "git init -q ../lib; git -C ../lib commit -q --allow-empty -m Library")
    night.work("git -c protocol.file.allow=always submodule -q add ../lib lib")
    assert night.committed() == [".gitmodules", "lib"]


@pytest.mark.parametrize("habit", ["true", "git add -A"])
def test_a_nested_repository_is_named_and_not_committed(night, habit):
    result = night.work(f"git init -q web; git -C web commit -q --allow-empty -m Web; echo x > new; {habit}")
    assert (night.committed(), result.left_out) == (["new"], {LeftOut.INNER_REPOSITORY: ["web"]})
