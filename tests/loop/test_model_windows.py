"""A model's own weekly window: in the loop, in notices, and in `tower usage`."""

import json
import shutil

import pytest

from tests.support import usage
from tests.support.hooks import HOUR
from tests.support.logins import claude_profile
from tests.support.loop import ending, prompts, soon
from tests.support.scratch import eventually
from tower.clients.claude import limits, usage_lookup
from tower.core.quota import Figure
from tower.standin.script import Reply, Tool, bash
from tower.store import refusals

ALLOW = ("--allowedTools", "Bash")


def on(model):
    return ("--", "--model", model, *ALLOW)


def test_at_97_percent_of_fables_week_fable_hands_off_and_waits_while_sonnet_works_on(loop, claude, scratch):
    quota = {"five_hour": (10, soon(HOUR)), "fable_week": (97, soon(2 * HOUR))}
    fable = claude.serve(
        [Reply(tools=[bash("sleep 0.3")], **quota), *ending("FABLE'S HANDOFF", "CONTINUE", **quota)]
    )
    waiting = loop.start("Work", *on("fable"))

    assert loop.reaches("wait_started").facts["why"] == "Claude's Fable weekly window is at 97%"
    assert "Fable weekly 97%" in fable.of("main")[1].notices[0]
    assert "then end this session" in fable.of("main")[1].notices[0]
    assert "FABLE'S HANDOFF" in loop.kept()[0]

    elsewhere = scratch.write(scratch.root / "elsewhere" / "a", "").parent
    sonnet = claude.serve(
        [*ending("one", "CONTINUE", bash("touch b"), **quota), *ending("two", "DONE", **quota)]
    )
    loop.run("Work", *on("sonnet"), cwd=elsewhere)

    assert not any("usage" in notice for request in sonnet.of("main") for notice in request.notices)
    assert waiting.poll() is None
    assert len(prompts(fable)) == 1
    account = usage.account(scratch, "claude")
    assert [(window["name"], window["pool"]) for window in account["windows"]] == [
        ("five_hour", None),
        ("seven_day", None),
        ("seven_day", "fable"),
    ]
    assert usage.percents(account, "fable") == {"seven_day": 97}


def test_the_window_of_a_model_that_the_client_chose_holds_the_next_loop_too(loop, claude):
    usage.record(**{"seven_day:sonnet": (97, 50 * HOUR)})
    api = claude.serve(ending("x", "CONTINUE") * 3)

    loop.run("Work", "--", *ALLOW, status=4)
    assert "Sonnet weekly window is at 97%" in loop.run(status=4)

    assert len(prompts(api)) == 1


def test_fables_wall_does_not_hold_sonnet(loop, claude):
    api = claude.serve([Reply(refused=("seven_day_overage_included", soon(50 * HOUR))), *ending("x", "DONE")])
    assert "is at its fable limit" in loop.run("Work", *on("fable"), status=4)

    loop.run(*on("sonnet"))

    assert len(prompts(api)) == 2


def test_a_wall_of_another_model_holds_the_agent_that_it_ended_and_no_other(loop, claude):
    api = claude.serve([Reply(refused=("seven_day_opus", soon(50 * HOUR))), *ending("x", "DONE")])

    loop.run("Work", *on("sonnet"), status=4)
    loop.run(*on("sonnet"), status=4)
    loop.run(*on("opus"), status=4)
    assert len(prompts(api)) == 1

    loop.run(*on("haiku"))


def test_a_subagents_wall_that_the_session_outlives_does_not_hold_the_agent(loop, claude):
    task = {"description": "Look", "prompt": "SUBTASK", "model": "opus", "run_in_background": False}
    script = [
        Reply(tools=[Tool("Agent", task)]),
        *ending("x", "CONTINUE", bash("touch a")),
        *ending("y", "DONE"),
    ]
    api = claude.serve(script, {"SUBTASK": [Reply(refused=("seven_day_opus", soon(50 * HOUR)))]})

    loop.run("Work", *on("sonnet"))

    assert api.of("subagent")
    assert not loop.entries("wait_started")


def test_a_wait_holds_after_a_reboot(loop, claude, scratch):
    api = claude.serve(ending("x", "CONTINUE", seven_day=(96, soon(50 * HOUR))) * 2)
    loop.run("Work", "--", *ALLOW, status=4)

    shutil.rmtree(scratch.state)

    assert "weekly window is at 96%" in loop.run(status=4)
    assert len(prompts(api)) == 1


def test_another_login_ends_the_wait(loop, claude, scratch):
    claude_profile(scratch, "jo")
    claude.serve([Reply(refused=("five_hour", soon(HOUR))), *ending("x", "DONE")])
    running = loop.start("Work", "--", *ALLOW)
    loop.reaches("wait_started")

    claude_profile(scratch, "sam")

    assert running.wait(90) == 0


def test_a_wall_met_in_an_interactive_session_shows_in_tower_usage(claude, scratch):
    claude.serve([Reply(refused=("seven_day_opus", soon(50 * HOUR)))])
    claude.install()
    terminal = claude.interactive("--model", "opus")

    terminal.type("work")

    refusals = eventually(lambda: usage.account(scratch, "claude")["refusals"], terminal.screen)
    assert [refusal["model"] for refusal in refusals] == ["opus"]


def test_the_statusline_records_a_wall_once(session, scratch):
    info = {"status": "rejected", "resetsAt": soon(HOUR), "rateLimitType": "seven_day_opus"}
    session.add({"type": "assistant", "message": {"usage": {}}, "quotaLimits": info})
    session.status()
    assert usage.account(scratch, "claude")["refusals"][0]["model"] == "opus"

    refusals.revise(usage.CLAUDE, lambda _: [], 0)
    session.status()

    assert usage.account(scratch, "claude")["refusals"] == []


def test_only_a_session_on_that_model_is_told(session):
    usage.record(**{"seven_day:fable": (96, 50 * HOUR)})

    assert session.tools(1000, model="claude-sonnet-5-6") == ""
    assert "Fable weekly 96%" in session.tools(1000, model="claude-fable-5-2", agent_id="helper")
    assert session.prompt() == ""
    assert "Fable weekly 96%" in session.status(model={"id": "claude-fable-5-2"})
    assert "Fable weekly 96%" in session.prompt()


def test_tower_usage_asks_the_client_with_no_model_request_and_no_hook(claude, scratch):
    api = claude.serve()
    claude.log_in(fable_week=(66, soon(50 * HOUR)), fetched_ago=600)
    trace = [{"hooks": [{"type": "command", "command": f"touch {scratch.root}/ran"}]}]
    scratch.write(claude.settings, {"hooks": {"SessionStart": trace, "SessionEnd": trace}})

    account = usage.account(scratch, "claude")

    assert usage.percents(account) == {"five_hour": 12, "seven_day": 34}
    assert usage.percents(account, "fable") == {"seven_day": 66}
    assert account["windows"][-1]["age_seconds"] >= 600
    assert not api.requests
    assert not (scratch.root / "ran").exists()
    assert not list(scratch.home.glob(".claude/projects/*/*.jsonl"))
    assert "fable" in scratch.tower("usage", "--provider", "claude").stdout


def test_the_loop_starts_no_session_on_a_model_that_the_client_says_is_nearly_spent(loop, claude):
    api = claude.serve()
    claude.log_in(fable_week=(97, soon(50 * HOUR)))

    assert "Fable weekly window is at 97%" in loop.run("Work", *on("fable"), status=4)
    assert not api.requests


def answering(scratch, answer):
    """A client that prints `answer` to a control request. Returns the file in which it counts those."""
    claude_profile(scratch, "jo")
    asked = scratch.write(scratch.root / "asked", "")
    scratch.fake(
        "claude",
        f"import sys\nif '-p' in sys.argv:\n    open({str(asked)!r}, 'a').write('x')\n    print({answer!r})",
    )
    return asked


def response(**fields):
    return json.dumps({"type": "control_response", "response": {"request_id": "tower", **fields}})


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "not JSON",
        response(error="Unsupported control request"),
        response(response={"rate_limits": None}),
        response(response={"rate_limits": {"five_hour": 5, "model_scoped": [{"display_name": "Fable"}, 7]}}),
    ],
)
def test_an_odd_answer_is_unknown_and_is_not_asked_for_again_at_once(scratch, answer):
    asked = answering(scratch, answer)

    for _ in range(2):
        assert [window["used_percent"] for window in usage.account(scratch, "claude")["windows"]] == [
            None,
            None,
        ]

    assert asked.read_text() == "x"


def test_the_lookup_can_be_turned_off(scratch):
    asked = answering(scratch, "")
    scratch.tower("config", "set", "claude.lookup", "false")

    usage.account(scratch, "claude")

    assert asked.read_text() == ""


def test_a_models_window_is_read_under_each_of_its_names():
    scope = {"utilization": 0.8, "resets_at": 1000}
    info = {
        "usageScopes": {
            "claimed": scope | {"usage_scope": "fable"},
            "others": {"opus": scope, "cowork": scope},
        }
    }
    answer = {"seven_day_sonnet": {"utilization": 80, "resets_at": 1000}, "seven_day_oauth_apps": scope}

    assert limits.figures(info) == dict.fromkeys(("seven_day:opus", "seven_day:fable"), Figure(80, 1000))
    assert usage_lookup.figures(answer) == {"seven_day:sonnet": Figure(80, 1000)}
