"""`tower usage` asks Claude Code for its windows, since only that gives each model's own."""

import json

import pytest

from tests.support import usage
from tests.support.logins import claude_profile
from tests.support.loop import DAY, soon

ANSWERING_CLIENT = """
import sys

if "-p" in sys.argv:
    with open({log!r}, "a") as log:
        log.write("asked\\n")
    print({answer!r})
"""


class AnsweringClaude:
    """A fake client that is logged in, and prints `answer` to any control request."""

    def __init__(self, scratch, answer):
        self._log = scratch.write(scratch.root / "lookups", "")
        claude_profile(scratch, "jo")
        scratch.fake("claude", ANSWERING_CLIENT.format(log=str(self._log), answer=answer))

    def times_asked(self):
        return len(self._log.read_text().splitlines())


def control_response(**fields):
    return json.dumps({"type": "control_response", "response": {"request_id": "tower", **fields}})


def test_the_real_client_gives_its_windows_with_no_request_hook_or_transcript(claude, scratch):
    api = claude.serve()
    claude.log_in(fable_week=(66, soon(2 * DAY)), fetched_ago=600)
    hook_ran = scratch.root / "hook-ran"
    hooks = [{"hooks": [{"type": "command", "command": f"touch {hook_ran}"}]}]
    scratch.write(claude.settings, {"hooks": {"SessionStart": hooks, "SessionEnd": hooks}})

    account = usage.account(scratch, "claude")

    assert usage.percents(account) == {"five_hour": 12, "seven_day": 34}
    assert usage.percents(account, "fable") == {"seven_day": 66}
    assert account["windows"][-1]["age_seconds"] >= 600
    assert "fable" in scratch.tower("usage", "--provider", "claude").stdout
    assert not api.requests
    assert not hook_ran.exists()
    assert list(scratch.home.glob(".claude/projects/*/*.jsonl")) == []


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "not JSON",
        control_response(error="Unsupported control request"),
        control_response(response={"rate_limits": None}),
        control_response(
            response={"rate_limits": {"five_hour": 5, "model_scoped": [{"display_name": "Fable"}, 7]}}
        ),
    ],
    ids=["nothing", "not JSON", "an error", "no limits", "wrong types"],
)
def test_an_odd_answer_is_remembered_as_unknown(scratch, answer):
    client = AnsweringClaude(scratch, answer)

    for _ in range(2):
        windows = usage.account(scratch, "claude")["windows"]
        assert [window["used_percent"] for window in windows] == [None, None]

    assert client.times_asked() == 1


def test_the_lookup_can_be_turned_off(scratch):
    client = AnsweringClaude(scratch, "")
    scratch.tower("config", "set", "claude.lookup", "false")

    usage.account(scratch, "claude")

    assert client.times_asked() == 0
