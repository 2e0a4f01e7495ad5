"""No surprise bill, and no wider permissions than the user gave."""

import json

import pytest

from tests.support.loop import FakeClaude, ending, put, soon
from tower.standin.script import Reply, bash, write


@pytest.mark.parametrize(
    ("env", "settings", "named"),
    [
        ({"ANTHROPIC_API_KEY": "made-up"}, {}, "ANTHROPIC_API_KEY"),
        ({"ANTHROPIC_AUTH_TOKEN": "made-up"}, {}, "ANTHROPIC_AUTH_TOKEN"),
        ({}, {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}, "CLAUDE_CODE_USE_BEDROCK in /"),
        ({}, {"apiKeyHelper": "echo made-up"}, "apiKeyHelper in /"),
    ],
)
def test_a_key_or_a_cloud_is_refused_before_the_first_request(loop, claude, scratch, env, settings, named):
    api = claude.serve()
    scratch.write(".claude/settings.local.json", settings)

    said = loop.run("Work", env=env, status=6)

    assert named in said and "made-up" not in said and not api.requests and loop.place.load() is None


def test_allow_billing_has_to_be_repeated_and_max_cost_caps_the_run(loop, claude):
    api = claude.serve([Reply(tools=[put("a", str(number))], context=300_000) for number in range(50)])
    key = {"ANTHROPIC_API_KEY": "made-up"}

    loop.run("Work", "--allow-billing", "--max-cost", "0.2", env=key, status=4)

    assert 1 <= len(api.of("main")) < 10 and loop.report()["sessions"][0]["cost_usd"] >= 0.2
    assert loop.report()["carry_on"].endswith("--allow-billing")
    loop.run(env=key, status=6)


def test_a_session_that_the_loop_ends_still_reports_its_cost(loop, claude):
    claude.serve([Reply(tools=[put("a", "1")]), Reply(delay=120), *ending("x", "DONE")])

    loop.run("Work", "--max-cost", "5", "--idle-timeout", "8s")

    assert loop.endings() == ["idle", "clean"] and loop.report()["sessions"][0]["cost_usd"] > 0


def test_a_session_of_unknown_cost_ends_a_capped_run(loop, scratch):
    FakeClaude(scratch, "reply(); sys.exit(1)")

    assert "without reporting its cost" in loop.run("Work", "--max-cost", "5", status=4)


def test_a_key_that_appears_in_the_night_ends_the_loop(loop, scratch):
    client = FakeClaude(
        scratch, """os.mkdir('.claude'); write('.claude/settings.json', '{"apiKeyHelper": "x"}'); end()"""
    )

    assert "apiKeyHelper" in loop.run("Work", status=6) and len(client.calls()) == 1


def test_a_key_that_only_the_client_knows_of_ends_the_session_at_once(loop, scratch):
    FakeClaude(
        scratch, "emit(type='system', subtype='init', apiKeySource='/login managed key'); time.sleep(600)"
    )

    assert "/login managed key" in loop.run("Work", status=6)


def extra_usage(reset):
    return Reply(tools=[bash("sleep 2")], refused=("five_hour", reset), extra_usage=True)


def test_at_the_first_sign_of_extra_usage_the_client_is_stopped_and_the_loop_waits(loop, claude):
    api = claude.serve([extra_usage(soon(3600))] * 10)

    said = loop.run("Work", "--max-wait", "1m", status=4)

    assert len(api.of("main")) == 1 and "more would be billed" in said and "longer than --max-wait" in said


def test_extra_usage_holds_the_agent_even_if_it_was_another_models(loop, claude):
    api = claude.serve(
        [Reply(tools=[bash("sleep 2")], refused=("seven_day_opus", soon(90_000)), extra_usage=True)] * 5
    )

    assert "opus limit" in loop.run("Work", "--", "--model", "sonnet", status=4) and len(api.of("main")) == 1


def test_extra_usage_that_cannot_be_waited_out_ends_the_loop(loop, claude):
    api = claude.serve([extra_usage(None)] * 5)

    assert "no reset to wait for" in loop.run("Work", status=6) and len(api.of("main")) == 1


def test_extra_usage_goes_on_when_billing_was_allowed(loop, claude):
    billed = {"refused": ("five_hour", soon(3600)), "extra_usage": True}
    api = claude.serve([*ending("x", "CONTINUE", **billed), *ending("x", "DONE", **billed)])

    loop.run("Work", "--allow-billing")

    assert not loop.entries("wait_started") and "end this session;" not in api.of("main")[-1].text


def test_being_logged_out_is_exit_6_at_the_start_and_in_the_night(loop, claude):
    claude.serve([Reply(status=401)] * 5)

    assert "claude auth login" in loop.run("Work", env={"CLAUDE_CODE_OAUTH_TOKEN": ""}, status=6)
    assert "not logged in" in loop.run("Work", status=6) and loop.endings() == ["login"]


def test_no_client_on_path_says_how_to_get_it(loop):
    assert "npm install -g @anthropic-ai/claude-code" in loop.run("Work", status=2)


def test_the_protocol_and_the_check_need_no_rule_of_the_users(loop, claude, scratch):
    check = "sh -c 'true; true' && node -e 1"
    files = [
        write(scratch.project / ".tower" / name, "DONE") for name in ("notes/n.md", "handoff.md", "signal")
    ]
    claude.serve([Reply(tools=[bash(check), *files])])

    said = loop.run("Work", "--check", check, "--", "--permission-mode", "default")

    assert loop.report()["denials"] == [] and "No rule lets" not in said


def test_a_denial_with_progress_carries_on_and_is_reported_even_after_done(loop, claude):
    claude.serve([*ending("x", "CONTINUE", bash("node -e 1"), put("a", "1")), *ending("x", "DONE")])

    said = loop.run("Work", "--", "--model", "opus")

    assert "No rule lets Claude run a build or a test. To allow one, add: -- --allowedTools" in said
    assert (
        "Bash: node -e 1\n  To allow that, "
        "end the command with: -- --model opus --allowedTools 'Bash(node:*)'" in said
    )


def test_the_same_denial_without_progress_stops_the_loop_and_names_a_rule_that_works(loop, claude, scratch):
    attempt = bash("""cd . && node -e 'require("fs").writeFileSync("built", "")'""")
    api = claude.serve([*ending("x", "CONTINUE", attempt) * 2, *ending("x", "DONE", attempt)])

    assert "It needs --allowedTools 'Bash(node:*)'" in loop.run("Work", "--", "--model", "opus", status=5)

    assert scratch.run("sh", "-c", loop.report()["carry_on"]).returncode == 0
    assert (scratch.project / "built").exists() and "opus" in api.of("main")[-1].body["model"]


def test_the_users_settings_are_merged_with_towers(loop, claude, scratch):
    scratch.write(".tower/rules.md", "THE RULE")
    hook = {"hooks": [{"type": "command", "command": "echo THEIR HOOK"}]}
    scratch.write(
        "theirs.json", {"hooks": {"SessionStart": [hook]}, "permissions": {"allow": ["Bash(node:*)"]}}
    )
    api = claude.serve(ending("x", "DONE", bash("node -p 6*7")))

    loop.run("Work", "--", "--settings=theirs.json")

    assert (
        all(it in api.of("main")[1].text for it in ("THE RULE", "THEIR HOOK"))
        and not loop.report()["denials"]
    )


def test_the_mode_is_accept_edits_unless_the_user_gives_one_and_no_watchdog_hides_a_wall(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")
    scratch.write(".claude/settings.json", {"permissions": {"defaultMode": "bypassPermissions"}})
    scratch.write(scratch.home / ".config/tower/config.json", {"claude.args": ["--model", "opus"]})

    loop.run("One", env={"CLAUDE_CODE_RETRY_WATCHDOG": "1"})
    loop.run("Two", "--", "--permission-mode", "plan")

    default, given = map(" ".join, client.calls("argv"))
    assert default.endswith("--permission-mode acceptEdits --model opus") and "acceptEdits" not in given
    assert "WATCHDOG" not in json.dumps(client.calls("env"))
