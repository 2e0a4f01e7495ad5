"""The loop spends no money unless --allow-billing is given, and no more than --max-cost."""

import re

import pytest

from tests.support.loop import (
    CAPPED,
    DAY,
    HOUR,
    NO_SUBSCRIPTION,
    REQUEST_TO_END,
    FakeClaude,
    continuing,
    finishing,
    put,
    soon,
)
from tower.standin.script import Reply, bash

SECRET = "made-up"


@pytest.mark.parametrize(
    ("env", "settings", "source"),
    [
        ({"ANTHROPIC_API_KEY": SECRET}, {}, "ANTHROPIC_API_KEY"),
        ({"ANTHROPIC_AUTH_TOKEN": SECRET}, {}, "ANTHROPIC_AUTH_TOKEN"),
        ({}, {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}, "CLAUDE_CODE_USE_BEDROCK.*settings.local.json"),
        ({}, {"apiKeyHelper": f"echo {SECRET}"}, "apiKeyHelper.*settings.local.json"),
    ],
)
def test_a_key_or_a_cloud_provider_is_named_before_any_request(loop, claude, scratch, env, settings, source):
    api = claude.serve()
    scratch.write(".claude/settings.local.json", settings)

    output = loop.run("Work", env=env, status=NO_SUBSCRIPTION)

    assert re.search(source, output)
    assert SECRET not in output
    assert not api.requests
    assert not loop.has_run()


def test_a_key_that_appears_during_the_run_ends_it(loop, scratch):
    adds_a_key = """os.mkdir('.claude'); write('.claude/settings.json', '{"apiKeyHelper": "true"}'); end()"""
    client = FakeClaude(scratch, adds_a_key)

    output = loop.run("Work", status=NO_SUBSCRIPTION)

    assert "apiKeyHelper" in output
    assert len(client.prompts()) == 1


def test_a_key_that_only_the_client_knows_of_ends_the_session_at_once(loop, scratch):
    FakeClaude(
        scratch, "emit(type='system', subtype='init', apiKeySource='/login managed key'); time.sleep(600)"
    )

    output = loop.run("Work", status=NO_SUBSCRIPTION)

    assert "/login managed key" in output


def test_a_client_that_is_logged_out_comes_with_the_command_to_log_in(loop, claude):
    claude.serve()

    output = loop.run("Work", env={"CLAUDE_CODE_OAUTH_TOKEN": ""}, status=NO_SUBSCRIPTION)

    assert "claude auth login" in output


def test_a_login_that_the_api_rejects_ends_the_run(loop, claude):
    claude.serve([Reply(status=401)] * 5)

    loop.run("Work", status=NO_SUBSCRIPTION)

    assert loop.endings() == ["login"]
    assert "log" in loop.report()["why"].lower()


def test_a_billed_run_stops_at_max_cost_and_needs_allow_billing_again_to_resume(loop, claude):
    api = claude.serve([Reply(tools=[put("a", str(number))], context=300_000) for number in range(50)])
    key = {"ANTHROPIC_API_KEY": SECRET}

    loop.run("Work", "--allow-billing", "--max-cost", "0.2", env=key, status=CAPPED)

    report = loop.report()
    assert 1 <= len(api.of("main")) < 10
    assert report["sessions"][0]["cost_usd"] >= 0.2
    assert "--allow-billing" in report["carry_on"]
    loop.run(env=key, status=NO_SUBSCRIPTION)


def test_a_session_that_the_loop_ends_still_reports_its_cost(loop, claude):
    claude.serve([Reply(tools=[put("a", "1")]), Reply(delay=120), *finishing()])

    loop.run("Work", "--max-cost", "5", "--idle-timeout", "8s")

    ended_by_the_loop, last = loop.report()["sessions"]
    assert ended_by_the_loop["ending"] == "idle"
    assert ended_by_the_loop["cost_usd"] > 0
    assert last["ending"] == "clean"


def test_a_session_of_unknown_cost_ends_a_run_that_has_max_cost(loop, scratch):
    FakeClaude(scratch, "reply(); sys.exit(1)")

    loop.run("Work", "--max-cost", "5", status=CAPPED)

    assert loop.of_each_session("cost_usd") == [None]
    assert "--max-cost" in loop.report()["why"]


def on_extra_usage(limit, reset):
    """Return replies that are past a limit, and served for money."""
    return [Reply(tools=[bash("sleep 2")], refused=(limit, reset), extra_usage=True)] * 10


def test_the_first_sign_of_extra_usage_stops_the_client_until_the_reset(loop, claude):
    api = claude.serve(on_extra_usage("five_hour", soon(HOUR)))

    output = loop.run("Work", "--max-wait", "1m", status=CAPPED)

    assert len(api.of("main")) == 1
    assert "billed" in output
    assert "--max-wait" in loop.report()["why"]


def test_extra_usage_at_another_models_limit_holds_the_loop_too(loop, claude):
    api = claude.serve(on_extra_usage("seven_day_opus", soon(DAY)))

    loop.run("Work", "--", "--model", "sonnet", status=CAPPED)

    assert len(api.of("main")) == 1
    assert "opus" in loop.report()["why"].lower()


def test_extra_usage_with_no_reset_to_wait_for_ends_the_run(loop, claude):
    api = claude.serve(on_extra_usage("five_hour", reset=None))

    output = loop.run("Work", status=NO_SUBSCRIPTION)

    assert len(api.of("main")) == 1
    assert "extra usage" in output


def test_with_allow_billing_the_run_goes_on_into_extra_usage(loop, claude):
    billed = {"refused": ("five_hour", soon(HOUR)), "extra_usage": True}
    api = claude.serve([*continuing(**billed), *finishing(**billed)])

    loop.run("Work", "--allow-billing")

    assert loop.entries("wait_started") == []
    assert REQUEST_TO_END not in api.of("main")[-1].text
