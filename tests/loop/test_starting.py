"""What the loop refuses to start with, and how a later start resumes or replaces a run."""

import re
import shlex

import pytest

from tests.support.loop import BAD_USAGE, CAPPED, FakeClaude

NUMBERED_SESSION = "write('a', str(number)); end(handoff=f'HANDOFF {number}')"


@pytest.mark.parametrize(
    "flags",
    [
        "--pause-at 0",
        "--pause-at nan",
        "--weekly-pause-at 101",
        "--reset-margin 5",
        "--max-wait -1h",
        "--max-time 0",
        "--idle-timeout off",
        "--until 25:00",
        "--max-sessions 0",
        "--max-cost inf",
        "--agent gemini",
        "--agent claude,claude",
        "--task-file missing",
        "--note ' '",
        "-- --output-format text",
        "-- --settings '{,}'",
        "-- --settings missing.json",
        "-- --settings '{\"model\": 5}'",
    ],
)
def test_a_bad_flag_is_named_before_anything_starts(loop, scratch, flags):
    client = FakeClaude(scratch, "end('DONE')")
    words = shlex.split(flags)
    *_, flag, _value = words

    output = loop.run("Work", *words, status=BAD_USAGE)

    assert flag in output
    assert client.prompts() == []
    assert not loop.has_run()


def test_a_missing_client_comes_with_the_command_that_installs_it(loop):
    output = loop.run("Work", status=BAD_USAGE)

    assert "npm install -g @anthropic-ai/claude-code" in output


def test_a_tower_folder_that_is_a_link_is_refused(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")
    (scratch.project / ".tower").symlink_to(scratch.home)

    output = loop.run("Work", status=BAD_USAGE)

    assert "link" in output
    assert client.prompts() == []


def test_a_first_run_needs_a_task(loop, scratch):
    FakeClaude(scratch, "end('DONE')")

    output = loop.run(status=BAD_USAGE)

    assert "task" in output


def handoffs_in(prompt):
    return re.findall(r"HANDOFF \d", prompt)


def test_a_run_resumes_with_its_handoff_and_flags_if_given_no_task_or_the_same_one(loop, scratch):
    client = FakeClaude(scratch, NUMBERED_SESSION)
    same_task = scratch.write("task.md", "First\r\n".encode("utf-16"))
    loop.run("First", "--max-sessions", "1", "--", "--model", "opus", status=CAPPED)

    loop.run(status=CAPPED)
    loop.run("--task-file", same_task, status=CAPPED)

    assert [handoffs_in(prompt) for prompt in client.prompts()] == [[], ["HANDOFF 1"], ["HANDOFF 2"]]
    assert all("opus" in arguments for arguments in client.arguments())


def test_another_task_needs_new_and_then_starts_afresh(loop, scratch):
    client = FakeClaude(scratch, NUMBERED_SESSION)
    loop.run("First", "--max-sessions", "1", "--", "--model", "opus", status=CAPPED)

    refusal = loop.run("Second", status=BAD_USAGE)
    loop.run("Second", "--new", "--max-sessions", "1", status=CAPPED)

    assert "--new" in refusal
    assert handoffs_in(client.prompts()[1]) == []
    assert "opus" not in client.arguments()[1]
    assert loop.kept_handoffs() == ["HANDOFF 1", "HANDOFF 2"]


def test_new_with_no_task_keeps_the_flags(loop, scratch):
    FakeClaude(scratch, "end('DONE')")
    loop.run("Work", "--check", "false", "--max-sessions", "1", status=CAPPED)

    loop.run("--new", status=CAPPED)

    assert loop.of_each_session("check_passed") == [False]
