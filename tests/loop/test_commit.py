"""--commit: the loop commits each session's work."""

from tests.support.loop import BAD_USAGE, CAPPED, FakeClaude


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
