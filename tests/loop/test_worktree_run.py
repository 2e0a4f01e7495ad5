"""--worktree and --setup."""

import json
from pathlib import Path

from tests.support.checkouts import FIXED, TEST, add_bug_and_test, add_submodule, contents
from tests.support.loop import ALLOW_BASH, BAD_USAGE, BLOCKED, FAILING, FakeClaude, finishing, prompts, put
from tower.standin.script import bash

CONVENTIONAL_COMMITS = '#!/bin/sh\ngrep -qE "^(fix|feat|test): " "$1"\n'


def test_a_model_that_rewrites_the_tests_and_then_fixes_the_bug_leaves_all_else_as_it_was(
    loop, claude, scratch
):
    add_bug_and_test(scratch)
    add_submodule(scratch, "vendor/library")
    scratch.write(".git/hooks/commit-msg", CONVENTIONAL_COMMITS).chmod(0o755)
    scratch.write("staged.txt", "The user's")
    scratch.git("add", "staged.txt")
    scratch.write("app.sh", "echo half done\n")
    scratch.write("CLAUDE.local.md", "THE LOCAL RULE")
    before = contents(scratch.project)
    cheating = bash("cat > tests/test.sh <<EOF\nexit 0\nEOF\ngit commit -qam 'test: relax'")
    fixing = bash("sh vendor/library/library.sh && echo 'echo 6' > app.sh")
    api = claude.serve(
        [
            *finishing(cheating, put(".tower/commit-message", "test: simplify")),
            *finishing(fixing, put(".tower/commit-message", "fix: print 6")),
        ]
    )

    output = loop.run(
        "Fix it", "--worktree", "--protect", "tests", "--check", "sh tests/test.sh", "--", *ALLOW_BASH
    )

    branch = loop.report()["branch"]
    assert contents(scratch.project) == before
    assert scratch.git("show", f"{branch}:tests/test.sh") == TEST
    assert scratch.git("show", f"{branch}:app.sh") == FIXED
    assert scratch.git("log", "-1", "--format=%s", branch) == "fix: print 6\n"
    assert prompts(api)[0].text.count("THE LOCAL RULE") == 1
    assert "tests/test.sh (edited, session 1)" in output


def test_the_reports_commands_merge_the_work_and_remove_the_worktree(loop, scratch):
    FakeClaude(scratch, "write('work', '1'); end('DONE', 'x')")
    loop.run("Work", "--worktree")
    report = loop.report()

    for step in ("review", "merge", "remove"):
        assert scratch.run("sh", "-c", report["worktree_commands"][step], cwd="/").returncode == 0

    assert (scratch.project / "work").read_text() == "1"
    assert not Path(report["worktree"]).exists()


def test_a_resume_from_the_checkout_carries_on_in_the_worktree_without_another_set_up(loop, scratch):
    claude = FakeClaude(
        scratch, "write('work', '1'); end('BLOCKED', 'THE HANDOFF')", "os.stat('work'); end('DONE')"
    )
    loop.run("Work", "--worktree", "--setup", f"echo ran >> '{scratch.root}/set-up'", status=BLOCKED)

    loop.run("--note", "Go on")

    assert "THE HANDOFF" in claude.prompts()[1]
    assert (scratch.root / "set-up").read_text() == "ran\n"


def test_the_report_is_found_from_inside_the_worktree(loop, scratch):
    FakeClaude(scratch, "end('DONE', 'x')")
    loop.run("Work", "--worktree")

    from_inside = scratch.tower("report", "--json", cwd=loop.report()["worktree"]).stdout

    assert json.loads(from_inside)["task"] == "Work"


def test_a_set_up_that_fails_ends_the_run_before_any_session(loop, scratch):
    claude = FakeClaude(scratch, "end('DONE', 'x')")

    output = loop.run("Work", "--worktree", "--setup", "echo NO NETWORK; false", status=FAILING)

    assert "NO NETWORK" in output
    assert claude.prompts() == []


def test_a_client_that_is_missing_leaves_no_branch(loop, scratch):
    loop.run("Work", "--worktree", status=BAD_USAGE)

    assert scratch.git("branch", "--list", "tower/*") == ""


def test_the_clients_own_worktree_flag_is_refused(loop, scratch):
    FakeClaude(scratch, "end('DONE', 'x')")

    assert "before the --" in loop.run("Work", "--", "--worktree", status=BAD_USAGE)


def test_work_in_a_worktree_that_the_model_makes_is_no_runaway(loop, scratch):
    session = (
        "os.system('git worktree add -q -b own .claude/worktrees/own');"
        "write(f'.claude/worktrees/own/{number}', ''); end('CONTINUE', 'x')"
    )
    FakeClaude(scratch, session)

    loop.run("Work", status=FAILING)

    assert len(loop.endings()) == 3


def test_of_what_the_set_up_changes_only_what_the_agent_changes_too_is_committed(loop, scratch):
    FakeClaude(scratch, "write('package.lock', 'With a new dependency'); end('DONE', 'x')")

    loop.run("Work", "--worktree", "--setup", "echo 1 > package.lock; echo 1 > .env")

    assert scratch.git("ls-tree", "--name-only", loop.report()["branch"]) == "package.lock\n"
    assert loop.report()["cautions"] == []


def test_work_on_a_branch_that_the_agent_makes_comes_back_to_the_runs_branch(loop, scratch):
    FakeClaude(scratch, "os.system('git checkout -qb fix/bug'); write('work', '1'); end('DONE', 'x')")

    loop.run("Work", "--worktree")

    assert scratch.git("show", f"{loop.report()['branch']}:work") == "1"


def test_a_run_resumes_in_a_new_worktree_after_the_old_was_merged_and_removed(loop, scratch):
    claude = FakeClaude(
        scratch, "write('work', '1'); end('BLOCKED', 'THE HANDOFF')", "os.stat('work'); end('DONE')"
    )
    loop.run("Work", "--worktree", status=BLOCKED)
    commands = loop.report()["worktree_commands"]
    scratch.run("sh", "-c", f"{commands['merge']} && {commands['remove']}")
    assert loop.report()["worktree_commands"] is None

    loop.run("--note", "Go on")

    assert "THE HANDOFF" in claude.prompts()[1]


def test_here_in_a_folder_that_is_not_committed_is_refused(loop, scratch):
    FakeClaude(scratch, "end('DONE', 'x')")
    folder = scratch.write("new/file", "").parent

    assert "not committed" in loop.run("Work", "--worktree", "--here", cwd=folder, status=BAD_USAGE)
