"""A model starts work in the background, and ends its turn to wait for it."""

from tests.support.loop import (
    ALLOW_BASH,
    by_session,
    continuing,
    finishing,
    in_background,
    prompts,
    put,
    subagent,
)
from tower.standin.script import Reply, Tool, bash

SERVER = in_background("sleep 600", "The dev server")


def test_the_result_of_a_background_test_run_arrives(loop, claude):
    test_run = in_background("sleep 12", "The test run")
    api = claude.serve([Reply(tools=[test_run]), Reply("I'll wait for the tests."), *finishing()])

    output = loop.run("Work", "--", *ALLOW_BASH)

    assert '"The test run" completed' in api.of("main")[2].news
    assert loop.endings() == ["clean"]
    assert "Waiting for background work: The test run" in output


def test_a_command_that_the_client_moves_to_the_background_is_waited_for(loop, claude):
    slow = Tool("Bash", {"command": "sh -c 'sleep 9'", "description": "Slow", "timeout": 1000})
    claude.serve([Reply(tools=[slow]), Reply("I'll wait."), *finishing()])

    loop.run("Work", "--", *ALLOW_BASH)

    assert loop.endings() == ["clean"]


def test_the_answer_of_a_background_subagent_arrives(loop, claude):
    main = [Reply(tools=[subagent("RESEARCH")]), Reply("I'll wait."), *finishing()]
    api = claude.serve(main, {"RESEARCH": [Reply(tools=[bash("sleep 2")]), Reply("THE ANSWER")]})

    loop.run("Work", "--", *ALLOW_BASH)

    assert "THE ANSWER" in api.of("main")[2].text
    assert loop.endings() == ["clean"]


def test_after_the_signal_a_server_is_ended_and_the_next_session_is_told(loop, claude):
    api = claude.serve([*continuing(SERVER, put("work", "1")), *finishing()])

    loop.run("Work", "--", *ALLOW_BASH)

    assert loop.endings() == ["clean", "clean"]
    assert "ended with the session:\n  The dev server" in prompts(api)[1].text


def test_the_wait_lasts_no_longer_than_the_idle_timeout(loop, claude):
    api = claude.serve(by_session([Reply(tools=[SERVER]), Reply("I'll wait.")], finishing()))

    loop.run("Work", "--idle-timeout", "10s", "--", *ALLOW_BASH)

    assert loop.endings() == ["idle", "clean"]
    assert "ended with the session:\n  The dev server" in prompts(api)[1].text
