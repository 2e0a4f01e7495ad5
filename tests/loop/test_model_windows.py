"""A model's own weekly window holds the loop only when the loop runs that model."""

import re

from tests.support import usage
from tests.support.loop import (
    ALLOW_BASH,
    CAPPED,
    DAY,
    HOUR,
    continuing,
    ending,
    finishing,
    prompts,
    soon,
)
from tower.standin.script import Reply, Tool, bash


def on_model(model):
    return ("--", "--model", model, *ALLOW_BASH)


def test_near_the_end_of_fables_window_fable_hands_off_and_waits_while_sonnet_works(loop, claude, scratch):
    quota = {"five_hour": (10, soon(HOUR)), "fable_week": (97, soon(2 * HOUR))}
    fable = claude.serve(
        [Reply(tools=[bash("sleep 0.3")], **quota), *ending("THE HANDOFF", "CONTINUE", **quota)]
    )

    fables_loop = loop.start("Work", *on_model("fable"))

    assert re.search("Fable weekly.*97%", loop.wait_for("wait_started")["why"])
    notice = fable.of("main")[1].notices[0]
    assert "the Fable weekly window is at 97%" in notice
    assert "end this session" in notice
    assert "THE HANDOFF" in loop.kept_handoffs()[0]

    other_project = scratch.root / "other"
    other_project.mkdir()
    sonnet = claude.serve([*continuing(bash("touch b"), **quota), *finishing(**quota)])

    loop.run("Work", *on_model("sonnet"), cwd=other_project)

    sonnets_notices = [notice for request in sonnet.of("main") for notice in request.notices]
    assert "usage" not in " ".join(sonnets_notices)
    assert fables_loop.poll() is None
    assert len(prompts(fable)) == 1

    account = usage.account(scratch, "claude")
    windows = [(window["name"], window["pool"]) for window in account["windows"]]
    assert windows == [("five_hour", None), ("seven_day", None), ("seven_day", "fable")]
    assert usage.percents(account, "fable") == {"seven_day": 97}


def test_the_window_of_the_clients_default_model_holds_the_next_start_too(loop, claude):
    usage.record(**{"seven_day:sonnet": (97, 2 * DAY)})
    api = claude.serve(continuing() * 3)
    loop.run("Work", "--", *ALLOW_BASH, status=CAPPED)

    output = loop.run(status=CAPPED)

    assert re.search("Sonnet weekly.*97%", output)
    assert len(prompts(api)) == 1


def test_no_session_starts_on_a_model_that_the_client_reports_as_nearly_spent(loop, claude):
    api = claude.serve()
    claude.log_in(fable_week=(97, soon(2 * DAY)))

    output = loop.run("Work", *on_model("fable"), status=CAPPED)

    assert re.search("Fable weekly.*97%", output)
    assert not api.requests


def test_a_refusal_of_fable_does_not_hold_sonnet(loop, claude):
    api = claude.serve([Reply(refused=("seven_day_overage_included", soon(2 * DAY))), *finishing()])
    loop.run("Work", *on_model("fable"), status=CAPPED)
    assert "fable" in loop.report()["why"].lower()

    loop.run(*on_model("sonnet"))

    assert len(prompts(api)) == 2


def test_a_refusal_of_the_default_model_holds_that_model_until_recheck(loop, claude, scratch):
    refusal = Reply(refused=("seven_day_sonnet", soon(2 * DAY)), five_hour=(20, soon(HOUR)))
    api = claude.serve([refusal, *finishing(), *finishing()])
    loop.run("Work", status=CAPPED)
    (scratch.state / "state.json").unlink()  # As a reboot does.

    loop.run(status=CAPPED)
    loop.run("--", "--model", "sonnet", status=CAPPED)
    assert len(api.of("main")) == 1
    assert re.search("sonnet.*refused", scratch.tower("usage").stdout, re.IGNORECASE)

    loop.run("--", "--model", "opus")
    loop.run("Another task, on the default model", status=CAPPED)
    loop.run("--recheck")


def test_a_refusal_at_another_models_limit_holds_both_models_and_no_third(loop, claude):
    api = claude.serve([Reply(refused=("seven_day_opus", soon(2 * DAY))), *finishing()])
    loop.run("Work", *on_model("sonnet"), status=CAPPED)

    loop.run(*on_model("sonnet"), status=CAPPED)
    loop.run(*on_model("opus"), status=CAPPED)
    assert len(prompts(api)) == 1

    loop.run(*on_model("haiku"))


def test_a_subagents_refusal_that_the_session_outlives_does_not_hold_the_loop(loop, claude):
    subagent = Tool(
        "Agent", {"description": "Look", "prompt": "SUBTASK", "model": "opus", "run_in_background": False}
    )
    api = claude.serve(
        [Reply(tools=[subagent]), *continuing(bash("touch a")), *finishing()],
        subagents={"SUBTASK": [Reply(refused=("seven_day_opus", soon(2 * DAY)))]},
    )

    loop.run("Work", *on_model("sonnet"))

    assert api.of("subagent")
    assert loop.entries("wait_started") == []
