"""--check: DONE counts only when the user's command passes."""

from tests.support.loop import CAPPED, FakeClaude, finishing, prompts, put

# The prompt quotes the command too, so the output has to differ from it.
FAILS_UNTIL_FIXED = "echo MISSING $((6 * 7)) >&2; test -e fixed"
FAILURE = "MISSING 42"


def test_a_failed_check_starts_another_session_with_the_end_of_its_output(loop, claude):
    api = claude.serve([*finishing(), *finishing(put("fixed", "1"))])

    loop.run("Work", "--check", f"seq 90000; {FAILS_UNTIL_FIXED}")

    _, second = prompts(api)
    assert loop.of_each_session("check_passed") == [False, True]
    assert f"90000\n{FAILURE}\n" in second.text
    assert "status 1" in second.text
    assert "\n80000\n" not in second.text


def test_the_failure_is_repeated_until_a_session_has_had_the_chance_to_act_on_it(loop, scratch):
    client = FakeClaude(
        scratch,
        "end('DONE')",
        "end(is_error=True, api_error_status=529)",
        "write('fixed', ''); end('CONTINUE')",
        "end('DONE')",
    )

    loop.run("Work", "--check", FAILS_UNTIL_FIXED)

    assert [FAILURE in prompt for prompt in client.prompts()] == [False, True, True, False]


def test_a_check_that_hangs_fails_at_the_idle_timeout(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')", "end('CONTINUE')")
    passes_when_ended = "trap 'exit 0' TERM; sleep 600 & wait"

    loop.run(
        "Work", "--check", passes_when_ended, "--idle-timeout", "2s", "--max-sessions", "2", status=CAPPED
    )

    [check] = loop.entries("checked")
    assert not check["passed"]
    assert "2s" in check["failure"]
    assert check["failure"].strip() in client.prompts()[1]
