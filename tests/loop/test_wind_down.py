"""The request to end: how it reaches the model, and what follows from it."""

import itertools
import json
import time

import pytest

from tests.support.loop import (
    ALLOW_BASH,
    CAPPED,
    HOUR,
    REQUEST_TO_END,
    FakeClaude,
    NearReset,
    continuing,
    handing_off,
    in_background,
    prompts,
    put,
    soon,
    subagent,
)
from tower.loop import prompt
from tower.standin.script import Reply, Tool, bash

ONE_SESSION = ("--max-sessions", "1")


def at_pause_level(*tools, **fields):
    return Reply(tools=list(tools), five_hour=(96, soon(HOUR)), **fields)


def deaf_subagent(reset=None):
    """Yield replies that go on whatever they are told. The second brings the pause level."""
    yield Reply(tools=[bash("sleep 1")])
    for number in itertools.count():
        resets_at = reset.at if reset else soon(HOUR)
        yield Reply(tools=[bash(f"sleep 1; echo {number}")], five_hour=(96, resets_at))


@pytest.mark.parametrize("settings", ["{}", '{"disableAllHooks": true}'], ids=["hooks on", "hooks off"])
def test_the_request_comes_once_with_the_next_tool_result(loop, claude, scratch, settings):
    glance = Tool("Read", {"file_path": str(scratch.write("notes.txt", "Quick to read"))})
    api = claude.serve([at_pause_level(glance), *continuing()])

    loop.run("Work", *ONE_SESSION, "--", "--settings", settings, status=CAPPED)

    (request,) = api.of("main")[1].notices
    assert "the 5-hour window is at 96%" in request
    assert f"{scratch.project}/.tower/handoff.md" in request
    assert "5 replies left" in request
    assert api.of("main")[-1].text.count(REQUEST_TO_END) == 1


def test_the_request_fits_one_notice_whatever_the_projects_path():
    assert len(prompt.request_to_end("/long" * 100, "the run's time is nearly up", 5)) <= 300


def test_a_pause_level_in_the_last_reply_starts_no_turn(loop, claude):
    api = claude.serve([Reply(tools=[bash("ls")]), at_pause_level()])

    loop.run("Work", *ONE_SESSION, status=CAPPED)

    assert len(api.of("main")) == 2


def test_no_notice_follows_the_request(loop, claude):
    later = Reply(
        tools=[bash("ls")], five_hour=(2, soon(5 * HOUR)), seven_day=(65, soon(HOUR)), context=330_000
    )
    api = claude.serve([at_pause_level(bash("ls")), later, *continuing()])

    loop.run("Work", *ONE_SESSION, status=CAPPED)

    assert [request.notices for request in api.of("main")[2:]] == [[], []]


def test_subagents_that_are_started_after_the_request_are_refused(loop, claude):
    four_subagents = Reply(tools=[subagent("LATE")] * 4)
    api = claude.serve([at_pause_level(bash("ls")), four_subagents, *continuing()], {"LATE": []})

    loop.run("Work", *ONE_SESSION, status=CAPPED)

    assert api.of("subagent") == []
    assert api.of("main")[2].news.count("This session is ending, because the 5-hour window") == 4
    assert loop.report()["denials"] == []


def test_a_deaf_subagent_is_told_and_then_stopped_so_that_the_main_thread_can_hand_off(loop, claude):
    main = [Reply(tools=[subagent("DEAF", run_in_background=False)]), *continuing()]
    api = claude.serve(main, {"DEAF": deaf_subagent()})

    loop.run("Work", *ONE_SESSION, "--", *ALLOW_BASH, status=CAPPED)

    told = [request for request in api.of("subagent") if "report back now" in request.text]
    assert len(told) == 2
    assert "3 replies left" in api.of("main")[1].news
    assert loop.of_each_session("signal") == ["CONTINUE"]


def test_a_waiting_model_is_woken_before_the_deadline_and_not_in_the_users_name(loop, claude, scratch):
    waiting = [Reply(tools=[in_background("sleep 600", "A long build")]), Reply("I'll wait.")]
    api = claude.serve([*waiting, *continuing()])

    loop.run("Work", "--max-time", "36s", "--", *ALLOW_BASH, status=CAPPED)

    assert "the run's time is nearly up" in api.of("main")[2].news
    assert loop.endings() == ["deadline"]
    assert loop.handoff() == "More to do\n"
    hits = json.loads(scratch.tower("search", "--project", "--json", "nearly").stdout)
    assert hits[0]["kind"] == "notice"


def test_the_deadline_stays_hard_for_a_model_that_does_not_end(loop, scratch):
    FakeClaude(scratch, "reply(); time.sleep(600)")

    loop.run("Work", "--max-time", "6s", status=CAPPED)

    assert loop.endings() == ["cut"]
    assert len(loop.entries("winding_down")) == 1


def test_a_done_stands_if_the_model_then_only_adds_to_its_handoff_and_is_cut(loop, claude, scratch):
    handoff = scratch.project / ".tower/handoff.md"
    additions = [at_pause_level(bash(f"echo 'Note {number}' >> .tower/handoff.md")) for number in range(9)]
    rereading = at_pause_level(Tool("Read", {"file_path": str(handoff)}))
    claude.serve([handing_off("All done", "DONE"), rereading, *additions])

    loop.run("Work")

    assert loop.endings() == ["quota"]


def test_a_whole_night_with_a_real_agent_ends_done(loop, claude, scratch):
    reset = NearReset(seconds=10)
    first_refused_at = []

    def after_the_reset(request):
        first_refused_at.append(time.time())
        if time.time() < first_refused_at[0] + 8:
            return Reply(status=401)
        if not request.first:
            return Reply("Bye.")
        return handing_off(
            "- [x] The parser\n- [x] The printer", "DONE - all tests pass", put("printer", "2")
        )

    def first_session():
        yield Reply(tools=[put("parser", "1"), in_background("sleep 6; echo PASSED", "The tests")])
        yield Reply("I'll wait for the tests.")
        yield Reply(tools=[subagent("DEAF")])
        yield Reply("I'll wait for the subagent.")
        yield from continuing(put(".tower/decisions.md", "The parser is recursive."))

    api = claude.serve(
        itertools.chain(first_session(), [after_the_reset] * 30), {"DEAF": deaf_subagent(reset)}
    )

    output = loop.run("Work", "--reset-margin", "1s", "--", *ALLOW_BASH)

    assert '"The tests" completed' in api.of("main")[2].news
    assert REQUEST_TO_END in api.of("main")[4].news
    assert len(api.of("subagent")) <= 4
    first, *retries, last = loop.endings()
    assert (first, set(retries), last) == ("quota", {"login"}, "clean")
    assert prompts(api)[1].at > reset.at
    assert "More to do" in prompts(api)[-1].text
    assert "The parser is recursive." in prompts(api)[-1].text
    assert loop.report()["files"] == ["parser", "printer"]
    assert 'DONE: "all tests pass"' in output


def test_a_workflow_that_keeps_starting_subagents_is_stopped(loop, claude):
    script = """export const meta = {name: 'many', description: 'A workflow'}
for (let i = 0; i < 15; i++) { try { await agent('DEAF') } catch (error) {} }
"""
    main = [Reply(tools=[Tool("Workflow", {"script": script})]), Reply("I'll wait."), Reply("I'll wait.")]
    api = claude.serve([*main, *continuing()], {"DEAF": deaf_subagent()})

    loop.run("Work", *ONE_SESSION, "--", "--allowedTools", "Bash,Workflow", status=CAPPED)

    assert len(api.of("subagent")) <= 2 + 5
    assert loop.of_each_session("signal") == ["CONTINUE"]
