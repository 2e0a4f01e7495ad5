"""What a session is given to work from."""

import re

from tests.support.loop import BLOCKED, FakeClaude

DECISIONS = "'.tower/decisions.md'"


def test_the_prompt_says_where_the_session_stands(loop, scratch):
    scratch.repository()
    scratch.git("commit", "--allow-empty", "-qm", "Add the lexer")
    claude = FakeClaude(scratch, "write('a', '1'); end('CONTINUE', 'x')", "end('DONE', 'x')")

    loop.run("Work", "--max-time", "2h", "--", "--allowedTools", "Bash(cargo:*)")

    prompt = claude.prompts()[1]
    assert re.search(r"This is session 2\. The run has 1h59m left", prompt)
    assert "Bash(cargo:*)" in prompt
    assert "Add the lexer" in prompt
    for name in ("handoff.md", "signal", "decisions.md"):
        assert f"{scratch.project}/.tower/{name}" in prompt


def test_decisions_outlast_a_session_that_rewrites_or_deletes_them(loop, scratch):
    claude = FakeClaude(
        scratch,
        f"write({DECISIONS}, 'Use SQLite.\\n'); write('a', '1'); end('CONTINUE', 'x')",
        f"write({DECISIONS}, 'Threads failed.\\n'); write('a', '2'); end('CONTINUE', 'x')",
        f"os.unlink({DECISIONS}); write('a', '3'); end('CONTINUE', 'x')",
        "end('DONE', 'x')",
    )

    loop.run("Work")

    assert "Use SQLite.\nThreads failed." in claude.prompts()[-1]


def test_the_user_may_take_a_decision_out_between_runs(loop, scratch):
    claude = FakeClaude(
        scratch, f"write({DECISIONS}, 'Use SQLite.'); end('BLOCKED', 'x')", "end('DONE', 'x')"
    )
    loop.run("Work", status=BLOCKED)

    scratch.write(".tower/decisions.md", "\ufeffUse PostgreSQL.\r\n")
    loop.run()

    assert "Use PostgreSQL." in claude.prompts()[1]
    assert "Use SQLite." not in claude.prompts()[1]


def test_a_new_task_archives_the_decisions(loop, scratch):
    claude = FakeClaude(scratch, f"write({DECISIONS}, 'Use SQLite.'); end('DONE', 'x')", "end('DONE', 'y')")
    loop.run("The first task")

    loop.run("The second task")

    assert "Use SQLite." not in claude.prompts()[1]
    assert loop.read("earlier/0001/handoffs/decisions.md") == "Use SQLite."


def test_long_decisions_are_bounded_in_the_prompt(loop, scratch):
    long_file = "'FIRST\\n' + 'A decision.\\n' * 50_000 + 'LAST'"
    claude = FakeClaude(scratch, f"write({DECISIONS}, {long_file}); end('CONTINUE', 'x')", "end('DONE', 'x')")

    loop.run("Work")

    assert re.search(r"(?s)FIRST.*LAST", claude.prompts()[1])
    assert len(claude.prompts()[1]) < 110_000


def test_a_torn_handoff_is_passed_on_with_the_last_whole_one(loop, scratch):
    items = "''.join(f'- [ ] Item {{n}}.\\n' for n in range({}))"
    claude = FakeClaude(
        scratch,
        f"end('CONTINUE', {items.format(300)})",
        f"end(None, 'New\\n' + {items.format(110)})",
        "end('DONE', 'x')",
    )

    loop.run("Work")

    assert "Item 299." in claude.prompts()[2]


def test_the_next_session_is_told_why_a_signal_did_not_count(loop, scratch):
    claude = FakeClaude(scratch, "end('DONE\\nCONTINUE', 'x')", "end('✅ DONE', 'x')")

    loop.run("Work")

    assert loop.of_each_session("signal") == [None, "DONE"]
    assert "did not count" in claude.prompts()[1]
