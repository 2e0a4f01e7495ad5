"""Where the agent works, and what happens when that place changes."""

import shutil

import pytest

from tests.support.checkouts import commit_all
from tests.support.loop import ALLOW_BASH, BLOCKED, FAILING, FakeClaude, finishing, prompts, put
from tests.support.scratch import eventually
from tower.standin.script import Reply, bash, write


@pytest.fixture
def package(loop, scratch):
    scratch.write("apps/billing/verify.sh", "test -e done\n")
    scratch.write("apps/billing/CLAUDE.md", "THE PACKAGE'S RULE")
    commit_all(scratch)
    return scratch.project / "apps/billing"


def test_here_runs_the_agent_and_the_check_in_the_starting_folder(loop, claude, scratch, package):
    signal = bash(f"echo DONE > '{scratch.project}/.tower/signal'")
    handoff = write(scratch.project / ".tower/handoff.md", "All done")
    api = claude.serve([Reply(tools=[put("done", "yes"), handoff, signal])])

    loop.run("Work", "--here", "--check", "sh verify.sh", cwd=package)

    assert "THE PACKAGE'S RULE" in prompts(api)[0].text
    assert loop.report()["files"] == ["apps/billing/done"]
    assert not (package / ".tower").exists()


def test_under_here_a_pathspec_starts_from_that_folder(loop, scratch, package):
    FakeClaude(scratch, "write('verify.sh', ''); os.chdir('../..'); end('BLOCKED', 'x')")

    loop.run("Work", "--here", "--protect", "verify.sh", cwd=package, status=BLOCKED)

    assert [undone["path"] for undone in loop.report()["protected"]] == ["apps/billing/verify.sh"]


def test_a_start_in_a_subfolder_is_warned_of_before_the_first_session(loop, scratch, package):
    FakeClaude(scratch, "end('BLOCKED', 'x')")

    output = loop.run("Work", "--check", "sh verify.sh", cwd=package, status=BLOCKED)

    first_lines, _ = output.split("Session 1 started")
    assert "The check needs `verify.sh`" in first_lines
    assert "pass --here" in first_lines


def test_the_handoff_and_the_signal_count_where_the_shell_has_moved(loop, claude, scratch, package):
    claude.serve([Reply(tools=[bash("cd apps && mkdir .tower")]), *finishing()])

    loop.run("Work", "--", *ALLOW_BASH)

    assert loop.handoff() == "All done\n"
    assert not (scratch.project / "apps/.tower").exists()


@pytest.fixture
def tracked_done(loop, scratch):
    scratch.write(".tower/signal", "DONE\n")
    commit_all(scratch)


def test_a_signal_that_git_put_back_does_not_count(loop, claude, tracked_done):
    restoring = Reply(tools=[bash("echo CONTINUE > .tower/signal; git restore .")])
    claude.serve([restoring, Reply("Bye."), *finishing()])

    loop.run("Work", "--", *ALLOW_BASH)

    assert loop.of_each_session("signal") == [None, "DONE"]


@pytest.mark.parametrize("flags", [(), ("--worktree",)], ids=["in the checkout", "in a worktree"])
def test_a_moved_project_stops_the_run_which_resumes_at_the_new_place(loop, scratch, flags):
    ready = scratch.root / "ready"
    claude = FakeClaude(
        scratch,
        "write('a', '1'); end('CONTINUE', 'THE HANDOFF')",
        f"write({str(ready)!r}, ''); time.sleep(600)",
        "end('DONE')",
    )
    process = loop.start("Work", *flags)
    eventually(ready.exists, "the second session")

    moved = scratch.project.rename(scratch.root / "moved")

    assert process.wait(60) == FAILING
    assert not scratch.project.exists()

    loop.run(cwd=moved)

    assert "THE HANDOFF" in claude.prompts()[2]


def test_a_copy_of_a_project_does_not_take_its_run(loop, scratch):
    FakeClaude(scratch, "end('BLOCKED', 'x')")
    loop.run("Work", status=BLOCKED)
    copy = shutil.copytree(scratch.project, scratch.root / "copy")

    assert "no loop has run" in scratch.tower("report", cwd=copy).stderr


def test_a_project_that_is_deleted_and_made_again_gives_no_done(loop, scratch):
    project = str(scratch.project)
    FakeClaude(
        scratch,
        f"os.system('rm -rf {project}'); os.makedirs('{project}/.tower'); os.chdir('{project}'); end('DONE')",
    )

    assert "was moved or deleted" in loop.run("Work", status=FAILING)


def test_the_signal_of_a_repository_that_the_model_clones_is_not_its_own(loop, scratch, tracked_done):
    FakeClaude(scratch, "os.system('git clone -q . vendor/library'); end(None, 'x')", "end('BLOCKED', 'x')")

    loop.run("Work", status=BLOCKED)

    assert (scratch.project / "vendor/library/.tower/signal").exists()


def test_what_the_model_appends_in_the_wrong_folder_is_added_to_the_files_at_home(loop, scratch):
    claude = FakeClaude(
        scratch,
        "write('.tower/decisions.md', 'FIRST'); write('a', '1'); end('CONTINUE', '- [ ] THE ITEM')",
        "os.makedirs('web/.tower'); os.chdir('web'); write('.tower/decisions.md', 'SECOND');"
        "end('CONTINUE', 'A NOTE')",
        "end('DONE')",
    )

    loop.run("Work")

    assert "FIRST\nSECOND" in claude.prompts()[2]
    assert "- [ ] THE ITEM\nA NOTE" in claude.prompts()[2]


def test_a_handoff_that_git_put_back_is_not_passed_on(loop, scratch):
    scratch.write(".tower/handoff.md", "STALE")
    commit_all(scratch)
    claude = FakeClaude(
        scratch, "end('CONTINUE', 'FRESH')", "os.system('git restore .'); end('CONTINUE')", "end('DONE')"
    )

    loop.run("Work")

    assert "FRESH" in claude.prompts()[2]
    assert "STALE" not in claude.prompts()[2]
