"""How a session says DONE or BLOCKED, through .tower/signal."""

import re

import pytest

from tests.support.loop import BLOCKED, FakeClaude, ending, finishing, handing_off, prompts, put
from tower.standin.script import Reply


def test_neither_the_models_words_nor_an_old_signal_end_the_run(loop, claude, scratch):
    scratch.write(".tower/signal", "DONE")
    api = claude.serve(
        [
            Reply("I am not DONE"),
            *ending("Halfway", "I am not DONE"),
            *ending("Finished", "**Done.**"),
        ]
    )

    loop.run("Work")

    assert len(prompts(api)) == 3


@pytest.mark.parametrize("signal", ["done", "Done.\r\n", b"\xef\xbb\xbfDONE\r\n", "DONE\n".encode("utf-16")])
def test_an_untidy_signal_counts(loop, scratch, signal):
    FakeClaude(scratch, f"end({signal!r})")

    loop.run("Work")

    assert loop.of_each_session("signal") == ["DONE"]


def test_done_does_not_count_if_the_session_works_on_and_is_cut_off(loop, claude):
    api = claude.serve(
        [
            handing_off("Finished", "DONE"),
            Reply("Wait.", [put("half.py", "unfinished")]),
            Reply(status=500),
            *finishing(),
        ]
    )

    loop.run("Work")

    _, second = prompts(api)
    assert re.search(r"(?m)^>.*half\.py", second.text)


def test_done_with_an_open_item_says_how_many_are_open(loop, scratch):
    FakeClaude(scratch, "end('DONE', '- [ ] Left over')")

    output = loop.run("Work")

    why = loop.report()["why"]
    assert "1 open" in why
    assert why in output


def test_blocked_prints_the_report_with_the_question_made_safe_for_a_terminal(loop, scratch):
    handoff = "- [~] Pick a database\n- [x] Schema\n## Blocked\n[bold]Which[/] \x1b[2Jone?\n## Next\nLATER"
    FakeClaude(scratch, f"end('BLOCKED', {handoff!r})")

    output = loop.run("Work", status=BLOCKED)

    assert output.endswith(scratch.tower("report").stdout)
    assert "[bold]Which[/] \ufffd[2Jone?" in output
    assert "LATER" not in output
    assert re.search("0 open.*1 parked.*1 closed", output)


def test_blocked_ends_with_a_command_that_resumes_the_run_with_an_answer(loop, scratch):
    client = FakeClaude(scratch, "end('BLOCKED', '- [~] Pick a database')", "end('DONE')")
    account = str(scratch.home / "work")
    output = loop.run("Work", "--check", "true THE CHECK", status=BLOCKED, env={"CLAUDE_CONFIG_DIR": account})
    command = re.sub("--note '.*'", "--note 'Use SQLite'", output.splitlines()[-1])

    result = scratch.run("sh", "-c", command, cwd=scratch.home)

    assert result.returncode == 0
    assert re.search("Use SQLite.*THE CHECK.*Pick a database", client.prompts()[1], re.DOTALL)
    assert client.environments()[1]["CLAUDE_CONFIG_DIR"] == account
