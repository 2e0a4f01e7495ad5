"""What the loop does when the API fails, or the client crashes, hangs or goes missing."""

import pytest

from tests.support.loop import CAPPED, FAILING, HOUR, FakeClaude, configure, finishing, soon
from tower.standin.script import Reply, Tool


@pytest.mark.parametrize("http_status", [429, 529])
def test_a_passing_fault_gets_a_short_wait_and_does_not_count_towards_stuck(
    loop, claude, scratch, http_status
):
    configure(scratch, {"loop.stuck_after": 1})
    claude.serve([Reply(status=http_status), *finishing()])

    loop.run("Work")

    assert loop.endings() == ["fault", "clean"]
    assert len(loop.entries("wait_started")) == 1


CREDITS_REQUIRED = {"details": {"error_code": "credits_required"}}
TOO_OLD = {"message": "UPDATE FIRST", "details": {"error_code": "claude_code_version_too_old"}}
NO_CREDITS_LEFT = {"anthropic-ratelimit-unified-overage-disabled-reason": "out_of_credits"}


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        pytest.param(Reply(status=429, error=CREDITS_REQUIRED), "credits", id="credits required"),
        pytest.param(
            Reply(refused=("overage", None), headers=NO_CREDITS_LEFT),
            "out of usage credits",
            id="no credits left",
        ),
        pytest.param(Reply(status=400, error=TOO_OLD), "UPDATE FIRST", id="client too old"),
        pytest.param(
            Reply(status=403, error={"message": "ON HOLD", "details": {"error_code": "account_on_hold"}}),
            "ON HOLD",
            id="account on hold",
        ),
        pytest.param(
            Reply(status=404, error={"type": "not_found_error", "message": "model: fable"}),
            "may not exist",
            id="unknown model",
        ),
    ],
)
def test_a_final_refusal_ends_the_run_at_once_in_the_clients_words(loop, claude, reply, words):
    claude.serve([reply] * 9)

    loop.run("Work", "--", "--model", "fable", status=FAILING)

    assert loop.endings() == ["rejected"]
    assert words in loop.report()["why"]


def test_a_need_for_credits_that_has_a_reset_is_waited_out(loop, claude):
    claude.serve([Reply(refused=("five_hour", soon(HOUR)), error=CREDITS_REQUIRED, headers=NO_CREDITS_LEFT)])

    loop.run("Work", "--max-wait", "1m", status=CAPPED)

    assert loop.endings() == ["wall"]


def test_a_network_fault_is_retried_until_max_wait(loop, claude):
    with claude.serve():
        pass  # The stand-in closes, and the client is left pointing at its port.

    loop.run("Work", "--max-wait", "3s", status=CAPPED)

    assert loop.endings() == ["fault", "fault"]
    assert "--max-wait" in loop.report()["why"]


def test_a_client_that_keeps_crashing_fails_the_run_with_its_own_error(loop, scratch):
    FakeClaude(scratch, "sys.exit('error: unknown option --frobnicate')")

    loop.run("Work", status=FAILING)

    report = loop.report()
    assert report["outcome"] == "failed"
    assert "unknown option --frobnicate" in report["why"]


def test_a_client_that_is_missing_for_a_moment_is_tried_again(loop, scratch):
    FakeClaude(scratch, "os.rename(sys.argv[0], '../away'); end()", "end('DONE')")
    process = loop.start("Work")
    loop.wait_for("wait_started")

    (scratch.root / "away").rename(scratch.bin / "claude")

    assert process.wait(60) == 0
    assert "fault" in loop.endings()


def test_a_client_that_falls_silent_in_mid_stream_is_ended_and_tried_again(loop, claude):
    claude.serve([Reply(delay=120), *finishing()])

    loop.run("Work", "--idle-timeout", "8s")

    assert loop.endings() == ["idle", "clean"]


def test_a_client_that_hangs_after_its_result_counts_as_a_success(loop, scratch):
    FakeClaude(scratch, "end('DONE'); time.sleep(600)")

    loop.run("Work")

    assert loop.endings() == ["clean"]


def test_a_subagent_in_the_background_is_not_taken_for_a_hang(loop, claude):
    subagent = Tool("Agent", {"description": "An errand", "prompt": "ERRAND"})
    claude.serve(
        [Reply(tools=[subagent]), Reply("Waiting."), *finishing()], subagents={"ERRAND": [Reply(delay=7)]}
    )

    loop.run("Work")

    assert loop.endings() == ["clean"]
