"""Handoffs that are never lost, and endings that are honest."""

import re
import shlex

import pytest

from tests.support.loop import FakeClaude, ending, prompts, put
from tower.standin.script import Reply, bash, write


def test_neither_the_models_words_nor_yesterdays_signal_end_the_loop(loop, claude, scratch):
    scratch.write(".tower/signal", "DONE")
    api = claude.serve([Reply("I am not DONE"), *ending("x", "I am not DONE"), *ending("x", "**Done.**")])

    loop.run("Work")

    assert len(prompts(api)) == 3


def test_sessions_that_change_only_the_handoffs_date_end_the_loop_as_stuck(loop, claude, scratch):
    api = claude.serve([it for day in range(9) for it in ending(f"- [ ] Work\nDay {day}", "CONTINUE")])

    with open(scratch.project / "nohup.out", "w") as output:
        running = scratch.start(*loop.argv("Work"), stdout=output)

    assert running.wait(120) == 5 and len(prompts(api)) == 3 and loop.report()["outcome"] == "stuck"


def test_the_model_can_rewrite_the_handoff_with_its_write_tool_and_every_version_is_kept(
    loop, claude, scratch
):
    versions = [
        Reply(tools=[write(scratch.project / ".tower/handoff.md", text), bash("sleep 1")]) for text in "ABC"
    ]
    claude.serve([*versions[:2], Reply(), versions[2], *ending(None, "DONE")])

    loop.run("Work")

    assert loop.kept() == ["A", "B", "C"]


def test_done_stands_only_when_the_check_passes_and_its_output_goes_to_the_next_session(loop, claude):
    api = claude.serve([*ending("x", "DONE"), *ending("x", "DONE", put("fixed", "1"))])

    loop.run("Work", "--check", "seq 90000; echo MISSING $((6 * 7)) >&2; test -e fixed")

    assert (
        "90000\nMISSING 42\n(Exit status 1.)" in prompts(api)[1].text
        and "\n80000\n" not in prompts(api)[1].text
    )
    assert [session["check_passed"] for session in loop.report()["sessions"]] == [False, True]


def test_a_done_that_the_session_worked_on_past_does_not_stand_when_it_is_cut_off(loop, claude):
    api = claude.serve(
        [
            ending("x", "DONE")[0],
            Reply("Wait.", [put("half.py", "x")]),
            Reply(status=500),
            *ending("x", "DONE"),
        ]
    )

    loop.run("Work")

    assert "unfinished:\n>   half.py" in prompts(api)[1].text


def test_a_failed_check_and_a_signal_that_did_not_count_are_explained_until_a_session_has_heard(
    loop, scratch
):
    sessions = [
        "end('DONE')",
        "end(is_error=True, api_error_status=529)",
        "write('a', ''); end('DONE - all good')",
    ]
    client = FakeClaude(scratch, *sessions, "end('DONE', '- [ ] Left over')")

    assert "still has 1 open item" in loop.run("Work", "--check", "test -e a")

    assert ["check failed" in it for it in client.calls()] == [False, True, True, False]
    assert "signal did not count" in client.calls()[3]


def test_a_log_that_tee_writes_in_the_project_is_no_progress(loop, scratch):
    client = FakeClaude(scratch, "end()")

    scratch.run("sh", "-c", shlex.join(loop.argv("Work", "--max-sessions", "5")) + " | tee night.log")

    assert len(client.calls()) == 3


def test_work_that_the_time_limit_cuts_off_is_still_committed(loop, scratch):
    FakeClaude(scratch, "write('a', ''); reply(); time.sleep(600)")

    loop.run("Work", "--commit", "--max-time", "4s", status=4)

    assert len(loop.report()["commits"]) == 1


def test_flags_do_not_go_astray_between_starts(loop, scratch):
    FakeClaude(scratch, "write('a', str(number)); end('DONE')")
    loop.run("Work", "--check", "false", "--max-sessions", "1", status=4)

    loop.run("--new", status=4)
    assert "sweep up other work: a" in loop.run("--commit", status=2)


def test_a_check_that_hangs_fails_at_the_idle_timeout(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")

    loop.run(
        "Work",
        "--check",
        "trap 'exit 0' TERM; sleep 600 & wait",
        "--idle-timeout",
        "2s",
        "--max-sessions",
        "2",
        status=4,
    )

    assert "did not end within 2s" in client.calls()[1]


@pytest.mark.parametrize("signal", ["done", "Done.\r\n", b"\xef\xbb\xbfDONE\r\n", "DONE\n".encode("utf-16")])
def test_an_untidy_signal_counts(loop, scratch, signal):
    FakeClaude(scratch, f"end({signal!r})")

    assert "DONE  The agent said DONE" in loop.run("Work")


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(
    ("work", "status"),
    [
        ("write('a', str(number)); end()", 4),
        ("end(handoff=''.join(f'- [x] step {n}\\n' for n in range(number)))", 4),
        ("write('a', 'the same again'); end(handoff=f'- [x] reworded {number}')", 5),
    ],
)
def test_progress_is_a_changed_file_or_a_closed_item(loop, scratch, in_git, work, status):
    if not in_git:
        scratch.run("rm", "-rf", ".git")
    scratch.write(scratch.home / ".config/tower/config.json", {"loop.stuck_after": 1})
    FakeClaude(scratch, work)

    loop.run("Work", "--max-sessions", "3", status=status)


def test_a_commit_of_the_agents_own_is_progress_and_is_reported(loop, scratch):
    FakeClaude(
        scratch, "write(f'f{number}', 'x'); os.system(f'git add . && git commit -qm Step{number}'); end()"
    )

    loop.run("Work", "--max-sessions", "4", status=4)

    report = loop.report()
    assert [it.split()[1] for it in report["commits"]] == ["Step1", "Step2", "Step3", "Step4"]
    assert report["files"] == ["f1", "f2", "f3", "f4"]


def test_blocked_gives_the_question_and_a_command_that_works_as_typed(loop, scratch):
    handoff = "- [~] Pick a database\n- [x] Schema\n## Blocked\n[bold]Which[/] \x1b[2Jone?\n## Next\nWait."
    client = FakeClaude(scratch, f"end('BLOCKED', {handoff!r})", "end('DONE')")

    said = loop.run(
        "Work", "--check", "true", status=3, env={"CLAUDE_CONFIG_DIR": str(scratch.home / "work")}
    )

    assert (
        "[bold]Which[/] \ufffd[2Jone?" in said
        and "Wait." not in said
        and "0 open, 1 parked, 1 closed" in said
    )
    assert said.endswith(scratch.tower("report").stdout)
    command = said.splitlines()[-1].replace("'your answer'", "'Use SQLite'")
    assert scratch.run("sh", "-c", command, cwd=scratch.home).returncode == 0
    assert re.search("Use SQLite.*passes: true.*Pick a database", client.calls()[1], re.S)
    assert client.calls("env")[1]["CLAUDE_CONFIG_DIR"].endswith("/work")


@pytest.mark.parametrize(
    "mishap",
    [
        "os.remove('.tower/handoff.md'); end()",
        "os.system('git clean -fdxq'); end()",
        "end(handoff='')",
        "os.system('ln -sf ~/.gitconfig .tower/handoff.md'); end()",
        "reply(); write('.tower/handoff.md', 'THE HA'); sys.exit(1)",
    ],
)
def test_the_last_whole_handoff_reaches_the_next_session_whatever_happened_to_the_file(loop, scratch, mishap):
    client = FakeClaude(scratch, "write('a', '1'); end(handoff='THE HANDOFF')", mishap, "end('DONE')")

    loop.run("Work")

    assert "THE HANDOFF" in client.calls()[2] and "example.test" not in client.calls()[2]
    assert "THE HANDOFF" in (scratch.project / ".tower/handoff.md").read_text()
    assert "HANDOFF" not in (scratch.home / ".gitconfig").read_text()


def test_a_link_in_the_tower_folder_is_refused(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")
    (scratch.project / ".tower").symlink_to(scratch.home)

    assert "is a link" in loop.run("Work", status=2) and not client.calls()


def test_a_client_that_keeps_crashing_ends_the_loop_with_its_words(loop, scratch):
    FakeClaude(scratch, "sys.exit('error: unknown option --frobnicate')")

    assert re.search("FAILED .*unknown option --frobnicate", loop.run("Work", status=5))


def test_commit_refuses_a_dirty_tree_obeys_gits_hooks_and_hands_a_failure_on(loop, scratch):
    client = FakeClaude(
        scratch, "write(':bad *', 'x'); end('DONE')", "os.remove(':bad *'); write('good', 'x'); end('DONE')"
    )
    scratch.write("mine", "Uncommitted work")
    assert "mine" in loop.run("Work", "--commit", status=2) and not client.calls()
    scratch.run("rm", "mine")
    scratch.write(
        ".git/hooks/pre-commit", "#!/bin/sh\n! ls | grep bad || { echo LINT SAYS NO; exit 1; }\n"
    ).chmod(0o755)

    loop.run("Fix Jo's $(touch pwned)", "--commit")

    assert "LINT SAYS NO" in client.calls()[1] and scratch.git("status", "--porcelain") == ""
    assert scratch.git("log", "--format=%s", "--name-only").split("\n")[:3] == [
        "Session 2: Fix Jo's $(touch pwned)",
        "",
        "good",
    ]


def test_a_run_resumes_with_its_flags_and_another_task_needs_new(loop, scratch):
    client = FakeClaude(scratch, "write('a', str(number)); end(handoff=f'HANDOFF {number}')")
    assert "a task is needed" in loop.run(status=2)
    loop.run("First", "--max-sessions", "1", "--", "--model", "opus", status=4)

    loop.run(status=4)
    loop.run("--task-file", scratch.write("task.md", "First\r\n".encode("utf-16")), status=4)
    assert "--new" in loop.run("Second", status=2)
    loop.run("Second", "--new", "--max-sessions", "1", status=4)

    assert [re.findall(r"HANDOFF \d", it) for it in client.calls()] == [[], ["HANDOFF 1"], ["HANDOFF 2"], []]
    assert ["opus" in argv for argv in client.calls("argv")] == [True, True, True, False]
    assert loop.kept() == [f"HANDOFF {number}" for number in (1, 2, 3, 4)]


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
def test_a_bad_flag_is_an_error_before_anything_starts(loop, scratch, flags):
    client = FakeClaude(scratch, "end('DONE')")

    said = loop.run("Work", *shlex.split(flags), status=2)

    assert flags.removeprefix("-- ").split()[0] in said and not client.calls() and loop.place.load() is None
