"""--commit: the loop commits each session's work."""

import pytest

from tests.support.loop import BAD_USAGE, BLOCKED, CAPPED, FakeClaude


def test_commit_refuses_to_start_beside_the_users_uncommitted_work(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")
    scratch.write("mine.txt", "Uncommitted work")

    output = loop.run("Work", "--commit", status=BAD_USAGE)

    assert "mine.txt" in output
    assert client.prompts() == []


def test_adding_commit_to_a_run_also_needs_a_clean_tree(loop, scratch):
    FakeClaude(scratch, "write('earlier.txt', ''); end()")
    loop.run("Work", "--max-sessions", "1", status=CAPPED)

    output = loop.run("--commit", status=BAD_USAGE)

    assert "earlier.txt" in output


def test_a_commit_that_gits_hook_rejects_is_left_to_the_next_session_to_fix(loop, scratch):
    hook = "#!/bin/sh\n! ls | grep bad || { echo LINT SAYS NO; exit 1; }\n"
    scratch.write(".git/hooks/pre-commit", hook).chmod(0o755)
    client = FakeClaude(
        scratch,
        "write(':bad *', 'git takes this name for a pathspec'); end('DONE')",
        "os.remove(':bad *'); write('good', 'fixed'); end('DONE')",
    )
    task = "Fix Jo's $(touch injected)"

    loop.run(task, "--commit")

    assert "LINT SAYS NO" in client.prompts()[1]
    assert scratch.git("status", "--porcelain") == ""
    assert scratch.git("show", "--format=%s", "--name-only") == f"Session 2: {task}\n\ngood\n"


def test_work_that_the_time_limit_cuts_off_is_committed(loop, scratch):
    FakeClaude(scratch, "write('a', ''); reply(); time.sleep(600)")

    loop.run("Work", "--commit", "--max-time", "4s", status=CAPPED)

    assert len(loop.report()["commits"]) == 1


def test_what_the_user_changes_between_runs_is_left_as_it_was(loop, scratch):
    FakeClaude(scratch, "write('app.py', '1'); end('BLOCKED', 'x')", "write('more.py', '2'); end('DONE')")
    loop.run("Work", "--commit", status=BLOCKED)
    scratch.write("app.py", "The user's")
    scratch.write("creds.local", "A secret")

    loop.run()

    assert scratch.git("status", "--porcelain") == " M app.py\n?? creds.local\n"


def test_a_file_that_both_changed_is_named_in_the_report(loop, scratch):
    FakeClaude(scratch, "end('BLOCKED', 'x')", "write('app.py', 'Both'); end('DONE')")
    loop.run("Work", "--commit", status=BLOCKED)
    scratch.write("app.py", "The user's")

    loop.run()

    assert "both the user and the agent changed them: app.py" in loop.report()["cautions"][0]


@pytest.mark.parametrize("flag", ["--commit", "--no-commit"])
def test_no_done_stands_in_a_conflicted_merge(loop, scratch, flag):
    conflicting = (
        "git switch -qc other && echo 1 > a && git add a && git commit -qm One && git switch -q main && "
        "echo 2 > a && git add a && git commit -qm Two && git merge other"
    )
    client = FakeClaude(
        scratch,
        f"os.system({conflicting!r}); end('DONE', 'x')",
        "os.system('git merge --abort'); end('DONE')",
    )

    loop.run("Work", flag)

    assert "a merge is unfinished" in client.prompts()[1]
    assert scratch.git("show", "HEAD:a") == "2\n"


def test_a_missing_identity_is_found_before_any_session(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")
    scratch.write(scratch.home / ".gitconfig", "[user]\nuseConfigOnly = true\n")

    output = loop.run("Work", "--commit", status=BAD_USAGE)

    assert "git config --global user.email" in output
    assert client.prompts() == []


def test_the_first_lines_give_the_terms_of_the_run(loop, scratch):
    FakeClaude(scratch, "end('DONE')")

    output = loop.run("Work", "--protect", "tests", "--max-time", "2h", "--check", "true")

    first_lines, _ = output.split("Session 1 started")
    for term in (f"in {scratch.project}, on the branch main", "in 2h00m", "Protected: tests", "Bash(true)"):
        assert term in first_lines


def test_a_git_status_that_fails_is_reported_and_holds_back_the_done(loop, scratch):
    client = FakeClaude(
        scratch,
        "write('a', '1'); write('.git/index', 'damaged'); end('DONE', 'x')",
        "os.remove('.git/index'); end('DONE', 'x')",
    )

    loop.run("Work", "--commit")

    assert "The commit failed" in client.prompts()[1]
    assert "index" in loop.report()["cautions"][0]
    assert scratch.git("show", "HEAD:a") == "1"
